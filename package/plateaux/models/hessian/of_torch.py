"""Hessian-vector products of PyTorch, by differentiating the gradient again."""

import itertools
import random
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from plateaux.models.frameworks import to_numpy
from plateaux.models.hessian.cut_graphs import checked_gradient
from plateaux.models.hessian.derivatives import (
    Batches,
    Derivatives,
    require_arguments,
    require_scalar,
)


@contextmanager
def torch_derivatives(
    batches: Batches, weights: Any, parameters: Mapping[str, Any], keep_graph: bool
) -> Iterator[Derivatives]:
    """Turn gradients on, and turn off the kernels and the compiler that have only one.

    Buffers are put back at the end, since a graph that is kept may hold them.
    """
    require_arguments(
        batches, 0, "A PyTorch loss takes no argument, as in lambda: criterion(model(x), y)."
    )
    with ExitStack() as stack:
        stack.enter_context(torch.inference_mode(False))
        stack.enter_context(torch.enable_grad())
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        if "torch._dynamo" in sys.modules:  # Else nothing is compiled, and its import is slow.
            stack.enter_context(torch.compiler.set_stance("force_eager"))
        for kind in _autocast_devices(parameters.values()):
            stack.enter_context(torch.autocast(kind, enabled=False))
        stack.enter_context(_same_buffers(weights))
        yield _TorchDerivatives(batches, parameters, keep_graph)


class _TorchDerivatives(Derivatives):
    def __init__(self, batches: Batches, parameters: Mapping[str, Any], keep_graph: bool) -> None:
        trained = {k: v for k, v in parameters.items() if getattr(v, "requires_grad", False)}
        if not trained:
            raise ValueError(
                "No weight requires a gradient; give the model or its parameters, and not its "
                "state_dict()."
            )
        self.shapes = {name: tuple(tensor.shape) for name, tensor in trained.items()}
        self._tensors, self._batches = list(trained.values()), batches
        self._sizes = [tensor.numel() for tensor in self._tensors]
        self._mode = _ExactMode(_autocast_devices(parameters.values()))
        double = any(tensor.dtype == torch.float64 for tensor in self._tensors)
        self._kind = {
            "dtype": torch.float64 if double else torch.float32,
            "device": self._tensors[0].device,
        }
        self.weights = self._flat(self._tensors)
        self._graphs = list(self._computed(check=True)) if keep_graph else None
        self.gradient = sum(map(self._flat, self._gradients(check=True)))
        kinds = {*self._mode.short_types, *(tensor.dtype for tensor in self._tensors)}
        self.precision = max(torch.finfo(kind).eps for kind in kinds)

    def vector(self, values: np.ndarray) -> Any:
        return torch.tensor(values, **self._kind)

    def basis(self, rows: int) -> Any:
        return self.weights.new_empty(rows, len(self.weights))

    def product(self, vector: Any) -> Any:
        return sum(map(partial(self._product, vector), self._gradients()))

    def matrix(self) -> np.ndarray:
        units = self.vector(np.eye(sum(self._sizes), dtype=np.float32))
        total = units.new_zeros(units.shape)
        for gradient in self._gradients():
            for row, unit in zip(total, units, strict=True):
                row += self._product(unit, gradient)
        return to_numpy(total)

    def _gradients(self, *, check: bool = False) -> Iterator[tuple[Any, ...]]:
        """Yield each batch's part of the gradient, with its graph. Every pass sees the same."""
        if self._graphs is not None:
            yield from self._graphs
        else:
            with _same_buffers():
                yield from self._computed(check=check)

    def _computed(self, *, check: bool) -> Iterator[tuple[Any, ...]]:
        gradient = checked_gradient if check else torch.autograd.grad
        with _same_randomness(self._tensors):
            for loss, share in self._batches:
                with self._mode:
                    value = loss()
                require_scalar(value, isinstance(value, torch.Tensor), "loss()")
                parts: tuple[Any, ...] = ()
                if value.requires_grad:
                    start = torch.full_like(value, share, requires_grad=True)
                    parts = gradient(
                        value, self._tensors, start, create_graph=True, allow_unused=True
                    )
                if all(part is None for part in parts):
                    raise ValueError(
                        "The loss does not depend on these weights. Compute it from them inside "
                        "loss(), without no_grad() or detach()."
                    )
                yield parts
                del value, parts  # One batch's graph goes before the next is made.

    def _product(self, vector: Any, gradient: tuple[Any, ...]) -> Any:
        """Return the derivative of ``gradient · vector`` by the weights."""
        outputs, directions = [], []
        for part, piece in zip(gradient, vector.split(self._sizes), strict=True):
            if part is not None and part.requires_grad:
                outputs.append(part)
                directions.append(piece.view(part.shape).to(part))
        if not outputs:
            return torch.zeros_like(vector)
        return self._flat(
            torch.autograd.grad(
                outputs, self._tensors, directions, retain_graph=True, allow_unused=True
            )
        )

    def _flat(self, parts: Any) -> Any:
        return torch.cat(
            [
                torch.zeros(size, **self._kind)
                if part is None
                else part.detach().to_dense().reshape(-1).to(**self._kind)
                for part, size in zip(parts, self._sizes, strict=True)
            ]
        )


def _autocast_devices(tensors: Iterable[Any]) -> set[str]:
    """Return where to turn autocast off: nowhere if weights in half precision may rely on it."""
    tensors = [tensor for tensor in tensors if isinstance(tensor, torch.Tensor)]
    if any(tensor.dtype.itemsize < 4 for tensor in tensors):
        return set()
    return set(filter(torch.amp.is_autocast_available, {one.device.type for one in tensors}))


class _ExactMode(torch.overrides.TorchFunctionMode):
    """A mode for the loss, which turns off any autocast that the loss itself begins.

    It also notes the `short_types` of half precision that remain, and spells out weight
    normalisation, whose kernel has a wrong Hessian.
    """

    def __init__(self, devices: set[str]) -> None:
        super().__init__()
        self._devices, self.short_types = devices, set[Any]()

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        for kind in self._devices:
            torch.set_autocast_enabled(kind, False)
        if getattr(function, "__name__", "") == "_weight_norm":
            direction, length, *_ = args
            return direction * (length / direction.square().sum_to_size(length.shape).sqrt())
        out = function(*args, **(kwargs or {}))
        if isinstance(out, torch.Tensor) and out.requires_grad and out.dtype.itemsize < 4:
            self.short_types.add(out.dtype)
        return out


@contextmanager
def _same_randomness(tensors: list[Any]) -> Iterator[None]:
    devices = list({tensor.device for tensor in tensors if tensor.device.type != "cpu"})
    kind = devices[0].type if devices else "cpu"
    of_python, of_numpy = random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with torch.random.fork_rng(devices, device_type=kind):
            yield
    finally:
        random.setstate(of_python)
        np.random.set_state(of_numpy)  # noqa: NPY002


@contextmanager
def _same_buffers(weights: Any = None) -> Iterator[None]:
    """Put back the buffers of every module that runs, such as the statistics of a batch norm."""
    saved: dict[int, list[tuple[Any, ...]]] = {}

    def save(outer: Any, *inputs: Any) -> None:
        for module in () if id(outer) in saved else outer.modules():
            if id(module) not in saved:
                buffers = module.named_buffers(recurse=False)
                saved[id(module)] = [
                    (module, name, one, one.detach().clone()) for name, one in buffers
                ]

    if isinstance(weights, torch.nn.Module):  # The loss may call a method other than its forward.
        save(weights)
    try:
        with (
            torch.nn.modules.module.register_module_forward_pre_hook(save),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", ".*when there are global hooks")  # of torch.compile
            yield
    finally:
        for module, name, buffer, before in itertools.chain(*saved.values()):
            if buffer.layout == torch.strided and not buffer.equal(before):
                buffer.data.copy_(before)  # By `data`, or graphs of the user's would be void.
            setattr(module, name, buffer)
