"""Accuracy of `critical_time` on synthetic curves, its speed beside ruptures, and its growth."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import ruptures
import xarray as xr
from harness import print_table, race
from scipy.signal import lfilter
from scipy.special import erf, expit

import plateaux as plx

RUNS = 1_000
HORIZON = 100_000
GRIDS = {
    "2,000 even": np.linspace(50, HORIZON, 2_000),
    "300 logarithmic": np.geomspace(30, HORIZON, 300),
    "50 even": np.linspace(0, HORIZON, 50),
}
NOISES = {  # the range of its size, as a share of the level, and its correlation between records
    "up to 10%, independent": ((0.0, 0.1), 0.0),
    "up to 10%, correlated": ((0.0, 0.1), 0.9),
    "30%, correlated": ((0.3, 0.3), 0.9),
}
AUTOCORRELATIONS, REWARD_RECORDS = (0.5, 0.9), (20, 100, 500)
LENGTHS = (10**4, 10**5, 10**6, 10**7)
MOST_GROWTH = 13  # of the time, for ten times the records


class Families:
    """Random curves of level 1 on the steps `t`; every parameter is drawn anew for each run."""

    def __init__(self, t: np.ndarray, noise: str, runs: int, seed: int) -> None:
        self.t, (self.size, self.correlation), self.runs = t, NOISES[noise], runs
        self.rng = np.random.default_rng(seed)

    def draw(self, low: float, high: float) -> np.ndarray:
        return self.rng.uniform(low, high, (self.runs, 1))

    def flat(self) -> np.ndarray:
        """A start-up fall of up to tenfold, then nothing."""
        return 1 + self.draw(0, 9) * np.exp(-self.t / (self.draw(0.0005, 0.005) * HORIZON))

    def transitions(self) -> tuple[np.ndarray, np.ndarray]:
        """Flat curves that fall by 60 to 99%, in one of four shapes, and the times of the falls."""
        middle = self.draw(0.1, 0.9) * HORIZON
        x = (self.t - middle) / (self.draw(0.002, 0.04) * middle)
        shapes = [expit(x), (1 + erf(x / 2)) / 2, np.clip(0.5 + x / 4, 0, 1)]
        shapes.append(1 - np.exp(-np.maximum(x + np.log(2), 0)))
        done = np.choose(self.rng.integers(len(shapes), size=(self.runs, 1)), shapes)
        return self.flat() - self.draw(0.6, 0.99) * done, middle[:, 0]

    def exponentials(self) -> np.ndarray:
        floor = self.draw(0, 0.2)
        return floor + (1 - floor) * np.exp(-self.t / (self.draw(0.02, 0.5) * HORIZON))

    def power_laws(self) -> np.ndarray:
        return self.draw(0, 0.1) + (1 + self.t / self.draw(10, 2_000)) ** -self.draw(0.2, 1.5)

    def logged(self, clean: np.ndarray) -> xr.DataArray:
        """Add the noise, and spikes of 2 to 10 times the level to 1% of the records."""
        rho, warm_up = self.correlation, 100
        fresh = self.rng.standard_normal((self.runs, warm_up + len(self.t)))
        noise = lfilter([np.sqrt(1 - rho**2)], [1, -rho], fresh)[:, warm_up:]
        spiked = self.rng.random(clean.shape) < 0.01
        spikes = np.where(spiked, self.rng.uniform(2, 10, clean.shape), 1)
        values = clean * (1 + self.draw(*self.size) * noise) * spikes
        # Each curve is a condition of its own, so that no other seed helps or hinders it.
        return xr.DataArray(values, {"run": np.arange(self.runs), "time": self.t}, name="loss")


def accuracy(families: Families) -> list[float]:
    """Return the share of transitions found on time, and of false finds in the other families."""
    clean, middle = families.transitions()
    times = plx.critical_time(families.logged(clean))
    # Where records lie more than 5% apart, no time can be closer than they are.
    tolerance = np.maximum(0.05 * middle, times["resolution"].values)
    found = (times["status"] == "learned") & (abs(times["critical_time"] - middle) <= tolerance)
    others = families.flat(), families.exponentials(), families.power_laws()
    false = [plx.critical_time(families.logged(curves))["status"] == "learned" for curves in others]
    return [float(share.mean()) for share in (found, *false)]


def speed() -> list[list[str]]:
    families = Families(GRIDS["2,000 even"], "up to 10%, independent", runs=256, seed=0)
    curves = families.logged(families.transitions()[0])
    logs = np.log(curves.values)
    # Two change points: the start-up and the transition. Slow methods get a sample of the curves.
    rivals = {
        "KernelCPD": (32, lambda y: ruptures.KernelCPD("linear").fit_predict(y, n_bkps=2)),
        "Binseg": (32, lambda y: ruptures.Binseg("l2").fit_predict(y, n_bkps=2)),
        "Pelt": (2, lambda y: ruptures.Pelt("l2").fit_predict(y, pen=5)),
    }
    work = {name: lambda n=n, f=f: [f(y) for y in logs[:n]] for name, (n, f) in rivals.items()}
    times = race(work | {"ours": lambda: plx.critical_time(curves)})
    ours = times["ours"]
    rows = [[f"`critical_time`, {ours / curves.size * 1e9:.0f} ns a point", f"{ours:.3f}", "1"]]
    for name, (count, _) in rivals.items():
        whole = times[name] * len(logs) / count
        rows.append(
            [f"ruptures `{name}`, from {count} curves", f"{whole:.1f}", f"{whole / ours:,.0f}"]
        )
    return rows


def flat_rewards(seeds: int) -> list[float]:
    """Return the share of flat rewards that get a time, by autocorrelation and then by length."""
    rng, shares = np.random.default_rng(seeds), []
    for rho in AUTOCORRELATIONS:
        for records in REWARD_RECORDS:
            fresh = rng.standard_normal((RUNS // seeds, seeds, 100 + records))
            values = lfilter([1], [1, -rho], fresh)[..., -records:]
            coords = {"time": np.arange(records)}
            reward = xr.DataArray(values, coords, ("condition", "seed", "time"), name="reward")
            shares.append(float(np.isfinite(plx.critical_time(reward)["critical_time"]).mean()))
    return shares


def event_functions(records: int) -> dict[str, Callable[[], object]]:
    """Return a call of each event function on one noisy run."""
    t = np.linspace(1, HORIZON, records)
    families = Families(t, "up to 10%, independent", runs=1, seed=0)
    loss = families.logged(families.transitions()[0])
    bump = families.logged(0.1 + 0.3 * np.exp(-(((t[None] / HORIZON - 0.6) / 0.05) ** 2)))
    bump = bump.assign_coords(window=t[1] - t[0])
    tokens = loss.cumsum("time").assign_coords(time=t).rename("tokens")
    times, peak = plx.critical_time(loss), plx.peak_time(bump)
    return {
        "`critical_time`": partial(plx.critical_time, loss),
        "with `threshold`": partial(plx.critical_time, loss, 0.5),
        "with `sustained`": partial(plx.critical_time, loss, 0.5, sustained=5),
        "with `clock`": partial(plx.critical_time, loss, clock=tokens),
        "`peak_time`": partial(plx.peak_time, bump),
        "`coherence_peak`": partial(plx.coherence_peak, bump),
        "`align`": partial(plx.align, loss, times),
        "`delay`": partial(plx.delay, peak, times),
    }


def growth() -> Iterator[list[str]]:
    """Time one run at each of the `LENGTHS`, and set each time against the one before."""
    times = [race(event_functions(records), rounds=3) for records in LENGTHS]
    for name in times[0]:
        each = np.array([of_length[name] for of_length in times])
        ratios = each[1:] / each[:-1]
        later = [f"{1e3 * x:.1f} ({ratio:.1f}×)" for x, ratio in zip(each[1:], ratios, strict=True)]
        yield [name, f"{1e3 * each[0]:.1f}", *later, "yes" if ratios.max() <= MOST_GROWTH else "no"]


def main() -> None:
    print_table(
        [
            "Records",
            "Noise",
            "Found on time",
            "False: flat",
            "False: exponential",
            "False: power law",
        ],
        (
            [grid, noise, *(f"{share:.1%}" for share in accuracy(Families(t, noise, RUNS, seed)))]
            for seed, (grid, t) in enumerate(GRIDS.items())
            for noise in NOISES
        ),
    )
    cells = [f"{rho}, {n} records" for rho in AUTOCORRELATIONS for n in REWARD_RECORDS]
    print_table(
        ["Flat rewards that get a time, by autocorrelation", *cells],
        ([f"{n} in a condition", *(f"{x:.1%}" for x in flat_rewards(n))] for n in (1, 5, 50)),
    )
    print_table(["256 curves of 2,000 points", "Seconds", "Relative time"], speed())
    lengths = [f"{records:,} records" for records in LENGTHS]
    print_table(
        ["Milliseconds for one run", *lengths, f"Each step within {MOST_GROWTH}×"], growth()
    )


if __name__ == "__main__":
    main()
