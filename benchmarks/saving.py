"""`save` beside the simulation that made the data, and beside xarray's own compressed file."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from harness import print_table, race

import plateaux as plx

USUAL = {"seeds": 256, "steps": 400_000}
STUDIES: dict[str, dict[str, Any]] = {
    **{
        f"A record every {every:,} steps": {"record_every": every} for every in (50, 100, 500, 5000)
    },
    "Every 50 steps, ten times the seeds": {"record_every": 50, "seeds": 2560},
    "Every 50 steps, a tenth of the seeds": {"record_every": 50, "seeds": 26},
    "Every 50 steps, until the loss is 0.002": {"record_every": 50, "stop_below": 0.002},
}
ZLIB = {"zlib": True, "complevel": 1, "shuffle": True}


def rows(folder: Path) -> Iterator[list[str]]:
    path = folder / "runs.nc"
    for name, settings in STUDIES.items():
        simulate = partial(plx.simulate, **USUAL | settings)
        runs = simulate()
        compressed = dict.fromkeys(runs.data_vars, ZLIB)
        contenders = {
            "simulate": simulate,
            "save": partial(plx.save, runs, path),
            "xarray": partial(
                runs.to_netcdf, folder / "plain.nc", engine="h5netcdf", encoding=compressed
            ),
        }
        simulating, saving, in_xarray = race(contenders, rounds=2).values()
        yield [
            name,
            f"{runs.nbytes / 1e6:,.1f}",
            f"{path.stat().st_size / 1e6:,.1f}",
            f"{simulating:.3f}",
            f"{saving:.3f}",
            f"{saving / simulating:.2f}",
            f"{in_xarray:.3f}",
        ]


def main() -> None:
    sizes = ["In memory (MB)", "On disk (MB)"]
    times = ["`simulate` (s)", "`save` (s)", "Ratio", "xarray with zlib (s)"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(["Study", *sizes, *times], rows(Path(folder)))


if __name__ == "__main__":
    main()
