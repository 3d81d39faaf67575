"""Time `regress` beside lifelines, in processor time on one thread.

lifelines needs pandas below 3, so it runs in the Python that LIFELINES_PYTHON names, by default
that of build/lifelines, which `make benchmark` sets up.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import xarray as xr
from harness import in_process, print_table

import plateaux as plx

HERE = Path(__file__).parent
LIFELINES = Path(os.environ.get("LIFELINES_PYTHON", HERE.parent / "build/lifelines/bin/python"))
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
FORMULA = "log(lr) + log(width) + optimizer"
GAP, HORIZON = 50, 2000


def recorded(settings: xr.Dataset, **sizes: int) -> xr.Dataset:
    """Log-normal times, logged every `GAP` steps; about a fifth are censored."""
    median = 1000 * settings["lr"] ** -0.8 * settings["width"] ** -0.3
    median = (median * xr.where(settings["optimizer"] == "muon", 0.7, 1.4)).expand_dims(sizes)
    true = median * np.random.default_rng(0).lognormal(0, 0.4, median.shape)
    seen = (np.ceil(true / GAP) * GAP).where(true <= HORIZON, np.inf)
    return plx.event_times(seen, resolution=GAP, last_time=HORIZON)


def grid(rates: int, widths: int) -> xr.Dataset:
    numbers = {"lr": np.geomspace(0.5, 2, rates), "width": np.geomspace(0.5, 2, widths)}
    return xr.Dataset(coords=numbers | {"optimizer": ["adamw", "muon"]})


def random_search(size: int) -> xr.Dataset:
    rng = np.random.default_rng(1)
    lr, width = 2 ** rng.uniform(-1, 1, (2, size))
    settings = {"lr": lr, "width": width, "optimizer": np.resize(["adamw", "muon"], size)}
    return xr.Dataset(coords={name: ("condition", values) for name, values in settings.items()})


def best(job: Callable[[], object], repeats: int) -> float:
    found = []
    for _ in range(repeats):
        start = time.process_time()
        job()
        found.append(time.process_time() - start)
    return min(found)


def with_lifelines(times: xr.Dataset) -> dict:
    runs = times.to_dataframe().reset_index()
    runs["upper"] = runs["critical_time"]
    runs["lower"] = np.minimum(runs["upper"] - GAP, HORIZON).clip(lower=1e-6)
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "runs.csv"
        runs[["lower", "upper", "lr", "width", "optimizer"]].to_csv(table, index=False)
        command = [LIFELINES, "-I", HERE / "peers" / "with_lifelines.py", table, FORMULA]
        return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def measured() -> list[list[str]]:
    warnings.simplefilter("ignore")  # one fit in a hundred is rejected by chance
    rows = []
    for job, times in {
        "10,000 runs: a grid of 40 conditions": recorded(grid(5, 4), seed=250),
        "10,000 runs: a random search": recorded(random_search(10_000), seed=1),
    }.items():
        ours = best(lambda times=times: plx.regress(times, FORMULA), 20)
        theirs, fit = with_lifelines(times), plx.regress(times, FORMULA)["coefficient"]
        gap = max(abs(float(fit.sel(term=term)) - b) for term, b in theirs["coefficients"].items())
        seconds = theirs["seconds"]
        rows.append([job, f"{ours:.4f}", f"{seconds:.2f}", f"{seconds / ours:.0f}×", f"{gap:.0e}"])
    small = recorded(grid(3, 2), study=1000, seed=5)
    ours = best(lambda: plx.regress(small, FORMULA), 3)
    seconds = 1000 * with_lifelines(small.isel(study=0))["seconds"]
    job = "1,000 fits of 60 runs (lifelines: 1,000 times one)"
    return [*rows, [job, f"{ours:.3f}", f"{seconds:.0f}", f"{seconds / ours:.0f}×", ""]]


def main() -> None:
    if not LIFELINES.exists():
        sys.exit(f"There is no {LIFELINES}; run `make benchmark`, or set LIFELINES_PYTHON.")
    header = ["Job", "plateaux (s)", "lifelines (s)", "Ratio", "Largest gap in a coefficient"]
    print_table(header, in_process("regression", "measured()", environment=ONE_THREAD))


if __name__ == "__main__":
    main()
