"""The labels of a joined dataset: which settings vary, and what lies along each dimension."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from plateaux.io.blocks import WITHIN_RUN
from plateaux.io.combining.agreement import Parts, settings_of
from plateaux.variables import Role, with_role

# Coordinates that describe a run, and so never tell two runs apart.
PER_RUN = (*with_role(Role.RUN_FACT, Role.LABEL), "critical_time", "status")


def axes_within_runs(parts: Parts) -> frozenset[Hashable]:
    """Return the dimensions that lie within a run. A user's condition may be called `window`."""
    of_runs, others = set[Hashable](), set[Hashable]()
    for part in parts.values():
        if "last_time" in part.coords:
            of_runs.update(part["last_time"].dims)
            # Such as the `head` of a recorded vector. One from `expand_dims` is in every variable.
            shared = set.intersection(
                *({*array.dims} for array in part.data_vars.values()), {*part.dims}
            )
            others.update(dim for dim, size in part.sizes.items() if size > 1 or dim not in shared)
    recorded = all(part.attrs.get("source") == "Recorder" for part in parts.values())
    return (WITHIN_RUN | (others - {"seed"}) if recorded else WITHIN_RUN) - of_runs


def with_settings_as_coords(parts: Parts) -> dict[str, xr.Dataset]:
    """Give each fixed setting that is a coordinate of another part as a scalar coordinate."""
    coords = {name for part in parts.values() for name in part.coords}
    result = {}
    for source, part in parts.items():
        fixed = {
            name: value
            for name, value in settings_of(part).items()
            if name in coords and name not in part.variables and np.isscalar(value)
        }
        result[source] = part.assign_coords(fixed)
    return result


def joined_dims(parts: Parts) -> list[Hashable]:
    """Return the parts' dimensions, and the scalar coordinates that tell parts apart."""
    dims = list(dict.fromkeys(dim for part in parts.values() for dim in part.dims))
    coords = dict.fromkeys(name for part in parts.values() for name in part.coords)
    differing = []
    for name in coords:
        values = [part.variables[name] for part in parts.values() if name in part.coords]
        if name in PER_RUN or any(value.ndim for value in values):
            continue
        if len(values) < len(parts) or not all(value.equals(values[0]) for value in values):
            differing.append(name)
    inner = axes_within_runs(parts)
    for name in differing:
        if name in inner:
            raise ValueError(
                f"The datasets do not have the same {name!r}; "
                f"give it as a list, as in {name}=[...], so that it is a dimension of each."
            )
    # The settings that make up a `condition` lie along it, and not across it.
    return dims + (["condition"] if "condition" in differing else differing)


def join_labels(
    parts: Parts, dim: Hashable, is_inner: bool
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return all labels along `dim`, and the positions among them of each part's own."""
    own = _of_one_type(
        {source: _labels(part, dim, source, is_inner) for source, part in parts.items()}
    )
    if dim == "transition" and len(set(map(len, own.values()))) > 1:
        # Marking the later ones as missing would leave out the runs that never had them.
        raise ValueError(
            "The datasets have different numbers of transitions; select those that all have, "
            "or combine the runs and then find their transitions."
        )
    indexes = [pd.Index(labels) for labels in own.values()]
    everything = np.concatenate(list(own.values()))
    joined = everything[~pd.Index(everything).duplicated()]
    has_order = joined.dtype.kind in "iuf" or dim in ("parameter", "other_parameter")
    is_new = len(joined) > max(map(len, indexes))
    if not is_new:
        joined = max(own.values(), key=len)
    elif has_order and (is_inner or all(i.is_monotonic_increasing for i in indexes)):
        joined = np.sort(joined)
    index = pd.Index(joined)
    return joined, {s: index.get_indexer(i) for s, i in zip(own, indexes, strict=True)}


def _labels(part: xr.Dataset, dim: Hashable, source: str, is_inner: bool) -> np.ndarray | None:
    if dim not in part.coords:
        if is_inner:
            return np.arange(part.sizes[dim]) if dim in part.dims else None
        raise ValueError(
            f"{source} does not say which {dim!r} its runs have; "
            f"label them with .assign_coords({dim}=...)."
        )
    if part[dim].dims not in ((), (dim,)):
        raise ValueError(
            f"{dim!r} is a dimension of one dataset but lies along {list(part[dim].dims)} in "
            f"{source}; import the logs together, in one call of read_logs."
        )
    labels = np.atleast_1d(part[dim].to_numpy())
    if len(repeats := labels[pd.Index(labels).duplicated()]):
        raise ValueError(f"{source} has {dim}={repeats[0]} twice; drop or relabel one.")
    if dim == "seed" and labels.dtype.kind in "uf" and (np.abs(labels) < 2**63).all():
        return labels.astype(np.int64) if (labels % 1 == 0).all() else labels
    return labels


def _of_one_type(own: Mapping[str, Any]) -> dict[str, Any]:
    """Write all labels as text if some are text and others are not."""
    known = {source: labels for source, labels in own.items() if labels is not None}
    is_text = {pd.api.types.infer_dtype(labels) == "string" for labels in known.values()}
    if len(is_text) > 1:
        return {source: labels.astype(str) for source, labels in known.items()}
    return known
