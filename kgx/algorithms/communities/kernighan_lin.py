"""Kernighan-Lin: parts of equal size, improved by swapping pairs of nodes."""

import heapq

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.communities.levels import Level, cut_weights, level_of
from kgx.algorithms.communities.modularity import Search
from kgx.algorithms.communities.numbering import Earlier, partition_result
from kgx.algorithms.communities.parts import attempts_for
from kgx.algorithms.compiled import kernel
from kgx.algorithms.limits import checked_k
from kgx.algorithms.views import Floats, Integers, Nodes, positive, simple
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Seed
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Communities

# A pass ends after this many swaps in a row that give no better cut.
FRUITLESS_SWAPS = 500
MOST_PASSES = 30


@algorithm
def kernighan_lin(
    graph: Graph, *, k: Count | None = None, earlier: Earlier = Earlier(), seed: Seed = DEFAULT_SEED
) -> Communities:
    """Cut the graph into parts of equal size with little weight between them (Kernighan and Lin, 1970).

    Pairs of nodes are swapped between two sides, and the sides are cut again until there are k. The first
    sides are made of whole Louvain communities. Ignores direction and loops; parallel weights add up.

    Args:
        k: The number of parts. By default 2.
    """
    count = checked_k(k, 2, graph.node_count)
    matrix, random = positive(simple(graph)), np.random.default_rng(seed)
    before, groups = earlier.partition(graph), np.zeros(graph.node_count, np.int32)
    pending = [(np.arange(graph.node_count), 0, count)] if count > 1 else []
    with task("Swapping nodes", count - 1) as bar:
        while pending:
            rows, first, parts = pending.pop()
            inside = matrix if len(rows) == graph.node_count else matrix[rows][:, rows]
            left_parts = parts // 2
            level = level_of(inside, inside.sum(axis=1))
            right = _bisect(level, len(rows) * left_parts // parts, before[rows], random).astype(bool)
            groups[rows[right]] = first + left_parts
            halves = [
                (rows[~right], first, left_parts),
                (rows[right], first + left_parts, parts - left_parts),
            ]
            pending += [half for half in halves if half[2] > 1]
            bar.advance()
    cut = cut_weights(level_of(matrix, np.ones(graph.node_count)), groups.view(np.uint32)).sum() / 2
    return partition_result(graph, groups, earlier, {"cut": float(cut)})


def _bisect(level: Level, left_size: int, before: Integers, random: np.random.Generator) -> Nodes:
    """Each node's side, 0 or 1."""
    search = Search(level, 1 / (level.masses.sum() or 1.0), random)

    def attempt(groups: Integers) -> Nodes:
        places = random.permutation(int(groups.max()) + 2)[groups]
        sides = np.ones(len(groups), np.uint32)
        sides[np.argsort(places, kind="stable")[:left_size]] = 0
        for _ in range(MOST_PASSES):
            if not _swap_pass(level, sides, 2 * cut_weights(level, sides) - level.masses):
                break
        return sides

    start = before if (before >= 0).any() else search.louvain(search.singletons())
    tries = (attempt(start) for _ in range(attempts_for(len(level.ends))))
    return min(tries, key=lambda sides: cut_weights(level, sides).sum())


@kernel
def _swap_pass(level: Level, sides: Nodes, gains: Floats) -> bool:
    """Move the best free node of each side in turn, then keep the best run of swaps. Say if there was one."""
    starts, ends, weights, masses = level
    # Each heap ends in a marker that is never taken. An entry whose gain has changed since is passed over.
    heaps = [[(np.inf, -1)], [(np.inf, -1)]]
    for node in range(len(sides)):
        heapq.heappush(heaps[sides[node]], (-gains[node], node))
    locked: NDArray[np.bool_] = np.zeros(len(sides), np.bool_)
    moved = np.empty(len(sides), np.int64)
    count = best_count = 0
    total, best_total = 0.0, 1e-12 * masses.sum()
    while count - best_count < 2 * FRUITLESS_SWAPS:
        loss, node = heapq.heappop(heaps[count % 2])
        if node < 0:
            break
        if locked[node] or loss != -gains[node]:
            continue
        locked[node], moved[count] = True, node
        total -= loss
        count += 1
        if count % 2 == 0 and total > best_total:
            best_total, best_count = total, count
        for entry in range(starts[node], starts[node + 1]):
            other = np.int64(ends[entry])
            if not locked[other]:
                gains[other] += 2 * weights[entry] if sides[other] == sides[node] else -2 * weights[entry]
                heapq.heappush(heaps[sides[other]], (-gains[other], int(other)))
    for place in range(best_count):
        sides[moved[place]] = 1 - place % 2
    return best_count > 0
