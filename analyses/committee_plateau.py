"""How high is the soft committee's plateau, and does it last as the logarithm of the inputs?"""

from pathlib import Path

import numpy as np
import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "committee_plateau.md"
RATES, TEACHERS, INPUTS = [0.02, 0.05, 0.1, 0.2, 0.5], [2, 3], [25, 100, 400, 1600]
SEEDS, LEARNED, TOLERANCE = 128, 0.005, 0.03


def plateau_at(rate: float, teachers: int) -> xr.DataArray:
    """Return each run's loss on the plateau, over its limit at small rates."""
    problem = plx.problems.SoftCommittee(100, teachers)
    steps, every = round(6000 / rate), round(100 / rate)
    runs = plx.simulate_problem(problem, 32, steps, learning_rate=rate, record_every=every)
    stretches = runs["test_loss"].rolling(time=10)
    level = stretches.mean().isel(time=(stretches.std() / stretches.mean()).argmin("time"))
    limit = teachers / 6 - teachers**2 / np.pi * np.arcsin(1 / (2 * teachers))
    return (
        (level / limit)
        .reset_coords(drop=True)
        .expand_dims(teachers=[teachers], learning_rate=[rate])
    )


def escape_at(inputs: int) -> xr.Dataset:
    """Return the time to learn and the growth rate of the units' asymmetry, in steps ÷ inputs."""
    runs = plx.simulate_problem(
        plx.problems.SoftCommittee(inputs),
        SEEDS,
        500 * inputs,
        record="overlaps",
        stop_on="test_loss",
        stop_below=LEARNED / 2,
    )
    runs = runs.assign_coords(time=runs["time"] // inputs, last_time=runs["last_time"] / inputs)
    split = abs(runs["teacher_overlap"].diff("hidden_unit").diff("teacher_unit").squeeze())
    window = np.log(split).where((runs["time"] > 40) & (split > 0.05) & (split < 0.2))
    times = plx.critical_time(runs["test_loss"], threshold=LEARNED)
    times["growth"] = window.reset_coords(drop=True).diff("time").mean("time")
    return times.expand_dims(inputs=[inputs])


def main() -> None:
    grid = [[plateau_at(rate, teachers) for rate in RATES] for teachers in TEACHERS]
    levels = xr.combine_nested(grid, ["teachers", "learning_rate"]).rename("plateau ÷ limit")
    heights = plx.estimate(levels, "median")
    lowest = heights.isel(learning_rate=0)
    is_met = bool((abs(lowest["estimate_ci"] - 1) < TOLERANCE).all())

    times = xr.concat(map(escape_at, INPUTS), "inputs", coords="all")
    logs = np.log(times["inputs"]) - np.log(times["inputs"]).mean()
    slope = plx.estimate((times["critical_time"] * logs).sum("inputs") / (logs**2).sum(), "mean")
    predicted = plx.estimate(0.5 / times["growth"].sel(inputs=INPUTS[-1]).dropna("seed"), "median")
    (low, high), (other_low, other_high) = (x["estimate_ci"].values for x in (slope, predicted))
    overlap = low <= other_high and other_low <= high

    ratios = (f"{describe(lowest.sel(teachers=k))} times that for K = {k}" for k in TEACHERS)
    nears = f"{'comes' if is_met else 'does not clearly come'} within {TOLERANCE:.0%} of"
    grows = "grows" if low > 0 else "does not clearly grow"
    findings = [
        f"As the rate falls, the plateau {nears} Saad and Solla's limit. At rate {RATES[0]} it is "
        f"{' and '.join(ratios)}.",
        f"The time to learn, in steps for each input, {grows} with the inputs N: by "
        f"{describe(slope)} for each unit of ln N. The growth of the units' asymmetry predicts "
        f"{describe(predicted)}, which {'agrees' if overlap else 'does not agree'}.",
    ]
    figure, summary = plots.figure(1, 2, height=2.8), plx.summarize(times)
    plots.band(heights, "learning_rate", xscale="log", yscale="linear", ax=figure.axes[0])
    ax = plots.band(
        summary, "inputs", name="median_time", xscale="log", yscale="linear", ax=figure.axes[1]
    )
    with plots.theme():
        line = summary["median_time"].mean() + predicted["estimate"] * logs
        ax.plot(INPUTS, line, color="grey", linestyle="--")
        ax.set_ylabel("steps ÷ inputs")
    rows = [[f"{n:,}", describe(summary.sel(inputs=n), "median_time")] for n in INPUTS]
    method = (
        "With K units in student and teacher, the plateau tends to K/6 − (K²/π)·asin(1/2K) as the "
        "rate goes to 0 (Phys. Rev. E 52, 4225). It is measured in 32 runs with 100 inputs, as the "
        "mean test loss over each run's flattest stretch of 1,000/rate steps. The units start "
        "with an asymmetry of order 1/√N in their overlaps with the teachers. If that grows at the "
        "rate λ, they specialise after (ln N)/2λ plus a constant. λ is measured at "
        f"{INPUTS[-1]:,} inputs, while the asymmetry lies between 0.05 and 0.2. Times are those of "
        f"{SEEDS} seeds to a test loss of {LEARNED}, at rate 0.5, and the slope is of their mean."
    )
    caption = "The plateau against the rate; and the time against N, with the slope 1/2λ dashed."
    blocks = [
        Paragraph(method),
        Figure(figure, caption),
        Table("Time to learn", ["inputs", "median steps ÷ inputs"], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("The plateau of the soft committee", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
