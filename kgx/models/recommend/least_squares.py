"""Alternating least squares, for ratings and for likes."""

from collections.abc import Callable

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.algorithms.compiled import Function
from kgx.core.parallel import map_threads, thread_count
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.rankers import FactorRatings, Factors, Floats

_kernel: Callable[[Function], Function] = numba.njit(
    cache=True, nogil=True, fastmath=True, error_model="numpy"
)
# Each row starts from its last solution, so a few steps of conjugate gradients are enough.
_STEPS = 3
_ENTRIES_AT_ONCE = 2**20
_BIAS_PENALTY = 3.0


def fit_likes(data: Interactions, dim: int, epochs: int, alpha: float, penalty: float, seed: int) -> Factors:
    """Minimise the sum over all pairs of (1 + alpha liked)(liked - p_u·q_i)², plus penalty (|p|² + |q|²)."""
    users, items = _initial(data, dim, seed)
    sides = (items, users, data.likes.T.tocsr()), (users, items, data.likes)
    for _ in range(epochs):
        for solved, fixed, likes in sides:
            gram = fixed.T @ fixed + np.float32(penalty) * np.eye(dim, dtype=np.float32)
            _solve(solved, fixed, likes, likes.data * np.float32(1 + alpha), alpha, gram)
    return Factors(users, items, alpha, penalty)


def fit_ratings(data: Interactions, dim: int, epochs: int, penalty: float, seed: int) -> FactorRatings:
    """Minimise the squared errors of mean + b_u + b_i + p_u·q_i, plus penalty (|p|² + |q|²).

    The ratings are standardised first, so that one penalty suits any scale. With `dim` 0 there are only biases.
    """
    rated, ratings = data.rated()
    mean, deviation = float(ratings.mean(dtype=np.float64)), float(ratings.std(dtype=np.float64)) or 1.0
    by_user = rated.matrix((ratings - mean) / deviation)
    users, items = _initial(rated, dim + 1, seed)
    gram = np.diag(np.array([penalty] * dim + [_BIAS_PENALTY], np.float32))
    sides = (items, users, by_user.T.tocsr()), (users, items, by_user)
    for _ in range(epochs):
        for solved, fixed, matrix in sides:
            with_ones = fixed.copy()
            with_ones[:, -1] = 1
            _solve(solved, with_ones, matrix, matrix.data - fixed[:, -1][matrix.indices], 1.0, gram)
    users *= np.float32(deviation)
    items[:, -1] *= np.float32(deviation)
    return FactorRatings(users, items, mean, float(ratings.min()), float(ratings.max()))


def _initial(data: Interactions, dim: int, seed: int) -> tuple[Floats, Floats]:
    users = np.random.default_rng(seed).standard_normal((data.shape[0], dim), np.float32)
    return users * np.float32(0.1), np.zeros((data.shape[1], dim), np.float32)


def _solve(
    solved: Floats, fixed: Floats, matrix: csr_array, wanted: Floats, weight: float, gram: Floats
) -> None:
    """Move each solved row x towards (gram + weight Σ v vᵀ) x = Σ wanted v, over its entries' rows v of `fixed`."""
    pieces = max(2 * thread_count(), matrix.nnz // _ENTRIES_AT_ONCE)
    work = matrix.indptr + np.arange(len(solved) + 1) * solved.shape[1]
    cuts = np.searchsorted(work, np.linspace(0, work[-1], pieces + 1))
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False)

    def piece(number: int) -> None:
        first, last = cuts[number], cuts[number + 1]
        _descend(
            solved[first:last], fixed, starts[first : last + 1], columns, wanted, np.float32(weight), gram
        )

    for _ in map_threads(piece, range(pieces)):
        pass


@_kernel
def _dot(left: Floats, right: Floats) -> np.float32:
    total = np.float32(0)
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@_kernel
def _add(total: Floats, factor: np.float32, vector: Floats) -> None:
    for k in range(len(total)):
        total[k] += factor * vector[k]


@_kernel
def _descend(
    solved: Floats,
    fixed: Floats,
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    wanted: Floats,
    weight: np.float32,
    gram: Floats,
) -> None:
    dim = solved.shape[1]
    residual, direction, image = (
        np.empty(dim, np.float32),
        np.empty(dim, np.float32),
        np.empty(dim, np.float32),
    )
    for row in range(len(solved)):
        x = solved[row]
        if starts[row] == starts[row + 1]:
            for k in range(dim):
                x[k] = 0
            continue
        for k in range(dim):
            residual[k] = -_dot(gram[k], x)
        for entry in range(starts[row], starts[row + 1]):
            vector = fixed[columns[entry]]
            _add(residual, wanted[entry] - weight * _dot(vector, x), vector)
        size = _dot(residual, residual)
        for k in range(dim):
            direction[k] = residual[k]
        for _ in range(_STEPS):
            if size < 1e-18:
                break
            for k in range(dim):
                image[k] = _dot(gram[k], direction)
            for entry in range(starts[row], starts[row + 1]):
                vector = fixed[columns[entry]]
                _add(image, weight * _dot(vector, direction), vector)
            length = size / _dot(direction, image)
            _add(x, length, direction)
            _add(residual, -length, image)
            earlier, size = size, _dot(residual, residual)
            for k in range(dim):
                direction[k] = residual[k] + size / earlier * direction[k]
