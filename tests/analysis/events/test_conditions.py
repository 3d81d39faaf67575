"""Seeds of a condition are timed at one stage, and no condition is faster for doing less."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from curve_shapes import T, alone, curves, noisy, share, stairs, step

import plateaux as plx
from plateaux.analysis.events.levels import ends_worse

STEPS = np.arange(1, 201) * 50.0
SPEEDS = np.random.default_rng(0).lognormal(0, 0.08, (10, 1))


def arms(first, second):
    """Two arms of ten seeds, from functions of the step; each seed runs at its own speed."""
    values = [noisy(shape(STEPS * SPEEDS), 10, 0.01) for shape in (first, second)]
    coords = {"arm": ["first", "second"], "seed": np.arange(10), "time": STEPS}
    return xr.DataArray(values, coords, name="loss")


def test_a_seed_that_stops_on_the_shelf_is_stalled():
    groks = [stairs([500, at], [0.01, 0.36, 1]) for at in (5000, 6000)]
    seeds = [*groks, *[stairs([500], [0.01, 0.36])] * 5, np.full_like(T, 0.01)]
    times = plx.critical_time(curves(seeds, name="test_acc"))
    assert times["status"].values.tolist() == ["learned"] * 2 + ["stalled"] * 5 + ["censored"]
    assert times["critical_time"].values.tolist() == [5000, 6000] + [np.inf] * 6
    assert times["final_level"].values == pytest.approx([1, 1, *[0.36] * 5, 0.01])
    assert (times["last_time"] == 10_000).all()
    assert plx.summarize(times)["n_learned"] == 2
    first = plx.critical_time(curves(seeds, name="test_acc"), transition="first")
    assert first["critical_time"].values.tolist() == [500] * 7 + [np.inf]


def test_a_seed_with_no_plateau_is_timed_where_it_passes_that_of_the_others():
    seeds = [stairs([300, at], [8, 1, 0.1]) for at in (4000, 5000)]
    times = plx.critical_time(curves([*seeds, 0.1 + 7.9 * np.exp(-T / 1000)]))
    assert times["critical_time"][2] == pytest.approx(1000 * np.log(7.9 / 0.45), abs=10)


@pytest.mark.parametrize("transition", ["last", "first"])
def test_tent_runs_with_a_faint_first_step_share_a_stage(transition):
    runs = plx.simulate(seeds=32, steps=100_000, r=1.75, window=None)
    time = plx.critical_time(runs, transition=transition)["critical_time"]
    assert time.max() < 2.5 * time.min()


@pytest.mark.parametrize("factor", [1e-3, 1, 60, 1e4])
def test_another_tasks_scale_changes_no_verdict(factor):
    small = np.array([step(3000, T, -20, 20), step(4000, T, -20, 15), np.full_like(T, -20)])
    tasks = xr.concat([curves(x, name="reward") for x in (small, factor * (small + 20))], "task")
    times = plx.critical_time(tasks)
    assert times["critical_time"].values.tolist() == [[3000, 4000, np.inf]] * 2


def test_a_condition_that_stays_on_the_plateau_of_another_has_not_learned():
    def start_up(t):
        return 1 + 30 * np.exp(-t / 60)

    times = plx.critical_time(arms(start_up, lambda t: start_up(t) * step(4000, t)))
    assert share(times.sel(arm="first"), "censored") == 1


def test_a_long_decline_is_learning_beside_a_run_that_is_timed_at_a_small_late_step():
    def decline(age):
        return lambda t: (2.5 + 8 * (1 + t / age) ** -0.7) * step(6000, t, 1, 0.92)

    times = plx.critical_time(arms(decline(10), decline(100)))
    assert np.isfinite(times["critical_time"]).all()


def test_a_fall_within_the_first_records_is_learning_if_slower_runs_end_there_too():
    times = plx.critical_time(arms(*(lambda t, s=s: 1 + 3 * np.exp(-t / s) for s in (80, 600))))
    assert share(times, "no_plateau") == 1


DOING_LESS = {
    "decays": (lambda t: 1.2 + 1.1 * np.exp(-t / 600), lambda t: 0.05 + 2.25 * np.exp(-t / 900)),
    "steps": (lambda t: step(1100, t, 2.3, 1.5), lambda t: step(3000, t, 2.3, 0.05)),
    "one of two steps": (
        lambda t: step(400, t, 10, 2.3),
        lambda t: stairs([400, 3000], [10, 2.3, 0.05], t),
    ),
}


@pytest.mark.parametrize("case", DOING_LESS)
def test_an_arm_that_is_earlier_for_doing_less_ends_worse(case):
    times = plx.critical_time(arms(*DOING_LESS[case]))
    less, more = times.sel(arm="first"), times.sel(arm="second")
    assert less["critical_time"].median() < more["critical_time"].median() < np.inf
    assert ends_worse(less, more)
    assert not ends_worse(more, less)


def test_arms_that_end_about_alike_are_comparable():
    loss = arms(lambda t: step(1000, t, 2.3, 1.65), lambda t: step(4000, t, 2.3, 1.55))
    times = plx.critical_time(loss)
    assert share(times, "learned") == 1
    assert not ends_worse(times.sel(arm="first"), times.sel(arm="second"))


def test_ends_worse_goes_by_the_direction_and_needs_levels():
    reward = -arms(*DOING_LESS["steps"]).rename("reward")
    for threshold, expected in [(None, [True, False]), (-2, [False, False])]:
        times = plx.critical_time(reward, threshold)
        assert ends_worse(times, times.sel(arm="second", drop=True)).values.tolist() == expected


def test_a_condition_may_be_called_width():
    times = plx.critical_time(arms(*DOING_LESS["steps"]).rename(arm="width"))
    assert times["width"].values.tolist() == ["first", "second"]
    assert (times["transition_width"] < 100).all()


def test_a_ripple_does_not_stand_for_the_stage_of_the_other_seeds():
    ripple = (1 + 4 * np.exp(-T / 1500)) * step(6000, T, 1, 0.95)
    times = plx.critical_time(curves([*[step(1000, T, 5, 1)] * 2, ripple]))
    assert times["critical_time"][2] == pytest.approx(1500 * np.log(2), rel=0.05)


def rises(shelves, name="test_acc", top=1.0):
    """Conditions that rise to their shelf at step 1,000, and on to the top by 3,000 or at 8,000."""
    values = [
        stairs([1000, 8000], [0, shelf, 1])
        if pauses
        else np.interp(T, [990, 1000, 3000], [0, shelf, top])
        for shelf, pauses in shelves
    ]
    return curves(values, name=name, dim="arm")


PAUSES, GOES_ON = (0.7, True), (0.7, False)


@pytest.mark.parametrize("name", ["test_acc", "test_loss"])
def test_conditions_that_cover_the_same_way_are_timed_at_one_level(name):
    data = rises([PAUSES, GOES_ON], name)
    times = plx.critical_time(data if name == "test_acc" else 1.05 - data)
    assert times["critical_time"].values == pytest.approx([8000, 2000], abs=10)
    assert times["level_before"][0] == times["level_before"][1]
    assert share(times, "learned") == 1


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (rises([PAUSES, GOES_ON]), {"transition": "first"}),
        (rises([PAUSES, GOES_ON], "reward"), {}),
        (rises([PAUSES, GOES_ON], top=0.9), {}),
        (rises([PAUSES, *[GOES_ON] * 3]), {}),
        ((1.05 - rises([PAUSES, GOES_ON], "loss")) * [[1], [2]], {}),
    ],
    ids=["first", "reward", "ends elsewhere", "too few pause", "another scale"],
)
def test_other_conditions_keep_their_own_stage(data, options):
    assert plx.critical_time(data, **options)["critical_time"][1] == 1000


def test_an_unlucky_start_of_one_seed_makes_no_learners():
    """A running mean opens with single episodes, which scatter far more than the later records."""
    episodes = np.random.default_rng(0).normal(size=(200, 20 * 30))
    means = pd.DataFrame(episodes).ewm(span=20).mean().to_numpy().reshape(200, 20, 30)
    reward = xr.DataArray(means, {"time": np.arange(200)}, ("time", "arm", "seed"), name="reward")
    assert share(plx.critical_time(reward), "censored") >= 0.9


def test_seeds_that_were_never_run_do_not_outvote_the_others():
    seeds = np.array([step(20, T, 0, 900), np.full_like(T, 900)]) + noisy(np.ones_like(T), 2, 60)
    padded = curves([*seeds, *[T * np.nan] * 30], name="reward")
    assert plx.critical_time(padded)["critical_time"].values[:2].tolist() == [20, 10]


def test_a_reward_that_wanders_seldom_has_a_transition():
    wander = noisy(np.full(100, 30.0), 600, 0.3, 0.9)
    assert share(alone(wander, np.arange(100), "reward"), "learned") <= 0.02


def test_a_smooth_fall_is_timed_at_the_late_stage_of_others_and_still_has_no_plateau():
    times = alone([stairs([1000, 8000], [3, 1, 0.01]), 0.01 + 2.99 * np.exp(-T / 500)])
    assert times["critical_time"].values == pytest.approx(
        [8000, 500 * np.log(2.99 / 0.495)], abs=10
    )
    assert times["status"].values.tolist() == ["learned", "no_plateau"]


def ending(*levels, time=100.0):
    runs = {"critical_time": time, "level_before": 1.0, "final_level": ("seed", list(levels))}
    return xr.broadcast(xr.Dataset(runs, attrs={"direction": "down"}))[0]


def test_a_shortfall_within_the_scatter_of_the_seeds_is_none():
    assert ends_worse(ending(0.29, 0.3, 0.31), ending(0, 0, 0))
    assert not ends_worse(ending(-0.2, 0.3, 0.8), ending(0, 0, 0))


def test_runs_that_never_learned_do_not_make_their_arm_end_worse():
    assert not ends_worse(ending(0, 1, 1, time=("seed", [9, np.inf, np.inf])), ending(0, 0, 0))


def test_a_seed_that_rises_as_far_from_a_lower_start_is_not_stalled():
    seeds = [*[step(3000, T, 0, 1000)] * 2, step(4000, T, -300, 380)]
    assert plx.critical_time(curves(seeds, name="reward"))["critical_time"][2] == 4000


def test_staircases_are_timed_at_one_step_however_small():
    """Three modes of a deep linear network (Saxe et al.) merge from a larger initial strength."""
    strength = np.array([4.0, 2.0, 1.0])[:, None]
    initial = np.array([1e-6, 1e-4, 1e-2])[:, None, None]
    modes = strength / (1 + (strength / initial - 1) * np.exp(-2 * strength * T / 600))
    loss = curves(((strength - modes) ** 2).sum(axis=1) / 2, dim="arm")
    # The last mode, of strength 1, has lost half of its loss where it is 1 − √½ of the way.
    expected = 300 * np.log((1 / initial.ravel() - 1) * (np.sqrt(2) - 1))
    assert plx.critical_time(loss)["critical_time"].values == pytest.approx(expected, rel=0.05)
