"""Bridges, articulation points and local bridges."""

import numpy as np
import polars as pl

from kgx.algorithms.compiled import kernel, signed
from kgx.algorithms.limits import check_time
from kgx.algorithms.structure.triangles import pair_triangles
from kgx.algorithms.views import (
    Integers,
    Nodes,
    pair_of_relationships,
    sampled_rows,
    simple,
    simple_pairs,
    unsigned,
)
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED
from kgx.core.parallel import map_threads, spans, thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues, RelationshipValues

SECONDS_PER_STEP = 6e-9
STEPS_PER_CALL = 50_000_000
SAMPLED_BRIDGES = 100


@algorithm
def bridges(graph: Graph) -> RelationshipValues:
    """List the links without which a component falls apart, scored by the nodes on the smaller side.

    Ignores direction, loops and weights. Parallel relationships are one link, and are all listed.

    >>> bridges(Graph.from_pairs(["ab", "bc", "ca", "cd"])).to_dict()
    {('c', 'link', 'd'): 1}
    """
    parents, severed, _ = _depth_first(*unsigned(simple(graph)))
    scores = _bridge_sides(parents, severed, graph.sources, graph.targets)
    rows = np.flatnonzero(scores)
    return RelationshipValues(
        graph, scores[rows], rows=rows, summary={"bridges": int(np.count_nonzero(severed))}
    )


@algorithm
def articulation_points(graph: Graph) -> NodeValues:
    """List the nodes without which a component falls apart, scored by the nodes cut off from its largest piece.

    Ignores direction, loops and weights.
    """
    stranded = _depth_first(*unsigned(simple(graph)))[2]
    rows = np.flatnonzero(stranded)
    return NodeValues(graph, stranded[rows], rows=rows, summary={"articulation_points": len(rows)})


@algorithm
def local_bridges(graph: Graph) -> RelationshipValues:
    """List the links whose ends have no common neighbour, scored by span: their distance without the link.

    Where no other path is left, the span is absent and `bridge` is true. Ignores direction, loops and
    weights. Parallel relationships are one link, and are all listed.
    """
    (first, second, _), (starts, ends) = simple_pairs(graph), unsigned(simple(graph))
    local = pair_triangles(graph) == 0
    severing = _bridge_sides(*_depth_first(starts, ends)[:2], first, second) > 0
    wanted, found = np.flatnonzero(local & ~severing), np.zeros(len(first), np.int64)

    sample = wanted[sampled_rows(len(wanted), SAMPLED_BRIDGES, DEFAULT_SEED)]
    steps = _spans(starts, ends, first[sample], second[sample])[1] / max(len(sample), 1) + 1
    seconds = SECONDS_PER_STEP * steps * len(wanted) / thread_count()
    check_time(f"The spans of {len(wanted):,} local bridges", seconds, "Select fewer nodes, or use bridges.")
    pieces = [
        wanted[a:b] for a, b in spans(len(wanted), int(min(STEPS_PER_CALL / steps, len(wanted) / 8)) + 1)
    ]
    with task("Measuring spans", len(pieces)) as bar:
        results = map_threads(lambda piece: _spans(starts, ends, first[piece], second[piece])[0], pieces)
        for piece, result in zip(pieces, results, strict=True):
            found[piece] = result
            bar.advance()

    pairs = pair_of_relationships(graph)
    rows = np.flatnonzero(np.append(local, False)[pairs])
    values = {"score": pl.Series(found[pairs[rows]]).replace(0, None), "bridge": severing[pairs[rows]]}
    summary = {"local_bridges": int(local.sum()), "bridges": int(severing.sum())}
    return RelationshipValues(graph, values, rows=rows, summary=summary)  # type: ignore[arg-type]


def _bridge_sides(parents: Integers, severed: Integers, first: Integers, second: Integers) -> Integers:
    """For each of these links, the nodes on its smaller side if it is a bridge, else 0."""
    sides: Integers = severed[first] * (parents[first] == second) + severed[second] * (
        parents[second] == first
    )
    return sides


@kernel
def _depth_first(starts: Nodes, ends: Nodes) -> tuple[Integers, Integers, Integers]:
    """Hopcroft and Tarjan's search, which here also counts the nodes at stake, as igraph's does not.

    For each node: its parent; the smaller side of the link to it, if that is a bridge; and how many nodes
    would lose touch with the largest piece without it.
    """
    size = len(starts) - 1
    parents, below = np.full(size, -1, np.int32), np.ones(size, np.int32)
    # When each node was found, and the earliest node to which its subtree has a link.
    found, earliest = np.full(size, -1, np.int32), np.empty(size, np.int32)
    severed, stranded, largest = np.zeros(size, np.int64), np.zeros(size, np.int64), np.zeros(size, np.int32)
    cursors, order, count = starts.copy(), np.empty(size, np.int32), 0
    for root in range(size):
        if found[root] >= 0:
            continue
        node, first = root, count
        while node >= 0:
            if found[node] < 0:
                found[node], earliest[node], order[count] = count, count, node
                count += 1
            entry, low, parent = signed(cursors[node]), earliest[node], parents[node]
            while entry < starts[node + 1] and found[ends[entry]] >= 0:
                low = min(low, found[ends[entry]]) if ends[entry] != parent else low
                entry += 1
            cursors[node], earliest[node] = entry + 1, low
            if entry < starts[node + 1]:
                parents[ends[entry]], node = node, ends[entry]
                continue
            if parent >= 0:
                below[parent] += below[node]
                earliest[parent] = min(earliest[parent], low)
                severed[node] = below[node] * (low > found[parent])
                if low >= found[parent]:
                    stranded[parent] += below[node]
                    largest[parent] = max(largest[parent], below[node])
            node = parent
        total = count - first
        for node in order[first:count]:
            severed[node] = min(severed[node], total - severed[node])
            stranded[node] = total - 1 - max(largest[node], total - 1 - stranded[node])
    return parents, severed, stranded


@kernel
def _spans(starts: Nodes, ends: Nodes, first: Integers, second: Integers) -> tuple[Integers, int]:
    """Search from both ends of each link, always on the cheaper side, until they meet. Also count the steps."""
    size = len(starts) - 1
    found, sides, queues = (
        np.zeros(len(first), np.int64),
        np.zeros(size, np.uint8),
        np.empty((2, size), np.uint32),
    )
    # For each side: where its last level begins and ends in its queue, and the sum of that level's degrees.
    begins, counts, costs, steps = np.zeros(2, np.int64), np.zeros(2, np.int64), np.zeros(2, np.int64), 0
    for link in range(len(first)):
        for side, node in enumerate((first[link], second[link])):
            queues[side, 0], sides[node], begins[side], counts[side] = node, side + 1, 0, 1
            costs[side] = starts[node + 1] - starts[node]
        hops, met = 0, False
        while not met:
            side = int(costs[1] < costs[0])
            level_end, count, cost, hops = counts[side], counts[side], 0, hops + 1
            for place in range(begins[side], level_end):
                node = queues[side, place]
                for entry in range(starts[node], starts[node + 1]):
                    other = ends[entry]
                    steps += 1
                    if sides[other] == 0:
                        queues[side, count], sides[other] = other, side + 1
                        count += 1
                        cost += signed(starts[other + 1] - starts[other])
                    elif sides[other] != side + 1 and (place > 0 or other != queues[1 - side, 0]):
                        met = True
                        break
                if met:
                    break
            begins[side], counts[side], costs[side] = level_end, count, cost
        found[link] = hops
        for side in range(2):
            for place in range(counts[side]):
                sides[queues[side, place]] = 0
    return found, steps
