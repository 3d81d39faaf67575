"""Time bands, censored medians and comparisons beside SciPy."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import xarray as xr
from harness import seconds
from scipy import stats

import plateaux as plx

RESAMPLES = 2000


def best(job: Callable[[], object], repeats: int = 5) -> float:
    return min(seconds(job) for _ in range(repeats))


def bands(rng: np.random.Generator) -> None:
    curves = xr.DataArray(rng.lognormal(size=(500, 256)), dims=("time", "seed"))
    for name, statistic in {
        "mean": np.mean,
        "iqm": partial(stats.trim_mean, proportiontocut=0.25),
    }.items():
        bootstrap = partial(
            stats.bootstrap,
            (curves.values,),
            statistic,
            n_resamples=RESAMPLES,
            batch=20,
            vectorized=True,
            axis=-1,
            method="percentile",
            rng=0,
        )
        theirs = best(bootstrap, repeats=1)
        for label, options in {
            "default": {},
            "bootstrap": {"method": "bootstrap"},
            "simultaneous": {"band": "simultaneous"},
        }.items():
            ours = best(partial(plx.estimate, curves, name, n_resamples=RESAMPLES, **options))
            row(f"{name} band, 256 seeds × 500 times, {label}", ours, theirs, "`bootstrap`")


def medians(rng: np.random.Generator) -> None:
    true = rng.lognormal(10, 0.5, size=(200, 256))
    for label, end in {
        "one horizon": np.exp(10.4),
        "a horizon for each run": rng.lognormal(10.6, 0.5, size=true.shape),
    }.items():
        observed, learned = np.minimum(true, end), true <= end
        times = plx.event_times(xr.DataArray(observed, dims=("condition", "seed")), learned)
        theirs = best(partial(scipy_medians, observed, learned))
        for job, options in {
            "200 censored medians": {"statistics": "median_time"},
            "the same with quartiles, fraction and restricted mean": {},
        }.items():
            ours = best(partial(plx.summarize, times, **options), repeats=20)
            row(f"{job}, 256 seeds, {label}", ours, theirs, "`ecdf` loop")


def scipy_medians(observed: np.ndarray, learned: np.ndarray) -> list[list[float]]:
    found = []
    for time_row, learned_row in zip(observed, learned, strict=True):
        curve = stats.ecdf(stats.CensoredData.right_censored(time_row, ~learned_row)).sf
        with warnings.catch_warnings(action="ignore"):  # Greenwood's band is NaN at its ends
            band = curve.confidence_interval()
        steps = np.append(curve.quantiles, np.inf)
        found.append([steps[np.sum(c.probabilities > 0.5)] for c in (curve, band.low, band.high)])
    return found


def comparisons(rng: np.random.Generator) -> None:
    true = rng.lognormal(10, 0.5, size=(2, 100_000)) * rng.lognormal(0, 0.3, size=100_000)
    true[1] /= 1.3
    for label, recorded in {"exact": true, "tied": np.ceil(true / 500) * 500}.items():
        time_array = xr.DataArray(np.minimum(recorded, 50_000), dims=("condition", "seed"))
        times = plx.event_times(time_array, recorded <= 50_000)
        ours = best(partial(plx.compare, times, "condition"), repeats=3)
        print(f"| `compare`, 100,000 seeds, {label} times | {ours:.4f} | | | |")


def row(job: str, ours: float, theirs: float, rival: str) -> None:
    print(f"| {job} | {ours:.4f} | {rival} | {theirs:.3f} | {theirs / ours:,.1f}× |")


def main() -> None:
    print("| Job | plateaux (s) | SciPy | SciPy (s) | Ratio |\n|---|--:|---|--:|--:|")
    for benchmark in (bands, medians, comparisons):
        benchmark(np.random.default_rng(0))


if __name__ == "__main__":
    main()
