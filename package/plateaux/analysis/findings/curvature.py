"""The statistics of Hessians and of lesions, in sentences."""

import xarray as xr

from plateaux import formatting
from plateaux.analysis.cells import MOST_NAMED, cells, highest, latest, lowest
from plateaux.analysis.findings.finding import Finding, on_estimate, read_off
from plateaux.analysis.minima import LOOSE, USUAL
from plateaux.analysis.wording import describe, describe_all, describe_range, describe_share

TESTS = {"negative_diagonal_rate": "diagonal entry", "negative_eigenvalue_rate": "eigenvalue"}

_TOPIC = "Hessians"


def curvature_findings(statistics: xr.Dataset) -> list[Finding]:
    """Say how many runs of `hessian_statistics` are at no minimum, and how clearly."""
    statistics = latest(statistics)
    noun = "converged run" if "convergence_rate" in statistics else "run"
    if not statistics["n_used"].any():
        return [Finding(_TOPIC, f"There is no {noun} with a finite Hessian to judge.")]
    findings = _of_curvature(statistics, noun)
    if "nonstationary_rate" in statistics and statistics["nonstationary_rate"].count():
        gradient, passing, *more = _of_gradient(statistics, noun)
        findings = [findings[0], gradient, passing, *findings[1:], *more]
    lacking = int((statistics["n_runs"] - statistics["n_used"]).sum())
    if lacking and "convergence_rate" not in statistics:
        runs = formatting.count(lacking, "run")
        findings.append(Finding(_TOPIC, f"That leaves out {runs} with no finite Hessian."))
    return findings


def lesion_findings(ratio: xr.Dataset) -> list[Finding]:
    """Word the median ratio of the damaged loss to the intact one."""
    text = f"In the median run, a lesion multiplies the loss by {describe_all(ratio)}."
    return [on_estimate("Lesions", text, ratio)] if ratio["estimate"].count() else []


def at_looser_tolerance(shares: xr.Dataset) -> list[Finding]:
    """Say how many of the negative curvatures in `shares`, by tolerance, are not just tiny."""
    counts = []
    for name in filter(shares.__contains__, TESTS):
        usual, loose = (runs_with(shares.sel(relative_tolerance=t), name) for t in (USUAL, LOOSE))
        if usual:
            counts.append(f"{formatting.share(loose, usual, 'run')} with a negative {TESTS[name]}")
    opening = "At a tolerance of 1e-4 in place of 1e-8"
    text = f"{opening}, {formatting.listed(counts)} would still count."
    return [Finding(_TOPIC, text)] if counts else []


def runs_with(statistics: xr.Dataset, name: str) -> int:
    """Return the number of runs that the share `name` stands for, in all conditions."""
    return round(float((statistics[name] * statistics["n_used"]).sum()))


def is_bound(statistics: xr.Dataset) -> bool:
    """Say whether some Newton steps are only lower bounds, for want of a whole spectrum."""
    return bool((statistics["n_whole"] < statistics["n_used"]).any())


def _of_curvature(statistics: xr.Dataset, noun: str) -> list[Finding]:
    name, total = "negative_eigenvalue_rate", int(statistics["n_used"].sum())
    if not (indefinite := runs_with(statistics, name)):
        runs = formatting.count(total, noun)
        text = f"No negative eigenvalue was found in the Hessians of {runs}."
        return [_on_share(statistics, name, text)]
    text = (
        f"In {formatting.share(indefinite, total, noun)} the Hessian has a negative eigenvalue, "
        "so the weights are at no minimum."
    )
    findings = [
        _on_share(statistics, name, text),
        *_spread(statistics, name, "The share with a negative eigenvalue"),
        *_of_diagonal(statistics, noun),
    ]
    cell = lowest(statistics, statistics["relative_min_eigenvalue"])
    if cell.data["relative_min_eigenvalue"] < 0:
        ratio = describe(cell.data, "relative_min_eigenvalue", interval=total > 1)
        where = f"{cell.suffix}, where it is lowest" if cell.labels else ""
        text = (
            f"The {'median ' if total > 1 else ''}ratio of the lowest eigenvalue to the highest is "
            f"{ratio}{where}."
        )
        findings.append(read_off(_TOPIC, text, cell.labels, cell.data, "relative_min_eigenvalue"))
    return findings


def _of_diagonal(statistics: xr.Dataset, noun: str) -> list[Finding]:
    if (name := "negative_diagonal_rate") not in statistics:
        return []
    tested = statistics.where(statistics[name].notnull())
    caught, among = runs_with(tested, name), runs_with(tested, "negative_eigenvalue_rate")
    if not among:
        return []
    test = "The test for a negative diagonal entry"
    if (total := int(tested["n_used"].sum())) == 1:
        return [_on_share(statistics, name, f"{test} {'finds' if caught else 'misses'} that.")]
    text = (
        f"{test} flags {formatting.share(caught, total, noun)}, and misses "
        f"{formatting.share(among - caught, among, 'run')} with a negative eigenvalue."
    )
    return [_on_share(statistics, name, text), *_spread(statistics, name, "The share flagged")]


def _of_gradient(statistics: xr.Dataset, noun: str) -> list[Finding]:
    total = int(statistics["n_used"].where(statistics["nonstationary_rate"].notnull()).sum())
    moving, passing = (runs_with(statistics, n) for n in ("nonstationary_rate", "minimum_rate"))
    limit = f"{100 * statistics.attrs['stationary_within']:g}% of their length"
    if moving:
        least = "at least " if is_bound(statistics) else ""
        where = ", by condition" if statistics["newton_distance"].count() > 1 else ""
        text = (
            f"In {formatting.share(moving, total, noun)} the weights are not stationary: a Newton "
            f"step would move them by over {limit} ({'a median of ' if total > 1 else 'by '}"
            f"{least}{describe_range(100 * statistics['newton_distance'], '%')}{where})."
        )
    else:
        text = f"In no {noun} was a Newton step found that moves the weights by over {limit}."
    gradient = _on_share(statistics, "nonstationary_rate", text)
    if not passing:
        text = f"No {noun} passes both tests for a minimum."
        return [gradient, _on_share(statistics, "minimum_rate", text)]
    caveat = ", which without the whole spectrum proves none" if is_bound(statistics) else ""
    runs = formatting.share(passing, total, noun)
    text = f"Both tests for a minimum are passed by {runs}{caveat}."
    return [
        gradient,
        _on_share(statistics, "minimum_rate", text),
        *_spread(statistics, "minimum_rate", "The share that passes both"),
    ]


def _on_share(statistics: xr.Dataset, name: str, text: str) -> Finding:
    """Return the finding on the share `name` of all runs. One condition gives its interval too."""
    if statistics[name].size == 1:
        return read_off(_TOPIC, text, {}, statistics.squeeze(), name)
    total = int(statistics["n_used"].where(statistics[name].notnull()).sum())
    return Finding(_TOPIC, text, quantity=name, estimate=runs_with(statistics, name) / total)


def _spread(statistics: xr.Dataset, name: str, subject: str) -> list[Finding]:
    """Say how the share `name` differs between conditions, or how sure it is."""
    rates, used = statistics[name], statistics["n_used"]
    ends = lowest(statistics, rates), highest(statistics, rates)
    low, high = (describe_share(cell.data, name) + cell.suffix for cell in ends)
    if low == high:
        is_one_sample = used.size == 1 and used.sum() > 1
        return [_on_share(statistics, name, f"{subject} is {low}.")] if is_one_sample else []
    if rates.count() > MOST_NAMED:
        return [Finding(_TOPIC, f"{subject} ranges from {low}, to {high}.")]
    shares = [describe_share(one.data, name) + one.suffix for one in cells(statistics, rates >= 0)]
    return [Finding(_TOPIC, f"{subject} is {formatting.clauses(shares)}.")]
