"""Clusters nodes by the groups that they appear in together, such as authors by their papers."""

from typing import TYPE_CHECKING

import numpy as np

from kgx.algorithms.communities.neo import Overlap, kernel_cover
from kgx.algorithms.communities.numbering import partition_result
from kgx.algorithms.communities.parts import Parts, without_fragments
from kgx.algorithms.communities.spectral import spectral_groups
from kgx.algorithms.views import Integers, loopless, ratio, simple
from kgx.core.graph import Graph
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@algorithm
def hypergraph(
    graph: Graph,
    *,
    hyperedges: str | None = None,
    hyperedge_weight: str | None = None,
    parts: Parts = Parts(),
) -> Communities:
    """Cut a hypergraph, in which a node such as a paper ties all its neighbours together (Zhou et al., 2006).

    It lowers the normalised cut of A F D^-1 A', which is never formed: A is the incidence, F the hyperedges'
    weights and D their sizes. Only members of a hyperedge get a community. Ignores relationship weights,
    loops and parallel relationships. Small components are not cut: each joins the smallest part.

    Args:
        hyperedges: The label of the nodes that are hyperedges, over their neighbours of other labels. By
            default each node is a hyperedge over the targets of its relationships.
        hyperedge_weight: The node property that holds each hyperedge's weight.
    """
    from scipy.sparse.linalg import aslinearoperator

    if hyperedges is None:
        links = loopless(graph)
        is_edge, is_member = np.diff(links.indptr) > 0, np.ones(graph.node_count, bool)
    else:
        links, is_edge = simple(graph), graph.has_label(hyperedges)
        is_member = ~is_edge
    edges = np.flatnonzero(is_edge)
    weights = np.ones(len(edges))
    if hyperedge_weight is not None:
        name = graph.term_name(hyperedge_weight, graph.node_properties, "node property")
        weights = graph.node_properties.take(edges).numbers(name, owners="hyperedges", low=0)
    incidence, weights = links[edges[weights > 0]].T.tocsr(), weights[weights > 0]
    members = np.flatnonzero(is_member & (np.diff(incidence.indptr) > 0))
    incidence = incidence[members]
    incidence.data[:] = 1
    count, degrees = parts.count(len(members), "members of hyperedges"), incidence @ weights
    shares = ratio(weights, incidence.sum(axis=0), 0)

    def cut_rows(rows: Integers) -> Integers:
        left = incidence if len(rows) == len(members) else incidence[rows]
        right = left.T.tocsr()
        right.data *= np.repeat(shares, np.diff(right.indptr))
        first = parts.first_groups(graph, members[rows], count)
        if first is None:
            operator = aslinearoperator(left) @ aslinearoperator(right)
            first = spectral_groups(operator, 2 * left.nnz, left @ shares, degrees[rows], count, parts.seed)
        known = np.flatnonzero(first >= 0)
        nodes, found = kernel_cover(
            lambda block: left @ (right @ block), degrees[rows], (known, first[known]), count, Overlap(0)
        )
        first[nodes] = found
        return np.maximum(first, 0)

    groups = np.full(graph.node_count, -1, np.int32)
    if len(members):
        with task("Cutting the hypergraph"):
            groups[members] = without_fragments(_components(incidence), count, cut_rows)
    return partition_result(graph, groups, parts, {"hyperedges": len(weights)})


def _components(incidence: "csr_array") -> Integers:
    """Each member's component, in the graph whose nodes are the members and then the hyperedges."""
    from scipy.sparse.csgraph import connected_components

    members, edges = incidence.shape
    parts = incidence.data, incidence.indices + members, np.pad(incidence.indptr, (0, edges), "edge")
    found: Integers = connected_components(type(incidence)(parts, shape=(members + edges,) * 2))[1]
    return found[:members]
