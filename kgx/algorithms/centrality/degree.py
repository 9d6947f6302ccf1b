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
    ends = {"out": [graph.sources], "in": [graph.targets], "both": [graph.sources, graph.targets]}
    counts = [
        np.bincount(end, graph.weights, graph.node_count)
        for end in ends[direction if graph.directed else "both"]
    ]
    return NodeValues(graph, np.sum(counts, axis=0))
