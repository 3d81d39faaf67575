"""The three simulations: from settings to a dataset, in memory or through a file."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from plateaux.io.atomic import PathLike
from plateaux.simulation.problems import problem_for
from plateaux.simulation.running import run
from plateaux.simulation.study import Study

Integers = int | Sequence[int] | np.ndarray
Numbers = float | Sequence[float] | np.ndarray
Names = str | Sequence[str]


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
        The hidden units, ``"tanh"`` or ``"logistic"``. The output is linear, without a bias.
    bias
        ``"shared"`` for one bias in each layer, or ``"unit"`` for one in each unit.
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

    Examples
    --------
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
        Any other argument of `simulate` but `r`. The network and the result are the same.

    Examples
    --------
    >>> runs = simulate_series(np.sin(np.arange(300)), embedding=2, seeds=2, steps=1000)
    >>> runs.sizes["parameter"]
    20
    """
    return _run("simulate_series", locals())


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
    >>> runs = simulate_patterns("xor", seeds=8, hidden_size=4)
    >>> bool(runs["converged"].all())
    True
    """
    return _run("simulate_patterns", locals())


SIMULATIONS: dict[str, Callable[..., xr.Dataset]] = {
    function.__name__: function for function in (simulate, simulate_series, simulate_patterns)
}
EXECUTION = ("workers", "executor", "output", "overwrite", "progress")


def defaults(simulation: str) -> dict[str, Any]:
    """Return every argument that a simulation takes, with its default."""
    own, shared = (
        {name: parameter.default for name, parameter in inspect.signature(f).parameters.items()}
        for f in (SIMULATIONS[simulation], simulate)
    )
    own.pop("options", None)
    return own | {name: shared[name] for name in shared if name not in (*own, "r", "input_type")}


def design(simulation: str, arguments: Mapping[str, Any]) -> tuple[Study, dict[str, Any]]:
    """Check a simulation's arguments without running it; return the study and how to run it."""
    given = defaults(simulation)
    if unknown := [name for name in arguments if name not in given]:
        raise TypeError(
            f"{simulation} has no setting {unknown[0]!r}; choose from {', '.join(given)}."
        )
    given |= arguments
    for name, default in (("overwrite", False), ("progress", None)):
        if given[name] is not default and not isinstance(given[name], bool | np.bool_):
            raise TypeError(f"{name} must be true or false, not {given[name]!r}.")
    return Study(problem_for(given), given), {name: given[name] for name in EXECUTION}


def _run(simulation: str, arguments: dict[str, Any]) -> xr.Dataset:
    options = arguments.pop("options", {})
    study, execution = design(simulation, arguments | options)
    return run(study, **execution)
