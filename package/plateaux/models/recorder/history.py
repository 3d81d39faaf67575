"""A run under way: its records so far, and the values that are buffered for the next one."""

import json
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.io.folding import columns, stem
from plateaux.models.frameworks import operations, to_numpy
from plateaux.models.recorder.log_file import LogFile, Row
from plateaux.models.recorder.metrics import Metrics, RunningMeans
from plateaux.models.recorder.options import Options
from plateaux.models.recorder.trajectory import Trajectory

# Steps whose numbers may wait on the device, so that long records need no more memory.
MOST_BUFFERED = 1000


class History:
    """Turns steps into `rows`, by step, and keeps a `file` up to date with them if there is one.

    Reading a number from an accelerator waits for all work before it. So `step` only buffers its
    values where they are, and `flush` brings them to the host together.
    """

    def __init__(self, options: Options, file: LogFile | None) -> None:
        self.options, self.file = options, file
        self.trajectory, self.metrics = Trajectory(options), Metrics(options)
        self.time = 0
        self.rows: dict[int, Row] = {}
        self.recorded_weights: dict[int, np.ndarray] = {}
        self._buffers: dict[str, list[Any]] = defaultdict(list)
        self._record_means = RunningMeans()  # of what `step` was given since the last record
        self._logged_means = RunningMeans()  # of what `log` was given at the latest step
        # These tell a passing overflow from divergence, for each seed.
        self._bad_losses = np.zeros(options.n_seeds, int)  # the latest in a row that are not finite
        self._has_recovered = np.zeros(options.n_seeds, bool)  # from a loss that was not finite
        self._bad_weights = np.zeros(options.n_seeds, bool)  # at the latest step
        self._closed_at: int | None = None

    def step(self, values: Mapping[str, Any], weights: Any) -> None:
        # All that can be refused comes first, so that a refused step changes nothing.
        held = self._hold(values)
        if self.trajectory.has_begun:
            is_consistent = weights is not None
        else:
            is_consistent = weights is None or self.time == 0
        if not is_consistent:
            raise ValueError("Give the weights at every step or at none; coherence needs them all.")
        arrays, new_layout = ({}, None) if weights is None else self.trajectory.read(weights)
        self._open_file()

        if new_layout is not None:
            self.flush()
            self.trajectory.change_layout(new_layout)
        self.time += 1
        self._logged_means.clear()
        if arrays:
            self.trajectory.move(self.time, arrays)
        for name, value in held.items():
            self._buffers[name].append(value)
        if self.options.ends_record(self.time):
            self._end_record()
        elif len(self._buffers["loss"]) >= MOST_BUFFERED:
            self.flush()

    def log(self, values: Mapping[str, Any]) -> None:
        held = self._hold(values)
        self._open_file()
        for name, value in held.items():
            self._logged_means.add(name, self.metrics.fetch(name, [value]))
            cells = self._cells(name, self._logged_means.mean(name))
            self.rows.setdefault(self.time, {}).update(cells)
        self._write()

    def close(self) -> dict[int, Row]:
        """Return and write the rows as they are if the run stops now. It may still go on."""
        rows = self._final_rows()
        if self.file and self.file.is_open and not self.file.has_another_writer():
            self._closed_at = self.time
            self._write()
        return rows

    def close_at_exit(self) -> None:
        """Write the last steps of a run that nobody holds any more, unless its file is gone."""
        if self.file and self.file.is_open and self.file.path.exists():
            self.close()

    def flush(self) -> None:
        """Bring what is buffered to the host, and add it to the means of the record."""
        if (lengths := self.trajectory.flush(self.time)) is not None:
            self._record_means.add("step_size", lengths)
            self._bad_weights = ~np.isfinite(lengths[-1, :, 0])
        for name, held in self._buffers.items():
            values = self.metrics.fetch(name, held)
            self._record_means.add(name, values)
            if name == "loss":
                self._count_bad_losses(np.isfinite(values[..., 0]))
        self._buffers.clear()

    def state_dict(self) -> dict[str, Any]:
        """Return the state as JSON text and one array, which every kind of checkpoint can hold."""
        self.flush()
        saved = {  # These keys are in users' checkpoints.
            "options": self.options.fixed_on_resume(),
            "labels": json.dumps(self.options.labels),  # as text, in which NaN equals NaN
            "time": self.time,
            "rows": list(self.rows.items()),
            "columns": self.metrics.columns,
            "points": list(self.recorded_weights),
            "failures": self._bad_losses.tolist(),
            "recovered": self._has_recovered.tolist(),
            "lost": self._bad_weights.tolist(),
            "tallies": self._record_means.state(),
            "logged": self._logged_means.state(),
        }
        if not self.trajectory.has_begun:
            return {"records": json.dumps(saved)}
        saved["trail"], vectors = self.trajectory.state()
        stacked = np.stack([*self.recorded_weights.values(), *vectors])
        weights = operations(self.trajectory.framework).for_checkpoint(stacked)
        return {"records": json.dumps(saved), "weights": weights}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Bring a new history to what `state_dict` returned."""
        if not isinstance(state.get("records"), str):
            raise ValueError(
                f"This is no state of a Recorder; it has the keys {list(state)!r:.80}."
            )
        saved = json.loads(state["records"])
        for name, value in self.options.fixed_on_resume().items():
            if saved["options"][name] != value:
                raise ValueError(
                    f"The state is of a Recorder with {name}={saved['options'][name]}, not "
                    f"{value}; resume with the same options."
                )
        self.time, self.rows = saved["time"], dict(saved["rows"])
        self.metrics.columns = saved["columns"]
        self._bad_losses = np.array(saved["failures"], int)
        self._has_recovered = np.array(saved["recovered"], bool)
        self._bad_weights = np.array(saved["lost"], bool)
        self._record_means.restore(saved["tallies"])
        self._logged_means.restore(saved["logged"])
        if "trail" in saved:
            vectors = list(np.array(to_numpy(state["weights"])))
            self.recorded_weights = dict(zip(saved["points"], vectors, strict=False))
            self.trajectory.restore(saved["trail"], vectors[len(self.recorded_weights) :])
        if self.file:
            labels = json.dumps(self.options.labels)
            self.file.resume(same_labels=saved.get("labels", labels) == labels)

    def _hold(self, values: Mapping[str, Any]) -> dict[str, Any]:
        norm_is_new = "weight_norm" not in self.metrics.columns
        held = self.metrics.hold(values)
        if norm_is_new and "weight_norm" in held:  # The user's own takes the place of ours.
            self.rows = {
                time: {column: one for column, one in row.items() if stem(column) != "weight_norm"}
                for time, row in self.rows.items()
            }
            if self.file:
                self.file.rewrite()
        return held

    def _count_bad_losses(self, is_finite: np.ndarray) -> None:
        """Take in whether the losses of further steps are finite, as (step, seed)."""
        follows_bad_loss = np.vstack([self._bad_losses > 0, ~is_finite[:-1]])
        self._has_recovered |= (follows_bad_loss & is_finite).any(axis=0)
        since_last_finite = is_finite[::-1].argmax(axis=0)
        self._bad_losses = np.where(
            is_finite.any(axis=0), since_last_finite, self._bad_losses + len(is_finite)
        )

    def _end_record(self) -> None:
        self.rows[self.time] = self._current_row()
        self._record_means.clear()
        if "weights" in self.options.record and self.trajectory.has_begun:
            self.recorded_weights[self.time] = self.trajectory.vector()
        if self.time == self.options.steps:
            self.close()
        else:
            self._write()

    def _current_row(self) -> Row:
        """Return the record that ends at the latest step."""
        self.flush()
        means = {name: self._record_means.mean(name) for name in self._record_means.names}
        # One loss that overflows is passed over. A record that ends in several has failed.
        means["loss"][(self._bad_losses > 1) | self._bad_weights] = np.nan
        measures = {"step_size": means.pop("step_size")} if "step_size" in means else {}
        if self.trajectory.has_begun:
            measures |= self.trajectory.measures(self.time)
        if "weight_norm" in self.metrics.columns or "weight_norm" in self.options.conditions:
            measures.pop("weight_norm", None)
        row: Row = {}
        for name, mean in means.items():
            row |= self._cells(name, mean)
        for name, values in measures.items():
            # An undefined measure is left out, where NaN would be read as divergence.
            defined = np.where(np.isfinite(values), values, np.array(None))
            by_column = defined.reshape(self.options.n_seeds, -1).T.tolist()
            row |= dict(zip(columns(name, self.options.axes(name)), by_column, strict=True))
        return row

    def _cells(self, metric: str, values: np.ndarray) -> Row:
        return dict(zip(self.metrics.columns[metric], values.T.tolist(), strict=True))

    def _final_rows(self) -> dict[int, Row]:
        """Return the rows, with a last, shorter record if one is under way."""
        if not self.time:
            return self.rows
        is_under_way = bool(self._record_means.names or self._buffers)
        last = (self._current_row() if is_under_way else {}) | self.rows.get(self.time, {})
        if not self.trajectory.has_begun:
            # Neither finite weights nor an earlier recovery show that the last NaN would pass.
            has_failed = (self._bad_losses > 0) & ~self._has_recovered
            last["loss"] = np.where(has_failed, np.nan, np.array(last["loss"])).tolist()
        return self.rows | {self.time: last}

    def _open_file(self) -> None:
        if self.file and not self.file.is_open:
            self._write()

    def _write(self) -> None:
        if self.file:
            is_closed = self._closed_at == self.time
            self.file.write(self._final_rows() if is_closed else self.rows, self.time)
