"""PageRank, for the whole graph or from chosen nodes."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from kgx.algorithms.centrality.series import sum_walks
from kgx.algorithms.views import Floats, ratio, seed_rows, walk_matrix
from kgx.core.graph import Graph
from kgx.core.options import Bounds, Positive
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

Damping = Annotated[float, Bounds(0, 1, open_high=True)]


@algorithm
def pagerank(graph: Graph, *, damping: Damping = 0.85, tolerance: Positive = 1e-10) -> NodeValues:
    """Score nodes by the time a random walker spends on them (Brin and Page, 1998).

    Follows direction and weights; parallel relationships add up. A dead end teleports. Scores sum to 1.

    Args:
        damping: Chance that the walker follows a relationship instead of restarting.
        tolerance: Stop when one more step of the walker would change the scores by less than this in all.

    >>> pagerank(Graph.from_pairs([("ada", "cy"), ("bo", "cy")])).top(1)
    ['cy']
    """
    return _visits(graph, np.ones(graph.node_count), damping, tolerance)


@algorithm
def personalised_pagerank(
    graph: Graph,
    *,
    seeds: Sequence[str] = (),
    damping: Damping = 0.85,
    method: Literal["exact", "worklist"] = "exact",
    tolerance: Positive | None = None,
) -> NodeValues:
    """Score nodes by PageRank when the walker always restarts at one of the seeds.

    Follows direction and weights; parallel relationships add up. A dead end teleports to the seeds. Scores
    sum to 1.

    Args:
        seeds: The key or name of a node at which the walker restarts.
        damping: Chance that the walker follows a relationship instead of restarting.
        method: A worklist visits only the nodes near the seeds, and leaves the others at 0.
        tolerance: For exact, the error of all scores together, by default 1e-10. For worklist, the least
            amount that a node passes to each neighbour, by default 1e-7.
    """
    rows = seed_rows(graph, seeds)
    if method == "exact":
        return _visits(
            graph, np.bincount(rows, minlength=graph.node_count).astype(float), damping, tolerance or 1e-10
        )
    from kgx.algorithms.centrality.worklist import Worklist

    nodes, visits = Worklist.of(walk_matrix(graph), damping, tolerance or 1e-7).sum_walks(rows)
    scores = np.bincount(nodes, visits / visits.sum(), graph.node_count)
    return NodeValues(graph, scores, summary={"visited": len(nodes)})


def _visits(graph: Graph, restarts: Floats, damping: float, tolerance: float) -> NodeValues:
    # A dead end teleports as a restart does, so it is enough to drop its walkers and scale the sum to 1.
    factors = ratio(damping, graph.adjacency @ np.ones(graph.node_count), 0)
    visits, steps = sum_walks(graph, factors, restarts, tolerance)
    return NodeValues(graph, visits / visits.sum(), summary={"iterations": steps})
