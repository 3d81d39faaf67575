"""Each rule meets made-up runs in which its claim is true, false, and true of half the runs."""

import numpy as np
import pytest
import xarray as xr

from plateaux import critical_time
from plateaux.studies import findings
from plateaux.studies import transition_claims as claims
from plateaux.studies.ensemble import Ensemble, participation_ratio, slope

SEEDS = 40


def axis(name, values):
    return xr.DataArray(values, {name: values})


TIME = axis("time", np.arange(1, 161) * 500)
WINDOW = axis("window", [50, 160, 500, 1600, 5000])
COSINE = axis("cosine", [-0.75, -0.25, 0.25, 0.75])
X = axis("x", np.linspace(0, 1, 11))
SEED = axis("seed", np.arange(SEEDS))
AS_IN_THE_PAPER = {
    "width": 500,
    "spread": 20_000,
    "depth": 100,
    "early_shape": 0,
    "late_shape": 1,
    "peak": 10,
    "peak_delay": 0,
    "window_power": 0,
    "step_growth": 1,
    "early_middle": 0.1,
    "late_middle": 0.9,
}


def made_up(**changes):
    given = AS_IN_THE_PAPER | changes
    lag = TIME - (30_000 + given["spread"] * SEED / SEEDS)
    done = (1 + np.tanh(lag / given["width"])) / 2
    bump = np.exp(-((lag / 2000) ** 2))
    height = given["peak"] * (WINDOW / 500) ** given["window_power"]
    ripple = 1 + 0.05 * np.sin(TIME + SEED)
    middle = given["early_middle"] + (given["late_middle"] - given["early_middle"]) * bump
    runs = xr.Dataset(
        {
            "loss": 0.04 * (1 - done + done / given["depth"]),
            "step_size": 1 + (given["step_growth"] - 1) * bump,
            "coherence": 0.005
            * (ripple + height * np.exp(-(((lag - given["peak_delay"]) / 2000) ** 2))),
            "direction_cosine": 250 * xr.where(abs(COSINE) < 0.5, middle, 1 - middle),
        }
    )
    target = np.minimum(X, 1 - X) * 2
    shape = given["early_shape"] + (given["late_shape"] - given["early_shape"]) * done
    maps = (target.mean() + shape * (target - target.mean())).assign_coords(target=target)
    return Ensemble(runs, critical_time(runs["loss"])), maps


def in_layers(ensemble, _):
    """One layer is as given, and the other always as in the paper."""
    layers = xr.concat([ensemble.runs, made_up()[0].runs], axis("weight_group", ["a", "b"]))
    return claims.holds_in_subspaces(Ensemble(layers, ensemble.times))


def random_input(ensemble, maps):
    return claims.holds_for_random_input(claims.first_seven(ensemble, maps, ensemble))


def without_maps(rule):
    return lambda ensemble, _: rule(ensemble)


CASES = {
    "no fall": (without_maps(claims.abrupt_fall), "depth", 1),
    "slow fall": (without_maps(claims.abrupt_fall), "width", 15_000),
    "shallow fall": (without_maps(claims.abrupt_fall), "depth", 1.6),
    "shape too early": (claims.map_takes_shape, "early_shape", 0.7),
    "not the mean": (claims.map_is_the_mean, "early_shape", 0.3),
    "shape never": (claims.map_takes_shape, "late_shape", 0.3),
    "no faster": (without_maps(claims.weights_speed_up), "peak", 0.3),
    "larger steps": (without_maps(claims.steps_do_not_grow), "step_growth", 3),
    "peak follows T": (without_maps(claims.peak_ignores_window), "window_power", -0.5),
    "low peak": (without_maps(claims.coherence_peaks), "peak", 0.5),
    "peak elsewhere": (without_maps(claims.coherence_peaks), "peak_delay", 15_000),
    "middle from the start": (without_maps(claims.cosines_fill_the_middle), "early_middle", 0.5),
    "middle never": (without_maps(claims.cosines_fill_the_middle), "late_middle", 0.2),
    "one layer has no peak": (in_layers, "peak", 0.5),
    "one figure fails": (random_input, "step_growth", 3),
}


@pytest.mark.parametrize("case", CASES)
def test_a_rule_follows_the_data(case):
    rule, name, wrong = CASES[case]
    assert rule(*made_up()).verdict == "supported"
    assert rule(*made_up(**{name: wrong})).verdict == "not supported"
    # Rules on a share of the runs draw their line at 80%, and those on a median at half.
    some = SEED % 5 == 0 if case in ("no fall", "shallow fall", "peak elsewhere") else SEED % 2 == 0
    mixed = xr.where(some, wrong, AS_IN_THE_PAPER[name])
    assert rule(*made_up(**{name: mixed})).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("spread", "verdict"), [(20_000, "supported"), (0, "not supported"), (3500, "inconclusive")]
)
def test_averaging_smooths_only_if_the_runs_fall_at_different_times(spread, verdict):
    assert claims.averaging_smooths(made_up(spread=spread)[0]).verdict == verdict


def test_runs_that_never_learn_refute_the_fall_and_decide_nothing_else():
    ensemble, maps = made_up(depth=1)
    first, *others = claims.first_seven(ensemble, maps, ensemble)
    assert first.verdict == "not supported"
    assert {claim.verdict for claim in others} == {"inconclusive"}


def test_effects_are_those_that_were_put_in():
    (check,) = claims.steps_do_not_grow(made_up(step_growth=0.5)[0]).checks
    assert check.effect["estimate"] == pytest.approx(0.5, abs=0.05)
    short, long = claims.peak_ignores_window(made_up(peak=100, window_power=-0.5)[0]).checks
    assert short.effect["estimate"] == pytest.approx((500 / 160) ** 0.5, rel=0.05)
    assert long.effect["estimate"] == pytest.approx((500 / 1600) ** 0.5, rel=0.05)


@pytest.mark.parametrize(
    ("power", "words"),
    [
        (0, "all windows tried, from T = 50 to 5,000"),
        (-0.15, "only from T = 160 to 1,600"),
        (-1, "No range"),
    ],
)
def test_the_range_of_windows_is_read_from_the_data(power, words):
    assert words in findings.window_range(made_up(window_power=power)[0])


def test_a_peak_that_is_flat_over_one_decade_need_not_be_over_two():
    ensemble = made_up(window_power=-0.15)[0]
    assert claims.peak_ignores_window(ensemble).verdict == "supported"
    assert claims.peak_ignores_window(ensemble, (50, 5000)).verdict == "not supported"


@pytest.mark.parametrize(("then", "verdict"), [(2, "supported"), (1.1, "not supported")])
def test_the_gain_in_dimensions_is_read_from_the_data(scatter, then, verdict):
    lag = axis("lag", [-16_000, -500, 0, 500, 4000])
    dimensions = scatter(SEEDS) * lag.copy(data=[1, then, then, then, 2])
    assert claims.motion_gains_dimensions(dimensions).verdict == verdict
    assert ("mostly after" in findings.gain_in_dimensions(dimensions)) == (then < 1.5)


def test_the_participation_ratio_counts_directions_of_equal_spread():
    steps = np.zeros((2, 6, 5))
    steps[0, :, 0] = [1, -2, 3, 1, 1, 1]
    steps[1, :3, :3] = np.eye(3)
    steps = xr.DataArray(steps, {"seed": [0, 1]}, ("seed", "time", "parameter"))
    np.testing.assert_allclose(participation_ratio(steps), [1, 3])


@pytest.mark.parametrize("turns", [True, False])
def test_a_second_plateau_is_named_only_if_the_map_turns(turns):
    ensemble, _ = made_up()
    target = np.minimum(X, 1 - X) - X / 3
    assert slope(target) == pytest.approx(np.polyfit(X, target, 1)[0])
    maps = (turns * (TIME > 10_000) * -X / 3).assign_coords(target=target)
    assert ("two plateaus" in findings.slope_on_the_plateau(ensemble, maps)) == turns
