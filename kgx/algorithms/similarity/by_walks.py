"""Closeness by all the walks between two nodes: personalised PageRank and Katz."""

from dataclasses import dataclass

import numpy as np

from kgx.algorithms.centrality.pagerank import Damping
from kgx.algorithms.centrality.spectral import checked_beta
from kgx.algorithms.centrality.worklist import PASSED, RESIDUAL, Worklist, push
from kgx.algorithms.compiled import kernel, signed
from kgx.algorithms.limits import cache_slowdown, check_cells, check_time
from kgx.algorithms.similarity.closest import Best, Closest, offer
from kgx.algorithms.similarity.products import keep_largest_products
from kgx.algorithms.views import (
    Direction,
    Floats,
    Nodes,
    one_blas_thread,
    oriented,
    sampled_rows,
    walk_matrix,
)
from kgx.core.errors import UsageError
from kgx.core.graph import Graph
from kgx.core.options import DEFAULT_SEED, Count, Positive
from kgx.core.parallel import thread_count
from kgx.core.progress import task
from kgx.core.registry import algorithm
from kgx.core.results import Pairs

SECONDS_PER_STEP = 1e-8
STEPS_PER_CALL = 5_000_000
SAMPLED_HEADS = 128
DENSE_NODES = 400


@dataclass(frozen=True)
class Walking(Closest):
    """Which walks count.

    Attributes:
        direction: Which way walks follow relationships.
        tolerance: Stop following walks where less than this would pass to each neighbour. By default from
            1e-10, for a small graph or a few seeds, up to 1e-5.
    """

    direction: Direction = "both"
    tolerance: Positive | None = None

    def tolerance_for(self, graph: Graph, best: Best) -> float:
        return self.tolerance or float(
            np.clip(len(best.heads) * graph.relationship_count * 1e-13, 1e-10, 1e-5)
        )


@algorithm
def pagerank_similarity(graph: Graph, *, damping: Damping = 0.85, walking: Walking = Walking()) -> Pairs:
    """Pair each node with those of highest personalised PageRank from it.

    Each node's scores come from a worklist, and fall a little short where walks are cut off. Follows weights;
    parallel relationships add up.

    Args:
        damping: Chance that the walker follows a relationship instead of restarting.
    """
    best, matrix = walking.empty(graph), walk_matrix(oriented(graph, walking.direction))
    tolerance = walking.tolerance_for(graph, best)
    # A residual stands for all the later steps of its walkers too, unless it lies in a dead end.
    futures = 1 + matrix.sum(axis=1) * damping / (1 - damping)
    totals = _follow(best, Worklist.of(matrix, damping, tolerance), futures)
    return walking.pairs(graph, best._replace(scores=best.scores / totals[:, None]), tolerance=tolerance)


@algorithm
def katz_similarity(
    graph: Graph, *, beta: Positive | None = None, rank: Count | None = None, walking: Walking = Walking()
) -> Pairs:
    """Pair nodes by the walks between them, with a walk of i steps counting beta^i (Katz, 1953).

    Follows weights; parallel relationships add up.

    Args:
        beta: What each step multiplies a walk by. It must be below 1 / the largest eigenvalue, and is by
            default half of that, at most 0.5.
        rank: Approximate the graph by this many eigenpairs, those of the largest magnitude, and compare all
            pairs.
    """
    best, followed = walking.empty(graph), oriented(graph, walking.direction)
    beta = checked_beta(followed, beta)
    if rank is None:
        tolerance = walking.tolerance_for(graph, best)
        # Even the first step is only beta, so the tolerance is a share of that.
        _follow(best, Worklist.of(followed.adjacency, beta, tolerance * beta), np.ones(graph.node_count))
        return walking.pairs(graph, best, beta=beta, tolerance=tolerance)
    if followed.directed:
        raise UsageError(
            "The low-rank form needs a symmetric matrix. Set direction to both, or leave out rank."
        )
    if rank > graph.node_count:
        raise UsageError(f"rank must be at most the number of nodes, {graph.node_count:,}, got {rank:,}.")
    check_cells("The low-rank form", graph.node_count, 3 * rank, "Lower the rank, or leave it out.")
    values, vectors = _eigenpairs(followed, rank)
    left, right = (
        each.astype(np.float32) for each in (vectors * (beta * values / (1 - beta * values)), vectors)
    )
    keep_largest_products(best, np.arange(graph.node_count), left, right, "Give seeds, or leave out rank.")
    # Nodes that no walk joins get 0, give or take rounding.
    best.tails[best.scores <= 1e-7 * beta] = -1
    return walking.pairs(graph, best, beta=beta)


def _eigenpairs(graph: Graph, rank: int) -> tuple[Floats, Floats]:
    from scipy.sparse.linalg import eigsh

    if not graph.adjacency.count_nonzero():
        return np.zeros(rank), np.zeros((graph.node_count, rank))
    with task("Finding eigenvectors"), one_blas_thread():
        if graph.node_count <= max(DENSE_NODES, 2 * rank):
            values, vectors = np.linalg.eigh(graph.adjacency.toarray())
        else:
            start = np.random.default_rng(DEFAULT_SEED).random(graph.node_count)
            values, vectors = eigsh(graph.adjacency, rank, v0=start, tol=1e-6)
    largest = np.argsort(-np.abs(values), kind="stable")[:rank]
    return values[largest], vectors[:, largest]


def _follow(best: Best, work: Worklist, futures: Floats) -> Floats:
    """Offer each head's sums over walks. Return their totals by row, in which a residual counts `futures` times."""
    sample = best.heads[sampled_rows(len(best.heads), SAMPLED_HEADS, DEFAULT_SEED)]
    trial = Best(sample, best.tails[: len(sample)].copy(), best.scores[: len(sample)].copy(), *best[3:])
    totals = np.zeros(len(futures))
    steps = _push_each(trial, work, futures, totals, *work.scratch()) / max(len(sample), 1) + 1
    seconds = SECONDS_PER_STEP * cache_slowdown(len(futures)) * steps * len(best.heads) / thread_count()
    check_time("Following the walks from every node", seconds, "Raise the tolerance, or give seeds.")
    best.fill(lambda part: _push_each(part, work, futures, totals, *work.scratch()), STEPS_PER_CALL / steps)
    return totals[best.heads]


@kernel
def _push_each(
    best: Best, work: Worklist, futures: Floats, totals: Floats, state: Floats, reached: Nodes, listed: Nodes
) -> int:
    steps = 0
    for row in range(len(best.heads)):
        count, taken = push(work, best.heads[row : row + 1], state, reached, listed)
        total = lowest = 0.0
        for node in reached[:count]:
            total += state[node, PASSED] + state[node, RESIDUAL] * futures[node]
            score = state[node, PASSED] + state[node, RESIDUAL]
            if score >= lowest:
                lowest = offer(best, row, signed(node), score)
            state[node, PASSED] = state[node, RESIDUAL] = 0
        totals[best.heads[row]] = total
        steps += taken
    return steps
