"""Ever smaller versions of a graph, made by matching nodes in pairs."""

import numpy as np

from kgx.algorithms.communities.levels import Level, compact, contract
from kgx.algorithms.compiled import kernel
from kgx.algorithms.views import Nodes

COARSEST_NODES_PER_GROUP = 20
LEAST_SHRINKAGE = 0.05
# Links shrink far more slowly than nodes. A level with so many is kept only if it has half those of the one before.
LARGE_LEVEL = 5_000_000


def coarsen(
    level: Level, count: int, random: np.random.Generator, groups: Nodes | None = None
) -> tuple[list[Level], list[Nodes]]:
    """The levels from this one to the coarsest, and for all but the last each node's parent on the next.

    With `groups`, only nodes of one group are matched.
    """
    levels = [level]
    parents: list[Nodes] = []
    groups = np.zeros(len(level.masses), np.uint32) if groups is None else groups
    while (size := len(groups)) > COARSEST_NODES_PER_GROUP * count:
        leaders = _match(levels[-1], random.permutation(size).astype(np.uint32), groups)
        parent, coarse_size = compact(leaders)
        if coarse_size > size * (1 - LEAST_SHRINKAGE):
            break
        coarser = contract(levels[-1], parent, coarse_size)
        if parents and len(levels[-1].ends) > max(LARGE_LEVEL, len(levels[-2].ends) / 2):
            levels[-1], parents[-1] = coarser, parent[parents[-1]]
        else:
            levels.append(coarser)
            parents.append(parent)
        groups = groups[leaders == np.arange(size)]
    return levels, parents


@kernel
def _match(level: Level, order: Nodes, groups: Nodes) -> Nodes:
    """For each node, the one that leads its pair; itself if it stays alone."""
    starts, ends, weights, masses = level
    leaders, matched = np.empty(len(order), np.uint32), np.zeros(len(order), np.bool_)
    waiting = np.zeros(len(order), np.int64) - 1
    for node in order:
        if matched[node]:
            continue
        leaders[node] = node
        free, free_pull, closest, closest_pull = -1, 0.0, -1, 0.0
        for entry in range(starts[node], starts[node + 1]):
            other = ends[entry]
            pull = weights[entry] * (1 / masses[node] + 1 / masses[other]) * (groups[other] == groups[node])
            if pull > closest_pull:
                closest, closest_pull = other, pull
            if pull > free_pull and not matched[other]:
                free, free_pull = other, pull
        if free < 0 and closest >= 0:
            # The leaves of a hub cannot all have the hub, so they pair up with each other.
            if waiting[closest] < 0 or matched[waiting[closest]]:
                waiting[closest] = node
            else:
                free = waiting[closest]
        if free >= 0:
            leaders[free], matched[free], matched[node] = node, True, True
    return leaders
