"""The geometry of any weight trajectory: coherence, direction cosines, principal components."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from plateaux.kernels import trajectory
from plateaux.kernels.compiler import aligned
from plateaux.kernels.formulas import coherence_ratio, rounding_error
from plateaux.kernels.packing import WIDE_SPAN, Packing
from plateaux.pieces import by_pieces
from plateaux.validate import require_dims, type_checked
from plateaux.variables import labelled, on_time

_PACKING = Packing(lanes=1, span=WIDE_SPAN)


@type_checked
def coherence(
    weights: ArrayLike | xr.Dataset, window: float | Sequence[float] = 500
) -> xr.DataArray:
    """Return net displacement over path length, in [0, 1], for the window that ends at each time.

    The path runs straight from one given point to the next, so give the weights after every
    update: sparser points make it look more coherent. `Recorder` follows every update without
    keeping it. A window gives NaN if its start is not one of the times, if it holds NaN, or if
    nothing moves in it.

    Parameters
    ----------
    weights
        An array on `time` and `parameter`, whose other dimensions pass through, or plain rows, one
        for each step. Select along `parameter` for a group of weights.
    window
        The window T in units of `time`, or a list of them, which gives a dimension.

    Examples
    --------
    >>> coherence([[0, 0], [3, 0], [3, 4], [3, 8]], window=2).values.round(3)
    array([  nan,   nan, 0.714, 1.   ])
    """
    weights = _trajectories(weights)
    times, windows = weights["time"].values, _windows(window)
    starts = np.column_stack([_window_starts(times, size) for size in windows])
    ends = np.broadcast_to(np.arange(len(starts))[:, None], starts.shape)
    for size, steps in zip(windows, np.where(starts >= 0, ends - starts, 0).T, strict=True):
        if size > 1 and steps.max() == 1:
            raise ValueError(
                f"The weights are window={size} apart, so every window is one straight line. "
                "Give weights after every update, or take the `coherence` that a simulation or a "
                "Recorder holds, which follows every update."
            )
    pairs = np.stack([np.maximum(starts, 0), ends], axis=-1)
    neighbours = np.maximum(ends[:, :1] - [1, 0], 0)

    def measure(points: np.ndarray) -> np.ndarray:
        path = _sums_between(_distances(points, neighbours), pairs)
        return np.where(starts >= 0, coherence_ratio(_distances(points, pairs), path), np.nan)

    result = _each_run(measure, weights, "coherence", window=windows)
    return result if np.ndim(window) else result.squeeze("window")


@type_checked
def direction_cosine(weights: ArrayLike | xr.Dataset, window: int = 200) -> xr.DataArray:
    """Return the cosine between a single step and the drift of the window around it.

    That is ``α(t) = cos(w(t + 1) − w(t), w(t + T/2) − w(t − T/2))``. Like every windowed measure it
    stands at the window's end, ``t + T/2``, and is NaN until the first window is full.

    Parameters
    ----------
    weights
        As in `coherence`, at evenly spaced times.
    window
        The window T in units of `time`; it must span at least two steps.

    Examples
    --------
    >>> direction_cosine([[0, 0], [3, 0], [3, 4]], window=2).values
    array([nan, nan, 0.8])
    """
    weights = _trajectories(weights)
    if np.ndim(window):
        raise ValueError("direction_cosine takes one window; call it once for each.")
    times, (size,) = weights["time"].values, _windows(window)
    gaps = np.diff(times)
    if not np.allclose(gaps, gaps[:1]):
        raise ValueError("The weights are at uneven times; select evenly spaced ones.")
    start = _window_starts(times, size)[-1]
    span = int(len(times) - 1 - start)
    if start >= 0 and span < 2:
        raise ValueError(f"window={size} spans one step; give at least {2 * size}.")

    def measure(points: np.ndarray) -> np.ndarray:
        cosines = np.full(len(points), np.nan)
        if start >= 0:
            packs = _PACKING.packs(points.shape[1])
            trajectory.cosines(_PACKING, points, packs, len(points), span, cosines)
        return cosines.clip(-1, 1)

    return _each_run(measure, weights, "direction_cosine").assign_attrs(cosine_window=size)


@type_checked
def principal_components(weights: ArrayLike | xr.Dataset, components: int = 3) -> xr.Dataset:
    """Return each run's `position` along its own principal components, and their shares.

    Each component points from the start of the run towards its end. Times with NaN stay NaN.

    Examples
    --------
    >>> line = principal_components([[0, 0], [3, 4], [6, 8]], components=1)
    >>> line["position"].values.ravel().round(6) + 0, line["explained_variance"].values
    (array([-5.,  0.,  5.]), array([1.]))
    """
    weights = _trajectories(weights)
    if not (isinstance(components, int | np.integer) and 1 <= components <= 1000):
        raise ValueError(f"components must be a whole number from 1 to 1,000, not {components!r}.")

    def project(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = points[:, ~np.isnan(points).all(axis=0)]
        known = np.isfinite(points).all(axis=1) & bool(points.size)
        position, share = np.full((len(points), components), np.nan), np.full(components, np.nan)
        if known.any():
            u, s, _ = np.linalg.svd(points[known] - points[known].mean(axis=0), full_matrices=False)
            padding = (0, max(0, components - len(s)))
            scores = np.pad(u * s * np.where(u[-1] < u[0], -1, 1), ((0, 0), padding))
            position[known] = scores[:, :components]
            if s[0]:
                share = np.pad((s / s[0]) ** 2 / np.sum((s / s[0]) ** 2), padding)[:components]
        return position, share

    def on_piece(piece: xr.DataArray) -> xr.Dataset:
        position, share = xr.apply_ufunc(
            project,
            piece.astype(float),
            input_core_dims=[["time", "parameter"]],
            output_core_dims=[["time", "component"], ["component"]],
            vectorize=True,
            keep_attrs=False,
        )
        return xr.Dataset({"position": position, "explained_variance": share})

    result = by_pieces(on_piece, weights, whole=["time", "parameter"])
    return labelled(result.assign_coords(component=np.arange(1, components + 1)))


def _trajectories(weights: Any) -> xr.DataArray:
    """Return `weights` on `parameter` and a rising `time`."""
    if isinstance(weights, xr.Dataset):
        if "weights" not in weights:
            raise ValueError('The runs have no recorded weights; simulate with record=["weights"].')
        weights = weights["weights"]
    if not isinstance(weights, xr.DataArray):
        rows = np.asarray(weights)
        if rows.ndim != 2:
            raise ValueError(
                f"weights has the shape {rows.shape}; give a row for each step, or an xarray "
                "with the dimensions time and parameter."
            )
        weights = xr.DataArray(rows, dims=("time", "parameter"))
    weights = on_time(weights)
    require_dims(weights, "time", "parameter")
    times = weights["time"].values
    if weights.dtype.kind not in "fiu" or times.dtype.kind not in "fiu":
        raise TypeError(f"Weights and times must be numbers, not {weights.dtype} at {times.dtype}.")
    if not (np.diff(np.sort(times)) > 0).all():
        raise ValueError("The weights have a repeated or unknown time; keep one row for each.")
    weights = weights.assign_coords(time=times)
    return weights if (times[1:] > times[:-1]).all() else weights.sortby("time")


def _windows(window: Any) -> np.ndarray:
    windows = np.atleast_1d(window)
    usable = windows.ndim == 1 and windows.size and windows.dtype.kind in "fiu"
    if not (usable and (windows > 0).all() and len(set(windows)) == len(windows)):
        raise ValueError(f"window must be one or more different numbers above 0, not {window!r}.")
    return windows


def _window_starts(times: np.ndarray, window: float) -> np.ndarray:
    """Return the position at which the window that ends at each time starts, or −1."""
    times = times.astype(float)
    slack = 1e-6 * np.diff(times).min(initial=window)
    starts = np.searchsorted(times, times - window - slack)
    starts[np.abs(times[starts] - (times - window)) > slack] = -1
    if starts.max() < 0 and window <= times[-1] - times[0]:
        raise ValueError(
            f"No two times of the weights are window={window} apart; choose a multiple of their "
            f"spacing, such as {times[1] - times[0]:g}."
        )
    return starts


def _each_run(
    measure: Callable[[np.ndarray], np.ndarray], weights: xr.DataArray, name: str, **coords: Any
) -> xr.DataArray:
    def on_run(points: np.ndarray) -> np.ndarray:
        points = points[:, ~np.isnan(points).all(axis=0)]  # A smaller network lacks these.
        padded = aligned(len(points), WIDE_SPAN * max(1, _PACKING.packs(points.shape[1])))
        padded[:, : points.shape[1]] = points
        # A power of two changes no digit, and keeps the squares from overflowing or vanishing.
        largest = np.abs(padded).max(initial=0, where=np.isfinite(padded))
        return measure(np.ldexp(padded, -np.frexp(largest)[1], out=padded))

    def on_piece(piece: xr.DataArray) -> xr.Dataset:
        with np.errstate(invalid="ignore"):
            measured = xr.apply_ufunc(
                on_run,
                piece,
                input_core_dims=[["time", "parameter"]],
                output_core_dims=[["time", *coords]],
                vectorize=True,
                keep_attrs=False,
            )
        return measured.to_dataset(name=name)

    result = by_pieces(on_piece, weights, whole=["time", "parameter"])
    return labelled(result[name].assign_coords(coords))


def _distances(points: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    distances, slots = np.empty(pairs.shape[:-1]), points.shape[1]
    packs = _PACKING.packs(slots)
    trajectory.distances(
        _PACKING, points, slots, np.ones(slots), packs, pairs, distances.size, distances
    )
    return distances


def _sums_between(lengths: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Sum the `lengths` after each pair's first position, up to its second; NaN if one is."""
    unknown = ~np.isfinite(lengths)
    lengths = np.where(unknown, 0, lengths)
    large = np.cumsum(lengths)
    small = np.cumsum(rounding_error(np.append(0, large[:-1]), lengths, large))
    large, small, gaps = (np.diff(sums[pairs])[..., 0] for sums in (large, small, unknown.cumsum()))
    return np.where(gaps > 0, np.nan, large + small)
