import pytest
import xarray as xr

from plateaux.variables.metrics import find_metric


def runs(*names):
    return xr.Dataset({name: ("time", [1.0]) for name in names} | {"final_loss": 0.1})


@pytest.mark.parametrize(
    ("names", "asked", "found"),
    [
        (["Loss", "loss"], "Loss", "Loss"),
        (["Test Acc", "loss"], " test_acc", "Test Acc"),
        (["step_size", "loss", "coherence"], None, "loss"),
        (["val_loss", "loss_scale", "Train/Loss"], None, "val_loss"),
        (["train_loss", "train_acc", "test_loss", "test_acc"], None, "test_acc"),
        (["results/quiz/acc", "results/quiz/acc_stderr"], "quiz/acc", "results/quiz/acc"),
        (["train_loss_epoch", "train_loss_step"], None, "train_loss_step"),
        (["train/loss", "rollout/ep_rew_mean", "eval/mean_reward"], None, "eval/mean_reward"),
        (["lr", "valAcc"], None, "valAcc"),
        (["anything"], None, "anything"),
    ],
)
def test_the_metric_is_the_one_a_user_means(names, asked, found):
    assert find_metric(runs(*names), asked) == found


@pytest.mark.parametrize("asked", [None, "final_loss", "cc", "A_ACC"])
def test_an_unclear_metric_lists_the_choices(asked):
    with pytest.raises(ValueError, match=r"a_acc.*a/acc"):
        find_metric(runs("a_acc", "a/acc"), asked)


def test_a_final_score_is_no_curve_to_judge_by():
    nan = float("nan")
    curves = {"loss": [3, 2, 1, 0], "val_loss": [3, nan, 2, 1], "test_acc": [nan, nan, nan, 1]}
    logs = xr.Dataset({name: ("time", curve) for name, curve in curves.items()})
    assert find_metric(logs.assign_attrs(source="read_logs")) == "val_loss"
