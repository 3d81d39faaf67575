import numpy as np
import pytest
import xarray as xr

from plateaux import event_times
from plateaux.studies import findings
from plateaux.studies import order_claims as claims
from plateaux.studies.ensemble import Ensemble

SEEDS = 40


@pytest.fixture
def times(scatter):
    def with_medians(spread=0.05, **medians):
        arms = [1000 * median * scatter(SEEDS, spread) for median in medians.values()]
        time = xr.concat(arms, xr.DataArray(list(medians), dims="input_type"))
        return event_times(time.clip(max=1e6), time < 1e6).assign_coords(r=1.9)

    return with_medians


@pytest.mark.parametrize(
    ("uniform", "verdict"),
    # An input that never learns gives no factor, so nothing says "much".
    [(6, "supported"), (1e9, "inconclusive"), (1.2, "not supported"), (2, "inconclusive")],
)
def test_tent_is_faster(times, uniform, verdict):
    assert claims.tent_is_faster(times(tent=1, uniform=uniform)).verdict == verdict


@pytest.mark.parametrize(
    ("shuffled", "backwards", "verdict"),
    [
        (8, 8, "supported"),
        (1.1, 8, "not supported"),
        (8, 1, "not supported"),
        (3, 8, "inconclusive"),
    ],
)
def test_order_is_the_cause(times, shuffled, backwards, verdict):
    data = times(tent=1, shuffled=shuffled, reversed=backwards, uniform=9)
    assert claims.order_is_the_cause(data).verdict == verdict


def test_the_share_of_order_is_that_of_the_logarithm(times):
    share = claims.order_share(times(tent=1, shuffled=2, uniform=16))
    lower, upper = share["estimate_ci"].values
    assert 0.2 < lower < 0.25 < upper < 0.3


def test_no_speed_up_has_no_share(times):
    share = claims.order_share(times(tent=1, shuffled=2, uniform=1))
    assert share["estimate_ci"].values.tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize(
    ("shuffled", "opening"),
    [
        (8, "At r = 1.9 the speed-up is mostly order"),
        (1.1, "At r = 1.9 the speed-up is mostly density"),
        (3, "Tent input"),
    ],
)
def test_the_cause_is_named_only_if_it_is_shown(times, shuffled, opening):
    sentence = findings.order_or_density(times(tent=1, shuffled=shuffled, uniform=9))
    assert sentence.startswith(opening)


@pytest.mark.parametrize(
    ("left", "verdict", "opening"),
    [
        (1, "supported", "The effect of order fades"),
        (5, "not supported", "The effect of order does not vanish"),
        (5**0.2, "inconclusive", "The speed-up"),
    ],
)
def test_order_effect_vanishes(times, left, verdict, opening):
    rates = xr.DataArray([0.005, 0.025, 0.05], dims="learning_rate")
    data = xr.concat([times(tent=1, shuffled=factor) for factor in (left, 5, 5)], rates)
    assert claims.order_effect_vanishes(data).verdict == verdict
    assert findings.order_by_rate(data).startswith(opening)


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [(3, "supported"), (0.3, "supported"), (1, "not supported"), (1.25, "inconclusive")],
)
def test_cosines_differ(times, scatter, factor, verdict):
    critical = times(tent=10, uniform=50)
    time = xr.DataArray(np.arange(1, 61) * 1000, dims="time")
    middle = xr.concat([0.1 * f * scatter(SEEDS) for f in (factor, 1)], critical["input_type"])
    # What a run does once it has learned is no evidence.
    middle = middle.where(time < critical["critical_time"], 0.9).assign_coords(time=time)
    counts = xr.concat([middle, 1 - middle], xr.DataArray([0.25, 0.75], dims="cosine"))
    ensemble = Ensemble(counts.to_dataset(name="direction_cosine"), critical)
    assert claims.cosines_differ(ensemble).verdict == verdict


def test_an_effect_of_order_that_levels_off_does_not_fade(times):
    rates = xr.DataArray([0.005, 0.01, 0.05], dims="learning_rate")
    arms = [times(0.002, tent=1, shuffled=factor) for factor in (1.3, 1.3, 9)]
    small, shrinking = claims.order_effect_vanishes(xr.concat(arms, rates)).checks
    assert (small.verdict, shrinking.verdict) == ("supported", "not supported")


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        (lambda x: x, "supported"),
        (lambda x: x**2, "not supported"),  # another density
        (lambda x: np.sort(x.reshape(-1, 4)).reshape(x.shape), "not supported"),  # another spectrum
    ],
)
def test_inputs_agree_only_in_both_density_and_spectrum(change, verdict):
    first, second = np.random.default_rng(0).random((2, 1, 30, 1024))
    coords = {"input_type": ["tent", "uniform"], "r": [2.0], "seed": range(30), "time": range(1024)}
    inputs = xr.DataArray([change(first), second], coords)
    assert claims.inputs_agree(inputs).verdict == verdict
    assert claims.spectrum(inputs)[1].mean() == pytest.approx(2 / 12, rel=0.03)  # white, one-sided
