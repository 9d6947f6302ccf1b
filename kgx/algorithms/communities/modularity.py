"""Communities of high modularity."""

import numpy as np

from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.views import figure, seeded_igraph
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Positive, Seed
from kgx.core.registry import algorithm
from kgx.core.results import Communities


@algorithm
def leiden(
    graph: Graph, *, resolution: Positive = 1.0, earlier: Earlier = Earlier(), seed: Seed = DEFAULT_SEED
) -> Communities:
    """Find connected communities of high modularity (Traag, Waltman and van Eck, 2019).

    Args:
        resolution: Higher values give more and smaller communities.
    """
    with seeded_igraph(seed):
        found = graph.undirected.igraph.community_leiden(
            "modularity",
            weights=graph.weights,
            resolution=resolution,
            initial_membership=earlier.completed_partition(graph).tolist(),
        )
    groups = np.array(found.membership, np.int32)
    return partition_result(graph, groups, earlier, {"modularity": figure(found.modularity)})
