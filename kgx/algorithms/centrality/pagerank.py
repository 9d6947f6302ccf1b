"""PageRank, for the whole graph or from chosen nodes."""

from typing import Annotated

import numpy as np

from kgx.core.graph import Graph
from kgx.core.options import Bounds
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues

Damping = Annotated[float, Bounds(0, 1, open_high=True)]


@algorithm
def pagerank(graph: Graph, *, damping: Damping = 0.85) -> NodeValues:
    """Score nodes by the time a random walker spends on them (Brin and Page, 1998).

    Follows direction and weights; parallel relationships add up. A dead end teleports. Scores sum to 1.

    Args:
        damping: Chance that the walker follows a relationship instead of restarting.

    >>> pagerank(Graph.from_pairs([("ada", "cy"), ("bo", "cy")])).top(1)
    ['cy']
    """
    return NodeValues(graph, np.array(graph.igraph.pagerank(damping=damping, weights=graph.weights)))
