"""The geometry of any weight trajectory: coherence, direction cosines, principal components."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from plateaux.analysis._arrays import last_true, ratio
from plateaux.kernels.formulas import coherence_ratio, rounding_error
from plateaux.pieces import by_pieces
from plateaux.validate import require_dims, type_checked
from plateaux.variables import labelled, on_time

_BLOCK = 2**15  # numbers that are worked on at once, so that they stay in the cache


@type_checked
def coherence(
    weights: ArrayLike | xr.Dataset, window: float | Sequence[float] = 500
) -> xr.DataArray:
    """Return net displacement over path length, in [0, 1], for the window that ends at each time.

    That is ``C(t) = |w(t) − w(t − T)| / Σ |w(s) − w(s − 1)|``, summed over the window's steps.
    It is 1 on a straight path, and about ``1 / √T`` on a random walk.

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

    Returns
    -------
    xarray.DataArray
        ``coherence``, without the dimension ``parameter``.

    References
    ----------
    Hondou, T. A quantitative understanding of the learning process of neural networks (in
    Japanese; year and venue not known to us).

    Examples
    --------
    >>> coherence([[0, 0], [3, 0], [3, 4], [3, 8]], window=2).values.round(3)
    array([  nan,   nan, 0.714, 1.   ])
    """
    weights = _trajectories(weights)
    times, windows = weights["time"].values, _windows(window)
    ends = np.arange(len(times))
    starts = [_window_starts(times, size) for size in windows]
    for size, start in zip(windows, starts, strict=True):
        if size > 1 and (ends - start)[start >= 0].max(initial=0) == 1:
            raise ValueError(
                f"The weights are window={size} apart, so every window is one straight line. "
                "Give weights after every update, or take the `coherence` that a simulation or a "
                "Recorder holds, which follows every update."
            )

    def measure(points: np.ndarray, scale: np.ndarray) -> list[np.ndarray]:
        steps = _distances(points, np.maximum(ends - 1, 0))
        result = np.empty((*steps.shape, len(windows)))
        for column, start in enumerate(starts):
            result[..., column] = coherence_ratio(_distances(points, start), _paths(steps, start))
            result[:, start < 0, column] = np.nan
        return [result]

    result = _by_runs(measure, weights, {"coherence": ["time", "window"]}, window=windows)
    return result["coherence"] if np.ndim(window) else result["coherence"].squeeze("window")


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

    Returns
    -------
    xarray.DataArray
        ``direction_cosine`` in [−1, 1], without the dimension ``parameter``.

    References
    ----------
    Hondou, T. A quantitative understanding of the learning process of neural networks (in
    Japanese; year and venue not known to us).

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

    def measure(points: np.ndarray, scale: np.ndarray) -> list[np.ndarray]:
        cosines = np.full(points.shape[:2], np.nan)
        for runs, end in _blocks(points, first=span):
            w, centre = points[runs], end - span + span // 2
            step = w.take(centre + 1, axis=1) - w.take(centre, axis=1)
            drift = w.take(end, axis=1) - w.take(end - span, axis=1)
            lengths = np.sqrt(np.vecdot(step, step) * np.vecdot(drift, drift))
            cosines[runs, end] = ratio(np.vecdot(step, drift), lengths)
        return [cosines.clip(-1, 1)]

    result = _by_runs(measure, weights, {"direction_cosine": ["time"]})
    return result["direction_cosine"].assign_attrs(cosine_window=size)


@type_checked
def principal_components(weights: ArrayLike | xr.Dataset, components: int = 3) -> xr.Dataset:
    """Return each run's `position` along its own principal components, and their shares.

    Each component points from the start of the run towards its end. Times with NaN stay NaN.

    Parameters
    ----------
    weights
        As in `coherence`.
    components
        How many to give, up to 1,000. Those beyond the path's own dimension are 0.

    Returns
    -------
    xarray.Dataset
        ``position`` over ``time`` and ``component``, which counts from 1, and each component's
        share of the path's variance as ``explained_variance``; NaN for a run that never moves.

    Examples
    --------
    >>> line = principal_components([[0, 0], [3, 4], [6, 8]], components=1)
    >>> line["position"].values.ravel().round(6) + 0, line["explained_variance"].values
    (array([-5.,  0.,  5.]), array([1.]))
    """
    weights = _trajectories(weights)
    if not (isinstance(components, int | np.integer) and 1 <= components <= 1000):
        raise ValueError(f"components must be a whole number from 1 to 1,000, not {components!r}.")

    def measure(points: np.ndarray, scale: np.ndarray) -> list[np.ndarray]:
        known = ~np.isnan(points.sum(axis=2))
        points[~known] = 0
        points -= (
            points.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1), 1)[:, None, None]
        )
        points[~known] = 0
        scores = _principal_scores(points, components)
        run = np.arange(len(points))
        backwards = scores[run, last_true(known)] < scores[run, known.argmax(axis=1)]
        share = ratio((scores**2).sum(axis=1), np.vecdot(points, points).sum(axis=1)[:, None])
        position = np.where(backwards[:, None], -scores, scores) * scale
        return [np.where(known[..., None], position, np.nan), share]

    dims = {"position": ["time", "component"], "explained_variance": ["component"]}
    return _by_runs(measure, weights, dims, component=np.arange(1, components + 1))


def _principal_scores(centred: np.ndarray, components: int) -> np.ndarray:
    """Return the positions along the leading eigenvectors of XᵀX, for each run's matrix X.

    With more parameters than times, XXᵀ is the smaller matrix. It has the same eigenvalues, and its
    eigenvectors are the positions but for their lengths.
    """
    is_wide = centred.shape[2] > centred.shape[1]
    values, vectors = np.linalg.eigh(centred @ centred.mT if is_wide else centred.mT @ centred)
    leading = np.s_[..., : -components - 1 : -1]
    values, vectors = values[:, None][leading], vectors[leading]
    scores = vectors * np.sqrt(values.clip(min=0)) if is_wide else centred @ vectors
    return np.pad(scores, [(0, 0), (0, 0), (0, components - scores.shape[2])])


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


def _by_runs(
    measure: Callable[[np.ndarray, np.ndarray], list[np.ndarray]],
    weights: xr.DataArray,
    results: Mapping[str, list[str]],
    **coords: Any,
) -> xr.Dataset:
    """Apply `measure` to what `_normalised` gives, and give its `results` their dimensions."""

    def on_piece(piece: xr.DataArray) -> xr.Dataset:
        piece = piece.transpose(..., "time", "parameter")
        dims, shape = piece.dims[:-2], piece.shape[:-2]
        measured = measure(*_normalised(piece.values))
        variables = {
            name: ((*dims, *own), values.reshape(shape + values.shape[1:]))
            for (name, own), values in zip(results.items(), measured, strict=True)
        }
        return xr.Dataset(variables, piece.isel(parameter=0, drop=True).coords)

    result = by_pieces(on_piece, weights, whole=["time", "parameter"], growth=4)
    return labelled(result.assign_coords(coords))


def _normalised(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy as (runs, time, parameter) within ±1, and each run's scale.

    The scale is a power of two: it changes no digit, and keeps squares within range.
    """
    points = np.array(weights, float, order="C").reshape(-1, *weights.shape[-2:])
    if not np.isfinite(points).all():
        absent = np.isnan(points).all(axis=1, keepdims=True)  # A smaller network lacks these.
        points[np.isinf(points)] = np.nan
        np.copyto(points, 0, where=absent & ~absent.all(axis=2, keepdims=True))
    flat = points.reshape(len(points), -1)
    largest = np.fmax(np.fmax.reduce(flat, axis=1), -np.fmin.reduce(flat, axis=1))
    scale = np.ldexp(1.0, np.frexp(largest)[1].clip(-1000, 1000))[:, None, None]
    points /= scale
    return points, scale


def _blocks(points: np.ndarray, first: int = 0) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield runs and positions in time, from the `first` on, that make about one `_BLOCK`."""
    runs, times, parameters = points.shape
    rows = max(1, _BLOCK // parameters)
    together = max(1, rows // times)
    for run in range(0, runs, together):
        for time in range(first, times, rows):
            yield slice(run, run + together), np.arange(time, min(time + rows, times))


def _distances(points: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Return the distance of each point from the one at its `start`."""
    squares = np.empty(points.shape[:2])
    for runs, end in _blocks(points):
        difference = points[runs].take(end, axis=1) - points[runs].take(start[end], axis=1)
        squares[runs, end] = np.vecdot(difference, difference)
    return np.sqrt(squares)


def _paths(steps: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Sum the `steps` after `start`, up to each position; NaN if one of them is.

    The rounding errors of the running sum are summed too, so that early long steps cost later short
    ones no digits.
    """
    unknown = np.isnan(steps)
    steps = np.where(unknown, 0, steps)
    total = steps.cumsum(axis=1)
    errors = rounding_error(np.pad(total[:, :-1], [(0, 0), (1, 0)]), steps, total).cumsum(axis=1)
    path, error, gaps = (sums - sums[:, start] for sums in (total, errors, unknown.cumsum(axis=1)))
    return np.where(gaps > 0, np.nan, path + error)
