"""Does a deep linear network learn each mode when Saxe, McClelland and Ganguli say it does?"""

from pathlib import Path

import numpy as np
import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "saxe_staircase.md"
VALUES, RATE, STEPS, SEEDS = (1.0, 0.6, 0.35, 0.2), 0.005, 20_000, 64
SCALES, TOLERANCE = [1e-6, 1e-5, 1e-4, 1e-3], 0.02
STRENGTH = xr.DataArray(list(VALUES), {"singular_mode": range(len(VALUES))})


def half_times(seeds: int, init: str) -> tuple[xr.Dataset, xr.DataArray]:
    settings = {"init": init, "init_scale": SCALES, "learning_rate": RATE, "record_every": 5}
    runs = plx.simulate_problem(plx.problems.DeepLinear(VALUES), seeds, STEPS, **settings)
    shares = (runs["mode_strength"] / STRENGTH).rename("share")
    return runs, plx.critical_time(shares, threshold=0.5, direction="up")["critical_time"]


def main() -> None:
    balanced, exact = half_times(1, "balanced")
    start = balanced["init_scale"] ** 2
    predicted = np.log(STRENGTH / start - 1) / (2 * RATE * STRENGTH)
    error = float(abs(exact / predicted - 1).max())

    # Random weights have no single u₀, but each run's is in proportion to the squared scale.
    _, times = half_times(SEEDS, "normal")
    ends = times.isel(init_scale=[0, -1])
    slopes = ends.diff("init_scale").squeeze("init_scale") / np.log(
        SCALES[0] ** 2 / SCALES[-1] ** 2
    )
    excess = plx.estimate(100 * (slopes * 2 * RATE * STRENGTH - 1), "mean")
    agrees = (abs(excess["estimate_ci"]) < 100 * TOLERANCE).all("ci_bound").values

    findings = [
        f"From balanced weights the formula {'holds' if error < TOLERANCE else 'does not hold'}: "
        f"over {exact.size} pairs of a mode and a scale, the time to learn half of a mode is off "
        f"by at most {error:.1%}.",
        f"From random weights, {agrees.sum()} of {len(VALUES)} modes wait τ/2s longer for each "
        f"factor of e by which u₀ is smaller: within {TOLERANCE:.0%}, with their whole intervals.",
    ]

    figure, run = plots.figure(1, 2), balanced.sel(init_scale=1e-4).squeeze("seed")
    growth = np.exp(2 * STRENGTH * RATE * run["time"][::100])
    theory = STRENGTH * growth / (growth - 1 + STRENGTH / run["init_scale"] ** 2)
    dots = {"color": "black", "linestyle": "none", "marker": "o", "markersize": 1.5}
    with plots.theme():
        left, right = figure.axes
        left.plot(run["time"], run["loss"])
        left.plot(theory["time"], ((STRENGTH - theory) ** 2).sum("singular_mode") / 2, **dots)
        left.set(xlabel="step", ylabel="loss", xlim=(0, 12_000))
        right.plot(run["time"], run["mode_strength"], label=[f"s = {value:g}" for value in VALUES])
        right.legend(loc="upper left", bbox_to_anchor=(1, 1))
        right.plot(theory["time"], theory.T, **dots)
        right.set(xlabel="step", ylabel="mode strength", xlim=(0, 12_000))

    rows = [
        [
            f"{value:g}",
            f"{exact.sel(init_scale=1e-4, singular_mode=mode).item():,.0f}",
            f"{predicted.sel(init_scale=1e-4, singular_mode=mode).item():,.0f}",
            describe(excess.sel(singular_mode=mode)),
        ]
        for mode, value in enumerate(VALUES)
    ]
    method = (
        "In the limit of small rates, a mode of singular value s that starts at u₀ is half learned "
        "at (τ/2s)·ln(s/u₀ − 1), where τ is one over the rate (arXiv:1312.6120). Here the rate is "
        f"{RATE}, and weights start at scales from {SCALES[0]:g} to {SCALES[-1]:g}: balanced, "
        f"where all seeds are alike, or normal, with {SEEDS} seeds. Finite steps slow a mode by "
        "about half of rate × s."
    )
    header = ["s", "half learned", "formula", "from random weights: slope above τ/2s, in %"]
    blocks = [
        Paragraph(method),
        Figure(figure, "A balanced run at scale 0.0001 as lines, and the formula as dots."),
        Table("Steps to learn each mode, at scale 0.0001", header, rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Saxe's staircase", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
