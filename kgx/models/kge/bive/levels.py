"""The model of both levels: a triple's vector is W[h; r; t], and links between triples are scored as triples are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgx.core.parallel import spans
from kgx.models.kge.batches import Batch
from kgx.models.kge.embedding import Embedding
from kgx.models.kge.scorers import compare_all
from kgx.models.kge.tables import Table
from kgx.models.kge.triples import Rows, Triples

_TRIPLES_AT_ONCE = 2**14


def triple_vectors(entities: Tensor, relations: Tensor, projection: Tensor, triples: Triples) -> Tensor:
    """W[h; r; t] for each triple. `projection` is W, as (2 * dim + width, dim)."""
    vectors = entities.new_empty(len(triples), projection.shape[1])
    for start, stop in spans(len(triples), _TRIPLES_AT_ONCE):
        heads, middles, tails = triples[start:stop].astype(np.int64).T
        vectors[start:stop] = (
            torch.cat([entities[heads], relations[middles], entities[tails]], dim=1) @ projection
        )
    return vectors


class TripleEncoder:
    """Gives triples, as the entities of the higher level, their vectors from the tables of the base level."""

    def __init__(self, triples: Triples, entities: Table, relations: Table, projection: Table) -> None:
        self._triples, self._tables = triples, (entities, relations, entities)
        self.projection = projection

    def use(self, triples: Triples) -> None:
        """A triple's vector does not depend on its links."""

    def encode(self, batch: Batch, rows: Sequence[NDArray[np.int64]]) -> list[Tensor]:
        columns = self._triples[np.concatenate(rows)].T.astype(np.int64, order="C")
        joined = torch.cat(
            [table.take(each) for table, each in zip(self._tables, columns, strict=True)], dim=1
        )
        vectors = joined @ self.projection.take(np.arange(joined.shape[1]))
        return list(vectors.split([len(each) for each in rows]))

    def step(self, pace: float) -> None:
        for table in (*self._tables[:2], self.projection):
            table.step(pace)

    def matrix(self) -> Tensor:
        entities, relations, _ = self._tables
        return triple_vectors(entities.values, relations.values, self.projection.values, self._triples)

    def state(self) -> dict[str, Tensor]:
        return self.projection.state()


@dataclass(frozen=True, eq=False)
class Levels:
    """A trained BiVE as arrays. `links` holds the relations between triples, and then their reciprocals."""

    base: Embedding
    projection: Tensor
    links: Tensor
    triples: Triples

    @cached_property
    def higher(self) -> Embedding:
        """The higher level, whose entities are `triples`."""
        return Embedding(self.base.scorer, self._vectors(self.triples), self.links)

    def link_queries(self, given: Triples, links: Rows) -> Tensor:
        return self.base.scorer.query(self._vectors(given), self.links[links.astype(np.int64)])

    def conditional(
        self, given: Triples, links: Rows, entities: Rows, relations: Rows
    ) -> Iterator[tuple[Rows, Tensor, Tensor]]:
        """For ⟨given, link, (entity, relation, x)⟩, yield positions, f(entity, relation, x) and the link's score.

        As everywhere, a reciprocal relation asks for a head, and a reciprocal link for a first triple.
        """
        base, count = self.base, self.base.size.relations
        dim = base.entities.shape[1]
        ends = self.projection[:dim], self.projection[-dim:]
        for backward in (False, True):
            places = np.flatnonzero((relations >= count) == backward)
            candidates = base.entities @ ends[not backward]
            for part, base_scores in base.score_all(entities[places], relations[places]):
                chosen = places[part]
                queries = self.link_queries(given[chosen], links[chosen])
                # W is linear, so the known part of the triple is the same for every x. A product only shifts by it.
                if base.scorer.metric != "dot":
                    queries -= base.entities[entities[chosen].astype(np.int64)] @ ends[backward]
                    queries -= (
                        base.relations[relations[chosen].astype(np.int64) % count] @ self.projection[dim:-dim]
                    )
                yield chosen, base_scores, compare_all(queries, candidates, base.scorer.metric)

    def _vectors(self, triples: Triples) -> Tensor:
        return triple_vectors(self.base.entities, self.base.relations, self.projection, triples)
