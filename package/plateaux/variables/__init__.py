"""Every variable and coordinate, declared once: its name, role, meaning, dimensions and units."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

import xarray as xr

from plateaux._version import __version__
from plateaux.variables import comparisons, events, geometry, runs, statistics
from plateaux.variables.declaration import Role
from plateaux.variables.events import STATUSES as STATUSES

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)

FORMAT_VERSION = 1
CI_BOUNDS = ("lower", "upper")
VARIABLES = {
    name: variable
    for topic in (runs, events, statistics, comparisons, geometry)
    for name, variable in topic.VARIABLES.items()
}
_COMPANIONS = {"ci": "confidence interval", "confidence": "confidence level"}


def with_role(*roles: Role) -> tuple[str, ...]:
    """Return the names of the variables that have one of `roles`.

    >>> with_role(Role.CLOCK)
    ('lag', 'time', 'weights_time')
    """
    return tuple(name for name, variable in VARIABLES.items() if variable.role in roles)


CLOCKS = with_role(Role.CLOCK)
GIVEN = with_role(Role.GIVEN)
RUN_COORDINATES = with_role(Role.RUN_FACT)


def labelled(data: Labelled) -> Labelled:
    """Return `data` with a long name, a comment and units on every declared variable.

    ``x_ci`` and ``x_confidence`` are named after ``x``. Attributes that are already there stay.
    """
    data = data.copy(deep=False)
    arrays = data.variables if isinstance(data, xr.Dataset) else {**data.coords, data.name: data}
    for name, array in arrays.items():
        array.attrs = _attributes(str(name)) | array.attrs
    return data


def _attributes(name: str) -> dict[str, str]:
    if name in VARIABLES:
        known = VARIABLES[name]
        texts = {"long_name": known.long_name, "comment": known.meaning, "units": known.units}
        return {key: text for key, text in texts.items() if text}
    estimated, _, suffix = name.rpartition("_")
    if estimated not in VARIABLES or suffix not in _COMPANIONS:
        return {}
    long_name = f"{_COMPANIONS[suffix]}: {VARIABLES[estimated].long_name}"
    return {"long_name": long_name, "units": "1"}


def provenance(source: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes of a dataset that the function `source` made.

    `settings` are the fixed ones; swept settings are coordinates.
    """
    return {
        "source": source,
        "settings": json.dumps(settings),
        "plateaux_version": __version__,
        "format_version": FORMAT_VERSION,
    }


def is_simulated(data: xr.Dataset | xr.DataArray) -> bool:
    """Return whether `data` holds whole runs, as a simulating function returned them."""
    return str(data.attrs.get("source")).startswith("simulate")


def with_travelling_settings(data: xr.Dataset) -> xr.Dataset:
    """Copy the fixed settings of runs onto their `last_time`.

    An array such as ``runs["loss"]`` loses the dataset's attributes but keeps that coordinate, so
    results that are taken from it still know which study they are of.
    """
    if "last_time" not in data.coords or "settings" not in data.attrs:
        return data
    data = data.copy()
    data["last_time"].attrs["settings"] = data.attrs["settings"]
    return data


def recorded_settings(data: xr.Dataset | xr.DataArray) -> str | None:
    """Return the JSON text of the fixed settings, or None if `data` does not know them."""
    if "settings" in data.attrs or "last_time" not in data.coords:
        return data.attrs.get("settings")
    last_time = data.coords["last_time"]
    return (last_time.encoding | last_time.attrs).get("settings")


def fixed_settings(data: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """Return the settings that all runs of `data` share."""
    return json.loads(recorded_settings(data) or "{}")


def with_seeds(data: Labelled) -> Labelled:
    """Return `data` with a ``seed`` dimension, which a lone run may have lost."""
    if "seed" in data.dims:
        return data
    if "seed" in data.coords and data["seed"].ndim:
        raise ValueError(
            f"The seeds lie along {data['seed'].dims[0]!r}; make them a dimension of their own, "
            "with unstack() or swap_dims()."
        )
    return data.expand_dims("seed")


def on_time(data: xr.DataArray) -> xr.DataArray:
    """Call the time axis of sparsely kept weights `time`, like any other."""
    return data.rename(weights_time="time") if "weights_time" in data.coords else data
