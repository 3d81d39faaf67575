"""Where runs end up: Hessian tests, spectra, curvature and lesions."""

from collections.abc import Sequence

import xarray as xr
from matplotlib.axes import Axes

from plateaux.analysis.geometry.hessians import mode_of
from plateaux.plots._chart import Chart, plot_estimates, plot_runs
from plateaux.plots._colours import Palette
from plateaux.plots._text import statistic_title, title
from plateaux.plots._traces import (
    Seeds,
    choose_axis,
    given_estimates,
    is_estimate,
    require_result,
    variable,
)
from plateaux.validate import as_names, require_dim, type_checked
from plateaux.variables import CLOCKS, with_seeds

_RATES = {
    "convergence_rate": "converged (of all runs)",
    "negative_diagonal_rate": "negative diagonal entry",
    "negative_eigenvalue_rate": "negative eigenvalue",
    "nonstationary_rate": "not stationary",
    "missed_rate": "missed by the diagonal test",
    "minimum_rate": "pass both tests",
}


@type_checked
def rates(
    result: xr.Dataset,
    names: str | Sequence[str] | None = None,
    *,
    along: str | None = None,
    hue: str | None = None,
    palette: Palette | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the shares of runs that converge and that fail each test, from `hessian_statistics`.

    Parameters
    ----------
    names
        The shares to draw. By default ``convergence_rate``, ``negative_diagonal_rate``,
        ``negative_eigenvalue_rate`` and ``nonstationary_rate``, as far as they vary `along` the
        axis.
    along
        The x axis: by default ``relative_tolerance``, ``hidden_size`` or another setting.
    hue, palette, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import plateaux as plx
    >>> result = plx.hessian_statistics([[-1e-3, 2.0], [0.1, 1.0]], tolerance=[1e-8, 1e-2])
    >>> print(plx.plots.rates(result).get_ylabel())
    share with a negative
    eigenvalue
    """
    always = "negative_eigenvalue_rate"
    require_result(result, always, "hessian_statistics")
    along = choose_axis(result[always], along, ("relative_tolerance", "hidden_size"))
    if names is None:
        dims = {along} & set(result[always].dims)
        names = [n for n in list(_RATES)[:4] if n in result and dims <= set(result[n].dims)]
    names = as_names(names)
    known = [name for name in _RATES if name in result]
    if not names or not set(names) <= set(known):
        raise ValueError(f"names={names} must be some of {known}.")
    quantities = {
        _RATES[name]: (require_result(result, name, "hessian_statistics"), name)
        for name in known
        if name in names
    }
    label = title(result[names[0]]) if len(names) == 1 else "share of runs"
    if len(names) > 1 and "convergence_rate" in result:
        label = "share of converged runs"
    scale = "log" if along == "relative_tolerance" and (result[along] > 0).all() else None
    chart = Chart(label, hue, palette, scale, percent=True, quantities=list(_RATES.values()))
    return plot_estimates(ax, quantities, along, chart)


@type_checked
def spectrum(
    result: xr.Dataset | xr.DataArray,
    *,
    seeds: Seeds = 5,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "symlog",
    ax: Axes | None = None,
) -> Axes:
    """Draw eigenvalues against their rank, on an axis that is logarithmic on both sides of 0.

    Parameters
    ----------
    result
        From `hessian` or `model_hessian`, for single runs,
        or an `estimate` of its ``hessian_eigenvalues``.
    seeds
        Of single runs, how many to show or a list of them.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> values = xr.DataArray([[-1e-4, 0.01, 2.0]], dims=("seed", "mode"))
    >>> plx.plots.spectrum(values).get_yscale()
    'symlog'
    """
    values = variable(result, "hessian_eigenvalues")
    mode = mode_of(values)
    require_dim(values, mode)
    label = title(values) if values.name else title("hessian_eigenvalues")
    chart = Chart(label, hue, palette, "linear", yscale, reference=0, curves=True, dots=True)
    ax = plot_runs(ax, result, with_seeds(values), mode, seeds, chart)
    ax.set_xlabel("rank of the eigenvalue, from the lowest")
    return ax


@type_checked
def curvature(
    result: xr.Dataset,
    highest: xr.Dataset | None = None,
    *,
    along: str | None = None,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "symlog",
    ax: Axes | None = None,
) -> Axes:
    """Draw the lowest and the highest eigenvalue through training, or against a setting.

    Parameters
    ----------
    result
        From `hessian_statistics`, which has both; or an `estimate` of ``min_eigenvalue``.
    highest
        With the latter, an `estimate` of ``max_eigenvalue``.
    along
        The dimension on the x axis: by default ``lag``, ``time`` or a setting.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> values = xr.DataArray([[[-0.1, 2.0], [0.1, 3.0]]], dims=("seed", "time", "mode"))
    >>> plx.plots.curvature(plx.hessian_statistics(values)).get_ylabel()
    'median Hessian eigenvalue'
    """
    names = ("min_eigenvalue", "max_eigenvalue")
    if is_estimate(result):
        quantities = given_estimates(dict(zip(map(title, names), (result, highest), strict=True)))
    else:
        maker = "hessian_statistics, or estimate of an eigenvalue"
        quantities = {title(name): (require_result(result, name, maker), name) for name in names}
    first = result[quantities[title(names[0])][1]]
    label = statistic_title(result, "Hessian eigenvalue")
    chart = Chart(label if len(quantities) > 1 else title(first), hue, palette, None, yscale)
    along = choose_axis(first, along, (*CLOCKS, "hidden_size"))
    return plot_estimates(ax, quantities, along, chart._replace(reference=0))


@type_checked
def stationarity(
    result: xr.Dataset,
    *,
    along: str | None = None,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str = "log",
    ax: Axes | None = None,
) -> Axes:
    """Draw the distance from a stationary point through training, or against a setting.

    Parameters
    ----------
    result
        From `hessian_statistics`. Below the line a run counts as stationary.
    along
        The dimension on the x axis: by default ``lag``, ``time`` or a setting.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import plateaux as plx
    >>> runs = plx.simulate_patterns("xor", seeds=4, hidden_size=[3, 4])
    >>> print(plx.plots.stationarity(plx.hessian_statistics(plx.hessian(runs))).get_ylabel())
    median Newton step ÷
    weights
    """
    name = "newton_distance"
    require_result(result, name, "hessian_statistics")
    along = choose_axis(result[name], along, (*CLOCKS, "hidden_size"))
    chart = Chart(statistic_title(result, title(name)), hue, palette, None, yscale)
    chart = chart._replace(reference=result.attrs.get("stationary_within"))
    return plot_estimates(ax, {"": (result, name)}, along, chart)


@type_checked
def lesion(
    result: xr.Dataset,
    intact: xr.Dataset | None = None,
    *,
    along: str | None = None,
    hue: str | None = None,
    palette: Palette | None = None,
    yscale: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the loss after damage against its size, the unit removed, or a setting.

    Parameters
    ----------
    result
        An `estimate` of ``lesion_loss``. Average random lesions within each run first, as in
        ``estimate(damage["lesion_loss"].mean("lesion"), "median")``.
    intact
        An `estimate` of ``intact_loss``, to draw beside it.
    along
        The dimension on the x axis: by default ``fraction``, ``lesion`` or a setting.
    hue, palette, yscale, ax
        As for all `plateaux.plots`.

    Examples
    --------
    >>> import xarray as xr, plateaux as plx
    >>> loss = xr.DataArray([[0.1, 0.2], [0.1, 0.3]], {"seed": [0, 1], "fraction": [0.1, 0.5]})
    >>> plx.plots.lesion(plx.estimate(loss)).get_xlabel()
    'share of connections removed'
    """
    given_estimates({"damaged": result, "intact": intact})
    along = choose_axis(result["estimate"], along, ("fraction", "lesion"))
    label = title(result["estimate"])
    if along in result.dims and result["estimate"].notnull().any():
        result = result.dropna(along, how="all", subset=["estimate"])  # units of larger networks
    if intact is not None:
        label = statistic_title(result, "loss")
        if along not in intact.coords:
            intact = intact.expand_dims({along: result[along].values.ravel()})
    quantities = given_estimates({"after the lesion": result, "intact": intact})
    return plot_estimates(ax, quantities, along, Chart(label, hue, palette, None, yscale))
