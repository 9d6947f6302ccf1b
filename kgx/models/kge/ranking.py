"""Filtered link prediction: heads and tails against all entities, with 1-based ranks and ties averaged."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgx.core.parallel import map_pieces, spans
from kgx.models.kge import kernels
from kgx.models.kge.embedding import Ranker, pieces, queries_at_once
from kgx.models.kge.triples import (
    KnownAnswers,
    Rows,
    Size,
    Triples,
    both_ways,
    query_keys,
    ranges,
    run_starts,
)

Ranks = NDArray[np.float64]


class Exam:
    """Held-out triples, ready to be ranked again and again. `known` must hold them too.

    `barred` marks the entities that are no candidates.
    """

    def __init__(
        self, triples: Triples, known: Triples, size: Size, barred: NDArray[np.bool_] | None = None
    ) -> None:
        self._size = size
        self._barred = np.flatnonzero([] if barred is None else barred)
        self._asked = both_ways(triples, size)
        self._known = KnownAnswers(known, size, about=self._asked[:, 0])
        keys = query_keys(self._asked[:, 0], self._asked[:, 1], size)
        self._order = np.argsort(keys, kind="stable")
        distinct, self._starts, self._counts = np.unique(
            keys[self._order], return_index=True, return_counts=True
        )
        self._relations, self._entities = np.divmod(distinct, size.entities)

    @property
    def query_count(self) -> int:
        return len(self._entities)

    def ranks(self, ranker: Ranker, advance: Callable[[int], None] | None = None) -> Ranks:
        """(2, triples): the rank of each tail, and of each head."""
        ranks = np.empty(len(self._asked))
        parts = pieces(self.query_count, self._size.entities)
        ranked = map_pieces("evaluation", lambda span: self._ranked(ranker, *span), parts, threaded=False)
        for (start, stop), (places, found) in zip(parts, ranked, strict=True):
            ranks[places] = found
            if advance:
                advance(stop - start)
        return ranks.reshape(2, -1)

    def mrr(self, ranker: Ranker) -> float:
        return float(np.mean(1 / self.ranks(ranker)))

    def _ranked(self, ranker: Ranker, start: int, stop: int) -> tuple[Rows, Ranks]:
        """The places of the answers to a span of the queries, and their ranks."""
        all_places, ranks = [], []
        for part, block in ranker.blocks(self._entities[start:stop], self._relations[start:stop]):
            chosen = part + start
            places = self._order[ranges(self._starts[chosen], self._counts[chosen])]
            rows = np.repeat(np.arange(len(chosen)), self._counts[chosen])
            targets = block[rows, self._asked[places, 2]]
            lowest = torch.finfo(block.dtype).min
            block[self._known.of(self._entities[chosen], self._relations[chosen])] = lowest
            block[:, self._barred] = lowest
            rivals = count_rivals(block, rows, targets)
            all_places.append(places)
            # A score that is not a number beats nothing, and must not pass for first place.
            ranks.append(np.where(targets.isfinite().cpu().numpy(), 1 + rivals, np.nan))
            # Otherwise this block would last until the next has been made.
            del block
        return np.concatenate(all_places), np.concatenate(ranks)


def count_rivals(scores: Tensor, rows: NDArray[np.int64], targets: Tensor) -> Ranks:
    if scores.is_cpu:
        counts = np.empty(len(rows))
        kernels.count_rivals(scores.contiguous().numpy(), rows, targets.numpy(), counts)
        return counts
    return plain_count_rivals(scores, rows, targets)


def plain_count_rivals(scores: Tensor, rows: NDArray[np.int64], targets: Tensor) -> Ranks:
    halves = []
    for start, stop in spans(len(rows), len(scores)):
        part, target = scores[rows[start:stop]], targets[start:stop, None]
        halves.append((part > target).sum(dim=1) + (part >= target).sum(dim=1))
    return (torch.cat(halves).double() / 2).cpu().numpy()


class Frequency:
    """The baseline: an answer is as good as it is frequent for the relation, whatever the query's entity."""

    def __init__(self, triples: Triples, size: Size) -> None:
        self._size = size
        order = np.argsort(triples[:, 1])
        self._answers = triples[order, 2], triples[order, 0]
        self._starts = np.cumsum([0, *np.bincount(triples[:, 1], minlength=size.relations)])

    def blocks(self, entities: Rows, relations: Rows) -> Iterator[tuple[Rows, Tensor]]:
        for start, stop in spans(len(relations), queries_at_once(self._size.entities)):
            yield np.arange(start, stop), torch.from_numpy(self._rows(relations[start:stop]))

    def _rows(self, relations: Rows) -> NDArray[np.float32]:
        counts = np.empty((len(relations), self._size.entities), np.float32)
        for start, stop in pairwise([*np.flatnonzero(run_starts(relations)), len(relations)]):
            backward, relation = divmod(int(relations[start]), self._size.relations)
            answers = self._answers[backward][self._starts[relation] : self._starts[relation + 1]]
            counts[start:stop] = np.bincount(answers, minlength=self._size.entities).astype(np.float32)
        return counts


def metrics_of(ranks: Ranks) -> dict[str, float]:
    """
    >>> metrics_of(np.array([1.0, 4.0]))
    {'mrr': 0.625, 'hits_at_1': 0.5, 'hits_at_3': 0.5, 'hits_at_10': 1.0, 'mr': 2.5}
    """
    hits = {f"hits_at_{k}": float(np.mean(ranks <= k)) for k in (1, 3, 10)}
    return {"mrr": float(np.mean(1 / ranks)), **hits, "mr": float(np.mean(ranks))}


def by_relation(triples: Triples, ranks: Ranks, baseline: Ranks, names: Sequence[str]) -> pl.DataFrame:
    """A row of metrics for each relation with test triples, the commonest first."""
    relations = pl.Series(names, dtype=pl.String).gather(np.tile(triples[:, 1], 2))
    table = pl.DataFrame({"relation": relations, "rank": ranks.ravel(), "baseline": baseline.ravel()})
    rank = pl.col("rank")
    return (
        table.group_by("relation")
        .agg(
            triples=pl.len() // 2,
            mrr=(1 / rank).mean(),
            baseline_mrr=(1 / pl.col("baseline")).mean(),
            **{f"hits_at_{k}": (rank <= k).mean() for k in (1, 3, 10)},
            mr=rank.mean(),
        )
        .sort("triples", "relation", descending=[True, False])
    )
