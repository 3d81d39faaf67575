"""Every constant of the detector is needed: some curve is judged wrongly once it is doubled."""

import numpy as np
import pytest
from curve_shapes import T, alone, curves, noisy, one, share, stairs, step
from scipy.special import expit

import plateaux as plx
from plateaux.analysis.events import levels
from plateaux.analysis.events.detection import constants

CASES = {}
FLAT = np.ones_like(T)


def needs(*names):
    def register(case):
        CASES.update(dict.fromkeys(names, case))
        return case

    return register


def time(*args, **options):
    return one(*args, **options)["critical_time"].item()


def every(*args, **options):
    return one(*args, all_transitions=True, **options)["critical_time"].values.tolist()


def statuses(values, name="loss"):
    return plx.critical_time(curves(values, name=name))["status"].values.tolist()


@needs("BIN_SHARE")
def close_steps_stay_distinct():
    return every(stairs([5000, 5700], [1, 0.5, 0.2])) == [5000, 5700]


@needs("SPIKE")
def modest_spikes_do_not_move_a_level():
    found = one(step(5000) * np.where(T % 50 == 0, 1.5, 1))
    return found["level_before"] == pytest.approx(1, abs=0.01)


@needs("HELD_BINS")
def a_run_that_holds_its_gain_for_as_long_as_it_waited_has_learned():
    return time(stairs([2000, 3400], [1, 0.1, 1])) == 2000


@needs("FINAL_SHARE")
def a_collapse_in_the_last_tenth_is_seen():
    return one(stairs([2000, 9200], [1, 0.1, 1]))["collapsed"]


@needs("NOISE_BINS")
def a_noisy_stretch_does_not_hide_a_later_step():
    score = step(6000, T, 0, 1) + np.where(T < 4500, noisy(FLAT, 100, 2) - 1, 0)
    return share(alone(score, name="score", best=1), "learned") >= 0.7


@needs("SIGNIFICANCE", "SIGNIFICANCE_OF_PICKED", "CORRELATED_RECORDS")
def a_halving_is_mostly_found_in_30_percent_noise():
    return share(alone(noisy(step(3000, after=0.5), 200, 0.3)), "learned") >= 0.75


@needs("WANDER")
def a_smooth_hump_is_not_taken_for_noise():
    steps = np.geomspace(10, 50_000, 300)
    hump = 0.2 * np.exp(-(np.log(steps / 6000) ** 2) / 0.8)
    rise = np.interp(steps, [25_000, 40_000], [0.5, 0.85])
    times = alone(hump + rise + noisy(np.ones(300), 100, 0.01) - 1, steps, name="acc")
    return share(times, "learned") >= 0.6


@needs("HIDDEN_NOISE")
def noise_that_is_large_beside_a_low_floor_does_not_hide_the_plateau():
    loss = step(200, T, 1, 0.02) + noisy(FLAT, 50, 0.02) - 1
    return share(alone(loss), "learned") >= 0.9


@needs("FAR_BEYOND")
def a_small_step_of_ten_standard_errors_counts():
    return share(alone(noisy(step(300, T, 2.3, 2), 50, 0.01)), "learned") >= 0.9


@needs("SPEED_RATIO")
def a_plateau_may_sink():
    reward = np.interp(T, [0, 5000, 6000, 10_000], [0, 5, 11, 11])
    return one(reward, name="reward")["status"] == "learned"


@needs("CLEARANCE")
def a_short_plateau_before_a_long_rise_is_one():
    return one(np.interp(T, [0, 500, 2500], [0, 0, 1]), name="acc")["status"] == "learned"


@needs("MIN_CHANGE")
def a_score_that_gains_a_quarter_has_learned():
    return time(step(3000, T, 0, 0.25), name="acc") == 3000


@needs("MIN_CHANGE_OF_LOSS")
def a_slow_noisy_fall_of_a_loss_by_nearly_half_is_a_transition():
    return share(alone(noisy(1 - 0.45 * expit((T - 3000) / 450), 100)), "learned") >= 0.7


@needs("STEP_WIDTH")
def a_small_slow_fall_is_a_drift():
    return one(4 - 0.3 * expit((T - 3000) / 450))["status"] == "censored"


@needs("STEADY")
def a_straight_fall_has_no_cliff():
    return time(np.interp(T, [0, 2000, 6000], [1, 1, 0.03])) == 4000


@needs("CLIFF", "FOOT")
def a_cliff_may_be_only_twice_as_steep_as_the_slide_before_it():
    slide = np.interp(T, [0, 1000, 6000], [1, 1, 0.25])
    return time(slide * (1 - 0.9 * expit((T - 6500) / 150))) > 6000


@needs("CUT_OFF")
def a_score_that_has_long_been_rising_has_learned():
    return np.isfinite(time(np.interp(T, [0, 4000, 10_000], [0, 0, 0.4]), name="acc"))


@needs("SUBSTANTIAL")
def the_last_third_of_a_rise_is_substantial():
    return time(stairs([1000, 6000], [0, 0.68, 1]), name="acc") == 6000


@needs("OPENING")
def a_slight_step_in_a_long_decline_does_not_stand_for_it():
    return time(10 * (1 + T / 100) ** -0.3 * step(8000, T, 1, 0.86)) < 2000


@needs("REMNANT")
def a_loss_may_fall_twentyfold_and_go_on():
    return time(stairs([2000, 6000], [1, 0.05, 0.002])) == 6000


@needs("NEGLIGIBLE")
def a_plateau_may_follow_a_decay_by_two_hundredfold():
    return time((1 + 200 * np.exp(-T / 300)) * step(8000, T, 1, 0.01)) == 8000


@needs("START_UP_RECORDS")
def a_fall_over_twenty_records_is_no_start_up():
    return one(1 + 3 * np.exp(-T / 50))["status"] == "no_plateau"


@needs("START_UP_SHARE")
def a_fall_over_six_epochs_of_sixty_is_no_start_up():
    return one(1 + 3 * np.exp(-T[:60] / 20), T[:60])["status"] == "no_plateau"


@needs("START_UP_DEPTH")
def a_fifteenfold_fall_at_once_is_learning():
    return time(step(20, T, 15, 1)) == 20


@needs("SOLVED")
def a_score_that_stays_at_85_percent_is_not_solved():
    return time(0.85 * FLAT, name="acc") == np.inf


@needs("WITNESSES")
def two_seeds_of_five_show_the_plateau():
    smooth = 0.1 + 7.9 * np.exp(-T / 500)
    times = plx.critical_time(curves([*[stairs([30, 4000], [8, 1, 0.1])] * 2, *[smooth] * 3]))
    return (times["critical_time"] > 1000).all()


@needs("REACHED")
def a_seed_with_half_the_reward_has_learned():
    return statuses([step(3000, T, 0, end) for end in (900, 950, 450)], "reward")[2] == "learned"


@needs("REACHED_BY_LOSS")
def a_loss_that_stops_halfway_is_stalled():
    seeds = [step(3000, T, 1, end) for end in (0.01, 0.01, 0.2, 0.5)]
    return statuses(seeds) == ["learned"] * 3 + ["stalled"]


@needs("SAME_LEVEL")
def a_fall_to_well_below_the_plateau_of_others_is_learning():
    start_up = 30 * np.exp(-T / 100)
    times = alone([(1 + start_up) * step(5000), 0.86 + start_up])
    return times["status"][1] == "no_plateau"


@needs("MATERIAL_SHARE")
def three_tenths_short_is_worse():
    less, more = (plx.critical_time(curves(step(3000, T, 1, end))) for end in (0.3, 0))
    return levels.ends_worse(less, more)


NAMES = [name for name in vars(constants) if name.isupper()]


@pytest.mark.parametrize("name", NAMES)
def test_a_constant_cannot_be_doubled(name, monkeypatch):
    assert CASES[name]()
    monkeypatch.setattr(constants, name, 2 * getattr(constants, name))
    assert not CASES[name]()
