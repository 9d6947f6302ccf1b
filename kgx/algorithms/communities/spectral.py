"""Spectral clustering: k-means on the lowest eigenvectors of a Laplacian."""

import warnings
from typing import Any

import numpy as np

from kgx.algorithms.communities.centres import cluster_points
from kgx.algorithms.limits import check_cells, check_time
from kgx.algorithms.vectors import unit_rows
from kgx.algorithms.views import Floats, Integers, one_blas_thread

DENSE_NODES = 400
MOST_ITERATIONS = 100
TOLERANCE = 1e-4
# LOBPCG holds about this many tables of nodes by eigenvectors.
WORKING_TABLES = 8


def spectral_groups(
    links: Any, entries: int, diagonal: Floats, masses: Floats, count: int, seed: int
) -> Integers:
    """Relax the least sum of cut / mass to the eigenproblem `L x = value * masses * x`, and round its solution.

    Args:
        links: A symmetric sparse matrix, or an operator that multiplies like one.
        entries: How many numbers a product with it reads.
        diagonal: Its diagonal.
    """
    from scipy.sparse.linalg import lobpcg

    size = len(masses)
    job = f"Spectral clustering into {count:,} parts"
    check_cells(job, size, WORKING_TABLES * count, "Use multilevel, or lower k.")
    step_seconds = count * (size * (count + 40) * 1.5e-9 + entries * 4e-9)
    check_time(job, MOST_ITERATIONS * step_seconds, "Use multilevel, or lower k.")
    degrees, scale = (links @ np.ones(size))[:, None], masses[:, None] ** -0.5
    unit = np.mean(degrees * scale**2) or 1.0

    def laplacian(block: Floats) -> Floats:
        block = scale * block
        product: Floats = (scale / unit) * (degrees * block - links @ block)
        return product

    with one_blas_thread(), warnings.catch_warnings():
        # Vectors that have not quite converged round to the same groups, which are refined afterwards.
        warnings.simplefilter("ignore", UserWarning)
        if size <= max(DENSE_NODES, 5 * count):
            vectors = np.linalg.eigh(laplacian(np.eye(size)))[1][:, :count]
        else:
            start = np.random.default_rng(seed).standard_normal((size, count))
            start[:, 0] = np.sqrt(masses)
            stiffness = np.maximum((degrees - diagonal[:, None]) * scale**2 / unit, 1e-3)
            vectors = lobpcg(
                laplacian,
                start,
                M=lambda block: block / stiffness,
                largest=False,
                tol=TOLERANCE,
                maxiter=MOST_ITERATIONS,
            )[1]
    return cluster_points(unit_rows(vectors.astype(np.float32)), count, seed)[0]
