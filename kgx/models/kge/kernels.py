"""Fused loops for the CPU. Each has a twin in plain torch, which other devices run and tests compare it with."""

import math
from typing import cast

import numba
import numpy as np
from numpy.typing import NDArray

from kgx.algorithms.compiled import Function

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_ZERO, _ONE, _TINY = np.float32(0), np.float32(1), np.float32(1e-12)
# A squared distance from bfloat16 products is noise below this share of the query's squared length.
_RESOLUTION = np.float32(2**-8)


def _kernel(function: Function) -> Function:
    """With fastmath, without which sums do not vectorise."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")(function))


@_kernel
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as exp(x / 64) ** 64, which vectorises where the library's does not."""
    x = max(x, np.float32(-30)) * np.float32(1 / 64)
    y = _ONE + x * (_ONE + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(6):
        y *= y
    return y


@_kernel
def _dot(left: Floats, right: Floats) -> np.float32:
    total = _ZERO
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@_kernel
def _score(query: Floats, candidate: Floats, euclidean: bool) -> np.float32:
    if not euclidean:
        return _dot(query, candidate)
    total = _TINY
    for k in range(len(query)):
        total += (query[k] - candidate[k]) * (query[k] - candidate[k])
    return -np.float32(math.sqrt(total))


@_kernel
def _pull(
    query: Floats, candidate: Floats, slope: float, shrink: float, query_gradient: Floats, gradient: Floats
) -> None:
    """Add the gradient of `slope * query·candidate + shrink * (|query|² + |candidate|²) / 2`."""
    across, along = np.float32(slope), np.float32(shrink)
    for k in range(len(query)):
        query_gradient[k] += across * candidate[k] + along * query[k]
    for k in range(len(query)):
        gradient[k] = across * query[k] + along * candidate[k]


@_kernel
def softmax_gradients(
    starts: Integers,
    weights: Floats,
    own_is_wrong: NDArray[np.bool_],
    euclidean: bool,
    stand_for: float,
    penalty: float,
    products: Floats,
    queries: Floats,
    own: Floats,
    answers: Floats,
    negative_squares: Floats,
    query_gradients: Floats,
    own_gradients: Floats,
    answer_gradients: Floats,
    column_sums: Floats,
) -> float:
    """Return the softmax loss, fill the gradients, and replace `products` by the loss's gradient in them.

    `query_gradients` still lacks `products @ negatives`. The negatives' is `products.T @ queries`, less
    `column_sums * negatives` for distances.
    """
    width = products.shape[1]
    slopes = np.ones(width, np.float32)
    loss = 0.0
    for i in range(len(queries)):
        row, query, query_gradient = products[i], queries[i], query_gradients[i]
        square = _dot(query, query)
        if euclidean:
            floor = _RESOLUTION * square + _TINY
            for j in range(width):
                squared = max(square + negative_squares[j] - row[j] - row[j], floor)
                slopes[j] = _ONE / np.float32(math.sqrt(squared))
                row[j] = -squared * slopes[j]
        top = row[0]
        for j in range(width):
            top = max(top, row[j])
        total, sloped = _ZERO, _ZERO
        for j in range(width):
            share = _exp(row[j] - top)
            row[j] = share * slopes[j]
            total += share
            sloped += row[j]

        rivals = top + math.log(stand_for * total)
        own_score = _score(query, own[i], euclidean)
        own_share = 0.0
        if own_is_wrong[i]:
            rivals = max(rivals, own_score) + math.log1p(math.exp(-abs(rivals - own_score)))
            own_share = math.exp(max(float(own_score - rivals), -30.0))

        query_gradient[:] = 0
        pressure = 0.0
        for place in range(starts[i], starts[i + 1]):
            answer = answers[place]
            score = _score(query, answer, euclidean)
            gap = rivals - score
            small = math.exp(-min(abs(gap), 30.0))
            miss = weights[i] * (1 if gap > 0 else small) / (1 + small)
            loss += weights[i] * (
                max(gap, 0.0) + math.log1p(small) + penalty * (square + _dot(answer, answer))
            )
            pressure += miss
            slope = miss / -score if euclidean else miss
            shrink = 2 * penalty * weights[i] + (slope if euclidean else 0.0)
            _pull(query, answer, -slope, shrink, query_gradient, answer_gradients[place])
        push = float(pressure * own_share / (-own_score if euclidean else _ONE))
        _pull(query, own[i], push, -push if euclidean else 0.0, query_gradient, own_gradients[i])

        factor = np.float32(pressure * max(1 - own_share, 1e-9) / total)
        for j in range(width):
            row[j] *= factor
        if euclidean:
            for j in range(width):
                column_sums[j] += row[j]
            for k in range(len(query)):
                query_gradient[k] -= factor * sloped * query[k]
    return loss


@_kernel
def adagrad(
    table: Floats, squares: Floats, rows: Integers, order: Integers, gradients: Floats, rate: float
) -> None:
    """Update rows by the sum of their gradients. `order` sorts `rows`."""
    step = np.float32(rate)
    summed = np.zeros(table.shape[1], np.float32)
    for place in range(len(order)):
        row, gradient = rows[order[place]], gradients[order[place]]
        if place + 1 < len(order) and rows[order[place + 1]] == row:
            for k in range(len(summed)):
                summed[k] += gradient[k]
            continue
        vector, square = table[row], squares[row]
        for k in range(len(summed)):
            total = summed[k] + gradient[k]
            square[k] += total * total
            vector[k] -= step * total / np.float32(math.sqrt(square[k] + _TINY))
            summed[k] = 0


@_kernel
def count_rivals(scores: Floats, rows: Integers, targets: Floats) -> NDArray[np.float64]:
    """For each target, how many scores in its row are higher, with half for each that is equal."""
    counts = np.empty(len(rows))
    for i in range(len(rows)):
        row, target = scores[rows[i]], targets[i]
        halves = np.int32(0)
        for j in range(len(row)):
            halves = np.int32(halves + np.int32(row[j] > target) + np.int32(row[j] >= target))
        counts[i] = halves / 2
    return counts
