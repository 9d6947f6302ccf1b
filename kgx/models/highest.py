"""The highest few scores in each row of a wide matrix."""

import math

import numpy as np
from numpy.typing import NDArray


def highest(scores: NDArray[np.float32], k: int) -> NDArray[np.int64]:
    """The (rows, k) columns of the highest scores, best first.

    They lie in the k groups of columns with the highest maxima, and maxima cost a tenth of a partition.

    >>> highest(np.array([[1, 7, 3, 9, 2]], np.float32), 2).tolist()
    [[3, 1]]
    """
    height, width = scores.shape
    k = min(k, width)
    size = math.isqrt(width // k)
    groups = width // size
    maxima = scores[:, : size * groups].reshape(height, size, groups).max(axis=1)
    best = np.sort(np.argpartition(maxima, -k, axis=1)[:, -k:], axis=1)
    members = (best[:, None, :] + groups * np.arange(size)[:, None]).reshape(height, size * k)
    candidates = np.hstack([members, np.tile(np.arange(size * groups, width), (height, 1))])
    values = np.take_along_axis(scores, candidates, 1)
    top = np.sort(np.argpartition(values, -k, axis=1)[:, -k:], axis=1)
    order = np.argsort(-np.take_along_axis(values, top, 1), axis=1, kind="stable")
    return np.take_along_axis(candidates, np.take_along_axis(top, order, 1), 1)
