"""Cores."""

from typing import Annotated

import numpy as np
import polars as pl

from kgx.algorithms.compiled import kernel
from kgx.algorithms.limits import checked_k
from kgx.algorithms.views import Integers, Nodes, simple, unsigned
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
    checked_k(k, 0, graph.node_count)
    starts, ends = unsigned(simple(graph))
    cores = np.diff(starts).astype(np.int32)
    _peel(starts, ends, cores, np.arange(len(cores), dtype=np.uint32), np.empty(len(cores) + 1, np.uint32))
    scores = pl.Series(cores, dtype=pl.Int64).scatter(np.flatnonzero(cores < k), None)
    return NodeValues(graph, scores, summary={"deepest": scores.max(), "nodes": scores.count()})


@kernel
def _peel(starts: Nodes, ends: Nodes, degrees: Integers, left: Nodes, queue: Nodes) -> None:
    """Remove the nodes of least degree, over and over. Each keeps the degree at which it went."""
    count, level = len(left), 0
    while count:
        kept = queued = 0
        for place in range(count):
            node = left[np.uint32(kept)] = queue[np.uint32(queued)] = left[place]
            kept += degrees[node] > level
            queued += degrees[node] == level
        while queued:
            queued -= 1
            node = queue[queued]
            for entry in range(starts[node], starts[node + 1]):
                other = queue[np.uint32(queued)] = ends[entry]
                queued += degrees[other] == level + 1
                degrees[other] -= degrees[other] > level
        count, level = kept, level + 1
