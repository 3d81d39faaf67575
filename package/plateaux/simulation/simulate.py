"""The public simulations: `simulate_problem`, and three presets that have defaults of their own."""

import difflib
import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from plateaux.io.atomic import PathLike
from plateaux.simulation.conditions import COMMON, declared_for
from plateaux.simulation.presets import PRESETS
from plateaux.simulation.problems import Problem, Series, TentMap
from plateaux.simulation.problems.catalogue import BUILT_IN, as_problem
from plateaux.simulation.problems.patterns import Patterns
from plateaux.simulation.recording import RecordSettings
from plateaux.simulation.settings import checks
from plateaux.simulation.settings.network import MOST_LANE_UNITS
from plateaux.simulation.study import Study

Integers = int | Sequence[int] | np.ndarray
Numbers = float | Sequence[float] | np.ndarray
Names = str | Sequence[str]


def simulate_problem(
    problem: Problem | str,
    seeds: Integers = 32,
    steps: int | None = None,
    **settings: Any,
) -> xr.Dataset:
    """Train networks on one of `plateaux.problems`, by default with its published settings.

    A list sweeps a setting, be it the problem's, the network's or the optimizer's. A run depends on
    its seed and settings alone, and everything random is drawn for each seed.

    Parameters
    ----------
    problem
        A problem, such as ``problems.ModularAddition(modulus=23)``, or its name.
    seeds
        How many seeds, from 0 on, or a list of them.
    steps
        Updates in each run; by default enough for the published settings to learn.
    **settings
        Any field of the problem, and those below. The defaults given there are those of
        `problems.Arrays` and `problems.Sampler`; each standard problem states its own. A setting
        that would have no effect, such as `beta2` under SGD alone, is refused.

    Other Parameters
    ----------------
    hidden_size, hidden_layers : int
        The units in each hidden layer (64), and the number of such layers (1).
    widths : str
        Hidden layers of unequal size instead, as in ``"64x32"``.
    activation, output_activation : str
        ``"relu"`` (hidden units), ``"linear"`` (outputs), ``"tanh"``, ``"logistic"``, ``"erf"``,
        ``"quadratic"``, or ``"hermite1"`` to ``"hermite6"``.
    bias : str
        One bias for each ``"unit"`` (the default), one ``"shared"`` by each layer, or ``"none"``.
    init : str
        Initial weights are uniform within ``±init_scale/√inputs`` (``"fan_in"``, the default) or
        within ``±init_scale`` (``"uniform"``), or have that standard deviation (``"normal"``).
    init_scale : float
        By default 1.
    frozen : str
        Layers that do not learn: ``"none"``, ``"output"``, ``"layer1+layer2"`` and so on.
    dtype : str
        The precision of training: ``"float32"`` (the default) or ``"float64"``.
    loss_function : str
        ``"squared"`` (½·error², the default for numbers), ``"cross_entropy"`` (for classes) or
        ``"hinge"``, as a mean over the batch. Two classes share one output, with the targets ±1.
    stop_below : float
        End each run at its first record with a lower value of `stop_on`.
    stop_on : str
        ``"loss"`` (the default), ``"test_loss"`` or ``"test_error"`` (1 − accuracy).
    optimizer : str
        ``"sgd"`` (the default), ``"adam"`` or ``"adamw"``, as in PyTorch.
    batch_size : int or str
        The examples in an update (32); 1 for online learning, or ``"full"`` for the training set.
    learning_rate, momentum : float
        By default 0.1 and 0. Momentum is for SGD.
    beta1, beta2, epsilon : float
        Those of Adam and AdamW: 0.9, 0.999 and 1e-8.
    weight_decay : float
        The factor λ (0) of the term ``λ·w`` in the gradient. Under AdamW it is decoupled.
    constraint : str
        ``"sphere"`` keeps each unit of the first layer at length 1; by default ``"none"``.
    record_every : int
        The steps between records; by default it follows the size of the problem.
    records_per_decade : int
        Space the records logarithmically instead, with this many while the step grows tenfold.
    record : str or list of str
        More variables: ``"weights"``, ``"norm_by_layer"``, ``"displacement"``,
        ``"direction_cosine"``, and for a problem with a teacher ``"overlaps"``.
    window, weight_group, weights_every, cosine_window, initial_weights
        As in `simulate`. The window is by default `record_every`.
    workers, executor, output, overwrite, progress
        As in `simulate`.

    Returns
    -------
    xarray.Dataset
        `loss`, `test_loss`, `weight_norm`, `step_size`, `coherence`, and for classes `accuracy` and
        `test_accuracy`, from step 0 on; and `final_weights`. Test measures are taken at the
        record's weights, and so are those of a fixed training set. Those of fresh examples are
        means over the record's batches.

    Examples
    --------
    >>> from plateaux import problems, simulate_problem
    >>> runs = simulate_problem(problems.ModularAddition(), 2, 600, weight_decay=[0, 3])
    >>> (runs["test_accuracy"].sel(time=600).min("seed") > 0.9).values
    array([False,  True])
    """
    return _run("simulate_problem", {"problem": problem, "seeds": seeds, "steps": steps} | settings)


def simulate(
    seeds: Integers = 32,
    steps: int = 1_000_000,
    r: Numbers = 1.99,
    input_type: Names = "tent",
    hidden_size: Integers = 3,
    *,
    hidden_layers: Integers = 2,
    activation: Names = "tanh",
    bias: Names = "shared",
    learning_rate: Numbers = 0.05,
    init_scale: Numbers = 0.05,
    momentum: Numbers = 0.0,
    weight_decay: Numbers = 0.0,
    stop_below: Numbers | None = None,
    initial_weights: ArrayLike | None = None,
    record_every: int = 500,
    record: Names = (),
    window: Integers | None = 500,
    weight_group: Names | None = None,
    weights_every: int | None = None,
    cosine_window: int = 200,
    workers: int | None = None,
    executor: Executor | Any | None = None,
    output: PathLike | None = None,
    overwrite: bool = False,
    progress: bool | None = None,
) -> xr.Dataset:
    """Train networks online to predict the tent map ``f(x) = r·min(x, 1 − x)``.

    Each setting from `r` to `stop_below` may be a list, which becomes a dimension. A run depends
    on its seed and settings alone, bit for bit, and a seed has the same initial weights under
    every input type.

    Parameters
    ----------
    seeds
        How many seeds, from 0 on, or a list of them.
    steps
        Updates in each run, one for each example.
    r
        The slope of the map, in (0, 2].
    input_type
        ``"tent"``: the orbit. ``"shuffled"``, ``"reversed"``: the orbit, reordered in blocks of
        20,000 steps. ``"uniform"``: independent draws on [0, 1].
    hidden_size, hidden_layers, activation
        The hidden units, such as ``"tanh"`` or ``"logistic"``. The output is linear, with no bias.
    bias
        ``"shared"`` for one bias in each layer, ``"unit"`` for one in each unit, or ``"none"``.
    learning_rate, momentum, weight_decay
        The update is ``δw = momentum·δw − learning_rate·(∂E/∂w + weight_decay·w)``, with
        ``E = ½·error²``.
    init_scale
        Initial weights are uniform within ± this.
    stop_below
        End each run at the first full-length record whose loss is below this.
    initial_weights
        Start from these instead: one value for each parameter, a row of them for each seed, or a
        labelled array such as the `final_weights` of earlier runs.
    record_every
        Steps in a record. The last record is shorter if this does not divide `steps`.
    record
        More variables: ``"weights"``, ``"input"``, ``"displacement"``, ``"direction_cosine"``.
    window
        The window T of the coherence, in steps, or a list of them; None for `record_every`.
    weight_group
        Take the coherence over these groups of weights, along a dimension of their own: ``"all"``,
        ``"matrices"``, ``"biases"``, ``"layer1"``, ``"layer2"`` and so on.
    weights_every
        Record the weights at this interval, along `weights_time`.
    cosine_window
        The window of the direction cosines, in steps.
    workers
        Threads to use, by default one for each core; with `executor`, how many it has.
    executor
        A Dask ``Client`` or any `concurrent.futures` executor, to use instead of local threads.
    output
        A netCDF file to write. Finished runs reach the disk at once, the same call resumes after
        an interruption, and the study may be larger than memory; a large result comes back lazy.
    overwrite
        Whether `output` may replace another study's result or unfinished work.
    progress
        Whether to show a progress bar; by default in a terminal or a notebook.

    Returns
    -------
    xarray.Dataset
        `loss`, `step_size`, `coherence` and `final_weights` over `r`, `input_type`, `hidden_size`,
        `seed` and `time`. Curves are NaN after a run has stopped or diverged; the coordinates
        `last_time` and `diverged_at` say when.

    References
    ----------
    T. Hondou, "ニューラルネットワークの学習過程の定量的理解" (A quantitative understanding of the
    learning process of neural networks). The default settings are that paper's.

    Examples
    --------
    >>> from plateaux import simulate
    >>> runs = simulate(seeds=4, steps=2000, input_type=["tent", "uniform"])
    >>> dict(runs["loss"].sizes)
    {'r': 1, 'input_type': 2, 'hidden_size': 1, 'seed': 4, 'time': 4}
    """
    return _run("simulate", locals())


def simulate_series(
    series: ArrayLike,
    input_type: Names = "ordered",
    embedding: Integers = 1,
    *,
    scale: Names = "unit",
    **options: Any,
) -> xr.Dataset:
    """Train networks online to predict the next value of `series` from `embedding` past ones.

    When the examples run out, a run starts again from the first, so no example spans the seam.

    Parameters
    ----------
    series
        Finite numbers, in order of time. They are stored in the result.
    input_type
        The order of the examples: ``"ordered"``, ``"reversed"``, or ``"shuffled"`` anew for each
        pass and seed. Each example always maps past values to the next one.
    embedding
        How many past values the network sees, the oldest first.
    scale
        ``"unit"`` maps the series' range linearly onto [0, 1], the tent map's own range, and the
        loss is in those units. ``"none"`` leaves it as it is.
    **options
        Any other argument of `simulate` but `r`. The network is the same.

    Returns
    -------
    xarray.Dataset
        As from `simulate`, and `test_loss`: the loss at each record's weights, on 64 examples from
        across the series. Judge runs by that, since the online `loss` also falls for a network
        that merely tracks the last few values.

    Examples
    --------
    >>> import numpy as np
    >>> from plateaux import simulate_series
    >>> runs = simulate_series(np.sin(np.arange(300)), embedding=2, seeds=2, steps=1000)
    >>> runs.sizes["parameter"]
    20
    """
    own = {"series": series, "input_type": input_type, "embedding": embedding, "scale": scale}
    return _run("simulate_series", own | options)


def simulate_patterns(
    patterns: str | tuple[ArrayLike, ArrayLike] = "xor",
    seeds: Integers = 32,
    steps: int = 20_000,
    hidden_size: Integers = 2,
    *,
    hidden_layers: Integers = 1,
    activation: Names = "logistic",
    output_activation: Names | None = None,
    bias: Names = "unit",
    update: Names = "batch",
    learning_rate: Numbers = 0.5,
    init_scale: Numbers = 1.0,
    stop_below: Numbers | None = 0.005,
    record_every: int = 50,
    window: Integers | None = None,
    **options: Any,
) -> xr.Dataset:
    """Train layered networks on a table of patterns until each meets its criterion.

    A step is an epoch. The loss is ``½·Σ error²`` over the outputs, averaged over the patterns.

    Parameters
    ----------
    patterns
        ``"xor"``, ``"parity3"`` and so on, or ``(inputs, targets)`` with a row for each pattern.
        They are stored in the result.
    output_activation
        ``"logistic"``, ``"tanh"`` or ``"linear"``; by default `activation`. Outputs have a bias.
    update
        ``"batch"``: one update an epoch, by the gradient summed over the patterns, each of which
        brings its own weight decay. ``"pattern"``: one for each pattern, in the table's order.
    stop_below
        A run ends as soon as the loss at its present weights is below this, and keeps those
        weights. With None it takes all `steps`.
    seeds, steps, hidden_size, hidden_layers, activation, bias, learning_rate, init_scale
        As in `simulate`.
    record_every, window, **options
        As in `simulate`. Step sizes and coherence are kept only if `record` or `window` asks.

    Returns
    -------
    xarray.Dataset
        `loss` over `time`, and each run's `converged`, `stop_time`, `final_loss` and
        `final_weights`. It goes into `summarize`, `compare` and `hessian` as it is.

    Examples
    --------
    >>> from plateaux import simulate_patterns
    >>> runs = simulate_patterns("xor", seeds=8, hidden_size=4)
    >>> bool(runs["converged"].all())
    True
    """
    own = {name: value for name, value in locals().items() if name != "options"}
    return _run("simulate_patterns", own | options)


SIMULATIONS: dict[str, Callable[..., xr.Dataset]] = {
    function.__name__: function for function in (simulate, simulate_series, simulate_patterns)
}
EXECUTION = ("workers", "executor", "output", "overwrite", "progress")
_OF_TABLES = {
    "column": "a file as series",
    "targets": "a file as data or patterns",
    "decimal": "a file as series, data or patterns",
    "test_data": "data",
    "data": "no problem, or Arrays",
    "series": "no problem, or Series",
}


@functools.cache
def defaults(simulation: str) -> Mapping[str, Any]:
    """Return every argument that a preset takes, with its default."""
    own, shared = (
        {name: parameter.default for name, parameter in inspect.signature(f).parameters.items()}
        for f in (SIMULATIONS[simulation], simulate)
    )
    own.pop("options", None)
    return own | {name: shared[name] for name in shared if name not in (*own, "r", "input_type")}


def simulation_for(arguments: Mapping[str, Any]) -> str:
    """Return the name of the function that takes these arguments."""
    for kind in ("problem", "series", "patterns"):
        if kind in arguments:
            return f"simulate_{kind}"
    return "simulate"


def design(simulation: str, arguments: Mapping[str, Any]) -> tuple[Study, dict[str, Any]]:
    """Check a simulation's arguments without running it; return the study and how to run it."""
    preset = PRESETS[simulation]
    if preset.is_general:
        problem = as_problem(arguments["problem"])
        preset = preset._replace(settings=tuple(declared_for(problem)))
        given = _with_arguments(_general_defaults(problem), arguments, type(problem).__name__)
    else:
        given = _with_arguments(defaults(simulation), arguments, simulation)
        problem = _preset_problem(given)
    for name, default in (("overwrite", False), ("progress", None)):
        if given[name] is not default and not isinstance(given[name], bool | np.bool_):
            raise TypeError(f"{name} must be true or false, not {given[name]!r}.")
    return Study(problem, preset, given), {name: given[name] for name in EXECUTION}


def _with_arguments(
    known: Mapping[str, Any], arguments: Mapping[str, Any], owner: str
) -> dict[str, Any]:
    """Put `arguments` in place of the `known` defaults, and refuse any that has none."""
    for name in arguments:
        if name not in known:
            raise TypeError(f"{owner} has no setting {name!r}; {_advice(name, list(known))}.")
    return {**known, **arguments}


def _general_defaults(problem: Problem) -> dict[str, Any]:
    """Return every argument that `simulate_problem` takes; None stands for a published value."""
    names = ["problem", *declared_for(problem), *RecordSettings.declared()]
    shared = defaults("simulate")
    kept = ("seeds", "initial_weights", "cosine_window", *EXECUTION)
    if clashes := problem.declared().keys() & {*COMMON, *RecordSettings.declared(), *kept}:
        raise ValueError(f"{clashes.pop()!r} is a setting of every problem; rename that field.")
    return dict.fromkeys(names) | {name: shared[name] for name in kept}


def _preset_problem(given: Mapping[str, Any]) -> Problem:
    checks.values("hidden_size", given["hidden_size"], checks.whole(1, MOST_LANE_UNITS))
    if "series" in given:
        return Series(given["series"])
    if "patterns" in given:
        return Patterns(given["patterns"])
    inputs = checks.choice("tent", "uniform", "shuffled", "reversed")
    checks.values("input_type", given["input_type"], inputs)
    return TentMap()


def _advice(name: str, known: list[str]) -> str:
    if name in COMMON:
        return "use simulate_problem (--problem), which takes a TentMap or a Series too"
    if owners := [problem for problem, kind in BUILT_IN.items() if name in kind.declared()]:
        return f"it belongs to the problem {' or '.join(owners)} (--problem)"
    if name in _OF_TABLES:
        return f"in a study file or a command it goes with {_OF_TABLES[name]}"
    close = [other for other in known if other.startswith(f"{name}_")]
    if close := close or difflib.get_close_matches(name, known, 1, 0.8):
        return f"write {close[0]}, if that is what you mean"
    return f"choose from {', '.join(known)}"


def _run(simulation: str, arguments: dict[str, Any]) -> xr.Dataset:
    from plateaux.simulation.engine.running import run  # Help and dry runs start faster without it.

    study, execution = design(simulation, arguments)
    return run(study, **execution)
