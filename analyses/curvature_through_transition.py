"""What does the curvature of the loss do on the plateau and through the critical time?"""

from pathlib import Path

import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe, describe_share
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "curvature_through_transition.md"
SEEDS, STEPS, BEFORE, AFTER = 128, 100_000, 25_000, 15_000
LAGS = [-20_000, -5000, -1000, 0, 1000, 5000, AFTER]


def main() -> None:
    runs = plx.simulate(SEEDS, STEPS, weights_every=20).squeeze()
    times = plx.critical_time(runs["loss"])
    weights = runs["weights"].coarsen(weights_time=25).construct(weights_time=("time", "within"))
    weights = weights.drop_vars("weights_time").assign_coords(time=runs["time"])
    brief = weights.mean("within")
    kinds = {
        "not averaged": weights.isel(within=-1),
        "500 steps": brief,
        "4,500 steps": brief.rolling(time=9, center=True).mean(),
    }

    def statistics(chosen: xr.DataArray) -> xr.Dataset:
        curvature = plx.hessian(runs.drop_dims("weights_time").assign(weights=chosen), "all")
        spectra = curvature[["hessian_eigenvalues", "min_diagonal"]]
        return plx.hessian_statistics(plx.align(spectra, times, before=BEFORE, after=AFTER))

    results = {kind: statistics(chosen) for kind, chosen in kinds.items()}
    result = results["500 steps"]
    deepest = result.sel(lag=result["min_eigenvalue"].idxmin("lag"))
    plateau, later = (result.sel(lag=lag) for lag in (LAGS[0], AFTER))
    raw, _, smooth = (one.sel(lag=LAGS[0]) for one in results.values())
    jitter = abs(smooth["min_eigenvalue_ci"]).max() < abs(raw["min_eigenvalue_ci"]).min() / 2
    dips = deepest["min_eigenvalue_ci"].max() < plateau["min_eigenvalue_ci"].min()
    findings = [
        f"The lowest eigenvalue {'dips' if dips else 'does not clearly dip'} below its plateau "
        f"value of {describe(plateau, 'min_eigenvalue')}. Its median is deepest "
        f"{abs(int(deepest['lag'])):,} steps {'before' if deepest['lag'] < 0 else 'after'} the "
        f"critical time, at {describe(deepest, 'min_eigenvalue')}.",
        f"The negative curvature on the plateau is {'mostly' if jitter else 'not clearly'} the "
        f"jitter of online learning: it is {describe(raw, 'min_eigenvalue')} at the weights as "
        f"they are, and {describe(smooth, 'min_eigenvalue')} at their average over 4,500 steps.",
        f"The highest eigenvalue goes from {describe(plateau, 'max_eigenvalue')} on the plateau to "
        f"{describe(later, 'max_eigenvalue')} at {AFTER:,} steps after, when "
        f"{describe_share(later, 'negative_eigenvalue_rate')} of the runs have a negative one.",
    ]
    # The long average cuts the corner that the path turns in the transition, so it is not drawn.
    shown = {"weights as they are": results["not averaged"], "averaged": result}
    figure = plots.figure(1, 2)
    for name, ax in zip(("min_eigenvalue", "max_eigenvalue"), figure.axes, strict=True):
        plots.band(shown, name=name, yscale="linear", ax=ax)
    rows = [
        [
            f"{lag:,}".replace("-", "−"),
            *(describe(result.sel(lag=lag), name) for name in ("min_eigenvalue", "max_eigenvalue")),
            describe_share(result.sel(lag=lag), "negative_diagonal_rate"),
        ]
        for lag in LAGS
    ]
    method = (
        f"Of {SEEDS} runs on the tent map at r = 1.99, {int(plateau['n_used'])} learned within "
        f"{STEPS:,} steps. Their exact Hessians are taken every 500 steps and aligned on each "
        "run’s own critical time. Online learning keeps the weights jittering, so unless stated "
        f"they are averaged over 500 steps. The plateau is read at a lag of −{-LAGS[0]:,} steps."
    )
    blocks = [
        Paragraph(method),
        Figure(figure, "The medians of the lowest and of the highest eigenvalue."),
        Table("Around the critical time", ["lag", "lowest", "highest", "negative diagonal"], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Curvature through the critical time", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
