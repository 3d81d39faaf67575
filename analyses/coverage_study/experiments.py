"""One experiment for each kind of result: it draws studies, analyses them and scores them."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import xarray as xr
from scipy import special, stats

import plateaux as plx
from coverage_study.populations import (
    CORRELATION,
    DIVERGING,
    EXPONENT,
    GRID,
    SCORES,
    SHAPES,
    SPEEDUP,
    Cell,
    draw,
    generator,
    values,
)
from coverage_study.scoring import Row, alarms, interval, scored


def summaries(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    times = draw(cell, [1], repetitions, rng)
    alive = 0.8 if cell.censoring in DIVERGING else 1
    population = SHAPES[cell.shape](SCORES)
    learned = alive * (np.arange(len(population)) + 0.5) / len(population)
    area = np.cumsum(np.diff(population, prepend=0) * (1 - learned))
    result = plx.summarize(times)
    for key, q in {"median": 0.5, "lower_quartile": 0.25, "upper_quartile": 0.75}.items():
        name = "median_time" if q == 0.5 else "quartile times"
        truth = np.interp(q, learned, population)
        yield interval(name, result, f"{key}_time", truth, np.log, cell.grid / truth)
    end = np.nan_to_num(result["horizon"].values.ravel())
    share = np.interp(end, population, learned)
    yield interval("fraction_learned", result, "fraction_learned", share, floor=cell.unseen)
    mean = np.interp(end, np.r_[0, population, 1e9], np.r_[0, area, area[-1] + (1 - alive) * 1e9])
    floor = np.maximum(end * cell.unseen, cell.grid)
    yield interval("restricted_mean_time", result, "restricted_mean_time", mean, floor=floor)
    if cell.censoring not in ("70%", "100%"):  # those end before the band is read
        curve, share = plx.survival(times, at=2 * GRID), np.interp(2 * GRID, population, learned)
        yield interval("survival band", curve, "fraction_learned", share)


@cache
def chance_faster(shape: str, censoring: str) -> float:
    """Count how often one of two independent runs is seen to learn first."""
    pair = draw(Cell(1, shape, censoring, "unpaired"), [1, 1 / SPEEDUP], 10**6, generator(shape))
    time = pair["critical_time"].values[..., 0]
    base, other = np.minimum(time, pair["last_time"].values[..., 0] + 1e-9).T
    return 0.5 + (np.mean(time[:, 1] < base) - np.mean(time[:, 0] < other)) / 2


def differences(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    result = plx.compare(draw(cell, [1, 1 / SPEEDUP], repetitions, rng), "level").isel(level=1)
    yield interval("speedup", result, "speedup", SPEEDUP, np.log, cell.grid * (1 + SPEEDUP))
    truth = chance_faster(cell.shape, cell.censoring)
    yield interval("probability_faster", result, "probability_faster", truth, floor=cell.unseen)
    yield alarms("p_value", result["p_value"], null=False)


def rounded(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """The hardest grid: it delays the faster arm by about one standard error, and not the other."""
    step = 0.1 * 1.1 / np.sqrt(cell.n)
    true = draw(cell, [1, 0.1], repetitions, rng)["critical_time"]
    times = plx.event_times(np.ceil(true / step) * step, resolution=step)
    result = plx.compare(times, "level").isel(level=1)
    yield interval("speedup, hardest grid", result, "speedup", 10, np.log)


def no_differences(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    result = plx.compare(draw(cell, [1, 1, 1], repetitions, rng), "level")
    yield alarms("p_value", result["p_value"].isel(level=1))
    yield alarms("adjusted_p_value, any of 2", result["adjusted_p_value"].min("level"))
    yield alarms("overall_p_value, 3 levels", result["overall_p_value"])


def exponents(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    rates = np.array([0.7, 1, 1.4, 2.5])
    times = draw(cell, rates**EXPONENT, repetitions, rng).assign_coords(level=rates)
    floor = cell.grid * (rates[0] ** -EXPONENT + rates[2] ** -EXPONENT) / np.log(2)
    fit = plx.scaling(times, "level")
    row = interval("exponent", fit, "exponent", EXPONENT, floor=floor)
    # To deny a true power law its exponent is a miss too.
    yield row | {"rate": row["rate"] - np.mean(~fit["form"].isin(["power", "curved"]).values)}
    yield alarms("lack_of_fit_p_value, scaling", fit["lack_of_fit_p_value"])


def plans(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """The truths are the large-sample variances of a median and a Hodges–Lehmann shift."""
    times = draw(cell, [1, 1 / SPEEDUP], repetitions, rng)
    sigma = np.log(SHAPES[cell.shape](np.array(1)))
    ranks = 6 / np.pi * np.arcsin(CORRELATION / 2) * (cell.pairing == "paired")
    shift = sigma * np.sqrt(2 * np.pi / 3 * (1 - ranks))
    z, room = special.ndtri(0.975), np.log(1.05)
    for name, plan, root in [
        ("median", plx.seeds_needed(times.isel(level=0), precision=0.05), z * sigma * 1.2533),
        ("speed-up", plx.seeds_needed(times, "level", precision=0.05), z * shift),
        ("power", plx.seeds_needed(times, "level", speedup=1.05), (z + 0.8416) * shift),
    ]:
        yield interval(f"seeds_needed, {name}", plan, "seeds_needed", (root / room) ** 2, np.log)


def estimates(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    population = values(cell.shape, SCORES)
    data = xr.DataArray(values(cell.shape, rng.normal(size=(repetitions, cell.n))))
    estimate = partial(plx.estimate, dim="dim_1", n_resamples=400, rng=rng)
    for key, truth in {"mean": population.mean(), "iqm": stats.trim_mean(population, 0.25)}.items():
        yield interval(key, estimate(data, key), "estimate", truth)
        for method in (
            ["bootstrap", "t"] if (key, cell.shape) == ("mean", "normal") else ["bootstrap"]
        ):
            yield interval(
                f"{key}, {method}", estimate(data, key, method=method), "estimate", truth
            )
    for name, q in {"median": 0.5, "0.9 quantile": 0.9}.items():
        yield interval(name, estimate(data, q), "estimate", np.quantile(population, q))
    for limit in np.quantile(population, [0.03, 0.4]):
        result = estimate(data <= limit, "proportion")
        yield interval("proportion", result, "estimate", np.mean(population <= limit))
    few = data[: repetitions // (1 + cell.n // 50)]
    for function in (np.mean, np.std):
        name = f"function (np.{function.__name__})"
        yield interval(name, estimate(few, function), "estimate", function(population))


def bands(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """Curves of 30 points, smooth within a seed; a band must hold at all of them."""
    walk = rng.normal(size=(repetitions, cell.n, 40)).cumsum(axis=-1)
    curves = values(cell.shape, (walk[..., 10:] - walk[..., :-10]) / np.sqrt(10))
    data = xr.DataArray(curves, dims=("repetition", "seed", "time"))
    population = values(cell.shape, SCORES)
    truths = [population.mean(), stats.trim_mean(population, 0.25), np.median(population)]
    for key, truth in zip(["mean", "iqm", "median"], truths, strict=True):
        result = plx.estimate(data, key, band="simultaneous", n_resamples=400, rng=rng)
        lower, upper = np.moveaxis(result["estimate_ci"].values, -1, 0)
        worst = np.abs(result["estimate"].values - truth).max(axis=-1) + truth
        level = result["estimate_confidence"].values
        row = scored(f"simultaneous {key}", worst, (lower.mean(-1), upper.mean(-1)), truth, level)
        missed = ((lower > truth + 1e-9) | (upper < truth - 1e-9)).any(axis=-1)
        yield row | {"rate": 1 - missed.mean()}


def curvatures(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """Spectra whose lowest eigenvalue is negative in 30% of runs; 80% of runs converge."""
    shape, dims = SHAPES[cell.shape], ("repetition", "seed", "mode")
    lowest = shape(rng.normal(size=(repetitions, cell.n))) - shape(special.ndtri(0.3))
    spectra = xr.Dataset({"hessian_eigenvalues": (dims, lowest[..., None] + [0, 100])})
    result = plx.hessian_statistics(
        spectra.assign(converged=(dims[:2], rng.random(lowest.shape) < 0.8))
    )
    yield interval("Hessian rates", result, "convergence_rate", 0.8)
    yield interval("Hessian rates", result, "negative_eigenvalue_rate", 0.3)
    median = shape(np.array(0)) - shape(special.ndtri(0.3))
    yield interval("Hessian medians", result, "min_eigenvalue", median)


def rivals(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """SciPy's tools as commonly used: a run that was stopped counts at its last step."""
    cell = cell._replace(pairing=cell.pairing.replace("partly shared", "paired"))
    runs = draw(cell, [1, 1 / SPEEDUP, 1], max(repetitions // 4, 100), rng)
    seen = np.isfinite(runs["critical_time"].values)
    base, fast, _ = ended = np.fmin(runs["critical_time"], runs["last_time"]).values.swapaxes(0, 1)
    median = SHAPES[cell.shape](np.array(0))

    def speedup(slow: np.ndarray, quick: np.ndarray, axis: int) -> np.ndarray:
        return np.median(slow, axis=axis) / np.median(quick, axis=axis)

    jobs = [
        ("percentile bootstrap, median", (base,), np.median, "percentile", median),
        ("percentile bootstrap, ratio of medians", (base, fast), speedup, "percentile", SPEEDUP),
    ]
    if cell.n <= 100 and cell.censoring == "0%":  # BCa's jackknife grows as n²
        jobs.append(("BCa bootstrap, median", (base,), np.median, "BCa", median))
        if cell.shape != "tied":
            jobs.append(
                ("BCa bootstrap, mean", (base,), np.mean, "BCa", SHAPES[cell.shape](SCORES).mean())
            )
    for name, data, statistic, method, truth in jobs:
        options = {"n_resamples": 200, "batch": 20, "paired": True, "axis": -1, "rng": rng}
        limits = stats.bootstrap(data, statistic, method=method, **options).confidence_interval
        yield scored(f"SciPy {name}", *map(np.log, (statistic(*data, axis=-1), limits, truth)))
    arms = [
        [stats.CensoredData.right_censored(*run) for run in zip(ended[i], ~seen[:, i], strict=True)]
        for i in range(3)
    ]
    for other, null in ((2, True), (1, False)):
        p = [stats.logrank(*pair).pvalue for pair in zip(arms[0], arms[other], strict=True)]
        yield alarms("SciPy log-rank", p, null)
