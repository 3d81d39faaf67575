"""Do the logistic and Hénon maps show the same transition as the tent map?"""

from pathlib import Path

import numpy as np
import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share, describe_speedup, describe_time
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "other_maps.md"
SEEDS, STEPS, TRANSIENT = 256, 120_000, 1000
LOGGING = (100, 250, 1000)  # steps between records; the figure and the speed-up use the middle one
MOST, ABRUPT = 0.8, 0.5  # a share of the runs; a width as a share of the critical time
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


def measure(runs: xr.Dataset) -> dict[str, xr.Dataset]:
    """Estimate how many runs leave a plateau, how abruptly, and if the coherence peaks then."""
    times = plx.critical_time(runs["loss"])
    critical = times["critical_time"].where(np.isfinite)
    lag = abs(plx.coherence_peak(runs)["peak_time"] - critical)
    return {
        "time": plx.summarize(times),
        "leave": plx.estimate(times["status"] == "learned", "proportion"),
        "peak": plx.estimate(lag <= times["width"] / 2, "proportion"),
        "width": plx.estimate(times["width"] / critical, "median"),
    }


def finding(name: str, results: list[dict[str, xr.Dataset]]) -> str:
    """Say what holds at every logging interval."""
    leave, peak, width = (
        xr.concat([result[key] for result in results], "logging")
        for key in ("leave", "peak", "width")
    )
    if min(leave["estimate_ci"].min(), peak["estimate_ci"].min()) <= MOST:
        verdict = "does not clearly show the transition"
    elif width["estimate_ci"].max() < ABRUPT:
        verdict = "shows the abrupt transition"
    else:
        verdict = "shows a transition, but a gradual one"
    return (
        f"The {name} map {verdict}: the fall takes {width['estimate'].min():.2f} to "
        f"{width['estimate'].max():.2f} of the critical time. At the least favourable logging, "
        f"{leave['estimate'].min():.0%} of the runs fall from a plateau, and in "
        f"{peak['estimate'].min():.0%} the coherence peaks during the fall."
    )


def main() -> None:
    figure, findings, rows, speedups = plots.figure(len(MAPS), 2), [], [], []
    for (name, (rule, embedding)), (left, right) in zip(
        MAPS.items(), np.reshape(figure.axes, (-1, 2)), strict=True
    ):
        series, inputs = orbit(rule), ["ordered", "shuffled"]
        studies = [
            plx.simulate_series(
                series, inputs, embedding, seeds=SEEDS, steps=STEPS, record_every=every
            ).squeeze()
            for every in LOGGING
        ]
        results = [measure(runs.sel(input_type="ordered")) for runs in studies]
        findings.append(finding(name, results))
        for every, result in zip(LOGGING, results, strict=True):
            shares = [describe_share(result[key], "estimate") for key in ("leave", "peak")]
            timing = [describe_time(result["time"]), describe(result["width"])]
            rows.append([name, f"{every:,}", *timing, *shares])

        runs = studies[1]
        times = plx.critical_time(runs["loss"])
        aligned = plx.align(runs["coherence"], times, before=10_000, after=10_000)
        with plots.theme():
            plots.learning_curves(runs["loss"], times, seeds=4, ax=left).set_title(f"{name} map")
        plots.coherence(plx.estimate(aligned, "median"), ax=right)
        speedup = plx.compare(times, "input_type", "shuffled").sel(input_type="ordered")
        speedups.append([name, describe_speedup(speedup)])

    method = (
        f"{SEEDS} seeds learn one orbit of each map, scaled to [0, 1]: tent at r = 1.99, logistic "
        "at r = 3.99, and Hénon at a = 1.4 and b = 0.3 from its last two values. The same runs are "
        "recorded at three intervals, and a finding must hold at each, for ordered input. A map "
        f"shows the transition if both shares lie above {MOST:.0%} with their whole intervals. It "
        f"is abrupt if the fall from 10% to 90% takes less than {ABRUPT} of the critical time. "
        "The intervals cover initial weights, not other orbits."
    )
    header = ["map", "steps a record", "median critical time", "width ÷ critical time"]
    header += ["fall from a plateau", "coherence peaks during the fall"]
    blocks = [
        Paragraph(method),
        Figure(figure, "Single runs, and the coherence of all runs around their critical times."),
        Table("Ordered input", header, rows),
        Table("Ordered against shuffled input", ["map", "speed-up"], speedups),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("The transition on other maps", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
