"""Step laws over the triple graph. A step picks an end of its triple, then another triple at that end."""

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.algorithms.walks.sampling import Choices, below, branch, choices, choose, uniform
from kgx.algorithms.walks.simd import BLOCK, Matrix, Width, dot, hot_loop, load, width_of
from kgx.algorithms.walks.triple_graph import NONE, TripleGraph
from kgx.algorithms.walks.walker import ABREAST, END, STREAM
from kgx.core.graph import Indices

_LEAST_TRIES = 16
_STUCK = -1.0


class TripleSteps(NamedTuple):
    """Proposes neighbours, and accepts each with the chance `floor + (1 - floor) * cosine` of the `vectors`.

    Attributes:
        groups: (triples, 2) the group at each end: all triples of the entity, or those of one predicate.
        first_chance: The chance of leaving by the first end. Negative where no step is possible.
        members: Each group's triples.
        hops: For groups by predicate, the weights of the entity's groups. Without rows, a step stays in its group.
        pairs: Equal for triples that share both ends, of which the second must not count again; else NONE.
        vectors: Rows of length 1.
    """

    groups: Indices
    first_chance: NDArray[np.float64]
    members: Choices
    hops: Choices
    pairs: Indices
    vectors: Matrix
    floor: float

    @property
    def size(self) -> int:
        return len(self.groups)

    @property
    def starts(self) -> Indices:
        return np.arange(self.size, dtype=np.int32)

    def extend(self, walks: Indices, stream: int) -> None:
        _extend(self, walks, stream, width_of(self.vectors))


def unweighted_steps(triples: TripleGraph) -> TripleSteps:
    """Each neighbour is equally likely."""
    members = _members(triples.ends, triples.entity_count)
    return _steps(triples, triples.ends, members, np.diff(members.starts) - 1)


def cosine_steps(triples: TripleGraph, vectors: Matrix) -> TripleSteps:
    """A neighbour weighs the cosine of the two triples' vectors, which have length 1."""
    return unweighted_steps(triples)._replace(vectors=vectors, floor=0.0)


def balanced_steps(triples: TripleGraph, vectors: Matrix) -> TripleSteps:
    """Both ends are equally likely, so that hubs do not take over, and a neighbour weighs (1 + cosine) / 2."""
    members = _members(triples.ends, triples.entity_count)
    steps = _steps(triples, triples.ends, members, np.diff(members.starts) > 1)
    return steps._replace(pairs=np.full(triples.size, NONE, np.int32), vectors=vectors, floor=0.5)


def predicate_steps(triples: TripleGraph, likeness: csr_array) -> TripleSteps:
    """A neighbour weighs the `likeness` of the two predicates.

    Most of these weights are 0, so proposals at a hub would nearly all fail. A step draws the predicate first.
    """
    present = triples.ends != NONE
    codes = triples.ends.astype(np.int64) * triples.predicate_count + triples.predicates[:, None]
    distinct, numbers, sizes = np.unique(codes[present], return_inverse=True, return_counts=True)
    groups = np.full(triples.ends.shape, NONE, np.int32)
    groups[present] = numbers
    entities, predicates = np.divmod(distinct, triples.predicate_count)

    table = pl.LazyFrame({"entity": entities, "predicate": predicates}).with_row_index("group")
    cells = likeness.tocoo()
    liked = pl.LazyFrame({"predicate": cells.row, "predicate_right": cells.col, "weight": cells.data})
    liked = liked.cast({"predicate": pl.Int64, "predicate_right": pl.Int64})
    pairs = table.join(table, on="entity").join(liked, on=["predicate", "predicate_right"])
    own, other, weights = (
        column.to_numpy()
        for column in pairs.select("group", "group_right", "weight").collect(engine="streaming")
    )
    hops = csr_array((weights * (sizes[other] - (own == other)), (own, other)), shape=(len(distinct),) * 2)
    hops.sort_indices()
    steps = _steps(triples, groups, _members(groups, len(distinct)), hops.sum(axis=1))
    return steps._replace(hops=choices(hops))


def _members(groups: Indices, count: int) -> Choices:
    triples, ends = np.nonzero(groups != NONE)
    return choices(
        csr_array((np.ones(len(triples)), (groups[triples, ends], triples)), shape=(count, len(groups)))
    )


def _steps(
    triples: TripleGraph, groups: Indices, members: Choices, weights: NDArray[np.generic]
) -> TripleSteps:
    """Steps that leave by an end in proportion to the weight of its group."""
    first, second = np.where(groups == NONE, 0.0, weights[groups]).T
    chance = np.divide(first, first + second, out=np.full(len(first), _STUCK), where=first + second > 0)
    no_hops, no_vectors = choices(csr_array((0, 0))), np.empty((0, BLOCK), np.float32)
    return TripleSteps(groups, chance, members, no_hops, triples.pairs, no_vectors, 1.0)


@hot_loop
def _repeats(law: TripleSteps, triple: int, other: int, end: int) -> bool:
    return end == 1 and law.pairs[triple] != NONE and law.pairs[triple] == law.pairs[other]


@hot_loop
def _weight(law: TripleSteps, triple: int, other: int, width: Width) -> float:
    cosine: float = dot(load(law.vectors, triple, width), load(law.vectors, other, width))
    return law.floor + (1 - law.floor) * max(cosine, 0.0)


@hot_loop
def _scan(law: TripleSteps, triple: int, counter: int, width: Width) -> int:
    """One exact draw by the vectors, at the cost of the triple's degree."""
    total, chosen = 0.0, END
    for end in range(2):
        group, chance = law.groups[triple, end], abs(end - law.first_chance[triple])
        first, last = law.members.starts[group], law.members.starts[group + 1]
        for entry in range(first, last if chance else first):
            other = law.members.columns[entry]
            if other != triple and not _repeats(law, triple, other, end):
                weight = chance / (last - first - 1) * _weight(law, triple, other, width)
                total += weight
                if uniform(counter + entry) * total < weight:
                    chosen = other
    return chosen


@hot_loop
def _extend(law: TripleSteps, walks: Indices, stream: int, width: Width) -> None:
    starts, columns = law.members.starts, law.members.columns
    for first in range(0, len(walks), ABREAST):
        for step in range(1, walks.shape[1]):
            for walk in range(first, min(first + ABREAST, len(walks))):
                triple = walks[walk, step - 1]
                if triple == END or law.first_chance[triple] < 0:
                    continue
                counter, tries = branch(stream + walk * STREAM + step), 0
                while True:
                    counter, tries = counter + 4, tries + 1
                    end = int(uniform(counter) >= law.first_chance[triple])
                    own = law.groups[triple, end]
                    group = choose(law.hops, own, uniform(counter + 1)) if len(law.hops.columns) else own
                    # The triple itself is left out: the last member stands in for it.
                    size = starts[group + 1] - starts[group] - (group == own)
                    other = columns[starts[group] + below(size, counter + 2)]
                    other = columns[starts[group] + size] if other == triple else other
                    height = uniform(counter + 3)
                    if not _repeats(law, triple, other, end) and (
                        height < law.floor or height < _weight(law, triple, other, width)
                    ):
                        break
                    if not law.floor and tries > _LEAST_TRIES + size:
                        other = _scan(law, triple, counter + 4, width)
                        break
                walks[walk, step] = other
