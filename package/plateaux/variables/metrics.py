"""What the name of a metric means, and which metric a user means."""

import re
import string
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Literal, get_args

import xarray as xr

from plateaux.variables.names import answers_to, find_column, name_key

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
    **dict.fromkeys(["score", "bleu", "rouge", "dice", "iou", "miou", "psnr", "ssim"], "score"),
}
# Words that make of ``loss`` a setting or a by-product, as in ``loss_scale``.
_NOT_MEASURED = {"scale", "scaler", "weight", "coef", "fn", "function", "type", "mixed"}
HELD_OUT = {"val", "valid", "validation", "dev", "test", "eval"}
# Other spellings of words, also where they run into the next, as in ``testacc``.
_BEFORE_OUTCOME = "_?(?=loss|acc|err)"
_SPELLINGS = {
    "train_": f"(tr|trn|train|training){_BEFORE_OUTCOME}",
    "test_": f"(te|tst|test){_BEFORE_OUTCOME}",
    "val_": f"(va|val|valid|validation){_BEFORE_OUTCOME}|v(?=loss|acc)",
    "acc": "accuracy(?![a-z])",
    "stddev": "std_dev(?![a-z])",
}
_PLAIN = {"train", "training", "total", "batch", "step", "epoch", "mean", "metrics"}
_PLAIN |= {"avg", "average", "episode", "episodic", "ep", "rollout", "charts"}
# What a run is judged by, best first. In reinforcement learning a loss says little about progress.
_REWARDS = {"reward", "rewards", "rew", "return", "returns"}
_ACCURACIES = {"acc", "accs", "accuracy", "accuracies", "acc1", "top1"}
_HEADLINES = {"error", "err", "wer", "f1", "bleu", "dice", "miou", "psnr"}  # of other fields
_DURATIONS = {"time", "runtime", "seconds", "step", "steps"}
_TOTALS = {"cumulative", "cumul", "cum", "cumsum", "accumulated", "regret"}
_CURVE = 3  # fewer records are a final score


def words(name: object) -> set[str]:
    """Return the words of a name such as ``train/loss`` or ``valLoss``."""
    return set(re.findall(r"[^\W_]+", name_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", str(name)))))


@lru_cache(maxsize=2**16)
def usual_spelling(name: str) -> str:
    """Return the name of a metric as most people spell it.

    >>> [usual_spelling(name) for name in ("Valid/Accuracy", "te_loss", "trainacc")]
    ['val_acc', 'test_loss', 'train_acc']
    """
    key = name_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", name))
    for usual, others in _SPELLINGS.items():
        key = re.sub(f"(?<![a-z])(?:{others})", usual, key)
    return key


def _meaning(name: object) -> set[str]:
    return words(usual_spelling(str(name)))


def kind_of(name: object) -> Kind | None:
    """Say what kind of outcome `name` stands for, or None if it names none.

    Learning lowers a ``loss`` or an ``error`` towards 0, and raises a ``share`` towards 1 or 100
    and a ``reward`` without bound. A ``score`` may go either way.

    >>> [kind_of(name) for name in ("valLoss", "acc1", "top_5_error", "Returns", "loss_scale")]
    ['loss', 'share', 'error', 'reward', None]
    """
    return _kind_of_name(str(name))


@lru_cache(maxsize=2**16)  # An import asks about every column of every file.
def _kind_of_name(name: str) -> Kind | None:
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
    return bool(_meaning(name) & HELD_OUT)


def is_training_loss(name: object) -> bool:
    """Say whether `name` is that of the loss that training lowers, such as ``train/loss``."""
    return _meaning(name) - _PLAIN == {"loss"}


def is_outcome(name: object) -> bool:
    """Say whether `name` is that of a loss or a score."""
    return kind_of(name) is not None


def slope_name(name: str) -> str | None:
    """Return what the slope of `name` is called, or None if no running total has such a name."""
    return f"{name}_slope" if words(name) & _TOTALS else None


def find_metric(runs: xr.Dataset, name: str | None = None) -> str:
    """Return the name of the curve in `runs` that a user means by `name`.

    An exact match comes first, then one that differs only in case or separators, so that
    ``train_loss`` finds ``Train/Loss``, then the end of a nested name. Without a name it is the
    choice of `usual_metric`. Anything else is an error that lists the curves.

    Examples
    --------
    >>> runs = xr.Dataset({"Train/Loss": ("time", [1.0]), "Test/Acc": ("time", [0.5])})
    >>> find_metric(runs, "train_loss"), find_metric(runs)
    ('Train/Loss', 'Test/Acc')
    """
    curves = [str(key) for key, array in runs.data_vars.items() if "time" in array.dims]
    if not curves:
        raise ValueError("The data has no curve over 'time'; give runs or training logs.")
    if name is not None:
        return named_metric(curves, name)
    records = dict.fromkeys(curves, runs.sizes["time"])
    if runs.attrs.get("source") in ("read_logs", "Recorder"):  # Only logs have sparse curves.
        records |= {key: int(runs[key].count("time").max()) for key in filter(is_outcome, curves)}
    if (found := usual_metric(records)) is None:
        raise ValueError(
            f"Name the metric to use; choose one of {', '.join(curves)}, as in "
            f"metric={curves[0]!r}."
        )
    return found


def named_metric(curves: Sequence[str], name: str) -> str:
    """Return the one of `curves` that `name` means."""
    nested = [curve for curve in curves if answers_to(curve, name)]
    if found := find_column(curves, name) or (nested[0] if len(nested) == 1 else None):
        return found
    raise ValueError(f"There is no metric {name!r}; choose from {', '.join(nested or curves)}.")


def usual_metric(records: Mapping[str, int]) -> str | None:
    """Choose the metric to judge runs by, given the most records that each has in a run.

    It is a reward if there is one, else a held-out accuracy, loss or score, else the training loss,
    else the only loss, score or curve. A held-out reward comes before the training reward.
    Beside a ``train_loss``, a bare ``accuracy`` counts as held out.

    >>> usual_metric({"loss": 90, "val_loss": 9, "val_acc": 9, "test_acc": 1})
    'val_acc'
    """
    curves = [name for name in records if records[name] >= _CURVE] or list(records)
    outcomes = [name for name in curves if is_outcome(name) and slope_name(name) not in records]
    held_out = list(filter(is_held_out, outcomes))
    unmarked = [name for name in outcomes if not _meaning(name) & {"train", "training"}]
    rewards = [name for name in outcomes if kind_of(name) == "reward"]

    def plainest(names: list[str], meaning: set[str]) -> list[str]:
        plain = [name for name in names if _meaning(name) - _PLAIN - HELD_OUT <= meaning]
        plain.sort(key=lambda name: (-records[name], "epoch" in words(name), len(name), name))
        return plain[:1]

    choices = [
        plainest([name for name in rewards if name in held_out], _REWARDS),
        plainest(rewards, _REWARDS),
        [name for name in rewards if name in held_out],
        rewards,
        ["r"] if {"r", "l"} <= set(curves) else [],  # the episodes of a Gym monitor
        plainest(held_out, _ACCURACIES),
        plainest(held_out, {"loss", "losses"}),
        plainest(held_out, _HEADLINES),
        held_out,
        plainest(unmarked, _ACCURACIES) if unmarked != outcomes else [],
        plainest(outcomes, {"loss", "losses"}),
        list(filter(is_loss, outcomes)),
        outcomes,
        [] if outcomes else [n for n in curves if is_held_out(n) and not words(n) & _DURATIONS],
        curves,
    ]
    return next((names[0] for names in choices if len(names) == 1), None)


def training_twin(runs: xr.Dataset, metric: str) -> str | None:
    """Return the training curve to show beside the held-out `metric`, if there is one.

    >>> runs = xr.Dataset({name: ("time", [1.0]) for name in ("loss", "acc", "val_acc")})
    >>> training_twin(runs, "val_acc"), training_twin(runs, "loss")
    ('acc', None)
    """
    if not is_held_out(metric):
        return None
    curves = [str(key) for key, array in runs.data_vars.items() if "time" in array.dims]
    measure = _meaning(metric) - HELD_OUT - _PLAIN
    twins = [name for name in curves if _meaning(name) - _PLAIN == measure]
    return min(twins or filter(is_training_loss, curves), key=len, default=None)
