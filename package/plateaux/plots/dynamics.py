"""How the weights move through the transition: coherence, step size and displacement."""

import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.events.coherence_peaks import window_name
from plateaux.plots._chart import Chart, plot_estimates
from plateaux.plots._colours import Palette
from plateaux.plots._text import statistic_title, title
from plateaux.plots._traces import choose_axis, given_estimates
from plateaux.validate import type_checked
from plateaux.variables import CLOCKS


@type_checked
def coherence(
    result: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "linear",
    ax: Axes | None = None,
) -> Axes:
    """Draw the coherence through the critical time, a colour for each window.

    Parameters
    ----------
    result
        An `estimate` of the coherence along ``lag`` (see `align`) or ``time``. Each value stands
        at the end of its window, so the peak of a long window comes late.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> values = xr.DataArray([[0.1, 0.6], [0.2, 0.5]], {"seed": [0, 1], "lag": [-500, 0]})
    >>> plx.plots.coherence(plx.estimate(values, "median")).get_xlabel()
    'steps since the critical time'
    """
    quantities = given_estimates({"": result})
    window = window_name(result)
    hue = hue or (window if result.sizes.get(window, 1) > 1 else None)
    chart = Chart(title(result["estimate"]), hue, palette, None, yscale, include=[0])
    return plot_estimates(ax, quantities, choose_axis(result["estimate"], None, CLOCKS), chart)


@type_checked
def coherence_peak(
    peak: xr.Dataset,
    plateau: xr.Dataset | None = None,
    ceiling: xr.Dataset | None = None,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "log",
    ax: Axes | None = None,
) -> Axes:
    """Draw the peak coherence against the window T, beside the plateau's and the noise ceiling.

    Parameters
    ----------
    peak, plateau, ceiling
        An `estimate` each of ``peak_coherence``, ``plateau_coherence`` and ``noise_ceiling``,
        from `coherence_peak`.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> peaks = xr.DataArray([[0.2, 0.1], [0.3, 0.1]], {"seed": [0, 1], "window": [100, 500]})
    >>> plx.plots.coherence_peak(plx.estimate(peaks, "median")).get_xlabel()
    'window T (steps)'
    """
    quantities = given_estimates({"peak": peak, "plateau": plateau, "noise ceiling": ceiling})
    subject = "coherence" if len(quantities) > 1 else "peak coherence"
    chart = Chart(statistic_title(peak, subject), hue, palette, "log", yscale)
    return plot_estimates(ax, quantities, window_name(peak), chart)


@type_checked
def step_and_displacement(
    step_size: xr.Dataset,
    displacement: xr.Dataset,
    *,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "log",
    ax: Axes | None = None,
) -> Axes:
    """Draw the size of single steps beside the net displacement that a step makes.

    Parameters
    ----------
    step_size, displacement
        An `estimate` of each, along ``lag`` (see `align`) or ``time``.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> steps = xr.DataArray([[3, 2], [4, 2]], {"seed": [0, 1], "lag": [-500, 0]})
    >>> plx.plots.step_and_displacement(plx.estimate(steps), plx.estimate(steps / 10)).get_ylabel()
    'mean length per step'
    """
    results = {title("step_size"): step_size, title("displacement"): displacement}
    quantities = given_estimates(results)
    chart = Chart(statistic_title(step_size, "length per step"), hue, palette, None, yscale)
    return plot_estimates(ax, quantities, choose_axis(step_size["estimate"], None, CLOCKS), chart)
