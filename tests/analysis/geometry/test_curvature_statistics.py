import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux import pieces
from plateaux.analysis.geometry.curvature import curvature_overview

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


def test_the_condition_number_counts_negative_eigenvalues():
    spectra = [[-8, 1, 2], [-0.25, 1, 2], [-1e-12, 1, 2]]
    results = [plx.hessian_statistics([one], n_parameters=3) for one in spectra]
    assert [result["condition_number"] for result in results] == [8, 8, 2]


@pytest.mark.parametrize("size", [None, 79_000])
def test_a_partial_spectrum_gives_only_what_it_can(size):
    result = plx.hessian_statistics([[-3, -2, -1, 10, 20, 30]], n_parameters=size)
    assert (result["min_eigenvalue"], result["negative_eigenvalue_rate"]) == (-3, 1)
    assert not {"n_negative", "n_flat", "condition_number"} & set(result)
    assert result.get("n_parameters") == size


def test_a_minimum_needs_both_tests_and_an_eigenvalue_beyond_its_error():
    ends = xr.Dataset(
        {
            "min_eigenvalue": ("seed", [-1e-6, -1e-6, 0.1, 0.1, -1]),
            "eigenvalue_uncertainty": ("seed", [1e-5, 1e-7, 0, 0, 0]),
            "max_eigenvalue": ("seed", [1, 1, 1, 1, 1]),
            "newton_distance": ("seed", [0, 0, 1e-4, 0.02, 0.3]),
        }
    )
    names = ["negative_eigenvalue_rate", "nonstationary_rate", "minimum_rate", "newton_distance"]
    strict, loose = (plx.hessian_statistics(ends, stationary_within=x) for x in (1e-3, 0.1))
    assert [strict[name] for name in names] == [0.4, 0.4, 0.4, 1e-4]
    assert [loose[name] for name in names] == [0.4, 0.2, 0.6, 1e-4]


def test_simulated_runs_that_still_fall_are_not_stationary():
    options = {"seeds": 3, "hidden_size": 2, "record_every": 10**5}
    runs = plx.simulate_patterns("xor", **options)
    curvature = plx.hessian(runs, matrix=True).where(runs["converged"], drop=True)
    stopped = plx.hessian_statistics(curvature)
    assert (stopped["negative_eigenvalue_rate"], stopped["minimum_rate"]) == (0, 0)
    # The step lies between those that the stiffest and the softest curvature would give.
    length = np.sqrt((runs["final_weights"] ** 2).sum("parameter"))
    curvatures = curvature["gradient_norm"] / (curvature["newton_distance"] * length)
    assert (
        (curvature["min_eigenvalue"] < curvatures) & (curvatures < curvature["max_eigenvalue"])
    ).all()
    decayed = plx.simulate_patterns(
        "xor", steps=10**5, weight_decay=2e-4, stop_below=None, **options
    )
    assert plx.hessian_statistics(plx.hessian(decayed))["minimum_rate"] == 1


def test_runs_are_judged_by_their_own_last_hessian_whatever_a_condition_is_called():
    recorders = [plx.Recorder(record_every=1, seed=i, conditions={"mode": "a"}) for i in range(3)]
    for recorder, losses in zip(recorders, ([1, 1], [1, 1, 1, 1, 1], [1, 1, NAN]), strict=True):
        for step, loss in enumerate(losses, 1):
            recorder.step(loss)
            if step % 2 == 0:
                spectrum = xr.DataArray([step - 3, step], dims="mode")
                recorder.log(hessian_eigenvalues=spectrum, n_parameters=2)
    course = plx.hessian_statistics(recorders).squeeze("mode")
    assert course["negative_eigenvalue_rate"].to_series().to_dict() == {2: 1, 4: 0}
    last = curvature_overview(plx.combine(recorders), 0.95).squeeze("mode")
    assert [last[name] for name in ("max_eigenvalue", "n_used", "n_diverged")] == [3, 2, 1]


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
