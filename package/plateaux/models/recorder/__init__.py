"""Record any training loop as a run."""

import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import xarray as xr

from plateaux.models.recorder import options as check
from plateaux.models.recorder.dataset import as_dataset
from plateaux.models.recorder.journal import Journal
from plateaux.models.recorder.options import Options
from plateaux.models.recorder.run import Run
from plateaux.models.recorder.state import restore, saved
from plateaux.validate import type_checked


class Recorder:
    """Follow a training loop, and give it as a dataset like that of `simulate`.

    Call `step` after every update. The weights may be a module of PyTorch or Flax NNX, Flax's
    variables or ``TrainState``, or arrays of NumPy, PyTorch or JAX, in any nest of lists and dicts.
    Each parameter counts once, and buffers do not. Their own framework measures them on their own
    device, where about ``window / record_every + 2`` copies are held. Only numbers come back, once
    a record.

    Parameters
    ----------
    weights
        The weights before the first update. Without them the first step is not measured, nor any
        window that holds it.
    record_every
        The number of steps that a record covers: 500, unless there is `records_per_decade`.
    records_per_decade
        For logarithmic records, how many to make while the step grows tenfold.
    window
        The steps that a coherence covers, or a list of such; by default `record_every`, or 500.
    seed, conditions
        What names the run, as in ``conditions={"optimizer": "adam"}``, so that `combine` can join
        it with others. A list of seeds is for runs that are ``vmap``ped together: the first axis
        of the weights, the loss and the metrics is then that of the seeds.
    weight_group
        Parts of the model to measure beside ``"all"``: parts of the parameters' names, as in
        ``["embed", "blocks.*.attn"]``, or a dict from a group's name to one or more of those.
    record
        What else to keep: ``"final_weights"``, ``"weights"`` at every record, ``"displacement"``.
    dims
        Names for the axes of metrics that are arrays, as in ``{"score": ["layer", "head"]}``.
    steps
        How long the run will be. It lets a last, shorter record have its coherence too.
    output
        A folder, or a file ending in ``.jsonl``, where each record is written as it is made, for
        `read_logs`. Kept weights are not.
    overwrite
        Whether to replace a file that holds another run.

    Examples
    --------
    >>> recorder = Recorder([0, 0], record_every=2)
    >>> recorder.step(1.0, [3, 0], accuracy=0.5)
    >>> recorder.step(0.5, [3, 4], accuracy=1.0)
    >>> run = recorder.to_dataset()
    >>> [run[name].item() for name in ("loss", "accuracy", "step_size", "weight_norm")]
    [0.75, 0.75, 3.5, 5.0]
    >>> run["coherence"].item() == 5 / 7
    True
    """

    @type_checked
    def __init__(
        self,
        weights: Any = None,
        *,
        record_every: int | None = None,
        records_per_decade: int | None = None,
        window: int | Sequence[int] | None = None,
        seed: Any = None,
        conditions: Mapping[str, Any] | None = None,
        weight_group: str | Sequence[str] | Mapping[str, Any] | None = None,
        record: str | Sequence[str] = (),
        dims: Mapping[str, Any] | None = None,
        steps: int | None = None,
        output: str | os.PathLike[str] | None = None,
        overwrite: bool = False,
    ) -> None:
        schedule = check.checked_schedule(record_every, records_per_decade, steps)
        options = Options(
            schedule,
            check.checked_windows(window, schedule),
            check.checked_groups(weight_group),
            check.checked_record(record),
            check.checked_dims(dims),
            check.checked_conditions(conditions),
            check.checked_seed(seed),
        )
        run = Run(options, None if output is None else Journal(output, options, overwrite))
        if weights is not None:
            run.begin(weights)
        self._follow(run)

    def step(self, loss: Any, weights: Any = None, **metrics: Any) -> None:
        """Count one update, with its loss and the weights after it.

        A record holds the mean of the finite values that the loss and each of the `metrics` had in
        it; of a running count, such as ``tokens`` or ``epoch``, it holds the last. Nothing is read
        from a device before the record ends.
        """
        self._run.step({"loss": loss} | metrics, weights)

    def log(self, **metrics: Any) -> None:
        """Keep `metrics`, such as a test accuracy, at the latest step, without counting an update.

        They are read and written at once. Of several values at one step, the mean is kept.
        """
        if "loss" in metrics:
            raise ValueError("'loss' is what step takes; rename the metric, as in test_loss.")
        self._run.log(metrics)

    def to_dataset(self) -> xr.Dataset:
        """Return the run so far, on (conditions, ``seed``, ``time``). Recording can go on.

        The last record ends at the latest step, and may be shorter than the others. A run has
        diverged if its loss or its weights stopped being finite for good.
        """
        if not self._run.time:
            raise ValueError("Nothing has been recorded; call step(loss, weights) first.")
        return as_dataset(self._run)

    def close(self) -> None:
        """Write a last, shorter record to `output`. Recording can go on.

        This also happens at the end of a ``with`` block, of the given `steps`, and of the program.
        """
        self._run.end()

    def state_dict(self) -> dict[str, Any]:
        """Return all that `load_state_dict` needs: text and, with weights, one array."""
        return saved(self._run)

    @type_checked
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. With the next step, `output` goes back to that point too."""
        run = Run(self._run.options, self._run.journal)
        restore(run, state)
        if run.journal:
            run.journal.resume()
        self._run.journal = None
        self._follow(run)

    @property
    def time(self) -> int:
        """The number of steps so far."""
        return self._run.time

    @property
    def output(self) -> Path | None:
        """The file that records go to, if any."""
        return self._run.journal.path if self._run.journal else None

    @property
    def parameters(self) -> dict[str, tuple[int, ...]]:
        """The name and the shape of each array that counts as a parameter."""
        return {} if self._run.trail.point is None else self._run.trail.shapes

    def _repr_html_(self) -> str | None:
        """Show the findings in a notebook, once there are any."""
        from plateaux import analyze  # slow to import, and training does not need it

        try:
            return analyze(self)._repr_html_()
        except ValueError:
            return None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _follow(self, run: Run) -> None:
        self._run = run
        if run.journal:
            weakref.finalize(self, run.end_if_written)
