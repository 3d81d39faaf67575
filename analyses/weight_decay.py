"""Does weight decay bring XOR networks to a minimum, or only past the diagonal test?"""

from pathlib import Path

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "weight_decay.md"
DECAYS, SIZE, SEEDS, EPOCHS, CRITERION = [0, 1e-5, 3e-5, 1e-4, 2e-4, 5e-4], 6, 256, 300_000, 0.005
TESTS = ["negative_diagonal_rate", "negative_eigenvalue_rate", "nonstationary_rate"]


def main() -> None:
    figure, findings, tables = plots.figure(1, 2), [], []
    schedules = {"In runs stopped at the criterion": CRITERION, f"After {EPOCHS:,} epochs": None}
    for (title, stop), ax in zip(schedules.items(), figure.axes, strict=True):
        runs = plx.simulate_patterns(
            "xor", SEEDS, EPOCHS, SIZE, weight_decay=DECAYS, stop_below=stop, record_every=EPOCHS
        ).squeeze("hidden_size")
        # Both schedules are judged on the runs that solve the task.
        curvature = plx.hessian(runs).assign(converged=runs["final_loss"] < CRITERION)
        result = plx.hessian_statistics(curvature)
        loss = plx.estimate(runs["final_loss"], "median")

        solves = result["convergence_rate_ci"].min("ci_bound") > 0.8
        diagonal, spectrum, gradient = (
            solves & (result[f"{name}_ci"].max("ci_bound") < 0.05) for name in TESTS
        )
        minimum = spectrum & gradient
        effect = "only hides the negative curvature" if diagonal.any() else "does not help"
        if spectrum.any():
            effect = "can bring a minimum" if minimum.any() else "can remove the negative curvature"
        best = result.sel(weight_decay=result["minimum_rate"].idxmax())
        at_best = "None of them is at a minimum, which needs a zero gradient too."
        if best["minimum_rate"] > 0:
            at_best = (
                "A minimum needs a zero gradient too; the share at one is highest at a decay of "
                f"{best['weight_decay'].item():g}: {describe_share(best, 'minimum_rate')}."
            )
        findings.append(
            f"{title}, weight decay {effect}. "
            f"Networks solve XOR and pass the diagonal test at {listed(diagonal)}. They solve it "
            f"and pass the test on the spectrum at {listed(spectrum)}. {at_best}"
        )
        with plots.theme():
            plots.rates(result, ["convergence_rate", *TESTS], ax=ax).set_title(title)
        rows = [
            [
                f"{decay:g}",
                describe(loss.sel(weight_decay=decay), interval=False),
                *(
                    describe_share(result.sel(weight_decay=decay), name)
                    for name in ("convergence_rate", *TESTS)
                ),
            ]
            for decay in DECAYS
        ]
        header = ["decay", "median loss", "solved", "negative diagonal", "negative eigenvalue"]
        header.append("not stationary")
        tables.append(Table(title, header, rows))

    method = (
        f"{SEEDS} runs in each condition, with {SIZE} hidden units. A run solves XOR if its loss, "
        f"without the penalty, is below {CRITERION}. A decay counts if over 80% of the runs solve "
        "it and under 5% of those fail the test, with their whole intervals. The penalty adds the "
        "decay to every diagonal entry and every eigenvalue, so it can hide a small negative entry "
        "and leave a larger negative eigenvalue. A run is not stationary if a Newton step would "
        f"move its weights by over {result.attrs['stationary_within']:.1%} of their length."
    )
    blocks = [Paragraph(method), Figure(figure, "The tests against the decay."), *tables]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Weight decay and the Hessian", sections, __doc__), REPORT))


def listed(holds) -> str:
    decays = ", ".join(f"{decay:g}" for decay in holds["weight_decay"].values[holds.values])
    return f"a decay of {decays}" if decays else "none of the decays tried"


if __name__ == "__main__":
    main()
