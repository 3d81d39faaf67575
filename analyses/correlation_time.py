"""Is it chaos that shortens the plateau, or will any correlation between inputs do?"""

from pathlib import Path

import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe_factor, describe_share, describe_time
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "correlation_time.md"
TIMES, SEEDS, STEPS, LEARNED = [0, 0.5, 1, 2, 4, 8, 16, 32, 64, 128], 256, 2_000_000, 0.01


def times_of(problem: plx.problems.Problem) -> xr.Dataset:
    stopping = {"stop_on": "test_loss", "stop_below": LEARNED}
    runs = plx.simulate_problem(problem, SEEDS, STEPS, **stopping)
    return plx.critical_time(runs["test_loss"], threshold=LEARNED)


def levels(result: xr.Dataset, *verdicts: str) -> str:
    chosen = result["correlation_time"].values[result["verdict"].isin(verdicts).values]
    return ", ".join(f"{time:g}" for time in chosen) or "none"


def main() -> None:
    noise = times_of(plx.problems.TentMap(2, "coloured", TIMES))
    gain, summary = plx.compare(noise, "correlation_time", baseline=0), plx.summarize(noise)
    chaos = plx.compare(
        times_of(plx.problems.TentMap(2, ["tent", "uniform"])), "input_type", "uniform"
    )
    logistic = times_of(plx.problems.LogisticMap([3.99, 4], ["orbit", "shuffled"]))
    order = plx.compare(logistic, "input_type", "shuffled").sel(input_type="orbit")

    best = gain.sel(correlation_time=gain["speedup"].idxmax())
    orbit = chaos.sel(input_type="tent")
    is_beyond = orbit["speedup_ci"].min() > best["speedup_ci"].max()

    findings = [
        "Against independent input, coloured noise learns the tent map sooner at these correlation "
        f"times: {levels(gain, 'faster', 'more_often')}. It learns later, or less often, at these: "
        f"{levels(gain, 'slower', 'less_often')}.",
        f"At best, with a correlation time of {best['correlation_time'].item():g}, it is "
        f"{describe_factor(best)}. The map's own orbit, of the same density, is "
        f"{describe_factor(orbit)}, so such correlation "
        f"{'gives only a part of' if is_beyond else 'may give all of'} the orbit's gain.",
        "On the logistic map the orbit, against itself shuffled, is "
        + " and ".join(f"{describe_factor(order.sel(r=r))} at r = {r:g}" for r in (3.99, 4))
        + ".",
    ]
    figure = plots.figure()
    plots.band(summary, "correlation_time", name="median_time", yscale="log", ax=figure.axes[0])
    rows = [
        [
            f"{time:g}",
            describe_share(one := summary.sel(correlation_time=time)),
            describe_time(one),
            describe_factor(gain.sel(correlation_time=time)),
        ]
        for time in TIMES
    ]
    method = (
        "Hondou and others found that inputs which are correlated in time, as a chaotic orbit's "
        "are, can speed online learning (arXiv:adap-org/9606005). Coloured noise has such a "
        "correlation without any chaos, and like the tent map's orbit at r = 2 it is uniform on "
        f"[0, 1]. {SEEDS} seeds run for up to {STEPS:,} steps, until their loss at frozen weights "
        f"is below {LEARNED}. The online loss would not do, since it also falls for a network "
        "that merely tracks a slow input."
    )
    header = ["correlation time", "learned", "median steps", "against independent input"]
    blocks = [
        Paragraph(method),
        Figure(figure, "The median time to learn the tent map from coloured noise."),
        Table("Coloured noise on the tent map", header, rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(
        write(Document("Hondou's effect against the correlation time", sections, __doc__), REPORT)
    )


if __name__ == "__main__":
    main()
