"""The moves by which Louvain and Leiden raise modularity.

Joining node v to a group gains `links - scale * mass(v) * mass(group)`, where `scale` is the resolution over
the total mass.
"""

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.communities.levels import Level
from kgx.algorithms.compiled import kernel, prefetch, signed
from kgx.algorithms.views import Floats, Nodes

# A move must gain this share of the node's mass, so that rounding cannot move it back and forth.
LEAST_GAIN = 1e-9
# From this many nodes on, their tables outgrow the cache, and what entries so far ahead need is fetched early.
LARGE, AHEAD = 200_000, 12


@kernel
def sweep(
    level: Level, order: Nodes, groups: Nodes, totals: Floats, unsettled: NDArray[np.bool_], scale: float
) -> int:
    """Move each unsettled node to its best group, which unsettles its neighbours. Return how many moved."""
    starts, ends, weights, masses = level
    links, nearby = np.zeros(len(groups), np.float64), np.empty(len(groups) + 1, np.uint32)
    moved, fetch_below = 0, len(ends) - 2 * AHEAD if len(groups) > LARGE else 0
    for node in order:
        if not unsettled[node]:
            continue
        unsettled[node] = False
        count = 0
        for entry in range(starts[node], starts[node + 1]):
            if signed(entry) < fetch_below:
                prefetch(groups, ends[entry + 2 * AHEAD])
                prefetch(links, groups[ends[entry + AHEAD]])
                prefetch(totals, groups[ends[entry + AHEAD]])
            group = groups[ends[entry]]
            nearby[np.uint32(count)] = group
            count += links[group] == 0
            links[group] += weights[entry]
        own, mass = groups[node], masses[node]
        cost = scale * mass
        best, best_gain = own, links[own] - cost * (totals[own] - mass) + LEAST_GAIN * mass
        for place in range(count):
            group = nearby[place]
            gain = links[group] - cost * totals[group]
            links[group] = 0
            if gain > best_gain:
                best, best_gain = group, gain
        if best != own:
            totals[own] -= mass
            totals[best] += mass
            groups[node] = best
            moved += 1
            for entry in range(starts[node], starts[node + 1]):
                unsettled[ends[entry]] |= groups[ends[entry]] != best
    return moved


@kernel
def refine(level: Level, order: Nodes, groups: Nodes, totals: Floats, scale: float) -> Nodes:
    """Leiden's refinement: grow parts inside each group, by joining lone nodes to a neighbour's part."""
    starts, ends, weights, masses = level
    size = len(groups)
    parts, part_totals = np.empty(size, np.uint32), np.empty(size, np.float64)
    for node in range(size):
        parts[node], part_totals[node] = node, masses[node]
    joined, fetch_below = np.zeros(size, np.bool_), len(ends) - 2 * AHEAD if size > LARGE else 0
    links, nearby = np.zeros(size, np.float64), np.empty(size + 1, np.uint32)
    for node in order:
        if joined[node]:
            continue
        own, cost, count, inside = groups[node], scale * masses[node], 0, 0.0
        for entry in range(starts[node], starts[node + 1]):
            if signed(entry) < fetch_below:
                prefetch(groups, ends[entry + 2 * AHEAD])
                prefetch(parts, ends[entry + 2 * AHEAD])
                prefetch(links, parts[ends[entry + AHEAD]])
                prefetch(part_totals, parts[ends[entry + AHEAD]])
            if groups[ends[entry]] == own:
                part = parts[ends[entry]]
                nearby[np.uint32(count)] = part
                count += links[part] == 0
                links[part] += weights[entry]
                inside += weights[entry]
        best, best_gain = node, 0.0
        for place in range(count):
            part = nearby[place]
            gain = links[part] - cost * part_totals[part]
            links[part] = 0
            if gain > best_gain:
                best, best_gain = part, gain
        # A node that would do better alone stays so, and can leave its group on the next level.
        if best != node and inside >= cost * (totals[own] - masses[node]):
            parts[node], joined[best] = best, True
            part_totals[best] += masses[node]
    return parts
