"""Coverage, width and false alarms of one cell, and the limits that it must keep."""

from typing import Any

import numpy as np
import xarray as xr

SHORTFALL, ALARMS, WIDEST = 0.02, 0.06, 2.5  # the most that a cell may have

Row = dict[str, Any]


def scored(
    name: str, value: Any, limits: Any, truth: Any, level: Any = 0.95, floor: Any = 0
) -> Row:
    """Score intervals. The ideal one is centred on the estimate, and as short as still holds."""
    lower, upper = limits
    hit = (lower <= truth + 1e-9) & (truth - 1e-9 <= upper)
    if not hit.size:
        return {"name": name, "stated": np.nan, "trials": 0, "rate": np.nan}
    stated, errors = np.mean(level), np.nan_to_num(np.abs(value - truth), nan=np.inf, posinf=np.inf)
    # A level that is stated for the worst shape may lie far below the one that this shape gets.
    reached = max(stated, min(hit.mean(), 0.95))
    ideal = max(2 * np.quantile(errors, reached, method="higher"), np.mean(floor))
    widths = (upper - lower)[np.isfinite(upper - lower)]
    width = np.median(widths) / ideal if widths.size and 1e-6 < ideal < np.inf else np.nan
    found = {"rate": hit.mean(), "width": width, "open": 1 - widths.size / hit.size}
    return {"name": name, "stated": stated, "trials": hit.size} | found


def interval(
    name: str, result: xr.Dataset, key: str, truth: Any, scale: Any = np.asarray, floor: Any = 0
) -> Row:
    value, level = (result[one].values.ravel() for one in (key, f"{key}_confidence"))
    limits = result[f"{key}_ci"].values.reshape(-1, 2).T
    made = ~np.isnan(limits[0])  # a baseline, or a study without usable runs, has no interval
    value, limits, truths = (
        scale(one[..., made]) for one in (value, limits, np.broadcast_to(truth, value.shape))
    )
    return scored(name, value, limits, truths, level[made], floor)


def alarms(name: str, p: Any, null: bool = True) -> Row:
    rate = np.mean(np.asarray(p) <= 0.05)
    return {"name": name, "alarms" if null else "power": rate, "trials": np.size(p)}


def excess(row: Row) -> float:
    """How far one of our cells is past its limit."""
    if row["name"].startswith("SciPy") or "power" in row or "named" in row:
        return -1
    if "alarms" in row:
        return row["alarms"] - ALARMS
    return row["stated"] - row["rate"] - SHORTFALL
