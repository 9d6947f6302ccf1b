"""The leading eigenvectors of a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lu, qr

from kgx.algorithms.walks.simd import Matrix

_ITERATIONS = 6


def leading_eigenpairs(
    multiply: Callable[[Matrix], Matrix], size: int, count: int, random: np.random.Generator
) -> tuple[Matrix, Matrix]:
    """The `count` largest eigenvalues, falling, and their (size, count) vectors (Halko, Martinsson and Tropp, 2011)."""
    # Iteration finds the largest in magnitude, of which half may be negative.
    basis = random.standard_normal((size, min(size, 2 * count + 8)), np.float32)
    for _ in range(_ITERATIONS):
        basis = lu(multiply(basis), permute_l=True, overwrite_a=True, check_finite=False)[0]
    basis = qr(basis, mode="economic", overwrite_a=True, check_finite=False)[0]
    values, vectors = np.linalg.eigh(basis.T @ multiply(basis))
    return values[::-1][:count], basis @ np.ascontiguousarray(vectors[:, ::-1][:, :count])
