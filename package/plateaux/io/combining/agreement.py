"""What datasets must share to be joined: their kind, their settings and their seedless data."""

import json
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.blocks import WITHIN_RUN
from plateaux.variables import GIVEN, fixed_settings, is_simulated, recorded_settings
from plateaux.variables.defaults import implied_settings

Parts = Mapping[str, xr.Dataset]  # By what a message should call them.

# Attributes that say how a result was computed, so that a join across them would mislead.
_DEFINING = {
    *("source", "units", "metric", "direction", "rule", "best", "min_change", "cosine_window"),
    *("time_unit", "transition", "clock", "formula"),
    *("statistic", "band", "confidence_level", "by", "baseline", "precision", "power", "speedup"),
}
# Settings that leave training alone, and so the values of any one variable.
_WHAT_IS_RECORDED = {"record", "weights_every"}


def with_settings_as_attrs(parts: Parts) -> Parts:
    """Give each bare array, such as ``runs["loss"]``, the settings of the runs it is from."""
    return {
        source: part.assign_attrs(settings=text) if (text := recorded_settings(part)) else part
        for source, part in parts.items()
    }


def settings_of(part: xr.Dataset) -> dict[str, Any]:
    """Return the fixed settings of `part`, with the defaults of those that were added since."""
    fixed = fixed_settings(part)
    return {
        name: v for name, v in implied_settings(fixed).items() if name not in part.coords
    } | fixed


def joined_attrs(parts: Parts, varying: Collection[Hashable]) -> dict[Any, Any]:
    """Return the attributes of the whole, in which the settings in `varying` are coordinates."""
    settled = {}  # Every part is given these, so that they cannot clash.
    if {str(part.attrs.get("source")) for part in parts.values()} == {"read_logs", "Recorder"}:
        settled["source"] = "read_logs"
    if any("settings" in part.attrs for part in parts.values()):
        settled["settings"] = "{}"  # until the attributes show that the parts are of one kind
    joined = common_attrs({source: part.attrs | settled for source, part in parts.items()})
    if "settings" in joined:
        joined["settings"] = json.dumps(_common_settings(parts, varying))
    return joined


def common_attrs(attrs: Mapping[str, Mapping[Any, Any]], of: Hashable = None) -> dict[Any, Any]:
    """Merge attributes. Of those that differ, text is listed and the rest is dropped."""
    joined = {}
    for key in dict.fromkeys(key for own in attrs.values() for key in own):
        values = _distinct({source: own[key] for source, own in attrs.items() if key in own})
        if len(values) == 1:
            (joined[key],) = values.values()
        elif key == "confidence_level" and of is not None:  # A variable states its lowest.
            joined[key] = min(values.values())
        elif key in _DEFINING:
            raise ValueError(
                f"Cannot combine results that were made in different ways: "
                f"{_difference(key if of is None else f'{key} of {of}', values)}. "
                "Make them with the same options, or combine the runs first."
            )
        elif all(isinstance(value, str) for value in values.values()):
            entries = (entry for value in values.values() for entry in value.split("; "))
            joined[key] = "; ".join(dict.fromkeys(entries))
    return joined


def _common_settings(parts: Parts, varying: Collection[Hashable]) -> dict[str, Any]:
    """Return the fixed settings of the whole, or refuse those that clash."""
    known = {source: part for source, part in parts.items() if "settings" in part.attrs}
    settings = {source: settings_of(part) for source, part in known.items()}
    simulated = any(map(_are_of_a_simulation, settings.values()))
    are_runs = any(map(is_simulated, known.values()))
    may_differ = _WHAT_IS_RECORDED if simulated and not are_runs else set()
    common, clashes = {}, []
    newest_first = sorted(map(fixed_settings, known.values()), key=len, reverse=True)
    for name in dict.fromkeys(name for own in newest_first for name in own):
        if name in varying and not all(name in own for own in settings.values()):
            continue
        values = _distinct({source: own.get(name) for source, own in settings.items()})
        if len(values) > 1 and not simulated:
            values = _as_withheld(name, values)
            if list(values.values()) == [None]:
                continue
        if len(values) == 1 or name in may_differ:
            common[name] = next(iter(values.values()))
        elif name not in varying:
            clashes.append(_difference(name, values))
    if clashes:
        anew = "Simulate them with the same settings" if simulated else "Import the logs together"
        raise ValueError(
            f"Cannot combine different settings: {'; '.join(clashes)}. {anew}, or in Python make "
            "the setting a coordinate of each dataset with assign_coords."
        )
    return common


def _are_of_a_simulation(settings: Mapping[str, Any]) -> bool:
    """Tell by the settings, since times and bare arrays do not say what made their runs."""
    return {"steps", "record_every", "record"} <= settings.keys()


def _as_withheld(name: str, values: Mapping[str, Any]) -> dict[str, Any]:
    """Withhold a setting's value as an import does, wherever that makes it agree with another.

    An import keeps text as a digest, or not at all. One that was asked for it has the text itself,
    and so do older files.
    """
    from plateaux.io.readers.privacy import kept_settings  # Here, as it loads all readers.

    withheld = {source: kept_settings({name: value}).get(name) for source, value in values.items()}
    return _distinct(
        {s: withheld[s] if withheld[s] in values.values() else v for s, v in values.items()}
    )


def require_same_seedless(parts: Parts) -> None:
    """Refuse runs that learned different data, or started from different given weights."""
    (first_source, first), *others = parts.items()
    for name in GIVEN:
        for source, other in others:
            if (name in first) != (name in other):
                raise ValueError(
                    f"Only one of {first_source} and {source} has {name!r}, "
                    "so they are not runs of one study; keep them apart."
                )
            if name not in first or not set(first[name].dims + other[name].dims) <= WITHIN_RUN:
                continue
            if not first[name].reset_coords(drop=True).equals(other[name].reset_coords(drop=True)):
                raise ValueError(
                    f"{name!r} differs between {first_source} and {source}, "
                    "so they are not runs of one study; keep them apart."
                )


def _distinct(values: Mapping[str, Any]) -> dict[str, Any]:
    """Keep each value once, under the first source that has it."""
    distinct: dict[str, Any] = {}
    for source, value in values.items():
        if not any(_same(value, other) for other in distinct.values()):
            distinct[source] = value
    return distinct


def _same(one: Any, other: Any) -> bool:
    try:
        np.testing.assert_equal(one, other)  # It looks inside lists and arrays; NaN equals NaN.
    except (AssertionError, TypeError, ValueError):
        return False
    return True


def _difference(name: Any, values: Mapping[str, Any]) -> str:
    cases = [f"{value!r:.60} in {source}" for source, value in list(values.items())[:2]]
    return f"{name} is {' but '.join(cases)}"
