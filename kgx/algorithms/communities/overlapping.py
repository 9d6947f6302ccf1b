"""Communities that overlap: NEO-k-means and BigCLAM."""

from typing import Literal

import numpy as np

from kgx.algorithms.communities.affiliations import fit_affiliations
from kgx.algorithms.communities.cuts import cut_graph, multilevel_groups
from kgx.algorithms.communities.neo import Overlap, kernel_cover, point_cover
from kgx.algorithms.communities.numbering import cover_result
from kgx.algorithms.communities.parts import Parts
from kgx.algorithms.communities.points import Space, k_means_groups
from kgx.algorithms.limits import check_cells, check_time
from kgx.algorithms.vectors import VectorSource
from kgx.algorithms.views import one_blas_thread
from kgx.core.graph import Graph
from kgx.core.options import Count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities


@algorithm
def neo_k_means(
    graph: Graph,
    *,
    vectors: VectorSource | None = None,
    metric: Literal["euclidean", "cosine"] = "euclidean",
    parts: Parts = Parts(),
    overlap: Overlap = Overlap(),
) -> Communities:
    """Find k communities that overlap and may leave outliers out (Whang, Dhillon and Gleich, 2015).

    It makes (1 + alpha) memberships per node. On the graph it lowers the normalised cut, starting from
    `multilevel`, and a node joins only communities in which it has a neighbour; direction and loops are
    ignored, and parallel weights add up.

    Args:
        vectors: Cluster the vectors in this node property, not the graph; in Python also a trained model.
        metric: With cosine, vectors are first scaled to length 1.
    """
    if vectors is None:
        level, partition = cut_graph(graph, "normalised", parts, multilevel_groups)
        cover, count = (np.arange(graph.node_count), partition), parts.count(graph.node_count)
        with task("Letting parts overlap"):
            return cover_result(
                graph, *kernel_cover(level.matrix().dot, level.masses, cover, count, overlap), parts
            )
    rows, points = Space(vectors, metric).points(graph)
    count = parts.count(len(rows), "nodes with vectors")
    check_cells("NEO-k-means", len(rows), 4 * count, "Lower k, or use k-means.")
    with task("Letting clusters overlap"), one_blas_thread():
        (nodes, groups), inertia = point_cover(points, k_means_groups(graph, rows, points, parts)[0], overlap)
    return cover_result(graph, rows[nodes], groups, parts, {"inertia": inertia})


@algorithm
def bigclam(graph: Graph, *, parts: Parts = Parts(), max_iterations: Count = 50) -> Communities:
    """Find k overlapping communities that explain who is linked (Yang and Leskovec, 2013).

    It fits strengths F of at least 0 so that two nodes are linked with chance 1 - exp(-F_u . F_v), starting
    from `multilevel`. A node is a member where its strength explains more than the graph's density does.
    Ignores direction, loops, weights and parallel relationships.

    Args:
        max_iterations: The most passes over the nodes.
    """
    size, count = graph.node_count, parts.count(graph.node_count)
    check_cells("BigCLAM", size, count, "Lower k, or use neo-k-means.")
    check_time(
        "BigCLAM",
        2e-8 * max_iterations * graph.relationship_count * (count + 20),
        "Lower k, or use neo-k-means.",
    )
    level, groups = cut_graph(graph, "normalised", parts, multilevel_groups)
    density = np.clip(len(level.ends) / max(size * (size - 1), 1), 1e-9, 0.5)
    strengths, likelihood = fit_affiliations(level, groups, count, density, max_iterations)
    nodes, found = np.nonzero(strengths >= np.sqrt(-np.log1p(-density)))
    return cover_result(graph, nodes, found, parts, {"log_likelihood": likelihood})
