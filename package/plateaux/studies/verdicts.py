"""From effect sizes with intervals to verdicts."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr

from plateaux.analysis.wording import describe, describe_share
from plateaux.variables import CI_BOUNDS

SUPPORTED, NOT_SUPPORTED, INCONCLUSIVE = "supported", "not supported", "inconclusive"
_WORST_FIRST = (NOT_SUPPORTED, INCONCLUSIVE, SUPPORTED)

LEVEL = 0.95
JOINT_LEVEL = 1 - (1 - LEVEL) / 2  # Two such intervals hold together at LEVEL.
FEWEST_RUNS = 6  # Fewer give a median no 95% interval.

# The papers speak in words. Each word has one margin, whichever claim uses it.
MUCH = 2.0  # "much", "very", "sharply": by more than this factor
ALIKE = 1.25  # "hardly", "does not": within this factor, the usual margin of equivalence
LITTLE, MOST = 0.2, 0.8  # "little" and "most" of a whole
NONE, ALL = 0.01, 0.99  # "none" and "all" of the runs

Effect = xr.Dataset  # one cell of `estimate`


def effect(cell: xr.Dataset, name: str, count: str = "n_runs") -> Effect:
    """Take the estimate `name` out of one cell of any result."""
    lower, upper = cell[f"{name}_ci"].values
    return _effect(cell[name].item(), lower, upper, cell[f"{name}_confidence"].item(), cell[count])


def joint(function: Callable[..., np.ndarray], first: Effect, second: Effect) -> Effect:
    """Return a function of two effects, which must be monotone in each between its limits.

    The interval holds whenever both of theirs do (Bonferroni), however they are correlated.
    """
    corners = np.array(list(product(first["estimate_ci"].values, second["estimate_ci"].values)))
    with np.errstate(all="ignore"):
        value = function(first["estimate"].values, second["estimate"].values)
        limits = function(*corners.T)
    lower, upper = (-np.inf, np.inf) if np.isnan(limits).any() else (limits.min(), limits.max())
    level = max(0, float(first["estimate_confidence"] + second["estimate_confidence"]) - 1)
    return _effect(float(value), lower, upper, level, min(first["n_runs"], second["n_runs"]))


def _effect(value: float, lower: float, upper: float, level: float, n: xr.DataArray) -> Effect:
    numbers = {"estimate": value, "estimate_confidence": round(level, 9), "n_runs": int(n)}
    limits = {"estimate_ci": ("ci_bound", [lower, upper])}
    return xr.Dataset({**numbers, **limits}, {"ci_bound": list(CI_BOUNDS)})


@dataclass(frozen=True)
class Check:
    """An effect that a claim puts `above` and `below` two margins, or else `outside` them."""

    name: str
    effect: Effect
    above: float = -np.inf
    below: float = np.inf
    outside: bool = False
    share: bool = False

    @property
    def verdict(self) -> str:
        """Decide only if the whole interval lies on one side of the margins."""
        sure = self.effect["estimate_confidence"] >= LEVEL - 1e-9
        if not (sure and self.effect["n_runs"] >= FEWEST_RUNS):
            return INCONCLUSIVE
        lower, upper = self.effect["estimate_ci"].values
        if upper < self.above or lower > self.below:
            return SUPPORTED if self.outside else NOT_SUPPORTED
        if self.above <= lower and upper <= self.below:
            return NOT_SUPPORTED if self.outside else SUPPORTED
        return INCONCLUSIVE

    @property
    def room(self) -> tuple[int, float]:
        """Sorts checks from the worst on: by verdict, then by the factor to the nearest margin."""
        margins = np.array([self.above, self.below])
        with np.errstate(all="ignore"):
            factors = np.abs(np.log(self.effect["estimate"].values / margins[np.isfinite(margins)]))
        return _WORST_FIRST.index(self.verdict), float(np.fmin.reduce(factors, initial=np.inf))

    def size(self, interval: bool = True) -> str:
        """Return the effect and its interval, in words."""
        in_words = describe_share if self.share else describe
        return in_words(self.effect, "estimate", interval=interval)

    @property
    def rule(self) -> str:
        """Where the claim puts the effect, in words."""
        form = ".0%" if self.share else "g"
        low, high = format(self.above, form), format(self.below, form)
        if self.below == np.inf:
            return f"above {low}"
        if self.above == -np.inf:
            return f"below {high}"
        return f"{'outside' if self.outside else 'within'} {low} to {high}"


@dataclass(frozen=True)
class Claim:
    """A statement of a paper, the figure that it comes from, if any, and the checks it needs."""

    figure: str
    statement: str
    checks: Sequence[Check]
    case: str = ""  # what tells it from other readings of the same statement

    @property
    def verdict(self) -> str:
        return overall(check.verdict for check in self.checks)


@dataclass(frozen=True)
class Variation:
    """The same claims, judged again at each value of a setting that a paper leaves open."""

    setting: str
    claims: Mapping[str, Sequence[Claim]]  # by the value, in words
    note: str

    @property
    def turning(self) -> set[str]:
        """The statements that are supported at one value and not at another."""
        judged = {(c.statement, c.verdict) for claims in self.claims.values() for c in claims}
        supported = {statement for statement, verdict in judged if verdict == SUPPORTED}
        return {statement for statement in supported if (statement, NOT_SUPPORTED) in judged}


def overall(verdicts: Iterable[str]) -> str:
    """Support needs every part, and one part can refute.

    Examples
    --------
    >>> overall([SUPPORTED, INCONCLUSIVE]), overall([NOT_SUPPORTED, INCONCLUSIVE])
    ('inconclusive', 'not supported')
    """
    return min(verdicts, key=_WORST_FIRST.index, default=INCONCLUSIVE)
