"""How often `compare` and `contenders` give a verdict, rightly or wrongly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

import plateaux as plx
from coverage_study.populations import generator

STUDIES = 2000  # of each design, at the default effort
MOST_FALSE, LEAST_COVERAGE = 0.06, 0.93
CLAIMS = ["faster", "slower", "more_often", "less_often"]

# Each shape turns standard normal scores into log times.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log-normal": lambda z: 0.4 * z,
    "heavy tails": lambda z: 0.3 * special.stdtrit(3, special.ndtr(z)),
    "two humps": lambda z: 0.3 * z + 2 * special.expit(20 * (z - 0.4)),
    "exponential": lambda z: np.log(-special.log_ndtr(-z)),
    "Pareto": lambda z: -0.6 * (special.log_ndtr(-z) + np.log(2)),
}


class Design(NamedTuple):
    """A study whose baseline has a median of 1,000. A pair is (baseline, other levels)."""

    seeds: tuple[int, int]
    speedup: float = 1
    cells: int = 1
    levels: int = 2
    shape: str = "log-normal"
    pairing: float | None = None  # the correlation of labelled seeds; None for plain lists
    spread: tuple[float, float] = (1, 1)
    learners: tuple[float, float] = (1, 1)
    horizon: tuple[float, float] = (1e9, 1e9)
    gap: tuple[float, float] = (0, 0)
    doubling: bool = False  # records at each doubling of time, in place of a gap
    pruned: float = 0  # the slowest share of the other levels' runs, which is stopped early
    drift: float = 1  # the factor between the speed-ups of the first and the last cell


def draw(design: Design, studies: int, rng: np.random.Generator) -> xr.Dataset:
    def by_level(pair: tuple[float, float]) -> np.ndarray:
        return np.array([pair[0], *[pair[1]] * (design.levels - 1)])[:, None]

    size = (studies, design.cells, design.levels, max(design.seeds))
    z, rho = rng.normal(size=size), design.pairing or 0
    z[:, :, 1:] = rho * z[:, :, :1] + np.sqrt(1 - rho**2) * z[:, :, 1:]
    place = np.linspace(-0.5, 0.5, design.cells)[:, None, None] if design.cells > 1 else 0
    factor = by_level((1, design.speedup)) * design.drift ** (place * by_level((0, 1)))
    time = 1000 * 4.0**place * np.exp(by_level(design.spread) * SHAPES[design.shape](z)) / factor
    gap, end = by_level(design.gap), np.broadcast_to(by_level(design.horizon), size)
    time = np.where(gap > 0, np.ceil(time / np.maximum(gap, 1)) * gap, time)
    if design.doubling:
        time = 2 ** np.ceil(np.log2(time))
        gap = time / 2
    end = np.where(special.ndtr(-z) < by_level((0, design.pruned)), 200, end)
    time = np.where((time <= end) & (rng.random(size) < by_level(design.learners)), time, np.inf)
    time = np.where(np.arange(size[-1]) < by_level(design.seeds), time, np.nan)
    labels = {} if design.pairing is None else {"seed": np.arange(size[-1])}
    array = xr.DataArray(time, labels, ("study", "cell", "level", "seed"))
    return plx.event_times(array, resolution=np.broadcast_to(gap, size), last_time=end)


FAR, NEAR = (300_000, 300_000), (3000, 3000)
NO_DIFFERENCE = {
    "3 against 3": Design((3, 3)),
    "3 against 3, labelled": Design((3, 3), pairing=0),
    "3 against 3, pairing 0.9": Design((3, 3), pairing=0.9),
    **{f"3 against 3, {shape}": Design((3, 3), shape=shape) for shape in list(SHAPES)[1:]},
    "3 against 3, logged every half median": Design((3, 3), gap=(500, 500)),
    "3 against 3, half never learn": Design((3, 3), learners=(0.5, 0.5), horizon=FAR),
    "3 seeds, 5 levels": Design((3, 3), levels=5, pairing=0),
    "3 seeds, 5 levels, two humps": Design((3, 3), levels=5, shape="two humps"),
    "3 seeds, pairing −0.8, against the stated assumption": Design((3, 3), pairing=-0.8),
    "4 seeds, pairing −0.8": Design((4, 4), pairing=-0.8),
    "5 seeds, pairing −0.8": Design((5, 5), pairing=-0.8),
    "5 seeds, pairing 0.9, two humps": Design((5, 5), pairing=0.9, shape="two humps"),
    "5 seeds, 30% censored": Design((5, 5), pairing=0, horizon=(1230, 1230)),
    "8 seeds, 10 levels": Design((8, 8), levels=10),
    "12 seeds, pairing −0.8": Design((12, 12), pairing=-0.8),
    **{f"{n} wide runs against {n}": Design((n, n), spread=(1, 3)) for n in (3, 4, 5, 7)},
    "7 against 7": Design((7, 7)),
    "7 seeds, labelled": Design((7, 7), pairing=0),
    "7 seeds, labelled, two humps": Design((7, 7), pairing=0, shape="two humps"),
    "3 wide runs against 12": Design((12, 3), spread=(1, 3)),
    "3 wide runs against 12, labelled": Design((12, 3), spread=(1, 3), pairing=0),
    "5 wide runs against 30": Design((30, 5), spread=(1, 3)),
    "10 wide runs against 40": Design((40, 10), spread=(1, 3)),
    "3 against 30, two humps": Design((30, 3), shape="two humps"),
    "5 against 30, exponential": Design((30, 5), shape="exponential"),
    "30 seeds, logged every 10 and 1,000": Design((30, 30), gap=(10, 1000)),
    "100 seeds, logged every 300 and 500": Design((100, 100), gap=(300, 500)),
    "5 seeds, logged every 10 and 1,000": Design((5, 5), gap=(10, 1000)),
    "100 seeds, logged every half median": Design((100, 100), gap=(500, 500)),
    "5 seeds, logged at each doubling": Design((5, 5), pairing=0, doubling=True),
    "30 seeds, logged at each doubling": Design((30, 30), doubling=True),
    "30 seeds, one side stopped at 900": Design((30, 30), horizon=(1e9, 900)),
    "5 seeds, one side stopped at 900": Design((5, 5), horizon=(1e9, 900)),
    "10 seeds, the slowest 80% pruned": Design((10, 10), pruned=0.8),
    "30 seeds, the slowest 30% pruned": Design((30, 30), pruned=0.3),
    "20 seeds, half never learn": Design((20, 20), learners=(0.5, 0.5), horizon=FAR, pairing=0),
    "4 cells of 3": Design((3, 3), cells=4),
    "4 cells of 3, labelled": Design((3, 3), cells=4, pairing=0),
    "4 cells of 3, pairing −0.8": Design((3, 3), cells=4, pairing=-0.8),
    **{f"4 cells of 3, {one}": Design((3, 3), cells=4, shape=one) for one in list(SHAPES)[1:]},
    "4 cells of 3, 40% never learn": Design((3, 3), cells=4, learners=(0.6, 0.6), horizon=FAR),
    "4 cells of 3 wide runs against 9": Design((9, 3), cells=4, spread=(1, 3)),
    "4 cells of 10": Design((10, 10), cells=4),
    "6 cells of 1": Design((1, 1), cells=6),
}
# Each design with the verdict that is right, and the power that it must have.
DIFFERENCES = {
    "1.5× over 4 cells of 3": (Design((3, 3), 1.5, cells=4), "faster", 0.5),
    "the same, labelled": (Design((3, 3), 1.5, cells=4, pairing=0), "faster", 0.5),
    "1.5× over 4 cells of 5": (Design((5, 5), 1.5, cells=4), "faster", 0.75),
    "1.3× over 4 cells of 10, labelled": (Design((10, 10), 1.3, cells=4, pairing=0), "faster", 0.6),
    "3×, 3 against 3": (Design((3, 3), 3), "faster", 0.55),
    "3×, 3 against 3, labelled": (Design((3, 3), 3, pairing=0), "faster", 0.55),
    "1.3×, 5 seeds, pairing 0.98": (Design((5, 5), 1.3, pairing=0.98), "faster", 0.95),
    "1.3×, 100 seeds, logged every half median": (
        Design((100, 100), 1.3, gap=(500, 500)),
        "faster",
        0.95,
    ),
    "3×, 30 seeds, logged every half median": (Design((30, 30), 3, gap=(500, 500)), "faster", 0.95),
    **{
        f"3×, 100 seeds, logged every half median, {shape}": (
            Design((100, 100), 3, shape=shape, gap=(500, 500)),
            "faster",
            0.95,
        )
        for shape in ("heavy tails", "two humps")
    },
    "2×, 30 seeds, logged at each doubling": (Design((30, 30), 2, doubling=True), "faster", 0.95),
    "4× over 4 cells of 5, two too fast for their records": (
        Design((5, 5), 4, cells=4, gap=(250, 250)),
        "faster",
        0.95,
    ),
    "2× over 6 cells of 5, the slowest beyond the horizon": (
        Design((5, 5), 2, cells=6, pairing=0, horizon=(1500, 1500)),
        "faster",
        0.95,
    ),
    "1.7×, 30 seeds, Pareto, 35% censored": (
        Design((30, 30), 1.7, shape="Pareto", horizon=(1230, 1230)),
        "faster",
        0.9,
    ),
    "1.7×, 12 seeds, 30% censored": (Design((12, 12), 1.7, horizon=(1230, 1230)), "faster", 0.7),
    "1.5×, 30 seeds, 60% censored": (Design((30, 30), 1.5, horizon=(900, 900)), "faster", 0.7),
    "2×, 20 seeds, 30% never learn": (
        Design((20, 20), 2, learners=(0.7, 0.7), horizon=FAR),
        "faster",
        0.85,
    ),
    "15% against 45% of 60 learn, horizon 3,000": (
        Design((60, 60), learners=(0.15, 0.45), horizon=NEAR),
        "more_often",
        0.75,
    ),
    "the same, horizon 300,000": (
        Design((60, 60), learners=(0.15, 0.45), horizon=FAR),
        "more_often",
        0.85,
    ),
    "93% against none learn, over 6 cells of 5": (
        Design((5, 5), cells=6, pairing=0, learners=(0.93, 0), horizon=FAR),
        "less_often",
        0.95,
    ),
    **{
        f"30% against 80% of {n} learn, horizon {end:,}": (
            Design((n, n), learners=(0.3, 0.8), horizon=(end, end)),
            "more_often",
            least,
        )
        for n, least in ((10, 0), (30, 0.8))
        for end in (3000, 2000)
    },
    "30% against 80% of 30 learn, horizon 1,500": (
        Design((30, 30), learners=(0.3, 0.8), horizon=(1500, 1500)),
        "more_often",
        0,
    ),
}
DRIFTS = {
    "4 cells of 3": Design((3, 3), 1.5, cells=4, drift=5),
    "4 cells of 10": Design((10, 10), 1.5, cells=4, drift=2),
}
FIELDS = {
    "6 equal levels, 3 seeds": Design((3, 3), levels=6, pairing=0),
    "6 equal levels, 10 seeds": Design((10, 10), levels=6),
    "one level 2× faster than 5, 10 seeds": Design((10, 10), 0.5, levels=6),
}


def measure(design: Design, studies: int) -> dict[str, Any]:
    """Return the share of studies with each verdict, and the coverage of the intervals."""
    times = draw(design, studies, generator(design))
    result = plx.compare(times, "level", across="cell").isel(level=slice(1, None))
    found: dict[str, Any] = {
        word: float((result["verdict"] == word).any("level").mean()) for word in CLAIMS
    }
    found["any"] = float(result["verdict"].isin(CLAIMS).any("level").mean())
    truths = {"speedup": design.speedup}
    if design.horizon[0] >= FAR[0] and design.horizon[1] >= FAR[0] and not design.pruned:
        truths["fraction_difference"] = design.learners[1] - design.learners[0]
    for name, truth in truths.items():
        lower, upper = result[f"{name}_ci"].transpose("ci_bound", ...)
        found[name] = float(((lower <= truth + 1e-9) & (truth - 1e-9 <= upper)).mean())
    if design.cells > 1 and max(design.seeds) > 1:
        found["heterogeneity"] = float((result["heterogeneity_p_value"] <= 0.05).mean())
    return found


def _is_past_a_limit(found: dict[str, Any]) -> bool:
    false = max(found["false"], found.get("heterogeneity", 0))
    covered = min(found["speedup"], found.get("fraction_difference", 1))
    return false > MOST_FALSE or covered < LEAST_COVERAGE


def judged(design: Design, studies: int, right: str | None = None) -> dict[str, Any]:
    """Measure a design, and measure it for longer if it seems past a limit."""
    for factor in (1, 5):
        found = measure(design, factor * studies)
        found["false"] = found["any"] - (found[right] if right else 0)
        found["past"] = _is_past_a_limit(found)
        if not found["past"]:
            break
    return found


def kept(design: Design, studies: int) -> tuple[float, float]:
    """Return how often the first level, a fastest one, is a contender, and how many are."""
    times = draw(design, studies, generator(design)).isel(cell=0)
    found = plx.contenders(times, "level")["contender"]
    return float(found.isel(level=0).mean()), float(found.sum("level").mean())


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def section(effort: float = 1) -> str:
    """Run every design, and return the results as Markdown."""
    studies = int(STUDIES * effort)
    shown = ("speedup", "fraction_difference", "heterogeneity")
    heads = ["Speed-up covered", "Difference in shares covered", "Heterogeneity found"]

    def percent(found: dict[str, Any], *names: str) -> list[str]:
        return [f"{100 * found[name]:.1f}" if name in found else "" for name in names]

    nulls, powers, past = [], [], []
    for name, design in NO_DIFFERENCE.items():
        found = judged(design, studies)
        nulls.append([name, *percent(found, "false", *shown)])
        if found["past"]:
            past.append(name)
    for name, (design, verdict, least) in DIFFERENCES.items():
        found = judged(design, studies, verdict)
        powers.append([name, f"`{verdict}`", *percent(found, verdict, "false", *shown)])
        if found["past"] or found[verdict] < least:
            past.append(name)
    drifts = [
        [name, f"{design.drift:g}×", *percent(measure(design, studies // 2), "heterogeneity")]
        for name, design in DRIFTS.items()
    ]
    fields = []
    for name, design in FIELDS.items():
        share, size = kept(design, studies // 2)
        fields.append([name, f"{100 * share:.1f}", f"{size:.1f}"])
    return f"""## Verdicts

Each design has {studies:,} studies of log-normal times with σ = 0.4, unless it says otherwise; one
that seems past a limit has five times as many. Seeds are plain lists unless they are labelled or
have a pairing, which is the correlation of their log times. Cells differ fourfold in their times,
and wide runs have σ = 1.2. All figures are in percent.

Past a limit ({MOST_FALSE:.0%} false verdicts, {LEAST_COVERAGE:.0%} coverage, or the power that is
asked of it): {"; ".join(past) or "none"}.
[Comparing conditions](../docs/methods/comparisons.md#limits) gives the causes.

### Where there is no difference

{_table(["Design", "False verdicts", *heads], nulls)}

### Where there is one

{_table(["Design", "Verdict", "Given", "Another given", *heads], powers)}

### Speed-ups that differ between cells

{_table(["Design", "First to last cell", "Heterogeneity found"], drifts)}

### Contenders

{_table(["Design", "Fastest level kept", "Mean number kept"], fields)}
"""
