"""Clusters of node vectors: k-means and DBSCAN."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np

from kgx.algorithms.communities.centres import Points, cluster_points, group_means
from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.communities.parts import Parts
from kgx.algorithms.limits import check_time
from kgx.algorithms.vectors import VectorSource, node_vectors, unit_rows
from kgx.algorithms.views import Integers, sampled_rows
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Positive
from kgx.core.parallel import spans, thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

if TYPE_CHECKING:
    from scipy.sparse import csr_array

SAMPLED_POINTS = 500
MOST_PAIRS = 100_000_000
SECONDS_PER_STEP = 5e-11
STEPS_PER_CALL = 10**10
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
    from scipy.sparse import vstack
    from sklearn.neighbors import NearestNeighbors

    rows, points = space.points(graph)
    size, dim = points.shape
    steps_per_point = size * (dim + 50) if dim > TREE_DIMENSIONS else min(size, 100 * 2**dim) * dim * 30
    seconds = SECONDS_PER_STEP * size * steps_per_point / thread_count()
    check_time("DBSCAN", seconds, "Use k-means, or select fewer nodes.")
    index = NearestNeighbors(n_jobs=thread_count()).fit(points)
    sample = points[sampled_rows(size, SAMPLED_POINTS, DEFAULT_SEED)]
    if radius is None:
        radius = _knee(index.kneighbors(sample, min(min_points, size))[0][:, -1])
    pairs = size * index.radius_neighbors_graph(sample[::10], radius).nnz // len(sample[::10])
    if pairs > MOST_PAIRS:
        raise KgxError(
            f"About {pairs:,} pairs lie within the radius {radius:.3g}, and DBSCAN can hold {MOST_PAIRS:,}. "
            "Give a smaller radius, or use k-means."
        )
    # scikit-learn's own DBSCAN asks for all neighbours in one call, which Ctrl-C cannot stop.
    blocks = []
    with task("Finding neighbours", size) as bar:
        for first, last in spans(size, max(1, STEPS_PER_CALL // steps_per_point)):
            blocks.append(index.radius_neighbors_graph(points[first:last], radius).astype(bool))
            bar.advance(last - first)
    groups = np.full(graph.node_count, -1, np.int32)
    groups[rows] = _dense_groups(vstack(blocks, format="csr"), min_points)
    return partition_result(graph, groups, earlier, {"radius": radius})


def _dense_groups(near: "csr_array", min_points: int) -> Integers:
    """The components of the core points. Any other point joins the first of those that it is near."""
    from scipy.sparse.csgraph import connected_components

    core = np.flatnonzero(np.diff(near.indptr) >= min_points)
    to_core = near[:, core]
    found = connected_components(to_core[core], directed=False)[1]
    reached = np.diff(to_core.indptr) > 0
    groups = np.full(len(reached), -1, np.int32)
    groups[reached] = np.minimum.reduceat(found[to_core.indices], to_core.indptr[:-1][reached])
    return groups


def _knee(distances: Points) -> float:
    """The distance that lies furthest below the line from the smallest to the largest."""
    distances = np.sort(distances)
    below = np.linspace(distances[0], distances[-1], len(distances)) - distances
    # The margin keeps the points at exactly this distance inside, whatever the rounding.
    return float(distances[below.argmax()]) * 1.0001 or 1e-6
