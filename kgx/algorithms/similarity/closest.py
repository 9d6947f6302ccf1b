"""Keeps the k closest other nodes of each node, and never all pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from kgx.algorithms.compiled import internal
from kgx.algorithms.limits import check_cells, checked_k
from kgx.algorithms.views import Floats, Nodes, seed_rows, simple, unsigned
from kgx.core.graph import Graph, Indices
from kgx.core.options import Count
from kgx.core.parallel import map_threads, spans
from kgx.core.progress import task
from kgx.core.results import Pairs

DEFAULT_K = 10


class Best(NamedTuple):
    """The best tails of some heads so far, in falling order, and the neighbours that are no candidates.

    Attributes:
        tails: (heads, k), with -1 for an empty place.
    """

    heads: Nodes
    tails: Indices
    scores: Floats
    barred_starts: Nodes
    barred: Nodes

    def part(self, first: int, last: int) -> "Best":
        rows = slice(first, last)
        return self._replace(heads=self.heads[rows], tails=self.tails[rows], scores=self.scores[rows])

    def fill(self, fill_part: Callable[["Best"], object], heads_per_call: float) -> None:
        """Have `fill_part` make its offers, for some heads at a time and on all threads."""
        pieces = spans(len(self.heads), max(1, int(min(heads_per_call, len(self.heads) / 8 + 1))))
        with task("Finding the closest nodes", len(pieces)) as bar:
            for _ in map_threads(lambda span: fill_part(self.part(*span)), pieces):
                bar.advance()


@dataclass(frozen=True)
class Closest:
    """Which pairs to keep.

    Attributes:
        k: The most pairs for each node. By default 10. Of equal scores, the smaller key is kept.
        seeds: The key or name of a node whose closest nodes are wanted. By default all.
        unlinked: Leave out pairs that a relationship already joins, as for predicting links.
    """

    k: Count | None = None
    seeds: Sequence[str] = ()
    unlinked: bool = False

    def empty(self, graph: Graph) -> Best:
        size = graph.node_count
        heads = seed_rows(graph, self.seeds) if len(self.seeds) else np.arange(size, dtype=np.uint32)
        shape = len(heads), max(checked_k(self.k, DEFAULT_K, size), 1)
        check_cells("Keeping these pairs", *shape, "Lower k, or give seeds.")
        barred = unsigned(simple(graph)) if self.unlinked else (np.zeros(size + 1, np.uint32), heads[:0])
        return Best(heads, np.full(shape, -1, np.int32), np.full(shape, -np.inf), *barred)

    def pairs(self, graph: Graph, best: Best, **summary: Any) -> Pairs:
        kept, degrees = best.tails >= 0, graph.degrees.astype(np.int32)
        heads, tails = np.repeat(best.heads.astype(np.int32), kept.sum(axis=1)), best.tails[kept]
        # Of equal scores, that between better-connected nodes rests on more evidence, so it comes first.
        order = np.argsort(-np.minimum(degrees[heads], degrees[tails]), kind="stable")
        scores = best.scores[kept][order]
        result = Pairs(graph, heads[order], tails[order], scores, summary={"pairs": len(heads), **summary})
        result.only_heads = len(self.seeds) > 0
        return result


@internal
def offer(best: Best, row: int, tail: int, score: float) -> float:
    """Keep a tail for the head in this row, and return the lowest score that is now kept.

    Callers compare with that first, since most candidates fall short and a call costs more than a comparison.
    """
    heads, tails, scores, barred_starts, barred = best
    place = scores.shape[1] - 1
    if tail == heads[row] or (score == scores[row, place] and tail > tails[row, place]):
        return float(scores[row, -1])
    low, high = np.int64(barred_starts[heads[row]]), np.int64(barred_starts[heads[row] + 1])
    while low < high:
        middle = (low + high) // 2
        if barred[middle] == tail:
            return float(scores[row, -1])
        low, high = (middle + 1, high) if barred[middle] < tail else (low, middle)
    while place and (scores[row, place - 1], tail) < (score, np.int64(tails[row, place - 1])):
        scores[row, place], tails[row, place] = scores[row, place - 1], tails[row, place - 1]
        place -= 1
    scores[row, place], tails[row, place] = score, tail
    return float(scores[row, -1])
