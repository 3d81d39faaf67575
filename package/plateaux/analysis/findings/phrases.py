"""The cells of a result, and the phrases that findings are made of."""

from collections.abc import Collection, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr

from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.wording import Estimate, describe, describe_moment, describe_time
from plateaux.formatting import condition, listed, setting, settings_along, three_digits, value

Labels = Mapping[Hashable, Any]

MOST_NAMED = 4  # conditions in one sentence; of more it gives the range

_LONGEST_LINE = 400


def varied(array: xr.DataArray, but: Collection[Hashable] = ()) -> list[Hashable]:
    """Return the dimensions that tell the conditions of `array` apart."""
    return [dim for dim, size in array.sizes.items() if size > 1 and dim not in ("seed", *but)]


def cells(result: xr.Dataset, where: xr.DataArray) -> Iterator[tuple[Labels, xr.Dataset]]:
    """Yield the labels and the part of `result` for each cell in which `where` is true."""
    labels = {dim: where[dim].values.tolist() for dim in varied(where)}
    for index in np.argwhere(where.values):
        position = dict(zip(where.dims, index, strict=True))
        yield {dim: labels[dim][position[dim]] for dim in labels}, result.isel(position)


def extreme(result: xr.Dataset, values: xr.DataArray, highest: bool) -> tuple[Labels, xr.Dataset]:
    """Return the first cell in which `values` is lowest or highest."""
    return next(cells(result, values == (values.max() if highest else values.min())))


def latest(result: xr.Dataset) -> xr.Dataset:
    """Return `result` at its last time, if it has several."""
    return result.sortby("time").isel(time=-1) if "time" in result.indexes else result


def span(values: xr.DataArray, unit: str = "") -> str:
    """Return ``0.1 to 0.2``, or the one value."""
    return " to ".join(
        dict.fromkeys(three_digits(float(v)) + unit for v in (values.min(), values.max()))
    )


def spread(result: xr.Dataset, unit: str = "") -> str:
    """Word one `estimate` with its interval, or the range of several conditions' estimates."""
    values = result["estimate"]
    if values.count() != 1 or result["n_runs"].max() == 1:
        return span(values, unit)
    text = describe(next(cells(result, values.notnull()))[1])
    return Estimate(text.value + unit, text.interval) if isinstance(text, Estimate) else text


def under(labels: Labels) -> str:
    """Return `` with r = 1.9``, or nothing if there is one condition only."""
    return f" with {condition(labels)}" if labels else ""


def spelled(labels: Labels, result: xr.Dataset) -> Labels:
    """Replace the label of a trial of a random search by its settings."""
    return {
        name: values[result.get_index(dim).get_loc(label)]
        for dim, label in labels.items()
        for name, values in settings_along(result, dim).items()
    }


def opening(labels: Labels, sentence: str) -> str:
    """Start `sentence` with the condition that it holds for."""
    return f"With {condition(labels)}, {sentence}" if labels else capital(sentence)


def each(items: list[str]) -> str:
    """List phrases that may have commas or an "and" of their own."""
    if len(items) == 2 and "(" in "".join(items):
        return ", and ".join(items)
    return listed(items, "; " if len(items) > 2 else ", ")


def shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE // 2]} …"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def lower(text: str) -> str:
    """Let a sentence of ours, which never starts with a user's name, go on from another."""
    return text[:1].lower() + text[1:]


def verb(overview: Overview) -> tuple[str, str]:
    """Return what runs are waiting to do, and its past tense."""
    return ("converge", "converged") if overview.of_convergence else ("learn", "learned")


def time_name(overview: Overview) -> str:
    if overview.of_convergence:
        return "time to converge"
    return "critical time" if "level_before" in overview.times else "time to learn"


def median(overview: Overview, cell: xr.Dataset, name: str = "median_time", **options: bool) -> str:
    """Word a time of `summarize` in the overview's own unit."""
    return describe_time(cell.assign_attrs(time_unit=overview.unit), name, **options)


def moment(overview: Overview, time: Any) -> str:
    """Return ``step 900`` or ``900 tokens``."""
    return describe_moment(float(time), overview.unit)


def clock(overview: Overview) -> str:
    """Return ``, in tokens,`` if time is read off another clock than the curves' own."""
    return f", in {overview.unit}s," if overview.unclocked else ""


def curve(overview: Overview) -> str:
    return "the curve" if overview.metric in (None, "value") else str(overview.metric)


def baseline(comparison: Comparison) -> str:
    """Name the baseline in a sentence that has already named its setting."""
    if comparison.by in ("condition", "input_type"):
        return condition({comparison.by: comparison.baseline})
    return value(comparison.baseline)


def across(overview: Overview, comparison: Comparison) -> str:
    """Return ``across 6 values of task, ``, or nothing for a comparison within one cell."""
    if len(comparison.across) != 1:
        return "across the other settings, " if comparison.across else ""
    (dim,) = comparison.across
    size = overview.times.sizes[dim]
    values = "conditions" if dim == "condition" else f"values of {setting(dim)}"
    return f"across {'both' if size == 2 else f'{size:,}'} {values}, "


def joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))


def some(names: list[str], joint: str = "and", most: int = 6) -> str:
    """List `names`, or the first of them and how many more there are."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return f" {joint} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
