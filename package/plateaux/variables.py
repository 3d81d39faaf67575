"""Every variable and coordinate, declared once: name, meaning and units."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import xarray as xr

from plateaux._version import __version__

FORMAT_VERSION = 1
STATUSES = ("learned", "no_plateau", "censored", "diverged", "missing")
CI_BOUNDS = ("lower", "upper")
# What travels with each run's curves.
RUN_COORDINATES = ("last_time", "diverged_at", "chance_loss", "first_loss")
# What a simulation was given, as opposed to what it found.
GIVEN = ("series", "pattern_inputs", "pattern_targets", "initial_weights")
# The dimensions along which a run goes on.
CLOCKS = ("lag", "time", "weights_time")

Labelled = TypeVar("Labelled", xr.Dataset, xr.DataArray)


class Variable(NamedTuple):
    long_name: str  # short enough for an axis label
    meaning: str
    units: str = "1"


_SETTINGS = {
    "seed": Variable("seed", "Names a run's initial weights and input."),
    "r": Variable("tent slope r", "The slope of the tent map r·min(x, 1−x)."),
    "input_type": Variable("input type", "Which values the network sees, and in what order."),
    "hidden_size": Variable("hidden size", "Units in each hidden layer."),
    "hidden_layers": Variable("hidden layers", "The number of hidden layers."),
    "learning_rate": Variable("learning rate", "The factor ε in δw = −ε·∂E/∂w."),
    "init_scale": Variable("initial scale", "Initial weights are uniform within ± this."),
    "bias": Variable("bias", "One bias for each layer (shared) or for each unit."),
    "activation": Variable("activation", "The units' transfer function."),
    "output_activation": Variable("output activation", "The output units' transfer function."),
    "update": Variable("update", "One update an epoch (batch), or one a pattern."),
    "momentum": Variable("momentum", "The share of the last update that is added to the next."),
    "weight_decay": Variable("weight decay", "The factor λ of the penalty ½·λ·|w|² an example."),
    "stop_below": Variable("stopping criterion", "A run ends once its loss is below this."),
    "embedding": Variable("embedding", "How many past values predict the next."),
    "scale": Variable("scaling", "Whether a series is mapped onto [0, 1] (unit) or not (none)."),
    "steps": Variable("steps", "The most updates in a run; epochs for patterns."),
    "record_every": Variable("record interval", "The steps that each record covers."),
    "record": Variable("recorded variables", "What is kept over time."),
    "weights_every": Variable("weights interval", "The steps between recorded weights."),
    "cosine_window": Variable("cosine window", "The steps of drift around a direction cosine."),
    "condition": Variable("condition", "One combination of the logged settings."),
}

_AXES = {
    "time": Variable("step", "Updates so far (epochs for patterns); a record ends at its time."),
    "weights_time": Variable("step", "The times of weights that are kept more sparsely."),
    "step": Variable("logged step", "A value's exact step, where time is a coarser, shared axis."),
    "run": Variable("run", "A run's name in the logs, where seeds were renumbered."),
    "lag": Variable("steps since the critical time", "Time less the run's own critical time."),
    "window": Variable("window T (steps)", "The number of steps that a coherence covers."),
    "weight_group": Variable("weight group", "The weights that a coherence is taken over."),
    "parameter": Variable("parameter", "Layer by layer: the matrix W[unit, input], then biases."),
    "other_parameter": Variable("parameter", "The second axis of a matrix over parameters."),
    "mode": Variable("mode", "The rank of an eigenvalue, from the lowest."),
    "cosine": Variable("direction cosine α", "The centre of a histogram bin on [−1, 1]."),
    "component": Variable("principal component", "Directions in order of falling variance."),
    "x": Variable("input x", "A value given to the network."),
    "sample": Variable("sample", "The position of a value in a series."),
    "pattern": Variable("pattern", "A row of the training table."),
    "input_unit": Variable("input unit", "A column of the inputs."),
    "output_unit": Variable("output unit", "A column of the targets."),
    "lesion": Variable("lesion", "One instance of damage."),
    "fraction": Variable("share of connections removed", "The size of a random lesion."),
    "transition": Variable("transition", "The rank of a transition in its run, from 1."),
    "threshold": Variable("threshold", "The level whose crossing counts as learning."),
    "relative_tolerance": Variable(
        "relative tolerance", "Negative means below −this × the largest eigenvalue."
    ),
    "ci_bound": Variable("interval bound", "The lower or upper end of a confidence interval."),
}

_RUNS = {
    "loss": Variable("loss", "The mean of ½·error² over the examples of a record."),
    "step_size": Variable("step size ⟨|δw|⟩", "The mean length of a record's updates."),
    "displacement": Variable("displacement |⟨δw⟩|", "Net movement a step, over a window."),
    "coherence": Variable("coherence", "Net displacement over path length in a window."),
    "direction_cosine": Variable(
        "direction cosine", "The cosine between a step and the drift around it; counts, if binned."
    ),
    "input": Variable("input", "The last input of a record."),
    "weights": Variable("weights", "The weights after the last update of a record."),
    "initial_weights": Variable("initial weights", "The weights given to start from."),
    "final_weights": Variable("final weights", "The weights when the run ended."),
    "final_loss": Variable("final loss", "The mean of ½·error² at the final weights."),
    "converged": Variable("converged", "Whether the run met its stopping criterion."),
    "stop_time": Variable("stopping time (steps)", "When the run ended, converged or not."),
    "last_time": Variable("last step", "How long the run was watched; NaN if it is missing."),
    "diverged_at": Variable("step of divergence", "The first record that is not finite, or NaN."),
    "chance_loss": Variable("chance loss", "The loss of always predicting the mean target."),
    "first_loss": Variable("first loss", "The first record, which shows if the loss was rescaled."),
    "series": Variable("series", "The series that was learned, before scaling."),
    "pattern_inputs": Variable("pattern inputs", "The inputs of the training table."),
    "pattern_targets": Variable("pattern targets", "The targets of the training table."),
}

_NETWORKS = {
    "learned_map": Variable("network output", "The function that a network computes."),
    "target": Variable("target", "What the network should give."),
    "position": Variable("position", "The weights along their principal components."),
    "explained_variance": Variable("explained variance", "A component's share of the variance."),
    "intact_loss": Variable("loss before the lesion", "The mean of ½·error² without damage."),
    "lesion_loss": Variable("loss after the lesion", "The mean of ½·error² after damage."),
    "hessian": Variable("Hessian", "Second derivatives of the mean loss, weight decay included."),
    "gauss_newton": Variable("Gauss–Newton part", "The Hessian at zero error, with weight decay."),
    "residual": Variable("residual part", "The part of the Hessian that scales with the error."),
    "hessian_diagonal": Variable("Hessian diagonal", "The curvature along each parameter."),
    "hessian_eigenvalues": Variable("Hessian eigenvalue", "The spectrum, ascending."),
    "min_diagonal": Variable("lowest diagonal entry", "The paper's test fails if it is negative."),
    "min_eigenvalue": Variable("lowest eigenvalue", "Negative at a point that is no minimum."),
    "max_eigenvalue": Variable("highest eigenvalue", "The sharpest curvature."),
    "gradient_norm": Variable("gradient norm", "The length of the mean loss's gradient."),
    "n_parameters": Variable("parameters", "The number of weights and biases."),
    "n_data": Variable("data values", "The number of target values that the loss is taken over."),
}

_TIMES = {
    "critical_time": Variable(
        "critical time (steps)", "When the curve first leaves its plateau; inf if it never does."
    ),
    "status": Variable("status", f"What became of the run: {', '.join(STATUSES)}."),
    "resolution": Variable("resolution (steps)", "The gap to the record before the critical time."),
    "level_before": Variable("level before", "The curve's level just before the transition."),
    "level_after": Variable("level after", "The curve's level just after the transition."),
    "width": Variable("transition width (steps)", "How long the transition takes."),
    "relapsed": Variable(
        "relapsed", "Whether the curve went back across the threshold or midpoint."
    ),
    "noise_ceiling": Variable(
        "noise ceiling", "The coherence that noise passes in one run of twenty."
    ),
    "peak_coherence": Variable("peak coherence", "The highest coherence after start-up."),
    "peak_time": Variable("time of the peak (steps)", "The centre of the most coherent window."),
    "plateau_coherence": Variable("plateau coherence", "The usual coherence before the peak."),
}

_STATISTICS = {
    "estimate": Variable("estimate", "A statistic over seeds."),
    "reliable": Variable("reliable", "Whether the interval holds even if the values are skewed."),
    "median_time": Variable("median time (steps)", "When half of the runs have learned."),
    "lower_quartile_time": Variable("lower quartile (steps)", "When a quarter have learned."),
    "upper_quartile_time": Variable("upper quartile (steps)", "When three quarters have learned."),
    "fraction_learned": Variable("fraction learned", "The share of runs that have learned."),
    "restricted_mean_time": Variable(
        "restricted mean time (steps)", "The mean of the time or the horizon, whichever is less."
    ),
    "horizon": Variable("horizon (steps)", "The time up to which the runs are followed."),
    "speedup": Variable("speed-up", "How many times sooner than the baseline runs learn."),
    "probability_faster": Variable(
        "probability faster", "The chance that a run learns before a baseline run; ties count half."
    ),
    "p_value": Variable("p-value", "Of the hypothesis that the conditions do not differ."),
    "adjusted_p_value": Variable("adjusted p-value", "Allows, as by Holm, for testing each level."),
    "overall_p_value": Variable("overall p-value", "Of the hypothesis that no two levels differ."),
    "exponent": Variable("exponent", "The power of the setting that time follows."),
    "fitted_time": Variable("fitted time (steps)", "The median time on the fitted power law."),
    "seeds_needed": Variable("seeds needed", "The seeds that the wanted precision or power takes."),
}

_COUNTS = {
    "n_runs": Variable("runs", "The number of runs, apart from missing ones."),
    "n_used": Variable("runs used", "The number of runs that the estimates rest on."),
    "n_pairs": Variable("pairs", "The number of seeds that the baseline has too."),
    **{
        f"n_{status}": Variable(
            f"{status.replace('_', '-')} runs", f"The number of runs with the status {status}."
        )
        for status in STATUSES
    },
}

_MINIMA = {
    "convergence_rate": Variable("share converged", "The share of runs that met their criterion."),
    "negative_diagonal_rate": Variable(
        "share with a negative diagonal entry", "Among converged runs: the paper's test."
    ),
    "negative_eigenvalue_rate": Variable(
        "share with a negative eigenvalue", "Among converged runs: those at no minimum."
    ),
    "missed_rate": Variable(
        "share missed by the diagonal", "Among runs with a negative eigenvalue: no negative entry."
    ),
    "relative_min_eigenvalue": Variable(
        "lowest over highest eigenvalue", "The quotient that the tolerance applies to."
    ),
    "n_negative": Variable("negative directions", "The number of negative eigenvalues."),
    "n_flat": Variable("flat directions", "The number of eigenvalues within the tolerance of 0."),
    "condition_number": Variable(
        "condition number", "The largest magnitude of an eigenvalue over the smallest not flat."
    ),
    "data_per_parameter": Variable("data per parameter", "Target values over weights and biases."),
}

VARIABLES = _SETTINGS | _AXES | _RUNS | _NETWORKS | _TIMES | _STATISTICS | _COUNTS | _MINIMA
_COMPANIONS = {"ci": "confidence interval", "confidence": "confidence level"}


def labelled(data: Labelled) -> Labelled:
    """Return `data` with a long name, a comment and units on every declared variable.

    ``x_ci`` and ``x_confidence`` are named after ``x``. Attributes that are already there stay.
    """
    data = data.copy()
    arrays = data.variables if isinstance(data, xr.Dataset) else {**data.coords, data.name: data}
    for name, array in arrays.items():
        array.attrs = _attributes(str(name)) | array.attrs
    return data


def _attributes(name: str) -> dict[str, str]:
    if name in VARIABLES:
        long_name, meaning, units = VARIABLES[name]
        return {"long_name": long_name, "comment": meaning, "units": units}
    estimated, _, suffix = name.rpartition("_")
    if estimated not in VARIABLES or suffix not in _COMPANIONS:
        return {}
    long_name = f"{_COMPANIONS[suffix]}: {VARIABLES[estimated].long_name}"
    return {"long_name": long_name, "units": "1"}


def provenance(source: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the attributes of a dataset that the function `source` made.

    `settings` are the fixed ones; swept settings are coordinates.
    """
    return {
        "source": source,
        "settings": json.dumps(settings),
        "plateaux_version": __version__,
        "format_version": FORMAT_VERSION,
    }


def fixed_settings(data: xr.Dataset | xr.DataArray) -> dict[str, Any]:
    """Return the settings that all runs of `data` share."""
    return json.loads(data.attrs.get("settings", "{}"))


def require_dim(data: xr.Dataset | xr.DataArray, dim: str) -> None:
    """Refuse anything but labelled data with the dimension `dim`."""
    if not isinstance(data, xr.Dataset | xr.DataArray):
        raise TypeError(
            f"Expected an xarray object with a {dim!r} dimension, not {type(data).__name__}; "
            "wrap plain values in xarray.DataArray(values, dims=...)."
        )
    if dim not in data.dims:
        raise ValueError(
            f"The data has no {dim!r} dimension, only {list(data.dims)}; "
            f"rename one, or select with a list so that {dim!r} stays."
        )
    if data.sizes[dim] == 0:
        raise ValueError(f"The data is empty along {dim!r}; select at least one value.")


def require_dims(data: xr.Dataset | xr.DataArray, *dims: str) -> None:
    """Refuse anything but labelled data that has `dims`, and is empty along no dimension."""
    for dim in (*dims, *getattr(data, "dims", ())):
        require_dim(data, dim)


def with_seeds(data: Labelled) -> Labelled:
    """Return `data` with a ``seed`` dimension, which a lone run may have lost."""
    if "seed" in data.dims:
        return data
    if "seed" in data.coords and data["seed"].ndim:
        raise ValueError(
            f"The seeds lie along {data['seed'].dims[0]!r}; make them a dimension of their own, "
            "with unstack() or swap_dims()."
        )
    return data.expand_dims("seed")


def on_time(data: xr.DataArray) -> xr.DataArray:
    """Call the time axis of sparsely kept weights `time`, like any other."""
    return data.rename(weights_time="time") if "weights_time" in data.coords else data
