"""A run under way: its records so far, and the values that wait on a device for the next."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.io.folding import columns, stem
from plateaux.models.recorder.journal import Journal, Row
from plateaux.models.recorder.metrics import Metrics
from plateaux.models.recorder.options import Options
from plateaux.models.recorder.tally import Tally, is_running_count
from plateaux.models.recorder.trail import Trail

# Steps whose numbers may wait on the device, so that long records need no more memory.
MOST_WAITING = 1000


class Run:
    """Turns steps into `rows`, and hands those to a `journal` if there is one."""

    def __init__(self, options: Options, journal: Journal | None) -> None:
        self.options, self.journal = options, journal
        seeds, kept = options.n_stacked, bool(options.record & {"weights", "final_weights"})
        self.trail = Trail(options.schedule, options.windows, options.groups, seeds, kept)
        self.metrics = Metrics(seeds, options.dims, options.taken)
        self.time = 0
        self.rows: dict[int, Row] = {}
        self.points: dict[int, np.ndarray] = {}  # for record="weights"
        self.tallies: dict[str, Tally] = {}  # of the record under way
        self.logged: dict[str, Tally] = {}  # at the latest step
        # For each seed: how many losses in a row have not been finite, whether one ever came
        # back, and whether the latest step of the weights was not finite.
        self.failures, self.recovered, self.lost = np.zeros((3, seeds or 1), int)
        self._waiting: dict[str, list[Any]] = defaultdict(list)
        self._changed_since = 0  # the first step whose row the journal may lack
        self._ended_at: int | None = None

    def begin(self, weights: Any) -> None:
        arrays, space = self.trail.read(weights)
        if space is not None:
            self.trail.enter(space)
        self.trail.move(0, arrays)

    def step(self, values: Mapping[str, Any], weights: Any) -> None:
        held = self._hold(values)
        follows = self.trail.point is not None
        if (weights is None) == follows and (follows or self.time):
            raise ValueError("Give the weights at every step or at none; coherence needs them all.")
        arrays, space = ({}, None) if weights is None else self.trail.read(weights)
        if self.journal and not self.journal.opened:
            self._write()
        if space is not None:
            self.settle()
            self.trail.enter(space)

        self.time += 1
        self.logged = {}
        if arrays:
            self.trail.move(self.time, arrays)
        for name, value in held.items():
            self._waiting[name].append(value)
        if self.options.schedule.ends_record(self.time):
            self._record()
        elif len(self._waiting["loss"]) >= MOST_WAITING:
            self.settle()

    def log(self, values: Mapping[str, Any]) -> None:
        held = self._hold(values)
        if self.journal and not self.journal.opened:
            self._write()
        for name, value in held.items():
            _add(self.logged, name, self.metrics.table(name, [value]))
            self.rows.setdefault(self.time, {}).update(self._cells(name, self.logged[name].value()))
        self._write()

    def end(self) -> dict[int, Row]:
        """Return and write the rows as they are if the run stops now. It may still go on."""
        rows = self._ended_rows()
        if self.journal and self.journal.opened and not self.journal.is_disturbed():
            self._ended_at = self.time
            self._write(rows)
        return rows

    def end_if_written(self) -> None:
        """Write the last steps of a run that nobody holds any more."""
        if self.journal and self.journal.opened and self.journal.path.exists():
            self.end()

    def settle(self) -> None:
        """Fetch what waits on the device, and add it up."""
        if (lengths := self.trail.settle(self.time)) is not None:
            _add(self.tallies, "step_size", lengths)
            self.lost = ~np.isfinite(lengths[-1, :, 0])
        for name, held in self._waiting.items():
            table = self.metrics.table(name, held)
            _add(self.tallies, name, table)
            if name == "loss":
                self._count_failures(np.isfinite(table[..., 0]))
        self._waiting.clear()

    def _hold(self, values: Mapping[str, Any]) -> dict[str, Any]:
        first_norm = "weight_norm" in values and "weight_norm" not in self.metrics.columns
        held = self.metrics.hold(values)
        if first_norm and "weight_norm" in held:  # The user's own takes the place of ours.
            self.rows = {
                time: {column: one for column, one in row.items() if stem(column) != "weight_norm"}
                for time, row in self.rows.items()
            }
            self._changed_since = 0
        return held

    def _count_failures(self, finite: np.ndarray) -> None:
        """Follow the losses of some steps, of which `finite` says (step, seed) which were."""
        failed_before = np.vstack([self.failures > 0, ~finite[:-1]])
        self.recovered = self.recovered | (failed_before & finite).any(axis=0)
        since_finite = finite[::-1].argmax(axis=0)
        self.failures = np.where(finite.any(axis=0), since_finite, self.failures + len(finite))

    def _record(self) -> None:
        self.rows[self.time] = self._row()
        self.tallies = {}
        if "weights" in self.options.record and self.trail.point is not None:
            self.points[self.time] = self.trail.space.to_vector(self.trail.point)
        if self.time == self.options.schedule.last:
            self.end()
        else:
            self._write()

    def _row(self) -> Row:
        """Return the record that ends at the latest step."""
        self.settle()
        values = {name: tally.value() for name, tally in self.tallies.items()}
        # One loss that overflows is passed over. A record that ends in several has failed.
        values["loss"][(self.failures > 1) | (self.lost > 0)] = np.nan
        measures = {} if self.trail.point is None else self.trail.measures(self.time)
        if "step_size" in values:
            measures = {"step_size": values.pop("step_size")} | measures
        if "displacement" not in self.options.record:
            measures.pop("displacement", None)
        if "weight_norm" in self.metrics.columns or "weight_norm" in self.options.conditions:
            measures.pop("weight_norm", None)
        row: Row = {}
        for name, value in values.items():
            row |= self._cells(name, value)
        for name, value in measures.items():
            names = columns(name, self.options.axes(name))
            defined = np.where(np.isfinite(value), value, np.array(None)).reshape(len(value), -1)
            row |= dict(zip(names, defined.T.tolist(), strict=True))
        return row

    def _cells(self, name: str, values: np.ndarray) -> Row:
        return dict(zip(self.metrics.columns[name], values.T.tolist(), strict=True))

    def _ended_rows(self) -> dict[int, Row]:
        if not self.time:
            return self.rows
        is_open = bool(self.tallies or self._waiting)
        last = (self._row() if is_open else {}) | self.rows.get(self.time, {})
        if self.trail.point is None:
            # Neither finite weights nor an earlier recovery show that the last NaN would pass.
            failed = (self.failures > 0) & (self.recovered == 0)
            last["loss"] = np.where(failed, np.nan, np.array(last["loss"])).tolist()
        return self.rows | {self.time: last}

    def _write(self, rows: dict[int, Row] | None = None) -> None:
        if self.journal:
            if rows is None:
                rows = self._ended_rows() if self._ended_at == self.time else self.rows
            self.journal.write(rows, self._changed_since)
            self._changed_since = self.time


def _add(tallies: dict[str, Tally], name: str, values: np.ndarray) -> None:
    tally = tallies.setdefault(name, Tally.empty(values.shape[1:]))
    tally.add(values, latest=is_running_count(name))
