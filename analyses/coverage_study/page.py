"""The results as a Markdown page."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from coverage_study.design import REPETITIONS
from coverage_study.populations import CENSORING, CORRELATION, EXPONENT, GRID, SPEEDUP
from coverage_study.scoring import ALARMS, SHORTFALL, WIDEST


def table(rows: pd.DataFrame, column: str, across: str, show: Callable[[pd.DataFrame], str]) -> str:
    rows = rows.dropna(subset=column)
    heads = [head for head in (*REPETITIONS, *CENSORING, "never") if head in set(rows[across])]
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
    return f"{100 * worst['rate']:.1f}{stated}"


def listing(rows: pd.DataFrame, figure: Callable[[Any], str]) -> str:
    lines = (
        f"- {row.name}, {row.n:,} seeds, {row.shape}, censoring {row.censoring}, {row.pairing}, "
        f"spreads {row.spreads}: " + figure(row)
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


def markdown(rows: pd.DataFrame, effort: float, seconds: float, verdicts: str) -> str:
    ours = rows[~rows["name"].str.startswith("SciPy") & rows["power"].isna() & rows["named"].isna()]
    failed, wide = ours[ours["excess"] > 0], ours[(ours["width"] > WIDEST) & (ours["n"] >= 30)]
    timed = rows[rows["name"].isin(rows["name"][rows["censoring"] != "0%"])]
    unbounded = ours[ours["name"].isin(["median_time", "speedup", "exponent"]) & (ours["n"] >= 30)]
    functions = ours[ours["name"].str.startswith("function")]
    shared = rows["name"].isin(["median_time", "speedup", "mean"]) | ~rows.index.isin(ours.index)
    easy = rows[shared & (rows["censoring"] == "0%") & (rows["shape"] != "tied")]
    counts = ", ".join(f"{int(r * effort):,} at {n:,}" for n, r in REPETITIONS.items())
    return f"""# Calibration of the intervals and tests

`python analyses/calibration.py` made this page in {seconds:.0f} s of processor time. Of its
{len(ours):,} cells:

- {len(failed)} cover more than {100 * SHORTFALL:.0f} points below their stated level, or raise more
  than {ALARMS:.0%} false alarms at 5%.
- {len(wide)} are more than {WIDEST} times as wide as an ideal interval from 30 seeds on, and
  {(ours["width"] > WIDEST).sum() - len(wide)} with fewer seeds.

The verdicts of `compare` are counted apart, in [a section of their own](#verdicts).

## Design

- **Shapes.** Log-normal (σ = 0.4); skewed (σ = 1.2); two humps, sevenfold apart; and tied, which
  is the first on a grid of {GRID} medians. `estimate` also gets normal values, and very skewed
  ones (σ = 1.5). The *hardest grid* delays one arm of a tenfold speed-up by about a standard error.
- **Censoring.** One horizon that stops 0, 30, 70 or 100% of the baseline's runs; *uneven*, a
  horizon for each run, longer at each further level; *diverged*, 30% and a fifth that diverge;
  *both*, uneven and diverged; *never*, a horizon 100 times the median, by which 5% of the runs at
  the first level and 30% at the last have not learned.
- **Pairing.** Runs of a seed correlate by {CORRELATION}, or not at all, or each level also lacks
  a different quarter of the seeds. The true speed-up is {SPEEDUP} and the exponent {EXPONENT}.
- **Regression.** A grid of 4 rates and 2 optimizers; two groups; and a random search of two
  settings, with one run a condition and as many runs as the grid. Spreads are equal, or grow
  threefold from the first level to the last, where there may also be a third as many runs. Two
  groups also get seeds that correlate by −{CORRELATION}.
- **Delays** are negative in a fifth of runs, and the horizon can cut off either event.
  **Precursors** get one measure that foretells the time, and three random walks at four times.
  *Between records* reads the share that has learned halfway between two doublings of time.
- **Monte Carlo error.** Studies a cell, by seeds:
  {counts}.
  That is a standard error of 0.9 to 1.8 points at the default effort, so a cell that seems past a
  limit is run afresh with 4 and then 12 times as many, and its last run stands. The tables show
  the worst of many cells, which chance pushes towards the limit; a cell that is truly a point past
  it can still slip through. `--effort` multiplies the studies, and `--csv` saves every cell.
- **SciPy** gets a quarter of the studies (at least 100), 200 resamples, and 0 or 70% censoring
  only. Stopped runs count at their last step, except in the log-rank test. A NaN interval misses.

## Lowest coverage (%)

Each entry is the cell that falls furthest below its stated level, which is 95 unless given. A mean
of few values states a lower level, since they cannot rule out skew.

{table(rows, "rate", "n", lowest_coverage)}

SciPy's zeros come from ties and censoring, for which its bootstrap is not made. Without either:

{table(easy, "rate", "n", lowest_coverage)}

By censoring, over all numbers of seeds:

{table(timed, "rate", "censoring", lowest_coverage)}

## Width

The median width of the bounded intervals over that of an ideal one, which is centred on the same
estimate, knows the true distribution of its error, and covers as often (at least the stated level,
and at most 95%); in logarithms for quantile times, speed-ups and seeds. The ideal is never narrower
than the logging grid, nor than the share of runs that a sample can miss altogether (about 3/seeds).
Each entry is the median over cells, then the largest.

{table(rows, "width", "n", widths)}

Intervals with an open end (%), from 30 seeds on. They are the answer where too few runs learn to
bound a median, and for an exponent where tied, censored runs span only two or three records.

{table(unbounded, "open", "censoring", percent("open"))}

A function given to `estimate` has no interval where a bootstrap would not hold (%, all shapes):

{table(functions, "open", "n", percent("open"))}

## False alarms at 5% (mean / highest, %)

{table(rows, "alarms", "n", false_alarms)}

## Power (%)

For a speed-up of {SPEEDUP} without censoring, averaged over shapes and pairing. The log-rank test
owes some of its power at few seeds to its false alarms.

{table(rows[rows["censoring"] == "0%"], "power", "n", percent("power"))}

## Telling laws apart (%)

How often `scaling` names the true `form`, over six sizes from 2 to 2,048 with σ = 0.4. Time is
size^0.3, log(size), or has its least value at 32 and is eight times that at 2,048. In a *window*,
runs learn only at the middle one of three sizes.

{table(rows, "named", "n", percent("named"))}

{verdicts.strip()}

## Cells past a limit

{listing(failed, with_error)}

## Cells with wide intervals, from 30 seeds on

{listing(wide, lambda row: f"{row.width:.1f} times the ideal")}
"""
