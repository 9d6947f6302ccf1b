"""What numba kernels share: their decorators, random numbers and a few machine instructions.

Random numbers are splitmix64. Its state is one word that the caller keeps, so a piece of work that starts
from `stream(seed, piece)` gives the same result on any thread.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

ZERO, ONE = np.uint64(0), np.uint64(1)
# Numba takes the sum of a signed and an unsigned 64-bit number to be a float, so counts are made signed first.
signed = cast(Callable[[Any], int], np.int64)
_STEP = np.uint64(0x9E3779B97F4A7C15)


def compiler(**options: Any) -> Callable[[Function], Function]:
    """A decorator that compiles on first use. No kernel is called from C, so that wrapper is not compiled."""
    return cast(
        Callable[[Function], Function], numba.njit(error_model="numpy", no_cfunc_wrapper=True, **options)
    )


# Keeps the code on disk, and runs without the GIL.
kernel = compiler(cache=True, nogil=True)
# Compiles into the calling kernel, which spares counting the references of array arguments.
inlined = compiler(inline="always")
# Only for kernels to call, which spares compiling a wrapper for Python.
internal = compiler(no_cpython_wrapper=True)


@internal
def mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@internal
def stream(seed: int, piece: int) -> np.uint64:
    """The first state for one piece of a seeded job."""
    return mix(mix(np.uint64(seed) + _STEP) + np.uint64(piece) * _STEP)


@internal
def next_word(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """The next state, and 64 random bits."""
    state += _STEP
    return state, mix(state)


@internal
def next_uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """The next state, and a number above 0 and below 1."""
    state, word = next_word(state)
    return state, (float(np.int64(word >> np.uint64(12))) + 0.5) * 2.0**-52


@internal
def uniform_at(state: np.uint64, index: int) -> float:
    """The number that `next_uniform` would give after so many others."""
    return next_uniform(state + np.uint64(index) * _STEP)[1]


def _count_bits(context: Any, word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


count_bits: Callable[[np.uint64], int] = intrinsic(_count_bits)
lowest_bit: Callable[[np.uint64], int] = trailing_zeros


def _prefetch(context: Any, array: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into all caches, as data
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        builder.call(
            cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags]
        )

    return numba.void(array, numba.int64), generate


# Starts to fetch `array[index]` from memory. An index past the end does no harm.
prefetch: Callable[[Any, Any], None] = intrinsic(_prefetch)
