"""Training triples as batches of queries that share their negatives."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from kgx.core.parallel import spans
from kgx.models.kge.triples import Rows, Size, Triples, among, ranges, run_starts

_SYMMETRY_SAMPLE = 50_000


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
        chances: The chance that each had of being a negative.
        luck: A uniform random number for each query.
        own_is_wrong: For each query, whether its own entity counts as a further negative.
    """

    entities: NDArray[np.int64]
    relations: NDArray[np.int64]
    weights: NDArray[np.float32]
    starts: NDArray[np.int64]
    answers: NDArray[np.int64]
    triples: NDArray[np.int64]
    negatives: NDArray[np.int64]
    chances: NDArray[np.float64]
    luck: NDArray[np.float32]
    own_is_wrong: NDArray[np.bool_]

    def renumbered(self) -> tuple[NDArray[np.int64], "Batch"]:
        """The distinct entities that the batch names, and the batch with their places for their numbers."""
        rows, places = np.unique(
            np.concatenate([self.entities, self.answers, self.negatives]), return_inverse=True
        )
        entities, answers, negatives = np.split(places, np.cumsum([len(self.entities), len(self.answers)]))
        return rows, replace(self, entities=entities, answers=answers, negatives=negatives)


class Batches:
    """Asks each triple both ways in every epoch.

    Up to `merge` triples that ask the same query share one row of the score matrix, which is most of the cost.
    `weights` says how much the answers of each relation and reciprocal count. An entity's chance of being a
    negative grows as its degree to the power of `popularity`, since popular entities are the likeliest wrong answers.
    For the relations that `lenient` marks, a query's own entity is not held against it.
    """

    def __init__(
        self,
        triples: Triples,
        size: Size,
        weights: NDArray[np.float32],
        merge: int,
        seed: int,
        *,
        popularity: float = 0.0,
        lenient: NDArray[np.bool_] | None = None,
    ) -> None:
        self._triples, self._size, self._weights = triples, size, weights
        self._lenient = np.tile(np.zeros(size.relations, bool) if lenient is None else lenient, 2)
        degrees = sum(np.bincount(triples[:, end], minlength=size.entities) for end in (0, 2))
        self._appeal = np.power(degrees + 1.0, popularity)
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
        chances = inclusion_chances(self._appeal, negatives)
        for part, drawn in zip(parts, _samples(chances, random), strict=False):
            yield self._batch(np.sort(part), drawn, chances[drawn], random.random(len(part), np.float32))

    def _batch(
        self,
        queries: Rows,
        negatives: NDArray[np.int64],
        chances: NDArray[np.float64],
        luck: NDArray[np.float32],
    ) -> Batch:
        firsts = self._starts[queries].astype(np.int64)
        counts = self._starts[queries + 1] - firsts
        entities, relations, _ = self._ends(firsts)
        places = ranges(firsts, counts)
        starts = np.concatenate([[0], np.cumsum(counts)])
        triples = self._order[places].astype(np.int64)
        weights, answers = self._weights[relations], self._ends(places)[2]
        loops = np.logical_or.reduceat(answers == entities.repeat(counts), starts[:-1])
        wrong = ~loops & ~self._lenient[relations]
        return Batch(entities, relations, weights, starts, answers, triples, negatives, chances, luck, wrong)

    def _ends(self, places: Rows) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
        """The entity, relation and answer at some places of the order."""
        heads, relations, tails = self._triples.take(self._order[places], axis=0).astype(np.int64).T
        backward = places >= len(self._triples)
        return (
            np.where(backward, tails, heads),
            relations + backward * self._size.relations,
            np.where(backward, heads, tails),
        )


def inclusion_chances(appeal: NDArray[np.float64], count: int) -> NDArray[np.float64]:
    """Chances that sum to `count`, in proportion to `appeal` as far as none passes 1.

    >>> inclusion_chances(np.array([1.0, 30.0, 3.0]), 2).tolist()
    [0.25, 1.0, 0.75]
    """
    if count >= len(appeal):
        return np.ones(len(appeal))
    top = np.sort(np.partition(appeal, -count)[-count:])[::-1]
    # The factor for the others if the top 0, 1, 2, ... are certain. It rises for as long as they have to be.
    factors = (count - np.arange(count)) / (appeal.sum() - np.cumsum(top) + top)
    return np.minimum(1.0, appeal * float(factors.max()))


def _samples(chances: NDArray[np.float64], random: np.random.Generator) -> Iterator[NDArray[np.int64]]:
    """Endless samples that hold each entity with its chance, at a cost that hardly depends on how many there are."""
    order = random.permutation(len(chances))
    ends = np.cumsum(chances[order])
    points = np.arange(round(ends[-1]))
    while True:
        yield np.sort(order[np.searchsorted(ends[:-1], points + random.random(), side="right")])


def symmetric_relations(triples: Triples, size: Size) -> NDArray[np.bool_]:
    """For each relation, whether most of its triples also hold backwards."""
    sample = triples[:: 1 + len(triples) // _SYMMETRY_SAMPLE]
    mirrored = np.bincount(sample[:, 1], among(sample[:, ::-1], triples), size.relations)
    return 2 * mirrored > np.bincount(sample[:, 1], minlength=size.relations)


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
