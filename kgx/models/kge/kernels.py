"""Fused loops for the CPU. Each has a twin in plain torch, which other devices run and tests compare it with."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kgx.algorithms.compiled import compiler, prefetch

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

ZERO, ONE, TINY = np.float32(0), np.float32(1), np.float32(1e-12)
# How an entity and a relation's operand make a query.
SUM, PRODUCT, COMPLEX_PRODUCT = range(3)
_CACHE_LINE = 64
# Without fastmath, sums do not vectorise. Without numba's runtime, no references are counted and nothing allocated.
kernel = compiler(cache=True, nogil=True, fastmath=True, _nrt=False)
inlined = compiler(forceinline=True, no_cpython_wrapper=True, fastmath=True, _nrt=False)


def aligned(rows: int, columns: int, kind: DTypeLike = np.float32) -> NDArray[Any]:
    """An unfilled matrix that starts on a cache line, as NumPy's own do not, in the large pages that torch's lack."""
    size = rows * columns * np.dtype(kind).itemsize
    room = np.empty(size + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + size].view(kind).reshape(rows, columns)


@inlined
def fetch(table: Floats, rows: Integers, place: int) -> None:
    """Start to bring a row from memory, if `rows` has that place."""
    if place < len(rows):
        for k in range(0, table.shape[1], _CACHE_LINE // 4):
            prefetch(table, rows[place] * table.shape[1] + k)


@inlined
def clear(vector: Floats) -> None:
    for k in range(len(vector)):
        vector[k] = 0


@inlined
def dot(left: Floats, right: Floats) -> np.float32:
    total = ZERO
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@inlined
def add_scaled(total: Floats, factor: np.float32, vector: NDArray[Any]) -> None:
    for k in range(len(total)):
        total[k] += factor * np.float32(vector[k])


@inlined
def _add_product(total: Floats, left: Floats, right: Floats) -> None:
    for k in range(len(total)):
        total[k] += left[k] * right[k]


@inlined
def _add_complex_product(total: Floats, left: Floats, right: Floats, sign: np.float32) -> None:
    """With a `sign` of -1, `right` is conjugated."""
    half = len(total) // 2
    real, imaginary = total[:half], total[half:]
    a, b, c, d = left[:half], left[half:], right[:half], right[half:]
    for k in range(half):
        real[k] += a[k] * c[k] - sign * b[k] * d[k]
        imaginary[k] += b[k] * c[k] + sign * a[k] * d[k]


@kernel
def make_queries(
    operation: int, table: Floats, entities: Integers, operands: Floats, relations: Integers, queries: Floats
) -> None:
    for i in range(len(queries)):
        fetch(table, entities, i + 2)
        query, entity, operand = queries[i], table[entities[i]], operands[relations[i]]
        clear(query)
        if operation == SUM:
            add_scaled(query, ONE, entity)
            add_scaled(query, ONE, operand)
        elif operation == PRODUCT:
            _add_product(query, entity, operand)
        else:
            _add_complex_product(query, entity, operand, ONE)


@kernel
def pass_back(
    operation: int,
    table: Floats,
    entities: Integers,
    operands: Floats,
    relations: Integers,
    gradients: Floats,
    entity_gradients: Floats,
    operand_gradients: Floats,
) -> None:
    """From the `gradients` of the queries, fill those of their entities, and add to those of the operands."""
    for i in range(len(gradients)):
        fetch(table, entities, i + 2)
        gradient, entity, operand = gradients[i], table[entities[i]], operands[relations[i]]
        of_entity, of_operand = entity_gradients[i], operand_gradients[relations[i]]
        clear(of_entity)
        if operation == SUM:
            add_scaled(of_entity, ONE, gradient)
            add_scaled(of_operand, ONE, gradient)
        elif operation == PRODUCT:
            _add_product(of_entity, gradient, operand)
            _add_product(of_operand, gradient, entity)
        else:
            _add_complex_product(of_entity, gradient, operand, -ONE)
            _add_complex_product(of_operand, gradient, entity, -ONE)


@kernel
def adagrad(table: Floats, squares: Floats, rows: Integers, gradients: Floats, rate: float) -> None:
    """Update distinct rows. `squares` has a column for each of the table's, or one for their mean."""
    step = np.float32(rate)
    for place in range(len(rows)):
        vector, square, gradient = table[rows[place]], squares[rows[place]], gradients[place]
        if len(square) == 1:
            square[0] += dot(gradient, gradient) / len(gradient)
            add_scaled(vector, -step / np.float32(math.sqrt(square[0] + TINY)), gradient)
            continue
        for k in range(len(vector)):
            square[k] += gradient[k] * gradient[k]
            vector[k] -= step * gradient[k] / np.float32(math.sqrt(square[k] + TINY))


@kernel
def count_rivals(scores: Floats, rows: Integers, targets: Floats, counts: NDArray[np.float64]) -> None:
    """For each target, count the scores in its row that are higher, with half for each that is equal."""
    for i in range(len(rows)):
        row, target = scores[rows[i]], targets[i]
        halves = np.int32(0)
        for j in range(len(row)):
            halves = np.int32(halves + np.int32(row[j] > target) + np.int32(row[j] >= target))
        counts[i] = halves / 2
