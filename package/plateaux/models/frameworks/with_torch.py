"""Tensors of PyTorch. A block is cut and joined into flat pieces of about one size."""

from collections.abc import Iterator
from typing import Any

import numpy as np

Snapshot = list[list[Any]]

# On a CPU, a piece stays in the cache from one operation to the next, and its sum keeps 6 digits.
# Elsewhere each operation costs a launch, so pieces are large.
_CPU_PIECE, _OTHER_PIECE = 2**17, 2**24


def hold(value: Any) -> Any:
    return value.detach().clone()


def fetch(alike: list[Any]) -> np.ndarray:
    import torch

    return to_numpy(torch.stack(alike))


def to_numpy(value: Any) -> np.ndarray:
    value = value.detach().cpu()
    is_short = value.dtype.is_floating_point and value.dtype.itemsize < 4  # NumPy lacks bfloat16.
    return (value.float() if is_short else value).numpy()


def device(array: Any) -> Any:
    return getattr(array, "device", "cpu")  # NumPy's is "cpu" too.


def snapshot(blocks: list[list[Any]], devices: list[Any], seeds: int, dtype: str) -> Snapshot:
    """Return a real copy of the arrays in `blocks`."""
    import torch

    with torch.inference_mode(False):  # Else the copy could not be changed later.
        return [
            [piece.to(getattr(torch, dtype), copy=True) for piece in _pieces(block, place, seeds)]
            for block, place in zip(blocks, devices, strict=True)
        ]


def squared_distances(weights: Snapshot, origin: Snapshot | None, seeds: int) -> Any:
    """Return the squared distance from `origin`, or from 0, for each block and seed."""
    if origin is None:
        return _summed([list(map(_square, block)) for block in weights])
    pairs = zip(weights, origin, strict=True)
    return _summed([[_square(a - b) for a, b in zip(*pair, strict=True)] for pair in pairs])


def advance(
    previous: Snapshot, blocks: list[list[Any]], devices: list[Any], seeds: int, dtype: str
) -> tuple[Snapshot, Any]:
    """Return a snapshot, and its squared distances from `previous`, which is overwritten."""
    steps: list[list[Any]] = []
    for olds, block, place in zip(previous, blocks, devices, strict=True):
        steps.append([])
        for old, new in zip(olds, _pieces(block, place, seeds), strict=True):
            steps[-1].append(_square(old.sub_(new)))
            old.copy_(new)
    return previous, _summed(steps)


def for_checkpoint(array: np.ndarray) -> Any:
    """Return a tensor, since ``torch.load`` refuses NumPy's arrays."""
    import torch

    return torch.from_numpy(array)


def _pieces(block: list[Any], place: Any, seeds: int) -> Iterator[Any]:
    """Yield the entries of `block` in their order, as pieces of (seed, entry) or of one seed's."""
    import torch

    most = _CPU_PIECE if str(place) == "cpu" else _OTHER_PIECE
    small: list[Any] = []
    total = 0
    for array in block:
        is_tensor = isinstance(array, torch.Tensor)
        part = array.detach() if is_tensor else torch.tensor(np.asarray(array), device=place)
        if part.dtype.is_complex:
            part = torch.view_as_real(part)
        part = part.flatten() if seeds == 1 else part.reshape(seeds, -1)
        size = part.numel()
        if small and total + size > most:
            yield torch.cat(small, -1)
            small, total = [], 0
        if size > most:
            yield from part.split(max(1, most // seeds), -1)
        else:
            small.append(part)
            total += size
    if small:
        yield torch.cat(small, -1)


def _square(piece: Any) -> Any:
    return piece.dot(piece) if piece.ndim == 1 else piece.square().sum(1)


def _summed(of_pieces: list[list[Any]]) -> Any:
    """Return each block's sum, on one device."""
    import torch

    first, *rest = [one[0] if len(one) == 1 else torch.stack(one).sum(0) for one in of_pieces]
    return torch.stack([first, *(one.to(first.device) for one in rest)]) if rest else first
