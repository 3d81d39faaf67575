"""Turn a dataset into one that netCDF can hold, and back."""

import json
import os
import re
import unicodedata
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.io.netcdf import storage

# Attributes of the file's own, which `decode` takes away again.
_JSON = "json_attributes"
_NAMES = "original_names"
_STACKED = "stacked_dimensions"
_DTYPE = "original_dtype"

# Readers act on these, so a user's attribute of such a name would change the values.
_RESERVED = {
    *("scale_factor", "add_offset", "missing_value", "coordinates", "dtype"),
    *("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", _JSON, _NAMES, _STACKED, _DTYPE),
}
_TIME_UNITS = re.compile(r".*since.*|(day|hour|minute|(milli|micro|nano)?second)s", re.DOTALL)
_UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
_LONGEST_NAME = 60  # Characters, of up to four bytes; netCDF allows 256 bytes.


def encode(data: xr.Dataset) -> xr.Dataset:
    """Return `data` with plain names, types and attributes. Numbers are not read."""
    stacked = {
        dim: list(index.names)
        for dim, index in data.indexes.items()
        if dim in data.dims and isinstance(index, pd.MultiIndex)
    }
    data = data.reset_index(list(stacked))
    names = _stored_names(data)
    variables = {}
    # Labels first: h5netcdf attaches each earlier variable anew to a dimension that gets labels.
    for name in [*data.coords, *data.data_vars]:
        variable = data.variables[name]
        values, notes = _encode_values(variable)
        variables[names[name]] = _rebuilt(
            variable, values, names, _encode_attrs(variable.attrs) | notes
        )
    renamed = {stored: name for name, stored in names.items() if stored != name}
    notes = {key: _json(note) for key, note in [(_NAMES, renamed), (_STACKED, stacked)] if note}
    encoded = xr.Dataset(variables, attrs=_encode_attrs(data.attrs) | notes)
    return encoded.set_coords([names[name] for name in data.coords])


def decode(stored: xr.Dataset) -> xr.Dataset:
    """Undo `encode`. Text is read; numbers stay as lazy as they are."""
    attrs = dict(stored.attrs)
    renamed = json.loads(attrs.pop(_NAMES, "{}"))
    stacked = json.loads(attrs.pop(_STACKED, "{}"))
    variables = {}
    for name, variable in stored.variables.items():
        notes = dict(variable.attrs)
        values = _decode_values(variable, notes)
        variables[renamed.get(name, name)] = _rebuilt(
            variable, values, renamed, _decode_attrs(notes)
        )
    data = xr.Dataset(variables, attrs=_decode_attrs(attrs))
    data = data.set_coords([renamed.get(name, name) for name in stored.coords])
    for dim in stacked.keys() & data.dims:
        data = data.set_xindex(stacked[dim], xr.indexes.PandasMultiIndex)
    return data


def _rebuilt(
    variable: xr.Variable, values: Any, names: Mapping[Any, Any], attrs: dict[Any, Any]
) -> xr.Variable:
    """Return `variable` with other names and attributes. With None for `values` it stays lazy."""
    rebuilt = variable.to_base_variable() if values is None else xr.Variable(variable.dims, values)
    rebuilt.dims = tuple(names.get(dim, dim) for dim in variable.dims)
    rebuilt.attrs, rebuilt.encoding = attrs, {}
    return rebuilt


def _stored_names(data: xr.Dataset) -> dict[Hashable, str]:
    """Give every variable and dimension a distinct name that netCDF takes."""
    wanted = {name: _legal(name) for name in [*data.variables, *data.dims]}
    for name in data.coords:  # They are listed with spaces between them.
        wanted[name] = wanted[name].replace(" ", "_")
    names: dict[Hashable, str] = {name: legal for name, legal in wanted.items() if name == legal}
    for name, legal in wanted.items():
        if name not in names:
            while legal in names.values():
                legal += "_"
            names[name] = legal
    return names


def _legal(name: Hashable) -> str:
    text = unicodedata.normalize("NFC", str(name))[:_LONGEST_NAME]
    text = "".join(c if c.isprintable() and c != "/" else "_" for c in text)
    return re.sub(r"^\W|^$| $", "_", text)


def _encode_values(variable: xr.Variable) -> tuple[Any, dict[str, str]]:
    """Return numbers, flags or text (None if they already are), and notes on what they were."""
    if variable.dtype.kind == "c" and not storage.USES_H5PY:
        # The netCDF library would take any dimension `r` of length 2 for the two parts.
        return variable.to_numpy().astype(str), {_DTYPE: str(variable.dtype)}
    if isinstance(variable.dtype, np.dtype) and variable.dtype.kind in "biufc":
        return None, {}
    values = variable.to_numpy()
    if values.dtype.kind in "mM":
        unit = _UNIT_NAMES[np.datetime_data(values.dtype)[0]]
        since = " since 1970-01-01" if values.dtype.kind == "M" else ""
        return values.astype(np.int64), {"units": unit + since, _DTYPE: str(values.dtype)}
    if values.dtype.kind == "S":
        return np.char.decode(values), {}
    if values.dtype.kind == "U":
        return values, {}
    return _encode_objects(values.astype(object))


def _encode_objects(values: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    gaps = np.asarray(pd.isna(values))
    known = values[~gaps].tolist()
    if known and all(isinstance(value, int | float | np.number | np.bool_) for value in known):
        numbers = np.where(gaps, np.nan, values).astype(float) if gaps.any() else np.array(known)
        if numbers.dtype != object and numbers.ravel()[~gaps.ravel()].tolist() == known:
            return numbers.reshape(values.shape), {}
    if all(isinstance(value, str) for value in known):
        if not gaps.any():
            return values.astype(str), {}
        if all(known):
            return np.where(gaps, "", values).astype(str), {_DTYPE: "text with gaps"}
    cells = [_json(np.nan if value is pd.NA else value) for value in values.flat]
    return np.reshape(cells, values.shape), {_DTYPE: "json"}


def _decode_values(variable: xr.Variable, notes: dict[Hashable, Any]) -> Any:
    original = notes.pop(_DTYPE, None)
    if variable.dtype.names == ("r", "i"):  # how the netCDF library gives complex numbers
        return variable.to_numpy().view(f"c{variable.dtype.itemsize}")
    if original is None:
        return variable.to_numpy().astype(str) if variable.dtype.kind in "OU" else None
    values = variable.to_numpy()
    if original == "text with gaps":
        return np.where(values == "", np.nan, values.astype(object))
    if original == "json":
        return np.fromiter(map(_from_json, values.flat), object).reshape(values.shape)
    notes.pop("units", None)
    return values.astype(original)


def _from_json(text: str) -> Any:
    value = json.loads(text)
    return tuple(value) if isinstance(value, list) else value  # A label must be hashable.


def _encode_attrs(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    plain = {key: value for key, value in attrs.items() if _is_plain(key, value)}
    others = {str(key): value for key, value in attrs.items() if key not in plain}
    return plain | ({_JSON: _json(others)} if others else {})


def _is_plain(key: Any, value: Any) -> bool:
    """Whether every reader gives this attribute back as it is, and does not act on it."""
    if key != _legal(key) or key.startswith("_") or key in _RESERVED:
        return False
    if isinstance(value, str):
        is_time = key == "units" and _TIME_UNITS.fullmatch(value)
        return value != "" and not is_time and not re.search("[\0\ud800-\udfff]", value)
    if isinstance(value, int | float | np.number) or (
        isinstance(value, np.ndarray) and value.ndim == 1 and value.size > 1
    ):
        dtype = np.asarray(value).dtype
        return key != "units" and (dtype.kind in "iu" or dtype in (np.float32, np.float64))
    return False


def _decode_attrs(stored: Mapping[Any, Any]) -> dict[Any, Any]:
    attrs = {k: v.item() if isinstance(v, np.generic) else v for k, v in stored.items()}
    others = json.loads(attrs.pop(_JSON, "{}"))
    return attrs | others


def _json(value: Any) -> str:
    return json.dumps(_builtin(value))


def _builtin(value: Any) -> Any:
    """Return the nearest thing that JSON holds; for an unknown kind of object, its text."""
    if isinstance(value, np.ndarray | np.generic | xr.DataArray):
        value = np.asarray(value).tolist()
    if isinstance(value, Mapping):
        return {str(key): _builtin(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [_builtin(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value if isinstance(value, str | int | float | None) else str(value)
