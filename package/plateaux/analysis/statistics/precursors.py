"""Which logged measures foretell the critical time, and how early."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from plateaux import formatting, pieces
from plateaux.analysis._rows import in_time_order
from plateaux.analysis.events.coherence_peaks import window_name
from plateaux.analysis.events.matching import at_runs_of, selected_like
from plateaux.analysis.events.times import Times, as_times, is_delay, time_unit
from plateaux.analysis.statistics.multiple_comparisons import holm
from plateaux.analysis.statistics.one_sample.kaplan_meier import KaplanMeier
from plateaux.analysis.statistics.ranks.concordance import harrells_c
from plateaux.analysis.statistics.results import Cells, Interval, error_rate, finished
from plateaux.analysis.statistics.sample import Sample, sample_of
from plateaux.validate import as_names, require_dim, type_checked

__all__ = ["precursors"]

_TIMES = 12  # on each of a linear and a logarithmic scale; every further one is a further test


@type_checked
def precursors(
    runs: xr.Dataset | xr.DataArray,
    times: Times,
    *,
    at: float | Sequence[float] | None = None,
    across: str | Sequence[str] = (),
    dim: str = "seed",
    confidence_level: float = 0.95,
) -> xr.Dataset:
    """Say how well each measure, at each time, orders the runs that have yet to learn.

    This is Harrell's concordance [1]_ at landmark times. Of the pairs of runs that are both still
    waiting, and of which one is known to learn first, it is the share in which that run has the
    higher value; equal values count half. At ½ the measure tells nothing, at 1 the highest runs
    learn first, and at 0 the lowest. Only what was logged by then is used. A measure may foretell
    learning without causing it.

    The test is Kendall's, with the variance over permutations of the measure. The limits are
    Wilson's, for the number of trials that would give the jackknife variance; that step is ours.

    Parameters
    ----------
    runs
        The curves. Each variable that has one number for each run and time is a measure.
    times
        When the same runs learn, on the clock of the curves. A condition that is selected in
        either is selected in both.
    at
        The times at which to look. By default up to 24 records before the last run learns.
    across
        Dimensions to pool. Runs are still compared only within one condition.
    dim
        The dimension of the runs.
    confidence_level
        The level of the intervals, and of the test behind ``foretold_from``.

    Returns
    -------
    xarray.Dataset
        Along ``measure`` and ``time``: ``concordance`` with ``_ci`` and ``_confidence`` (NaN if no
        pair has a known order), ``p_value``, ``adjusted_p_value`` (Holm, over all measures and
        times) and ``n_waiting``. Along ``measure``: ``foretold_from``, the first time at which the
        adjusted test rejects, and ``lead_time``, the median time that the waiting runs then have
        left. Both are NaN for a measure that foretells nothing.

    References
    ----------
    .. [1] Harrell, Califf, Pryor, Lee and Rosati (1982), "Evaluating the yield of medical tests",
       JAMA 247.

    Examples
    --------
    >>> import numpy as np, xarray as xr
    >>> import plateaux as plx
    >>> time = xr.DataArray(np.arange(100, 1100, 100), dims="seed")
    >>> norm = (xr.DataArray([10, 50], {"time": [10, 50]}) / time).rename("norm")
    >>> found = plx.precursors(norm, plx.event_times(time)).sel(measure="norm")
    >>> found["concordance"].values, float(found["foretold_from"]), float(found["lead_time"])
    (array([1., 1.]), 10.0, 540.0)
    """
    alpha = error_rate(confidence_level)
    require_dim(runs, "time")
    times = selected_like(as_times(times), runs)
    measures = _measures(runs, times)
    cells, sample = sample_of(times, *as_names(across), dim)
    sample = sample.reshape(len(sample.event), -1, times.sizes[dim])
    records = next(iter(measures.values()))["time"].values
    grid = _default_times(records, sample) if at is None else np.unique(np.asarray(at, float))
    if not grid.size or not np.isfinite(grid).all():
        raise ValueError(f"at={at!r} must be a finite time or a list of them.")

    waiting = sample.earliest[:, None] > grid[:, None, None]  # (cell, time, condition, seed)
    by_measure = []
    for curves in measures.values():
        values = _values_at(curves, cells, grid).reshape(waiting.shape)
        by_measure.append(harrells_c(np.where(waiting, values, np.nan), sample, alpha))
    value, lower, upper, p_value, n_waiting = np.stack(by_measure, axis=2)
    adjusted = holm(p_value.reshape(len(p_value), -1)).reshape(p_value.shape)
    results: dict[str, Interval | np.ndarray] = {
        "concordance": Interval(value, lower, upper, 1 - alpha, "Harrell's C with Wilson limits"),
        "p_value": p_value,
        "adjusted_p_value": adjusted,
        "n_waiting": n_waiting.astype(int),
        **_leads(adjusted <= alpha, grid, sample, waiting),
    }
    result = cells.dataset(results, {"measure": list(measures), "time": grid})
    return finished(result, "precursors", times, confidence_level)


def _measures(runs: xr.Dataset | xr.DataArray, times: xr.Dataset) -> dict[str, xr.DataArray]:
    """Return the curves by name, with their runs in the order of `times`."""
    if is_delay(times) or (time_unit(runs) or "step") != (time_unit(times) or "step"):
        raise ValueError("times must be on the clock of the curves, and count from its start.")
    if isinstance(runs, xr.DataArray):
        runs = runs.to_dataset(name=runs.name or "measure")
    runs = at_runs_of(runs, times["critical_time"])
    dims = {*times["critical_time"].dims, "time"}
    measures = {}
    for name, curves in in_time_order(runs).data_vars.items():
        if "time" not in curves.dims or curves.dtype.kind not in "biuf":
            continue
        if set(curves.dims) <= dims:
            measures[str(name)] = curves
        elif set(curves.dims) - dims == {along := window_name(curves)}:
            for window in curves[along].values.tolist():
                measures[f"{name}, window {formatting.value(window)}"] = curves.sel({along: window})
    if not measures:
        raise ValueError(
            f"No variable has one number for each run and time, along {sorted(map(str, dims))}; "
            "select the curves as the times were selected."
        )
    return measures


def _default_times(records: np.ndarray, sample: Sample) -> np.ndarray:
    last = np.max(sample.duration, where=sample.event, initial=-np.inf)
    early = records[: max(np.searchsorted(records, last), 1)].astype(float)
    if len(early) <= 2 * _TIMES:
        return early
    linear = np.linspace(early[0], early[-1], _TIMES)
    wanted = np.append(linear, np.geomspace(early[early > 0][0], early[-1], _TIMES))
    return np.unique(early[np.searchsorted(early, wanted).clip(max=len(early) - 1)])


def _values_at(curves: xr.DataArray, cells: Cells, grid: np.ndarray) -> np.ndarray:
    """Return each run's latest value at each time, as (cell, time, ...); NaN if there is none."""
    if curves.nbytes <= pieces.PIECE_BYTES:  # A file is then unpacked once, not for each time.
        curves = curves.compute()
    ends = np.searchsorted(curves["time"].values, grid, side="right")
    latest, at_times = np.full(cells.rows(cells.data.variable).shape, np.nan), []
    for start, end in zip([0, *ends[:-1]], ends, strict=True):
        if end > start:
            stretch = curves.variable.isel(time=slice(start, end)).transpose(..., "time")
            values = stretch.values[..., ::-1].astype(float)
            newest = np.take_along_axis(values, np.isnan(values).argmin(axis=-1)[..., None], -1)
            new = cells.rows(xr.Variable(stretch.dims[:-1], newest[..., 0]))
            latest = np.where(np.isnan(new), latest, new)
        at_times.append(latest)
    return np.stack(at_times, axis=1)


def _leads(
    clear: np.ndarray, grid: np.ndarray, sample: Sample, waiting: np.ndarray
) -> dict[str, np.ndarray]:
    """Return when each measure is first `clear`, and how long the waiting runs then have left."""
    first, ever = clear.argmax(axis=-1), clear.any(axis=-1)
    lead = np.full(first.shape, np.nan)
    cell, measure = np.nonzero(ever)
    if cell.size:
        left = sample.select(cell).without(~waiting[cell, first[cell, measure]])
        curves = KaplanMeier(left.reshape(len(cell), -1))
        lead[cell, measure] = curves.median() - grid[first[cell, measure]]
    return {"foretold_from": np.where(ever, grid[first], np.nan), "lead_time": lead}
