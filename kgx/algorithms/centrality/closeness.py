"""Closeness and harmonic centrality."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from kgx.algorithms.paths.lengths import Sources, length_matrix, relationship_lengths
from kgx.algorithms.paths.search import hop_distances
from kgx.algorithms.views import Direction, Floats, Nodes, loopless, opposite, oriented, ratio, unsigned
from kgx.core.graph import Graph
from kgx.core.parallel import spans, thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SECONDS_PER_HOP_STEP = 3e-10
SECONDS_PER_WEIGHTED_STEP = 3e-8
STEPS_PER_CALL = 10_000_000


@dataclass(frozen=True)
class Reach(Sources):
    """Which distances count.

    Attributes:
        direction: Use the paths that lead into a node, those that lead out of it, or ignore direction.
    """

    direction: Direction = "in"


@algorithm
def closeness(graph: Graph, *, reach: Reach = Reach()) -> NodeValues:
    """Score each node by 1 / its mean distance from the others, times the share of them that reach it.

    That share (Wasserman and Faust, 1994) keeps nodes of small components from the top. The score is absent
    for a node that no other reaches. Of parallel relationships the shortest counts.

    >>> closeness(Graph.from_pairs(["ab", "bc"]), direction="both").top(1)
    ['b']
    """
    (reached, total, _), others = _distance_sums(graph, reach, "closeness")
    return NodeValues(graph, ratio(reached * reached, total * others), summary=reach.figures(graph))


@algorithm
def harmonic(graph: Graph, *, reach: Reach = Reach()) -> NodeValues:
    """Score each node by the mean of 1 / distance from the others (Marchiori and Latora, 2000).

    A node that does not reach it adds 0. Of parallel relationships the shortest counts.
    """
    (_, _, inverses), others = _distance_sums(graph, reach, "harmonic centrality")
    return NodeValues(graph, ratio(inverses, others), summary=reach.figures(graph))


def _distance_sums(graph: Graph, reach: Reach, job: str) -> tuple[Floats, Floats]:
    """For each node, the sums of `Distances`, and how many of the sources are other nodes."""
    followed, sources = oriented(graph, opposite(reach.direction)), reach.rows(graph)
    lengths = relationship_lengths(graph, reach.length)
    speed = SECONDS_PER_HOP_STEP / thread_count() if lengths is None else SECONDS_PER_WEIGHTED_STEP
    reach.check_time(followed, job, speed)
    if lengths is None:
        sums = hop_distances(*unsigned(loopless(followed)), sources).sums.T
    else:
        sums = _weighted_sums(length_matrix(followed, lengths), sources)
    return sums, len(sources) - np.bincount(sources, minlength=graph.node_count) * 1.0


def _weighted_sums(matrix: "csr_array", sources: Nodes) -> Floats:
    from scipy.sparse.csgraph import dijkstra

    size = matrix.shape[0]
    sums = np.zeros((3, size))
    with task("Measuring distances", len(sources)) as bar:
        for first, last in spans(len(sources), max(1, STEPS_PER_CALL // (size + matrix.nnz))):
            distances = dijkstra(matrix, indices=sources[first:last])
            distances[np.isinf(distances)] = 0
            sums += [part.sum(axis=0) for part in (distances > 0, distances, ratio(1, distances, 0))]
            bar.advance(last - first)
    return sums
