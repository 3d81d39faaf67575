"""Do networks that fail the diagonal test respond differently to lesions?"""

from pathlib import Path

import numpy as np
import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "lesions.md"
SIZES, FRACTIONS, SEEDS, TOLERANCE, MARGIN = [4, 6, 10], [0.1, 0.2, 0.3, 0.5], 4000, 1e-8, 1.25


def main() -> None:
    runs = plx.simulate_patterns("xor", SEEDS, hidden_size=SIZES, record_every=20_000)
    curvature = plx.hessian(runs)
    fails = curvature["min_diagonal"] < -TOLERANCE * curvature["max_eigenvalue"]
    groups = xr.concat([fails, ~fails], xr.DataArray(["fails", "passes"], dims="test"))
    groups = groups & runs["converged"]

    def by_group(loss: xr.DataArray) -> xr.Dataset:
        # Two intervals at 97.5% hold together at 95%, and so does that of their ratio.
        return plx.estimate(loss.where(groups), "median", confidence_level=0.975)

    units = plx.lesion(runs)["lesion_loss"]
    cut = plx.lesion(runs, fraction=FRACTIONS)["lesion_loss"].mean("lesion", keep_attrs=True)
    lesions = {
        "an average unit": by_group(units.mean("lesion", keep_attrs=True)),
        "the most needed unit": by_group(units.max("lesion", keep_attrs=True)),
        **{f"{f:.0%} of the connections": by_group(cut.sel(fraction=f)) for f in FRACTIONS},
    }
    rows, limits = [], []
    for size in SIZES:
        for name, result in lesions.items():
            failing, passing = (result.sel(hidden_size=size, test=t) for t in ("fails", "passes"))
            ratio = float(failing["estimate"] / passing["estimate"])
            lower, upper = failing["estimate_ci"].values / passing["estimate_ci"].values[::-1]
            limits.append((lower, upper))
            losses = [describe(group, interval=False) for group in (failing, passing)]
            rows.append(
                [str(size), name, *losses, f"{ratio:.2f} (95% CI {lower:.2f} to {upper:.2f})"]
            )

    lower, upper = np.transpose(limits)
    share = plx.estimate(fails.where(runs["converged"]), "proportion").isel(hidden_size=-1)
    alike = np.sum((lower > 1 / MARGIN) & (upper < MARGIN))
    unlike = np.sum((lower > MARGIN) | (upper < 1 / MARGIN))
    answer = "Yes" if unlike else "Hardly" if alike == len(rows) else "The runs leave it open"
    findings = [
        f"{answer}. In {alike} of {len(rows)} comparisons the two groups’ losses agree within a "
        f"factor of {MARGIN}, and in {unlike} they differ by more.",
        f"Without correction for their number, failing runs are hurt more in {np.sum(lower > 1)} "
        f"of the comparisons and less in {np.sum(upper < 1)}.",
        f"At {SIZES[-1]} units {describe_share(share, 'estimate')} of the runs fail the test.",
    ]
    figure = plots.figure(1, 2)
    plots.lesion(lesions["an average unit"], along="hidden_size", hue="test", ax=figure.axes[0])
    plots.lesion(by_group(cut).isel(hidden_size=-1), hue="test", ax=figure.axes[1])
    method = (
        f"{SEEDS:,} XOR runs of each size are split by the diagonal test, then lose each hidden "
        "unit in turn, or a share of their connections at random, 20 times. The groups are "
        "found, not assigned, so a difference need not be caused by the curvature."
    )
    blocks = [
        Paragraph(method),
        Figure(figure, f"Without an average unit, and with cut connections at {SIZES[-1]} units."),
        Table("Median loss after a lesion", ["size", "removed", "fails", "passes", "ratio"], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Lesions and the diagonal test", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
