"""Put runs on the time since their own transitions."""

import numpy as np
import xarray as xr

from plateaux.analysis._rows import as_curves, in_time_order
from plateaux.analysis.events.matching import at_runs_of, selected_like
from plateaux.analysis.events.times import as_times
from plateaux.pieces import by_pieces
from plateaux.validate import require_dims, type_checked
from plateaux.variables import Labelled, labelled, on_time

MOST_LAGS = 10_000_000


@type_checked
def align(
    data: Labelled,
    times: xr.Dataset | xr.DataArray,
    *,
    before: float | None = None,
    after: float | None = None,
    step: float | None = None,
) -> Labelled:
    """Put `data` on ``lag``, the time since each run's own critical time.

    An average over aligned runs keeps the sharp transition that an average over time smooths away.

    Parameters
    ----------
    data
        A variable over ``time``, or a dataset, whose other variables stay as they are. Lazy data
        is read in pieces; `before` and `after` keep the result small.
    times
        The result of `critical_time` or `event_times`, or an array of times, for at least the
        runs of `data`. A condition that is selected in either is selected in both.
    before, after
        How far the lags reach on each side of 0. By default they cover every record.
    step
        The spacing of the lags, by default that of the records.

    Returns
    -------
    xarray.DataArray or xarray.Dataset
        `data` with ``lag`` for ``time``, and ``critical_time`` as a coordinate. A lag between two
        records is interpolated linearly; one outside a run is NaN. A run without a finite critical
        time keeps its place and is NaN throughout.

    Examples
    --------
    >>> loss = xr.DataArray([[9, 1, 1], [8, 8, 2]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> aligned = align(loss, xr.DataArray([20, 30], {"seed": [0, 1]}))
    >>> aligned.sel(lag=[-10, 0]).values.tolist()
    [[9.0, 1.0], [8.0, 2.0]]
    """
    if isinstance(data, xr.DataArray):
        data = on_time(data)
    origin = as_times(times)["critical_time"].compute()
    require_dims(origin)
    data = selected_like(in_time_order(data), origin)
    origin = at_runs_of(origin, data).reset_coords(drop=True)
    origin = origin.transpose(..., *(dim for dim in data.dims if dim in origin.dims))
    lags = _lags(data["time"].values.astype(float, copy=False), origin.values, before, after, step)
    if isinstance(data, xr.DataArray):
        return labelled(_shifted(data, origin, lags))
    clocks = {"time", "weights_time"} & set(data.dims)
    curves = {
        name: _shifted(on_time(array), origin, lags)
        for name, array in data.data_vars.items()
        if clocks & set(array.dims)
    }
    return labelled(data.drop_dims(clocks).assign(curves))


def _lags(
    time: np.ndarray,
    origin: np.ndarray,
    before: float | None,
    after: float | None,
    step: float | None,
) -> np.ndarray:
    for name, value in {"before": before, "after": after, "step": step}.items():
        if value is not None and not 0 <= value < np.inf:
            raise ValueError(f"{name}={value!r} must be a number of steps that is not negative.")
    if step == 0:
        raise ValueError("step=0 gives no lags; leave it out to use the spacing of the records.")
    origin = origin[np.isfinite(origin)]
    if before is None:
        before = origin.max(initial=time[0]) - time[0]
    if after is None:
        after = time[-1] - origin.min(initial=time[-1])
    if step is None:
        # Logarithmic steps would otherwise ask for far more lags than there are records.
        gaps = np.diff(time) if len(time) > 1 else np.ones(1)
        gaps.partition(len(gaps) // 2)
        usual = gaps[len(gaps) // 2]
        covered = min(before + after, 2 * (time[-1] - time[0]))
        step = usual * max(1, np.ceil(covered / usual / (8 * len(time))))
    if (before + after) / step > MOST_LAGS:
        raise ValueError(
            f"That makes over {MOST_LAGS:,} lags; raise step or lower before and after."
        )
    step = int(step) if float(step).is_integer() else float(step)
    lags = np.arange(-int(before / step + 1e-9), int(after / step + 1e-9) + 1, dtype=type(step))
    lags *= step
    return lags


def _shifted(array: xr.DataArray, origin: xr.DataArray, lags: np.ndarray) -> xr.DataArray:
    array = as_curves(array, "")
    time = array["time"].values.astype(float, copy=False)

    def one_run(values: np.ndarray, start: float) -> np.ndarray:
        logged = np.isfinite(values)
        if not (np.isfinite(start) and logged.any()):
            return np.full(len(lags), np.nan)
        kept = slice(None) if logged.all() else logged  # a slice copies nothing
        return np.interp(start + lags, time[kept], values[kept], left=np.nan, right=np.nan)

    def on_piece(piece: xr.Dataset) -> xr.Dataset:
        return xr.apply_ufunc(
            one_run,
            piece["values"],
            piece["origin"],
            input_core_dims=[["time"], []],
            output_core_dims=[["lag"]],
            output_dtypes=[np.result_type(array.dtype, np.float32)],
            vectorize=True,
        ).to_dataset(name="values")

    pair = xr.Dataset({"values": array, "origin": origin})
    result = by_pieces(on_piece, pair, whole=["time"])["values"]
    order = ["lag" if dim == "time" else dim for dim in array.dims]
    result = result.transpose(..., *order).assign_coords(lag=lags, critical_time=origin)
    result.name, result.attrs = array.name, dict(array.attrs)
    return result
