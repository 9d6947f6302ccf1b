"""Triangles, and the clustering that they make."""

import numpy as np

from kgx.algorithms.compiled import kernel
from kgx.algorithms.views import Floats, Integers, Nodes, figure, ratio, simple, simple_pairs
from kgx.core.graph import Graph
from kgx.core.parallel import map_threads, thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

STEPS_PER_CALL = 200_000_000


@algorithm
def triangles(graph: Graph) -> NodeValues:
    """Count the triangles that each node is in.

    Ignores direction, loops, weights and parallel relationships.
    """
    counts = node_triangles(graph)
    return NodeValues(graph, counts, summary={"triangles": int(counts.sum()) // 3})


@algorithm
def local_clustering(graph: Graph) -> NodeValues:
    """Score each node by the share of its pairs of neighbours that are linked (Watts and Strogatz, 1998).

    The score is absent below two neighbours, and the average leaves those nodes out. `transitivity` is the
    same share over the whole graph. Ignores direction, loops, weights and parallel relationships.

    >>> local_clustering(Graph.from_pairs(["ab", "bc", "ca", "cd"])).to_dict()
    {'a': 1.0, 'b': 1.0, 'c': 0.3333333333333333, 'd': None}
    """
    scores, summary = clustering(graph)
    return NodeValues(graph, scores, summary=summary)


def clustering(graph: Graph) -> tuple[Floats, dict[str, float | None]]:
    counts, degrees = node_triangles(graph), np.diff(simple(graph).indptr).astype(float)
    possible = degrees * (degrees - 1) / 2
    scores = ratio(counts, possible)
    return scores, {
        "average_clustering": figure(ratio(np.nansum(scores), np.count_nonzero(possible))),
        "transitivity": figure(ratio(counts.sum(), possible.sum())),
    }


def node_triangles(graph: Graph) -> Integers:
    return _count(graph, of_nodes=True)


def pair_triangles(graph: Graph) -> Integers:
    """The number of common neighbours of each of the `simple_pairs`."""
    return _count(graph, of_nodes=False)


def upward_pairs(graph: Graph) -> tuple[Nodes, Nodes, Nodes]:
    """Each pair of neighbours under its node of lower degree, so that even a hub has a short list.

    Returns where each node's list starts, and each entry's other node and place in `simple_pairs`.
    """
    return _upward(*simple_pairs(graph)[:2], np.diff(simple(graph).indptr))


def _count(graph: Graph, *, of_nodes: bool) -> Integers:
    starts, ends, pairs = upward_pairs(graph)
    steps = int(np.square(np.diff(starts), dtype=np.int64).sum())
    calls = max(thread_count(), steps // STEPS_PER_CALL)
    counts = np.zeros(graph.node_count if of_nodes else len(pairs), np.int64)
    with task("Counting triangles", calls) as bar:
        for part in map_threads(
            lambda call: _close(starts, ends, pairs, call, calls, of_nodes), range(calls)
        ):
            counts += part
            bar.advance()
    return counts


@kernel
def _upward(first: Integers, second: Integers, degrees: Integers) -> tuple[Nodes, Nodes, Nodes]:
    starts = np.zeros(len(degrees) + 2, np.uint32)
    lower = np.empty(len(first), np.uint32)
    for pair in range(len(first)):
        one, other = np.uint32(first[pair]), np.uint32(second[pair])
        lower[pair] = one if degrees[one] <= degrees[other] else other
        starts[lower[pair] + 2] += 1
    for node in range(len(degrees)):
        starts[node + 2] += starts[node + 1]
    ends, pairs = np.empty(len(first), np.uint32), np.empty(len(first), np.uint32)
    for pair in range(len(first)):
        place = starts[lower[pair] + 1]
        ends[place], pairs[place] = first[pair] + second[pair] - np.int64(lower[pair]), pair
        starts[lower[pair] + 1] += 1
    return starts[:-1], ends, pairs


@kernel
def _close(starts: Nodes, ends: Nodes, pairs: Nodes, first: int, stride: int, of_nodes: bool) -> Integers:
    """Find each triangle once, from its lowest node."""
    size = len(starts) - 1
    counts = np.zeros(size if of_nodes else len(ends), np.int64)
    marked, pair_with = np.zeros(size, np.bool_), np.empty(size, np.uint32)
    closing = np.empty(size + 1, np.uint32)
    for node in range(first, size, stride):
        if starts[node + 1] < starts[node] + 2:
            continue
        for entry in range(starts[node], starts[node + 1]):
            marked[ends[entry]], pair_with[ends[entry]] = True, pairs[entry]
        for entry in range(starts[node], starts[node + 1]):
            middle, found = ends[entry], 0
            for onward in range(starts[middle], starts[middle + 1]):
                closing[np.uint32(found)] = onward
                found += marked[ends[onward]]
            if of_nodes:
                counts[node] += found
                counts[middle] += found
                for place in range(found):
                    counts[ends[closing[place]]] += 1
            else:
                counts[pairs[entry]] += found
                for place in range(found):
                    counts[pairs[closing[place]]] += 1
                    counts[pair_with[ends[closing[place]]]] += 1
        for entry in range(starts[node], starts[node + 1]):
            marked[ends[entry]] = False
    return counts
