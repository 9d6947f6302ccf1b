"""Training triples as batches of queries that share their negatives."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import spans
from kgx.models.kge.triples import Rows, Size, Triples, ranges, run_starts


@dataclass(frozen=True)
class Batch:
    """Queries in the order of their relations, each with one or more answers.

    Attributes:
        entities: The entity of each query.
        relations: Its relation, which is a reciprocal from `Size.relations` up.
        weights: How much each of its answers counts.
        starts: Query i has the answers from `starts[i]` up to `starts[i + 1]`.
        triples: For each answer, the row of the training triple that it came from.
        negatives: The entities that every query is contrasted with.
    """

    entities: NDArray[np.int64]
    relations: NDArray[np.int64]
    weights: NDArray[np.float32]
    starts: NDArray[np.int64]
    answers: NDArray[np.int64]
    triples: NDArray[np.int64]
    negatives: NDArray[np.int64]


class Batches:
    """Asks each triple both ways in every epoch.

    Up to `merge` triples that ask the same query share one row of the score matrix, which is most of the cost.
    `weights` says how much the answers of each relation and reciprocal count.
    """

    def __init__(
        self, triples: Triples, size: Size, weights: NDArray[np.float32], merge: int, seed: int
    ) -> None:
        self._triples, self._size, self._weights = triples, size, weights
        random = np.random.default_rng(seed)
        forward, backward = (_grouped(triples, end, size, merge, random) for end in (0, 2))
        self._order = np.concatenate([forward[0], backward[0]])
        self._starts = np.concatenate(
            [forward[1], backward[1] + len(triples), [2 * len(triples)]], dtype=np.uint32, casting="unsafe"
        )

    @property
    def query_count(self) -> int:
        return len(self._starts) - 1

    def shuffled(
        self, random: np.random.Generator, batch_size: int, negatives: int, run_length: int | None = None
    ) -> Iterator[Batch]:
        """One epoch. With `run_length`, a batch is made of runs of up to that many queries of one relation."""
        queries = np.arange(self.query_count, dtype=np.uint32)
        random.shuffle(queries)
        if run_length:
            relations = self._ends(self._starts[queries])[1]
            order = np.argsort(relations, kind="stable")
            groups = np.split(queries[order], np.flatnonzero(run_starts(relations[order]))[1:])
            runs = [run for group in groups for run in np.array_split(group, -(-len(group) // run_length))]
            runs = [runs[each] for each in random.permutation(len(runs))]
            together = spans(len(runs), max(1, batch_size // run_length))
            parts = [np.concatenate(runs[start:stop]) for start, stop in together]
        else:
            parts = np.array_split(queries, -(-len(queries) // batch_size))
        for part in parts:
            drawn = random.choice(
                self._size.entities, min(negatives, self._size.entities), False, shuffle=False
            )
            yield self._batch(np.sort(part), np.sort(drawn))

    def _batch(self, queries: Rows, negatives: NDArray[np.int64]) -> Batch:
        firsts = self._starts[queries].astype(np.int64)
        counts = self._starts[queries + 1] - firsts
        entities, relations, _ = self._ends(firsts)
        places = ranges(firsts, counts)
        starts = np.concatenate([[0], np.cumsum(counts)])
        triples = self._order[places].astype(np.int64)
        return Batch(
            entities, relations, self._weights[relations], starts, self._ends(places)[2], triples, negatives
        )

    def _ends(self, places: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """The entity, relation and answer at some places of the order."""
        heads, relations, tails = self._triples.take(self._order[places], axis=0).astype(np.int64).T
        backward = places >= len(self._triples)
        return (
            np.where(backward, tails, heads),
            relations + backward * self._size.relations,
            np.where(backward, heads, tails),
        )


def corruption_shares(triples: Triples, size: Size) -> NDArray[np.float64]:
    """Bernoulli sampling's chance of corrupting each relation's tail, and then each one's head (Wang et al.)."""
    heads, tails = (
        np.bincount(
            np.unique(triples[:, 1].astype(np.int64) * size.entities + triples[:, end]) // size.entities,
            minlength=size.relations,
        )
        for end in (0, 2)
    )
    # Heads per tail over the sum of that and tails per head: the number of triples cancels.
    tail_shares = heads / np.maximum(heads + tails, 1)
    return np.concatenate([tail_shares, 1 - tail_shares])


def _grouped(
    triples: Triples, end: int, size: Size, merge: int, random: np.random.Generator
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The triples in the order of their queries from one end, and where each group of them starts."""
    order = np.arange(len(triples), dtype=np.int32)
    random.shuffle(order)
    keys = triples[order, 1].astype(np.int64) * size.entities + triples[order, end]
    order = order[np.argsort(keys, kind="stable")]
    keys.sort()
    starts = run_starts(keys)
    del keys
    firsts = np.flatnonzero(starts)
    counts = np.diff(firsts, append=len(order))
    firsts, further = firsts[counts > merge], (counts[counts > merge] - 1) // merge
    starts[np.repeat(firsts, further) + merge * ranges(np.ones_like(further), further)] = True
    return order, np.flatnonzero(starts)
