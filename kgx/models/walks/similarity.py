"""Node vectors whose products fit a measure of likeness."""

from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, vstack

from kgx.algorithms.views import entry_rows, one_blas_thread, positive, ratio, simple
from kgx.algorithms.walks.simd import Matrix
from kgx.algorithms.walks.skipgram import Dim
from kgx.core import progress
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.metapath import MOST_PAIRS
from kgx.core.options import DEFAULT_SEED, Bounds, Seed
from kgx.core.parallel import spans
from kgx.core.registry import model
from kgx.models.walks.eigen import leading_eigenpairs
from kgx.models.walks.vector_model import Training, VectorModel
from kgx.models.walks.vector_model import restore as restore

Measure = Literal["adjacency", "hops", "paths", "common-neighbours", "jaccard", "adamic-adar"]

_ROWS_AT_ONCE = 256


@model
def similarity_embedding(
    graph: Graph,
    *,
    measure: Measure = "adamic-adar",
    hops: Annotated[int, Bounds(1, 4)] = 2,
    dim: Dim = 128,
    seed: Seed = DEFAULT_SEED,
) -> VectorModel:
    """Give nodes vectors whose products come closest, in squared error, to a measure of their likeness.

    Ignores direction and loops. Only `adjacency` and `paths` follow weights. A node without neighbours gets no
    vector, and one far from the graph's dense parts gets a very short one.

    Args:
        measure: The weight that joins two nodes; 1 if they are within `hops` steps; the number of paths of up to
            `hops` steps; or their shared neighbours, counted, over all their neighbours, or by 1 / log(degree).
        hops: The most steps, for `hops` and `paths`.
        dim: Numbers in a vector.
    """
    training = Training(graph, seed)
    weights = positive(simple(graph)).astype(np.float32)
    if not weights.nnz:
        raise KgxError("No relationship of any weight joins two different nodes. Select others.")
    with progress.task("Factorising the likeness of nodes"), one_blas_thread():
        values, vectors = leading_eigenpairs(
            _likeness(weights, measure, hops), graph.node_count, dim, training.random
        )
    # Products of real vectors cannot express the negative eigenvalues.
    vectors *= np.sqrt(np.maximum(values, 0))
    return training.finish(np.pad(vectors, ((0, 0), (0, dim - len(values)))), np.diff(weights.indptr) > 0)


def _likeness(weights: csr_array, measure: Measure, hops: int) -> Callable[[Matrix], Matrix]:
    """Multiplication by the matrix of the measure, which is built only if it is no product of sparse ones."""
    links, degrees = weights.astype(bool).astype(np.float32), np.diff(weights.indptr)
    if measure in ("adjacency", "paths"):

        def paths(block: Matrix) -> Matrix:
            total: Matrix = weights @ block
            for _ in range(hops - 1 if measure == "paths" else 0):
                total = weights @ (total + block)
            return total

        return paths
    if measure == "jaccard":
        matrix = _bounded_product(links, links)
        matrix.data /= degrees[entry_rows(matrix)] + degrees[matrix.indices] - matrix.data
    elif measure == "hops":
        matrix = step = (links + eye_array(len(degrees))).astype(bool)
        for _ in range(hops - 1):
            matrix = _bounded_product(matrix, step)
        matrix = matrix.astype(np.float32)
    else:
        # A node's only neighbour counts for that node alone, and log(1) is 0.
        worth = (
            ratio(1, np.log(np.maximum(degrees, 2))) if measure == "adamic-adar" else np.ones(len(degrees))
        )
        scaled = diags_array(worth.astype(np.float32)) @ links
        return lambda block: links @ (scaled @ block)
    return lambda block: matrix @ block


def _bounded_product(left: csr_array, right: csr_array) -> csr_array:
    blocks, pairs = [], 0
    for first, last in spans(left.shape[0], _ROWS_AT_ONCE):
        blocks.append(left[first:last] @ right)
        pairs += blocks[-1].nnz
        if pairs > 2 * MOST_PAIRS:
            raise KgxError(
                f"This measure relates more than {MOST_PAIRS:,} pairs of nodes, which is the limit. "
                "Use adamic-adar, common-neighbours or paths, which have none, or leave out hubs."
            )
    return vstack(blocks, format="csr")
