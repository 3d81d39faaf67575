"""The usual names of columns, settings and files. Those of metrics are in `variables.metrics`.

A tuple has regular expressions for the `name_key` of a whole name, the best first; see `named_as`.
A set has single words, to compare with the `words` of a name.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from plateaux.variables import RUN_COORDINATES
from plateaux.variables.metrics import HELD_OUT, is_outcome, words
from plateaux.variables.names import name_key

# What counts the progress of training.
_TOTAL = "((train|training|time|total|num|n|env|optimizer|gradient|grad|current|cum)_)*"
BATCHES = (f"{_TOTAL}batch(es)?(_?(idx|index|num|id))?",)
SECONDS = (r"relative_time\w*|_?runtime|wall_?(time|clock)|_?timestamp|seconds?|elapsed\w*",)
X_AXES = ("t|time|xs?",)
_UNIT_OF_CLOCK = {
    r"(\w+_)?global_?steps?": "step",
    "steps?": "step",
    r"(\w+_)?(total_?(time_?|env_?)steps|(time|env_)steps_total|num_env_steps_sampled\w*)": "step",
    f"{_TOTAL}(time_?|env_?)?steps?|total_?env_?interacts": "step",
    "training_iteration": "iteration",
    f"{_TOTAL}(iterations?|iters?|it[rs]?|updates?)(_num)?": "step",
    "_step": "step",  # Weights & Biases counts its own calls.
    f"{_TOTAL}frames?": "frame",
    f"{_TOTAL}epochs?": "epoch",
    f"{_TOTAL}episodes?": "episode",
    f"{_TOTAL}rounds?": "round",
    f"{_TOTAL}generations?": "generation",
}
# These may also be measurements or settings, so they are clocks only if they rise.
_UNIT_OF_OTHER_CLOCK = {
    BATCHES[0]: "step",
    f"{_TOTAL}tokens?(_seen)?": "token",
    f"{_TOTAL}(samples|examples)(_seen)?": "example",
    f"{_TOTAL}flops?": "FLOP",
    SECONDS[0]: "second",
    X_AXES[0]: "step",
}
CLOCKS, OTHER_CLOCKS = tuple(_UNIT_OF_CLOCK), tuple(_UNIT_OF_OTHER_CLOCK)
_COUNTERS = (*CLOCKS, *SECONDS, "time|date(_?time)?")
INTERVALS = (r"(\w+_)?(log|logging|print|eval|val|test)_(every|interval|freq)\w*",)  # of records

# What tells repeats apart.
_INDEX = "_?(id|idx|index|num|number|no|nr)"
SEEDS = (
    f"seeds?(_everything|{_INDEX})?",
    "(random|rng|manual|global|run|init|model|config|train|training|trainer|exp|experiment)_?seed",
    r"(?!.*(data|split|eval|test|env))\w+_seed",
    "random_state|p?rng_?key",
)
REPEATS = (f"(rep|repeat|replica|replicate|repetition|reali[sz]ation|fold)({_INDEX})?",)
RUNS = ("run", "run_?name", f"run{_INDEX}", f"trial({_INDEX})?")

# What a value is of.
METRIC_NAMES = ("metric(_?name)?", "tag", "key", "variable", "name")  # in a table of long form
SPLITS = {"train", "training", *HELD_OUT}
MEANS = {"mean", "avg", "average", "averaged", "aggregate", "aggregated", "summary", "std"}
SUMMARIES = MEANS | {"median", "min", "max", "final", "best"}

# Words in a path that say which of a run's files it is, and not which run.
FILE_WORDS = SPLITS | {
    *("log", "logs", "metrics", "history", "progress", "result", "results", "stats", "curves"),
    *("scalars", "summaries", "records", "data", "evaluation", "evaluations"),
    *("csv", "json", "tb", "tensorboard", "copy", "backup"),
}

# Names that runs, or the times made from them, need for themselves.
RESERVED = {
    *("time", "seed", "step", "run", *RUN_COORDINATES, "converged", "stop_time"),
    *("critical_time", "status", "resolution"),
}

# What differs between runs.
SCHEDULED = {"lr", "learning", "momentum"}  # settings that may change within a run
_SETTINGS = SCHEDULED | {
    *("wd", "decay", "optimizer", "optimiser", "opt", "dropout"),
    *("model", "arch", "width", "depth", "layers", "hidden", "heads", "activation"),
    *("method", "algo", "algorithm", "agent", "env", "task", "dataset"),
    *("condition", "variant", "group"),
}
_QUANTITY = re.compile(
    "[a-z]|degree|order|rank|size|dim|len(gth)?|level|mod(ulus)?|prime|ratio|frac|noise|scale"
    "|alpha|beta|gamma|lambda|bs|batch|layer|block|head|expert|digit|shot|(block|expert|digit)s"
)
_RESULTS = {
    *("final", "best", "took", "duration", "elapsed", "runtime", "seconds", "delay"),
    *("solved", "converged", "diverged", "grok", "grokked", "grokking", "done", "finished"),
    *("outcome", "reason", "stopped", "verdict"),
}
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
    | (\w+_)?(max_(steps|iters|iterations|epochs)|total_timesteps)  # how long it is watched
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
    units = _UNIT_OF_CLOCK | _UNIT_OF_OTHER_CLOCK
    if (rank := _rank(clock, tuple(units))) is not None:
        return list(units.values())[rank]
    return "step" if words(clock) & {"step", "steps"} else name_key(clock).removesuffix("s")


@lru_cache(maxsize=2**16)
def is_counter(name: str) -> bool:
    """Say whether `name` counts steps or time, and so neither measures nor names a run."""
    return _rank(name, _COUNTERS) is not None


@lru_cache(maxsize=2**16)
def is_usual_setting(name: str) -> bool:
    """Say whether `name` is that of a setting that people commonly vary."""
    known = bool(words(name) & _SETTINGS) or name_key(name) == "batch_size"
    return known and not is_outcome(name) and not is_incidental(name)


def is_quantity(name: str) -> bool:
    """Say whether a number under `name` is a setting, even if it goes 1, 2, 3 as repeats do."""
    return is_usual_setting(name) or bool(_QUANTITY.fullmatch(name.lower()))


@lru_cache(maxsize=2**16)
def is_incidental(name: str) -> bool:
    """Say whether `name` tells where or when a run took place, and not what it tried."""
    return bool(_INCIDENTAL.fullmatch(name_key(name)))


def is_bookkeeping(name: str) -> bool:
    """Say whether the setting `name` only says what a run records, or for how long."""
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
