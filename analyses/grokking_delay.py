"""Is the delay from fitting to generalising in inverse proportion to the weight decay?"""

import warnings
from pathlib import Path

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share, describe_time
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "grokking_delay.md"
DECAYS, SEEDS, STEPS, FITS, GENERALISES = [0.1, 0.2, 0.3, 0.5, 1, 2, 3], 48, 4000, 0.99, 0.9
RANGES = [(0.1, 0.3), (0.3, 1), (1, 3)]


def main() -> None:
    settings = {"dtype": "float64", "stop_on": "test_error", "stop_below": 0.02}
    runs = plx.simulate_problem(
        "ModularAddition", SEEDS, STEPS, weight_decay=[0, *DECAYS], record_every=5, **settings
    )
    fit = plx.critical_time(runs["accuracy"], threshold=FITS)
    learned = plx.critical_time(runs["test_accuracy"], threshold=GENERALISES)
    delays = plx.delay(fit, learned).sel(weight_decay=DECAYS)
    with warnings.catch_warnings(action="ignore"):  # The findings say if a power does not fit.
        law, summary = plx.scaling(delays, "weight_decay"), plx.summarize(delays)
    low, high = law["exponent_ci"].values
    without = plx.summarize(learned.sel(weight_decay=0))

    local = {
        f"{lower:g} to {upper:g}": plx.scaling(
            delays.sel(weight_decay=[lower, upper]), "weight_decay"
        )
        for lower, upper in RANGES
    }
    verdict = "No single power of the decay gives the delay."
    if law["form"] == "power":
        verdict = f"The delay {'is' if low <= -1 <= high else 'is not'} as one over the decay."
    parts = (f"{describe(one, 'exponent')} from {span}" for span, one in local.items())
    findings = [
        f"{verdict} The exponent is {describe(law, 'exponent')} overall, where the theory has −1.",
        f"Between two decays it is {', '.join(parts)}.",
        f"Without decay, {describe_share(without)} of the runs generalise by step {STEPS:,}.",
    ]
    figure, shown = plots.figure(1, 2), {"weight_decay": [0, 0.3, 3]}
    curves = runs.sel(shown).isel(time=slice(1, None))
    plots.learning_curves(
        curves["test_accuracy"],
        learned.sel(shown),
        training=curves["accuracy"],
        seeds=3,
        xscale="log",
        ax=figure.axes[0],
    )
    plots.scaling(law, summary, ax=figure.axes[1]).set_ylabel("median delay (steps)")
    results = plx.summarize(fit), plx.summarize(learned), summary
    rows = [[f"{d:g}", *(describe_time(x.sel(weight_decay=d)) for x in results)] for d in DECAYS]
    method = (
        "If the network generalises once weight decay has shrunk what it memorised, the delay "
        "is in proportion to 1/(rate × decay) (Liu, Michaud and Tegmark, arXiv:2210.01117). "
        f"Here {SEEDS} seeds learn addition modulo 23 from 60% of the pairs, with AdamW. A run "
        f"fits at a training accuracy of {FITS}, and generalises at a test accuracy of "
        f"{GENERALISES}. They train in float64, since under a small decay the training loss "
        "falls below what float32 can tell from 0."
    )
    blocks = [
        Paragraph(method),
        Figure(figure, "Single runs; and the median delay, with the power law fitted to all runs."),
        Table("Median steps", ["decay", "to fit", "to generalise", "delay"], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("The grokking delay against weight decay", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
