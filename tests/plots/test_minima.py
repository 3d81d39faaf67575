import numpy as np
import pytest
import xarray as xr
from plot_checks import axes, colours, curves, legend, marks

import plateaux as plx
from plateaux import plots

SIZES = {"hidden_size": [2, 3], "seed": range(4)}
SPECTRA = xr.Dataset(
    {
        "hessian_eigenvalues": (
            [*SIZES, "mode"],
            [[[0.1, 1, np.nan]] * 4, [[-1e-3, 0.1, 2]] * 3 + [[1e-3, 0.1, 2]]],
        ),
        "min_diagonal": ([*SIZES], [[1] * 4, [-1e-4, 1, 1, 1]]),
        "converged": ([*SIZES], [[True, True, False, False], [True] * 4]),
    },
    SIZES,
)


def test_rates_are_drawn_against_hidden_size():
    ax = plots.rates(plx.hessian_statistics(SPECTRA), ax=axes())
    assert marks(ax, "o") == [[2, 0.5], [3, 1]]
    assert marks(ax, "s") == [[2, 0], [3, 0.25]]
    assert marks(ax, "D") == [[2, 0], [3, 0.75]]


def test_against_tolerance_convergence_is_left_out_and_each_test_keeps_its_colour():
    by_size = plots.rates(plx.hessian_statistics(SPECTRA), ax=axes())
    result = plx.hessian_statistics(SPECTRA.sel(hidden_size=3), tolerance=[1e-8, 1e-4, 1e-2])
    ax = plots.rates(result, ax=axes())
    assert legend(ax)[:2] == ["negative diagonal entry", "negative eigenvalue"]
    assert marks(ax, "D") == [[1e-8, 0.75], [1e-4, 0.75], [1e-2, 0]]
    assert all(colours(ax)[name] == colours(by_size)[name] for name in legend(ax)[:2])


def test_an_unknown_rate_is_refused():
    with pytest.raises(ValueError, match="negative_diagonal_rate"):
        plots.rates(plx.hessian_statistics(SPECTRA), "diagonal")


def test_a_spectrum_shows_negative_eigenvalues():
    ax = plots.spectrum(SPECTRA.sel(hidden_size=3), seeds=1, ax=axes())
    assert curves(ax)[0].get_ydata().tolist() == [-1e-3, 0.1, 2]
    assert ax.get_yscale() == "symlog" and ax.get_ylim()[0] < -1e-3


def test_curvature_shows_both_extremes():
    ax = plots.curvature(plx.hessian_statistics(SPECTRA), ax=axes())
    assert marks(ax, "o") == [[2, 0.1], [3, -1e-3]]
    assert marks(ax, "s") == [[2, 1], [3, 2]]


def test_lesions_leave_out_units_that_the_networks_lack():
    loss = xr.DataArray([[0.2, 0.3, np.nan]] * 4, {"seed": range(4), "lesion": ["a", "b", "c"]})
    ax = plots.lesion(plx.estimate(loss), plx.estimate(loss.min("lesion") / 2), ax=axes())
    np.testing.assert_allclose(marks(ax, "o"), [[-0.06, 0.2], [0.94, 0.3]])
    np.testing.assert_allclose(marks(ax, "s"), [[0.06, 0.1], [1.06, 0.1]])
