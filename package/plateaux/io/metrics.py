"""Tell from their names what logged metrics are, and which one a user means."""

import re

import xarray as xr

from plateaux.io.tables import find_column
from plateaux.io.tables.cells import name_key

_LOSSES = {"loss", "losses", "nll", "mse", "rmse", "mae", "xent", "crossentropy", "ppl"}
_LOSSES |= {"perplexity", "bpc", "bpb"}
_SCORES = {"acc", "accuracy", "reward", "rew", "return", "score", "f1", "auc", "error", "err"}
_SCORES |= {"success", "precision", "recall", "top1", "top5"}
_NOT_MEASURED = {"scale", "scaler", "weight", "coef", "fn", "function", "type", "mixed"}
_HELD_OUT = {"val", "valid", "validation", "test", "eval"}
_PLAIN = {"train", "training", "total", "batch", "step", "epoch", "mean", "metrics"}


def words(name: object) -> set[str]:
    """Return the words of a name such as ``train/loss`` or ``valLoss``."""
    return set(re.findall(r"[^\W_]+", name_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name)))))


def is_loss(name: object) -> bool:
    """Say whether `name` is that of a loss, and not of something like ``loss_scale``."""
    return bool(words(name) & _LOSSES) and not words(name) & _NOT_MEASURED


def is_training_loss(name: object) -> bool:
    """Say whether `name` is that of the loss that training lowers, such as ``train/loss``."""
    return words(name) - _PLAIN == {"loss"}


def is_outcome(name: object) -> bool:
    """Say whether `name` is that of a loss or a score."""
    return bool(words(name) & (_LOSSES | _SCORES)) and not words(name) & _NOT_MEASURED


def find_metric(runs: xr.Dataset, name: str | None = None) -> str:
    """Return the name of the curve in `runs` that a user means by `name`.

    An exact match comes first, then one that differs only in case or separators, so that
    ``train_loss`` finds ``Train/Loss``. Without a name it is the reward if there is one, then
    the training loss, then the only loss, score or curve. Anything else is an error that lists
    the curves.

    Examples
    --------
    >>> runs = xr.Dataset({"Train/Loss": ("time", [1.0]), "Test/Acc": ("time", [0.5])})
    >>> find_metric(runs, "test_acc"), find_metric(runs)
    ('Test/Acc', 'Train/Loss')
    """
    curves = [str(key) for key, array in runs.data_vars.items() if "time" in array.dims]
    if not curves:
        raise ValueError("The data has no curve over 'time'; give runs or training logs.")
    found = _usual_metric(curves) if name is None else find_column(curves, name)
    if found is None:
        problem = "Name the metric to use" if name is None else f"There is no metric {name!r}"
        raise ValueError(f"{problem}; choose one of {', '.join(curves)}.")
    return found


def _usual_metric(curves: list[str]) -> str | None:
    losses = [name for name in curves if is_loss(name)]
    scores = [name for name in curves if is_outcome(name) and not is_loss(name)]
    # In reinforcement learning the loss says little about progress.
    rewards = [name for name in scores if words(name) & {"reward", "rew", "return"}]
    training = [name for name in losses if is_training_loss(name)]
    held_out = [name for name in losses if words(name) - _PLAIN - _HELD_OUT == {"loss"}]
    if training and not rewards:
        return min(training, key=lambda name: ("epoch" in words(name), len(name), name_key(name)))
    held_out_rewards = [name for name in rewards if words(name) & _HELD_OUT]
    rewards = [name for name in rewards if name not in held_out_rewards] or rewards
    choices = rewards or held_out or losses or scores or curves
    return choices[0] if len(choices) == 1 else None
