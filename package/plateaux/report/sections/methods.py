"""The methods behind an overview, as a paper would state them."""

from plateaux import formatting
from plateaux.analysis.events.times import seeds_pair
from plateaux.analysis.overview import Overview
from plateaux.report.document import Paragraph, Section
from plateaux.report.sections.evidence import Evidence

_PRECURSORS = (
    "At up to 24 times, the runs of each condition that have yet to learn are ordered by each "
    "other measure. The concordance (Harrell et al. 1982) is the chance that of two such runs the "
    "one with the higher value learns first; 0.5 is chance. Its p-value is adjusted over all "
    "measures and times (Holm 1979). A measure may foretell learning without causing it."
)
_REFERENCES = {
    "Brunner and Munzel 2000": "Brunner and Munzel (2000), “The nonparametric Behrens-Fisher "
    "problem”, Biometrical Journal 42.",
    "Fay et al. 2013": "Fay, Brittain and Proschan (2013), “Pointwise confidence intervals for a "
    "survival distribution with small samples or heavy censoring”, Biostatistics 14.",
    "Gehan 1965": "Gehan (1965), “A generalized Wilcoxon test for comparing arbitrarily "
    "singly-censored samples”, Biometrika 52.",
    "Gupta 1965": "Gupta (1965), “On some multiple decision (selection and ranking) rules”, "
    "Technometrics 7.",
    "Harrell et al. 1982": "Harrell, Califf, Pryor, Lee and Rosati (1982), “Evaluating the yield "
    "of medical tests”, JAMA 247.",
    "Holm 1979": "Holm (1979), “A simple sequentially rejective multiple test procedure”, "
    "Scandinavian Journal of Statistics 6.",
    "Kaplan and Meier 1958": "Kaplan and Meier (1958), “Nonparametric estimation from incomplete "
    "observations”, Journal of the American Statistical Association 53.",
    "MacKinnon and White 1985": "MacKinnon and White (1985), “Some heteroskedasticity-consistent "
    "covariance matrix estimators with improved finite sample properties”, Journal of "
    "Econometrics 29.",
    "Welch 1947": "Welch (1947), “The generalization of Student’s problem when several different "
    "population variances are involved”, Biometrika 34.",
}


def methods(evidence: Evidence, further: list[Paragraph]) -> Section:
    """Describe the runs, the times and the statistics, then any `further` ones, with sources."""
    runs = evidence.description.methods
    paragraphs = [Paragraph(runs, "Runs.")] if runs else []
    paragraphs += [*_paragraphs(evidence.overview), *further]
    cited = [one for key, one in _REFERENCES.items() if any(key in p.text for p in paragraphs)]
    if cited:
        paragraphs.append(Paragraph(" ".join(cited), "References."))
    return Section("Methods", paragraphs, folded=True)


def _paragraphs(overview: Overview) -> list[Paragraph]:
    if not overview.times:
        return []
    learn, learned = overview.terms.learn, overview.terms.learned
    level = formatting.confidence(overview.confidence_level)
    rule = _rule(overview)
    if overview.unit != "step" and not overview.of_convergence:
        rule += f" Time is counted in {overview.unit}s."
    paragraphs = [Paragraph(rule, f"{formatting.capital(overview.terms.time)}.")]
    text = (
        f"A run that ends before it has {learned} is censored: it counts for as long as it was "
        f"watched. A run that diverges first is taken never to {learn}. Medians, quartiles and the "
        f"share {learned} are product-limit estimates (Kaplan and Meier 1958), with the "
        "limits of the beta product (Fay et al. 2013), widened for the gap between records."
        f" Intervals are {level} unless so few runs allow "
        "only a lower level, which is then stated. Bands hold point by point."
    )
    if overview.if_never:
        text += (
            f" A run that was stopped before other seeds of its condition {learned} is taken in "
            f"the medians and shares never to {learn}."
        )
    if overview.replicated:
        paragraphs.append(Paragraph(text, "Summaries."))
    if overview.main_effects and overview.learned.any():
        paragraphs.append(Paragraph(_comparisons(overview), "Comparisons."))
    if overview.regression:
        paragraphs.append(Paragraph(_regression(overview), "Regression."))
    if overview.training:
        text = (
            f"The curve of {overview.training.attrs['metric']} is timed by the same rule. The "
            f"delay runs from then to the time of {overview.metric}, and is censored with it."
        )
        paragraphs.append(Paragraph(text, "Delay."))
    if overview.precursors:
        paragraphs.append(Paragraph(_PRECURSORS, "Precursors."))
    return paragraphs


def _comparisons(overview: Overview) -> str:
    alpha = f"{1 - overview.confidence_level:.3g}"
    sentences = [
        "The speed-up is the factor by which one condition's times must be stretched for a test to "
        "find them no different from the baseline's: from 8 runs a condition a studentised rank "
        "test (Gehan 1965; Brunner and Munzel 2000), and with fewer a t test on log times (Welch "
        "1947), both allowing for unequal spreads.",
        "Runs with the same seed are paired."
        if seeds_pair(overview.times)
        else "The seeds have no labels, so runs are not paired.",
    ]
    if (overview.times["critical_time"] == float("inf")).any():
        sentences.append(
            "Runs that diverged, or that waited long after the others had learned, count in the "
            "share that learns (Fisher's exact test, by mid-p, at a common horizon) and not in the "
            "speed-up. Where both are tested, the smaller p-value is doubled."
        )
    if overview.effects:
        sentences.append(
            "A main effect compares runs within each combination of the other settings, and takes "
            "a weighted mean of those comparisons."
        )
    if "final_level" in overview.times:
        sentences.append("Where the earlier condition ends materially worse, there is no speed-up.")
    if overview.among_learners:
        sentences.append(
            "Conditions that do better than a baseline which gives no speed-up are also compared "
            "among themselves, with their p-values doubled."
        )
    if overview.contenders:
        sentences.append(
            "A condition could be the fastest unless another beats it in a one-sided test, at "
            f"{alpha} over the number of other conditions (Gupta 1965)."
        )
    sentences.append(
        f"A verdict needs a p-value of at most {alpha}, adjusted over its table and over the "
        "settings compared (Holm 1979). "
        "The intervals are not adjusted, and an open comparison does not show that two conditions "
        "are alike."
    )
    return " ".join(sentences)


def _regression(overview: Overview) -> str:
    text = (
        f"Log time is fitted to {overview.regression.attrs['formula']} by maximum likelihood, as "
        "log-normal and known only to lie between two records, or after the end of a run. "
        "Intervals allow for unequal spreads (MacKinnon and White 1985), and p-values for the "
        "number of terms (Holm 1979); they are doubled where the levels are tested too."
    )
    if overview.splits:
        text += (
            " To see whether a setting decides if runs learn, or how far they get, the trials "
            "above its median are compared with the others. If k trials do not learn, the k lowest "
            "or highest values may be set apart in its place, and the p-value allows for that."
        )
    return text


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
    sentences = [
        f"Each run's curve of {metric} is smoothed by a monotone fit, in which a transition is a "
        f"stretch where it {way} faster after a plateau, by far more than its noise. The critical "
        f"time is the first record that is {attrs['rule']}, between the levels just before and "
        "just after. A change at start-up, a spike and a slow drift do not count.",
        "The seeds of a condition are timed at the same stage, and a run that stops at an earlier "
        "one has stalled, and counts as not learned.",
    ]
    if "min_change" in attrs:
        sentences.append(
            f"A transition must cover {attrs['min_change']:.0%} of the distance to the best value."
        )
    return " ".join(sentences)
