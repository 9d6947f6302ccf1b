"""Counters that numba threads share. They meet thousands of times a second, too often for Python's locks."""

import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function

from kgx.algorithms.walks.simd import instruction


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return context.make_array(signature.args[0])(context, builder, arguments[0]).data


@instruction
def increment(_: Any, counter: Any) -> Any:
    """Add 1 to `counter[0]` and return what it was."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments)
        return builder.atomic_rmw("add", address, ir.IntType(64)(1), "seq_cst")

    return types.int64(counter), generate


@instruction
def wait_until(_: Any, counter: Any, count: Any) -> Any:
    """Offer the core to other threads until `counter[0]` has reached `count`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments)
        check, pause, done = (builder.append_basic_block() for _ in range(3))
        builder.branch(check)
        builder.position_at_end(check)
        reached = builder.load_atomic(address, "acquire", 8, typ=ir.IntType(64))
        builder.cbranch(builder.icmp_signed(">=", reached, arguments[1]), done, pause)
        builder.position_at_end(pause)
        name = "SwitchToThread" if sys.platform == "win32" else "sched_yield"
        builder.call(get_or_insert_function(builder.module, ir.FunctionType(ir.IntType(32), []), name), [])
        builder.branch(check)
        builder.position_at_end(done)

    return types.void(counter, types.int64), generate
