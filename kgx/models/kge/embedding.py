"""A trained model as arrays: scores for triples, and the best answers to queries."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from kgx.core.parallel import map_pieces, spans
from kgx.models.kge.scorers import Scorer, compare, compare_all
from kgx.models.kge.triples import KnownAnswers, Rows, Size, Triples, both_ways, run_starts

_SCORES_AT_ONCE = 2**22
# A piece is what one machine of a cluster takes at a time.
_SCORES_IN_A_PIECE = 2**28
# Fewer queries than this leave a matrix product waiting for memory.
_FEWEST_QUERIES = 32
_TRIPLES_AT_ONCE = 2**12


class Ranker(Protocol):
    """Anything that orders the answers to queries."""

    def blocks(self, entities: Rows, relations: Rows) -> Iterator[tuple[Rows, Tensor]]:
        """Yield the positions of some queries, with (queries, entities) numbers in the order of their scores."""


def queries_at_once(candidates: int) -> int:
    return max(_FEWEST_QUERIES, _SCORES_AT_ONCE // max(candidates, 1))


def pieces(queries: int, candidates: int) -> list[tuple[int, int]]:
    return spans(queries, max(_FEWEST_QUERIES, _SCORES_IN_A_PIECE // max(candidates, 1)))


@dataclass(frozen=True, eq=False)
class Embedding:
    """A formula with its parameters. Entities and relations are rows; `relations` ends with the reciprocals."""

    scorer: Scorer
    entities: Tensor
    relations: Tensor

    @property
    def size(self) -> Size:
        return Size(len(self.entities), len(self.relations) // 2)

    def score(self, triples: Triples) -> NDArray[np.float32]:
        """The plausibility of each triple: the mean of its tail's score and its head's."""
        scores = self.score_answers(*both_ways(triples, self.size).T)
        return (scores[: len(triples)] + scores[len(triples) :]) / 2

    def score_answers(self, entities: Rows, relations: Rows, answers: Rows) -> NDArray[np.float32]:
        """The score of one answer to each query."""
        scores = np.empty(len(entities), np.float32)
        for run in self._runs(relations):
            for start, stop in spans(len(run), _TRIPLES_AT_ONCE):
                part = run[start:stop]
                parameters = self._parameters(relations[part])
                queries = self.scorer.query(_take(self.entities, entities[part]), parameters)
                candidates = self.scorer.project(_take(self.entities, answers[part]), parameters)
                scores[part] = compare(queries, candidates, self.scorer.metric).cpu().numpy()
        return scores

    def score_all(self, entities: Rows, relations: Rows) -> Iterator[tuple[Rows, Tensor]]:
        """Yield the positions of some queries, with the (queries, entities) scores of all their answers."""
        for run in self._runs(relations):
            candidates = self.scorer.project(self.entities, self._parameters(relations[run[:1]]))
            for part, queries in self._queries(entities, relations, run):
                yield part, compare_all(queries, candidates, self.scorer.metric)

    def blocks(self, entities: Rows, relations: Rows) -> Iterator[tuple[Rows, Tensor]]:
        """As `score_all`, but sooner, with numbers that only keep the order of each query's scores."""
        if self.scorer.metric == "manhattan":
            yield from self.score_all(entities, relations)
            return
        for run in self._runs(relations):
            candidates = self.scorer.project(self.entities, self._parameters(relations[run[:1]]))
            # The nearest candidate has the largest q·c - |c|² / 2.
            near = self.scorer.metric == "euclidean"
            offsets = torch.linalg.vector_norm(candidates, dim=1).square() / -2 if near else None
            for part, queries in self._queries(entities, relations, run):
                yield part, _linear(queries, candidates, offsets)

    def top(
        self,
        entities: Rows,
        relations: Rows,
        k: int,
        *,
        allowed: NDArray[np.bool_] | None = None,
        without: KnownAnswers | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The (queries, k) best answers and their scores, best first. A place left empty scores minus infinity.

        Args:
            relations: For heads, add `size.relations`.
            allowed: Which entities may be answers.
            without: Answers to leave out.
        """
        k = min(k, len(self.entities))
        answers, scores = np.empty((len(entities), k), np.int64), np.empty((len(entities), k), np.float32)
        parts = [slice(*span) for span in pieces(len(entities), len(self.entities))]
        tops = map_pieces(
            "scoring",
            lambda part: self._top(entities[part], relations[part], k, allowed, without),
            parts,
            threaded=False,
        )
        for part, top in zip(parts, tops, strict=True):
            answers[part], scores[part] = top
        return answers, scores

    def _top(
        self,
        entities: Rows,
        relations: Rows,
        k: int,
        allowed: NDArray[np.bool_] | None,
        without: KnownAnswers | None,
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        answers, empty = np.empty((len(entities), k), np.int64), np.empty((len(entities), k), bool)
        barred = (
            None
            if allowed is None or allowed.all()
            else torch.as_tensor(~allowed, device=self.entities.device)
        )
        for part, block in self.blocks(entities, relations):
            if barred is not None:
                block.masked_fill_(barred, -torch.inf)
            if without:
                block[without.of(entities[part], relations[part])] = -torch.inf
            values, columns = block.topk(k, dim=1)
            answers[part], empty[part] = columns.cpu().numpy(), values.isinf().cpu().numpy()
        scores = self.score_answers(entities.repeat(k), relations.repeat(k), answers.ravel())
        scores = scores.reshape(answers.shape)
        scores[empty] = -np.inf
        order = np.argsort(-scores, axis=1, kind="stable")
        return np.take_along_axis(answers, order, 1), np.take_along_axis(scores, order, 1)

    def _runs(self, relations: Rows) -> list[Rows]:
        """The positions of the queries that the scorer can take together."""
        if not len(relations):
            return []
        if not self.scorer.by_relation:
            return [np.arange(len(relations))]
        order = np.argsort(relations, kind="stable")
        return list(np.split(order, np.flatnonzero(run_starts(relations[order]))[1:]))

    def _queries(self, entities: Rows, relations: Rows, run: Rows) -> Iterator[tuple[Rows, Tensor]]:
        for start, stop in spans(len(run), queries_at_once(len(self.entities))):
            part = run[start:stop]
            yield (
                part,
                self.scorer.query(_take(self.entities, entities[part]), self._parameters(relations[part])),
            )

    def _parameters(self, relations: Rows) -> Tensor:
        return _take(self.relations, relations[:1] if self.scorer.by_relation else relations)


def _take(table: Tensor, rows: Rows) -> Tensor:
    return table.index_select(0, torch.as_tensor(rows.astype(np.int64), device=table.device))


def _linear(queries: Tensor, candidates: Tensor, offsets: Tensor | None) -> Tensor:
    """`queries @ candidates.T + offsets`, by oneDNN if torch has it: its default, MKL, is slow on AMD's CPUs."""
    if queries.is_cpu and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        products: Tensor = torch.ops.mkldnn._linear_pointwise(queries, candidates, offsets, "none", [], "")
        return products
    return torch.nn.functional.linear(queries, candidates, offsets)
