"""Give runs the settings that stand near their logs: in files, or in a table of all runs."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path

from plateaux.io.readers import config_files
from plateaux.io.readers.config_files import Settings, is_config
from plateaux.io.readers.options import Options
from plateaux.io.readers.producers import hydra
from plateaux.io.readers.runs import Run, Skipped, grouped
from plateaux.io.readers.vocabulary import SEEDS, is_result, label_text, named_as


def add_config_files(
    runs: list[Run],
    parts: list[Run],
    roots: Collection[Path],
    options: Options,
    skipped: list[Skipped],
) -> None:
    """Give each run the settings in its folder, in those above it, and in files of its own name.

    What the log states comes first, then the nearest file. The files that `parts` were read from
    are logs, unless they were `skipped`, and those that hold settings no longer count as skipped.
    """
    sources = {run.source for run in parts} - {file.path for file in skipped}
    contents: dict[Path, tuple[Settings, Settings]] = {}
    failed: dict[Path, Exception] = {}
    for together, files in _files_of_runs(runs, roots, logs=sources | {run.source for run in runs}):
        settings: Settings = {}
        metadata: Settings = {}
        for file, is_shared in files:
            if file not in contents:
                try:
                    contents[file] = _read(file)
                except (ValueError, OSError) as error:
                    contents[file], failed[file] = ({}, {}), error
            stated, others = contents[file]
            if is_shared:  # Each run had a seed and results of its own.
                seeds = named_as(stated, SEEDS)
                stated, others = {n: value for n, value in stated.items() if n not in seeds}, {}
            settings |= stated
            metadata |= others
        for run in together:
            run.settings, run.metadata = settings | run.settings, metadata | run.metadata
    unreadable = [Skipped(f, str(error)) for f, error in failed.items() if _is_all_settings(f)]
    if unreadable and options.by is None and options.pattern is None:
        raise ValueError(unreadable[0].reason)
    used = contents.keys() - failed.keys()
    skipped[:] = unreadable + [file for file in skipped if file.path not in used]


def _read(file: Path) -> tuple[Settings, Settings]:
    """Return the settings in a file, and its other single values, which may be results."""
    content = config_files.parse_config(file)
    if _is_all_settings(file):
        return config_files.flat_settings(content), {}
    return config_files.stated_in(content)


def _is_all_settings(file: Path) -> bool:
    """A JSON file may also be a summary, unless its name or its folder says otherwise."""
    is_json = file.suffix.lower() == ".json"
    return not is_json or is_config(file) or config_files.holds_settings(file.parent.name)


def _files_of_runs(
    runs: list[Run], roots: Collection[Path], logs: Collection[Path]
) -> Iterator[tuple[list[Run], list[tuple[Path, bool]]]]:
    """Yield runs with their files from the farthest to the nearest, and whether each is shared."""
    runs_in: dict[Path, list[Run]] = defaultdict(list)
    for source, own in grouped(runs, lambda run: run.source).items():
        if source.is_absolute():  # unlike the name of a data frame
            runs_in[source if source.is_dir() else source.parent] += own
    folders = {home: _folders_down_to(home, roots) for home in runs_in}
    n_runs_below: Counter[Path] = Counter()
    for home, own in runs_in.items():
        n_runs_below.update(dict.fromkeys(folders[home], len(own)))
    configs_in = cache(lambda folder: _configs_by_owner(folder, logs))
    config_folders_in = cache(lambda folder: [folder / "config", folder / "configs"])

    for home, own in runs_in.items():
        general = [
            (file, n_runs_below[folder] > 1)
            for folder in folders[home]
            for file in configs_in(folder).get("", [])
        ]
        for folder in (folder for folder in folders[home] if n_runs_below[folder] == 1):
            for owner, files in configs_in(folder).items():  # It is the only run's, by any name.
                general += [(file, False) for file in files if owner and is_config(file)]
        places = [place for folder in folders[home] for place in config_folders_in(folder)]
        listings = [listing for listing in map(configs_in, [*places, home]) if listing]
        if not general and not listings:
            continue
        home_name = [home.name] if n_runs_below[home] == 1 else []
        for (source, name), together in grouped(own, lambda r: (r.source, r.basename)).items():
            owners = dict.fromkeys([name, source.stem, *home_name])
            named = [file for at in listings for owner in owners for file in at.get(owner, [])]
            yield together, general + [(file, False) for file in named]


def _folders_down_to(home: Path, roots: Collection[Path]) -> list[Path]:
    """Return the folders from the one that the user gave down to `home`."""
    upwards = [home, *home.parents]
    top = max((i for i, folder in enumerate(upwards) if folder in roots), default=0)
    return upwards[top::-1]


def _configs_by_owner(folder: Path, logs: Collection[Path]) -> dict[str, list[Path]]:
    """List the files that may hold settings under the run that they are for, or "" for any."""
    files = defaultdict(list)
    for file in sorted(folder.iterdir()) if folder.is_dir() else ():
        may_be_config = file.suffix.lower() in config_files.STRUCTURED or is_config(file)
        if file.name == hydra.FOLDER and (folder / hydra.CONFIG).is_file():
            files[""].append(folder / hydra.CONFIG)
        elif may_be_config and file not in logs:
            files[config_files.owner(file)].append(file)
    return files


def add_run_table(runs: list[Run], others: list[Run], skipped: list[Skipped]) -> None:
    """Give each run its row of a table that lists every run by the name of its file or folder.

    Each row of such a table was read as a run of one record, and is among the `others`.
    """
    rows = [row for row in others if all(len(curve.steps) == 1 for curve in row.curves.values())]
    for source, table in grouped(rows, lambda row: row.source).items():
        if len(table) < len(runs) or len(runs) < 2:
            continue
        rows_by_name = defaultdict(list)
        for row in table:
            for label in {row.name, *map(label_text, row.metadata.values())}:
                rows_by_name[label.rpartition("/")[2].removesuffix(".csv")].append(row)
        found = [
            rows_by_name[run.basename] or rows_by_name[Path(run.name).parent.name] for run in runs
        ]
        if any(len(own) != 1 for own in found) or len({own[0] for own in found}) < len(runs):
            continue
        skipped[:] = [file for file in skipped if file.path != source]
        for run, (row,) in zip(runs, found, strict=True):
            cells = row.metadata | {name: own.values[0].item() for name, own in row.curves.items()}
            run.metadata = {n: cell for n, cell in cells.items() if not is_result(n)} | run.metadata
            run.settings = row.settings | run.settings
