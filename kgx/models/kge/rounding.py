"""Vectors in 8 bits, which many CPUs multiply four times as fast as floats, with an error of about 1%."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from kgx.models.kge.kernels import ONE, TINY, Floats, Integers, aligned, dot, fetch, kernel


class Rounded(NamedTuple):
    """Vector i is about `scales[i] * values[i]`, and its squared length is `squares[i]`."""

    values: NDArray[np.int8]
    scales: Floats
    squares: Floats


def rounded(table: Floats, rows: Integers) -> Rounded:
    vectors = Rounded(aligned(len(rows), table.shape[1], np.int8), *aligned(2, len(rows)))
    _round(table, rows, vectors)
    return vectors


def products(left: NDArray[np.int8], right: NDArray[np.int8]) -> NDArray[Any]:
    """`left @ right.T`."""
    first, second = torch.from_numpy(left), torch.from_numpy(right).T
    native = multiplies_bytes() and min(*first.shape, *second.shape) > 1
    return (torch._int_mm(first, second) if native else first.float() @ second.float()).numpy()


@cache
def multiplies_bytes() -> bool:
    """Without these instructions, torch's product of integers is a plain loop."""
    return getattr(torch.cpu, "_is_vnni_supported", lambda: False)() and torch.backends.mkldnn.is_available()


@kernel
def _round(table: Floats, rows: Integers, vectors: Rounded) -> None:
    for i in range(len(rows)):
        fetch(table, rows, i + 2)
        vector, values = table[rows[i]], vectors.values[i]
        # The sizes of floats order as their bits do, and a maximum of integers vectorises.
        largest = np.int32(0)
        for k in range(len(vector)):
            largest = max(largest, np.int32(np.float32(vector[k]).view(np.int32) & 0x7FFFFFFF))
        scale = (np.int32(largest).view(np.float32) + TINY) * np.float32(1 / 127)
        inverse = ONE / scale
        for k in range(len(vector)):
            values[k] = np.int32(np.rint(vector[k] * inverse))
        vectors.scales[i], vectors.squares[i] = scale, dot(vector, vector)
