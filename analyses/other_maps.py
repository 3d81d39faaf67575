"""Do the logistic and Hénon maps show the same transition as the tent map?"""

from pathlib import Path

import numpy as np

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share, describe_speedup, describe_time
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "other_maps.md"
SEEDS, STEPS, TRANSIENT = 256, 120_000, 1000
MAPS = {  # the next value from the last two, and how many of them the network sees
    "tent": (lambda x, _: 1.99 * min(x, 1 - x), 1),
    "logistic": (lambda x, _: 3.99 * x * (1 - x), 1),
    "Hénon": (lambda x, earlier: 1 - 1.4 * x * x + 0.3 * earlier, 2),
}


def orbit(rule) -> list[float]:
    values = [0.1, 0.3]
    for _ in range(TRANSIENT + STEPS):
        values.append(rule(values[-1], values[-2]))
    return values[TRANSIENT:]


def main() -> None:
    figure, findings, rows = plots.figure(len(MAPS), 2), [], []
    for (name, (rule, embedding)), (left, right) in zip(
        MAPS.items(), np.reshape(figure.axes, (-1, 2)), strict=True
    ):
        inputs = ["ordered", "shuffled"]
        runs = plx.simulate_series(orbit(rule), inputs, embedding, seeds=SEEDS, steps=STEPS)
        runs = runs.squeeze()
        times = plx.critical_time(runs["loss"])
        aligned = plx.align(runs["coherence"], times, before=10_000, after=10_000)
        with plots.theme():
            plots.learning_curves(runs["loss"], times, seeds=4, ax=left).set_title(f"{name} map")
        plots.coherence(plx.estimate(aligned, "median"), ax=right)

        speedup = plx.compare(times, "input_type", "shuffled").sel(input_type="ordered")
        times, runs = (data.sel(input_type="ordered") for data in (times, runs))
        critical = times["critical_time"].where(np.isfinite)
        abrupt = plx.estimate(times["status"] == "learned", "proportion")
        width = plx.estimate(times["width"] / critical, "median")
        lag = abs(plx.coherence_peak(runs)["peak_time"] - critical)
        peaks = plx.estimate(lag <= times["width"] / 2, "proportion")
        alike = min(abrupt["estimate_ci"][0], peaks["estimate_ci"][0]) > 0.8
        findings.append(
            f"The {name} map {'shows' if alike else 'does not clearly show'} the transition: "
            f"{describe_share(abrupt, 'estimate')} of the runs fall from a plateau, and in "
            f"{describe_share(peaks, 'estimate')} the coherence peaks during the fall."
        )
        rows.append(
            [name, describe_time(plx.summarize(times)), describe(width), describe_speedup(speedup)]
        )

    method = (
        f"{SEEDS} seeds learn one orbit of each map, scaled to [0, 1]: tent at r = 1.99, logistic "
        "at r = 3.99, and Hénon at a = 1.4 and b = 0.3 from its last two values. A map shows the "
        "transition if both shares lie above 80% with their whole intervals, for ordered input. "
        "The intervals cover initial weights, not other orbits."
    )
    header = ["map", "median critical time", "width ÷ critical time", "speed-up over shuffled"]
    blocks = [
        Paragraph(method),
        Figure(figure, "Single runs, and the coherence of all runs around their critical times."),
        Table("Ordered input", header, rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("The transition on other maps", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
