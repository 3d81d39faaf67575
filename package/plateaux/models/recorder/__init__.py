"""Record any training loop as a run.

`Recorder` is the public face of a `history`, which turns steps into rows. That takes the checked
`options`, averages the `metrics`, has a `trajectory` follow the weights in their `layout`, and
writes the rows to a `log_file`. `dataset` labels the rows at the end.
"""

import os
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import xarray as xr

from plateaux.models.recorder.dataset import as_dataset
from plateaux.models.recorder.history import History
from plateaux.models.recorder.log_file import LogFile
from plateaux.models.recorder.options import Options
from plateaux.validate import type_checked


class Recorder:
    """Follow a training loop, and give it as a dataset like that of `simulate`.

    Call `step` after every update, and `log` for evaluations. A record holds:

    ``loss``, and the metrics of `step`
        The mean of their finite values. A running count, such as ``tokens``, ``flops`` or
        ``epoch``, keeps its last value, so that it can be a clock.
    ``step_size``
        The mean length ``|w(t) − w(t − 1)|`` of the updates.
    ``coherence``
        Net displacement over path length, ``|w(t) − w(t − T)| / Σ|w(s) − w(s − 1)|``, in each
        window of T steps that ends with the record. It is NaN until the window is full.
    ``weight_norm``
        ``|w(t)|`` at its end. A metric of yours by that name replaces it.

    The weights' own framework measures them on their own device, which holds one copy of them and
    one more for each window under way: about ``1 + window / record_every``. Only numbers come back
    to the host, once a record. Recorders go as they are into `combine`, `analyze` and `report`.

    Parameters
    ----------
    weights
        The weights before the first update: a module of PyTorch or Flax NNX, Flax's variables or
        ``TrainState``, or arrays of NumPy, PyTorch or JAX, in any nest of lists and dicts. Tied
        parameters count once, and buffers never; `parameters` shows what was found. Without
        `weights` the first step is not measured, nor any window that holds it.
    record_every
        The number of steps that a record covers: 500, unless there is `records_per_decade`.
    records_per_decade
        For logarithmic records, how many to make while the step grows tenfold: 10 gives the steps
        1, 2, 3, 4, 5, 6, 8, 10, 13 and so on. With `record_every` too, both kinds are made.
    window
        The steps that a coherence covers, or a list of such; by default `record_every`, or 500.
    seed
        The run's seed. Runs without one are numbered as they are joined, and are never paired. A
        list is for runs that are mapped together with ``vmap``: the first axis of the weights, the
        loss and the metrics is then that of the seeds.
    conditions
        What else tells the run from others, as in ``{"optimizer": "adam"}``. Each becomes a
        dimension. A label that looks like a secret, or holds a home folder, is hidden.
    weight_group
        Parts of the model to measure beside ``"all"``: parts of the parameters' dotted names, as
        in ``["embed", "blocks.*.attn"]``, or a dict from a group's name to one or more of those.
    record
        What else to keep: ``"final_weights"`` or ``"weights"`` at every record, for up to 5 million
        parameters; and ``"displacement"``, the net movement for each step of a window.
    dims
        Names for the axes of metrics that are arrays, as in ``{"score": ["layer", "head"]}``; by
        default ``score_index``. A metric may have up to 10,000 entries.
    steps
        How long the run will be. It lets a last, shorter record have its coherence too.
    output
        A folder, or a file ending in ``.jsonl``, where each record is written as it is made, for
        `read_logs`. In a folder, each run names its own file. Kept weights are not written.
    overwrite
        Whether to replace a file that holds another run.

    Examples
    --------
    >>> from plateaux import Recorder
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
        options = Options(
            record_every=record_every,
            records_per_decade=records_per_decade,
            steps=steps,
            window=window,
            weight_group=weight_group,
            record=record,
            dims=dims,
            conditions=conditions,
            seed=seed,
        )
        history = History(options, None if output is None else LogFile(output, options, overwrite))
        if weights is not None:
            history.trajectory.begin(weights)
        self._follow(history)

    def step(self, loss: Any, weights: Any = None, **metrics: Any) -> None:
        """Count one update, with its loss and the weights after it.

        A record holds the mean of the finite values that the loss and each of the `metrics` had in
        it; of a running count, such as ``tokens`` or ``epoch``, it holds the last. Nothing is read
        from a device before the record ends.
        """
        self._history.step({"loss": loss} | metrics, weights)

    def log(self, values: Mapping[str, Any] | None = None, /, **metrics: Any) -> None:
        """Keep `metrics`, such as a test accuracy, at the latest step, without counting an update.

        They may come as a dict too, and are read and written at once. Of several values at one
        step, the mean is kept.
        """
        if values is not None:
            if not isinstance(values, Mapping):
                raise TypeError("Name each metric, as in log(test_acc=0.9).")
            metrics = {str(name): value for name, value in values.items()} | metrics
        if "loss" in metrics:
            raise ValueError("'loss' is what step takes; rename the metric, as in test_loss.")
        self._history.log(metrics)

    def to_dataset(self) -> xr.Dataset:
        """Return the run so far, on (conditions, ``seed``, ``time``). Recording can go on.

        The last record ends at the latest step, and may be shorter than the others. A run has
        diverged if its loss or its weights stopped being finite for good.
        """
        if not self._history.time:
            raise ValueError("Nothing has been recorded; call step(loss, weights) first.")
        return as_dataset(self._history)

    def close(self) -> None:
        """Write a last, shorter record to `output`. Recording can go on.

        This also happens at the end of a ``with`` block, of the given `steps`, and of the program.
        """
        self._history.close()

    def state_dict(self) -> dict[str, Any]:
        """Return all that `load_state_dict` needs: text and, with weights, one array.

        ``torch.load(..., weights_only=True)`` takes it, and so does Flax's ``serialization``.
        """
        return self._history.state_dict()

    @type_checked
    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from a `state_dict`. With the next step, `output` goes back to that point too.

        The state of another run may start a new file, but replaces one only with `overwrite`.
        """
        history = History(self._history.options, self._history.file)
        history.restore(state)
        self._history.file = None  # The history that is replaced must not write at exit.
        self._follow(history)

    @property
    def time(self) -> int:
        """The number of steps so far."""
        return self._history.time

    @property
    def output(self) -> Path | None:
        """The file that records go to, if any."""
        return self._history.file.path if self._history.file else None

    @property
    def parameters(self) -> dict[str, tuple[int, ...]]:
        """The name and the shape of each array that counts as a parameter."""
        trajectory = self._history.trajectory
        return trajectory.shapes if trajectory.has_begun else {}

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

    def _follow(self, history: History) -> None:
        self._history = history
        if history.file:
            weakref.finalize(self, history.close_at_exit)
