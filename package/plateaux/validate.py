"""Checks of arguments that all layers share. An annotation says which type a function takes."""

import functools
import inspect
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, repeat
from numbers import Real
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, Union, get_args, get_origin

if TYPE_CHECKING:
    import xarray as xr

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_WORDS = {str: "text", bool: "True or False", int: "a whole number", float: "a number"}
_WORDS |= {Sequence: "a list of such", Mapping: "a dict", NoneType: "None"}


def type_checked(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Refuse, by name, an argument that is not of the plain type that its annotation gives.

    Plain types are text, flags, numbers, None, and lists and dicts. Any other argument, and the
    range of each, is for the function to check.
    """
    signature = inspect.signature(function)
    plain = {name: _plain_kinds(one.annotation) for name, one in signature.parameters.items()}

    def checked(name: str, value: Any) -> Any:
        if not (kinds := plain.get(name)):
            return value
        value = _unwrapped(value)
        if not any(_is_a(kind, value) for kind in kinds):
            wanted = " or ".join(_WORDS[get_origin(kind) or kind] for kind in kinds)
            raise TypeError(f"{name} must be {wanted}, not {_brief(value)}.")
        return value

    @functools.wraps(function)
    def checking(*args: Any, **kwargs: Any) -> Result:
        names = chain(signature.parameters, repeat(""))
        return function(*map(checked, names, args), **{k: checked(k, v) for k, v in kwargs.items()})

    return checking


def _unwrapped(value: Any) -> Any:
    """Return a NumPy scalar, or one cell of a result, as the Python value that it holds."""
    if getattr(value, "ndim", None) != 0:
        return value
    return (value.compute() if hasattr(value, "compute") else value).item()


def _plain_kinds(annotation: Any) -> tuple[Any, ...]:
    """Return the types that an annotation allows, or none unless all of them are plain."""
    kinds = get_args(annotation) if get_origin(annotation) in (Union, UnionType) else (annotation,)
    return kinds if all((get_origin(kind) or kind) in _WORDS for kind in kinds) else ()


def _is_a(kind: Any, value: Any) -> bool:
    if kind in (int, float):
        return is_real(value)
    if get_origin(kind) is not Sequence:
        return isinstance(value, get_origin(kind) or kind)
    if not isinstance(value, Collection) or isinstance(value, str | Mapping):
        return False
    (item,) = get_args(kind)
    return item not in _WORDS or all(_is_a(item, _unwrapped(one)) for one in value)


def _brief(value: Any) -> str:
    text = repr(value)
    return text if len(text) <= 60 and "\n" not in text else f"this {type(value).__name__}"


def is_real(value: Any) -> bool:
    """Say whether `value` is a real number; True and False are not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def as_names(names: str | Iterable[str]) -> list[str]:
    """Return one name, or several, as a list."""
    return [names] if isinstance(names, str) else list(names)


def require_fraction(value: Any, name: str, example: float) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise ValueError(f"{name}={value!r} must be a number between 0 and 1, such as {example}.")


def require_positive(**values: float | None) -> None:
    """Refuse a number that is not finite and above 0; None stands for a default."""
    for name, value in values.items():
        if value is not None and not 0 < value < float("inf"):
            raise ValueError(f"{name}={value!r} must be a finite number above 0.")


def require_choice(value: Any, name: str, choices: Sequence[Any]) -> None:
    several = isinstance(value, Mapping) or hasattr(_unwrapped(value), "ndim")
    if several or value not in choices:
        raise ValueError(f"{name}={_brief(value)} is not known; choose one of {list(choices)}.")


def find_label(labels: Sequence[Any], value: Any) -> Any:
    """Return the label that `value` means, or None.

    It may have been typed, in any case or as text, and a label may be rounded as in float32.

    >>> find_label([0.1, 0.1 + 0.2], "0.3"), find_label(["Adam"], "adam"), find_label([1], 2)
    (0.30000000000000004, 'Adam', None)
    """
    if isinstance(value, Mapping) or getattr(value, "ndim", 0) > 0:
        return None
    matches = [label for label in labels if label == value]
    matches += [label for label in labels if str(label).lower() == str(value).lower()]
    with suppress(TypeError, ValueError):
        number = float(value)
        matches += [label for label in labels if label == number]
        rounded = [label for label in labels if isinstance(label, float)]
        matches += [label for label in rounded if math.isclose(label, number, rel_tol=1e-7)]
    return next(iter(matches), None)


def require_dim(data: "xr.Dataset | xr.DataArray", dim: str) -> None:
    """Refuse anything but labelled data with the dimension `dim`."""
    import xarray as xr  # Here, so that importing plateaux stays quick.

    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise TypeError(
            f"Expected an xarray object with a {dim!r} dimension, not {type(data).__name__}; "
            "wrap plain values in xarray.DataArray(values, dims=...)."
        )
    if dim not in data.dims:
        raise ValueError(
            f"The data has no {dim!r} dimension, only {list(data.dims)}; "
            f"rename one, or select with a list so that {dim!r} stays."
        )
    if data.sizes[dim] == 0:
        raise ValueError(f"The data is empty along {dim!r}; select at least one value.")


def require_dims(data: "xr.Dataset | xr.DataArray", *dims: str) -> None:
    """Refuse anything but labelled data that has `dims`, and is empty along no dimension."""
    for dim in (*dims, *getattr(data, "dims", ())):
        require_dim(data, dim)
