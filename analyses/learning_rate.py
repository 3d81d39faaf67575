"""By what power of the learning rate does the time to learn fall?"""

from itertools import pairwise
from pathlib import Path

import xarray as xr

import plateaux as plx
from plateaux import plots
from plateaux.analysis.wording import describe
from plateaux.report.document import Document, Figure, Findings, Paragraph, Section, Table
from plateaux.report.writing import write

REPORT = Path(__file__).parents[1] / "reports" / "learning_rate.md"
RATES, INPUTS, SEEDS = [0.0125, 0.025, 0.05, 0.1, 0.2], ["tent", "uniform"], 256


def times_at(rate: float) -> xr.Dataset:
    every = round(5 / rate**1.5)  # Slower runs need longer, and can do with coarser records.
    runs = plx.simulate(
        SEEDS,
        2000 * every,
        2.0,
        INPUTS,
        learning_rate=[rate],
        record_every=every,
        window=None,
        stop_below=0.002,
    )
    return plx.critical_time(runs["loss"].squeeze(["r", "hidden_size"]))


def main() -> None:
    times = xr.concat(map(times_at, RATES), "learning_rate", coords="all")
    whole = plx.scaling(times, "learning_rate")
    local = {
        f"{low:g} to {high:g}": plx.scaling(times.sel(learning_rate=[low, high]), "learning_rate")
        for low, high in pairwise(RATES)
    }

    findings = []
    for name in INPUTS:
        slow, *_, fast = (result.sel(input_type=name) for result in local.values())
        (low, high), (other_low, other_high) = (end["exponent_ci"].values for end in (slow, fast))
        bends = low > other_high or high < other_low
        findings.append(
            f"With {name} input the exponent is "
            f"{describe(whole.sel(input_type=name), 'exponent')}. "
            f"{'It drifts with the rate' if bends else 'The two ends agree'}: between the lowest "
            f"two rates it is {describe(slow, 'exponent')}, and between the highest two "
            f"{describe(fast, 'exponent')}."
        )
    figure = plots.figure()
    plots.scaling(whole, plx.summarize(times), ax=figure.axes[0])
    rows = [
        [rates, *(describe(result.sel(input_type=name), "exponent") for name in INPUTS)]
        for rates, result in local.items()
    ]
    method = (
        f"{SEEDS} seeds in each condition, on the tent map at r = 2, where both inputs have the "
        f"same density. The {int((times['status'] == 'censored').sum())} runs that did not learn "
        "in time count as censored. Plain gradient flow would give an exponent of −1; anything "
        "steeper means that larger steps help by more than their length."
    )
    blocks = [
        Paragraph(method),
        Figure(figure, "Median times, and the power law fitted to all runs."),
        Table("The exponent between neighbouring rates", ["rates", *INPUTS], rows),
    ]
    sections = [Section("Conclusion", [Findings(findings)]), Section("Evidence", blocks)]
    print(write(Document("Time against the learning rate", sections, __doc__), REPORT))


if __name__ == "__main__":
    main()
