"""Do the intervals cover, are they narrow enough to use, and do the tests keep their level?

Simulates studies whose truth is known, and writes reports/calibration.md.
"""

import argparse
import time
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special, stats

import plateaux as plx

REPORT = Path(__file__).parents[1] / "reports" / "calibration.md"
REPETITIONS = {3: 1000, 5: 1000, 8: 1000, 12: 1000, 30: 600, 100: 300, 1000: 200}
SHORTFALL, ALARMS, WIDEST = 0.02, 0.06, 2.5  # the most that a cell may have
SPEEDUP, EXPONENT, CORRELATION, GRID = 1.7, -1.8, 0.8, 0.4

# Each shape turns standard normal scores into times, with a median near 1.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log-normal": lambda z: np.exp(0.4 * z),
    "skewed": lambda z: np.exp(1.2 * z),
    "two-humped": lambda z: np.exp(0.3 * z + 2 * special.expit(20 * (z - 0.4))),
    "tied": lambda z: np.exp(0.4 * z),  # and recorded on the grid
}
CENSORING = ("0%", "30%", "70%", "100%", "uneven", "diverged", "both")
DIVERGING = ("diverged", "both")
PAIRING = ("paired", "unpaired", "partly shared")
SCORES = special.ndtri((np.arange(200_000) + 0.5) / 200_000)  # stands for the population


class Cell(NamedTuple):
    n: int
    shape: str
    censoring: str = "0%"
    pairing: str = "paired"

    @property
    def grid(self) -> float:
        return GRID * (self.shape == "tied")

    @property
    def unseen(self) -> float:
        """The share of runs that a sample of this size can miss altogether, one time in 20."""
        return 1 - 0.05 ** (1 / self.n)


Row = dict[str, Any]
Experiment = Callable[[Cell, int, np.random.Generator], Iterator[Row]]


def draw(cell: Cell, stretch: Any, repetitions: int, rng: np.random.Generator) -> xr.Dataset:
    """Simulate studies with one level for each `stretch` of the times."""
    size = (repetitions, len(stretch), cell.n)
    shared = CORRELATION * (cell.pairing != "unpaired")
    z = rng.normal(size=(repetitions, 1, cell.n)) * shared**0.5
    shape = SHAPES[cell.shape]
    true = shape(z + rng.normal(size=size) * (1 - shared) ** 0.5) * np.c_[stretch]
    if cell.censoring in (
        "uneven",
        "both",
    ):  # each run has its own horizon, and later levels longer ones
        end = shape(rng.normal(0.3 + 0.4 * np.c_[: len(stretch)], size=size))
    else:
        last = {"0%": 3.5, "70%": -0.524, "100%": -4}.get(cell.censoring, 0.524)
        end = np.full(size, shape(np.array(last)) * (max(stretch) if last > 3 else 1))
    if step := cell.grid:
        true, end = np.ceil(true / step) * step, np.maximum(np.round(end / step), 1) * step
    diverged = (cell.censoring in DIVERGING) & (rng.random(size) < 0.2)
    true = np.where((true <= end) & ~diverged, true, np.inf)
    if cell.pairing == "partly shared":
        true[:, ::2, : cell.n // 4] = true[:, 1::2, cell.n - cell.n // 4 :] = np.nan
    dims = ("repetition", "level", "seed")
    times = plx.event_times(xr.DataArray(true, dims=dims), resolution=step, last_time=end)
    return times.assign(status=times["status"].where(~diverged | np.isnan(true), "diverged"))


def scored(
    name: str, value: Any, limits: Any, truth: Any, level: Any = 0.95, floor: Any = 0
) -> Row:
    """Score intervals. The ideal one is centred on the estimate, and as short as still holds."""
    lower, upper = limits
    hit = (lower <= truth + 1e-9) & (truth - 1e-9 <= upper)
    stated, errors = np.mean(level), np.nan_to_num(np.abs(value - truth), nan=np.inf, posinf=np.inf)
    ideal = max(2 * np.quantile(errors, stated, method="higher"), np.mean(floor))
    widths = (upper - lower)[np.isfinite(upper - lower)]
    width = np.median(widths) / ideal if widths.size and 1e-6 < ideal < np.inf else np.nan
    found = {"rate": hit.mean(), "width": width, "open": 1 - widths.size / hit.size}
    return {"name": name, "stated": stated, "trials": hit.size} | found


def interval(
    name: str, result: xr.Dataset, key: str, truth: Any, scale: Any = np.asarray, floor: Any = 0
) -> Row:
    value, level = (result[one].values.ravel() for one in (key, f"{key}_confidence"))
    lower, upper = limits = result[f"{key}_ci"].values.reshape(-1, 2).T
    made = ~np.isnan(lower)  # a baseline, or a study without usable runs, has no interval
    value, limits, truths = (
        scale(one[..., made]) for one in (value, limits, np.broadcast_to(truth, value.shape))
    )
    row = scored(name, value, limits, truths, level[made], floor)
    if "reliable" in result:
        missed = ~((lower <= truth + 1e-9) & (truth - 1e-9 <= upper))
        row["unwarned"] = np.mean(missed & result["reliable"].values.ravel())
    return row


def alarms(name: str, p: Any, null: bool = True) -> Row:
    rate = np.mean(np.asarray(p) <= 0.05)
    return {"name": name, "alarms" if null else "power": rate, "trials": np.size(p)}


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
    yield interval("exponent", plx.scaling(times, "level"), "exponent", EXPONENT, floor=floor)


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


def values(shape: str, z: np.ndarray) -> np.ndarray:
    """Turn scores into plain values, which may also be normal."""
    found = z if shape == "normal" else SHAPES[shape](z)
    return np.ceil(found / GRID) if shape == "tied" else found


def estimates(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    population = values(cell.shape, SCORES)
    data = xr.DataArray(values(cell.shape, rng.normal(size=(repetitions, cell.n))))
    estimate = partial(plx.estimate, dim="dim_1", n_resamples=400, rng=rng)
    for key, truth in {"mean": population.mean(), "iqm": stats.trim_mean(population, 0.25)}.items():
        yield interval(key, estimate(data, key), "estimate", truth)
        for method in ["bootstrap", "t"] if key == "mean" else ["bootstrap"]:
            yield interval(
                f"{key}, {method}", estimate(data, key, method=method), "estimate", truth
            )
    for name, q in {"median": 0.5, "0.9 quantile": 0.9}.items():
        yield interval(name, estimate(data, q), "estimate", np.quantile(population, q))
    for limit in np.quantile(population, [0.03, 0.4]):
        result = estimate(data <= limit, "proportion")
        yield interval("proportion", result, "estimate", np.mean(population <= limit))
    yield interval("callable (np.std)", estimate(data, np.std), "estimate", population.std())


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
        unwarned = np.mean(missed & result["reliable"].all("time").values)
        yield row | {"rate": 1 - missed.mean(), "unwarned": unwarned}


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


def design(sizes: Any = tuple(REPETITIONS)) -> Iterator[tuple[Experiment, Cell]]:
    """Yield every cell. To save time the kinds of pairing take turns, and 1,000 seeds get fewer."""
    for n in sizes:
        first = list(REPETITIONS).index(n)
        for turn, (censoring, shape) in enumerate(product(CENSORING, SHAPES), first):
            yield summaries, Cell(n, shape, censoring)
            cell = Cell(n, shape, censoring, PAIRING[turn % 3])
            slot = (turn + turn // len(SHAPES)) % 4 if n == 1000 else None
            if slot in (None, 0, 2):
                yield differences, cell
            if slot in (None, 1):
                yield no_differences, cell
            if slot in (None, 3) and censoring != "100%":
                yield exponents, cell
            if censoring in ("0%", "70%") and (n < 1000 or shape == "tied"):
                yield rivals, cell
        yield rounded, Cell(n, "log-normal", pairing="unpaired")
        for shape in ("normal", *SHAPES):
            yield estimates, Cell(n, shape)
        for shape in ("normal", "log-normal", "two-humped") if n < 1000 else ["log-normal"]:
            yield bands, Cell(n, shape)
        for shape, pairing in (("log-normal", "unpaired"), ("skewed", "paired")):
            yield plans, Cell(n, shape, pairing=pairing)
            yield curvatures, Cell(n, shape)


def generator(*key: Any) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def excess(row: Row) -> float:
    """How far one of our cells is past its limit; a miss that came with a warning is no fault."""
    if row["name"].startswith("SciPy") or "power" in row:
        return -1
    if "alarms" in row:
        return row["alarms"] - ALARMS
    return row.get("unwarned", 1 - row["rate"]) - (1 - row["stated"]) - SHORTFALL


def measure(experiment: Experiment, cell: Cell, effort: float = 1) -> list[Row]:
    """Run one cell. If it seems past a limit, run it afresh for longer, and keep that result."""
    for factor in (1, 4, 16):
        repetitions = int(REPETITIONS[cell.n] * effort * factor)
        with warnings.catch_warnings(action="ignore"):  # of undefined results, which are scored
            found = experiment(cell, repetitions, generator(experiment.__name__, cell, factor))
            rows = [cell._asdict() | row for row in found]
        if all(excess(row) <= 0 for row in rows):
            break
    return rows


def table(rows: pd.DataFrame, column: str, across: str, show: Callable[[pd.DataFrame], str]) -> str:
    rows = rows.dropna(subset=column)
    heads = [head for head in (*REPETITIONS, *CENSORING) if head in set(rows[across])]
    lines = [
        ["Seeds" if across == "n" else "", *map(str, heads)],
        ["---", *["--:"] * len(heads)],
    ]
    for name, group in sorted(rows.groupby("name", sort=False), key=lambda g: "SciPy" in g[0]):
        cells = (group[group[across] == head] for head in heads)
        lines.append([name, *(show(one) if len(one) else "" for one in cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def lowest_coverage(rows: pd.DataFrame) -> str:
    worst = rows.loc[(rows["rate"] - rows["stated"]).idxmin()]
    stated = "" if abs(worst["stated"] - 0.95) < 0.0005 else f" of {100 * worst['stated']:.1f}"
    flagged = worst["rate"] < worst["stated"] - SHORTFALL and worst["excess"] <= 0
    return f"{100 * worst['rate']:.1f}{stated}" + "†" * bool(
        flagged and pd.notna(worst["unwarned"])
    )


def listing(rows: pd.DataFrame, figure: Callable[[Any], str]) -> str:
    lines = (
        f"- {row.name}, {row.n:,} seeds, {row.shape}, censoring {row.censoring}, {row.pairing}: "
        + figure(row)
        for row in rows.itertuples()
    )
    return "\n".join(lines) or "None."


def with_error(row: Any) -> str:
    rate = row.rate if np.isnan(row.alarms) else row.alarms
    return f"{100 * rate:.1f} ± {100 * np.sqrt(rate * (1 - rate) / row.trials):.1f}%"


def widths(rows: pd.DataFrame) -> str:
    return f"{rows['width'].median():.1f} / {rows['width'].max():.1f}"


def false_alarms(rows: pd.DataFrame) -> str:
    return f"{100 * rows['alarms'].mean():.1f} / {100 * rows['alarms'].max():.1f}"


def percent(column: str) -> Callable[[pd.DataFrame], str]:
    return lambda rows: f"{100 * rows[column].mean():.0f}"


def markdown(rows: pd.DataFrame, effort: float, seconds: float) -> str:
    ours = rows[~rows["name"].str.startswith("SciPy") & rows["power"].isna()]
    failed, wide = ours[ours["excess"] > 0], ours[(ours["width"] > WIDEST) & (ours["n"] >= 30)]
    timed = rows[rows["name"].isin(rows["name"][rows["censoring"] != "0%"])]
    unbounded = ours[ours["name"].isin(["median_time", "speedup", "exponent"]) & (ours["n"] >= 30)]
    warned = (ours["rate"] < ours["stated"] - SHORTFALL) & (ours["excess"] <= 0)
    warned_names = "; ".join(ours["name"][warned].unique())
    shared = rows["name"].isin(["median_time", "speedup", "mean"]) | ~rows.index.isin(ours.index)
    easy = rows[shared & (rows["censoring"] == "0%") & (rows["shape"] != "tied")]
    counts = ", ".join(f"{int(r * effort):,} at {n:,}" for n, r in REPETITIONS.items())
    return f"""# Calibration of the intervals and tests

`python analyses/calibration.py` made this page in {seconds:.0f} s of processor time. Of its
{len(ours):,} cells:

- {len(failed)} cover more than {100 * SHORTFALL:.0f} points below their stated level without a
  warning, or raise more than {ALARMS:.0%} false alarms at 5%.
- {warned.sum()} fall that short but say so. All are from `estimate`: {warned_names}.
- {len(wide)} are more than {WIDEST} times as wide as an ideal interval from 30 seeds on, and
  {(ours["width"] > WIDEST).sum() - len(wide)} with fewer seeds.

## Design

- **Shapes.** Log-normal (σ = 0.4); skewed (σ = 1.2); two humps, sevenfold apart; and tied, which
  is the first on a grid of {GRID} medians. `estimate` also gets normal values. The *hardest
  grid* delays one arm of a tenfold speed-up by about a standard error.
- **Censoring.** One horizon that stops 0, 30, 70 or 100% of the baseline's runs; *uneven*, a
  horizon for each run, longer at each further level; *diverged*, 30% and a fifth that diverge;
  *both*, uneven and diverged.
- **Pairing.** Runs of a seed correlate by {CORRELATION}, or not at all, or each level also lacks
  a different quarter of the seeds. The true speed-up is {SPEEDUP} and the exponent {EXPONENT}.
- **Monte Carlo error.** Studies a cell, by seeds:
  {counts}.
  That is a standard error of 0.7 to 1.5 points at the default effort, so a cell that seems past a
  limit is run afresh with 4 and then 16 times as many, and its last run stands. The tables show
  the worst of many cells, which chance pushes towards the limit; a cell that is truly a point past
  it can still slip through. `--effort` multiplies the studies, and `--csv` saves every cell.
- **SciPy** gets a quarter of the studies (at least 100), 200 resamples, and 0 or 70% censoring
  only. Stopped runs count at their last step, except in the log-rank test. A NaN interval misses.

## Lowest coverage (%)

The stated level is 95 unless given. † marks a shortfall that the result announces, with
`reliable` false: misses that come without that warning stay within the limit.

{table(rows, "rate", "n", lowest_coverage)}

SciPy's zeros come from ties and censoring, for which its bootstrap is not made. Without either:

{table(easy, "rate", "n", lowest_coverage)}

By censoring, over all numbers of seeds:

{table(timed, "rate", "censoring", lowest_coverage)}

## Width

The median width of the bounded intervals over that of an ideal one, which is centred on the same
estimate and knows the true distribution of its error; in logarithms for quantile times, speed-ups
and seeds. The ideal is never narrower than the logging grid, nor than the share of runs that a
sample can miss altogether (about 3/seeds). Each entry is the median over cells, then the largest.

{table(rows, "width", "n", widths)}

Intervals with an open end (%), from 30 seeds on. They are the answer where too few runs learn to
bound a median, and for an exponent where tied, censored runs span only two or three records.

{table(unbounded, "open", "censoring", percent("open"))}

## False alarms at 5% (mean / highest, %)

{table(rows, "alarms", "n", false_alarms)}

## Power (%)

For a speed-up of {SPEEDUP} without censoring, averaged over shapes and pairing. The log-rank test
owes some of its power at few seeds to its false alarms.

{table(rows[rows["censoring"] == "0%"], "power", "n", percent("power"))}

## Cells past a limit

{listing(failed, with_error)}

## Cells with wide intervals, from 30 seeds on

{listing(wide, lambda row: f"{row.width:.1f} times the ideal")}
"""


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--effort", type=float, default=1, help="a factor on the repetitions")
    parser.add_argument("--csv", type=Path, help="where to save every cell")
    options = parser.parse_args(arguments)
    start = time.process_time()
    found = [row for job in design() for row in measure(*job, options.effort)]
    rows = pd.DataFrame([row | {"excess": excess(row)} for row in found])
    if options.csv:
        rows.to_csv(options.csv, index=False)
    text = markdown(rows, options.effort, time.process_time() - start)
    REPORT.write_text(text, encoding="utf-8")
    print(f"Wrote {REPORT}")


if __name__ == "__main__":
    main()
