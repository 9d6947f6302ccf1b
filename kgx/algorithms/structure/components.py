"""Weak and strong components."""

from typing import Literal

import numpy as np

from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.views import Integers
from kgx.core.graph import Graph
from kgx.core.registry import algorithm
from kgx.core.results import Communities


@algorithm
def weak_components(graph: Graph, *, earlier: Earlier = Earlier()) -> Communities:
    """Group the nodes that are connected, whatever the direction of relationships.

    >>> weak_components(Graph.from_pairs(["ab", "xy", "zy"])).to_dict()
    {'a': 1, 'b': 1, 'x': 0, 'y': 0, 'z': 0}
    """
    return partition_result(graph, components(graph, "weak"), earlier)


@algorithm
def strong_components(graph: Graph, *, earlier: Earlier = Earlier()) -> Communities:
    """Group the nodes that can each reach the other along the direction of relationships."""
    return partition_result(graph, components(graph, "strong"), earlier)


def components(graph: Graph, connection: Literal["weak", "strong"]) -> Integers:
    from scipy.sparse.csgraph import connected_components

    # In a symmetric matrix strong components are the weak ones, and need no transpose.
    found = connected_components(graph.adjacency, connection=connection if graph.directed else "strong")[1]
    return np.asarray(found)
