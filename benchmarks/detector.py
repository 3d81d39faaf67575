"""Accuracy of `critical_time` on synthetic curves, and its speed beside ruptures."""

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


def growth() -> list[list[str]]:
    """Time one run at three lengths."""
    work = {}
    for records in (100_000, 1_000_000, 10_000_000):
        families = Families(np.linspace(1, HORIZON, records), "up to 10%, independent", 1, seed=0)
        curve = families.logged(families.transitions()[0])
        work[f"{records:,}"] = partial(plx.critical_time, curve)
    times = race(work)
    return [[name, f"{x:.3f}", f"{x / times['100,000']:.1f}"] for name, x in times.items()]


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
    print_table(["256 curves of 2,000 points", "Seconds", "Relative time"], speed())
    print_table(["Records of one run", "Seconds", "Relative time"], growth())


if __name__ == "__main__":
    main()
