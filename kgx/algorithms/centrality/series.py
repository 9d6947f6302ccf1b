"""Sums over walks of every length, on which PageRank and Katz centrality rest."""

import numpy as np

from kgx.algorithms.views import Floats
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.progress import task

MOST_STEPS = 100_000
# Plain steps go on for as long as each leaves at most this share of what remains to be added.
SLOW_SHRINKAGE = 0.6


def sum_walks(graph: Graph, factors: Floats, first: Floats, tolerance: float) -> tuple[Floats, int]:
    """Solve `x = first + A' (factors * x)`, and count the products with A that it took.

    Sums are taken by NumPy and not by BLAS, so they do not depend on the number of threads.
    """
    with task("Following walks"):
        solve = _by_steps if graph.directed else _by_conjugate_gradients
        return solve(graph, factors, first, tolerance)


def _by_steps(graph: Graph, factors: Floats, first: Floats, tolerance: float) -> tuple[Floats, int]:
    """Add one step of the walks after another, and now and then all later steps at once.

    Where cycles keep walks alive, each step soon is a fixed multiple of the one two before, and the rest is a
    geometric series.
    """
    into = graph.adjacency.T
    total, rest, size = first.copy(), first, float(first.sum())
    for steps in range(2, MOST_STEPS, 2):
        odd = into @ (factors * rest)
        even = into @ (factors * odd)
        total += odd + even
        before, size = size, float(np.abs(even).sum())
        if not np.isfinite(size):
            break
        if size <= tolerance * total.sum():
            return np.maximum(total, 0), steps
        shrinkage = size / before
        if SLOW_SHRINKAGE**2 < shrinkage < 1:
            left = (even - shrinkage * rest) / (1 - shrinkage)
            if (left_size := float(np.abs(left).sum())) < size / 4:
                total += (odd + even) * (shrinkage / (1 - shrinkage))
                even, size = left, left_size
        rest = even
    raise KgxError("The sum over walks does not converge. Lower the damping or beta.")


def _by_conjugate_gradients(
    graph: Graph, factors: Floats, first: Floats, tolerance: float
) -> tuple[Floats, int]:
    """Where A is symmetric, so is the system under the inner product that the factors weigh."""
    total, rest, direction = first.copy(), graph.adjacency @ (factors * first), np.zeros(len(first))
    energy = 1.0
    for steps in range(1, MOST_STEPS):
        if np.abs(rest).sum() <= tolerance * total.sum():
            return np.maximum(total + rest, 0), steps
        before, energy = energy, np.einsum("i,i,i", factors, rest, rest)
        direction *= energy / before
        direction += rest
        weighed = factors * direction
        change = direction - graph.adjacency @ weighed
        length = energy / np.einsum("i,i", weighed, change)
        if not 0 < length < np.inf:
            break
        total += length * direction
        rest -= length * change
    raise KgxError("The sum over walks does not converge. Lower the damping or beta.")
