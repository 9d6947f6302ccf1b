"""Clusters of node vectors: k-means and DBSCAN."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from kgx.algorithms.communities.centres import Points, cluster_points, group_means
from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.communities.parts import Parts
from kgx.algorithms.limits import MOST_CELLS, check_time
from kgx.algorithms.vectors import VectorSource, node_vectors, unit_rows
from kgx.algorithms.views import Integers, sampled_rows
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Positive
from kgx.core.parallel import thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

SAMPLED_POINTS = 500
# Up to this many dimensions, a tree finds neighbours without comparing all pairs.
TREE_DIMENSIONS = 15


@dataclass(frozen=True)
class Space:
    """Where nodes lie.

    Attributes:
        vectors: The node property that holds vectors; in Python also a trained model or its embeddings.
        metric: With cosine, vectors are first scaled to length 1.
    """

    vectors: VectorSource = "embedding"
    metric: Literal["euclidean", "cosine"] = "euclidean"

    def points(self, graph: Graph) -> tuple[Integers, Points]:
        rows, points = node_vectors(graph, self.vectors)
        return rows, unit_rows(points) if self.metric == "cosine" else points


@algorithm
def k_means(graph: Graph, *, space: Space = Space(), parts: Parts = Parts()) -> Communities:
    """Cluster node vectors around k centres.

    Relationships play no part. A node without a vector is in no community. `inertia` is the sum of squared
    distances to the centres.
    """
    rows, points = space.points(graph)
    groups = np.full(graph.node_count, -1, np.int32)
    groups[rows], inertia = k_means_groups(graph, rows, points, parts)
    return partition_result(graph, groups, parts, {"inertia": inertia})


def k_means_groups(graph: Graph, rows: Integers, points: Points, parts: Parts) -> tuple[Integers, float]:
    count = parts.count(len(rows), "nodes with vectors")
    check_time(
        f"k-means with {count:,} centres", 5e-9 * points.size * count, "Lower k, or select fewer nodes."
    )
    centres = None
    if (first := parts.first_groups(graph, rows, count)) is not None:
        centres = group_means(points, np.flatnonzero(first >= 0), first[first >= 0], count)
    with task("Moving centres"):
        return cluster_points(points, count, parts.seed, centres)


@algorithm
def dbscan(
    graph: Graph,
    *,
    space: Space = Space(),
    radius: Positive | None = None,
    min_points: Count = 5,
    earlier: Earlier = Earlier(),
) -> Communities:
    """Cluster node vectors that lie densely together, and leave out the rest as noise (Ester et al., 1996).

    Relationships play no part.

    Args:
        radius: The distance within which points are neighbours. By default the knee of the curve of distances
            to the `min_points`-th nearest point. The summary gives it.
        min_points: The points within the radius, itself included, that make a point part of a cluster's core.
    """
    from sklearn.cluster import DBSCAN
    from sklearn.neighbors import NearestNeighbors

    rows, points = space.points(graph)
    size, dim = points.shape
    if dim > TREE_DIMENSIONS:
        seconds = size**2 * (dim + 50) * 4e-11 / thread_count()
        check_time("DBSCAN, which compares all pairs,", seconds, "Use k-means, or select fewer nodes.")
    with task("Finding dense regions"):
        index = NearestNeighbors().fit(points)
        sample = points[sampled_rows(size, SAMPLED_POINTS, DEFAULT_SEED)]
        if radius is None:
            radius = _knee(index.kneighbors(sample, min(min_points, size))[0][:, -1])
        pairs = size * np.mean(
            [len(index.radius_neighbors(some, radius, False)[0]) for some in sample[::10, None]]
        )
        if pairs > MOST_CELLS:
            raise KgxError(
                f"About {pairs:,.0f} pairs lie within the radius {radius:.3g}, and DBSCAN can hold "
                f"{MOST_CELLS:,}. Give a smaller radius, or use k-means."
            )
        groups = np.full(graph.node_count, -1, np.int32)
        groups[rows] = DBSCAN(radius, min_samples=min_points, n_jobs=thread_count()).fit(points).labels_
    return partition_result(graph, groups, earlier, {"radius": radius})


def _knee(distances: Points) -> float:
    """The distance that lies furthest below the line from the smallest to the largest."""
    distances = np.sort(distances)
    below = np.linspace(distances[0], distances[-1], len(distances)) - distances
    # The margin keeps the points at exactly this distance inside, whatever the rounding.
    return float(distances[below.argmax()]) * 1.0001 or 1e-6
