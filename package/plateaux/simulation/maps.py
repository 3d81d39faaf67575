"""The function that a trained network computes."""

from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from plateaux.simulation import checks
from plateaux.simulation.problems import Patterns, Problem, TentMap, problem_of
from plateaux.simulation.trained import Networks, measure, weights_at
from plateaux.variables import fixed_settings, labelled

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
        the tent map, and otherwise the examples that `hessian` and `lesion` use.

    Examples
    --------
    >>> from plateaux import simulate
    >>> curve = learned_map(simulate(seeds=1, steps=200_000), x=[0.25, 0.5]).squeeze()
    >>> curve.values.round(1), curve["target"].values
    (array([0.5, 0.9]), array([0.4975, 0.995 ]))
    """
    weights, problem = weights_at(runs, time), problem_of(runs)
    if x is None and isinstance(problem, TentMap):
        x = np.linspace(0, 1, _GRID_POINTS).round(12)
    outputs = problem.outputs
    examples = _only_sample(problem, runs, weights) if x is None else None
    rows = (
        np.atleast_1d(checks.finite_array("x", x)) if examples is None else examples[:, :-outputs]
    )
    rows = rows.reshape(len(rows), -1)
    table = np.hstack([rows, np.zeros((len(rows), outputs))])

    def respond(networks: Networks) -> dict[str, np.ndarray]:
        if (wanted := networks.architecture.sizes[0]) != rows.shape[1]:
            raise ValueError(f"The network has {wanted} inputs; give x as rows of {wanted} values.")
        return {"learned_map": networks._replace(sample=table).outputs()}

    dim = "x" if rows.shape[1] == 1 and not isinstance(problem, Patterns) else "pattern"
    layout = {"learned_map": {dim: len(rows), "output_unit": outputs}}
    result = measure(runs, weights, respond, layout)["learned_map"]
    if dim == "x":
        result = result.assign_coords(x=rows[:, 0])
    if isinstance(problem, TentMap):
        target = problem.target(result["r"], result["x"])
        result = result.assign_coords(target=(target.dims, target.values))
    elif examples is not None:
        result = result.assign_coords(target=((dim, "output_unit"), examples[:, -outputs:]))
    if not isinstance(problem, Patterns):
        result = result.squeeze("output_unit")
    return labelled(result.sortby("x") if dim == "x" and x is None else result)


def _only_sample(problem: Problem, runs: xr.Dataset, weights: xr.DataArray) -> np.ndarray:
    """Return the examples of a series or of patterns, which must not differ between the runs."""
    settings = fixed_settings(runs)
    for name in set(problem.sample_settings) & set(weights.coords):
        if weights[name].size > 1:
            raise ValueError(f"The examples differ along {name!r}; select one value, or give x.")
        settings[name] = weights[name].item()
    return problem.sample(settings)
