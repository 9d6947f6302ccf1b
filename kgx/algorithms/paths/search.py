"""Breadth-first searches."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import ONE, ZERO, count_bits, kernel
from kgx.algorithms.views import Floats, Nodes
from kgx.core.graph import Indices
from kgx.core.parallel import map_threads, spans
from kgx.core.progress import task

LANES = 64


@kernel
def breadth_first(
    starts: Nodes, ends: Nodes, seeds: Nodes, most_hops: int
) -> tuple[Indices, Indices, Indices]:
    """Each node's hops from the nearest seed, the node before it, and that seed; all -1 if it is not reached."""
    size = len(starts) - 1
    hops, previous, origins = (
        np.full(size, -1, np.int32),
        np.full(size, -1, np.int32),
        np.full(size, -1, np.int32),
    )
    queue, place, queued = np.empty(size, np.uint32), 0, 0
    for node in seeds:
        hops[node], origins[node], queue[queued] = 0, node, node
        queued += 1
    while place < queued and hops[queue[place]] < most_hops:
        node = queue[place]
        place += 1
        for entry in range(starts[node], starts[node + 1]):
            other = ends[entry]
            if hops[other] < 0:
                hops[other], previous[other], origins[other] = hops[node] + 1, node, origins[node]
                queue[queued] = other
                queued += 1
    return hops, previous, origins


class Distances(NamedTuple):
    """The distances from some sources to all other nodes.

    Attributes:
        sums: (nodes, 3): how many sources reach the node, the sum of their distances, and that of the
            inverses.
        pairs: How many pairs lie at each number of hops, from 0.
    """

    sums: Floats
    pairs: NDArray[np.int64]


def hop_distances(starts: Nodes, ends: Nodes, sources: Nodes) -> Distances:
    """Search from each source, 64 at a time."""
    size = len(starts) - 1
    sums, pairs = np.zeros((size, 3)), np.zeros(size + 1, np.int64)
    batches = [sources[first:last] for first, last in spans(len(sources), LANES)]
    with task("Measuring distances", len(batches)) as bar:
        for more_sums, more_pairs in map_threads(
            lambda batch: _search_together(starts, ends, batch), batches
        ):
            sums += more_sums
            pairs[: len(more_pairs)] += more_pairs
            bar.advance()
    return Distances(sums, np.trim_zeros(pairs, "b"))


@kernel
def _search_together(starts: Nodes, ends: Nodes, sources: Nodes) -> tuple[Floats, NDArray[np.int64]]:
    """Bit i of a node's word stands for source i (Then et al., 2014)."""
    size = len(starts) - 1
    sums, pairs = np.zeros((size, 3), np.float64), np.zeros(size + 1, np.int64)
    seen, arriving, leaving = np.zeros(size, np.uint64), np.zeros(size, np.uint64), np.empty(size, np.uint64)
    frontier, queue = np.empty(size, np.uint32), np.empty(size + 1, np.uint32)
    for lane in range(len(sources)):
        frontier[lane] = sources[lane]
        seen[sources[lane]] = leaving[lane] = ONE << np.uint64(lane)
    count, hops = len(sources), 0
    while count:
        queued = 0
        for place in range(count):
            node, lanes = frontier[place], leaving[place]
            for entry in range(starts[node], starts[node + 1]):
                other = ends[entry]
                queue[np.uint32(queued)] = other
                queued += arriving[other] == ZERO
                arriving[other] |= lanes
        count, hops = 0, hops + 1
        if queued > size // 16:
            # Taking so many nodes in their order in memory is quicker than in the order of arrival.
            queued = 0
            for node in range(size):
                queue[np.uint32(queued)] = node
                queued += arriving[node] != ZERO
        for place in range(queued):
            node = queue[place]
            lanes, arriving[node] = arriving[node] & ~seen[node], ZERO
            if lanes:
                seen[node] |= lanes
                frontier[count], leaving[count] = node, lanes
                count += 1
                found = count_bits(lanes)
                pairs[hops] += found
                sums[node, 0] += found
                sums[node, 1] += found * hops
                sums[node, 2] += found / hops
    return sums, pairs[:hops]
