"""Record any training loop as a run."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from plateaux.io.readers.curves import Curve, Records
from plateaux.io.readers.divergence import settle_divergence
from plateaux.io.readers.log import IN_RESULTS, RESERVED
from plateaux.kernels.formulas import coherence_ratio
from plateaux.models.recorder.trail import Trail
from plateaux.models.recorder.weights import Layout, as_array, as_number, flatten, parameter_labels
from plateaux.validate import as_names, type_checked
from plateaux.variables import labelled, provenance

MOST_KEPT_PARAMETERS = 5_000_000  # each needs a label

_RECORDABLE = ("displacement", "weights", "final_weights")
_OWN = {"loss", "step_size", "coherence", "window", "parameter", *_RECORDABLE} | RESERVED


class Recorder:
    """Follow one run of a training loop, and give it as a dataset like that of `simulate`.

    Call `step` after every update. Weights may be arrays of NumPy, PyTorch or JAX, in any nest of
    lists and dicts, such as ``model.parameters()`` or a pytree. They are copied, and only
    ``window / record_every + 2`` copies or so are held for each window.

    Parameters
    ----------
    weights
        The weights before the first update. Without them the first step is not measured, nor any
        window that holds it.
    record_every
        The number of steps that a record covers.
    window
        The steps that a coherence covers, or a list of such; by default `record_every`.
    seed, conditions
        What names the run, as in ``conditions={"optimizer": "adam"}``, so that `combine` can join
        it with others.
    record
        What else to keep: ``"final_weights"``, ``"weights"`` at every record, ``"displacement"``.
    steps
        How long the run will be. It lets a last, shorter record have its coherence too.

    Examples
    --------
    >>> recorder = Recorder([0, 0], record_every=2)
    >>> recorder.step(1.0, [3, 0], accuracy=0.5)
    >>> recorder.step(0.5, [3, 4], accuracy=1.0)
    >>> run = recorder.to_dataset()
    >>> [run[name].item() for name in ("loss", "accuracy", "step_size")]
    [0.75, 0.75, 3.5]
    >>> run["coherence"].item() == 5 / 7
    True
    """

    @type_checked
    def __init__(
        self,
        weights: Any = None,
        *,
        record_every: int = 500,
        window: int | Sequence[int] | None = None,
        seed: int | str = 0,
        conditions: Mapping[str, Any] | None = None,
        record: str | Sequence[str] = (),
        steps: int | None = None,
    ) -> None:
        self._every = _count("record_every", record_every)
        listed = np.array(self._every if window is None else window, object).ravel()
        self._windows = sorted({_count("window", size) for size in listed} or {self._every})
        self._labels = _run_labels(seed, {} if conditions is None else conditions)
        self._kept = set(as_names(record))
        if unknown := self._kept - {*_RECORDABLE, "loss", "step_size", "coherence"}:
            raise ValueError(f"Cannot record {sorted(unknown)}; choose from {list(_RECORDABLE)}.")
        self._last = None if steps is None else _count("steps", steps)
        self._trail = Trail(self._every, self._windows, self._last)
        self._layout: Layout | None = None
        self._time = 0
        # By the time at which a record ends: each metric's sum and count, and what windows gave.
        self._sums: dict[str, dict[int, tuple[float, int]]] = defaultdict(dict)
        self._measures: dict[int, np.ndarray] = {}
        self._points: dict[int, np.ndarray] = {}
        self._broken_since = math.nan
        if weights is not None:
            self._trail.move(0, self._vector(weights))

    def step(self, loss: Any, weights: Any = None, **metrics: Any) -> None:
        """Count one update, with its loss and the weights after it.

        Further `metrics` may come at any steps; a record holds the mean of those in it.
        """
        values = {"loss": as_number("loss", loss)} | self._numbers(metrics)
        follows = self._trail.point is not None
        if (weights is None) == follows and (follows or self._time):
            raise ValueError("Give the weights at every step or at none; coherence needs them all.")
        point = None if weights is None else self._vector(weights)
        self._time += 1
        if point is not None:
            self._follow(point, values)
        self._add(values)

    def log(self, **metrics: Any) -> None:
        """Add `metrics`, such as a test accuracy, to the latest step without counting an update."""
        self._add(self._numbers(metrics))

    def to_dataset(self) -> xr.Dataset:
        """Return the run so far, on (conditions, ``seed``, ``time``). Recording can go on.

        The last record ends at the latest step, and may be shorter than the others. A run has
        diverged if its loss or its weights stopped being finite for good.
        """
        if not self._time:
            raise ValueError("Nothing has been recorded; call step(loss, weights) first.")
        ends = np.array(sorted({end for sums in self._sums.values() for end in sums}))
        time = np.minimum(ends, self._time)
        curves = {}
        for name, sums in self._sums.items():
            means = np.array([total / count for total, count in sums.values()])
            logged = np.where(np.isnan(means), np.inf, means)
            curves[name] = Curve(np.searchsorted(ends, list(sums)), logged)
        (diverged_at,), curves = settle_divergence(Records(np.zeros_like(time), time), curves)
        diverged_at = np.fmin(diverged_at, np.minimum(self._broken_since, self._time))

        run = xr.Dataset(coords={"time": time})
        for name, curve in curves.items():
            values = np.full(len(time), np.nan)
            values[curve.record] = curve.value
            run[name] = "time", values, {} if name == "step_size" else {"long_name": name}
        if self._trail.point is not None:
            run = run.assign(self._geometry(ends, self._trail.point))
        if np.isfinite(diverged_at):
            for array in run.values():
                lost = {"time": time >= diverged_at} if "time" in array.dims else {}
                array[lost] = np.nan
        run = run.assign(last_time=float(self._time), diverged_at=diverged_at)
        run = labelled(run.expand_dims(self._labels).set_coords(["last_time", "diverged_at"]))
        for name in {"loss", *self._labels}:  # not what a simulation means by these names
            run.variables[name].attrs = {"long_name": name}
        return run.copy(deep=True).assign_attrs(provenance("Recorder", {}))

    def _record_end(self) -> int:
        return -(-self._time // self._every) * self._every

    def _add(self, values: dict[str, float]) -> None:
        end = self._record_end()
        for name, value in values.items():
            total, count = self._sums[name].get(end, (0.0, 0))
            self._sums[name][end] = total + value, count + 1

    def _numbers(self, metrics: dict[str, Any]) -> dict[str, float]:
        for name in metrics:
            if name in _OWN or name in self._labels:
                raise ValueError(f"{name!r} has its own meaning in a run; rename the metric.")
        return {name: as_number(name, v) for name, v in metrics.items() if v is not None}

    def _vector(self, weights: Any) -> np.ndarray:
        vector, layout = flatten(weights)
        if self._kept & {"weights", "final_weights"} and len(vector) > MOST_KEPT_PARAMETERS:
            raise ValueError(
                f"The dataset can hold {MOST_KEPT_PARAMETERS:,} weights, not {len(vector):,}; "
                "leave them out of record=, or give a part of the model."
            )
        known = self._layout = self._layout or layout
        if layout != known:
            name = next(name for name in known | layout if known.get(name) != layout.get(name))
            raise ValueError(
                f"The weights have changed form: {name or 'the array'} had the shape "
                f"{known.get(name)} and now has {layout.get(name)}; give them alike at every step."
            )
        return vector

    def _follow(self, point: np.ndarray, values: dict[str, float]) -> None:
        length = self._trail.move(self._time, point)
        if length is not None:
            values["step_size"] = length
            if math.isfinite(length):
                self._broken_since = math.nan
            elif math.isnan(self._broken_since):
                self._broken_since = self._record_end()
        if self._time % self._every == 0:
            self._measures[self._time] = self._trail.measure(self._time)
            if "weights" in self._kept:
                self._points[self._time] = point

    def _geometry(self, ends: np.ndarray, point: np.ndarray) -> dict[str, xr.DataArray]:
        """Return what was measured on the weights, for the records that end at `ends`."""
        measures = self._measures | {
            0: np.full((2, len(self._windows)), np.nan),
            self._record_end(): self._trail.measure(self._time),
        }
        distance, path = np.stack([measures[end] for end in ends], axis=1)
        windowed = {"coherence": coherence_ratio(distance, path)}
        if "displacement" in self._kept:
            windowed["displacement"] = distance / self._windows
        found = {
            name: xr.DataArray(values, {"window": self._windows}, ("time", "window"))
            for name, values in windowed.items()
        }
        if self._kept & {"weights", "final_weights"}:
            labels = {"parameter": parameter_labels(self._layout or {})}
            found["final_weights"] = xr.DataArray(point.copy(), labels).sortby("parameter")
            if "weights" in self._kept:
                points = self._points | {0: np.full_like(point, np.nan), self._record_end(): point}
                rows = np.stack([points[end] for end in ends])
                found["weights"] = xr.DataArray(rows, labels, ("time", "parameter")).sortby(
                    "parameter"
                )
        return found


def _count(name: str, value: Any) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of steps, at least 1, not {value!r}.")
    return int(value)


def _run_labels(seed: Any, conditions: Mapping[str, Any]) -> dict[str, np.ndarray]:
    """Return the run's one label on each of its dimensions."""
    if not isinstance(conditions, Mapping):
        raise TypeError(f"conditions must be a dict such as {{'lr': 0.1}}, not {conditions!r}.")
    for name in conditions:
        if not isinstance(name, str) or name in _OWN | IN_RESULTS:
            raise ValueError(f"{name!r} cannot name a condition, as results use it; rename it.")
    labels = {}
    for name, value in {**conditions, "seed": seed}.items():
        label = as_array(value)
        if label.ndim or label.dtype.kind not in ("iU" if name == "seed" else "biufU"):
            kind = "a whole number below 2**63" if name == "seed" else "one number"
            raise TypeError(f"{name} must be {kind} or text, not {value!r:.60}.")
        labels[name] = label.astype(np.int64 if label.dtype.kind == "i" else label.dtype)[None]
    return labels
