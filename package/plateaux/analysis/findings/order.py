"""How much of an input's speed-up comes from its order, and how much from its density."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import MOST_NAMED, cells
from plateaux.analysis.overview import Overview
from plateaux.analysis.overview.design import ordered_input
from plateaux.analysis.wording import describe_speedup


def order_and_density(overview: Overview) -> list[str]:
    """Split the speed-up over uniform input: shuffling keeps the density and destroys the order."""
    inputs = next(one for one in overview.comparisons if one.by == "input_type")
    label = ordered_input(inputs.result["input_type"].values.tolist())
    if label is None or inputs.baseline != "uniform":
        return []
    name = formatting.condition({"input_type": label})
    if overview.order is None:
        if not (inputs.result["verdict"].sel(input_type=label) == "faster").any():
            return []
        return [
            f"{formatting.capital(name)} may differ from uniform input in its density as well as "
            "its order; runs with shuffled input would tell the two apart."
        ]
    order = overview.order.result.sel(input_type=label, drop=True)
    density = inputs.result.sel(input_type="shuffled", drop=True)
    known = order["speedup"].notnull() & density["speedup"].notnull()
    parts = xr.Dataset({"order": _larger(order, density), "density": _larger(density, order)})
    if known.sum() > MOST_NAMED:
        settings = formatting.share(parts["order"].sum(), known.sum(), "setting")
        return [
            f"Shuffling {name} keeps its density and destroys its order. Going by the intervals, "
            f"order matters more in {settings} and density in "
            f"{int(parts['density'].sum()) or 'none'}."
        ]
    sentences, of_order = [], f"order alone ({label} against shuffled) gives"
    for cell in list(cells(order, order["speedup"].notnull() & ~known))[:MOST_NAMED]:
        sentence = f"{of_order} {describe_speedup(cell.data)}."
        sentences.append(formatting.given(cell.labels, sentence))
    for cell in cells(parts, known):
        answer = "the runs do not say whether order or density matters more"
        if cell.data["order"]:
            answer = f"the order of {name} matters more than its density"
        if cell.data["density"]:
            answer = f"the density of {name} matters more than its order"
        sentence = (
            f"{answer}: {of_order} {describe_speedup(order[cell.position])}, and density alone "
            f"(shuffled against uniform) {describe_speedup(density[cell.position])}."
        )
        sentences.append(formatting.given(cell.labels, sentence))
    return sentences


def _larger(first: xr.Dataset, second: xr.Dataset) -> xr.DataArray:
    """Say where `first` is faster, by a factor whose interval lies above that of `second`."""
    above = first["speedup_ci"].min("ci_bound") > second["speedup_ci"].max("ci_bound")
    return (first["verdict"] == "faster") & above
