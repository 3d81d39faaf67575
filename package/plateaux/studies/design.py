"""What to run for the two papers. Settings that are not named here are the papers' own."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from plateaux.simulation.simulate import SIMULATIONS

SEEDS, XOR_SEEDS = 256, 1000
RATE = 0.05  # The first paper's learning rate,
WINDOW = 500  # and its window.
DECADE = (160, 1600)  # A tenfold range of windows with the paper's in its middle.
TWO_DECADES = (50, 5000)
RECORD_INTERVALS = (500, 100, 20)  # The paper does not say how often it looked for the peak.
SCALES = (0.3, 1.0, 3.0, 4.0)  # The second paper gives no scale for the initial weights;
SCALE = 1.0  # this is the one that its claims are judged at.
DECAY, EPOCHS_TO_MINIMUM = 1e-4, 300_000  # enough to bring most of its largest networks to rest
FURTHER_EPOCHS = 100_000
RATES = {f"rate_{RATE * 2.0**power:g}": RATE * 2.0**power for power in range(-4, 3)}

_PAST_THE_FALL = 0.002  # A twentieth of the plateau: runs that are only timed can end here.


def _at_rate(rate: float) -> dict[str, Any]:
    """Stretch the records and the horizon as the time to learn stretches."""
    every = round(1000 * RATE / rate)
    return {
        "r": 1.999,
        "input_type": ["tent", "shuffled"],
        "learning_rate": [rate],
        "steps": 1000 * every,
        "record_every": every,
        "window": None,
        "stop_below": _PAST_THE_FALL,
    }


_TENT_MAP: dict[str, dict[str, Any]] = {
    "plateau": {"r": 1.9, "steps": 60_000, "record": ["weights", "input"]},
    "geometry": {
        "r": 1.99,
        "steps": 120_000,
        "window": sorted([10, 20, 100, WINDOW, 1000, 2500, 10_000, *DECADE, *TWO_DECADES]),
        "record": ["weights", "direction_cosine"],
    },
    "layers": {"r": 1.99, "steps": 120_000, "weight_group": ["layer1", "layer2", "layer3"]},
    "random_input": {
        "r": 1.99,
        "input_type": "uniform",
        "steps": 1_000_000,
        "window": sorted([WINDOW, *DECADE]),
        "record": ["input", "direction_cosine"],
        "weights_every": 10_000,
    },
    "order": {
        "r": [1.9, 1.99, 1.999],
        "input_type": ["tent", "shuffled", "reversed", "uniform"],
        "steps": 1_200_000,
        "record_every": 1000,
        "window": None,
        "stop_below": _PAST_THE_FALL,
    },
    "cosines": {
        "r": 1.999,
        "input_type": ["tent", "uniform"],
        "steps": 1_200_000,
        "record_every": 1000,
        "record": ["direction_cosine"],
        "stop_below": _PAST_THE_FALL / 4,
    },
    **{name: _at_rate(rate) for name, rate in RATES.items()},
}
# These have many records, so they get a quarter of the seeds.
_DENSE: dict[str, dict[str, Any]] = {
    "dense_records": {
        "r": 1.99,
        "steps": 120_000,
        "window": sorted([WINDOW, *DECADE, *TWO_DECADES]),
        "record_every": min(RECORD_INTERVALS),
    },
    "inputs": {
        "r": [1.999, 2.0],
        "input_type": ["tent", "uniform"],
        "steps": 2048,
        "record_every": 1,
        "window": None,
        "record": ["input"],
    },
}
_SIZES = list(range(2, 11))
_XOR = {"hidden_size": _SIZES, "init_scale": list(SCALES), "record_every": 20_000}
_XOR_PAST_CRITERION: dict[str, dict[str, Any]] = {
    "xor_further": {"hidden_size": _SIZES[0], "steps": FURTHER_EPOCHS},
    "xor_minima": {"hidden_size": _SIZES[-1], "steps": EPOCHS_TO_MINIMUM, "weight_decay": DECAY},
}


def simulations(seeds: int) -> dict[str, tuple[str, dict[str, Any]]]:
    """Return each file's name, and the simulation and arguments that make it."""
    plan = {name: ("simulate", given | {"seeds": seeds}) for name, given in _TENT_MAP.items()}
    for name, given in _DENSE.items():
        plan[name] = "simulate", given | {"seeds": math.ceil(seeds / 4)}
    in_proportion = math.ceil(seeds * XOR_SEEDS / SEEDS)
    plan["xor"] = "simulate_patterns", {"patterns": "xor", "seeds": in_proportion, **_XOR}
    for name, given in _XOR_PAST_CRITERION.items():
        unstopped = {"stop_below": None, "record_every": given["steps"]}
        plan[name] = "simulate_patterns", {"patterns": "xor", "seeds": seeds, **given, **unstopped}
    return plan


def run_all(directory: Path, seeds: int, **execution: Any) -> Iterator[tuple[str, xr.Dataset]]:
    """Finish each simulation in turn as a file in `directory`, and yield its name and runs."""
    for name, (simulation, arguments) in simulations(seeds).items():
        runs = SIMULATIONS[simulation](**arguments, **execution, output=directory / f"{name}.nc")
        single = [dim for dim, size in runs.sizes.items() if size == 1]
        yield name, runs.squeeze([dim for dim in single if dim not in ("seed", "window")])
