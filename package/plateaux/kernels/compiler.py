"""Turn traced functions into kernels. Numba is imported when the first one runs.

A kernel whose shape depends on a network runs once, on the symbolic values of `tracing`, and what
it computes becomes the body of a Numba function. That skips type inference, so a new architecture
compiles in a fraction of a second.
"""

import functools
import hashlib
import math
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from plateaux.kernels import tracing

_TRACING = threading.Lock()  # so that threads that want one kernel share the work
_CACHE_LINE = 64


def traced(function: Callable[..., None]) -> Callable[..., None]:
    """Compile ``function(shape, *arguments)`` once for each value of `shape`.

    `shape` is a hashable constant. The arguments are integers and C-contiguous arrays, and reach
    `function` as `Value` and `Memory`. The result is called as `function` would be.
    """
    kernels: dict[Hashable, Callable[..., None]] = {}

    def compile_for(shape: Hashable, arguments: tuple[Any, ...]) -> Callable[..., None]:
        from plateaux.kernels.with_numba import compiled, processor_features

        body = functools.partial(function, shape)
        # Numba notices edits to a kernel's own file only, so the key is what the kernel computes.
        identity = f"{trace(body, arguments)}{processor_features()}".encode()
        name = f"{function.__name__}_{hashlib.sha256(identity).hexdigest()[:20]}"
        return compiled(name, body, arguments)

    @functools.wraps(function)
    def call(shape: Hashable, *arguments: Any) -> None:
        if shape not in kernels:
            with _TRACING:
                if shape not in kernels:
                    kernels[shape] = compile_for(shape, arguments)
        kernels[shape](*arguments)

    return call


def trace(body: Callable[..., None], arguments: Sequence[Any]) -> ir.Module:
    """Return the LLVM instructions that `body` writes for arguments like these."""
    integer = ir.IntType(64)
    elements = [
        tracing.TYPES.get(one.dtype.name, integer) if isinstance(one, np.ndarray) else None
        for one in arguments
    ]
    kinds = [integer if element is None else element.as_pointer() for element in elements]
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


def register_width() -> int:
    """Return how many doubles to treat as one register. It bears on speed, never on results."""
    from plateaux.kernels.with_numba import processor_features

    return 8 if "+avx512f" in processor_features() else 4


def aligned(*shape: int, dtype: str = "float64") -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector straddles two."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)
