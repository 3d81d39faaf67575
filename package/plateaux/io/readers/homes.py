"""Work out which files are parts of one run."""

import re
import warnings
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path

from plateaux.io.readers.event_files import is_events
from plateaux.io.readers.log import METRIC, RUN, SPLITS, Log, metric_names
from plateaux.io.tables.parsing import as_text
from plateaux.variables.metrics import is_outcome

CHECKPOINT = re.compile(r"checkpoint-\d+")
TRAINER_STATE = "trainer_state.json"

_PARTS = SPLITS | {"tb", "tensorboard", "summaries", "log", "logs", "metrics", "csv"}


def with_homes(logs: list[Log]) -> list[Log]:
    """Give each log the path of its run: its folder if it shares the run with other files."""
    # In a folder of runs, one that is called "test" is a run like the others.
    folders_of_runs = {log.path.parent.parent for log in logs if log.path.parent.name not in _PARTS}
    folders_of_runs -= {log.path.parent for log in logs}
    folders: dict[Path, list[Log]] = defaultdict(list)
    for log in logs:
        folder = log.path.parent
        if log.path.name == TRAINER_STATE and CHECKPOINT.fullmatch(folder.name):
            folder = folder.parent
        elif name := _name_from_add_scalars(log):
            log, folder = _renamed(log, dict.fromkeys(metric_names(log), name)), folder.parent
        elif folder.name in _PARTS and folder.parent not in folders_of_runs:
            folder = folder.parent
        folders[folder].append(log)
    homed = []
    for folder, found in folders.items():
        found = _without_twins(_with_splits_in_names(found, folder))
        together = _are_complementary(found)
        for log in found:
            home = folder if together or _is_a_part(log) else log.path
            homed.append(replace(log, home=home.as_posix()))
    return homed


def _is_a_part(log: Log) -> bool:
    """Say whether `log` is of a kind of which a run writes several into its folder."""
    name = log.path.name
    is_export = RUN in log.table and name.startswith("run") and "tag" in name
    return is_events(log.path) or name == TRAINER_STATE or is_export


def _name_from_add_scalars(log: Log) -> str | None:
    """PyTorch's ``add_scalars("loss", {"train": x})`` writes to the run's folder ``loss_train``."""
    folder = log.path.parent
    if not is_events(log.path) or len(tags := metric_names(log)) != 1:
        return None
    (tag,) = tags
    key = folder.name.removeprefix(tag.replace("/", "_") + "_")
    in_a_run = key != folder.name and any(map(is_events, folder.parent.iterdir()))
    return f"{tag}/{key}" if in_a_run else None


def _with_splits_in_names(logs: list[Log], folder: Path) -> list[Log]:
    """The ``loss`` of ``train.csv`` and that of ``test/log.csv`` are two metrics of one run."""
    splits = [_split(log.path.relative_to(folder)) for log in logs]
    counts = Counter(name for log in logs for name in metric_names(log))
    # Beside "baseline.csv", "test.csv" is another run.
    others = [log for log, split in zip(logs, splits, strict=True) if not split]
    one_run = all(log.path.stem in _PARTS or is_events(log.path) for log in others)
    named = []
    for log, split in zip(logs, splits, strict=True):
        if split and (is_events(log.path) or (one_run and splits.count(split) == 1)):
            shared = [n for n in metric_names(log) if counts[n] > 1 or is_events(log.path)]
            log = _renamed(log, {name: f"{split}/{name}" for name in shared})
        named.append(log)
    return named


def _split(path: Path) -> str | None:
    """Return "test" for ``test.csv``, ``test_log.csv`` or ``test/log.csv``."""
    name = path.parts[0] if len(path.parts) > 1 else path.stem
    words = set(re.split(r"[-_.]", name)) - (_PARTS - SPLITS)
    return words.pop() if len(words) == 1 and words <= SPLITS else None


def _renamed(log: Log, names: dict[str, str]) -> Log:
    table = log.table.rename(columns=names)
    if METRIC in table:
        table[METRIC] = as_text(table[METRIC].map(lambda name: names.get(name, name)))
    return replace(log, table=table)


def _are_complementary(logs: list[Log]) -> bool:
    """Say whether files such as train.csv and eval.csv each hold other metrics of one run."""
    stems = [log.path.stem for log in logs if not is_events(log.path)]
    is_numbered = any(re.search(r"\d", stem) and not is_outcome(stem) for stem in stems)
    if is_numbered or len({log.source for log in logs}) < 2:
        return False
    metrics = [metric_names(log) for log in logs]
    return sum(map(len, metrics)) == len(set().union(*metrics))


def _without_twins(logs: list[Log]) -> list[Log]:
    """A run that was written in two formats counts once."""
    if len(logs) != 2 or logs[0].path.suffix == logs[1].path.suffix:
        return logs
    kept, twin = sorted(logs, key=lambda log: (is_events(log.path), -len(metric_names(log))))
    alike = is_events(twin.path) or twin.path.with_suffix("") == kept.path.with_suffix("")
    if is_events(kept.path) or not (alike and metric_names(twin) <= metric_names(kept)):
        return logs
    warnings.warn(
        f"Passed over {twin.source}: {kept.source} has the same metrics, and was taken for "
        "the same run.",
        stacklevel=2,
    )
    return [kept]
