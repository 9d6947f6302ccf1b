"""Sums over walks of every length, on which PageRank and Katz centrality rest.

Sums are taken by NumPy and not by BLAS, so they do not depend on the number of threads.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from kgx.algorithms.views import Floats, view
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.parallel import map_threads, thread_count
from kgx.core.progress import task

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Product = Callable[[Floats], Floats]

MOST_STEPS = 100_000
# After so many plain steps, all later ones are estimated at once. Without cycles, walks have mostly ended by the first.
LEAPS_AFTER = (4, 64, 1024, 16384)
MOST_LEAP_STEPS = 200
ENTRIES_PER_THREAD = 400_000
_DIVERGES = "The sum over walks does not converge. Lower the damping or beta."


def sum_walks(graph: Graph, factors: Floats, first: Floats, tolerance: float) -> tuple[Floats, int]:
    """Solve `x = first + A' (factors * x)`, and count the products with A that it took."""
    with task("Following walks"), np.errstate(all="ignore"):
        solve = _by_steps if graph.directed else _by_conjugate_gradients
        return solve(_on_threads(_arriving(graph)), factors, first, tolerance)


@view
def _arriving(graph: Graph) -> "csr_array":
    return graph.adjacency.T.tocsr() if graph.directed else graph.adjacency


def _on_threads(matrix: "csr_array") -> Product:
    """The product with a vector, of which each thread makes some rows."""
    threads = min(thread_count(), matrix.nnz // ENTRIES_PER_THREAD)
    if threads < 2:
        return lambda vector: matrix @ vector
    cuts = np.searchsorted(matrix.indptr, np.arange(threads) * (matrix.nnz // threads))
    blocks = [matrix[first:last] for first, last in pairwise([*cuts, matrix.shape[0]])]
    return lambda vector: np.concatenate(list(map_threads(lambda block: block @ vector, blocks)))


def _dot(first: Floats, second: Floats) -> np.float64:
    return np.float64(np.einsum("i,i", first, second))


def _by_steps(multiply: Product, factors: Floats, first: Floats, tolerance: float) -> tuple[Floats, int]:
    """Add one step of the walks after another, and now and then all later steps at once."""
    total, rest, products = first.copy(), first, 0

    def step(vector: Floats) -> Floats:
        nonlocal products
        products += 1
        return multiply(factors * vector)

    for steps in range(MOST_STEPS):
        rest = step(rest)
        if steps in LEAPS_AFTER:
            leap = _leap(step, rest, tolerance * total.sum())
            left = rest - leap + step(leap)
            # A leap can go astray, as on a long ring. Plain steps cannot.
            if np.abs(left).sum() < np.abs(rest).sum():
                total, rest = total + leap, left
        total += rest
        if not np.isfinite(size := np.abs(rest).sum()):
            break
        if size <= tolerance * total.sum():
            return np.maximum(total, 0), products
    raise KgxError(_DIVERGES)


def _leap(step: Product, first: Floats, error: float) -> Floats:
    """Try to solve `x = first + step(x)` within an error, by BiCGSTAB (van der Vorst, 1992)."""
    total, rest, direction, overlap = np.zeros(len(first)), first.copy(), first.copy(), _dot(first, first)
    for _ in range(MOST_LEAP_STEPS // 2):
        if not np.abs(rest).sum() > error:
            break
        change = direction - step(direction)
        length = overlap / _dot(first, change)
        total += length * direction
        rest -= length * change
        correction = rest - step(rest)
        share = _dot(correction, rest) / (_dot(correction, correction) or 1.0)
        total += share * rest
        rest -= share * correction
        before, overlap = overlap, _dot(first, rest)
        direction = rest + overlap / before * length / share * (direction - share * change)
    return total


def _by_conjugate_gradients(
    multiply: Product, factors: Floats, first: Floats, tolerance: float
) -> tuple[Floats, int]:
    """Where A is symmetric, so is the system under the inner product that the factors weigh."""
    total, rest, direction = first.copy(), multiply(factors * first), np.zeros(len(first))
    energy = 1.0
    for steps in range(1, MOST_STEPS):
        if np.abs(rest).sum() <= tolerance * total.sum():
            return np.maximum(total + rest, 0), steps
        before, energy = energy, np.einsum("i,i,i", factors, rest, rest)
        direction *= energy / before
        direction += rest
        weighed = factors * direction
        change = direction - multiply(weighed)
        length = energy / _dot(weighed, change)
        if not 0 < length < np.inf:
            break
        total += length * direction
        rest -= length * change
    raise KgxError(_DIVERGES)
