"""The tables that have a name, and the series or table that a result holds."""

import re
from typing import Any

import numpy as np
import xarray as xr

_MOST_PARITY_BITS = 16


def named_patterns(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the inputs and targets of ``"xor"``, ``"parity3"`` and so on."""
    match = re.fullmatch(r"xor|parity[-_ ]?(\d{1,2})", name.lower())
    bits = int(match[1] or 2) if match else 0
    if not 1 <= bits <= _MOST_PARITY_BITS:
        raise ValueError(
            f'patterns={name!r} is unknown; choose "xor", "parity1" to '
            f'"parity{_MOST_PARITY_BITS}", or give (inputs, targets).'
        )
    inputs = np.array(list(np.ndindex(*[2] * bits)))
    return inputs, inputs.sum(axis=1, keepdims=True) % 2


def name_of_patterns(inputs: np.ndarray, targets: np.ndarray) -> str | None:
    """Return the name that stands for this table, if it has one."""
    bits = inputs.shape[1]
    if bits > _MOST_PARITY_BITS or len(inputs) != 2**bits:
        return None
    name = "xor" if bits == 2 else f"parity{bits}"
    return name if all(map(np.array_equal, named_patterns(name), (inputs, targets))) else None


def stored_examples(runs: xr.Dataset) -> dict[str, Any]:
    """Return the `series` or `patterns` argument of simulated `runs`; neither for the tent map."""
    if not isinstance(runs, xr.Dataset):
        raise TypeError(f"Expected the Dataset of a simulation, not {type(runs).__name__}.")
    source = runs.attrs.get("source")
    if source == "simulate":
        return {}
    if source == "simulate_series" and "series" in runs:
        return {"series": _shared(runs["series"], "sample")}
    if source == "simulate_patterns" and "pattern_inputs" in runs and "pattern_targets" in runs:
        inputs = _shared(runs["pattern_inputs"], "pattern", "input_unit")
        return {"patterns": (inputs, _shared(runs["pattern_targets"], "pattern", "output_unit"))}
    raise ValueError(
        "This data does not say which network it comes from. Pass a result of simulate, "
        "simulate_series or simulate_patterns, with its attributes and its series or patterns."
    )


def _shared(array: xr.DataArray, *dims: str) -> np.ndarray:
    """Return the one table of all runs, which xarray's `where` and `concat` copy for each."""
    table = array.variable
    if copies := [dim for dim in table.dims if dim not in dims]:
        lowest, table = table.min(copies), table.max(copies)
        if not table.equals(lowest) or table.isnull().any():
            raise ValueError(f"The runs share no {array.name}; select runs of one study.")
    return table.set_dims(dims).values
