"""Betweenness of nodes and of relationships, by Brandes' algorithm (2001)."""

import numpy as np

from kgx.algorithms.compiled import kernel, prefetch
from kgx.algorithms.paths.lengths import Sources, relationship_lengths, shortest_of_parallel
from kgx.algorithms.views import Floats, Nodes, entry_rows, loopless, unsigned
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.parallel import map_threads, spans, thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues, RelationshipValues

SECONDS_PER_HOP_STEP = 3e-9
SECONDS_PER_WEIGHTED_STEP = 6e-8
# Sources are cut into pieces by the graph alone, so that sums do not depend on the number of threads.
STEPS_PER_CALL = 100_000_000
FEWEST_CALLS = 16
UNSEEN = np.uint32(2**32 - 1)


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
    speed = SECONDS_PER_HOP_STEP / thread_count() if lengths is None else SECONDS_PER_WEIGHTED_STEP
    sources.check_time(graph, "betweenness", speed)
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
    import igraph

    chosen = shortest_of_parallel(graph, lengths)[0]
    pairs = zip(graph.sources[chosen].tolist(), graph.targets[chosen].tolist(), strict=True)
    network = igraph.Graph(graph.node_count, pairs, directed=graph.directed)
    with task("Counting shortest paths"):
        measure = network.betweenness if of_nodes else network.edge_betweenness
        return np.array(measure(weights=lengths[chosen].tolist() or None, sources=rows.tolist()), float)


def _by_hops(graph: Graph, rows: Nodes, of_nodes: bool) -> Floats:
    """The scores of the nodes, or of the linked pairs in order."""
    matrix = loopless(graph)
    starts, ends = unsigned(matrix)
    size = max(1, min(STEPS_PER_CALL // (matrix.nnz + 1), len(rows) // FEWEST_CALLS))
    pieces = [rows[first:last] for first, last in spans(len(rows), size)]
    scores = np.zeros(graph.node_count if of_nodes else matrix.nnz)
    with task("Counting shortest paths", len(pieces)) as bar:
        for part in map_threads(lambda piece: _count_paths(starts, ends, piece, of_nodes), pieces):
            scores += part
            bar.advance()
    if graph.directed:
        return scores
    if not of_nodes:
        backward = type(matrix)((scores, matrix.indices, matrix.indptr), shape=matrix.shape).tocsc().data
        scores = (scores + backward)[entry_rows(matrix) < matrix.indices]
    return scores / 2


@kernel
def _count_paths(starts: Nodes, ends: Nodes, sources: Nodes, of_nodes: bool) -> Floats:
    """Each search notes its steps along shortest paths, so that the two sums need no second look at the graph.

    Nodes are known by their place in the queue, which keeps those sums close together in memory.
    """
    size = len(starts) - 1
    scores = np.zeros(size if of_nodes else len(ends), np.float64)
    places, queue = np.full(size, UNSEEN, np.uint32), np.zeros(size + 17, np.uint32)
    paths, onward = np.empty(size, np.float64), np.empty(size, np.float64)
    # For each step: the place of its first node, that of its second, and its entry.
    steps = np.empty((len(ends) + 1, 3), np.uint32)
    for source in sources:
        queue[0], places[source] = source, 0
        place, queued, level_end, count = 0, 1, 1, 0
        while place < queued:
            level_end = queued if place == level_end else level_end
            prefetch(starts, queue[place + 16])
            prefetch(ends, starts[queue[place + 8]])
            node = queue[place]
            for entry in range(starts[node], starts[node + 1]):
                other = ends[entry]
                found = min(np.int64(places[other]), queued)
                places[other], queue[np.uint32(queued)] = found, other
                queued += found == queued
                step = np.uint32(count)
                steps[step, 0], steps[step, 1], steps[step, 2] = place, found, entry
                count += found >= level_end
            place += 1

        for place in range(queued):
            paths[place], onward[place], places[queue[place]] = place == 0, 0, UNSEEN
        for step in range(count):
            paths[steps[step, 1]] += paths[steps[step, 0]]
        for step in range(count - 1, -1, -1):
            first, second = steps[step, 0], steps[step, 1]
            share = 1 / paths[second] + onward[second]
            onward[first] += share
            if not of_nodes:
                scores[steps[step, 2]] += paths[first] * share
        if of_nodes:
            for place in range(1, queued):
                scores[queue[place]] += paths[place] * onward[place]
    return scores
