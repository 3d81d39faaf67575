"""The page of the reproduction: a picture and the tally first, then claims, figures and methods."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import xarray as xr

from plateaux.analysis.geometry.curvature import STATIONARY_WITHIN
from plateaux.analysis.statistics.survival import summarize
from plateaux.analysis.wording import describe, describe_share, describe_time
from plateaux.report.document import (
    Block,
    Code,
    Document,
    Findings,
    Paragraph,
    Section,
    Table,
    Verdict,
)
from plateaux.studies import design, figures
from plateaux.studies import verdicts as v
from plateaux.studies.evidence import Evidence
from plateaux.studies.findings import findings, tally
from plateaux.studies.hessian_claims import TOLERANCE
from plateaux.studies.order_claims import speedup
from plateaux.studies.verdicts import Claim, Variation

_VERDICTS = {
    v.SUPPORTED: Verdict(v.SUPPORTED, "yes"),
    v.NOT_SUPPORTED: Verdict(v.NOT_SUPPORTED, "no"),
    v.INCONCLUSIVE: Verdict(v.INCONCLUSIVE, "open"),
}
_MOST_CHECKS = 3
_SETTINGS = (
    "Figures 1 and 2 are at r = 1.9, Figures 8 and 9 and the learning rate at r = 1.999, and the "
    "rest at r = 1.99. The paper’s remark that other series behave alike is not judged here."
)
_SIZES = (
    "Sizes run from 2 to 10 hidden units. The paper’s advice of 3 to 5 data values a parameter "
    "cannot be tested on XOR."
)
_OURS = (
    "Neither paper states these. They are what the second paper’s test would need in order to "
    "protect lesion experiments. The minima have a weight decay of "
    f"{design.DECAY:g} and {design.EPOCHS_TO_MINIMUM:,} epochs; further training is "
    f"{design.FURTHER_EPOCHS:,} epochs in all."
)
_SOURCES = Paragraph(
    "Tsuyoshi Hondou (本堂 毅), 「ニューラルネットワークの学習過程の定量的理解」 (A quantitative "
    "understanding of the learning process of neural networks), and Shinichi Asakawa (浅川伸一), "
    "「ヘシアン行列を用いた階層型ニューラルネットワークの評価」 (Evaluating layered neural "
    "networks with the Hessian matrix). Their years and venues are not known to us. Their figures "
    "were not available, so the claims come from a summary of their text, and every figure here is "
    "ours.",
    "The papers.",
)

_METHODS = [
    Paragraph(
        "Hondou trains a 1-3-3-1 tanh network online on the tent map r·min(x, 1 − x), with a "
        "learning rate of 0.05, initial weights within ±0.05 and one threshold a layer.",
        "The first paper.",
    ),
    Paragraph(
        "Asakawa trains 2-n-1 networks on XOR. He gives no training settings, so these are ours: "
        "logistic units, initial weights within ±1, one update an epoch at a rate of 0.5, until "
        f"the mean loss is below 0.005 or for 20,000 epochs. Negative means below −{TOLERANCE:g} "
        "times the largest eigenvalue. A run has a gradient if a Newton step would move its "
        f"weights by over {STATIONARY_WITHIN:.1%} of their length.",
        "The second paper.",
    ),
    Paragraph(
        "A claim is supported if the 95% interval of each of its effects lies where its rule says, "
        "and not supported if one lies wholly elsewhere. Otherwise, and with fewer than "
        f"{v.FEWEST_RUNS} runs, it is inconclusive. The papers give no margins, so we read their "
        f"words alike in every claim: “much” is a factor of {v.MUCH:g}, “hardly” at most "
        f"{v.ALIKE:g}, “little” and “most” are {v.LITTLE:.0%} and {v.MOST:.0%}, “none” and “all” "
        f"{v.NONE:.0%} and {v.ALL:.0%}.",
        "Verdicts.",
    ),
    Paragraph(
        "The critical time is found in each run, from its loss alone. Its transition is as wide as "
        "the fall from 10% to 90%. “On the plateau” is the mean over the middle half of the wait, "
        "and “at the critical time” the mean within 500 steps of it. Coherence is net "
        "displacement over path length in a window of T steps, and α the cosine between one step "
        "and the drift over the 200 steps around it. The participation ratio (Σλ)² / Σλ² counts "
        "the directions in which 500 single steps spread.",
        "Measures.",
    ),
    Paragraph(
        "Ratios are taken within each run, and their median is given, over the runs that learned. "
        "Times and speed-ups count the other runs too, and pair runs by seed. A share of a "
        "speed-up is that of its logarithm. Where an effect joins two estimates, its interval "
        "joins their 97.5% intervals. Bands are pointwise, and often thinner than their lines.",
        "Effects.",
    ),
]


def document(evidence: Evidence, command: str) -> Document:
    claims: list[Block] = [
        _SOURCES,
        claim_table("Hondou: learning the tent map", evidence.first_paper, _SETTINGS),
        claim_table("Asakawa: the Hessian test on XOR", evidence.second_paper, _SIZES),
    ]
    plateau, geometry = evidence.plateau, evidence.geometry
    transition: list[Block] = [
        figures.loss(plateau),
        figures.learned_map(plateau, evidence.maps),
        figures.weights(geometry),
        figures.step_size(geometry),
        figures.coherence_peak(geometry),
        figures.coherence(geometry),
        figures.direction_cosine(geometry, evidence.dimensions),
    ]
    order: list[Block] = [
        figures.order(evidence),
        _speeds(evidence.order),
        figures.cosines_by_input(evidence.cosines),
        figures.learning_rate(evidence.rates),
    ]
    xor: list[Block] = [
        figures.convergence(evidence.xor, evidence.curvature),
        figures.hessian_tests(evidence.curvature),
        figures.initial_scale(evidence.curvature_by_scale),
    ]
    uniform = claim_table("Figures 1 to 7 with uniform input, at r = 1.99", evidence.random_input)
    ours = claim_table("What the Hessian test would need", evidence.our_questions, _OURS)
    seeds, xor_seeds = evidence.order.sizes["seed"], evidence.xor.sizes["seed"]
    return Document(
        "Two papers on learning, reproduced",
        [
            Section("What the papers state", claims),
            Section("Settings that we chose", [_varied(one) for one in evidence.variations]),
            Section("Beyond the papers", [ours]),
            Section("Hondou: the transition", transition),
            Section("Hondou: the order of the input", order),
            Section("Asakawa: the Hessian", xor),
            Section("Further findings", [Findings(findings(evidence)), uniform], folded=True),
            Section("Methods", [*_METHODS, _files(evidence), Code(command, "sh")], folded=True),
        ],
        f"Seeds in each condition: {seeds:,} for the first paper and {xor_seeds:,} for the second.",
        lead=[figures.opening(evidence), Findings(tally(evidence))],
    )


def claim_table(title: str, claims: Sequence[Claim], note: str = "") -> Table:
    rows = [row for claim in claims for row in _rows(claim)]
    # An unbroken heading keeps the column wide enough for an interval.
    effect = "effect size and interval".replace(" ", "\N{NO-BREAK SPACE}")
    return Table(title, ["claim", "verdict", "measure", effect, "rule"], rows, note)


def _rows(claim: Claim) -> list[list[str | Verdict]]:
    """Give each check a row; of many checks, only the one that is nearest to failing."""
    checks = claim.checks
    if len(checks) > _MOST_CHECKS:
        worst = min(checks, key=lambda check: check.room)
        checks = [replace(worst, name=f"the tightest of {len(checks)} checks: {worst.name}")]
    rows: list[list[str | Verdict]] = [["", "", c.name, c.size(), c.rule] for c in checks]
    rows[0][:2] = _labelled(claim), _VERDICTS[claim.verdict]
    return rows


def _labelled(claim: Claim) -> str:
    source = f"Fig. {claim.figure}: " if claim.figure else ""
    return f"{source}{claim.statement} ({claim.case})" if claim.case else source + claim.statement


def _varied(variation: Variation) -> Table:
    """Give each check a row, and each value of the setting a column."""
    rows: list[list[str | Verdict]] = []
    for claims in zip(*variation.claims.values(), strict=True):
        label = _labelled(claims[0])
        for checks in zip(*(claim.checks for claim in claims), strict=True):
            cells = [Verdict(c.size(interval=False), _VERDICTS[c.verdict].tone) for c in checks]
            rows.append([label, checks[0].name, checks[0].rule, *cells])
            label = ""
    header = ["claim", "measure", "rule", *variation.claims]
    return Table(f"The verdicts against {variation.setting}", header, rows, variation.note)


def _speeds(order: xr.Dataset) -> Table:
    summary, rows = summarize(order), []
    for r in order["r"].values.tolist():
        for name in order["input_type"].values.tolist():
            cell = summary.sel(r=r, input_type=name)
            gain = "–" if name == "tent" else describe(speedup(order.sel(r=r), "tent", name))
            learned = describe_share(cell, interval=False)
            rows.append([f"{r:g}", name, learned, describe_time(cell), gain])
    header = ["r", "input", "learned", "median time (steps)", "speed-up of tent over it"]
    return Table("The time to learn under each input", header, rows)


def _files(evidence: Evidence) -> Table:
    rows = []
    for name, one in evidence.times.items():
        count = Counter(one["status"].values.ravel().tolist())
        numbers = [count.total(), count["censored"], count["diverged"]]
        last = float(one["last_time"].max())
        rows.append([f"{name}.nc", *(f"{number:,.0f}" for number in (*numbers, last))])
    header = ["file", "runs", "did not learn", "diverged", "longest run (steps)"]
    note = "The command below makes these files, the few of runs that are not timed, and this page."
    return Table("The runs", header, rows, note)
