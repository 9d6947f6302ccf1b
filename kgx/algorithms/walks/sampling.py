"""Random draws inside numba kernels. A stream is a counter, so each walk can have its own."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from kgx.algorithms.compiled import kernel, mix
from kgx.algorithms.walks.simd import hot_loop
from kgx.core.graph import Indices

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@hot_loop
def uniform(counter: int) -> float:
    """A number from 0 to below 1."""
    return float(np.int64(mix(np.uint64(counter) * _GOLDEN) >> np.uint64(11))) * 2.0**-53


@hot_loop
def branch(counter: int) -> int:
    """The start of a stream of its own, far from those of the neighbouring counters."""
    return np.int64(mix(np.uint64(counter)))  # type: ignore[return-value]


@hot_loop
def below(limit: int, counter: int) -> int:
    return int(uniform(counter) * limit)


def in_proportion(weights: NDArray[np.floating], count: int) -> Indices:
    """`count` indices in rising order, each as often as its share of the weights asks.

    >>> in_proportion(np.array([1.0, 0.0, 3.0]), 4).tolist()
    [0, 2, 2, 2]
    """
    ends = np.round(np.cumsum(weights) * (count / weights.sum())).astype(np.int64)
    return np.repeat(np.arange(len(weights), dtype=np.int32), np.diff(ends, prepend=0))


class Choices(NamedTuple):
    """The rows of a sparse matrix, each ready for weighted draws in constant time (Chen and Asau, 1974).

    Attributes:
        starts: Where each row begins in the other arrays.
        columns: What can be drawn, in rising order within a row.
        ends: The share of the row's weight up to and including each entry. Empty if all weights are equal.
        guide: For the k-th of a row's n entries, the first entry that ends above k / n.
    """

    starts: NDArray[np.int64]
    columns: Indices
    ends: NDArray[np.float64]
    guide: NDArray[np.int64]


def choices(matrix: csr_array) -> Choices:
    matrix = matrix.copy()
    matrix.eliminate_zeros()
    matrix.sort_indices()
    starts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32)
    if (matrix.data == matrix.data[:1]).all():
        return Choices(starts, columns, np.empty(0), np.empty(0, np.int64))
    return Choices(starts, columns, *_guide_table(starts, matrix.data / matrix.data.max()))


@kernel
def _guide_table(
    starts: NDArray[np.int64], weights: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    ends, guide = np.empty(len(weights)), np.empty(len(weights), np.int64)
    for row in range(len(starts) - 1):
        first, size = starts[row], starts[row + 1] - starts[row]
        total = 0.0
        for entry in range(first, first + size):
            total += weights[entry]
            ends[entry] = total
        for entry in range(first, first + size):
            ends[entry] /= total
        entry = first
        for k in range(size):
            while ends[entry] <= k / size:
                entry += 1
            guide[first + k] = entry
    return ends, guide


@hot_loop
def choose(table: Choices, row: int, chance: float) -> int:
    """The column that a uniform `chance` picks in a row that is not empty."""
    first = table.starts[row]
    entry = first + int(chance * (table.starts[row + 1] - first))
    if len(table.ends):
        entry = table.guide[entry]
        while table.ends[entry] <= chance:
            entry += 1
    return table.columns[entry]  # type: ignore[no-any-return]
