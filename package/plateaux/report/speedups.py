"""What comparisons show, in sentences that claim no more than the intervals and tests carry."""

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.wording import describe_p_value, describe_speedup
from plateaux.report import phrases as say
from plateaux.report.document import Findings, Verdict

_TOO_FEW = "These are too few runs to rule out chance"


def leaning(result: xr.Dataset) -> xr.DataArray:
    """Return 1 where the speed-up's interval lies above 1, −1 where below, and otherwise 0."""
    lower, upper = _limits(result)
    return (lower > 1).astype(int) - (upper < 1)


def direction(result: xr.Dataset, p_value: str = "adjusted_p_value") -> xr.DataArray:
    """Return `leaning` where the test holds too, after allowing for the other tests, or else 0."""
    return leaning(result) * significant(result, p_value)


def significant(result: xr.Dataset, p_value: str = "adjusted_p_value") -> xr.DataArray:
    return result[p_value] <= 1 - result.attrs["confidence_level"] + 1e-12


def verdict(cell: xr.Dataset) -> Verdict:
    """Judge one cell of a comparison."""
    if sign := int(direction(cell)):
        return Verdict("faster", "yes") if sign > 0 else Verdict("slower", "no")
    return Verdict({1: "leans faster", -1: "leans slower", 0: "open"}[int(leaning(cell))])


def comparison_findings(overview: Overview) -> list[Findings]:
    """Word every comparison, in a few sentences however many conditions there are."""
    if overview.summary["n_runs"].max() == 1:
        lone = "With one run in each condition, no difference can be told from chance."
        return [Findings([lone], "Comparison")] if overview.comparisons else []
    topics = []
    for comparison in overview.comparisons:
        topic = f"By {formatting.setting(comparison.by)}"
        topics.append(Findings(_of_comparison(overview, comparison), topic))
        if comparison.by == "input_type":
            topics.append(Findings(_order_and_density(overview, comparison), "Order or density"))
    return topics


def _of_comparison(overview: Overview, comparison: Comparison) -> list[str]:
    result, by = comparison.result, comparison.by
    tested = result["p_value"].notnull()
    present = tested.any([dim for dim in tested.dims if dim != by])
    levels = result[by].values[present.values].tolist()
    baseline, tests = formatting.condition({by: comparison.baseline}), int(tested.sum())
    if len(levels) >= say.MOST_NAMED:
        if np.count_nonzero(direction(result)) == 1:
            labels, cell = next(say.cells(result, direction(result) != 0))
            sentence = _single(overview, cell, f"Runs{say.under(labels)}", baseline, tests)
            return [f"{sentence} The other {tests - 1:,} comparisons remain open."]
        subject = f"runs with other values of {formatting.setting(by)}"
        subject = "the other conditions" if by == "condition" else subject
        return [_several(overview, result, subject, baseline, tests)]
    sentences = []
    for level in levels:
        part, subject = result.sel({by: level}), f"runs with {formatting.condition({by: level})}"
        if part["p_value"].count() > 1:
            sentences.append(_several(overview, part, subject, baseline, tests))
        else:
            labels, cell = next(say.cells(part, part["p_value"].notnull()))
            sentences.append(say.opening(labels, _single(overview, cell, subject, baseline, tests)))
    return sentences


def _single(overview: Overview, cell: xr.Dataset, subject: str, baseline: str, tests: int) -> str:
    (learn, learned), others = say.verb(overview), f"those with {baseline}"
    p = "adjusted " * (tests > 1) + describe_p_value(cell["adjusted_p_value"])
    pace = "faster" if leaning(cell) > 0 else "slower"
    if direction(cell):
        return f"{subject} were {pace} to {learn} than {others}: {_size(cell)}, {p}."
    if leaning(cell):
        doubt = f"Among {tests:,} tests that could be chance"
        doubt = doubt if direction(cell, "p_value") else _TOO_FEW
        return f"{subject} looked {pace} than {others}: {_size(cell)}. {doubt} ({p})."
    if np.isnan(cell["speedup"]):
        return f"{subject} cannot be compared with {others}, since too few {learned}."
    return f"{subject} showed no clear difference from {others}: {_size(cell)}, {p}."


def _several(
    overview: Overview, result: xr.Dataset, subject: str, baseline: str, tests: int
) -> str:
    total, shown = int(result["p_value"].count()), bool(direction(result).any())
    signs = direction(result) if shown else leaning(result)
    (learn, _), faster, slower = say.verb(overview), int((signs > 0).sum()), int((signs < 0).sum())
    if not faster + slower:
        return (
            f"Against {baseline}, {subject} showed no clear difference in "
            f"{'either' if total == 2 else f'any of {total:,}'} comparison{'s' * (total > 2)}."
        )
    tallies = [f"faster to {learn} in {formatting.share(faster, total, 'comparison')}"] * bool(
        faster
    )
    if slower:
        whole = f"slower to {learn} in {formatting.share(slower, total, 'comparison')}"
        tallies.append(f"slower in {slower:,}" if faster else whole)
    verb = "were" if shown else "looked"
    sentence = f"Against {baseline}, {subject} {verb} {formatting.listed(tallies)}"
    if rest := total - faster - slower:
        sentence += f"; {rest:,} {'remains' if rest == 1 else 'remain'} open"
    doubt = "" if shown else f" {_TOO_FEW}."
    if not shown and direction(result, "p_value").any():
        doubt = f" It takes more seeds for any one of them to hold among {tests:,} tests."
    return f"{sentence}. {_range(result, signs)}{doubt}"


def _range(result: xr.Dataset, signs: xr.DataArray) -> str:
    """Word each effect, or else the extremes. A bound stands in where there is no estimate."""
    (lower, upper), value = _limits(result), result["speedup"]
    sizes = value.where(np.isfinite(value), lower).where(value != 0, upper).where(signs != 0)
    faster, slower = bool((signs > 0).any()), bool((signs < 0).any())
    name = "speed-up" if faster else "slow-down"
    if np.count_nonzero(signs) <= say.MOST_NAMED:
        words = _size if faster and slower else _factor
        named = [words(cell) + say.under(labels) for labels, cell in say.cells(result, signs != 0)]
        return f"{'There is' if faster and slower else f'The {name} is'} {say.each(named)}."
    ends = [say.extreme(result, sizes, highest) for highest in (not faster, faster)]
    if faster and slower:
        low, high = (f"{_size(cell)}{say.under(labels)}" for labels, cell in ends)
        return f"The extremes are {high}, and {low}."
    low, high = (f"{_factor(cell)}{say.under(labels)}" for labels, cell in ends)
    return f"The {name} is {low}." if low == high else f"The {name} ranges from {low}, to {high}."


def _order_and_density(overview: Overview, inputs: Comparison) -> list[str]:
    """Split the speed-up of tent input: shuffling keeps its density and destroys its order."""
    if overview.order is None or inputs.baseline != "uniform":
        labels = inputs.result["input_type"].values.tolist()
        if inputs.baseline == "uniform" and "tent" in labels and _below_two(inputs.result):
            return [
                "Below r = 2 tent input differs from uniform input in its density as well as its "
                "order; runs with shuffled input would tell the two apart."
            ]
        return []
    order = overview.order.result.sel(input_type="tent", drop=True)
    density = inputs.result.sel(input_type="shuffled", drop=True)
    known = order["speedup"].notnull() & density["speedup"].notnull()
    (order_low, order_high), (density_low, density_high) = _limits(order), _limits(density)
    by_order = known & (direction(order, "p_value") > 0) & (order_low > density_high)
    by_density = known & (direction(density, "p_value") > 0) & (density_low > order_high)
    if not known.any():
        return []
    if known.sum() > say.MOST_NAMED:
        total = int(known.sum())
        return [
            "Shuffling tent input keeps its density and destroys its order. Going by the "
            f"intervals, order matters more in "
            f"{formatting.share(by_order.sum(), total, 'setting')} and "
            f"density in {int(by_density.sum()) or 'none'}."
        ]
    parts = xr.Dataset({"order": by_order, "density": by_density})
    sentences = []
    for labels, cell in say.cells(parts, known):
        answer = "the runs do not say whether order or density matters more"
        if cell["order"]:
            answer = "the order of tent input matters more than its density"
        if cell["density"]:
            answer = "the density of tent input matters more than its order"
        sizes = [describe_speedup(part.sel(labels)) for part in (order, density)]
        sentence = (
            f"{answer}: order alone (tent against shuffled) gives {sizes[0]}, and density alone "
            f"(shuffled against uniform) {sizes[1]}."
        )
        sentences.append(say.opening(labels, sentence))
    return sentences


def _below_two(result: xr.Dataset) -> bool:
    return "r" in result.coords and bool((result["r"] < 2).any())


def _limits(result: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    limits = result["speedup_ci"]
    return limits.sel(ci_bound="lower", drop=True), limits.sel(ci_bound="upper", drop=True)


def _is_slower(cell: xr.Dataset) -> bool:
    return bool(leaning(cell) < 0)


def _factor(cell: xr.Dataset) -> str:
    """Word a speed-up, or turn it over if it is a slow-down: 4× is plainer than 0.25×."""
    if _is_slower(cell):
        with np.errstate(divide="ignore"):
            limits = ("ci_bound", 1 / cell["speedup_ci"].values[::-1])
            cell = cell.assign(speedup=1 / cell["speedup"].values, speedup_ci=limits)
    return describe_speedup(cell)


def _size(cell: xr.Dataset) -> str:
    factor = _factor(cell)
    if "×" not in factor:
        return factor
    return f"a {'slow-down' if _is_slower(cell) else 'speed-up'} of {factor}"
