"""Partitions of low ratio cut or normalised cut: spectral, by weighted kernel k-means, and multilevel."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from kgx.algorithms.communities.coarsening import coarsen
from kgx.algorithms.communities.kernel_means import cut_objective, improve, nearest_groups
from kgx.algorithms.communities.levels import Level, cut_weights, level_of
from kgx.algorithms.communities.neo import Overlap, graph_cover
from kgx.algorithms.communities.numbering import cover_result, partition_result
from kgx.algorithms.communities.parts import Parts, attempts_for, without_fragments
from kgx.algorithms.communities.spectral import spectral_groups
from kgx.algorithms.views import Integers, Nodes, positive, simple
from kgx.core.graph import Graph
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

Cut = Literal["normalised", "ratio"]
# From a graph, the number of groups and a seed to each node's group.
Method = Callable[[Level, int, int], Nodes]


@algorithm
def normalised_cut(graph: Graph, *, parts: Parts = Parts()) -> Communities:
    """Find k parts with a low sum of cut over degree, from eigenvectors (Shi and Malik, 2000).

    Kernel k-means then refines them. Ignores direction and loops; parallel weights add up. Small components
    are not cut: each joins the smallest part.
    """
    return _cut_result(graph, "normalised", parts, _spectral)


@algorithm
def ratio_cut(graph: Graph, *, parts: Parts = Parts()) -> Communities:
    """Find k parts with a low sum of cut over size, from eigenvectors (Hagen and Kahng, 1992).

    Kernel k-means then refines them. Ignores direction and loops; parallel weights add up. Small components
    are not cut: each joins the smallest part.
    """
    return _cut_result(graph, "ratio", parts, _spectral)


@algorithm
def kernel_k_means(graph: Graph, *, cut: Cut = "normalised", parts: Parts = Parts()) -> Communities:
    """Lower a cut without eigenvectors, by weighted kernel k-means (Dhillon, Guan and Kulis, 2007).

    Parts grow from random nodes, and single nodes then move while that lowers the objective. Ignores
    direction and loops; parallel weights add up. Small components are not cut: each joins the smallest part.

    Args:
        cut: The objective that the kernel stands for.
    """
    return _cut_result(graph, cut, parts, _grown)


@algorithm
def multilevel(
    graph: Graph, *, cut: Cut = "normalised", parts: Parts = Parts(), overlap: Overlap = Overlap(alpha=0.0)
) -> Communities:
    """Cut a large graph into k parts: coarsen it by matching, cut that, and refine on the way back.

    Each level is refined by kernel k-means or, with alpha or beta above 0, by NEO-k-means, which gives lists
    of communities. Ignores direction and loops; parallel weights add up. Small components are not cut: each
    joins the smallest part.

    Args:
        cut: The objective: each part's cut is divided by its degree, or by its size.
    """
    if not overlap.alpha and not overlap.beta:
        return _cut_result(graph, cut, parts, multilevel_groups)
    count = parts.count(graph.node_count)
    level, groups = cut_graph(graph, cut, parts, multilevel_groups)
    with task("Letting parts overlap"):
        cover = graph_cover(level, groups, count, overlap, np.random.default_rng(parts.seed))
    return cover_result(graph, *cover, parts)


def _cut_result(graph: Graph, cut: Cut, parts: Parts, method: Method) -> Communities:
    level, groups = cut_graph(graph, cut, parts, method)
    summary = {"cut": float(cut_weights(level, groups).sum() / 2), f"{cut}_cut": cut_objective(level, groups)}
    return partition_result(graph, groups.astype(np.int32), parts, summary)


def cut_graph(graph: Graph, cut: Cut, parts: Parts, method: Method) -> tuple[Level, Nodes]:
    """The graph with the masses of this objective, and its parts: the earlier ones refined, or new ones."""
    from scipy.sparse.csgraph import connected_components

    count, matrix = parts.count(graph.node_count), positive(simple(graph))
    degrees = matrix.sum(axis=1)
    # A node without links has no degree to divide by, and any mass serves.
    masses = np.where((degrees > 0) & (cut == "normalised"), degrees, 1.0)

    def cut_rows(rows: Integers) -> Nodes:
        level = level_of(matrix if len(rows) == len(masses) else matrix[rows][:, rows], masses[rows])
        first = parts.first_groups(graph, rows, count)
        if first is None:
            return method(level, count, parts.seed)
        return improve(level, nearest_groups(level, first), count)

    with task("Cutting the graph"):
        groups = without_fragments(connected_components(matrix, connection="strong")[1], count, cut_rows)
    return level_of(matrix, masses), groups.astype(np.uint32)


def _spectral(level: Level, count: int, seed: int) -> Nodes:
    groups = spectral_groups(
        level.matrix(), len(level.ends), np.zeros(len(level.masses)), level.masses, count, seed
    )
    return improve(level, groups.astype(np.uint32), count)


def _grown(level: Level, count: int, seed: int) -> Nodes:
    random = np.random.default_rng(seed)

    def attempt() -> Nodes:
        first = np.full(len(level.masses), -1, np.int32)
        first[random.choice(len(first), count, replace=False, p=level.masses / level.masses.sum())] = range(
            count
        )
        return improve(level, nearest_groups(level, first), count)

    tries = (attempt() for _ in range(attempts_for(len(level.ends))))
    return min(tries, key=lambda groups: cut_objective(level, groups))


def multilevel_groups(level: Level, count: int, seed: int) -> Nodes:
    levels, parents = coarsen(level, count, np.random.default_rng(seed))
    groups = _spectral(levels[-1], count, seed)
    for finer, parent in zip(levels[-2::-1], parents[::-1], strict=True):
        groups = improve(finer, groups[parent], count)
    return groups
