"""Experiments on regression, delays and precursors, and on telling one law from another."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from scipy import special

import plateaux as plx
from coverage_study.populations import SCORES, SHAPES, Cell, draw, generator
from coverage_study.scoring import Row, alarms, interval

RATES, SLOPE, FACTOR = np.array([0.7, 1, 1.4, 2.5]), -0.8, 1.3
SIZES = 2.0 ** np.arange(1, 12, 2)
# Median times at each of SIZES, and the form that `scaling` should name.
LAWS = {
    "a power": (SIZES**0.3, "power"),
    "a logarithm": (np.log(SIZES), "logarithm"),
    "an optimum": (np.exp(0.12 * np.log(SIZES / 32) ** 2), "optimum"),
}


def _regressed(
    name: str, cell: Cell, times: xr.Dataset, formula: str, truths: list[float]
) -> Iterator[Row]:
    fit = plx.regress(times, formula)
    for index, truth in enumerate(truths, 1):
        yield interval(f"coefficient, {name}", fit.isel(term=index), "coefficient", truth)
    # Where the share that never learns varies, a formula for time does miss something.
    if cell.censoring != "never" and len(truths) > 1:
        yield alarms(f"lack_of_fit_p_value, {name}", fit["lack_of_fit_p_value"])


def grids(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    rate, second = np.tile(RATES, 2), np.repeat([False, True], len(RATES))
    stretch = rate**SLOPE / FACTOR**second
    times = draw(cell, stretch / np.median(stretch), repetitions, rng)
    times = times.assign_coords(rate=("level", rate), second=("level", second))
    yield from _regressed("grid", cell, times, "log(rate) + second", [SLOPE, -np.log(FACTOR)])


def two_groups(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    times = draw(cell, [1, 1 / FACTOR], repetitions, rng).assign_coords(level=["a", "b"])
    yield from _regressed("two groups", cell, times, "level", [-np.log(FACTOR)])


def searches(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """A random search of one run a condition, with as many runs as a grid of 8 has."""
    rate, width = np.exp(generator(cell.n).uniform(-0.8, 0.8, (2, 8 * cell.n)))
    rate.sort()
    times = draw(cell._replace(n=1), rate**SLOPE * width**0.3, repetitions, rng)
    times = times.assign_coords(rate=("level", rate), width=("level", width))
    yield from _regressed("random search", cell, times, "log(rate) + log(width)", [SLOPE, 0.3])


def laws(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    for name, (stretch, form) in LAWS.items():
        fit = plx.scaling(draw(cell, stretch, repetitions, rng).assign_coords(level=SIZES), "level")
        yield {"name": f"{name}: named", "named": np.mean(fit["form"].values == form)}
        if form != "power":
            rejected = np.mean(fit["lack_of_fit_p_value"].values <= 0.05)
            yield {"name": f"{name}: power law rejected at 5%", "named": rejected}
    window = draw(cell, [1, 1, 1], repetitions, rng)["critical_time"].drop_vars("last_time")
    window = window.assign_coords(level=SIZES[:3]).where(
        lambda time: time.level == SIZES[1], np.inf
    )
    fit = plx.scaling(plx.event_times(window, last_time=100), "level")
    yield {"name": "a window: no exponent", "named": np.mean(np.isnan(fit["exponent"].values))}


def delays(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """The second event comes first in a fifth of runs, and the horizon may cut off either."""
    shape, size = SHAPES[cell.shape], (repetitions, cell.n)
    lead = shape(special.ndtri(0.2))
    first = lead + rng.lognormal(0, 0.3, size)
    second = first + shape(rng.normal(size=size)) - lead
    end = {"0%": 1e3, "30%": 1 + shape(np.array(0.524))}[cell.censoring]
    events = []
    for time in (first, second):
        if cell.grid:
            time, end = np.ceil(time / cell.grid) * cell.grid, round(end / cell.grid) * cell.grid
        seen = xr.DataArray(np.where(time <= end, time, np.inf), dims=("repetition", "seed"))
        events.append(plx.event_times(seen, resolution=cell.grid, last_time=end))
    gap, median = plx.delay(*events), shape(np.array(0)) - lead
    summary = plx.summarize(gap, statistics="median_time")
    yield interval("median delay", summary, "median_time", median, floor=2 * cell.grid)
    negative = np.mean(shape(SCORES) < lead)
    yield interval(
        "share of negative delays", plx.survival(gap, at=0), "fraction_learned", negative
    )


def between_records(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """Records at each doubling of time, read halfway between two of them."""
    true = draw(cell, [1], repetitions, rng)["critical_time"]
    seen = 2 ** np.ceil(np.log2(true))
    curve = plx.survival(plx.event_times(seen, resolution=seen / 2), at=1.5)
    share = np.mean(SHAPES[cell.shape](SCORES) <= 1.5)
    yield interval("fraction_learned, between records", curve, "fraction_learned", share, floor=0.5)


def foretelling(cell: Cell, repetitions: int, rng: np.random.Generator) -> Iterator[Row]:
    """A measure that correlates by 0.7 with the rank of the time, and three random walks."""

    def study(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, float]:
        z, shape = rng.normal(size=size), SHAPES[cell.shape]
        end = float(shape(np.array({"0%": 9, "30%": 0.524}[cell.censoring])))
        time = np.ceil(shape(z) / cell.grid) * cell.grid if cell.grid else shape(z)
        return np.where(time <= end, time, np.inf), rng.normal(size=size) * 0.714 - 0.7 * z, end

    time, value, _ = study((2, 10**6))
    ordered = time[0] != time[1]
    truth = np.mean(((time[0] < time[1]) == (value[0] > value[1]))[ordered])
    time, value, end = study((repetitions, cell.n))
    dims = ("repetition", "seed", "time")
    times = plx.event_times(xr.DataArray(time, dims=dims[:2]), None, cell.grid, last_time=end)
    found = plx.precursors(xr.DataArray(value[..., None], {"time": [0]}, dims), times, at=0)
    yield interval("concordance", found, "concordance", truth)
    walks = {name: (dims, rng.normal(size=(*time.shape, 4)).cumsum(-1)) for name in "abc"}
    found = plx.precursors(xr.Dataset(walks, {"time": [0, 0.4, 0.8, 1.2]}), times)
    yield alarms("precursors, p_value", found["p_value"].isel(measure=0, time=0))
    yield alarms("precursors, any of 12", found["adjusted_p_value"].min(["measure", "time"]))
