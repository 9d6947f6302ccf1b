"""What the methods that make a given number of communities share."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgx.algorithms.communities.numbering import Earlier
from kgx.algorithms.limits import checked_k
from kgx.algorithms.views import Integers
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Seed

DEFAULT_COUNT = 8
# A component is cut only if it holds this share of the nodes of an average community.
SHARE_WORTH_CUTTING = 0.25


@dataclass(frozen=True)
class Parts(Earlier):
    """How many communities to make.

    Attributes:
        k: The number of communities. By default 8.
    """

    k: Count | None = None
    seed: Seed = DEFAULT_SEED

    def count(self, available: int, what: str = "nodes") -> int:
        return checked_k(self.k, DEFAULT_COUNT, available, what)

    def first_groups(self, graph: Graph, rows: Integers, count: int) -> Integers | None:
        """The earlier groups of these nodes, -1 for new ones, if they are as many as are wanted now."""
        groups = self.partition(graph)[rows]
        known = groups >= 0
        found, groups[known] = np.unique(groups[known], return_inverse=True)
        return groups if len(found) == count else None


def attempts_for(size: int) -> int:
    """How many random starts to try, given the work of one: up to 10, where they cost little."""
    return int(np.clip(2_000_000 // max(size, 1), 1, 10))


def without_fragments(components: Integers, count: int, cut: Callable[[Integers], Integers]) -> Integers:
    """Group the large components by `cut(rows)`, then add each small one to the smallest group.

    Otherwise the best cut of most real graphs would be to split off a few stray nodes, at no cost.
    """
    sizes = np.bincount(components)
    large = sizes >= min(max(SHARE_WORTH_CUTTING * len(components) / max(count, 1), 2), sizes.max(initial=0))
    if sizes[large].sum() < count:
        large[:] = True
    rows = np.flatnonzero(large[components])
    found = cut(rows) if count > 1 else np.zeros(len(rows), np.int32)

    homes = np.zeros(len(sizes), np.int32)
    smallest = sorted((int(size), group) for group, size in enumerate(np.bincount(found, minlength=count)))
    small = np.flatnonzero(~large)
    for component in small[np.argsort(-sizes[small], kind="stable")].tolist():
        size, group = smallest[0]
        homes[component] = group
        heapq.heapreplace(smallest, (size + int(sizes[component]), group))
    groups = homes[components]
    groups[rows] = found
    return groups
