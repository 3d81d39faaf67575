"""The simulated studies, whose truth is known."""

import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy import special

import plateaux as plx

SPEEDUP, EXPONENT, CORRELATION, GRID = 1.7, -1.8, 0.8, 0.4

# Each shape turns standard normal scores into times, with a median near 1.
SHAPES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "log-normal": lambda z: np.exp(0.4 * z),
    "skewed": lambda z: np.exp(1.2 * z),
    "two-humped": lambda z: np.exp(0.3 * z + 2 * special.expit(20 * (z - 0.4))),
    "tied": lambda z: np.exp(0.4 * z),  # and recorded on the grid
}
VERY_SKEWED = "very skewed"  # log-normal with σ = 1.5, only for `estimate`
CENSORING = ("0%", "30%", "70%", "100%", "uneven", "diverged", "both")
DIVERGING = ("diverged", "both")
PAIRING = ("paired", "unpaired", "partly shared")
SCORES = special.ndtri((np.arange(200_000) + 0.5) / 200_000)  # stands for the population


class Cell(NamedTuple):
    n: int
    shape: str
    censoring: str = "0%"
    pairing: str = "paired"
    spreads: str = "equal"

    @property
    def grid(self) -> float:
        return GRID if self.shape == "tied" else 0.0

    @property
    def unseen(self) -> float:
        """The share of runs that a sample of this size can miss altogether, one time in 20."""
        return 1 - 0.05 ** (1 / self.n)


def draw(cell: Cell, stretch: Any, repetitions: int, rng: np.random.Generator) -> xr.Dataset:
    """Simulate studies with one level for each `stretch` of the times."""
    size = (repetitions, len(stretch), cell.n)
    shared = CORRELATION * (cell.pairing != "unpaired")
    z = rng.normal(size=(repetitions, 1, cell.n)) * shared**0.5
    shape = SHAPES[cell.shape]
    if cell.pairing == "opposed":
        z = z * np.c_[(-1.0) ** np.arange(len(stretch))]
    z = z + rng.normal(size=size) * (1 - shared) ** 0.5
    if cell.spreads != "equal":  # from half the usual spread at the first level to 1.5 times it
        z *= np.c_[np.linspace(0.5, 1.5, len(stretch))]
    true = shape(z) * np.c_[stretch]
    if cell.censoring in ("uneven", "both"):  # a horizon for each run, longer at later levels
        end = shape(rng.normal(0.3 + 0.4 * np.c_[: len(stretch)], size=size))
    elif cell.censoring == "never":
        end = np.full(size, 100 * max(stretch))
        true[rng.random(size) < np.c_[np.linspace(0.05, 0.3, len(stretch))]] = np.inf
    else:
        last = {"0%": 3.5, "70%": -0.524, "100%": -4}.get(cell.censoring, 0.524)
        end = np.full(size, shape(np.array(last)) * (max(stretch) if last > 3 else 1))
    if step := cell.grid:
        true, end = np.ceil(true / step) * step, np.maximum(np.round(end / step), 1) * step
    diverged = (cell.censoring in DIVERGING) & (rng.random(size) < 0.2)
    true = np.where((true <= end) & ~diverged, true, np.inf)
    if cell.pairing == "partly shared":
        true[:, ::2, : cell.n // 4] = true[:, 1::2, cell.n - cell.n // 4 :] = np.nan
    if cell.spreads == "wider and fewer":
        true[:, len(stretch) // 2 :, max(cell.n // 3, 3) :] = np.nan
    labels = {} if cell.pairing == "unpaired" else {"seed": np.arange(cell.n)}
    true_times = xr.DataArray(true, labels, ("repetition", "level", "seed"))
    times = plx.event_times(true_times, resolution=step, last_time=end)
    return times.assign(status=times["status"].where(~diverged | np.isnan(true), "diverged"))


def values(shape: str, z: np.ndarray) -> np.ndarray:
    """Turn scores into plain values, which may also be normal."""
    if shape == VERY_SKEWED:
        return np.exp(1.5 * z)
    found = z if shape == "normal" else SHAPES[shape](z)
    return np.ceil(found / GRID) if shape == "tied" else found


def generator(*key: Any) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(repr(key).encode()))
