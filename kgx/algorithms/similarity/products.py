"""Closeness by products of vectors, computed a tile at a time."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import kernel
from kgx.algorithms.limits import check_time
from kgx.algorithms.similarity.closest import Best, Closest, offer
from kgx.algorithms.vectors import VectorSource, node_vectors, unit_rows
from kgx.algorithms.views import Integers, one_blas_thread
from kgx.core.errors import KgxError
from kgx.core.graph import Graph
from kgx.core.parallel import spans, thread_count
from kgx.core.registry import algorithm
from kgx.core.results import Pairs

Matrix = NDArray[np.floating]

TILE_HEADS, TILE_TAILS = 256, 1024
SECONDS_PER_PRODUCT = 2e-11


@algorithm
def nearest_vectors(
    graph: Graph,
    *,
    vectors: VectorSource = "embedding",
    metric: Literal["cosine", "euclidean", "dot"] = "cosine",
    closest: Closest = Closest(),
) -> Pairs:
    """Pair each node with those whose vectors are nearest to its own, by an exact search.

    Args:
        vectors: The node property that holds vectors; in Python also a trained model or its embeddings.
        metric: The score: the cosine, 1 / (1 + squared distance), or the product.
    """
    rows, matrix = node_vectors(graph, vectors)
    best = closest.empty(graph)
    missing = np.setdiff1d(best.heads, rows)
    if len(closest.seeds) and len(missing):
        raise KgxError(f"The seed {graph.keys[int(missing[0])]!r} has no vector.")
    if len(missing):
        best = best.part(0, len(rows))._replace(heads=rows.astype(np.uint32))
    remedy = "Give seeds, or write the vectors to Neo4j and query their index."
    if metric != "euclidean":
        matrix = unit_rows(matrix) if metric == "cosine" else matrix
        keep_largest_products(best, rows, matrix, matrix, remedy)
        if metric == "cosine":
            np.clip(best.scores, -1, 1, out=best.scores)
        return closest.pairs(graph, best)
    # With two more numbers, a product is minus the squared distance. Centring keeps its precision.
    matrix = matrix - matrix.mean(axis=0)
    squares = np.square(matrix).sum(axis=1, keepdims=True)
    ones = np.ones_like(squares)
    keep_largest_products(
        best, rows, np.hstack([2 * matrix, -squares, -ones]), np.hstack([matrix, ones, squares]), remedy
    )
    return closest.pairs(graph, best._replace(scores=1 / (1 - np.minimum(best.scores, 0))))


def keep_largest_products(best: Best, rows: Integers, left: Matrix, right: Matrix, remedy: str) -> None:
    """Offer each head's vector in `left` times every vector in `right`. Both belong to the nodes in `rows`."""
    seconds = SECONDS_PER_PRODUCT * len(best.heads) * len(rows) * (left.shape[1] + 30) / thread_count()
    check_time("Comparing all pairs of nodes", seconds, remedy)

    def fill_part(part: Best) -> None:
        queries = left[np.searchsorted(rows, part.heads)]
        for first, last in spans(len(rows), TILE_TAILS):
            products = queries @ right[first:last].T
            _offer_tile(part, products, products.max(axis=1), rows[first:last])

    with one_blas_thread():
        best.fill(fill_part, TILE_HEADS)


@kernel
def _offer_tile(best: Best, products: Matrix, highest: Matrix, tails: Integers) -> None:
    for row in range(len(products)):
        lowest = best.scores[row, -1]
        if highest[row] > lowest:
            for column in range(len(tails)):
                if products[row, column] > lowest:
                    lowest = offer(best, row, tails[column], np.float64(products[row, column]))
