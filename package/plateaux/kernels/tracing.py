"""Symbolic numbers, memory and loops: running Python code on them writes LLVM instructions.

A traced function is ordinary Python, which runs once. Arithmetic on a `Value` appends an
instruction, a ``for`` over `range` is therefore unrolled, and one over `loop` becomes a loop in the
compiled code. This doubles an array::

    def double(width: int, numbers: Memory, count: Value) -> None:
        for i in loop(0, count):
            numbers.store(i * width, numbers.load(i * width, width) * 2)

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
_INT64, _INT32 = TYPES["int64"], TYPES["int32"]
_BITS = {"float64": 64, "int64": 64, "float32": 32, "int32": 32}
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


def _type(element: ir.Type, width: int) -> ir.Type:
    """Width 1 is a scalar: LLVM 22 can abort on vectors of one element."""
    return element if width == 1 else ir.VectorType(element, width)


def _operator(on_floats: str, on_integers: str, *, swap: bool = False) -> Callable[..., Value]:
    """Return a method that emits one of these two instructions."""

    def apply(self: Value, other: Value | float) -> Value:
        left, right = self.ir, self.like(other).ir
        emit = getattr(_BUILDER.get(), on_floats if self.is_float else on_integers)
        return Value(emit(right, left) if swap else emit(left, right))

    return apply


class Value:
    """A float, an integer or a condition, or a vector of them.

    Integers wrap around. They are signed in comparisons, and unsigned in ``//``, ``%`` and ``>>``.
    """

    def __init__(self, instruction: ir.Value) -> None:
        self.ir = instruction
        self.width: int = getattr(instruction.type, "count", 1)
        element = getattr(instruction.type, "element", instruction.type)
        self.dtype = next((name for name, kind in TYPES.items() if kind == element), "bool")
        self.is_float = self.dtype.startswith("float")

    __add__ = __radd__ = _operator("fadd", "add")
    __sub__ = _operator("fsub", "sub")
    __rsub__ = _operator("fsub", "sub", swap=True)
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __truediv__ = _operator("fdiv", "")
    __rtruediv__ = _operator("fdiv", "", swap=True)
    __floordiv__ = _operator("", "udiv")
    __mod__ = _operator("", "urem")
    __xor__ = _operator("", "xor")
    __lshift__ = _operator("", "shl")
    __rshift__ = _operator("", "lshr")

    def __neg__(self) -> Value:
        return Value(_BUILDER.get().fneg(self.ir))

    def __abs__(self) -> Value:
        return _intrinsic("fabs", self)

    def __lt__(self, other: Value | float) -> Value:
        builder = _BUILDER.get()
        compare = builder.fcmp_ordered if self.is_float else builder.icmp_signed
        return Value(compare("<", self.ir, self.like(other).ir))

    def __gt__(self, other: Value | float) -> Value:
        return self.like(other) < self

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
            return other.repeated(self.width) if other.width == 1 else other
        return vector([float(other) if self.is_float else int(other)] * self.width, self.dtype)

    def fma(self, factor: Value | float, term: Value | float) -> Value:
        """Return self·factor + term, rounded once."""
        return _intrinsic("fma", self, self.like(factor), self.like(term))

    def sqrt(self) -> Value:
        return _intrinsic("sqrt", self)

    def view(self, dtype: str | None = None) -> Value:
        """Return the same bits as `dtype`: by default integers for floats, and the reverse."""
        dtype = dtype or _SAME_BITS[self.dtype]
        width = self.width * _BITS[self.dtype] // _BITS[dtype]
        return Value(_BUILDER.get().bitcast(self.ir, _type(TYPES[dtype], width)))

    def to(self, dtype: str) -> Value:
        """Convert integers to floats, floats to integers, or floats to another precision."""
        builder, kind = _BUILDER.get(), _type(TYPES[dtype], self.width)
        if dtype == self.dtype:
            return self
        if not self.is_float:
            return Value(builder.sitofp(self.ir, kind))
        if dtype.startswith("int"):
            return Value(builder.fptosi(self.ir, kind))
        return Value((builder.fpext if dtype == "float64" else builder.fptrunc)(self.ir, kind))

    def low_bits(self, count: int) -> Value:
        """Return the lowest bits of an integer as a vector of conditions."""
        builder = _BUILDER.get()
        bits = builder.trunc(self.ir, ir.IntType(count))
        return Value(builder.bitcast(bits, ir.VectorType(ir.IntType(1), count)))

    @property
    def first(self) -> Value:
        """The first element, as a scalar."""
        return self.picked([0])

    def repeated(self, width: int) -> Value:
        """Return a vector of `width` copies of the first element."""
        return self.picked([0] * width)

    def picked(self, positions: Sequence[int], other: Value | None = None) -> Value:
        """Return the elements at `positions`, which count on through those of `other`."""
        builder, source = _BUILDER.get(), self.ir
        if list(positions) == list(range(self.width)):
            return self
        if len(positions) == 1:
            return Value(builder.extract_element(source, _INT32(positions[0])))
        if self.width == 1:
            empty = ir.Constant(ir.VectorType(source.type, len(positions)), ir.Undefined)
            source = builder.insert_element(empty, source, _INT32(0))
        mask = vector(positions, "int32").ir
        return Value(builder.shuffle_vector(source, source if other is None else other.ir, mask))


Index = Value | int


def vector(numbers: Sequence[float], dtype: str = "float64") -> Value:
    """Return a constant."""
    kind = _type(TYPES[dtype], len(numbers))
    return Value(ir.Constant(kind, numbers[0] if len(numbers) == 1 else list(numbers)))


def joined(scalars: Sequence[Value]) -> Value:
    """Return the vector of several scalars."""
    result = ir.Constant(ir.VectorType(scalars[0].ir.type, len(scalars)), ir.Undefined)
    for position, scalar in enumerate(scalars):
        result = _BUILDER.get().insert_element(result, scalar.ir, _INT32(position))
    return Value(result)


def where(condition: Value, yes: Value, no: Value | float) -> Value:
    return Value(_BUILDER.get().select(condition.ir, yes.ir, yes.like(no).ir))


def smaller(a: Value, b: Value | float) -> Value:
    """Return the smaller of the two, and `a` if either is NaN."""
    return where(a > b, a.like(b), a)


def larger(a: Value, b: Value | float) -> Value:
    """Return the larger of the two, and `a` if either is NaN."""
    return where(a < b, a.like(b), a)


def _intrinsic(name: str, first: Value, *others: Value) -> Value:
    operands, kind = [first.ir, *(other.ir for other in others)], first.ir.type
    prefix = "" if first.width == 1 else f"v{first.width}"
    signature = ir.FunctionType(kind, [kind] * len(operands))
    function = _declared(f"llvm.{name}.{prefix}f{_BITS[first.dtype]}", signature)
    return Value(_BUILDER.get().call(function, operands))


def _declared(name: str, signature: ir.FunctionType) -> ir.Function:
    module = _BUILDER.get().module
    return module.globals.get(name) or ir.Function(module, signature, name)


class Memory:
    """A flat array. Nothing checks its bounds."""

    def __init__(self, pointer: ir.Value, element: ir.Type, offset: int = 0) -> None:
        # Constant offsets are added up here, since each instruction costs time at every start.
        self._base, self._element, self._offset = pointer, element, offset

    @property
    def pointer(self) -> ir.Value:
        if self._offset == 0:
            return self._base
        return _BUILDER.get().gep(self._base, [_INT64(self._offset)])

    @classmethod
    def on_stack(cls, size: int, dtype: str = "float64") -> Memory:
        builder, element = _BUILDER.get(), TYPES[dtype]
        with builder.goto_entry_block():
            space = builder.alloca(ir.ArrayType(element, size))
            space.align = 64
        return cls(builder.bitcast(space, element.as_pointer()), element)

    def after(self, offset: Index) -> Memory:
        """Return the array from `offset` on."""
        if isinstance(offset, Value):
            return Memory(_BUILDER.get().gep(self._base, [offset.ir]), self._element, self._offset)
        return Memory(self._base, self._element, self._offset + offset)

    def __getitem__(self, offset: Index) -> Value:
        return self.load(offset, 1)

    def load(self, offset: Index, width: int) -> Value:
        return Value(_BUILDER.get().load(self._pointer_to(offset, width), align=4))

    def store(self, offset: Index, value: Value) -> None:
        _BUILDER.get().store(value.ir, self._pointer_to(offset, value.width), align=4)

    def prefetch(self) -> None:
        """Start fetching the first cache line, for an access that the processor cannot foresee."""
        signature = ir.FunctionType(ir.VoidType(), [self._base.type, *[_INT32] * 3])
        for_reading, to_first_level, of_data = _INT32(0), _INT32(3), _INT32(1)
        function = _declared("llvm.prefetch.p0", signature)
        _BUILDER.get().call(function, [self.pointer, for_reading, to_first_level, of_data])

    def _pointer_to(self, offset: Index, width: int) -> ir.Value:
        kind = _type(self._element, width).as_pointer()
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

    bounds = [one.ir if isinstance(one, Value) else _INT64(one) for one in (start, stop, 1)]
    with cgutils.for_range_slice(_BUILDER.get(), *bounds) as (index, _):
        yield Value(index)


def each(count: int, *, unrolled: bool) -> Iterator[Index]:
    return iter(range(count)) if unrolled else loop(0, count)


def tiles(count: int, size: int, *, unrolled: bool = False) -> Iterator[tuple[Index, int]]:
    """Cut ``range(count)`` into pieces of `size` and a shorter rest; yield each start and length.

    The whole pieces are one compiled loop, unless they are `unrolled`.
    """
    whole, rest = divmod(count, size)
    for number in each(whole, unrolled=unrolled or whole <= 1):
        yield number * size, size
    if rest:
        yield whole * size, rest


def when(condition: Value) -> Any:
    """Return a context whose body runs only if the scalar `condition` holds."""
    return _BUILDER.get().if_then(condition.ir)


def fence(*exposed: Memory) -> None:
    """Make the compiler assume that any array, and the `exposed` stack memory, changes here.

    It costs no instruction. It stops values from being loaded early and held for later, which
    would run out of registers.
    """
    pointers = [memory.pointer for memory in exposed]
    signature = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
    constraints = "r," * len(pointers) + "~{memory}"
    _BUILDER.get().asm(signature, "", constraints, pointers, side_effect=True)
