"""The function that a trained network computes."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from plateaux.simulation.inspection.networks import Networks, measure, weights_at
from plateaux.simulation.problems import Problem
from plateaux.simulation.problems.maps import Map
from plateaux.simulation.provenance import conditions_of, problem_of
from plateaux.simulation.settings import checks
from plateaux.variables import labelled

_GRID_POINTS = 101


def learned_map(runs: xr.Dataset, time: Any = None, *, x: ArrayLike | None = None) -> xr.DataArray:
    """Return the function that each network computes, with the `target` as a coordinate if known.

    Parameters
    ----------
    runs
        The result of a simulation.
    time
        None for the final weights, ``"all"`` for every recorded time, or one or more such times.
    x
        The inputs, scaled as the network saw them: numbers for a network with one input, which
        become the dimension `x`, or rows, which become `pattern`. By default a grid on [0, 1] for
        a map of one value, and otherwise the examples that `hessian` and `lesion` use.

    Returns
    -------
    xarray.DataArray
        The outputs, over the dimensions of the runs, ``x`` or ``pattern``, and ``output_unit`` if
        there are several. A diverged run gives NaN.

    Examples
    --------
    >>> from plateaux import learned_map, simulate
    >>> curve = learned_map(simulate(seeds=1, steps=200_000), x=[0.25, 0.5]).squeeze()
    >>> curve.values.round(1), curve["target"].values
    (array([0.5, 0.9]), array([0.4975, 0.995 ]))
    """
    weights, problem = weights_at(runs, time), problem_of(runs)
    inputs, outputs, targets = _inputs(runs, problem, x)
    dim = "x" if inputs.shape[1] == 1 and not problem.in_epochs else "pattern"
    if dim == "x" and targets is not None:  # The problem's own examples are to make a curve.
        order = np.argsort(inputs[:, 0], kind="stable")
        inputs, targets = inputs[order], targets[order]
    table = np.hstack([inputs, np.zeros((len(inputs), outputs))])

    def respond(networks: Networks) -> dict[str, np.ndarray]:
        if (wanted := networks.architecture.sizes[0]) != inputs.shape[1]:
            raise ValueError(f"The network has {wanted} inputs; give x as rows of {wanted} values.")
        return {"learned_map": networks.outputs(table)}

    layout = {"learned_map": {dim: len(inputs), "output_unit": outputs}}
    result = measure(runs, weights, respond, layout)
    if dim == "x":
        result = result.assign_coords(x=inputs[:, 0])
    if isinstance(problem, Map) and dim == "x":
        values = (result.coords.get(name, value) for name, value in problem.parameters.items())
        target = problem.rule(*values, result["x"])
        result = result.assign_coords(target=(target.dims, target.values))
    elif targets is not None:
        result = result.assign_coords(target=((dim, "output_unit"), targets))
    if outputs == 1 and not problem.in_epochs:
        result = result.squeeze("output_unit")
    return labelled(result)["learned_map"]


def _inputs(runs: xr.Dataset, problem: Problem, x: Any) -> tuple[np.ndarray, int, Any]:
    """Return rows of inputs, the number of outputs, and the targets if they are known."""
    problems = [condition.problem for condition in conditions_of(runs)]
    if len(outputs := {one.sizes()[1] for one in problems}) > 1:
        raise ValueError("The networks differ in their number of outputs; select one size.")
    count = outputs.pop()
    if x is None and isinstance(problem, Map) and problem.inputs == 1:
        x = np.linspace(0, 1, _GRID_POINTS).round(12)
    if x is not None:
        rows = np.atleast_1d(checks.finite_array("x", x))
        return rows.reshape(len(rows), -1), count, None
    seeds = np.ravel(runs.coords.get("seed", 0)).tolist()
    if problem.seeded and len(seeds) > 1:
        raise ValueError("Each seed has its own examples; select one seed, or give x.")
    first = problems[0].as_rows(problems[0].sample(seeds[0]))
    for other in problems:
        changed = [
            name for name, value in other.settings.items() if value != problems[0].settings[name]
        ]
        if changed and not np.array_equal(other.as_rows(other.sample(seeds[0])), first):
            raise ValueError(
                f"The examples differ along {changed[-1]!r}; select one value, or give x."
            )
    return first[:, :-count], count, first[:, -count:]
