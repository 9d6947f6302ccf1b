"""A weighted undirected graph as kernels read it, and its contraction to one node per group."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgx.algorithms.compiled import kernel, prefetch
from kgx.algorithms.views import Floats, Integers, Nodes, sums_by, unsigned

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Level(NamedTuple):
    """The neighbours of node v are `ends[starts[v]:starts[v + 1]]`. There are no loops or weights of 0.

    Attributes:
        masses: What each node adds to the size of its group: its weighted degree, or how many nodes it is.
    """

    starts: Nodes
    ends: Nodes
    weights: Floats
    masses: Floats

    def matrix(self) -> "csr_array":
        from scipy.sparse import csr_array

        parts = (self.weights, self.ends.view(np.int32), self.starts.view(np.int32))
        return csr_array(parts, shape=(len(self.masses),) * 2)


def level_of(matrix: "csr_array", masses: Floats) -> Level:
    return Level(*unsigned(matrix), matrix.data, masses)


def contract(level: Level, groups: Nodes, count: int) -> Level:
    """Join each group, numbered below `count`, into one node."""
    return Level(*_contract(level, groups, count), sums_by(groups, level.masses, count))


def compact(groups: Integers) -> tuple[Nodes, int]:
    """The same groups numbered from 0 without gaps, and how many there are."""
    used = np.bincount(groups) > 0
    return (used.cumsum(dtype=np.uint32) - np.uint32(1))[groups], int(used.sum())


@kernel
def _contract(level: Level, groups: Nodes, count: int) -> tuple[Nodes, Nodes, Floats]:
    starts, ends, weights, _ = level
    places, members = np.zeros(count + 2, np.uint32), np.zeros(len(groups) + 16, np.uint32)
    for node in range(len(groups)):
        places[groups[node] + 2] += 1
    for group in range(count):
        places[group + 2] += places[group + 1]
    for node in range(len(groups)):
        members[places[groups[node] + 1]] = node
        places[groups[node] + 1] += 1

    new_starts = np.zeros(count + 1, np.uint32)
    new_ends, new_weights = np.empty(len(ends) + 1, np.uint32), np.empty(len(ends) + 1, np.float64)
    links, used = np.zeros(count, np.float64), 0
    for group in range(count):
        first = used
        # A link that is not 0 keeps the group itself out of its own row.
        links[group] = 1
        for place in range(places[group], places[group + 1]):
            # Members lie anywhere in memory, so the rows of later ones are fetched early.
            prefetch(starts, members[place + 16])
            prefetch(ends, starts[members[place + 8]])
            prefetch(weights, starts[members[place + 8]])
            node = members[place]
            for entry in range(starts[node], starts[node + 1]):
                other = groups[ends[entry]]
                new_ends[np.uint32(used)] = other
                used += links[other] == 0
                links[other] += weights[entry]
        for entry in range(first, used):
            new_weights[entry], links[new_ends[entry]] = links[new_ends[entry]], 0
        links[group], new_starts[group + 1] = 0, used
    return new_starts, new_ends[:used], new_weights[:used]


@kernel
def cut_weights(level: Level, groups: Nodes) -> Floats:
    """For each node, the weight of its links to other groups."""
    starts, ends, weights, _ = level
    cuts = np.zeros(len(groups), np.float64)
    for node in range(len(groups)):
        cut = 0.0
        for entry in range(starts[node], starts[node + 1]):
            cut += weights[entry] * (groups[ends[entry]] != groups[node])
        cuts[node] = cut
    return cuts
