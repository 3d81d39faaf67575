"""What the regression of a random search shows, in sentences."""

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Overview
from plateaux.analysis.statistics.inference.rank_tests import holm
from plateaux.analysis.wording import describe, describe_p_value
from plateaux.report import phrases as say
from plateaux.report.document import Findings

_POOR_FIT = 0.01  # the p-value below which `regress` warns
_FORMS = {
    "optimum": "has an optimum in",
    "logarithm": "follows the logarithm of",
    "curved": "bends with",
}


def search_findings(overview: Overview) -> list[Findings]:
    """Word the terms that hold after Holm's adjustment, and any lack of fit."""
    result = overview.regression
    if not result or result["p_value"].dims != ("term",):
        return []
    terms = result.drop_sel(term="Intercept", errors="ignore")
    adjusted = holm(terms["p_value"].values[None])[0]
    sentences, unclear = [], []
    for name, p_value in zip(terms["term"].values.tolist(), adjusted, strict=True):
        cell = terms.sel(term=name)
        if (form := cell["form"].item()) in _FORMS:
            sentences.append(f"The time {_FORMS[form]} {_setting(name)}, so no one slope fits it.")
        elif p_value <= 1 - overview.confidence_level:
            sentences.append(f"{_effect(name, cell)}, adjusted {describe_p_value(p_value)}.")
        else:
            unclear.append(_setting(name))
    if unclear:
        sentences.append(f"There is no clear effect of {say.some(unclear)}.")
    if (fit := float(result["lack_of_fit_p_value"])) < _POOR_FIT:
        sentences.append(
            f"The formula {result.attrs['formula']} fits poorly ({describe_p_value(fit)}), so its "
            "slopes are averages over the range searched; regress takes a formula of your own."
        )
    return [Findings(sentences, "Regression on the settings")]


def _setting(term: str) -> str:
    """Return ``lr`` for ``log(lr)``, and ``optimizer = muon`` for ``optimizer[T.muon]``."""
    if term.startswith("log("):
        term = term[len("log(") : -1]
    name, _, level = term.replace("`", "").partition("[T.")
    return formatting.condition({name: level[:-1]}) if level else name


def _effect(term: str, cell: xr.Dataset) -> str:
    name, sooner = _setting(term), bool(cell["coefficient"] < 0)
    way = "falls" if sooner else "grows"
    if term.startswith("log("):
        return f"The time {way} with {name}, as its power {describe(cell, 'coefficient')}"
    if "[T." not in term:
        return (
            f"The time {way} with {name}: its logarithm by {describe(cell, 'coefficient')} a unit"
        )
    factors = {key: np.exp(cell[key]) for key in ("coefficient", "coefficient_ci")}
    factor = describe(cell.assign(factors), "coefficient")
    return f"Runs with {name} take {factor} times as long as with its first value"
