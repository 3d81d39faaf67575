"""Tensors of PyTorch. A block is cut and joined into flat pieces of about one size."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

Point = list[list[Any]]

# On a CPU, a piece stays in the cache from one operation to the next, and its norm keeps 6 digits.
# Elsewhere each operation costs a launch, so pieces are large.
_CPU_PIECE, _OTHER_PIECE = 2**17, 2**24


def hold(value: Any) -> Any:
    return value.detach().clone()


def fetch(values: list[Any]) -> list[np.ndarray]:
    import torch

    alike = defaultdict(list)
    for i, value in enumerate(values):
        alike[value.device, value.dtype, value.shape].append(i)
    fetched: dict[int, np.ndarray] = {}
    for (_, dtype, _), members in alike.items():
        stacked = torch.stack([values[i] for i in members]).detach().cpu()
        if dtype.is_floating_point and dtype.itemsize < 4:  # NumPy lacks bfloat16.
            stacked = stacked.float()
        fetched |= dict(zip(members, stacked.numpy(), strict=True))
    return [fetched[i] for i in range(len(values))]


def device(array: Any) -> Any:
    import torch

    return array.device if isinstance(array, torch.Tensor) else torch.device("cpu")


def copy(blocks: list[list[Any]], devices: list[Any], seeds: int, dtype: str) -> Point:
    """Return the point that the arrays in `blocks` make."""
    import torch

    with torch.inference_mode(False):  # Else the copy could not be changed later.
        return [
            [piece.to(getattr(torch, dtype), copy=True) for piece in _pieces(block, place, seeds)]
            for block, place in zip(blocks, devices, strict=True)
        ]


def squares(point: Point, origin: Point | None, seeds: int) -> Any:
    """Return the squared distance from `origin`, or from 0, for each block and seed."""
    if origin is None:
        return _summed([list(map(_norm, block)) for block in point])
    pairs = zip(point, origin, strict=True)
    return _summed([[_norm(a - b) for a, b in zip(*pair, strict=True)] for pair in pairs])


def advance(
    point: Point, blocks: list[list[Any]], devices: list[Any], seeds: int, dtype: str
) -> tuple[Point, Any]:
    """Return the point of `blocks`, and its `squares` from `point`, which is overwritten."""
    norms: list[list[Any]] = []
    for olds, block, place in zip(point, blocks, devices, strict=True):
        norms.append([])
        for old, new in zip(olds, _pieces(block, place, seeds), strict=True):
            norms[-1].append(_norm(old.sub_(new)))
            old.copy_(new)
    return point, _summed(norms)


def for_checkpoint(array: np.ndarray) -> Any:
    """Return a tensor, since ``torch.load`` refuses NumPy's arrays."""
    import torch

    return torch.from_numpy(array)


def _pieces(block: list[Any], place: Any, seeds: int) -> Iterator[Any]:
    """Yield the entries of `block` in their order, as pieces of (seed, entry)."""
    import torch

    most = _CPU_PIECE if place.type == "cpu" else _OTHER_PIECE
    small: list[Any] = []
    total = 0
    for array in block:
        is_tensor = isinstance(array, torch.Tensor)
        part = array.detach() if is_tensor else torch.tensor(np.asarray(array), device=place)
        part = (torch.view_as_real(part) if part.is_complex() else part).reshape(seeds, -1)
        size = part.numel()
        if small and total + size > most:
            yield torch.cat(small, 1)
            small, total = [], 0
        if size > most:
            yield from part.split(max(1, most // seeds), 1)
        else:
            small.append(part)
            total += size
    if small:
        yield torch.cat(small, 1)


def _norm(piece: Any) -> Any:
    import torch

    return torch.linalg.vector_norm(piece, dim=1)


def _summed(norms: list[list[Any]]) -> Any:
    """Return each block's sum of squares, on one device."""
    import torch

    sums = [one[0].square() if len(one) == 1 else torch.stack(one).square().sum(0) for one in norms]
    return sums[0] if len(sums) == 1 else torch.stack([one.to(sums[0].device) for one in sums])
