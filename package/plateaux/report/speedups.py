"""What comparisons show, in sentences that take every claim from the ``verdict``."""

from typing import Any

import numpy as np
import xarray as xr

from plateaux import formatting
from plateaux.analysis.overview import Comparison, Overview
from plateaux.analysis.wording import describe_p_value, describe_speedup
from plateaux.report import phrases as say
from plateaux.report.document import Findings, Verdict
from plateaux.report.order import order_and_density

_BETTER, _WORSE = ["faster", "more_often"], ["slower", "less_often"]
_CLAIMS = [*_BETTER, *_WORSE]
_MOST_DETAILED = 3  # verdicts among many levels that get a sentence each


def direction(result: xr.Dataset) -> xr.DataArray:
    """Return 1 where the verdict favours the level, −1 where the baseline, and otherwise 0."""
    return result["verdict"].isin(_BETTER).astype(int) - result["verdict"].isin(_WORSE)


def verdict(cell: xr.Dataset) -> Verdict:
    """Return the verdict of one cell for a table."""
    word = cell["verdict"].item()
    tone: Any = "yes" if word in _BETTER else "no" if word in _WORSE else "open"
    return Verdict(word.replace("_", " "), tone)


def shares(overview: Overview, cell: xr.Dataset) -> str:
    """Word the two shares that learned, which are taken at one horizon."""
    mine, theirs = (float(cell[f"fraction_of_{side}"]) for side in ("level", "baseline"))
    text = f"{formatting.percent(mine)} against {formatting.percent(theirs)}"
    if "common_horizon" in cell and min(mine, theirs) < 1:
        text += f" by {say.moment(overview, cell['common_horizon'])}"
    return text


def assumptions(*results: xr.Dataset) -> list[str]:
    """State in one sentence what the speed-ups of `results` assume, if anything."""
    stated = [
        text
        for result in results
        for text in result["assumption"].values[(result["speed_p_value"] >= 0).values].tolist()
    ]
    clauses = dict.fromkeys(part for text in stated if text for part in text.split(", and "))
    if not clauses:
        return []
    if "log-normal times" in clauses:
        clauses = {part: None for part in clauses if not part.startswith("log-normal times ")}
    subject = "the speed-ups" if all(stated) else "some speed-ups"
    return [f"With so few seeds or records, {subject} assume {formatting.listed(clauses)}."]


def comparison_findings(overview: Overview) -> list[Findings]:
    """Word each compared dimension in a few sentences, led by its effect across the others."""
    if overview.summary["n_runs"].max() == 1 and not overview.effects:
        lone = "With one run in each condition, no difference can be told from chance."
        return [Findings([lone], "Comparison")] if overview.comparisons else []
    topics, mains = [], []
    for detail in overview.comparisons:
        main = overview.effect(detail.by) or detail
        sentences = _Sentences(overview, main, detail).all()
        topics.append(Findings(sentences, f"By {formatting.setting(detail.by)}"))
        if detail.by == "input_type":
            topics.append(Findings(order_and_density(overview, detail), "Order or density"))
        mains.append(main.result)
    return [*topics, Findings(assumptions(*mains), "Assumed")]


class _Sentences:
    """The sentences on the `main` comparison of a dimension, with the `detail` beneath it."""

    def __init__(self, overview: Overview, main: Comparison, detail: Comparison) -> None:
        self.overview, self.result, self.by = overview, main.result, main.by
        self.across, self.detail, self.label = main.across, detail.result, main.baseline
        self.baseline = formatting.condition({main.by: main.baseline})
        self.tested = main.result["p_value"].notnull()
        self.learn, self.learned = say.verb(overview)

    def all(self) -> list[str]:
        few = self.by not in self.overview.contenders and self.tested.sum() <= say.MOST_NAMED
        if few:
            return [self.one(*pair) for pair in say.cells(self.result, self.tested)]
        decided = self.tested & (self.result["verdict"] != "open")
        sentences = self.contenders()
        if 0 < decided.sum() <= _MOST_DETAILED:
            sentences += [self.one(*pair) for pair in say.cells(self.result, decided)]
            rest = formatting.count((self.tested & ~decided).sum(), "comparison")
            return [*sentences, f"The other {rest} with {self.baseline} remain open."]
        return [*sentences, self.tally()] if self.tested.any() else sentences

    def contenders(self) -> list[str]:
        found = self.overview.contenders.get(self.by)
        if found is None or found["contender"].dims != (self.by,):
            return []
        found = found.sortby("mean_rank")
        names = [
            formatting.value(v) for v in found[self.by].values[found["contender"].values].tolist()
        ]
        levels = int((found["n_runs"] > 0).sum())
        setting = formatting.setting(self.by)
        among = (
            f"{levels:,} conditions"
            if self.by == "condition"
            else f"{levels:,} values of {setting}"
        )
        if len(names) == levels:
            return [f"Any of the {among} could be the fastest; {names[0]} ranks first."]
        if len(names) == 1:
            sentence = f"Of the {among}, {names[0]} is the fastest"
        else:
            sentence = f"Of the {among}, {len(names):,} could be the fastest: {say.some(names)}"
        if short := int(found["ends_worse"].sum()):
            sentence += f"; {short:,} {'ends' if short == 1 else 'end'} worse and cannot count"
        return [f"{sentence}."]

    def tally(self) -> str:
        words = self.result["verdict"].values[self.tested.values].tolist()
        names = {
            "faster": "faster",
            "slower": "slower",
            "more_often": f"{self.learned} more often",
            "less_often": f"{self.learned} less often",
            "not_comparable": "not comparable, as the earlier side ends worse",
            "open": "open",
        }
        if set(words) == {"open"}:
            return (
                f"None of {len(words):,} comparisons with {self.baseline} shows a clear difference."
            )
        counts = [f"{words.count(word):,} {name}" for word, name in names.items() if word in words]
        sentence = f"Of {len(words):,} comparisons with {self.baseline}: {'; '.join(counts)}."
        timed = self.result["speedup"].where(self.result["verdict"].isin(["faster", "slower"]))
        return (
            f"{sentence} Those speed-ups go {_range(self.result, timed)}."
            if timed.count() > 1
            else sentence
        )

    def one(self, labels: say.Labels, cell: xr.Dataset) -> str:
        """Word one level against the baseline."""
        level: dict[Any, Any] = {self.by: cell[self.by].item()}
        rest = {dim: label for dim, label in labels.items() if dim != self.by}
        subject, others = f"runs with {formatting.condition(level)}", f"those with {self.baseline}"
        if self.across:
            settings = formatting.listed(map(formatting.setting, self.across))
            subject = f"across {settings}, {subject}"
        word, p = cell["verdict"].item(), describe_p_value(cell["adjusted_p_value"])
        if self.tested.sum() > 1:
            p = f"adjusted {p}"
        if word == "not_comparable":
            text = (
                f"{subject} cannot be compared in speed with {others}: {self.levels(level | rest)}."
            )
        elif word in ("more_often", "less_often"):
            often = word.replace("_", " ")
            both = shares(self.overview, cell)
            text = f"{subject} {self.learned} {often} than {others}: {both}, {p}."
        elif word in _CLAIMS:
            text = f"{subject} were {word} to {self.learn} than {others}: {_size(cell)}, {p}."
        elif cell["fraction_of_level"] == cell["fraction_of_baseline"] == 0:
            return say.opening(rest, f"{subject} did not {self.learn}, and nor did {others}.")
        else:
            size = "" if np.isnan(cell["speedup"]) else f"{_size(cell)}, "
            if cell["speedup_ci"].min() > 1 or cell["speedup_ci"].max() < 1:
                size += "which among several tests could be chance, "
            text = f"{subject} showed no clear difference from {others}: {size}{p}."
        return " ".join([say.opening(rest, text), *self.remarks(level | rest, cell)])

    def remarks(self, labels: dict[Any, Any], cell: xr.Dataset) -> list[str]:
        """Say what the speed-up leaves out, and where cells depart from it."""
        remarks, word = [], cell["verdict"].item()
        if word not in ("more_often", "less_often") and _some_wait(cell):
            remark = f"The shares that {self.learned} are {shares(self.overview, cell)}"
            if cell["n_never"] and cell["speedup"].notnull():
                remark += f", and the factor is among the runs that {self.learn}"
            remarks.append(f"{remark}.")
        if not self.across:
            return remarks
        cells = self.detail.sel(labels)
        factors = cells["speedup"]
        alpha = 1 - self.overview.confidence_level
        if cell["heterogeneity_p_value"] <= alpha and cell["speedup"] > 0 and factors.count() > 1:
            p = describe_p_value(cell["heterogeneity_p_value"])
            remarks.append(f"The speed-up varies ({p}), {_range(cells, factors)}.")
        sign = int(direction(cell))
        contrary = direction(cells) == -sign if sign else direction(cells) != 0
        if 0 < contrary.sum() <= say.MOST_NAMED:
            named = [
                f"{verdict(one)}{say.under(where)}" for where, one in say.cells(cells, contrary)
            ]
            remarks.append(f"Taken singly, the verdict is {say.each(named)}.")
        elif contrary.any():
            remarks.append(f"Taken singly, {int(contrary.sum()):,} cells have another verdict.")
        if word != "not_comparable" and (
            unlike := int((cells["verdict"] == "not_comparable").sum())
        ):
            count = formatting.share(unlike, cells["p_value"].count(), "cell")
            remarks.append(f"The speed-up leaves out {count}, where the earlier side ends worse.")
        return remarks

    def levels(self, labels: dict[Any, Any]) -> str:
        """Give the levels at which the two sides end; across cells, in the first that shows it."""
        cells = self.detail.sel(labels)
        unlike = cells["verdict"] == "not_comparable"
        where = next(say.cells(cells, unlike), ({}, None))[0]
        times = self.overview.times.sel({**labels, **where, self.by: [labels[self.by], self.label]})
        ends = times["final_level"].where(times["critical_time"] < np.inf)
        sides = [(float(ends.isel({self.by: i}).median()), ends[self.by].values[i]) for i in (0, 1)]
        rises = times.attrs.get("direction") == "up"
        (worse, label), (better, _) = sorted(sides, key=lambda side: side[0], reverse=not rises)
        metric = self.overview.metric
        numbers = " against ".join(map(formatting.three_digits, (worse, better)))
        text = (
            f"those with {formatting.condition({self.by: label})} are earlier but end worse, with "
            f"{metric if metric not in (None, 'value') else 'the curve'} at {numbers}"
        )
        if not self.across:
            return text
        count = formatting.share(unlike.sum(), cells["p_value"].count(), "cell")
        return f"the earlier side ends worse in {count};{say.under(where)}, {text}"


def _range(result: xr.Dataset, factors: xr.DataArray) -> str:
    low, high = (
        describe_speedup(cell, interval=False) + say.under(labels)
        for labels, cell in (say.extreme(result, factors, top) for top in (False, True))
    )
    return f"from {low} to {high}"


def _some_wait(cell: xr.Dataset) -> bool:
    return bool(cell["fraction_of_level"] < 1 or cell["fraction_of_baseline"] < 1)


def _size(cell: xr.Dataset) -> str:
    """Word a speed-up, or turn it over if the level is slower: 4× is plainer than 0.25×."""
    slower = cell["verdict"] == "slower"
    if slower:
        with np.errstate(divide="ignore"):
            limits = ("ci_bound", 1 / cell["speedup_ci"].values[::-1])
            cell = cell.assign(speedup=1 / cell["speedup"].values, speedup_ci=limits)
    factor = describe_speedup(cell)
    if "×" not in factor:
        return factor
    return f"a {'slow-down' if slower else 'speed-up'} of {factor}"
