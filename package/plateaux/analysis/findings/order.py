"""How much of an input's speed-up comes from its order, and how much from its density."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis._baselines import ordered_input
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.wording import describe_speedup


def order_and_density(overview: Overview, inputs: Comparison) -> list[str]:
    """Split the speed-up over uniform input: shuffling keeps the density and destroys the order."""
    label = ordered_input(inputs.result["input_type"].values.tolist())
    if label is None or inputs.baseline != "uniform":
        return []
    name = formatting.condition({"input_type": label})
    if overview.order is None:
        if not (inputs.result["verdict"].sel(input_type=label) == "faster").any():
            return []
        return [
            f"{say.capital(name)} may differ from uniform input in its density as well as its "
            "order; runs with shuffled input would tell the two apart."
        ]
    order = overview.order.result.sel(input_type=label, drop=True)
    density = inputs.result.sel(input_type="shuffled", drop=True)
    known = order["speedup"].notnull() & density["speedup"].notnull()
    parts = xr.Dataset({"order": _larger(order, density), "density": _larger(density, order)})
    if known.sum() > say.MOST_NAMED:
        settings = formatting.share(parts["order"].sum(), known.sum(), "setting")
        return [
            f"Shuffling {name} keeps its density and destroys its order. Going by the intervals, "
            f"order matters more in {settings} and density in "
            f"{int(parts['density'].sum()) or 'none'}."
        ]
    sentences = [
        say.opening(
            labels, f"order alone ({label} against shuffled) gives {describe_speedup(cell)}."
        )
        for labels, cell in say.cells(order, order["speedup"].notnull() & ~known)
    ][: say.MOST_NAMED]
    for labels, cell in say.cells(parts, known):
        answer = "the runs do not say whether order or density matters more"
        if cell["order"]:
            answer = f"the order of {name} matters more than its density"
        if cell["density"]:
            answer = f"the density of {name} matters more than its order"
        sizes = [describe_speedup(part.sel(labels)) for part in (order, density)]
        sentence = (
            f"{answer}: order alone ({label} against shuffled) gives {sizes[0]}, and density alone "
            f"(shuffled against uniform) {sizes[1]}."
        )
        sentences.append(say.opening(labels, sentence))
    return sentences


def _larger(first: xr.Dataset, second: xr.Dataset) -> xr.DataArray:
    """Say where `first` is faster, by a factor whose interval lies above that of `second`."""
    above = first["speedup_ci"].min("ci_bound") > second["speedup_ci"].max("ci_bound")
    return (first["verdict"] == "faster") & above
