"""From labelled curves to the labelled measures of their transitions."""

import math

import numpy as np
import xarray as xr

from plateaux.analysis._rows import Columns, Rows, by_rows, label_rows, run_sizes
from plateaux.analysis.events.detection.chance import chance_level
from plateaux.analysis.events.detection.conditions import at_common_stage, without_start_ups
from plateaux.analysis.events.detection.fit import fit_runs
from plateaux.analysis.events.detection.metrics import Metric
from plateaux.analysis.events.detection.records import logged_records, watched
from plateaux.analysis.events.detection.seeds import choose, pick, shared_stage
from plateaux.analysis.events.detection.stages import Stages, find_stages
from plateaux.analysis.events.detection.timing import Passage, time_passage

_TABLES, _USUAL_BINS = 16, 150  # the working memory of a run, beside copies of its records


def detect(curves: xr.DataArray, metric: Metric, transition: str) -> xr.Dataset:
    """Measure the ``"last"``, the ``"first"`` or ``"all"`` transitions, for `as_outcomes`."""
    growth = 4 + _TABLES * min(1, _USUAL_BINS / curves.sizes["time"])
    found = by_rows(lambda rows: _stages(rows, metric, curves.name), curves, growth)

    runs = _by_condition(curves)
    stages = Stages(*(found[name][runs] for name in Stages._fields))
    stage = shared_stage(stages, transition == "first", metric.is_loss)
    if transition == "last" and metric.kind != "unbounded":  # each reward has a scale of its own
        stage = at_common_stage(stage)
    choice = choose(stages, stage, metric.is_loss)
    if metric.is_loss:
        choice = without_start_ups(choice, stages, stage)

    in_rows = runs.argsort(axis=None)
    column, passes, plateau, stalled = (x.take(in_rows) for x in choice)
    chosen = {name: pick(found[name], column) for name in Passage._fields}
    if passes.any():
        before = np.where(choice.passes, stage.before, np.nan).take(in_rows)
        after = np.maximum(stage.after, stages.lowest).take(in_rows)
        passed = by_rows(lambda rows: _passages(rows, metric, before, after), curves, growth)
        chosen = {name: np.where(passes, passed[name], chosen[name]) for name in chosen}
        # A run that passes the stage as it ends has not fallen back.
        found["final"] = np.where(passed["time"] > found["final_since"], after, found["final"])
    chosen |= {"no_plateau": ~plateau, "stalled": stalled}
    # A fall that is half over by the second record may have been so before the first, unseen.
    unseen = ~plateau & (chosen["time"] <= found["second_record"])
    chosen["resolution"] = np.where(unseen, np.maximum(chosen["time"], 0), chosen["resolution"])
    if transition == "all":
        chosen = _every_stage(found, chosen)

    measures = {
        "critical_time": chosen["time"],
        "resolution": chosen["resolution"],
        "level_before": metric.sign * chosen["before"],
        "level_after": metric.sign * chosen["after"],
        "transition_width": chosen["duration"],
        "relapsed": chosen["relapsed"] == 1,
        "no_plateau": chosen["no_plateau"],
        "stalled": chosen["stalled"],
        "final_level": metric.sign * found["final"],
        "last_time": found["last_time"],
        "diverged": found["diverged"],
    }
    times = label_rows(measures, curves, "transition")
    if transition == "all":
        return times.assign_coords(transition=np.arange(1, times.sizes["transition"] + 1))
    return times


def fitted_curve(run: xr.DataArray, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
    """Return the times and the levels of one run's monotone fit."""
    rows = Rows(run)
    found, records = logged_records(rows, watched(rows)[0], metric.sign)
    if not len(found):
        return np.zeros(0), np.zeros(0)
    fit = fit_runs(records, metric.is_loss)
    return fit.bins.time[0], metric.sign * fit.level[0]


def _by_condition(curves: xr.DataArray) -> np.ndarray:
    """Return the row of each run, in the shape (conditions, seeds)."""
    sizes = run_sizes(curves)
    sizes.setdefault("seed", 1)
    rows = np.arange(math.prod(sizes.values())).reshape(tuple(sizes.values()))
    return np.moveaxis(rows, list(sizes).index("seed"), -1).reshape(-1, sizes["seed"])


def _stages(rows: Rows, metric: Metric, name: object) -> Columns:
    """Fit each run and find its stages, without regard to any other run."""
    logged, facts = watched(rows)
    # A run without records is given one, so that it has its row in every table.
    empty = ~logged.any(axis=1)
    logged[empty, 0] = True
    _, records = logged_records(rows, logged, metric.sign)
    records.values[records.offsets[empty]] = 0
    found = find_stages(fit_runs(records, metric.is_loss), metric, chance_level(rows, metric, name))
    for table in found:
        table[empty] = False if table.dtype == bool else np.nan
    second_record = records.times.take(records.offsets + 1, mode="clip")
    return facts | found._asdict() | {"second_record": second_record}


def _passages(rows: Rows, metric: Metric, before: np.ndarray, after: np.ndarray) -> Columns:
    """Time the runs that have been given two levels on their way from one to the other."""
    before, after = before[rows.place], after[rows.place]
    tables = np.full((len(Passage._fields), len(before)), np.nan)
    runs, records = logged_records(rows, watched(rows)[0] & ~np.isnan(before)[:, None], metric.sign)
    if len(runs):
        fit = fit_runs(records, metric.is_loss)
        tables[:, runs] = time_passage(fit, np.arange(len(runs)), before[runs], after[runs])
    return dict(zip(Passage._fields, tables, strict=True))


def _every_stage(found: Columns, chosen: Columns) -> Columns:
    """List each run's transitions; a run that has none keeps what was chosen for it."""
    count = (~np.isnan(found["time"][..., 1:])).sum(axis=-1, keepdims=True)
    most = max(1, int(count.max()))
    every = {name: found[name][..., 1 : 1 + most] for name in Passage._fields}
    every |= dict.fromkeys(["no_plateau", "stalled"], np.zeros(most, bool))
    keeps = (count == 0) & (np.arange(most) == 0)
    return {name: np.where(keeps, chosen[name][..., None], x) for name, x in every.items()}
