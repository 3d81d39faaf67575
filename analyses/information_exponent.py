"""Does the time to find a direction grow as the inputs to the information exponent less one?"""

from pathlib import Path

import numpy as np
import xarray as xr
from scipy.integrate import quad

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "information_exponent.md"
DEGREES, INPUTS, SEEDS, FOUND = [1, 2, 3], [16, 32, 64, 128], 128, 0.8
LAWS = {1: "N", 2: "N·log N", 3: "N²"}


def times_at(k: int, inputs: int) -> tuple[xr.Dataset, xr.Dataset]:
    """Return when each run finds the direction, and when its drift alone would have it do so."""
    problem = plx.problems.SingleIndex(inputs, k)
    stopping = {"stop_on": "test_loss", "stop_below": 1 - FOUND**k}
    runs = plx.simulate_problem(problem, SEEDS, record="overlaps", **stopping)
    overlap = runs["teacher_overlap"].squeeze(drop=True)

    def wait(m: float) -> float:
        return 1 / (problem.usual_rate * k * m ** (k - 1) * (1 - m**2))

    drift = [quad(wait, first, FOUND)[0] for first in overlap.isel(time=0).values]
    found = plx.critical_time(overlap, threshold=FOUND, direction="up")
    predicted = plx.event_times(xr.DataArray(drift, {"seed": runs["seed"]}))
    return tuple(x.expand_dims(degree=[k], inputs=[inputs]) for x in (found, predicted))


def main() -> None:
    grid = [[times_at(k, inputs) for inputs in INPUTS] for k in DEGREES]
    found, predicted = (
        xr.combine_nested(
            [[cell[i] for cell in row] for row in grid],
            ["degree", "inputs"],
            coords="all",
            combine_attrs="override",
        )
        for i in (0, 1)
    )
    law, drift = plx.scaling(found, "inputs"), plx.scaling(predicted, "inputs")
    ratio = plx.estimate(
        (found["critical_time"] / predicted["critical_time"]).isel(inputs=-1), "median"
    )
    sizes = np.array(INPUTS)
    findings, rows = [], []
    for k in DEGREES:
        curve = sizes * np.log(sizes) if k == 2 else sizes ** max(k - 1.0, 1)
        expected = np.polyfit(np.log(sizes), np.log(curve), 1)[0]
        own, (low, high) = law.sel(degree=k), law["exponent_ci"].sel(degree=k).values
        by_drift = drift["exponent"].sel(degree=k).item()
        if low <= expected <= high:
            verdict = f"in keeping with {LAWS[k]}"
        else:
            verdict = f"not the {expected:.3g} of {LAWS[k]}; "
            verdict += f"at these sizes the drift gives {by_drift:.3g}"
            verdict += ", which is within the interval" if low <= by_drift <= high else ""
        findings.append(f"For k = {k} the exponent is {describe(own, 'exponent')}, {verdict}.")
        rows.append(
            [
                str(k),
                describe(own, "exponent"),
                f"{expected:.3g}",
                f"{by_drift:.3g}",
                describe(ratio.sel(degree=k)),
            ]
        )

    figure = plots.figure()
    plots.scaling(law, plx.summarize(found), ax=figure.axes[0])
    method = (
        "One unit on the sphere learns a Hermite polynomial of degree k, by online SGD. For many "
        "inputs N, the time grows as N for k = 1, N·log N for k = 2 and N^(k − 1) beyond "
        f"(arXiv:2003.10409). {SEEDS} seeds run until their overlap m with the teacher is {FOUND}, "
        "at the rate 0.01/N^(max(k, 2)/2). The drift is dm/dt = rate·k·m^(k − 1)·(1 − m²), "
        "integrated from each run's own first overlap: it leaves out the noise, but not the finite "
        f"size. The {int((found['status'] == 'censored').sum())} runs that did not arrive in time "
        "count as censored."
    )
    header = ["k", "exponent", "law", "drift", f"time ÷ drift's, at N = {INPUTS[-1]}"]
    blocks = [
        Paragraph(method),
        Figure(figure, "Median times, and the power law fitted to all runs of each degree."),
        Table("Exponents of the time against the inputs", header, rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("The information exponent", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
