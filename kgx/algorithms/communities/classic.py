"""Label propagation and Girvan-Newman."""

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.communities.modularity import Search
from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.limits import check_time, checked_k
from kgx.algorithms.views import (
    Integers,
    figure,
    seeded_igraph,
    simple,
    simple_igraph,
    simple_pairs,
    simple_weights,
)
from kgx.core.errors import KgxError, UsageError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, NonNegative, Seed
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

GIRVAN_NEWMAN_SECONDS_PER_STEP = 4e-9


@algorithm
def label_propagation(
    graph: Graph, *, resolution: NonNegative = 1.0, earlier: Earlier = Earlier(), seed: Seed = DEFAULT_SEED
) -> Communities:
    """Let each node take the commonest label of its neighbours, until none changes (Raghavan et al., 2007).

    A label counts only as far as it is commoner among the neighbours than in the whole graph (Barber and Clark,
    2009), or else one label would flood any graph with a dense core. Ignores direction; parallel weights add
    up, and a loop counts twice in a degree.

    Args:
        resolution: How much a label's share of the whole graph counts against it. 0 gives the original method.
    """
    with task("Propagating labels"):
        if not resolution:
            return partition_result(graph, _commonest_labels(graph, earlier, seed), earlier)
        search, groups = (
            Search.on(graph, resolution, seed),
            earlier.completed_partition(graph).view(np.uint32),
        )
        search.settle(search.base, groups)
    return partition_result(graph, groups.view(np.int32), earlier, {"modularity": search.modularity(groups)})


def _commonest_labels(graph: Graph, earlier: Earlier, seed: int) -> Integers:
    network, weights = simple_igraph(graph), simple_weights(graph)
    with seeded_igraph(seed):
        if earlier.start is None:
            return np.array(network.community_label_propagation(weights).membership, np.int32)
        groups = earlier.completed_partition(graph)
        # igraph breaks ties at random, so nodes that have no reason to change are held in place.
        while not (content := _content(graph, groups)).all():
            found = network.community_label_propagation(weights, groups.tolist(), content.tolist())
            groups = np.array(found.membership, np.int32)
    return groups


def _content(graph: Graph, groups: Integers) -> NDArray[np.bool_]:
    """For each node, whether no label weighs more among its neighbours than its own."""
    from scipy.sparse import csr_array

    if not len(groups):
        return np.ones(0, bool)
    members = csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
    votes = simple(graph) @ members
    return np.asarray((votes * members).sum(axis=1) >= votes.max(axis=1).toarray() * (1 - 1e-9))


@algorithm
def girvan_newman(graph: Graph, *, k: Count | None = None, earlier: Earlier = Earlier()) -> Communities:
    """Split a small graph by removing its relationships of highest betweenness (Girvan and Newman, 2002).

    Ignores direction and loops; parallel weights add up, and betweenness is divided by weight. Its time grows
    with nodes times relationships squared.

    Args:
        k: Stop at this many communities. By default, keep the level of highest modularity.
    """
    checked_k(k, 1, graph.node_count)
    pair_count, weights = len(simple_pairs(graph)[0]), simple_weights(graph)
    seconds = GIRVAN_NEWMAN_SECONDS_PER_STEP * graph.node_count * pair_count * (pair_count + graph.node_count)
    check_time("Girvan-Newman", seconds, "Use leiden, which takes seconds.")
    if weights is not None and not weights.all():
        raise KgxError("Girvan-Newman divides by weights, but some are 0. Leave those relationships out.")

    network = simple_igraph(graph)
    components = len(network.connected_components())
    if k is not None and k < components:
        raise UsageError(f"k must be at least the number of components, {components:,}, got {k}.")
    groups = list(range(graph.node_count))
    if pair_count:
        with task("Removing relationships"):
            groups = network.community_edge_betweenness(k, False, weights).as_clustering().membership
    modularity = figure(network.modularity(groups, weights))
    return partition_result(graph, np.array(groups, np.int32), earlier, {"modularity": modularity})
