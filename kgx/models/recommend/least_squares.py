"""Alternating least squares, for ratings and for likes."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.algorithms.walks.simd import (
    Width,
    add_scaled,
    aligned_zeros,
    dot,
    hot_loop,
    load,
    store,
    width_of,
    zeros,
)
from kgx.core.parallel import map_threads, thread_count
from kgx.models.recommend.interactions import Interactions
from kgx.models.recommend.rankers import FactorRatings, Factors, Floats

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

    padded, fixed, gram = map(_padded, (solved, fixed, gram))

    def piece(number: int) -> None:
        first, last = cuts[number], cuts[number + 1]
        system = fixed, starts[first : last + 1], columns, wanted, np.float32(weight), gram
        _descend(padded[first:last], *system, aligned_zeros(1, len(gram)), width_of(fixed))

    for _ in map_threads(piece, range(pieces)):
        pass
    solved[:] = padded[:, : solved.shape[1]]


def _padded(matrix: Floats) -> Floats:
    padded = aligned_zeros(*matrix.shape)
    padded[:, : matrix.shape[1]] = matrix
    return padded


@hot_loop
def _descend(
    solved: Floats,
    fixed: Floats,
    starts: NDArray[np.int64],
    columns: NDArray[np.int32],
    wanted: Floats,
    weight: np.float32,
    gram: Floats,
    scratch: Floats,
    width: Width,
) -> None:
    for row in range(len(solved)):
        if starts[row] == starts[row + 1]:
            store(solved, row, zeros(width))
            continue
        x, residual = load(solved, row, width), zeros(width)
        for k in range(len(gram)):
            residual = add_scaled(residual, -solved[row, k], load(gram, k, width))
        for entry in range(starts[row], starts[row + 1]):
            vector = load(fixed, columns[entry], width)
            residual = add_scaled(residual, wanted[entry] - weight * dot(vector, x), vector)
        direction, size = residual, dot(residual, residual)
        for _ in range(_STEPS):
            if size < 1e-18:
                break
            store(scratch, 0, direction)
            image = zeros(width)
            for k in range(len(gram)):
                image = add_scaled(image, scratch[0, k], load(gram, k, width))
            for entry in range(starts[row], starts[row + 1]):
                vector = load(fixed, columns[entry], width)
                image = add_scaled(image, weight * dot(vector, direction), vector)
            length = size / dot(direction, image)
            x, residual = add_scaled(x, length, direction), add_scaled(residual, -length, image)
            earlier, size = size, dot(residual, residual)
            direction = add_scaled(residual, size / earlier, direction)
        store(solved, row, x)
