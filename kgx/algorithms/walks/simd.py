"""Whole rows of a matrix as vector registers, for numba.

numba vectorises one loop at a time, so it stores and reloads a row between a product and the updates that
follow from it. Here a row is one LLVM vector, which LLVM splits into the registers of whatever machine it runs
on. Its length must be known at compile time, so it travels in a type: `width` is a tuple with one item for
each block of 16 numbers.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from kgx.algorithms.compiled import compiler

# Numbers in a cache line.
BLOCK = 16

Matrix = NDArray[np.float32]
Width = tuple[int, ...]

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FAST = ("fast",)

# For a kernel that allocates nothing, so that threads need not count references to shared arrays.
hot_loop = compiler(cache=True, nogil=True, fastmath={"contract", "nnan", "nsz"}, _nrt=False)


def instruction(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function for kernels from one that takes their types and returns a signature and LLVM code."""
    return cast(Callable[..., Any], intrinsic(function))


def width_of(matrix: Matrix) -> Width:
    return (0,) * int(matrix.shape[1] // BLOCK)


def aligned_zeros(rows: int, columns: int) -> Matrix:
    """A matrix whose rows are padded to whole cache lines, as the functions here need."""
    columns = -(-columns // BLOCK) * BLOCK
    memory = np.zeros(rows * columns + BLOCK, np.float32)
    start = -memory.ctypes.data // memory.itemsize % BLOCK
    return memory[start : start + rows * columns].reshape(rows, columns)


class Row(types.Type):  # type: ignore[misc]
    def __init__(self, size: int) -> None:
        self.size = size
        super().__init__(f"Row{size}")


@register_model(Row)
class _RowModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, row: Row) -> None:
        super().__init__(manager, row, ir.VectorType(_FLOAT, row.size))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, size: int) -> Any:
    """Where a row starts, for a function whose first arguments are a matrix and a row number."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    start = builder.gep(data, [builder.mul(row, row.type(size))])
    return builder.bitcast(start, ir.VectorType(_FLOAT, size).as_pointer())


def _shuffle(builder: Any, vector: Any, places: Any) -> Any:
    mask = ir.Constant(ir.VectorType(_INT, len(places)), list(places))
    return builder.shuffle_vector(vector, vector, mask)


@instruction
def zeros(_: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_constant_null(signature.return_type)

    return Row(BLOCK * width.count)(width), generate


@instruction
def load(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, BLOCK * width.count), align=4)

    return Row(BLOCK * width.count)(matrix, row, width), generate


@instruction
def store(_: Any, matrix: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, value.size), align=4)

    return types.void(matrix, row, value), generate


@instruction
def prefetch(_: Any, matrix: Any, row: Any, width: Any) -> Any:
    """Start to fetch a row that is needed soon."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        byte = ir.IntType(8).as_pointer()
        start = builder.bitcast(_address(context, builder, signature, arguments, BLOCK * width.count), byte)
        kind = ir.FunctionType(ir.VoidType(), [byte, _INT, _INT, _INT])
        fetch = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for block in range(width.count):
            builder.call(fetch, [builder.gep(start, [_INT(4 * BLOCK * block)]), _INT(0), _INT(3), _INT(1)])

    return types.void(matrix, row, width), generate


@instruction
def add_scaled(_: Any, total: Any, factor: Any, row: Any) -> Any:
    """total + factor * row."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        single = builder.insert_element(ir.Constant(arguments[2].type, None), arguments[1], _INT(0))
        scaled = builder.fmul(_shuffle(builder, single, [0] * row.size), arguments[2], flags=_FAST)
        return builder.fadd(arguments[0], scaled, flags=_FAST)

    return total(total, types.float32, row), generate


@instruction
def dot(_: Any, first: Any, second: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        products = builder.fmul(*arguments, flags=_FAST)
        blocks = [_shuffle(builder, products, range(i, i + BLOCK)) for i in range(0, first.size, BLOCK)]
        total = blocks[0]
        for block in blocks[1:]:
            total = builder.fadd(total, block, flags=_FAST)
        kind = ir.FunctionType(_FLOAT, [_FLOAT, total.type])
        reduce = get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fadd.v{BLOCK}f32")
        return builder.call(reduce, [_FLOAT(0), total], fastmath=_FAST)

    return types.float32(first, second), generate
