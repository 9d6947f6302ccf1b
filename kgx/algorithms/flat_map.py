"""Vectors as points in a plane, for plots."""

import numpy as np
from numpy.typing import NDArray


def flat_map(matrix: NDArray[np.float32], seed: int) -> NDArray[np.float32]:
    """(rows, dim) -> (rows, 2), by t-SNE."""
    from sklearn.manifold import TSNE

    # The usual start, from two principal components, needs vectors of two numbers.
    padded = np.pad(matrix, ((0, 0), (0, 1)))
    method = TSNE(perplexity=min(30, len(matrix) / 4), max_iter=500, angle=0.7, random_state=seed)
    return np.asarray(method.fit_transform(padded))
