"""NEO-k-means (Whang, Dhillon and Gleich, 2015): k-means with overlap and outliers, on points and on graphs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np

from kgx.algorithms.communities.centres import Points, group_means
from kgx.algorithms.communities.coarsening import coarsen
from kgx.algorithms.communities.levels import Level
from kgx.algorithms.views import Floats, Integers, Nodes, entry_rows, ratio
from kgx.core.options import Bounds, NonNegative

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# A node and a group for each membership.
Cover = tuple[Integers, Integers]

MOST_ITERATIONS = 30
LEAST_IMPROVEMENT = 1e-4


@dataclass(frozen=True)
class Overlap:
    """How far communities overlap.

    Attributes:
        alpha: Memberships beyond one per node, as a share of the nodes.
        beta: The share of the nodes that may be in no community.
    """

    alpha: NonNegative = 0.1
    beta: Annotated[float, Bounds(0, 1, open_high=True)] = 0.0

    def choose(self, costs: Floats, starts: Integers) -> Integers:
        """Pick among candidates, of which node v has those from `starts[v]` up to `starts[v + 1]`.

        The nodes that are nearest to a group join it, and then the cheapest of the other candidates are
        added.
        """
        size, lengths = len(starts) - 1, np.diff(starts)
        firsts, lengths = starts[:-1][lengths > 0], lengths[lengths > 0]
        lowest = np.flatnonzero(costs == np.repeat(np.minimum.reduceat(costs, firsts), lengths))
        nearest = lowest[np.searchsorted(lowest, firsts)]
        chosen = np.zeros(len(costs), bool)
        chosen[nearest[_cheapest(costs[nearest], size - round(self.beta * size))]] = True
        rest = np.flatnonzero(~chosen)
        chosen[rest[_cheapest(costs[rest], round((1 + self.alpha) * size) - int(chosen.sum()))]] = True
        return np.flatnonzero(chosen)


def _cheapest(costs: Floats, count: int) -> Integers:
    """The places of the lowest costs. Of equal ones, the first win."""
    if not 0 < count < len(costs):
        return np.arange(min(count, len(costs)))
    limit = np.partition(costs, count - 1)[count - 1]
    return np.concatenate([np.flatnonzero(costs < limit), np.flatnonzero(costs == limit)])[:count]


def point_cover(points: Points, groups: Integers, overlap: Overlap) -> tuple[Cover, float]:
    """Carry on from a k-means result. Also returns the sum of squared distances."""
    size, count = len(points), int(groups.max()) + 1
    # Distances come from products, which lose their precision far from the origin.
    points = points - points.mean(axis=0)
    lengths, nodes, total = np.square(points).sum(axis=1, keepdims=True), np.arange(size), np.inf
    centres = np.zeros((count, points.shape[1]), np.float32)
    for _ in range(MOST_ITERATIONS):
        used = np.bincount(groups, minlength=count) > 0
        centres[used] = group_means(points, nodes, groups, count)[used]
        costs = (lengths - 2 * (points @ centres.T) + np.square(centres).sum(axis=1)).ravel()
        chosen = overlap.choose(costs, np.arange(size + 1) * count)
        (nodes, groups), before, total = (
            np.divmod(chosen, count),
            total,
            float(costs[chosen].sum(dtype=float)),
        )
        if total >= before * (1 - LEAST_IMPROVEMENT):
            break
    return (nodes, groups), max(total, 0.0)


def kernel_cover(
    multiply: Callable[["csr_array"], "csr_array"], masses: Floats, cover: Cover, count: int, overlap: Overlap
) -> Cover:
    """Reassign all nodes at once, while that raises the sum over groups of inner weight over mass.

    `multiply` applies the matrix of links. A node's candidates are the groups to which it has a link.
    """
    from scipy.sparse import csr_array

    best, best_total = cover, -np.inf
    for iteration in range(MOST_ITERATIONS + 1):
        members = csr_array((np.ones(len(cover[0])), cover), shape=(len(masses), count))
        links, volumes = multiply(members), masses @ members
        association = ratio((links * members).sum(axis=0), volumes, 0)
        # The given cover may have another number of memberships, so it does not compete.
        if iteration:
            if association.sum() <= best_total * (1 + LEAST_IMPROVEMENT):
                break
            best, best_total = cover, association.sum()
        # A trace of its own groups keeps a node without links where it is.
        links = links + members * np.finfo(float).tiny
        nodes, groups = entry_rows(links), links.indices
        # The weighted distance to the group's centre, less what is the same for every group.
        costs = (masses[nodes] * association[groups] - 2 * links.data) / volumes[groups]
        chosen = overlap.choose(costs, links.indptr)
        cover = nodes[chosen], groups[chosen]
    return best


def graph_cover(
    level: Level, groups: Nodes, count: int, overlap: Overlap, random: np.random.Generator
) -> Cover:
    """Let a partition overlap, on coarse versions of the graph first."""
    from scipy.sparse import csr_array, diags_array

    levels, parents = coarsen(level, count, random, groups)
    for parent in parents:
        coarse_groups = np.empty(int(parent.max()) + 1, np.uint32)
        coarse_groups[parent], groups = groups, coarse_groups
    cover: Cover = np.arange(len(groups)), groups
    for depth in reversed(range(len(levels))):
        matrix, masses = levels[depth].matrix(), levels[depth].masses
        if depth < len(parents):
            shape = (len(levels[depth + 1].masses), count)
            cover = csr_array((np.ones(len(cover[0])), cover), shape=shape)[parents[depth]].nonzero()
        # What a node's mass has beyond its links counts as a loop: inner weight is then mass less cut.
        links = matrix + diags_array(masses - matrix.sum(axis=1))
        cover = kernel_cover(links.dot, masses, cover, count, Overlap(overlap.alpha) if depth else overlap)
    return cover
