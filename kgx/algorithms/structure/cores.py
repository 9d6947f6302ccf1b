"""Cores, through igraph."""

from typing import Annotated

import numpy as np
import polars as pl

from kgx.algorithms.limits import checked_k
from kgx.algorithms.views import simple_igraph
from kgx.core.graph import Graph
from kgx.core.options import Bounds
from kgx.core.registry import algorithm
from kgx.core.results import NodeValues


@algorithm
def k_core(graph: Graph, *, k: Annotated[int, Bounds(0)] = 0) -> NodeValues:
    """Score each node by the highest k for which it is in a subgraph where all have k neighbours.

    Ignores direction, loops, weights and parallel relationships.

    Args:
        k: Give a score only to the nodes of this core.
    """
    cores = np.fromiter(simple_igraph(graph).coreness(), np.int64, graph.node_count)
    checked_k(k, 0, graph.node_count)
    scores = pl.Series(cores).scatter(np.flatnonzero(cores < k), None)
    return NodeValues(graph, scores, summary={"deepest": scores.max(), "nodes": scores.count()})
