"""Compile kernels with Numba, and keep the machine code on disk.

Plain loops use `jit`. Kernels whose shape depends on a network use `traced`: they run once, on the
symbolic values of `tracing`, and what they compute becomes the body of a Numba function. That skips
type inference, so a new architecture compiles in a fraction of a second.
"""

import functools
import hashlib
import math
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from plateaux.kernels import tracing

_BODIES: dict[str, Callable[..., None]] = {}
_TRACING = threading.Lock()  # so that threads that want one kernel share the work
_CACHE_LINE = 64


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` to run without the GIL. No fast-math: NaN means divergence."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        kernel.enable_caching()
    except RuntimeError:  # No cache folder is writable, so each process compiles for itself.
        return kernel
    return kernel


def traced(function: Callable[..., None]) -> Callable[..., None]:
    """Compile ``function(shape, *arguments)`` once for each value of `shape`.

    `shape` is a hashable constant. The arguments are integers and C-contiguous
    arrays of floats, int64 or uint64, and reach `function` as `Value` and `Memory`.
    """

    kernels: dict[Hashable, Callable[..., None]] = {}

    def specialised(shape: Hashable, arguments: tuple[Any, ...]) -> Callable[..., None]:
        body = functools.partial(function, shape)
        # Numba notices edits to a kernel's own file only, so the key is what the kernel computes.
        identity = f"{trace(body, arguments)}{_features()}".encode()
        name = f"{function.__name__}_{hashlib.sha256(identity).hexdigest()[:20]}"
        _BODIES[name] = body

        def kernel(*arguments: Any) -> None:
            _emit(name, arguments)  # type: ignore[call-arg]

        # Numba names cache files after the function; sharing one would let processes mix them up.
        kernel.__qualname__ = name
        return jit(kernel)

    @functools.wraps(function)
    def call(shape: Hashable, *arguments: Any) -> None:
        if shape not in kernels:
            with _TRACING:
                if shape not in kernels:
                    kernels[shape] = specialised(shape, arguments)
        kernels[shape](*arguments)

    return call


def trace(body: Callable[..., None], arguments: Sequence[Any]) -> ir.Module:
    """Return the LLVM instructions that `body` writes for arguments like these."""
    word = ir.IntType(64)
    elements = [
        tracing.TYPES.get(one.dtype.name, word) if isinstance(one, np.ndarray) else None
        for one in arguments
    ]
    kinds = [word if element is None else element.as_pointer() for element in elements]
    function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), kinds), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    with tracing.emitting(builder):
        body(
            *(
                tracing.Value(value) if element is None else tracing.Memory(value, element)
                for value, element in zip(function.args, elements, strict=True)
            )
        )
    builder.ret_void()
    return function.module


@intrinsic(prefer_literal=True)
def _emit(typing_context: Any, name: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def symbol(kind: Any, value: Any) -> tracing.Memory | tracing.Value:
            if isinstance(kind, types.Array):
                assert kind.layout == "C", "kernels index their arrays as flat memory"
                data = context.make_array(kind)(context, builder, value).data
                return tracing.Memory(data, context.get_data_type(kind.dtype))
            return tracing.Value(value)

        with tracing.emitting(builder):
            unpacked = cgutils.unpack_tuple(builder, values[1])
            _BODIES[name.literal_value](*map(symbol, arguments, unpacked))
        return context.get_dummy_value()

    return types.none(name, arguments), generate


@functools.cache
def _features() -> str:
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return llvmlite.binding.get_host_cpu_features().flatten() if chosen is None else chosen


def register_width() -> int:
    """Return how many doubles to treat as one register. It bears on speed, never on results."""
    return 8 if "+avx512f" in _features() else 4


def aligned(*shape: int, dtype: str = "float64") -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
