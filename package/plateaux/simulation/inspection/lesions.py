"""The loss of trained networks after damage."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import xarray as xr

from plateaux.kernels import randomness
from plateaux.simulation.inspection.networks import Networks, measure, weights_at
from plateaux.simulation.settings import checks
from plateaux.simulation.settings.network import MOST_UNITS, parameter_labels
from plateaux.validate import type_checked
from plateaux.variables import labelled


@type_checked
def lesion(
    runs: xr.Dataset,
    units: Any = None,
    *,
    fraction: Any = None,
    repeats: int = 20,
    rng: int = 0,
    time: Any = None,
) -> xr.Dataset:
    """Damage each trained network, and return its `intact_loss` and `lesion_loss`.

    By default each hidden unit is removed in turn, along the dimension `lesion`; a network that
    lacks the unit gives NaN. The loss is that of training, on the examples of `hessian`.

    Parameters
    ----------
    runs
        The result of a simulation.
    units
        Remove just these units, together: positions in the first hidden layer, or labels such as
        ``"L2[001]"``. A removed unit sends nothing on.
    fraction
        Cut this share of the connections at random instead, rounded to whole connections. Biases
        stay. A list gives a dimension, and a larger share cuts what a smaller one does, and more.
    repeats, rng
        How many random lesions each network gets, and their seed. With the run's own seed, it
        decides which connections go.
    time
        None for the final weights, ``"all"`` for every recorded time, or one or more such times.

    Returns
    -------
    xarray.Dataset
        ``intact_loss`` over the dimensions of the runs, and ``lesion_loss`` over those, any
        ``fraction``, and ``lesion``. A diverged run gives NaN.

    Examples
    --------
    >>> from plateaux import lesion, simulate_patterns
    >>> damage = lesion(simulate_patterns("xor", seeds=4, hidden_size=3))
    >>> damage["lesion"].values.tolist()
    ['L1[000]', 'L1[001]', 'L1[002]']
    """
    weights = weights_at(runs, time)
    if units is not None and fraction is not None:
        raise ValueError("Give either units or fraction; a lesion is of one kind.")
    if fraction is None:
        coords, cuts = _unit_lesions(weights["parameter"].values, units)
    else:
        coords, cuts = _random_lesions(fraction, repeats, rng)
    shape = tuple(map(len, coords.values()))

    def damage(networks: Networks) -> dict[str, np.ndarray]:
        losses = np.full((len(networks.weights), *shape), np.nan)
        for index in np.ndindex(shape):
            if (cut := cuts(networks, *index)) is not None:
                losses[:, *index] = networks.loss(np.where(cut, 0, networks.weights))
        return {"intact_loss": networks.loss(networks.weights), "lesion_loss": losses}

    layout = {"intact_loss": {}, "lesion_loss": dict(zip(coords, shape, strict=True))}
    result = measure(runs, weights, damage, layout).assign_coords(coords)
    if fraction is not None and not checks.is_list(fraction):
        result = result.squeeze("fraction")
    return labelled(result).assign_attrs(source="lesion")


Lesions = tuple[dict[str, Any], Callable[..., np.ndarray | None]]  # labels; the weights each cuts


def _senders(labels: np.ndarray) -> np.ndarray:
    """Return the unit that each parameter's connection comes from, "L0" being the input."""
    matches = (re.fullmatch(r"L(\d)\.W\[\d+,(\d+)\]", label) for label in labels)
    return np.array([f"L{int(m[1]) - 1}[{m[2]}]" if m else "" for m in matches])


def _unit_lesions(labels: np.ndarray, units: Any) -> Lesions:
    senders = _senders(labels)
    hidden = [str(unit) for unit in np.unique(senders) if unit and not unit.startswith("L0")]

    def known(name: str, unit: Any) -> str:
        if isinstance(unit, str):
            label = unit.upper()
        else:
            label = f"L1[{checks.whole(0, MOST_UNITS)(name, unit):03}]"
        if label not in hidden:
            raise ValueError(
                f"There is no unit {unit!r}; they run from {hidden[0]} to {hidden[-1]}."
            )
        return label

    sets = [(unit,) for unit in hidden] if units is None else [checks.values("units", units, known)]

    def cuts(networks: Networks, number: int) -> np.ndarray | None:
        own = senders[networks.columns]
        return np.isin(own, sets[number]) if np.isin(sets[number], own).all() else None

    return {"lesion": ["+".join(removed) for removed in sets]}, cuts


def _random_lesions(fraction: Any, repeats: int, rng: int) -> Lesions:
    shares = checks.values("fraction", fraction, checks.real("in [0, 1]", lambda f: 0 <= f <= 1))
    repeats, rng = checks.whole(1, 100_000)("repeats", repeats), checks.whole(0, 2**63)("rng", rng)

    def cuts(networks: Networks, share: int, repeat: int) -> np.ndarray:
        links = np.flatnonzero(np.char.find(parameter_labels(networks.architecture), ".W") > 0)
        keys = randomness.stream_keys(networks.seeds, randomness.Purpose.LESION)
        keys = randomness.words(randomness.words(keys, rng), repeat)
        cut = np.zeros(networks.weights.shape, bool)
        count = int(shares[share] * len(links) + 0.5)
        cut[:, links] = randomness.permutations(keys, len(links)) < count
        return cut

    return {"fraction": list(shares), "lesion": np.arange(repeats)}, cuts
