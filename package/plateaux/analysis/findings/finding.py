"""One result, as numbers and as a sentence."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import xarray as xr

from plateaux.analysis.wording import limits
from plateaux.formatting import Labels

BETTER, WORSE = ["faster", "more_often"], ["slower", "less_often"]
DEPENDS = "depends"  # the verdict on a setting whose effect turns with the others


@dataclass(frozen=True)
class Finding:
    """One result of `analyze`. Its `text` is the wording of every terminal, page and paper.

    Attributes
    ----------
    topic
        Its heading, such as ``"Outcome"`` or the name of a setting.
    text
        The sentence.
    subject
        The value of each setting that it speaks of.
    verdict
        As from `compare`, or ``"depends"`` for an effect that turns with other settings; empty
        if nothing is tested.
    quantity, estimate, interval
        The name of the variable, such as ``"speedup"``, its value, and its confidence limits.
    p_value
        After adjustment for the number of tests.
    result
        The cell of the result that all this was read from.
    """

    topic: str
    text: str
    subject: Labels = field(default_factory=dict)
    verdict: str = ""
    quantity: str = ""
    estimate: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    p_value: float = math.nan
    result: xr.Dataset | None = field(default=None, repr=False, compare=False)

    def __str__(self) -> str:
        return self.text


def read_off(topic: str, text: str, subject: Labels, cell: xr.Dataset, quantity: str) -> Finding:
    """Return the finding on a `quantity` in one `cell` of a result."""
    verdict = cell["verdict"].item() if "verdict" in cell else ""
    p_value = float(cell.get("adjusted_p_value", math.nan))
    estimate, interval = float(cell[quantity]), limits(cell, quantity)
    return Finding(topic, text, subject, verdict, quantity, estimate, interval, p_value, cell)


def on_estimate(topic: str, text: str, result: xr.Dataset) -> Finding:
    """Return the finding on a result of `estimate`, with its numbers if it has one condition."""
    if result["estimate"].size > 1:
        return Finding(topic, text)
    return read_off(topic, text, {}, result.squeeze(), "estimate")


class Answer(NamedTuple):
    """What one setting does."""

    setting: str
    findings: list[Finding]  # the most telling first
    details: list[Finding]  # which qualify those
    size: float = 0  # the logarithm of the factor that it makes; 0 if no effect is shown
    brief: str = ""  # that effect in a few words, such as "4×"


def direction(result: xr.Dataset) -> xr.DataArray:
    """Return 1 where the verdict favours the level, −1 where the baseline, and otherwise 0."""
    return result["verdict"].isin(BETTER).astype(int) - result["verdict"].isin(WORSE)
