from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux import pieces

INF, NAN = np.inf, np.nan
TRIMMED = partial(stats.trim_mean, proportiontocut=0.25)


def seeds(values):
    return xr.DataArray(values, dims="seed")


def curves(n, length=6):
    values = np.random.default_rng(n).lognormal(0, 0.5, (n, length))
    return xr.DataArray(values, {"seed": np.arange(n), "time": np.arange(length)}, name="loss")


@pytest.mark.parametrize(
    ("statistic", "twin"),
    [
        ("mean", np.mean),
        ("median", np.median),
        ("iqm", TRIMMED),
        (0.9, partial(np.quantile, q=0.9)),
        (np.std, np.std),
        (max, max),
    ],
)
def test_ragged_ends_use_the_values_that_are_there(statistic, twin):
    data = curves(13, 14)
    data = data.where(data["seed"] < data["time"])
    method = "bootstrap" if callable(statistic) else None
    result = plx.estimate(data, statistic, method=method, n_resamples=100)
    assert result["n_runs"].values.tolist() == list(range(14))
    expected = [NAN] + [twin(data.values[:n, n]) for n in range(1, 14)]
    np.testing.assert_allclose(result["estimate"], expected)
    assert result["estimate_ci"][1].values.tolist() == [-INF, INF]


def test_limits_are_those_of_scipy():
    data = curves(40)[:, 0]
    for result, expected in [
        (plx.estimate(data, method="t"), stats.ttest_1samp(data, 0).confidence_interval()),
        (
            plx.estimate(data, "quantile", q=0.3, method="exact"),
            stats.quantile_test(data, p=0.3).confidence_interval(),
        ),
        (
            plx.estimate(data > 1, "proportion", confidence_level=0.9),
            stats.binomtest(int((data > 1).sum()), 40).proportion_ci(0.9),
        ),
    ]:
        np.testing.assert_allclose(result["estimate_ci"], tuple(expected))


def test_skew_moves_only_the_limit_on_the_long_side_and_is_flagged():
    data = seeds([1, 1.1, 1.3, 2, 9])
    plain, default = plx.estimate(data, method="t"), plx.estimate(data)
    assert default["estimate_ci"][0] == plain["estimate_ci"][0]
    assert default["estimate_ci"][1] > plain["estimate_ci"][1]
    assert not default["reliable"]
    assert plx.estimate(seeds(np.arange(50.0)))["reliable"]


@pytest.mark.parametrize("n", [3, 10, 255, 300])
@pytest.mark.parametrize(("statistic", "twin"), [("mean", np.mean), ("iqm", TRIMMED)])
def test_the_quick_bootstraps_equal_plain_resampling(statistic, twin, n):
    data = curves(n, 15 if n == 10 else 3).round(1)
    data[0, 0] = NAN
    quick = plx.estimate(data, statistic, method="bootstrap", n_resamples=100)
    plain = plx.estimate(data, twin, method="bootstrap", n_resamples=100)
    np.testing.assert_allclose(quick["estimate_ci"], plain["estimate_ci"])


def test_infinite_values_count():
    data = seeds([*range(19), INF])
    assert plx.estimate(data)["estimate"] == INF
    for statistic in ("median", "iqm"):
        result = plx.estimate(data, statistic)
        assert result["estimate"] == 9.5 and np.isfinite(result["estimate_ci"]).all()
    for statistic, method in (("median", None), ("iqm", None), ("iqm", "bootstrap")):
        result = plx.estimate(seeds([1, 2, 3, INF, INF, INF, INF]), statistic, method=method)
        assert result["estimate"] == result["estimate_ci"][1] == INF
        assert result["estimate_ci"][0] < INF


def test_the_interquartile_mean_shrugs_off_an_outlier():
    near, far = (plx.estimate(seeds([*range(15), last]), "iqm") for last in (15, 1e9))
    xr.testing.assert_equal(near, far)


@pytest.mark.parametrize("statistic", ["mean", "iqm", "median"])
def test_a_simultaneous_band_pays_only_for_points_that_differ(statistic):
    def widening(data):
        bands = (plx.estimate(data, statistic, band=band) for band in ("simultaneous", "pointwise"))
        together, alone = (band["estimate_ci"].diff("ci_bound").mean() for band in bands)
        return together / alone

    data = curves(200, 50)
    assert widening(data[:, 0].drop_vars("time") + data["time"]) == pytest.approx(1, abs=0.08)
    assert 1.5 < widening(data) < 2


@pytest.mark.parametrize("options", [{"method": "bootstrap"}, {"band": "simultaneous"}])
def test_results_ignore_order_and_the_memory_budget(options, monkeypatch):
    data = xr.concat([curves(20), curves(20) ** 2], "r")
    expected = plx.estimate(data, **options)
    monkeypatch.setattr(pieces, "PIECE_BYTES", 2000)
    mixed = data.isel(seed=slice(None, None, -1)).transpose("time", "seed", "r").chunk()
    xr.testing.assert_allclose(plx.estimate(mixed, **options), expected, check_dim_order=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"statistic": "mode"}, "statistic='mode'"),
        ({"statistic": "quantile"}, "q=None"),
        ({"q": 0.5}, "goes with"),
        ({"statistic": "proportion"}, "true or false"),
        ({"statistic": np.sort}, "one number"),
        ({"method": "bca"}, "method='bca'"),
        ({"n_resamples": 1}, "n_resamples"),
        ({"band": "simultaneous", "along": "lag"}, "along='lag'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        plx.estimate(curves(5), **options)


def test_only_one_variable_of_numbers_is_taken():
    for data in (curves(3).to_dataset(), seeds(["a"]), [1, 2]):
        with pytest.raises(TypeError):
            plx.estimate(data)


@pytest.mark.parametrize("factor", [1e-200, 1e200])
@pytest.mark.parametrize("options", [{}, {"method": "bootstrap"}, {"band": "simultaneous"}])
@pytest.mark.parametrize("statistic", ["mean", "iqm"])
def test_the_values_of_a_diverging_loss_do_not_overflow(statistic, options, factor):
    data = xr.DataArray(np.random.default_rng(0).lognormal(size=(9, 3)), dims=("seed", "time"))
    plain, far = (plx.estimate(data * one, statistic, **options) for one in (1, factor))
    np.testing.assert_allclose(far["estimate_ci"] / factor, plain["estimate_ci"], rtol=1e-5)
