"""Give runs the settings that stand near their logs: in files, or in a table of all runs."""

from collections import Counter, defaultdict
from collections.abc import Collection
from functools import cache
from pathlib import Path

from plateaux.io.readers.config_files import (
    STRUCTURED,
    Settings,
    flat_settings,
    holds_settings,
    is_config,
    owner,
    parse_config,
    stated_in,
)
from plateaux.io.readers.producers import hydra
from plateaux.io.readers.runs import Run
from plateaux.io.readers.vocabulary import SEEDS, is_result, label_text, named_as


def add_configs(
    runs: list[Run], roots: Collection[Path], logs: Collection[Path]
) -> tuple[set[Path], list[ValueError]]:
    """Give each run the settings in its folder, in those above it, and in files of its own name.

    Nearer files override farther ones. Return the files that were read, and the errors.
    """
    used, errors = set(), []

    @cache
    def folders(folder: Path) -> tuple[Path, ...]:
        is_inside = not roots or any(parent in roots for parent in folder.parents)
        return (*folders(folder.parent), folder) if is_inside and folder.name else (folder,)

    @cache
    def listing(folder: Path) -> dict[str, list[Path]]:
        return _configs_in(folder, logs)

    @cache
    def stated(file: Path) -> tuple[Settings, Settings]:
        is_sure = file.suffix.lower() != ".json" or is_config(file)
        is_sure = is_sure or holds_settings(file.parent.name)
        try:
            config = parse_config(file)
        except (ValueError, OSError) as error:
            errors.extend([ValueError(error)] if is_sure else [])
            return {}, {}
        used.add(file)
        return (flat_settings(config), {}) if is_sure else stated_in(config)

    @cache
    def files_for(home: Path, names: tuple[str, ...]) -> list[tuple[Path, bool]]:
        """Return the files from the farthest to the nearest, and whether runs share each."""
        general = [(f, n_runs[up] > 1) for up in folders(home) for f in listing(up).get("", [])]
        own = [listing(up) for up in folders(home) if n_runs[up] == 1]  # whatever they are called
        files = [f for at in own for n, fs in at.items() for f in fs if n and is_config(f)]
        files += [file for at in places(home) for name in names for file in at.get(name, [])]
        return general + [(file, False) for file in files]

    @cache
    def places(home: Path) -> list[dict[str, list[Path]]]:
        apart = (up / name for up in folders(home) for name in ("config", "configs"))
        return list(filter(None, map(listing, [*apart, home])))

    places_of_runs = defaultdict(list)
    for run in runs:
        places_of_runs[run.source, run.name].append(run)
    homes = {
        file: file if file.is_dir() else file.parent
        for file in {file for file, _ in places_of_runs}
        if file.is_absolute()
    }
    n_runs: Counter[Path] = Counter()
    for (file, _), own in places_of_runs.items():
        n_runs.update(dict.fromkeys(folders(homes[file]) if file in homes else (), len(own)))
    for (source, _), together in places_of_runs.items():
        if (home := homes.get(source)) is None:
            continue
        names = [_own_name(together[0], 1), source.stem]
        names += [home.name] if n_runs[home] == 1 else []
        settings: Settings = {}
        facts: Settings = {}
        for file, is_shared in files_for(home, tuple(dict.fromkeys(names))):
            found, others = stated(file)
            seeds = named_as(found, SEEDS) if is_shared else []  # Each run had its own.
            settings |= {name: value for name, value in found.items() if name not in seeds}
            facts |= {} if is_shared else others
        for run in together if settings or facts else ():
            run.settings, run.facts = settings | run.settings, facts | run.facts
    return used, errors


def _own_name(run: Run, position: int) -> str:
    """Return a part of a run's name, counted from the end: its file, or else its folder."""
    return run.name.split("/")[-position:][0]


def _configs_in(folder: Path, logs: Collection[Path]) -> dict[str, list[Path]]:
    """List the files that may hold settings under the run that they are for, or "" for any."""
    named = defaultdict(list)
    for file in sorted(folder.iterdir()) if folder.is_dir() else ():
        suffix = file.suffix.lower()
        if file.name == hydra.FOLDER and (folder / hydra.CONFIG).is_file():
            named[""].append(folder / hydra.CONFIG)
        elif file not in logs and (suffix in STRUCTURED or is_config(file)):
            named[owner(file)].append(file)
    return named


def add_listed(runs: list[Run], others: list[Run]) -> set[Path]:
    """Give each run its row of a table that lists every run by name. Return such tables.

    `others` are what was read and is no run, as such rows are.
    """
    tables = defaultdict(list)
    for row in others:
        if all(len(curve.steps) == 1 for curve in row.curves.values()):
            tables[row.source].append(row)
    used = set()
    for source, rows in tables.items():
        rows_by_name = defaultdict(list)
        for row in rows:
            for label in {row.name, *map(label_text, row.facts.values())}:
                rows_by_name[label.rpartition("/")[2].removesuffix(".csv")].append(row)
        found = [rows_by_name[_own_name(r, 1)] or rows_by_name[_own_name(r, 2)] for r in runs]
        if all(len(own) == 1 for own in found) and len({own[0] for own in found}) == len(runs) > 1:
            used.add(source)
            for run, (row,) in zip(runs, found, strict=True):
                cells = row.facts | {n: curve.values[0].item() for n, curve in row.curves.items()}
                run.facts = {n: v for n, v in cells.items() if not is_result(n)} | run.facts
                run.settings = row.settings | run.settings
    return used
