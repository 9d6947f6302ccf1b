"""Kernels for one query: its softmax over the batch's negatives, and a few of them drawn by their shares."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kgx.models.kge.kernels import ONE, TINY, ZERO, Floats, Integers, inlined
from kgx.models.kge.rounding import Rounded

# A squared distance from 8-bit products is noise below this share of the query's squared length.
_RESOLUTION = np.float32(2**-8)
# Running sums do not vectorise, but this many side by side do. Negative j is in lane j % _LANES.
_LANES = 64


def sums_length(negatives: int) -> int:
    return (math.ceil(negatives / _LANES) + 1) * _LANES


@inlined
def fill_logits(
    logits: Floats,
    products: NDArray[Any],
    scale: np.float32,
    square: np.float32,
    negatives: Rounded,
    offsets: Floats,
    euclidean: bool,
) -> None:
    """Each negative's score plus its offset, for a query of this scale and squared length."""
    scales, squares = negatives.scales, negatives.squares
    if euclidean:
        floor, twice = _RESOLUTION * square + TINY, scale + scale
        for j in range(len(products)):
            squared = square + squares[j] - twice * scales[j] * np.float32(products[j])
            logits[j] = offsets[j] - np.float32(math.sqrt(max(squared, floor)))
    else:
        for j in range(len(products)):
            logits[j] = offsets[j] + scale * scales[j] * np.float32(products[j])


@inlined
def fill_sums(sums: Floats, logits: Floats) -> tuple[np.float32, np.float32]:
    """Return the top logit and the sum of exp(logit - top). `sums` starts with zeros, and gets each lane's."""
    top = _largest(logits)
    for j in range(len(logits)):
        sums[j + _LANES] = sums[j] + _exp(logits[j] - top)
    for j in range(len(logits), len(sums) - _LANES):
        sums[j + _LANES] = sums[j]
    lanes, total = sums[len(sums) - _LANES :], ZERO
    for j in range(_LANES):
        total += lanes[j]
    return top, total


@inlined
def draw(
    sums: Floats, total: np.float32, negatives: int, draws: int, luck: float, chosen: Integers, times: Floats
) -> int:
    """Draw at even steps through the shares. Fill in who was chosen and how many times, and return their number."""
    lanes, depth = sums[len(sums) - _LANES :], len(sums) // _LANES - 1
    stride = total / np.float32(draws)
    point, lane, last, count = np.float32(luck) * stride, 0, -1, 0
    for _ in range(draws):
        while point >= lanes[lane] and lane < _LANES - 1:
            point -= lanes[lane]
            lane += 1
        # A binary search down the lane, without branches.
        j, span = lane, depth
        while span > 1:
            half = span >> 1
            j += half * _LANES * (sums[j + half * _LANES] <= point)
            span -= half
        j = min(j, negatives - 1)
        count += j != last
        chosen[count - 1], times[count - 1] = j, (times[count - 1] if j == last else ZERO) + ONE
        point, last = point + stride, j
    return count


@inlined
def _largest(values: Floats) -> np.float32:
    """By way of integers in the same order, whose maximum vectorises."""
    top = np.int32(-(2**31))
    for j in range(len(values)):
        top = max(top, _in_order(np.float32(values[j]).view(np.int32)))
    return np.int32(_in_order(top)).view(np.float32)


@inlined
def _in_order(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@inlined
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x <= 0, as exp(x / 64) ** 64, which vectorises where the library's does not."""
    x = max(x, np.float32(-30)) * np.float32(1 / 64)
    y = ONE + x * (ONE + x * (np.float32(1 / 2) + x * np.float32(1 / 6)))
    for _ in range(6):
        y *= y
    return y
