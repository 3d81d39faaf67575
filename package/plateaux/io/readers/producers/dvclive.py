"""DVCLive: ``plots/metrics`` has a table for each metric, in folders such as ``train``."""

from pathlib import Path

from plateaux.io.readers.options import Options
from plateaux.io.readers.parsing.formats import read_file
from plateaux.io.readers.runs import Run
from plateaux.io.tables import NoData

NAME = "DVCLive"
_METRICS = "/plots/metrics/"


def home(path: Path) -> Path | None:
    """Return the folder of a ``Live``. Its ``metrics.json`` repeats the latest values."""
    folder, found, _ = path.as_posix().rpartition(_METRICS)
    if found and path.suffix == ".tsv":
        return Path(folder)
    is_summary = path.name == "metrics.json" and (path.parent / "plots" / "metrics").is_dir()
    return path.parent if is_summary else None


def read(home: Path, files: list[Path], options: Options) -> list[Run]:
    """Name each metric by its path."""
    run = Run(home, home.as_posix(), {}, kind=NAME)
    for file in (file for file in files if file.suffix == ".tsv"):
        name = file.as_posix().rpartition(_METRICS)[2].removesuffix(".tsv")
        try:
            (part,) = read_file(file, Options(step="step", metrics=[file.stem]))
        except NoData:
            continue
        part.curves.pop("timestamp", None)
        run.curves |= zip([name], part.curves.values(), strict=False)
        run.problems |= zip([name], part.problems.values(), strict=False)
    return [run] if run.curves or run.problems else []
