"""A run under way as text and one array, which every kind of checkpoint can hold."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from plateaux.models.frameworks import FRAMEWORKS, to_numpy
from plateaux.models.recorder.options import Options
from plateaux.models.recorder.run import Run
from plateaux.models.recorder.tally import Tally

_FLAGS = ("failures", "recovered", "lost")
_TALLIES = ("tallies", "logged")


def saved(run: Run) -> dict[str, Any]:
    """Return the state of `run`, with its points in an array that suits its framework."""
    run.settle()
    facts = {
        "options": _defining(run.options),
        "time": run.time,
        "rows": list(run.rows.items()),
        "columns": run.metrics.columns,
        "points": list(run.points),
        **{name: getattr(run, name).tolist() for name in _FLAGS},
    }
    for kind in _TALLIES:
        tallies = getattr(run, kind).items()
        facts[kind] = {name: [one.total.tolist(), one.count.tolist()] for name, one in tallies}
    if run.trail.point is None:
        return {"records": json.dumps(facts)}
    facts["trail"], vectors = run.trail.state()
    points = np.stack([*run.points.values(), *vectors])
    weights = FRAMEWORKS[run.trail.framework].for_checkpoint(points)
    return {"records": json.dumps(facts), "weights": weights}


def restore(run: Run, state: Mapping[str, Any]) -> None:
    """Bring a new `run` to a `saved` state."""
    if not isinstance(state.get("records"), str):
        raise ValueError(f"This is no state of a Recorder; it has the keys {list(state)!r:.80}.")
    facts = json.loads(state["records"])
    for name, value in _defining(run.options).items():
        if facts["options"][name] != value:
            raise ValueError(
                f"The state is of a Recorder with {name}={facts['options'][name]}, not {value}; "
                "resume with the same options."
            )
    run.time, run.rows, run.metrics.columns = facts["time"], dict(facts["rows"]), facts["columns"]
    for name in _FLAGS:
        setattr(run, name, np.array(facts[name]))
    for kind in _TALLIES:
        setattr(run, kind, {name: Tally(*np.array(one)) for name, one in facts[kind].items()})
    if "trail" in facts:
        vectors = list(np.array(to_numpy(state["weights"])))
        run.points = dict(zip(facts["points"], vectors, strict=False))
        run.trail.restore(facts["trail"], vectors[len(run.points) :])


def _defining(options: Options) -> dict[str, Any]:
    """Return the options that a resumed run must share. It may get new labels, or go on longer."""
    return {
        "record_every": options.schedule.every,
        "records_per_decade": options.schedule.per_decade,
        "window": options.windows,
        "weight_group": list(map(list, options.groups.items())),
        "record": sorted(options.record),
        "len(seed)": options.n_stacked,
    }
