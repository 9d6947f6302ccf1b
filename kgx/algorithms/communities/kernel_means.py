"""Weighted kernel k-means on a graph.

With node weights w and the kernel `s / w - L / (w w')`, its objective is a constant plus the sum over groups
of cut / mass. So a node's move can be judged from its own links, the kernel is never formed, and the shift s,
which would only hold nodes in place, drops out.
"""

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.communities.levels import Level, cut_weights
from kgx.algorithms.compiled import kernel
from kgx.algorithms.paths.search import breadth_first
from kgx.algorithms.views import Floats, Integers, Nodes, ratio, sums_by

MOST_SWEEPS = 30
LEAST_GAIN = 1e-13


def cut_objective(level: Level, groups: Nodes) -> float:
    return float(
        ratio(np.bincount(groups, cut_weights(level, groups)), np.bincount(groups, level.masses), 0).sum()
    )


def nearest_groups(level: Level, groups: Integers) -> Nodes:
    """Give each node without a group that of the nearest node with one, or else the first."""
    known = np.flatnonzero(groups >= 0).astype(np.uint32)
    origins = breadth_first(level.starts, level.ends, known, len(groups))[2]
    return np.where(origins < 0, 0, groups[origins]).astype(np.uint32)


def improve(level: Level, groups: Nodes, count: int) -> Nodes:
    """Move single nodes while that lowers the objective. Every group ends up with a node."""
    for empty in np.flatnonzero(np.bincount(groups, minlength=count) == 0):
        groups[np.argmax(groups == np.bincount(groups).argmax())] = empty
    sizes = np.bincount(groups, minlength=count)
    masses, cuts = (sums_by(groups, each, count) for each in (level.masses, cut_weights(level, groups)))
    for _ in range(MOST_SWEEPS):
        if not _sweep(level, groups, sizes, masses, cuts):
            break
    return groups


@kernel
def _sweep(level: Level, groups: Nodes, sizes: NDArray[np.int64], masses: Floats, cuts: Floats) -> int:
    links, nearby = np.zeros(len(sizes), np.float64), np.empty(len(sizes) + 1, np.uint32)
    moved = 0
    for node in range(len(groups)):
        own, mass, degree, count = groups[node], level.masses[node], 0.0, 0
        if sizes[own] == 1:
            continue
        for entry in range(level.starts[node], level.starts[node + 1]):
            group = groups[level.ends[entry]]
            nearby[count] = group
            count += links[group] == 0
            links[group] += level.weights[entry]
            degree += level.weights[entry]
        cut_left = cuts[own] - degree + 2 * links[own]
        saved = cuts[own] / masses[own] - cut_left / (masses[own] - mass)
        best, best_gain, best_cut = own, LEAST_GAIN, 0.0
        for place in range(count):
            group = nearby[place]
            cut = cuts[group] + degree - 2 * links[group]
            gain = saved + cuts[group] / masses[group] - cut / (masses[group] + mass)
            links[group] = 0
            if group != own and gain > best_gain:
                best, best_gain, best_cut = group, gain, cut
        if best != own:
            cuts[own], masses[own], sizes[own] = cut_left, masses[own] - mass, sizes[own] - 1
            cuts[best], masses[best], sizes[best] = best_cut, masses[best] + mass, sizes[best] + 1
            groups[node] = best
            moved += 1
    return moved
