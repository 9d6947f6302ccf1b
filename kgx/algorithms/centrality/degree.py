"""Degree centrality."""

import numpy as np

from kgx.algorithms.views import Direction
from kgx.core.graph import Graph
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues


@algorithm
def degree(graph: Graph, *, direction: Direction = "both") -> NodeValues:
    """Count each node's relationships, or add up their weights.

    Parallel relationships all count, and a loop counts at both its ends.

    Args:
        direction: Count the relationships that leave a node, those that reach it, or both.

    >>> degree(Graph.from_pairs(["ab", "ac"]), direction="out").to_dict()
    {'a': 2, 'b': 0, 'c': 0}
    """
    if graph.directed and direction != "both":
        ends = graph.sources if direction == "out" else graph.targets
        return NodeValues(graph, np.bincount(ends, graph.weights, graph.node_count))
    if graph.weights is None:
        return NodeValues(graph, graph.degrees)
    leaving, arriving = (
        np.bincount(ends, graph.weights, graph.node_count) for ends in (graph.sources, graph.targets)
    )
    return NodeValues(graph, leaving + arriving)
