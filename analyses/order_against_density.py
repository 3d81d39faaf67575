"""How much of the tent map’s advantage over random input is order, and how much density?"""

from pathlib import Path

import numpy as np

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe_speedup, describe_time
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "order_against_density.md"
SLOPES, SEEDS = [1.8, 1.9, 1.95, 1.99, 1.995, 1.999, 2.0], 256


def main() -> None:
    runs = plx.simulate(
        SEEDS,
        1_200_000,
        SLOPES,
        ["tent", "shuffled", "uniform"],
        record_every=1000,
        window=None,
        stop_below=0.002,
    ).squeeze()
    times = plx.critical_time(runs["loss"])
    summary = plx.summarize(times)
    order = plx.compare(times, "input_type", "shuffled").sel(input_type="tent", drop=True)
    density = plx.compare(times, "input_type", "uniform").sel(input_type="shuffled", drop=True)

    def larger(first, second):
        ahead = first["speedup_ci"].min("ci_bound") > second["speedup_ci"].max("ci_bound")
        return ", ".join(f"{r:g}" for r in np.array(SLOPES)[ahead.values]) or "none of those tried"

    findings = [
        f"Density gives the larger factor at r = {larger(density, order)}, and order at "
        f"r = {larger(order, density)}: there the two intervals do not overlap.",
        *(
            f"At r = {r:g} density speeds learning up by {describe_speedup(density.sel(r=r))}, and "
            f"order by a further {describe_speedup(order.sel(r=r))}."
            for r in (1.9, 2.0)
        ),
    ]
    figure = plots.figure(1, 2)
    plots.band(summary, "r", name="median_time", yscale="log", ax=figure.axes[0])
    plots.band({"order": order, "density": density}, name="speedup", ax=figure.axes[1])
    rows = [
        [
            f"{r:g}",
            *(describe_time(summary.sel(r=r).isel(input_type=i), interval=False) for i in range(3)),
            *(describe_speedup(part.sel(r=r)) for part in (order, density)),
        ]
        for r in SLOPES
    ]
    method = (
        f"{SEEDS} seeds in each condition, with the first paper’s settings. Shuffled input has the "
        "orbit’s values without their order. So the speed-up of tent over shuffled input is the "
        "effect of order, and that of shuffled over uniform input the effect of density."
    )
    blocks = [
        Paragraph(method),
        Figure(figure, "The time to learn under each input, and the two factors."),
        Table(
            "Median steps, and speed-ups",
            ["r", *runs["input_type"].values, "order", "density"],
            rows,
        ),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Order against density", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
