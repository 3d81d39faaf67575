"""All that needs Numba, which is slow to import: compiling, and keeping machine code on disk."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import llvmlite.binding
import numba
from numba.core import cgutils, types
from numba.extending import intrinsic

from plateaux.kernels import tracing

_BODIES: dict[str, Callable[..., None]] = {}  # by name, which Numba can hold as a constant


def compiled(name: str, body: Callable[..., None], example: tuple[Any, ...]) -> Callable[..., None]:
    """Return a function that does what `body` traces, for arguments like `example`.

    It runs without the GIL, and its machine code is cached on disk under `name`.
    """
    _BODIES[name] = body

    def kernel(*arguments: Any) -> None:
        _emit(name, arguments)  # type: ignore[call-arg]

    # Numba names cache files after the function; sharing one would let processes mix them up.
    kernel.__qualname__ = name
    dispatcher: Any = numba.njit(nogil=True)(kernel)
    with contextlib.suppress(RuntimeError):  # With no folder to write to, each process compiles.
        dispatcher.enable_caching()
    with _in_written_order():
        dispatcher.compile((numba.typeof(example),))
    return dispatcher


@contextlib.contextmanager
def _in_written_order() -> Iterator[None]:
    """Keep LLVM from reordering instructions.

    Kernels interleave independent chains of operations and keep few values in registers. LLVM's
    scheduler undoes both, which costs the lane trainer a tenth of its speed.
    """
    llvmlite.binding.set_option("", "-enable-misched=false")
    try:
        yield
    finally:
        llvmlite.binding.set_option("", "-enable-misched=true")


@intrinsic(prefer_literal=True)
def _emit(typing_context: Any, name: Any, arguments: Any) -> Any:
    """Stand, in a Numba function, for the instructions that the body called `name` traces."""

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
def processor_features() -> str:
    """Return the instruction sets that Numba compiles for, such as ``"+avx2,+fma"``."""
    chosen = numba.config.CPU_FEATURES  # type: ignore[attr-defined]
    return llvmlite.binding.get_host_cpu_features().flatten() if chosen is None else chosen
