"""The usual names of columns and settings. Patterns match the `name_key` of a whole name."""

import re
from collections.abc import Iterable
from functools import lru_cache

from plateaux.variables import RUN_COORDINATES
from plateaux.variables.metrics import is_outcome, words
from plateaux.variables.names import name_key

_COUNT = "((train|training|time|total|num|n|env|optimizer|gradient|grad|current|cum)_)*"
# Each clock with its unit, best first. Weights & Biases counts its own calls in `_step`.
_CLOCKS = {
    r"(\w+_)?global_?steps?": "step",
    "steps?": "step",
    r"(\w+_)?(total_?(time_?|env_?)steps|(time|env_)steps_total|num_env_steps_sampled\w*)": "step",
    f"{_COUNT}(time_?|env_?)?steps?|total_?env_?interacts": "step",
    "training_iteration": "iteration",
    f"{_COUNT}(iterations?|iters?|itr?|updates?)(_num)?": "step",
    "_step": "step",
    f"{_COUNT}frames?": "frame",
    f"{_COUNT}epochs?": "epoch",
    f"{_COUNT}episodes?": "episode",
    f"{_COUNT}rounds?": "round",
    f"{_COUNT}generations?": "generation",
}
# These may also be measurements or settings, so they are clocks only if they rise.
_OTHER_CLOCKS = {
    f"{_COUNT}batch(es)?(_?(idx|index|num|id))?": "step",
    f"{_COUNT}tokens?(_seen)?": "token",
    f"{_COUNT}(samples|examples)(_seen)?": "example",
    f"{_COUNT}flops?": "FLOP",
    r"relative_time\w*|_?runtime|wall_?(time|clock)|_?timestamp|seconds?|elapsed\w*": "second",
    "t|time|xs?": "step",
}
CLOCKS, OTHER_CLOCKS = tuple(_CLOCKS), tuple(_OTHER_CLOCKS)

_INDEX = "_?(id|idx|index|num|number)"
SEEDS = (
    f"seeds?(_everything|{_INDEX})?",
    "(random|rng|manual|global|run|init|model|config|train|training|trainer|exp|experiment)_?seed",
    r"(?!.*(data|split|eval|test|env))\w+_seed",
)
REPEATS = (f"(rep|repeat|replicate|repetition|fold)({_INDEX})?",)
RUNS = ("run", "run_?name", f"run{_INDEX}", f"trial({_INDEX})?")
METRICS = ("metric(_?name)?", "tag", "key", "variable", "name")
SPLITS = {"train", "training", "val", "valid", "validation", "test", "eval"}

# Names that runs, or the times made from them, need for themselves.
RESERVED = {"time", "seed", "step", "run", *RUN_COORDINATES, "converged", "stop_time"}
RESERVED |= {"critical_time", "status", "resolution"}

_SETTINGS = {"lr", "wd", "decay", "optimizer", "optimiser", "opt", "momentum", "dropout", "width"}
_SETTINGS |= {"depth", "layers", "hidden", "model", "arch", "method", "algo", "algorithm", "env"}
_SETTINGS |= {"condition", "variant", "group", "task", "dataset", "activation", "learning", "agent"}
_SETTINGS |= {"heads"}
_RESULTS = {"final", "best", "took", "duration", "elapsed", "runtime", "seconds", "solved"}
_RESULTS |= {"converged", "diverged", "grok", "grokked", "grokking", "delay", "done", "finished"}
_RESULTS |= {"outcome", "reason", "stopped", "verdict"}
_ABOUT_RESULTS = {"step", "epoch", "at", "last", "max", "min", "mean", "metric", "time", "s", "sec"}
_INCIDENTAL = re.compile(
    r"""(\w+_)?(status|state|devices?|gpus?|cuda|node|ip|pid|job|port|uuid|workers|commit|sha|hash
        |notes?|remarks?|description
        |comment|date|datetime|timestamp|started|created|at|cwd|command|cmd|argv|logdir|outdir)
    | (\w+_)?((torch|python|cuda|numpy|jax|transformers)_?version | (gpu|device)_?(name|type))
    | (\w+_)?(start|end|wall|run|total|elapsed|train|training)_?time | time | t0 | id | dir
    | (\w+_)?(job|run|trial|wandb|exp|experiment|array|hub_model|process|gpu|device)_?(id|num|index)
    | (\w+_)?(out|output|log|logging|save|ckpt|checkpoint|results?|work|run|exp|root|cache|tb)s?
        (_?(dir|path|file|folder|root|to))
    | (\w+_)?(out|output|resume\w*|(local|global)_rank|run_?name) | _?(wandb|slurm|git(?=_))\w*""",
    re.VERBOSE,
)
_BOOKKEEPING = re.compile(
    r"""(\w+_)?(log|logging|print|eval|ckpt|checkpoint)_(every|interval|freq|frequency|steps)\w*
    | (\w+_)?(save_\w+|verbose|quiet|debug|use_(wandb|tensorboard|tb))""",
    re.VERBOSE,
)
# At the end of a name, since `token_mixer` and `key_init` are ordinary settings.
_SECRET = re.compile(
    r"""\w*(passw(or)?d|passphrase|secret|credential)\w*
    | (\w+_)?(\w*key|\w*token|pass|pwd|pin|otp|auth|authorization|cookie|webhook|dsn|user|email
        |phone|account|entity|host|ur[il])(_?(name|id|number|value|read|write))?""",
    re.VERBOSE,
)


@lru_cache(maxsize=2**16)
def _rank(name: str, patterns: tuple[str, ...]) -> int | None:
    key = name_key(name)
    return next((i for i, pattern in enumerate(patterns) if re.fullmatch(pattern, key)), None)


def named_as(names: Iterable[str], patterns: tuple[str, ...]) -> list[str]:
    """Return the `names` that match one of `patterns`, the best match first.

    >>> named_as(["loss", "Epoch", "trainer/global_step"], CLOCKS)
    ['trainer/global_step', 'Epoch']
    """
    ranks = {name: _rank(name, patterns) for name in names}
    return [name for _, name in sorted((i, name) for name, i in ranks.items() if i is not None)]


def unit_of(clock: str) -> str:
    """Return the singular noun for what the column `clock` counts.

    >>> unit_of("total_flops"), unit_of("Iteration"), unit_of("games")
    ('FLOP', 'step', 'game')
    """
    rank = _rank(clock, CLOCKS + OTHER_CLOCKS)
    if rank is not None:
        return [*_CLOCKS.values(), *_OTHER_CLOCKS.values()][rank]
    return "step" if words(clock) & {"step", "steps"} else name_key(clock).removesuffix("s")


@lru_cache(maxsize=2**16)
def is_counter(name: str) -> bool:
    """Say whether `name` counts steps or time, and so neither measures nor names a run."""
    return _rank(name, (*CLOCKS, OTHER_CLOCKS[-2], "time|date(_?time)?")) is not None


@lru_cache(maxsize=2**16)
def is_usual_setting(name: str) -> bool:
    """Say whether `name` is that of a setting that people commonly vary."""
    known = bool(words(name) & _SETTINGS) or name_key(name) == "batch_size"
    return known and not is_outcome(name) and not is_incidental(name)


@lru_cache(maxsize=2**16)
def is_incidental(name: str) -> bool:
    """Say whether `name` tells where or when a run took place, and not what it tried."""
    return bool(_INCIDENTAL.fullmatch(name_key(name)))


def is_bookkeeping(name: str) -> bool:
    """Say whether the setting `name` only says what a run records."""
    return bool(_BOOKKEEPING.fullmatch(name_key(name)))


def is_result(name: str, *, surely: bool = False) -> bool:
    """Say whether a single value under `name` tells how a run went.

    >>> [is_result(name, surely=True) for name in ("final_test_acc", "best_epoch", "reward_scale")]
    [True, True, False]
    """
    telling = {word for word in words(name) if word in _RESULTS or is_outcome(word)}
    if surely and words(name) - telling - SPLITS - _ABOUT_RESULTS:
        return False
    return bool(words(name) & _RESULTS) or is_outcome(name)


def is_secret(name: str) -> bool:
    """Say whether a value under `name` is likely a secret, or tells who ran the training."""
    return bool(_SECRET.fullmatch(name_key(re.sub("(?<=[a-z])(?=[A-Z])", "_", name))))


def label_text(label: object) -> str:
    """Write a label as people do: 3.0 as 3, and 0.1 + 0.2 as 0.3."""
    return "none" if label is None else f"{label:.15g}" if isinstance(label, float) else str(label)
