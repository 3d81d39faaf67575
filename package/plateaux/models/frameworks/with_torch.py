"""Tensors of PyTorch. A block is cut and joined into flat pieces of about one size."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from plateaux.models.frameworks.with_numpy import NumpyArrays, Snapshot

# On a CPU, a piece stays in the cache from one operation to the next, and its sum keeps 6 digits.
# Elsewhere each operation costs a launch, so pieces are large.
_CPU_PIECE, _OTHER_PIECE = 2**17, 2**24


class TorchArrays(NumpyArrays):
    @staticmethod
    def hold(value: Any) -> Any:
        return value.detach().clone()

    @staticmethod
    def fetch(alike: list[Any]) -> np.ndarray:
        return TorchArrays.to_numpy(torch.stack(alike))

    @staticmethod
    def to_numpy(value: Any) -> np.ndarray:
        value = value.detach().cpu()
        is_short = value.dtype.is_floating_point and value.dtype.itemsize < 4
        return (value.float() if is_short else value).numpy()  # NumPy lacks bfloat16.

    @staticmethod
    def device(array: Any) -> Any:
        return getattr(array, "device", "cpu")  # NumPy's is "cpu" too.

    @staticmethod
    def for_checkpoint(array: np.ndarray) -> Any:
        return torch.from_numpy(array)  # `torch.load` refuses NumPy's arrays.

    @torch.inference_mode(False)  # Else the copy could not be changed later.
    def snapshot(self, arrays: Mapping[str, Any]) -> Snapshot:
        return [
            [piece.to(getattr(torch, self.dtype), copy=True) for piece in self._pieces(arrays, i)]
            for i in range(len(self.blocks))
        ]

    def squared_distances(self, weights: Snapshot, origin: Snapshot | None) -> Any:
        if origin is None:
            return _summed([list(map(_square, block)) for block in weights])
        pairs = zip(weights, origin, strict=True)
        return _summed([[_square(a - b) for a, b in zip(*pair, strict=True)] for pair in pairs])

    def advance(self, previous: Snapshot, arrays: Mapping[str, Any]) -> tuple[Snapshot, Any]:
        squares: list[list[Any]] = [[] for _ in previous]
        for i, block in enumerate(previous):
            for old, new in zip(block, self._pieces(arrays, i), strict=True):
                squares[i].append(_square(old.sub_(new)))
                old.copy_(new)
        return previous, _summed(squares)

    def _pieces(self, arrays: Mapping[str, Any], block: int) -> Iterator[Any]:
        """Yield a block's entries in their order, as pieces of (seed, entry) or of one seed's."""
        device, seeds = self.devices[block], self.seeds
        most = _CPU_PIECE if str(device) == "cpu" else _OTHER_PIECE
        small: list[Any] = []
        total = 0
        for name in self.blocks[block]:
            is_tensor = isinstance(array := arrays[name], torch.Tensor)
            part = array.detach() if is_tensor else torch.tensor(np.asarray(array), device=device)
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
    first, *rest = [one[0] if len(one) == 1 else torch.stack(one).sum(0) for one in of_pieces]
    return torch.stack([first, *(one.to(first.device) for one in rest)]) if rest else first
