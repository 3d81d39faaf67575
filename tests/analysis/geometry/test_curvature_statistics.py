import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux import pieces

NAN = np.nan


@pytest.fixture
def curvature():
    """A minimum, a hidden saddle, a plain saddle; then unconverged, diverged and missing runs."""
    spectra = [[0, 1, 4, NAN], [-1e-5, 1, 2, NAN], [-1, -0.5, 8, NAN], [-9, 1, 2, NAN]]
    return xr.Dataset(
        {
            "hessian_eigenvalues": (("seed", "mode"), spectra + [[NAN] * 4] * 2),
            "min_diagonal": ("seed", [0.1, 0.1, -0.2, -3, NAN, NAN]),
            "converged": ("seed", [True, True, True, False, False, False]),
            "n_parameters": 3,
            "n_data": 12,
        },
        {"last_time": ("seed", [9, 9, 9, 9, 2, NAN])},
    )


def test_shares_and_spectra_are_taken_among_converged_runs(curvature):
    result = plx.hessian_statistics(curvature)
    expected = {
        "convergence_rate": 3 / 5,
        "negative_diagonal_rate": 1 / 3,
        "negative_eigenvalue_rate": 2 / 3,
        "missed_rate": 1 / 2,
        "min_eigenvalue": -1e-5,
        "max_eigenvalue": 4,
        "relative_min_eigenvalue": -5e-6,
        "n_negative": 1,
        "n_flat": 0,
        "condition_number": 16,
        "data_per_parameter": 4,
        "n_runs": 5,
        "n_used": 3,
        "n_diverged": 1,
        "n_missing": 1,
    }
    assert {name: result[name].item() for name in expected} == pytest.approx(expected)
    np.testing.assert_allclose(result["convergence_rate_ci"], stats.binomtest(3, 5).proportion_ci())


def test_a_list_of_tolerances_becomes_a_dimension(curvature):
    result = plx.hessian_statistics(curvature, tolerance=[1e-8, 1e-4, 0.5])
    np.testing.assert_allclose(result["negative_eigenvalue_rate"], [2 / 3, 1 / 3, 0])
    np.testing.assert_array_equal(result["missed_rate"], [0.5, 0, NAN])
    assert result["convergence_rate"].dims == ()
    alone = plx.hessian_statistics(curvature, tolerance=1e-4)
    xr.testing.assert_equal(result.sel(relative_tolerance=1e-4), alone)


def test_time_passes_through_in_any_order_and_in_pieces(curvature, monkeypatch):
    growth = xr.DataArray([1, 10, NAN], {"time": [1, 5, 20]})
    moving = curvature.assign(hessian_eigenvalues=curvature["hessian_eigenvalues"] * growth)
    moving.coords["diverged_at"] = "seed", [NAN, NAN, NAN, NAN, 2, NAN]
    monkeypatch.setattr(pieces, "PIECE_BYTES", 100)
    result = plx.hessian_statistics(moving.drop_vars("converged").transpose("mode", "time", ...))
    np.testing.assert_array_equal(result["max_eigenvalue"], [3, 30, NAN])
    assert result["n_diverged"].values.tolist() == [1, 1, 1]
    assert "convergence_rate" not in result


def test_spectra_from_elsewhere_need_no_order_or_names():
    listed = plx.hessian_statistics([[2, -1, 0.5], [3, 1]])
    labelled = xr.DataArray([[0.5, 1], [2, 3], [-1, NAN]], dims=("k", "seed"))
    xr.testing.assert_equal(listed, plx.hessian_statistics(labelled))
    assert (listed["negative_eigenvalue_rate"], listed["min_eigenvalue"]) == (0.5, 0)
    assert "negative_diagonal_rate" not in listed


@pytest.mark.parametrize("tolerance", [-1, [], [1e-8, 1e-8], NAN])
def test_bad_tolerances_are_refused(curvature, tolerance):
    with pytest.raises(ValueError, match="tolerance="):
        plx.hessian_statistics(curvature, tolerance=tolerance)


def test_other_data_is_refused(curvature):
    with pytest.raises(ValueError, match=r"hessian\(runs\)"):
        plx.hessian_statistics(curvature[["converged"]])
    with pytest.raises(ValueError, match="for each run"):
        plx.hessian_statistics([1.0, 2.0])
