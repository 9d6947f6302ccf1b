"""Cores and cliques, through igraph."""

from itertools import chain
from typing import Annotated

import numpy as np
import polars as pl

from kgx.algorithms.communities.numbering import Earlier, cover_result
from kgx.algorithms.limits import checked_k
from kgx.algorithms.views import simple_igraph
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import Bounds, Count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities, NodeValues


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


@algorithm
def cliques(
    graph: Graph, *, min_size: Count = 3, max_cliques: Count = 1_000_000, earlier: Earlier = Earlier()
) -> Communities:
    """Find the maximal groups in which every two nodes are linked, as overlapping communities.

    Ignores direction, loops, weights and parallel relationships.

    Args:
        min_size: Leave out smaller cliques.
        max_cliques: Give up on finding more than this. Their number can grow exponentially.
    """
    with task("Listing cliques"):
        found = simple_igraph(graph).maximal_cliques(min=min_size, max_results=max_cliques + 1)
    if len(found) > max_cliques:
        raise KgxError(
            f"There are more than {max_cliques:,} maximal cliques of {min_size} nodes or more. "
            "Raise min_size or max_cliques, or find dense regions with k-core."
        )
    groups = np.repeat(np.arange(len(found)), np.fromiter(map(len, found), np.int64))
    return cover_result(graph, np.fromiter(chain.from_iterable(found), np.int64), groups, earlier)
