"""Does the diagonal test agree with the spectrum once the stopping criterion is tight?"""

from pathlib import Path

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "stopping_criterion.md"
CRITERIA, SIZES, SEEDS, EPOCHS = [1e-2, 1e-3, 1e-4, 1e-5], [4, 10], 1000, 1_000_000
SHARES = {
    "converged": "convergence_rate",
    "negative diagonal": "negative_diagonal_rate",
    "negative eigenvalue": "negative_eigenvalue_rate",
    "not stationary": "nonstationary_rate",
}


def main() -> None:
    runs = plx.simulate_patterns(
        "xor", SEEDS, EPOCHS, SIZES, stop_below=CRITERIA, record_every=EPOCHS
    )
    result = plx.hessian_statistics(plx.hessian(runs))

    findings = []
    for size in SIZES:
        loose, tight = (result.sel(hidden_size=size).isel(stop_below=end) for end in (0, -1))
        agree = tight["missed_rate_ci"].max() < 0.2 or not tight["negative_eigenvalue_rate"]
        findings += [
            f"At {size} hidden units a tight criterion {'makes' if agree else 'does not make'} the "
            f"two tests agree. The diagonal misses {describe_share(loose, 'missed_rate')} of the "
            f"indefinite Hessians at {CRITERIA[0]:g}, and {describe_share(tight, 'missed_rate')} "
            f"at {CRITERIA[-1]:g}.",
            f"Over that {CRITERIA[0] / CRITERIA[-1]:,.0f}-fold range the lowest eigenvalue shrinks "
            f"{float(loose['min_eigenvalue'] / tight['min_eigenvalue']):,.0f}-fold. As a multiple "
            f"of the highest, it goes from {describe(loose, 'relative_min_eigenvalue')} to "
            f"{describe(tight, 'relative_min_eigenvalue')}.",
            f"The Newton step, as a share of the weights’ length, goes from "
            f"{describe(loose, 'newton_distance')} to {describe(tight, 'newton_distance')}.",
        ]
    tests = plots.rates(result, list(SHARES.values())[1:], along="stop_below")
    spectrum = plots.curvature(result, along="stop_below")
    rows = [
        [str(size), f"{criterion:g}", *(describe_share(cell, name) for name in SHARES.values())]
        for size in SIZES
        for criterion in CRITERIA
        for cell in [result.sel(hidden_size=size, stop_below=criterion)]
    ]
    method = (
        f"{SEEDS:,} XOR runs in each condition stop once their mean loss is below the criterion, "
        f"or after {EPOCHS:,} epochs. The tests agree if the diagonal misses less than 20% of the "
        "converged runs that have a negative eigenvalue."
    )
    blocks = [
        Paragraph(method),
        Figure(tests.figure, "The tests against the criterion."),
        Figure(spectrum.figure, "The ends of the spectrum against the criterion."),
        Table("Shares of runs", ["hidden size", "criterion", *SHARES], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("The diagonal test as the criterion tightens", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
