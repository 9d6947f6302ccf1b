"""Sums over the walks from a few nodes, at a cost that depends on their neighbourhood and not on the graph."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kgx.algorithms.compiled import kernel, signed
from kgx.algorithms.views import Floats, Nodes, ratio, unsigned

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The columns of a node's state.
RESIDUAL, LIMIT, PASSED = range(3)


class Worklist(NamedTuple):
    """A node passes on what it holds, its residual, once that is above its limit (Andersen et al., 2006).

    Attributes:
        factor: An entry passes on its value times this, times the residual.
    """

    starts: Nodes
    ends: Nodes
    values: Floats
    factor: float
    limits: Floats

    @classmethod
    def of(cls, matrix: "csr_array", factor: float, tolerance: float) -> "Worklist":
        """A node is listed when it would pass more than the tolerance to its average neighbour."""
        limits = ratio(tolerance * np.diff(matrix.indptr), factor * matrix.sum(axis=1), np.inf)
        return cls(*unsigned(matrix), matrix.data, factor, limits)

    def scratch(self) -> tuple[Floats, Nodes, Nodes]:
        """Working memory for `push`: each node's state, the nodes reached, and the list."""
        size = len(self.limits)
        state = np.zeros((size, 3))
        state[:, LIMIT] = self.limits
        return state, np.empty(size + 1, np.uint32), np.empty(size + 1, np.uint32)

    def sum_walks(self, seeds: Nodes) -> tuple[Nodes, Floats]:
        """The nodes reached, and the weight of the walks to each, the empty walk included."""
        state, reached, listed = self.scratch()
        nodes = reached[: push(self, seeds, state, reached, listed)[0]]
        return nodes, state[nodes, RESIDUAL] + state[nodes, PASSED]


@kernel
def push(work: Worklist, seeds: Nodes, state: Floats, reached: Nodes, listed: Nodes) -> tuple[int, int]:
    """Work off the list, and count the nodes reached and the steps. A node's sum is RESIDUAL + PASSED."""
    starts, ends, values, factor, limits = work
    count = last = len(seeds)
    for place in range(count):
        node = reached[place] = listed[place] = seeds[place]
        # A node is on the list just while it is above its limit, so a seed's limit must be below its residual.
        state[node, RESIDUAL], state[node, LIMIT] = 1 / count, min(limits[node], 0.5 / count)
    place = steps = 0
    while place != last:
        node = listed[place]
        place = place + 1 if place + 1 < len(listed) else 0
        amount, state[node, RESIDUAL] = state[node, RESIDUAL], 0
        state[node, PASSED] += amount
        steps += signed(starts[node + 1] - starts[node])
        for entry in range(starts[node], starts[node + 1]):
            other = ends[entry]
            before = state[other, RESIDUAL]
            state[other, RESIDUAL] = after = before + factor * amount * values[entry]
            reached[np.uint32(count)] = listed[np.uint32(last)] = other
            count += (before + state[other, PASSED] == 0) & (after > 0)
            last += (before <= state[other, LIMIT]) & (after > state[other, LIMIT])
            last = last if last < len(listed) else 0
    for node in seeds:
        state[node, LIMIT] = limits[node]
    return count, steps
