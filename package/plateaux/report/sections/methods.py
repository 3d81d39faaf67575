"""The methods behind an overview, as a paper would state them."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Overview
from plateaux.report import phrases as say
from plateaux.report.document import Paragraph

_TASKS = {
    "simulate": (
        "Each run is a small layered network that learns the tent map f(x) = r·min(x, 1 − x) by "
        "online gradient descent, one example a step. Tent input is the map's own orbit; shuffled "
        "and reversed input reorder that orbit; uniform input is drawn independently on [0, 1]."
    ),
    "simulate_series": (
        "Each run is a small layered network that learns to predict the next value of a series "
        "from its past values by online gradient descent, one example a step. When the examples "
        "run out it starts again from the first."
    ),
    "simulate_patterns": (
        "Each run is a layered network that learns a table of patterns by backpropagation. Time "
        "counts epochs."
    ),
}


def methods(runs: xr.Dataset, overview: Overview) -> list[Paragraph]:
    """Describe the runs, the times and the statistics."""
    paragraphs = []
    if task := _TASKS.get(runs.attrs.get("source", "")):
        text = (
            f"{task} The loss is the mean of ½·error². A seed gives the same initial weights "
            "wherever the network is the same."
        )
        paragraphs.append(Paragraph(text, "Runs."))
    if not overview.times:
        return paragraphs
    (learn, learned), level = say.verb(overview), f"{100 * overview.confidence_level:g}%"
    paragraphs.append(Paragraph(_rule(overview), f"{say.capital(say.time_name(overview))}."))
    text = (
        f"A run that ends before it has {learned} is censored: it counts for as long as it was "
        f"watched. A run that diverges first is taken never to {learn}. Medians, quartiles and the "
        f"share {learned} are Kaplan–Meier estimates. Limits of quantiles come from order "
        "statistics and allow for the gap between records; those of shares are exact binomial "
        f"ones where all runs have the same length. Intervals are {level} unless so few runs allow "
        "only a lower level, which is then stated. Bands hold point by point."
    )
    if overview.summary["n_runs"].max() <= 1:
        return paragraphs
    paragraphs.append(Paragraph(text, "Summaries."))
    if overview.comparisons and (overview.times["critical_time"] < float("inf")).any():
        text = (
            "The speed-up is the factor by which one condition's times must be stretched for "
            "Gehan's rank test to find them no different from the baseline's. It is the ratio of "
            "the medians only if both distributions have one shape. From 8 runs a condition, runs "
            "with the same seed are paired; below that the test is exact and unpaired. If one "
            "median is not reached, only a bound is given. A condition is called faster or slower "
            "if the interval leaves out 1 and the p-value, adjusted by Holm's method over its "
            f"table, is at most {1 - overview.confidence_level:.3g}. The intervals are not "
            "adjusted, and an open comparison does not show that two conditions are alike."
        )
        paragraphs.append(Paragraph(text, "Comparisons."))
    return paragraphs


def _rule(overview: Overview) -> str:
    attrs, metric = overview.times.attrs, overview.metric
    if overview.of_convergence:
        return f"A run has converged at the first {overview.unit} at which it meets its criterion."
    if "rule" not in attrs:
        return "The times were given with the data."
    way = "rises" if attrs.get("direction") == "up" else "falls"
    if "level_before" not in overview.times:
        level = "" if overview.threshold is None else f" of {formatting.value(overview.threshold)}"
        rule = attrs["rule"].replace("the threshold", f"the threshold{level}")
        return f"Learning means that {metric} {way}. A run's time is {rule}."
    return (
        f"Each run's curve of {metric} is searched on its own for the first transition, in which "
        f"it {way} from a plateau by at least {attrs.get('min_change', 0.3):.0%} of its distance "
        f"from the best value, {attrs.get('best', 0):.4g}. The critical time is the first record "
        "from which the curve stays past the midpoint of the levels just before and just after. "
        "A change at start-up, a spike and a slow drift do not count."
    )
