"""What the detector finds, on curves whose answer is known by construction."""

import numpy as np
import pytest
import xarray as xr
from curve_shapes import T, alone, curves, noisy, one, share, stairs, step
from scipy.special import expit

import plateaux as plx

GRIDS = {"even": T, "logarithmic": np.geomspace(3, 1e4, 300), "coarse": np.linspace(0, 1e4, 60)}


def test_a_sigmoid_gives_its_centre_levels_and_width():
    found = one(3 - 2.5 * expit((T - 4005) / 200))
    assert (found["status"], found["critical_time"], found["resolution"]) == ("learned", 4010, 10)
    assert [found["level_before"], found["level_after"]] == pytest.approx([3, 0.5], rel=0.01)
    assert found["width"] == pytest.approx(200 * 2 * np.log(9), rel=0.02)
    assert not found["relapsed"]


@pytest.mark.parametrize(
    ("name", "start", "end"), [("reward", -1, 2.5), ("acc", 0, 1), ("loss", 1, 0.01)]
)
@pytest.mark.parametrize(
    "done", [np.clip((T - 2000) / 6000, 0, 1), expit((T - 5000) / 1000)], ids=["ramp", "sigmoid"]
)
def test_a_long_climb_is_timed_at_its_middle_and_not_at_its_first_bend(name, start, end, done):
    found = one(start + (end - start) * done, name=name)
    assert found["critical_time"] == pytest.approx(5000, rel=0.04)
    assert found["level_after"] == pytest.approx(end, abs=0.02 * abs(end - start))


def test_a_score_may_improve_by_falling():
    found = one(step(4000, before=-0.05, after=-0.45), name="icl_score")
    assert (found.attrs["direction"], found["critical_time"]) == ("down", 4000)


@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize("correlation", [0, 0.8])
def test_transitions_are_found_through_start_up_noise_and_spikes(grid, correlation):
    time, rng = GRIDS[grid], np.random.default_rng(1)
    centre, fall = rng.uniform([2000, 0.6], [8500, 0.99], (300, 2)).T[..., None]
    clean = 1 + 4 * np.exp(-time / 30) - fall * expit((time - centre) / (0.02 * centre))
    times = alone(noisy(clean, 300, 0.08, correlation, 0.01), time)
    error = abs(times["critical_time"] - centre[:, 0]) - times["resolution"]
    assert ((error <= 0.05 * centre[:, 0]) & (times["status"] == "learned")).mean() >= 0.98


@pytest.mark.parametrize("correlation", [0, 0.8])
@pytest.mark.parametrize(
    ("clean", "status", "least"),
    [
        (np.ones_like(T), "censored", 0.99),
        (1 + 3 * np.exp(-T / 30), "censored", 0.97),
        (1 - T / 1e5, "censored", 0.97),
        (0.05 + np.exp(-T / 1500), "no_plateau", 0.95),
        (np.exp(-T / 200), "no_plateau", 0.95),
        (T**-0.5, "no_plateau", 0.95),
    ],
    ids=["flat", "start-up", "drift", "exponential", "exponential to 0", "power law"],
)
def test_curves_without_a_transition(clean, status, least, correlation):
    times = plx.critical_time(curves(noisy(clean, correlation=correlation, spikes=0.005)))
    assert share(times, status) >= least
    assert share(times, "learned") <= (0.01 if status == "censored" else 0.05)


def test_a_smooth_fall_keeps_its_halfway_time():
    found = one(np.exp(-T / 1000))
    assert found["status"] == "no_plateau"
    assert found["critical_time"] == pytest.approx(1000 * np.log(2), abs=20)


def test_a_straight_fall_from_the_start_has_no_plateau():
    found = one(np.maximum(1 - T / 4000, 0))
    assert (found["status"], found["critical_time"]) == ("no_plateau", pytest.approx(2000, abs=10))


def test_a_passing_dip_or_hump_is_no_transition():
    dip = np.where((T > 3000) & (T < 3600), 0.1, 1)
    assert one(dip)["status"] == "censored"
    assert one(dip * step(7000))["critical_time"] == 7000
    assert one(1 + 3 * np.exp(-(((T - 3000) / 1000) ** 2)))["status"] == "censored"


def test_a_run_that_learns_and_collapses_much_later_is_flagged():
    found = one(np.where(T < 6000, step(2000), 1))
    assert (found["critical_time"], found["relapsed"]) == (2000, True)


def test_a_test_loss_may_climb_before_it_falls():
    found = one((1 + T / 2000) * step(6000, after=0.01), name="test_loss")
    assert (found["status"], found["critical_time"]) == ("learned", 6000)


def test_a_run_may_end_on_the_record_at_which_it_learns():
    assert one(step(10_000))["critical_time"] == 10_000


def test_all_transitions_of_a_staircase():
    halvings = stairs([3000, 4000, 5500, 7000], 0.5 ** np.arange(5))
    data = curves(noisy(np.array([halvings, step(2000), np.ones_like(T)]), 3, 0.05))
    times = plx.critical_time(data, all_transitions=True)
    assert times["transition"].values.tolist() == [1, 2, 3, 4]
    expected = [[3000, 4000, 5500, 7000], [2000, *[np.inf] * 3], [np.inf] * 4]
    assert times["critical_time"].values.tolist() == expected
    assert one(halvings)["critical_time"] == 7000
    assert one(halvings, transition="first")["critical_time"] == 3000


@pytest.mark.parametrize(
    ("name", "before", "after", "direction"),
    [
        ("val/acc", 0.01, 0.99, "up"),
        ("top1Accuracy", 50, 95, "up"),
        ("ep_rew_mean", -200, -20, "up"),
        ("return", -50, 400, "up"),
        (None, 10, 500, "up"),
        (None, 0.1, 0.9, "up"),
        (None, 4e-20, 1e-21, "down"),
        ("loss", -2, -5, "down"),
        ("loss", -1, -0.1, "up"),  # -loss keeps its name
        ("test_acc", 0.99, 0.01, "down"),  # and so does 1 - accuracy
    ],
)
def test_any_kind_of_metric(name, before, after, direction):
    values = step(4000, T, before, after) + (noisy(np.ones_like(T), 5, 0.02) - 1) * (after - before)
    times = plx.critical_time(curves(values, name=name))
    assert (times["critical_time"] == 4000).all()
    assert times["level_after"].values == pytest.approx(after, abs=0.02 * abs(after - before))
    assert (times.attrs["direction"], times.attrs["metric"]) == (direction, name or "value")


def test_the_direction_is_chosen_once_for_all_runs():
    drifting = np.linspace(0.02, 0.002, len(T))
    times = plx.critical_time(curves([*[drifting] * 5, step(4000, T, 0.02, 1)], name=None))
    assert times["status"].values.tolist() == ["censored"] * 5 + ["learned"]


def test_a_score_is_judged_by_its_ceiling():
    assert one(step(4000, T, 0.01, 0.08), name="acc")["status"] == "censored"
    assert one(step(4000, T, 1, 8), name="acc")["status"] == "censored"
    assert one(step(4000, T, 0.01, 0.08), name="acc", best=0.1)["critical_time"] == 4000
    solved = one(np.full_like(T, 0.99), name="acc")
    assert (solved["status"], solved["critical_time"]) == ("no_plateau", 10)


def test_a_stated_least_change_holds_for_steps_too():
    small = step(4000, T, 2.3, 1.9)
    assert one(small, min_change=0.3)["status"] == "censored"
    assert one(small, min_change=0.1)["critical_time"] == 4000
    assert one(small, min_change=0.3, best=1.8)["critical_time"] == 4000


def test_successes_logged_one_by_one():
    trials = np.random.default_rng(0).random((40, len(T))) < step(4000, T, 0.3, 0.9)
    times = plx.critical_time(curves(trials, name="success"))
    assert times["critical_time"].median() == pytest.approx(4000, rel=0.02)


def test_chance_tells_a_start_up_from_learning_at_once():
    data = curves([step(20, T, 5, 1), step(20, T, 0.5, 0.1), step(200, T, 5, 1) * step(4000)])
    times = plx.critical_time(data.assign_coords(chance_loss=1.0))
    assert times["status"].values.tolist() == ["censored", "no_plateau", "learned"]
    assert times["critical_time"].values.tolist() == [np.inf, 10, 4000]


def test_other_runs_show_where_the_plateau_is():
    learners = [step(at) for at in (3000, 4000, 5000)]
    low, stuck = np.full_like(T, 0.1), 1 + 30 * np.exp(-T / 30)
    times = plx.critical_time(curves([*learners, low, stuck]))
    assert times["status"].values.tolist()[3:] == ["no_plateau", "censored"]
    assert times["critical_time"][3] == 10


def test_diverged_missing_and_stopped_runs_keep_their_place():
    cut = np.where(T < 5000, 1, np.nan)
    values = [cut, cut * step(2000), cut, cut * np.nan, np.where(T < 5000, 1, np.inf), cut * np.nan]
    nan = np.nan
    times = plx.critical_time(curves(values, diverged_at=[5000, 5000, nan, nan, nan, 10]))
    expected = ["diverged", "learned", "censored", "missing", "diverged", "diverged"]
    assert times["status"].values.tolist() == expected
    np.testing.assert_equal(
        times["critical_time"].values, [np.inf, 2000, np.inf, nan, *[np.inf] * 2]
    )
    np.testing.assert_equal(times["last_time"].values[2:4], [4990, nan])


def test_before_diverging_a_run_must_do_more_than_start_up():
    falls = np.array([1 + 3 * np.exp(-T / 300), np.exp(-T / 300)])
    times = plx.critical_time(curves(np.where(T < 3000, falls, np.inf)))
    assert times["status"].values.tolist() == ["diverged", "no_plateau"]


def test_a_selection_of_times_ends_the_watch():
    data = curves([np.where(T < 8000, 1, np.nan)], last_time=[7990], diverged_at=[8000])
    found = plx.critical_time(data.sel(time=slice(5000))).isel(seed=0)
    assert (found["status"], found["last_time"]) == ("censored", 5000)


def test_blanks_in_the_middle_are_not_logged():
    sparse = np.where(T % 500 == 0, step(4200), np.nan)
    times = plx.critical_time(curves([sparse, step(4200)]))
    assert times["critical_time"].values.tolist() == [4500, 4200]
    assert times["resolution"].values.tolist() == [500, 10]


def test_a_log_may_start_late():
    assert one(step(4000), T + 1e6)["critical_time"] == 1_004_000


@pytest.fixture(scope="module")
def tent():
    return plx.simulate(seeds=32, steps=120_000, r=[1.5, 1.99], window=None)["loss"].squeeze()


def test_tent_runs_cross_half_their_plateau(tent):
    loss = tent.sel(r=1.99)
    halved = loss["time"].where(loss < loss.sel(time=slice(2000, 15_000)).mean("time") / 2)
    for data in (loss, loss.reset_coords(drop=True), 1000 * loss, loss / 1000):
        assert abs(plx.critical_time(data)["critical_time"] - halved.min("time")).max() <= 500


def test_a_deep_start_up_is_not_the_transition(tent):
    for data in (tent, tent.reset_coords(drop=True)):
        times = plx.critical_time(data.sel(r=1.5))
        assert times["critical_time"].median() == pytest.approx(16_000, rel=0.1)
        assert share(plx.critical_time(data.sel(time=slice(9000))), "censored") == 1


def test_running_longer_does_not_move_a_time(tent):
    whole = plx.critical_time(tent)["critical_time"]
    early = plx.critical_time(tent.sel(time=slice(60_000)))["critical_time"]
    assert abs(early - whole).where(whole < 40_000).max() <= 500
    assert np.isinf(early.values[whole.values > 62_000]).all()


def test_the_second_transition_of_a_shallow_tent():
    runs = plx.simulate(seeds=16, steps=400_000, r=1.5, window=None)
    second = plx.critical_time(runs, all_transitions=True).sel(transition=2)
    assert share(second, "learned") == 1
    # The loss slides from 2e-3 to 8e-4, and then falls tenfold over a cliff.
    cliff = runs["time"].where(runs["loss"] < 3e-4).min("time")
    assert (second["critical_time"] / cliff).median() == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(plx.critical_time(runs)["critical_time"] / cliff, 1, atol=0.12)


def test_a_long_slide_before_a_cliff_is_part_of_the_plateau():
    slide = np.interp(T, [0, 1000, 6000], [1, 1, 0.25])
    times = alone(noisy(slide * (1 - 0.9 * expit((T - 6500) / 150)), 50, 0.02))
    np.testing.assert_allclose(times["critical_time"], 6500, rtol=0.03)
    # A straight fall has no cliff, though it ends in one on a logarithmic axis.
    times = alone(noisy(np.interp(T, [0, 2000, 6000], [1, 1, 0.03]), 50, 0.02))
    np.testing.assert_allclose(times["critical_time"], 4000, rtol=0.05)


def test_runs_that_learn_within_their_first_record():
    runs = plx.simulate(seeds=8, steps=200_000, learning_rate=0.4, record_every=10_000)
    times = plx.critical_time(runs)
    assert share(times, "no_plateau") == 1
    assert (times["critical_time"] == 10_000).all()


def test_a_step_long_after_a_run_beat_chance_is_not_its_first_transition():
    loss = curves(stairs([30, 6000], [1, 0.1, 0.01])).assign_coords(chance_loss=1.0)
    assert plx.critical_time(loss, transition="first")["critical_time"] == 30


def test_runs_cut_by_their_criterion_have_learned():
    runs = plx.simulate(seeds=16, steps=120_000, stop_below=0.015)
    times = plx.critical_time(runs["loss"])
    assert share(times, "learned") == 1
    assert abs(times["critical_time"] / runs["stop_time"] - 0.97).max() <= 0.031


@pytest.mark.parametrize("factor", [1e-3, 0.5, 2, 100])
def test_a_rescaled_loss_is_not_judged_by_the_old_chance_loss(factor):
    loss = plx.simulate(16, 100_000, learning_rate=[0.05, 0.2])["loss"]
    times, rescaled = plx.critical_time(loss), plx.critical_time(factor * loss)
    assert (rescaled["status"] == times["status"]).all()
    assert (abs(rescaled["critical_time"] - times["critical_time"]) <= 500).all()


def test_runs_that_a_lucky_record_stops_on_their_plateau_are_censored():
    lucky = plx.simulate(32, 100_000, stop_below=0.03, record_every=100)
    assert share(plx.critical_time(lucky), "censored") > 0.8


def test_a_cliff_between_two_plain_transitions_is_not_skipped():
    logs = np.interp(T, [0, 300, 310, 1400, 1500, 7000, 7010], [0, 0, -1, -2.2, -5, -5, -7])
    every = one(np.exp(logs), all_transitions=True)["critical_time"]
    assert every.values == pytest.approx([310, 1450, 7010], rel=0.05)


@pytest.mark.parametrize("shape", ["step", "sigmoid"])
def test_a_fivefold_fall_is_found_in_heavy_correlated_noise(shape):
    time = np.arange(1, 2001) * 5.0
    centre = np.random.default_rng(2).uniform(2000, 9000, (200, 1))
    done = time >= centre if shape == "step" else expit((time - centre) / (0.02 * centre))
    times = alone(noisy(1 - 0.8 * done, 200, 0.3, 0.9), time)
    on_time = abs(times["critical_time"] / centre[:, 0] - 1) <= 0.05
    assert (on_time & (times["status"] == "learned")).mean() >= 0.9
    assert share(alone(noisy(np.ones_like(time), 200, 0.3, 0.9), time), "learned") <= 0.02


@pytest.mark.parametrize("floor", [0, 1.2, 10, 60])
def test_a_step_far_beyond_the_noise_counts_whatever_the_floor(floor):
    jitter = noisy(np.ones_like(T), 10, 0.01) - 1
    times = plx.critical_time(curves(floor + step(4000, T, 1.1, 0.45) + jitter))
    assert (times["critical_time"] == 4000).all()


@pytest.mark.parametrize("size", [0, 20, 25, 1000, 1e4])
@pytest.mark.parametrize("time", [T, np.arange(1, 201) * 50.0], ids=["fine", "coarse"])
def test_a_step_counts_whatever_the_start_up(size, time):
    found = one((1 + size * np.exp(-time / 20)) * step(4000, time, 1, 0.4), time)
    assert (found["status"], found["critical_time"]) == ("learned", 4000)


@pytest.mark.parametrize("decay", [30, 100, 200, 350, 1000])
def test_the_status_of_a_decay_does_not_depend_on_how_long_it_is_watched(decay):
    times = [np.arange(50, end + 1, 50.0) for end in (10_000, 20_000, 100_000)]
    assert len({one(1 + 3 * np.exp(-t / decay), t)["status"].item() for t in times}) == 1


@pytest.mark.parametrize("end", [3, 1.2, 1])
@pytest.mark.parametrize("jump", [20, 100, 3000])
def test_coming_back_from_an_explosion_is_not_learning(jump, end):
    loss = np.where(jump > T, 1, end + 1e6 * np.exp(-np.maximum(T - jump, 0) / 150))
    assert share(plx.critical_time(curves(noisy(loss, 10, 0.02))), "censored") == 1


def test_an_explosion_after_learning_moves_no_time():
    loss = step(2000) + np.where(T < 5000, 0, 1e6 * np.exp(-np.maximum(T - 5000, 0) / 150))
    found = one(loss, all_transitions=True).squeeze()
    assert (found["critical_time"], found["relapsed"], found["collapsed"]) == (2000, True, False)


def test_runs_that_collapse_are_marked():
    overflow = np.where(T < 6000, step(2000), 0.1 * 10 ** np.clip((T - 6000) / 5, 0, 300))
    ends = [np.where(T < 7000, overflow, np.inf), stairs([2000, 6000], [1, 0.1, 1]), step(2000)]
    times = plx.critical_time(curves(ends))
    assert times["critical_time"].values.tolist() == [2000] * 3
    assert times["collapsed"].values.tolist() == [True, True, False]
    assert times["final_level"].values[1:] == pytest.approx([1, 0.1])


@pytest.mark.parametrize(
    "time", [np.arange(1, 1201) / 10, np.arange(1, 241) / 2, np.arange(1, 4001) / 10]
)
def test_close_steps_of_a_deep_linear_network_are_resolved(time):
    """Mode s is half learned at ln(s / u0 - 1) / 2s (Saxe, McClelland and Ganguli, 2014)."""
    s, u0 = np.array([[1], [0.8], [0.6], [0.4]]), 1e-30
    strength = s * expit(2 * s * time - np.log(s / u0 - 1))
    every = one(((s - strength) ** 2).sum(axis=0) / 2, time, all_transitions=True)
    # A squared error is halved when its mode is at 1 - 1/sqrt(2).
    halved = (np.log(s / u0 - 1) + np.log(np.sqrt(2) - 1)) / (2 * s)
    assert every["critical_time"].values == pytest.approx(halved[:, 0], abs=0.1 + time[0])


@pytest.mark.parametrize("scale", [100, 300, 600])
def test_a_rise_that_the_log_cuts_off_early_is_not_yet_learned(scale):
    reached = np.linspace(0.23, 0.4, 8)[:, None]
    accuracy = 0.01 + 0.99 * expit((T - T[-1]) / scale + np.log(reached / (1 - reached)))
    accuracy += noisy(np.ones_like(T), 8, 0.005) - 1
    assert share(plx.critical_time(curves(accuracy, name="test_acc")), "censored") == 1
    assert share(alone(accuracy, name="test_acc"), "censored") == 1


@pytest.mark.parametrize("hump", [0, 0.15, 0.3])
def test_a_shelf_or_a_hump_does_not_stand_for_grokking(hump):
    shelf = (
        0.35 * expit((T - 400) / 50)
        if hump == 0
        else 0.35 + hump * np.exp(-(((T - 1500) / 500) ** 2))
    )
    found = one(shelf + 0.65 * expit((T - 7005) / 150), name="test_acc")
    assert found["critical_time"] == pytest.approx(7010, rel=0.01)


def test_a_late_wiggle_does_not_stand_for_the_transition():
    assert one(stairs([2000, 7000], [0, 900, 950]), name="reward")["critical_time"] == 2000
    assert one(stairs([2000, 7000], [1, 0.02, 0.012]))["critical_time"] == 2000


def test_a_rounded_decay_is_no_staircase():
    loss = np.round(2.3 * np.exp(-T / 1200) + 0.004, 2)
    assert one(loss, all_transitions=True)["status"].values.tolist() == ["no_plateau"]


def test_a_reward_is_not_timed_before_it_moves():
    episodes = np.random.default_rng(0).random((20, len(T))) < step(3000, T, 0.05, 0.8)
    episodes[:, :2] = True
    times = alone(np.where(episodes, -10.0, -50.0), name="reward")
    assert abs(times["critical_time"] - 3000).max() <= 150
    assert one(step(30, T, 0, 950), name="reward")["critical_time"] == 30


@pytest.mark.parametrize("records", [15, 21, 40])
def test_a_coarse_test_loss_that_climbs_fourfold_before_it_falls(records):
    time = np.linspace(0, 10_000, records)
    loss = (4.6 + 15 * (1 - np.exp(-time / 400))) * expit((2800 - time) / 200) + 0.01
    times = alone(noisy(loss, 20, 0.02), time, name="test_loss")
    assert ((times["critical_time"] > 2500) & (times["critical_time"] < 3700)).all()


@pytest.mark.parametrize("records", [60, 2000])
def test_a_noisy_reward_that_goes_nowhere_gets_no_time(records):
    reward = noisy(np.full(records, 30.0), 200, 0.3, 0.5)
    assert share(alone(reward, np.arange(records), name="reward"), "censored") >= 0.97


def test_a_score_that_goes_back_to_chance_must_have_got_halfway():
    hump = np.exp(-(((T - 2500) / 900) ** 2))
    assert one(0.5 + 0.2 * hump, name="acc")["status"] == "censored"
    found = one(stairs([2000, 5000], [0.01, 0.99, 0.01], T[::25]), T[::25], name="acc")
    assert (found["critical_time"], found["collapsed"]) == (2010, True)


def test_a_percentage_that_stays_near_chance_is_no_share_and_no_error_rate():
    sinks, strays = 0.1 + 0.93 * np.exp(-(T - 10) / 100), stairs([500, 3000], [0.9, 6, 0.9])
    for accuracy in (sinks, strays):
        assert one(accuracy, name="val_acc")["status"] == "censored"


def test_a_score_that_is_solved_at_once_is_not_timed_at_its_last_point():
    assert one(step(4000, T, 0.97, 1), name="train_acc")["critical_time"] == 10


def test_a_run_of_a_million_records():
    time = np.arange(1.0, 1e6)
    found = one(noisy(step(654_321, time), 1), time)
    assert (found["critical_time"], found["resolution"]) == (654_321, 1)


def test_a_rise_in_twenty_noisy_evaluations_is_found():
    steps, rng = np.arange(21) * 100.0, np.random.default_rng(0)
    successes = rng.binomial(10, 0.75 * expit((steps - 500) / 100), (200, 21)) / 10
    times = alone(successes, steps, "success")["critical_time"]
    assert ((times > 200) & (times <= 900)).mean() >= 0.95
    flat = rng.binomial(10, 0.4, (200, 21)) / 10
    assert share(alone(flat, steps, "success"), "censored") >= 0.98


def test_one_noisy_value_above_one_does_not_make_accuracies_percentages():
    accuracy = stairs([4000], [0.1, 1.0], T[::100])
    times = alone([accuracy, 1.1 * accuracy], T[::100], "accuracy")
    assert share(times, "learned") == 1


def test_a_slow_deep_fall_after_a_start_up_is_not_timed_in_the_start_up():
    found = one(5 * np.exp(-T / 15) + np.exp(-T / 2000))
    assert found["status"] == "no_plateau"
    assert found["critical_time"] == pytest.approx(2000 * np.log(2), rel=0.1)


def test_a_success_rate_of_zero_has_no_noise():
    successes = np.random.default_rng(0).binomial(10, 0.7, (200, 21)) / 10
    successes[:, 0] = 0
    assert share(alone(successes, np.arange(21), "success"), "censored") <= 0.1


def test_a_noisy_loss_that_is_all_but_gone_after_a_few_records_has_learned():
    loss = noisy(4 * 0.4 ** np.arange(24) + 0.01, 200, 0.3)
    assert share(alone(loss, np.arange(24)), "censored") <= 0.1


def test_a_loss_that_goes_below_zero_is_judged_by_its_own_range():
    found = one(stairs([2000, 6000], [-1, -5, -5.15]))
    assert (found["status"], found["critical_time"]) == ("learned", 2000)


def test_a_short_wandering_reward_is_held_to_the_correlation_that_its_fit_hides():
    reward = noisy(np.full(20, 30.0), 2000, 0.3, 0.5)
    assert share(alone(reward, np.arange(20), "reward"), "censored") >= 0.975


@pytest.mark.parametrize("every", [False, True])
def test_a_fall_that_is_over_by_the_second_record_may_have_come_before_the_first(every):
    loss = [[0.17, 0.0026, 0.0013, 0.001], [np.nan, 0.46, 0.021, 0.006]]
    runs = xr.DataArray(loss, {"time": [500, 1000, 1500, 2000]}, ("lr", "time"), name="loss")
    times = plx.critical_time(runs, all_transitions=every).squeeze()
    assert times["status"].values.tolist() == ["no_plateau"] * 2
    assert times["critical_time"].values.tolist() == [1000, 1500]
    assert times["resolution"].values.tolist() == [1000, 1500]


def test_an_uneven_fall_over_a_few_records_has_no_cliff():
    error = [0.5] * 7 + [0.45, 0.34, 0.26, 0.22, 0.156, 0.146, 0.04, 0.01] + [0] * 45
    times = alone([error], np.arange(60) * 20, "test_err")
    assert times["critical_time"].item() == 200


def test_a_run_that_passes_the_stage_as_it_ends_has_not_collapsed():
    runs = plx.simulate_problem("SparseParity", seeds=12, bits=20, steps=500, record_every=20)
    times = plx.critical_time(runs["test_accuracy"])
    assert times["critical_time"].sel(seed=11) == 500
    assert not times["collapsed"].any()


def test_fractions_beside_percentages_are_refused():
    rise = step(3000, T, 0.01, 0.98)
    with pytest.raises(ValueError, match=r"a fraction in 1 of 3 runs.*best=100"):
        plx.critical_time(curves([100 * rise, rise, 100 * rise], name="val_acc"))
    at_chance = step(3000, T, 0.88, 0.7)
    times = plx.critical_time(curves([100 * rise, at_chance], name="val_acc"))
    assert times["status"].values.tolist() == ["learned", "censored"]


@pytest.mark.parametrize("metric", ["test_accuracy", "test_loss"])
def test_naming_the_commonest_class_is_no_learning(metric):
    x = np.random.default_rng(0).normal(size=(1000, 4))
    rule, noise = x[:, 0] * x[:, 1] > 0.4, np.arange(1000) % 5 == 0
    fitted, guessed = (
        plx.simulate_problem(plx.problems.Arrays(x, y), seeds=4, learning_rate=0.03, steps=4000)
        for y in (rule, noise)
    )
    np.testing.assert_allclose(guessed["chance_accuracy"], 0.8)
    assert share(plx.critical_time(guessed[metric]), "censored") == 1
    times = plx.critical_time(fitted[metric])
    assert np.isfinite(times["critical_time"]).all()
    at_time = fitted["test_accuracy"].sel(time=times["critical_time"])
    assert (at_time > fitted["chance_accuracy"]).all()


def test_a_rise_to_chance_is_the_start_up_of_a_score():
    rises = [stairs([100, 5000], [0.3, 0.8, 0.88]), stairs([100], [0.3, 0.8])]
    times = plx.critical_time(curves(rises, name="accuracy").assign_coords(chance_accuracy=0.8))
    assert times["status"].values.tolist() == ["learned", "censored"]
    assert times["critical_time"][0] == 5000


def test_a_loss_that_is_below_chance_before_training_has_not_learned():
    flat = curves([np.full_like(T, 0.7)]).assign_coords(time=T - T[0], chance_loss=1.0)
    assert share(plx.critical_time(flat), "censored") == 1
