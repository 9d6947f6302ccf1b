"""Louvain and Leiden."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kgx.algorithms.communities.levels import Level, compact, contract, cut_weights, level_of
from kgx.algorithms.communities.moves import refine, sweep
from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.views import Nodes, entry_rows, kept_entries, positive, simple, sums_by
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Positive, Seed
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

# Earlier communities give way to another arrangement only if its modularity is higher by this much.
WORTHWHILE_GAIN = 0.01
# Nodes are visited in this many shuffled runs of neighbouring rows, which lie together in memory.
RUNS_OF_ROWS = 2048


@algorithm
def louvain(
    graph: Graph, *, resolution: Positive = 1.0, earlier: Earlier = Earlier(), seed: Seed = DEFAULT_SEED
) -> Communities:
    """Find communities of high modularity by moving nodes and merging groups (Blondel et al., 2008).

    Nodes are moved once more on each level on the way back. Ignores direction; parallel weights add up, and a
    loop counts twice in a degree.

    Args:
        resolution: Higher values give more and smaller communities.
    """
    search = Search.on(graph, resolution, seed)
    return _communities(graph, search, earlier, lambda _: search.louvain(search.singletons()))


@algorithm
def leiden(
    graph: Graph,
    *,
    resolution: Positive = 1.0,
    iterations: Count = 2,
    earlier: Earlier = Earlier(),
    seed: Seed = DEFAULT_SEED,
) -> Communities:
    """Find connected communities of high modularity (Traag, Waltman and van Eck, 2019).

    Ignores direction; parallel weights add up, and a loop counts twice in a degree.

    Args:
        resolution: Higher values give more and smaller communities.
        iterations: How often to run the whole method, each time from the last result.

    >>> leiden(Graph.from_pairs(["ab", "bc", "ca", "xy"])).to_dict()
    {'a': 0, 'b': 0, 'c': 0, 'x': 1, 'y': 1}
    """
    search = Search.on(graph, resolution, seed)

    def improve(groups: Nodes) -> Nodes:
        for _ in range(iterations):
            groups = search.leiden(groups)
        return groups

    return _communities(graph, search, earlier, improve)


def _communities(
    graph: Graph, search: "Search", earlier: Earlier, improve: Callable[[Nodes], Nodes]
) -> Communities:
    with task("Finding communities"):
        if (earlier.partition(graph) < 0).all():
            groups = improve(search.singletons())
        else:
            updated = search.update(earlier.completed_partition(graph).astype(np.uint32))
            improved = improve(updated.copy())
            gain = (search.modularity(improved) or 0) - (search.modularity(updated) or 0)
            groups = improved if gain > WORTHWHILE_GAIN else updated
    return partition_result(
        graph, groups.astype(np.int32), earlier, {"modularity": search.modularity(groups)}
    )


@dataclass(frozen=True)
class Search:
    """A search for high modularity. Its methods change the groups that they are given."""

    base: Level
    scale: float
    random: np.random.Generator

    @classmethod
    def on(cls, graph: Graph, resolution: float, seed: int) -> "Search":
        degrees = graph.undirected.adjacency @ np.ones(graph.node_count)
        base = level_of(positive(simple(graph)), degrees)
        return cls(base, resolution / (degrees.sum() or 1.0), np.random.default_rng(seed))

    def singletons(self) -> Nodes:
        return np.arange(len(self.base.masses), dtype=np.uint32)

    def modularity(self, groups: Nodes) -> float | None:
        total = self.base.masses.sum()
        expected = self.scale * np.square(np.bincount(groups, self.base.masses)).sum()
        return float(1 - (cut_weights(self.base, groups).sum() + expected) / total) if total else None

    def louvain(self, groups: Nodes) -> Nodes:
        level, finer = self.base, []
        while True:
            self.settle(level, groups)
            groups, count = compact(groups)
            if count == len(groups):
                break
            finer.append((level, groups))
            level, groups = contract(level, groups, count), np.arange(count, dtype=np.uint32)
        for level, parents in reversed(finer):
            groups = groups[parents]
            self.settle(level, groups)
        return groups

    def leiden(self, groups: Nodes) -> Nodes:
        level, parents = self.base, self.singletons()
        while True:
            order = self.settle(level, groups)
            totals = sums_by(groups, level.masses)
            parts, count = compact(refine(level, order, groups, totals, self.scale))
            if count == len(groups):
                # Each node of this level is a part that grew along links, so it is connected.
                return parents
            coarse_groups = np.empty(count, np.uint32)
            coarse_groups[parts] = groups
            level, parents, groups = contract(level, parts, count), parts[parents], compact(coarse_groups)[0]

    def update(self, groups: Nodes) -> Nodes:
        """Fit earlier groups to a changed graph, with few changes."""
        return self._connected(self.louvain(self._connected(groups)))

    def _connected(self, groups: Nodes) -> Nodes:
        from scipy.sparse.csgraph import connected_components

        matrix = self.base.matrix()
        inside = kept_entries(matrix, groups[entry_rows(matrix)] == groups[matrix.indices])
        # In a symmetric matrix strong components are the same, and need no transpose.
        pieces: Nodes = connected_components(inside, connection="strong")[1].astype(np.uint32)
        return pieces

    def settle(self, level: Level, groups: Nodes) -> Nodes:
        """Move nodes until none gains by it, and return the order in which they were visited."""
        size = len(groups)
        length = size // RUNS_OF_ROWS + 1
        firsts = self.random.permutation(-(-size // length)).astype(np.uint32) * np.uint32(length)
        order = (firsts[:, None] + np.arange(length, dtype=np.uint32)).ravel()
        order = order[order < size]
        totals, unsettled = sums_by(groups, level.masses, size), np.ones(size, bool)
        while sweep(level, order, groups, totals, unsettled, self.scale):
            pass
        return order
