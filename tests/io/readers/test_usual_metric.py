"""What logs are judged by, if no metric is named."""

import numpy as np
import pandas as pd
import pytest

import plateaux as plx
from plateaux.variables.metrics import find_metric

STEPS = np.arange(0, 2000, 10)
LEARNED = (STEPS > 500).astype(float)
NOISE = np.random.default_rng(0).uniform(0, 0.02, len(STEPS))


def read(options=None, **curves):
    return plx.read_logs(pd.DataFrame({"step": STEPS} | curves), **(options or {}))


@pytest.mark.parametrize(
    ("name", "gain"),
    [
        ("cumulative_reward", 0.1 + LEARNED),
        ("cum_reward", LEARNED - 1.1),
        ("regret", 1.1 - LEARNED),
    ],
)
def test_a_running_total_is_timed_where_its_slope_changes(name, gain):
    total = 10 * np.cumsum(gain + NOISE)
    runs = read(**{name: total})
    slope = runs[find_metric(runs)]
    np.testing.assert_allclose(slope[0, 1:], (gain + NOISE)[1:])
    np.testing.assert_allclose(runs[name][0], total)
    assert plx.critical_time(slope)["critical_time"].item() == 510


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Cumulative Reward", LEARNED + NOISE),  # of each episode
        ("Cumulative Reward", LEARNED),
        ("regret", 1 / (1 + STEPS)),  # of the best point so far
        ("reward", STEPS / 10),
    ],
)
def test_other_curves_are_judged_as_they_are(name, values):
    assert list(read(**{name: values}).data_vars) == [name]


def test_a_logged_slope_does_not_displace_a_metric_that_is_no_total():
    assert find_metric(read(val_acc=LEARNED + NOISE, val_acc_slope=NOISE)) == "val_acc"


def test_a_total_that_is_asked_for_stays_a_total():
    assert list(read({"metrics": "regret"}, regret=STEPS / 10).data_vars) == ["regret"]


@pytest.mark.parametrize(
    ("names", "judged"),
    [
        (["train_loss", "accuracy"], "accuracy"),
        (["loss", "train_acc", "acc"], "acc"),
        (["train_loss", "train_acc"], "train_loss"),
        (["loss", "accuracy"], "loss"),
        (["train_loss", "accuracy", "val_loss"], "val_loss"),
    ],
)
def test_a_bare_accuracy_is_held_out_if_other_names_say_train(names, judged):
    assert find_metric(read(**dict.fromkeys(names, LEARNED + NOISE))) == judged
