"""Does the time to learn a sparse parity grow as a power of the bits, set by its degree?"""

import warnings
from itertools import pairwise
from pathlib import Path

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_time
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "parity_against_bits.md"
BITS, DEGREES, SEEDS, STEPS, LEARNED = [15, 20, 30, 40, 60], [2, 3, 4], 96, 20_000, 0.9


def main() -> None:
    problem = plx.problems.SparseParity(bits=BITS, degree=DEGREES)
    runs = plx.simulate_problem(
        problem, SEEDS, STEPS, record_every=10, stop_on="test_error", stop_below=0.02
    )
    times = plx.critical_time(runs["test_accuracy"], threshold=LEARNED)
    with warnings.catch_warnings(action="ignore"):  # The findings say if a power does not fit.
        law, summary = plx.scaling(times, "bits"), plx.summarize(times)

    limits = [law["exponent_ci"].sel(degree=k).values for k in DEGREES]
    rises = all(lower[1] < higher[0] for lower, higher in pairwise(limits))
    is_below = all(high < k for (_, high), k in zip(limits, DEGREES, strict=True))
    bent = [str(k) for k in DEGREES if law["form"].sel(degree=k) != "power"]
    exponents = (f"{describe(law.sel(degree=k), 'exponent')} for degree {k}" for k in DEGREES)
    growth = "grows more slowly" if is_below else "does not clearly grow more slowly"
    findings = [
        f"The exponent {'rises' if rises else 'does not clearly rise'} from each degree to the "
        f"next: it is {', '.join(exponents)}.",
        f"At these sizes the time {growth} than the number of subsets of k bits.",
        f"A single power is rejected for degree {' and '.join(bent)}, so there it is an average."
        if bent
        else "A single power fits each degree.",
    ]
    single, medians = plots.figure(), plots.figure()
    shown = {"degree": 3, "bits": [20, 40, 60]}
    curves = runs["test_accuracy"].sel(shown).sel(time=slice(6000))
    plots.learning_curves(curves, times.sel(shown), seeds=4, xscale="linear", ax=single.axes[0])
    plots.scaling(law, summary, ax=medians.axes[0])
    rows = [
        [str(n), *(describe_time(summary.sel(bits=n, degree=k)) for k in DEGREES)] for n in BITS
    ]
    learned = int((times["status"] == "learned").sum())
    method = (
        "Barak and others find that SGD learns a parity of k among n bits in n^O(k) steps "
        f"(arXiv:2207.08799). Here {SEEDS} seeds of 64 ReLU units learn from fresh batches of 32, "
        f"and are timed to a test accuracy of {LEARNED}. By step {STEPS:,}, {learned:,} of "
        f"{times['status'].size:,} runs had learned; any others count as censored."
    )
    blocks = [
        Paragraph(method),
        Figure(single, "Single runs of degree 3."),
        Figure(medians, "Median times, and the power law fitted to all runs of each degree."),
        Table("Median steps to learn", ["bits", *(f"degree {k}" for k in DEGREES)], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Sparse parity against the number of bits", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
