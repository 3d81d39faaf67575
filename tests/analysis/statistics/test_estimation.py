from functools import partial

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import plateaux as plx
from plateaux import pieces
from plateaux.analysis.statistics.one_sample import bootstrap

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
    xr.testing.assert_allclose(plx.estimate(mixed, **options).transpose("r", ...), expected)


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


def test_the_limit_on_the_long_side_moves_as_by_johnson():
    values = np.array([1, 1.1, 1.3, 2, 9])
    t, error = stats.t.isf(0.025, 4), stats.sem(values)
    shift = stats.skew(values) * (2 * t**2 + 1) / (6 * np.sqrt(5))
    expected = values.mean() + error * np.array([-t, t + shift])
    np.testing.assert_allclose(plx.estimate(seeds(values))["estimate_ci"], expected)
    np.testing.assert_allclose(plx.estimate(seeds(-values))["estimate_ci"], -expected[::-1])


def test_a_quantile_is_interpolated_as_by_nyblom():
    n, q = 20, 0.3

    def position(chance):
        r = int(stats.binom.ppf(chance, n, q))
        before, after = stats.binom.cdf([r - 1, r], n, q)
        return r + 1 / (1 + r * (1 - q) * (after - chance) / ((n - r) * q * (chance - before)))

    limits = plx.estimate(seeds(np.arange(1, n + 1)), q)["estimate_ci"]
    np.testing.assert_allclose(limits, [position(0.025), position(0.975)])


def test_the_interquartile_mean_has_nearly_the_limits_of_tukey_and_mclaughlin():
    values = stats.norm.ppf((np.arange(400) + 0.5) / 400)
    error = np.std(np.clip(values, values[100], values[299]), ddof=1) / (0.5 * np.sqrt(400))
    limits = plx.estimate(seeds(values), "iqm")["estimate_ci"]
    np.testing.assert_allclose(limits, stats.t.interval(0.95, 199, 0, error), rtol=0.05)


def test_the_bootstrap_is_expanded_as_by_hesterberg():
    """Replicates that are exponential have a short side and a long one."""
    replicates = stats.expon.ppf((np.arange(100_000) + 0.5) / 100_000)[None]
    found = bootstrap.interval(np.ones(1), replicates, np.array([20]), 0.05)
    t = stats.t.isf(0.025, 19) * np.sqrt(20 / 19)
    expected = [1 - t, stats.expon.isf(stats.norm.sf(t))]
    np.testing.assert_allclose([found.lower[0], found.upper[0]], expected, rtol=1e-3)


def test_independent_points_of_a_band_get_sidaks_level():
    data = xr.DataArray(np.random.default_rng(0).normal(size=(500, 3)), dims=("seed", "time"))
    band = plx.estimate(data[:, [0, 1, 2] * 5], method="t", band="simultaneous", n_resamples=20_000)
    each = plx.estimate(data, method="t", confidence_level=0.95 ** (1 / 3))
    np.testing.assert_allclose(band["estimate_ci"][:3], each["estimate_ci"], rtol=0.04)


@pytest.mark.parametrize("n", [3, 5, 12, 30])
@pytest.mark.parametrize("statistic", ["mean", "band", np.std])
def test_few_skewed_seeds_get_their_true_level_or_no_interval(statistic, n):
    data = xr.DataArray(
        np.random.default_rng(n).lognormal(0, 1.2, (300, 10, n)), dims=("study", "time", "seed")
    )
    truth, options = np.exp(0.72), {"n_resamples": 100}
    if callable(statistic):
        truth *= np.sqrt(np.exp(1.44) - 1)
        with pytest.warns(UserWarning, match="no interval"):
            result = plx.estimate(data[:, :1], statistic, **options)
    else:
        result = plx.estimate(
            data, band="simultaneous" if statistic == "band" else "pointwise", **options
        )
    holds = (result["estimate_ci"][..., 0] <= truth) & (truth <= result["estimate_ci"][..., 1])
    holds = holds.all("time") if statistic == "band" else holds
    assert holds.mean() > result["estimate_confidence"].mean() - 0.02


def test_the_level_is_lowered_only_where_skew_cannot_be_ruled_out():
    few, many = seeds([1.0, 2, 3]), seeds(np.arange(40.0))
    assert plx.estimate(few)["estimate_confidence"] == pytest.approx(0.95 - 8 / 27)
    assert plx.estimate(few, method="t")["estimate_confidence"] == 0.95
    assert plx.estimate(many[:15])["estimate_confidence"] == 0.95
    skewed = plx.estimate(np.exp(many / 3))["estimate_confidence"]
    assert skewed == pytest.approx(0.95 - 1.5 * 0.05**0.3 / np.sqrt(43))
    assert np.isfinite(plx.estimate(many, TRIMMED)["estimate_ci"]).all()


def test_one_seed_has_an_interquartile_mean_and_no_bootstrap_limits():
    result = plx.estimate(xr.DataArray([2.0], dims="seed"), "iqm", method="bootstrap")
    assert result["estimate"] == 2 and result["estimate_ci"].values.tolist() == [-np.inf, np.inf]
