"""The statistics of Hessians, in sentences."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.findings import phrases as say
from plateaux.analysis.minima import LOOSE, USUAL
from plateaux.analysis.wording import describe, describe_share

TESTS = {"negative_diagonal_rate": "diagonal entry", "negative_eigenvalue_rate": "eigenvalue"}


def curvature_findings(statistics: xr.Dataset) -> list[str]:
    """Say how many runs of `hessian_statistics` are at no minimum, and how clearly."""
    statistics = say.latest(statistics)
    noun = "converged run" if "convergence_rate" in statistics else "run"
    if not statistics["n_used"].any():
        return [f"There is no {noun} with a finite Hessian to judge."]
    sentences = _of_curvature(statistics, noun)
    if "nonstationary_rate" in statistics and statistics["nonstationary_rate"].count():
        gradient, passing, *more = _of_gradient(statistics, noun)
        sentences = [sentences[0], gradient, passing, *sentences[1:], *more]
    lacking = int((statistics["n_runs"] - statistics["n_used"]).sum())
    if lacking and "convergence_rate" not in statistics:
        sentences.append(
            f"That leaves out {formatting.count(lacking, 'run')} with no finite Hessian."
        )
    return sentences


def at_looser_tolerance(shares: xr.Dataset) -> list[str]:
    """Say how many of the negative curvatures in `shares`, by tolerance, are not just tiny."""
    counts = []
    for name in filter(shares.__contains__, TESTS):
        usual, loose = (runs_with(shares.sel(relative_tolerance=t), name) for t in (USUAL, LOOSE))
        if usual:
            counts.append(f"{formatting.share(loose, usual, 'run')} with a negative {TESTS[name]}")
    opening = "At a tolerance of 1e-4 in place of 1e-8"
    return [f"{opening}, {formatting.listed(counts)} would still count."] if counts else []


def runs_with(statistics: xr.Dataset, name: str) -> int:
    """Return the number of runs that the share `name` stands for, in all conditions."""
    return round(float((statistics[name] * statistics["n_used"]).sum()))


def is_bound(statistics: xr.Dataset) -> bool:
    """Say whether some Newton steps are only lower bounds, for want of a whole spectrum."""
    return bool((statistics["n_whole"] < statistics["n_used"]).any())


def _of_curvature(statistics: xr.Dataset, noun: str) -> list[str]:
    indefinite = runs_with(statistics, "negative_eigenvalue_rate")
    total = int(statistics["n_used"].sum())
    if not indefinite:
        return [
            f"No negative eigenvalue was found in the Hessians of {formatting.count(total, noun)}."
        ]
    labels, cell = say.extreme(statistics, statistics["relative_min_eigenvalue"], highest=False)
    sentences = [
        f"In {formatting.share(indefinite, total, noun)} the Hessian has a negative eigenvalue, "
        "so the weights are at no minimum.",
        *filter(
            None,
            [
                _spread(
                    statistics, "negative_eigenvalue_rate", "The share with a negative eigenvalue"
                ).strip()
            ],
        ),
    ]
    if "negative_diagonal_rate" in statistics:
        tested = statistics.where(statistics["negative_diagonal_rate"].notnull())
        caught = runs_with(tested, "negative_diagonal_rate")
        among, of = runs_with(tested, "negative_eigenvalue_rate"), int(tested["n_used"].sum())
        if among and of == 1:
            sentences.append(
                f"The test for a negative diagonal entry {'finds' if caught else 'misses'} that."
            )
        elif among:
            sentences.append(
                f"The test for a negative diagonal entry flags {formatting.share(caught, of, noun)}"
                f", and misses {formatting.share(among - caught, among, 'run')} with a negative "
                f"eigenvalue.{_spread(statistics, 'negative_diagonal_rate', 'The share flagged')}"
            )
    if cell["relative_min_eigenvalue"] < 0:
        ratio = describe(cell, "relative_min_eigenvalue", interval=total > 1)
        where = f"{say.under(labels)}, where it is lowest" if labels else ""
        sentences.append(
            f"The {'median ' if total > 1 else ''}ratio of the lowest eigenvalue to the highest is "
            f"{ratio}{where}."
        )
    return sentences


def _of_gradient(statistics: xr.Dataset, noun: str) -> list[str]:
    total = int(statistics["n_used"].where(statistics["nonstationary_rate"].notnull()).sum())
    moving, passing = (runs_with(statistics, n) for n in ("nonstationary_rate", "minimum_rate"))
    limit = f"{100 * statistics.attrs['stationary_within']:g}% of their length"
    if moving:
        least = "at least " if is_bound(statistics) else ""
        where = ", by condition" if statistics["newton_distance"].count() > 1 else ""
        sentence = (
            f"In {formatting.share(moving, total, noun)} the weights are not stationary: a Newton "
            f"step would move them by over {limit} ({'a median of ' if total > 1 else 'by '}"
            f"{least}{say.span(100 * statistics['newton_distance'], '%')}{where})."
        )
    else:
        sentence = f"In no {noun} was a Newton step found that moves the weights by over {limit}."
    if not passing:
        return [sentence, f"No {noun} passes both tests for a minimum."]
    caveat = ", which without the whole spectrum proves none" if is_bound(statistics) else ""
    return [
        sentence,
        f"Both tests for a minimum are passed by {formatting.share(passing, total, noun)}{caveat}.",
        *filter(None, [_spread(statistics, "minimum_rate", "The share that passes both").strip()]),
    ]


def _spread(statistics: xr.Dataset, name: str, subject: str) -> str:
    """Say how the share `name` differs between conditions, or how sure it is."""
    rates, used = statistics[name], statistics["n_used"]
    ends = [say.extreme(statistics, rates, highest) for highest in (False, True)]
    low, high = (describe_share(cell, name) + say.under(labels) for labels, cell in ends)
    if low != high and rates.count() <= say.MOST_NAMED:
        found = say.cells(statistics, rates.notnull())
        shares = [describe_share(cell, name) + say.under(labels) for labels, cell in found]
        return f" {subject} is {say.each(shares)}."
    if low != high:
        return f" {subject} ranges from {low}, to {high}."
    return f" {subject} is {low}." if used.size == 1 and used.sum() > 1 else ""
