"""Times to learn: their distribution, and how they move with a setting."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.wording import describe
from plateaux.plots._axes import as_factor, explain, finite
from plateaux.plots._chart import Chart, draw, plot_estimates
from plateaux.plots._colours import Key, Looks, Palette
from plateaux.plots._legend import interval_text, symbol
from plateaux.plots._text import title
from plateaux.plots._theme import canvas
from plateaux.plots._traces import Trace, conditions, estimates, require_result, single_runs
from plateaux.validate import type_checked

NOT_REACHED = "not reached by then"

_MOST_EXPONENTS = 6
_FORMS = {
    "power": "exponent {}",
    "curved": "drifting exponent {}",
    "optimum": "no power law: an optimum",
    "logarithm": "no power law: a logarithm",
    "shares": "no power law: the share that learns varies",
}


@type_checked
def survival(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    xscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the fraction of runs that have learned over time, from `survival`, with its band.

    Parameters
    ----------
    hue, palette, xscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import plateaux as plx
    >>> plx.plots.survival(plx.survival(plx.event_times([300, 450, 500]))).get_ylabel()
    'fraction learned'
    """
    name = "fraction_learned"
    require_result(result, name, "survival")
    traces = [_while_watched(trace) for trace in estimates({"": (result, name)}, "time")]
    if gap := result["time"].attrs.get("largest_gap"):
        traces = [_between_records(trace, gap) for trace in traces]
    rises = finite(*(t.x[1:][np.diff(t.value) > 0] for t in traces))
    end = float(result["time"].max())
    early = (rises > 0).any() and result["time"].min() >= 0 and rises[rises > 0].min() < end / 15
    if (xscale := xscale or ("log" if early else "linear")) == "log" and end > 0:
        traces = [_from(trace, rises[rises > 0].min(initial=end) / 1.5) for trace in traces]
    chart = Chart(title(result[name]), hue, palette, xscale, percent=True, steps=True, curves=True)
    with canvas(ax) as ax:
        draw(ax, traces, result["time"], chart, interval_text([(result, name)]))
        if result[name].max() == 0:
            explain(ax, "no run learned")
    return ax


def _while_watched(trace: Trace) -> Trace:
    """End a step function at its last value, which must not be held beyond the runs' horizon."""
    end = np.flatnonzero(~np.isnan(trace.value)).max(initial=0) + 1
    return Trace(trace.labels, *(array[:end] for array in trace[1:]))


def _between_records(trace: Trace, gap: float) -> Trace:
    """Raise each upper limit up to `gap` sooner, since runs learn between two records."""
    x, value, lower, upper, bound = (array.repeat(2) for array in trace[1:])
    x = x.astype(float)[:-1]
    x[1::2] = np.maximum(trace.x[:-1], trace.x[1:] - gap)  # a further step before each time
    return Trace(trace.labels, x, value[:-1], lower[:-1], upper[1:], bound[:-1])


def _from(trace: Trace, start: float) -> Trace:
    """Begin a step function at `start`, since a logarithmic axis has no 0."""
    first = max(0, int(np.searchsorted(trace.x, start, side="right")) - 1)
    x, *rest = (array[first:] for array in trace[1:])
    return Trace(trace.labels, np.maximum(x, start), *rest)


@type_checked
def scaling(
    result: xr.Dataset,
    summary: xr.Dataset | None = None,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the power law that `scaling` fitted, on logarithmic axes, with its exponent.

    Parameters
    ----------
    result
        From `scaling`.
    summary
        From `summarize` of the same times, to show the medians that the line should pass through.
    hue, palette, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> rate = xr.DataArray([0.1, 0.2, 0.4], {"rate": [0.1, 0.2, 0.4]})
    >>> times = plx.event_times(rate**-2 * xr.DataArray([8, 9, 11, 14], dims="seed"))
    >>> plx.plots.scaling(plx.scaling(times, "rate"), plx.summarize(times)).get_xlabel()
    'rate'
    """
    fitted = require_result(result, "exponent", "scaling", "fitted_time")["fitted_time"]
    by = str(result.attrs.get("by") or (set(fitted.dims) - set(result["exponent"].dims)).pop())
    lines = single_runs(fitted, by, None)
    points, interval = lines, ""
    if summary is not None:
        medians = (require_result(summary, "median_time", "summarize"), "median_time")
        points, interval = estimates({"": medians}, by), interval_text([medians])
    label = title("median_time").replace("(steps)", f"({result.attrs.get('time_unit', 'step')}s)")
    chart = Chart(label, hue, palette, "log", "log", joined=False)._replace(
        include=finite(*(line.value for line in lines)).tolist(), bound_text=NOT_REACHED
    )
    looks = Looks([trace.labels for trace in points], hue, palette)
    named = result["exponent"].size <= _MOST_EXPONENTS
    keys = _exponents(result, looks) if named else [symbol("fitted power law", linestyle="-")]
    with canvas(ax) as ax:
        draw(ax, points, result[by], chart._replace(keys=keys, named=named), interval)
        for line in lines:
            look = looks(line.labels)
            ax.plot(line.x, line.value, color=look.color, linestyle=look.linestyle, linewidth=1.1)
    return ax


def _exponents(result: xr.Dataset, looks: Looks) -> list[Key]:
    keys, fits = [], result.drop_vars("n_runs", errors="ignore")
    for labels, position in conditions(result["exponent"], []):
        fit = fits.isel(position)
        form = str(fit["form"].values) if "form" in fit else "power"
        text = _FORMS[form].format(describe(fit, "exponent"))
        name = looks.name(labels)
        keys.append(symbol(f"{name}: {text}" if name else text, **looks(labels)._asdict()))
    return keys


@type_checked
def threshold_sensitivity(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw how the median time, or the speed-up, moves with the threshold that defines learning.

    Parameters
    ----------
    result
        From `summarize` or `compare`, of critical times for a list of thresholds.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> loss = xr.DataArray([[9, 4, 1], [9, 2, 1]], {"seed": [0, 1], "time": [10, 20, 30]})
    >>> times = plx.critical_time(loss, threshold=[5, 3])
    >>> plx.plots.threshold_sensitivity(plx.summarize(times)).get_xlabel()
    'threshold'
    """
    compared = isinstance(result, xr.Dataset) and "speedup" in result
    name = "speedup" if compared else "median_time"
    require_result(result, name, "summarize or compare")
    chart = Chart(title(result[name]), hue, palette, None, yscale, bound_text=NOT_REACHED)
    if compared:
        chart = chart._replace(yscale=yscale or "log", reference=1, bound_text="only a bound")
    ax = plot_estimates(ax, {"": (result, name)}, "threshold", chart)
    if compared:
        as_factor(ax.yaxis)
    return ax
