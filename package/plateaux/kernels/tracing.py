"""Symbolic numbers, memory and loops: running Python code on them writes LLVM instructions.

Each operation is one IEEE operation, never reordered or fused behind our back, so a result does not
depend on the vector width or on the processor.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

from llvmlite import ir

_BUILDER: ContextVar[ir.IRBuilder] = ContextVar("builder")
TYPES = {
    "float64": ir.DoubleType(),
    "float32": ir.FloatType(),
    "int64": ir.IntType(64),
    "int32": ir.IntType(32),
}
_FLOAT, _INTEGER, _POSITION = TYPES["float64"], TYPES["int64"], TYPES["int32"]
_SAME_BITS = {"float64": "int64", "int64": "float64", "float32": "int32", "int32": "float32"}


@contextlib.contextmanager
def emitting(builder: ir.IRBuilder) -> Iterator[None]:
    """Send the instructions of symbolic operations to `builder`."""
    token = _BUILDER.set(builder)
    try:
        # Unless something on the stack is aligned, LLVM spills vectors across cache lines.
        fence(Memory.on_stack(8))
        yield
    finally:
        _BUILDER.reset(token)


def _operator(on_floats: str, on_integers: str, *, swap: bool = False) -> Callable[..., Value]:
    def apply(self: Value, other: Value | float) -> Value:
        operands = [self.ir, self.like(other).ir]
        emit = getattr(_BUILDER.get(), on_floats if self.is_float else on_integers)
        return Value(emit(*(reversed(operands) if swap else operands)))

    return apply


class Value:
    """A float or a word of 32 or 64 bits, or a vector of them. Words wrap around."""

    def __init__(self, instruction: ir.Value) -> None:
        self.ir = instruction
        self.width: int = getattr(instruction.type, "count", 0)  # 0 for a scalar
        element = getattr(instruction.type, "element", instruction.type)
        self.dtype = next((name for name, kind in TYPES.items() if kind == element), "bool")
        self.is_float = self.dtype.startswith("float")

    __add__ = __radd__ = _operator("fadd", "add")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", swap=True)
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __truediv__, __mod__ = _operator("fdiv", ""), _operator("", "urem")
    __xor__, __and__ = _operator("", "xor"), _operator("", "and_")
    __or__, __floordiv__ = _operator("", "or_"), _operator("", "udiv")
    __lshift__, __rshift__ = _operator("", "shl"), _operator("", "lshr")

    def __neg__(self) -> Value:
        return Value(_BUILDER.get().fneg(self.ir))

    def __abs__(self) -> Value:
        return _intrinsic("fabs", self)

    def __lt__(self, other: Value | float) -> Value:
        builder = _BUILDER.get()
        compare = builder.fcmp_ordered if self.is_float else builder.icmp_signed
        return Value(compare("<", self.ir, self.like(other).ir))

    def __bool__(self) -> bool:
        raise TypeError(
            "A traced value has no truth until the kernel runs, so `if`, `max` and `min` cannot "
            "use it; write where(a < b, b, a)."
        )

    def __eq__(self, other: object) -> bool:
        return bool(self)  # Refused too: by default it would always be False.

    def like(self, other: Value | float) -> Value:
        """Return `other` in this value's type, repeating a scalar across a vector."""
        if isinstance(other, Value):
            return other if other.width == self.width else other.repeated(self.width)
        number = float(other) if self.is_float else int(other)
        return Value(ir.Constant(self.ir.type, [number] * self.width if self.width else number))

    def fma(self, factor: Value | float, term: Value | float) -> Value:
        """Return self·factor + term, rounded once."""
        return _intrinsic("fma", self, self.like(factor), self.like(term))

    def sqrt(self) -> Value:
        return _intrinsic("sqrt", self)

    def reinterpreted(self, dtype: str | None = None) -> Value:
        """Return a vector's bits as `dtype`: by default words for floats, and floats for words."""
        dtype = dtype or _SAME_BITS[self.dtype]
        width = self.width * int(self.dtype[-2:]) // int(dtype[-2:])
        return Value(_BUILDER.get().bitcast(self.ir, ir.VectorType(TYPES[dtype], width)))

    def to(self, dtype: str) -> Value:
        """Convert words to floats, floats to words, or floats to another precision."""
        if dtype == self.dtype:
            return self
        builder = _BUILDER.get()
        if not self.is_float:
            convert = builder.sitofp
        else:
            convert = {"float64": builder.fpext, "float32": builder.fptrunc}.get(
                dtype, builder.fptosi
            )
        kind = ir.VectorType(TYPES[dtype], self.width) if self.width else TYPES[dtype]
        return Value(convert(self.ir, kind))

    def low_bits(self, count: int) -> Value:
        """Return the lowest bits of a word as a vector of conditions."""
        builder = _BUILDER.get()
        bits = builder.trunc(self.ir, ir.IntType(count))
        return Value(builder.bitcast(bits, ir.VectorType(ir.IntType(1), count)))

    @property
    def first(self) -> Value:
        """A vector's first element, as a scalar."""
        return Value(_BUILDER.get().extract_element(self.ir, _POSITION(0)))

    def repeated(self, width: int) -> Value:
        empty = ir.Constant(ir.VectorType(self.ir.type, 1), ir.Undefined)
        single = Value(_BUILDER.get().insert_element(empty, self.ir, _POSITION(0)))
        return single.picked([0] * width)

    def picked(self, positions: Sequence[int], other: Value | None = None) -> Value:
        """Return the elements at `positions`, which count on through those of `other`."""
        mask = ir.Constant(ir.VectorType(_POSITION, len(positions)), list(positions))
        second = self if other is None else other
        return Value(_BUILDER.get().shuffle_vector(self.ir, second.ir, mask))


Index = Value | int


def vector(numbers: Sequence[float], dtype: str = "float64") -> Value:
    return Value(ir.Constant(ir.VectorType(TYPES[dtype], len(numbers)), list(numbers)))


def joined(numbers: Sequence[Value]) -> Value:
    """Return the vector of these scalars."""
    result = ir.Constant(ir.VectorType(numbers[0].ir.type, len(numbers)), ir.Undefined)
    for position, number in enumerate(numbers):
        result = _BUILDER.get().insert_element(result, number.ir, _POSITION(position))
    return Value(result)


def where(condition: Value, yes: Value, no: Value | float) -> Value:
    return Value(_BUILDER.get().select(condition.ir, yes.ir, yes.like(no).ir))


def smaller(a: Value, b: Value | float) -> Value:
    """Return the smaller of the two, and `a` if either is NaN."""
    return where(a.like(b) < a, a.like(b), a)


def larger(a: Value, b: Value | float) -> Value:
    """Return the larger of the two, and `a` if either is NaN."""
    return where(a < b, a.like(b), a)


def _intrinsic(name: str, *operands: Value) -> Value:
    builder, kind = _BUILDER.get(), operands[0].ir.type
    signature = ir.FunctionType(kind, [kind] * len(operands))
    full_name = f"llvm.{name}.v{operands[0].width}f{operands[0].dtype[-2:]}"
    function = _declared(full_name, signature)
    return Value(builder.call(function, [operand.ir for operand in operands]))


def _declared(name: str, signature: ir.FunctionType) -> ir.Function:
    module = _BUILDER.get().module
    return module.globals.get(name) or ir.Function(module, signature, name)


def _word(index: Index) -> ir.Value:
    return index.ir if isinstance(index, Value) else _INTEGER(index)


class Memory:
    """A flat array. Nothing checks its bounds."""

    def __init__(self, pointer: ir.Value, element: ir.Type = _FLOAT) -> None:
        self.pointer, self._element = pointer, element

    @classmethod
    def on_stack(cls, size: int, dtype: str = "float64") -> Memory:
        builder, element = _BUILDER.get(), TYPES[dtype]
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(element, size))
            space.align = 64
        return cls(builder.bitcast(space, element.as_pointer()), element)

    def after(self, offset: Index) -> Memory:
        return Memory(_BUILDER.get().gep(self.pointer, [_word(offset)]), self._element)

    def __getitem__(self, offset: Index) -> Value:
        return Value(_BUILDER.get().load(self.after(offset).pointer))

    def load(self, offset: Index, width: int) -> Value:
        return Value(_BUILDER.get().load(self._vector_at(offset, width), align=4))

    def store(self, offset: Index, value: Value) -> None:
        _BUILDER.get().store(value.ir, self._vector_at(offset, value.width), align=4)

    def prefetch(self) -> None:
        """Start fetching the first cache line, for an access that the processor cannot foresee."""
        builder = _BUILDER.get()
        signature = ir.FunctionType(ir.VoidType(), [_FLOAT.as_pointer(), *[_POSITION] * 3])
        function = _declared("llvm.prefetch.p0", signature)
        builder.call(function, [self.pointer, _POSITION(0), _POSITION(3), _POSITION(1)])

    def _vector_at(self, offset: Index, width: int) -> ir.Value:
        kind = ir.VectorType(self._element, width).as_pointer()
        return _BUILDER.get().bitcast(self.after(offset).pointer, kind)


class Cell:
    """A variable that keeps its value from one turn of a loop to the next."""

    def __init__(self, value: Value) -> None:
        with _BUILDER.get().goto_entry_block():
            self._pointer = _BUILDER.get().alloca(value.ir.type)
        self.value = value

    @property
    def value(self) -> Value:
        return Value(_BUILDER.get().load(self._pointer))

    @value.setter
    def value(self, value: Value) -> None:
        _BUILDER.get().store(value.ir, self._pointer)


def loop(start: Index, stop: Index) -> Iterator[Value]:
    """Like `range`, but the loop is in the compiled code: its body is traced once."""
    from numba.core import cgutils

    step = _INTEGER(1)
    with cgutils.for_range_slice(_BUILDER.get(), _word(start), _word(stop), step) as (index, _):
        yield Value(index)


def each(count: int, *, unrolled: bool) -> Iterator[Index]:
    return iter(range(count)) if unrolled else loop(0, count)


def tiles(count: int, size: int) -> Iterator[tuple[Index, int]]:
    """Cut ``range(count)`` into pieces of `size` and a shorter rest; yield each start and length.

    The whole pieces are one compiled loop.
    """
    whole, rest = divmod(count, size)
    for number in each(whole, unrolled=whole <= 1):
        yield number * size, size
    if rest:
        yield whole * size, rest


def fence(*exposed: Memory) -> None:
    """Make the compiler assume that any array, and the `exposed` stack memory, changes here.

    It costs no instruction. It stops values from being loaded early and held for later, which
    would run out of registers.
    """
    pointers = [memory.pointer for memory in exposed]
    signature = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
    constraints = "r," * len(pointers) + "~{memory}"
    _BUILDER.get().asm(signature, "", constraints, pointers, side_effect=True)


def when(condition: Value) -> Any:
    """Return a context whose body runs only if the scalar `condition` holds."""
    return _BUILDER.get().if_then(condition.ir)
