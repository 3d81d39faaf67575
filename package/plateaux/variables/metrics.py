"""What the name of a metric means, and which metric a user means."""

import re
import string
from typing import Literal, get_args

import xarray as xr

from plateaux.variables.names import find_column, name_key

Kind = Literal["loss", "error", "share", "reward", "score"]  # Of two in a name, the first counts.

# Objectives, which training lowers and which can overflow.
_LOSSES = {"loss", "nll", "mse", "rmse", "mae", "xent", "crossentropy", "ppl", "perplexity"}
_LOSSES |= {"bpc", "bpb"}
_KIND_OF_WORD: dict[str, Kind] = {
    **dict.fromkeys(_LOSSES, "loss"),
    **dict.fromkeys(["error", "err", "cost", "regret", "wer", "cer"], "error"),
    **dict.fromkeys(["acc", "accuracy", "top1", "top5", "success", "exactmatch"], "share"),
    **dict.fromkeys(["f1", "auc", "auroc", "precision", "recall"], "share"),
    **dict.fromkeys(["reward", "rew", "return"], "reward"),
    "score": "score",
}
# Words that make of ``loss`` a setting or a by-product, as in ``loss_scale``.
_NOT_MEASURED = {"scale", "scaler", "weight", "coef", "fn", "function", "type", "mixed"}
_HELD_OUT = {"val", "valid", "validation", "test", "eval"}
_PLAIN = {"train", "training", "total", "batch", "step", "epoch", "mean", "metrics"}


def words(name: object) -> set[str]:
    """Return the words of a name such as ``train/loss`` or ``valLoss``."""
    return set(re.findall(r"[^\W_]+", name_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name)))))


def kind_of(name: object) -> Kind | None:
    """Say what kind of outcome `name` stands for, or None if it names none.

    Learning lowers a ``loss`` or an ``error`` towards 0, and raises a ``share`` towards 1 or 100
    and a ``reward`` without bound. A ``score`` may go either way.

    >>> [kind_of(name) for name in ("valLoss", "acc1", "top_5_error", "Returns", "loss_scale")]
    ['loss', 'share', 'error', 'reward', None]
    """
    if words(name) & _NOT_MEASURED:
        return None
    joined = re.sub(r"(top|f|exact)_(?=[15]|match)", r"\1", name_key(name))
    kinds = {_kind_of_word(word) for word in words(name) | words(joined)}
    return next((kind for kind in get_args(Kind) if kind in kinds), None)


def _kind_of_word(word: str) -> Kind | None:
    """Look a word up as it is, without a number or a plural, and as the end of ``valloss``."""
    stem = word.rstrip(string.digits)
    forms = [word, stem, stem.removesuffix("s"), stem.removesuffix("es")]
    forms += [end for end in ("loss", "acc", "accuracy") if stem.endswith(end)]
    return next((_KIND_OF_WORD[form] for form in forms if form in _KIND_OF_WORD), None)


def is_loss(name: object) -> bool:
    """Say whether `name` is that of a loss, and not of something like ``loss_scale``."""
    return kind_of(name) == "loss"


def is_held_out(name: object) -> bool:
    """Say whether `name` is that of a measure on test or validation data."""
    return bool(words(name) & _HELD_OUT)


def is_training_loss(name: object) -> bool:
    """Say whether `name` is that of the loss that training lowers, such as ``train/loss``."""
    return words(name) - _PLAIN == {"loss"}


def is_outcome(name: object) -> bool:
    """Say whether `name` is that of a loss or a score."""
    return kind_of(name) is not None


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
    rewards = [name for name in scores if kind_of(name) == "reward"]
    training = [name for name in losses if is_training_loss(name)]
    held_out = [name for name in losses if words(name) - _PLAIN - _HELD_OUT == {"loss"}]
    if training and not rewards:
        return min(training, key=lambda name: ("epoch" in words(name), len(name), name_key(name)))
    held_out_rewards = [name for name in rewards if is_held_out(name)]
    rewards = [name for name in rewards if name not in held_out_rewards] or rewards
    choices = rewards or held_out or losses or scores or curves
    return choices[0] if len(choices) == 1 else None
