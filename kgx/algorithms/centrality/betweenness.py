"""Betweenness of nodes and of relationships, by Brandes' algorithm (2001)."""

from collections.abc import Callable

import numpy as np

from kgx.algorithms.compiled import internal, kernel, prefetch, signed
from kgx.algorithms.paths.lengths import Sources, relationship_lengths, shortest_of_parallel
from kgx.algorithms.views import Floats, Nodes, entry_rows, loopless, oriented, unsigned
from kgx.core.errors import KgxError
from kgx.core.graph import Graph, igraph_of
from kgx.core.parallel import chosen_workers, core_count, map_pieces, spans
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues, RelationshipValues

SECONDS_PER_HOP_STEP = 2e-9
SECONDS_PER_WEIGHTED_STEP = 6e-8
# Sources are cut into pieces by the graph alone, so that sums do not depend on the number of threads.
STEPS_PER_CALL = 100_000_000
FEWEST_CALLS = 16
# Each call of igraph costs about as much as one more source.
WEIGHTED_SOURCES_PER_CALL = 64
UNSEEN = np.uint32(2**32 - 1)
# How many places ahead in the queue memory is fetched.
AHEAD = 16


@algorithm
def betweenness(graph: Graph, *, sources: Sources = Sources()) -> NodeValues:
    """Score each node by the shortest paths between other nodes that pass through it (Freeman, 1977).

    A pair with several shortest paths shares one point among them. Scores are not normalised, and sampled
    ones are scaled up to the whole graph. Follows direction; of parallel relationships the shortest counts,
    once.

    >>> betweenness(Graph.from_pairs(["ab", "bc", "bd"])).to_dict()["b"]
    2.0
    """
    return NodeValues(graph, _scores(graph, sources, of_nodes=True), summary=sources.figures(graph))


@algorithm
def relationship_betweenness(graph: Graph, *, sources: Sources = Sources()) -> RelationshipValues:
    """Score each relationship by the shortest paths that run along it.

    As `betweenness`. Parallel relationships of equal length share their score.
    """
    return RelationshipValues(graph, _scores(graph, sources, of_nodes=False), summary=sources.figures(graph))


def _scores(graph: Graph, sources: Sources, *, of_nodes: bool) -> Floats:
    rows, lengths = sources.rows(graph), relationship_lengths(graph, sources.length)
    speed = SECONDS_PER_HOP_STEP if lengths is None else SECONDS_PER_WEIGHTED_STEP
    # igraph holds the GIL, so only a cluster shares its work.
    cores = core_count() if lengths is None or chosen_workers() else 1
    sources.check_time(graph, "betweenness", speed / cores)
    scores = (
        _by_hops(graph, rows, of_nodes) if lengths is None else _by_lengths(graph, rows, lengths, of_nodes)
    )
    if not np.isfinite(scores).all():
        raise KgxError("Some nodes are joined by too many shortest paths to count, as in a large grid.")
    if not of_nodes:
        pairs = shortest_of_parallel(graph, lengths)[1]
        scores = np.append(scores / np.bincount(pairs[pairs >= 0]), 0)[pairs]
    return scores * (graph.node_count / max(len(rows), 1))


def _by_lengths(graph: Graph, rows: Nodes, lengths: Floats, of_nodes: bool) -> Floats:
    chosen = shortest_of_parallel(graph, lengths)[0]
    network = igraph_of(
        graph.node_count, graph.sources[chosen], graph.targets[chosen], directed=graph.directed
    )
    weights = lengths[chosen]

    def count(piece: Nodes) -> Floats:
        measure = network.betweenness if of_nodes else network.edge_betweenness
        return np.array(measure(weights=weights.tolist() or None, sources=piece.tolist()), float)

    scores = np.zeros(graph.node_count if of_nodes else len(chosen))
    _add_up(scores, count, rows, WEIGHTED_SOURCES_PER_CALL, threaded=False)
    return scores


def _add_up(scores: Floats, count: Callable[[Nodes], Floats], rows: Nodes, size: int, threaded: bool) -> None:
    """Add to the scores what is counted from the sources in `rows`, `size` at a time."""
    pieces = [rows[first:last] for first, last in spans(len(rows), size)]
    with task("Counting shortest paths", len(pieces)) as bar:
        for part in map_pieces("betweenness", count, pieces, threaded=threaded):
            scores += part
            bar.advance()


def _by_hops(graph: Graph, rows: Nodes, of_nodes: bool) -> Floats:
    """The scores of the nodes, or of the linked pairs in order."""
    matrix = loopless(graph)
    starts, ends = unsigned(matrix)
    # Looking back scores the entry of the other direction, which only in an undirected graph is the same pair.
    back = unsigned(loopless(oriented(graph, "in"))) if of_nodes or not graph.directed else (starts, ends[:0])
    size = max(1, min(STEPS_PER_CALL // (matrix.nnz + 1), len(rows) // FEWEST_CALLS))
    scores = np.zeros(graph.node_count if of_nodes else matrix.nnz)
    _add_up(
        scores, lambda piece: _count_paths(starts, ends, *back, piece, of_nodes), rows, size, threaded=True
    )
    if graph.directed:
        return scores
    if not of_nodes:
        backward = type(matrix)((scores, matrix.indices, matrix.indptr), shape=matrix.shape).tocsc().data
        scores = (scores + backward)[entry_rows(matrix) < matrix.indices]
    return scores / 2


@kernel
def _count_paths(
    starts: Nodes, ends: Nodes, back_starts: Nodes, back_ends: Nodes, sources: Nodes, of_nodes: bool
) -> Floats:
    """Each search notes its steps along shortest paths, so that the two sums need no second look at the graph.

    Nodes are known by their place in the queue, which keeps those sums close together in memory.
    """
    size = len(starts) - 1
    scores = np.zeros(size if of_nodes else len(ends), np.float64)
    places, queue = np.full(size, UNSEEN, np.uint32), np.zeros(size + AHEAD + 1, np.uint32)
    paths, onward = np.empty(size, np.float64), np.empty(size, np.float64)
    # For each step: the place of its first node, that of its second, and its entry.
    steps = np.empty(3 * len(ends) + 3, np.uint32)
    for source in sources:
        queue[0], places[source] = source, 0
        first, queued, used, unseen_entries = 0, 1, 0, len(ends)
        while first < queued:
            last, entries = queued, 0
            for node in queue[first:last]:
                entries += signed(starts[node + 1] - starts[node])
                unseen_entries -= signed(back_starts[node + 1] - back_starts[node]) if len(back_ends) else 0
            # Late in a search, the nodes that are left have fewer links than the last level (Beamer et al., 2012).
            if len(back_ends) and unseen_entries + size < 2 * entries:
                queued, used = _look_back(back_starts, back_ends, places, queue, steps, last, used)
            else:
                queued, used = _look_ahead(starts, ends, places, queue, steps, first, last, used)
            first = last

        for place in range(queued):
            paths[place], onward[place], places[queue[place]] = place == 0, 0, UNSEEN
        for step in range(0, used, 3):
            paths[steps[step + 1]] += paths[steps[step]]
        for step in range(used - 3, -1, -3):
            before, after = steps[step], steps[step + 1]
            share = 1 / paths[after] + onward[after]
            onward[before] += share
            if not of_nodes:
                scores[steps[step + 2]] += paths[before] * share
        if of_nodes:
            for place in range(1, queued):
                scores[queue[place]] += paths[place] * onward[place]
    return scores


@internal
def _look_ahead(
    starts: Nodes, ends: Nodes, places: Nodes, queue: Nodes, steps: Nodes, first: int, last: int, used: int
) -> tuple[int, int]:
    """Queue the next level by following the links of the one from `first` up to `last`."""
    queued = last
    for place in range(first, last):
        prefetch(starts, queue[place + AHEAD])
        prefetch(ends, starts[queue[place + AHEAD // 2]])
        node = queue[place]
        for entry in range(starts[node], starts[node + 1]):
            other = ends[entry]
            found = min(signed(places[other]), queued)
            places[other], queue[np.uint32(queued)] = found, other
            queued += found == queued
            step = np.uint32(used)
            steps[step], steps[step + 1], steps[step + 2] = place, found, entry
            used += 3 * (found >= last)
    return queued, used


@internal
def _look_back(
    starts: Nodes, ends: Nodes, places: Nodes, queue: Nodes, steps: Nodes, last: int, used: int
) -> tuple[int, int]:
    """Queue the next level by asking each unseen node whether it has a link from a place before `last`."""
    queued = unseen = last
    for node in range(len(places)):
        queue[np.uint32(unseen)] = node
        unseen += places[node] == UNSEEN
    for waiting in range(last, unseen):
        node, used_before = queue[waiting], used
        for entry in range(starts[node], starts[node + 1]):
            step, place = np.uint32(used), places[ends[entry]]
            steps[step], steps[step + 1], steps[step + 2] = place, queued, entry
            used += 3 * (place < last)
        queue[np.uint32(queued)], places[node] = node, queued if used > used_before else UNSEEN
        queued += used > used_before
    return queued, used
