"""Refuse a gradient of PyTorch whose graph is cut, as by a fused kernel or a hook.

Autograd would take the curvature behind a cut as 0. Each operation is judged alone, since the
gradient of the whole loss is only rounding at a minimum.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from plateaux.kernels.lanczos import norm

_MOST_LOST = 0.03  # of an operation's gradient; rounding in half precision explains about 1%


def checked_gradient(loss: Any, weights: Sequence[Any], start: Any, **options: Any) -> Any:
    """Return ``torch.autograd.grad`` of the same arguments. `start` must require a gradient."""
    with ExitStack() as hooks:
        for node in _nodes(loss):
            hooks.enter_context(node.register_prehook(_require_graphs))
            # PyTorch's own operations raise an error if they have no second derivative.
            if isinstance(node, torch.autograd.function.FunctionCtx) or "CppNode" in node.name():
                hooks.enter_context(node.register_prehook(_copies))
                hooks.enter_context(node.register_hook(partial(_check_custom, node)))
        gradient = torch.autograd.grad(loss, weights, start, **options)
    _require_graphs(gradient)
    return gradient


def _nodes(loss: Any) -> Iterator[Any]:
    seen, waiting = {None}, [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
            yield node


def _require_graphs(gradients: Sequence[Any]) -> None:
    """All gradients stem from `start`, so only zeros may have no graph."""
    for one in gradients:
        if one is not None and not one.requires_grad and (one.to_dense().abs() > 0).any():
            raise ValueError(
                "A hook detaches a gradient, so the loss has no second derivative; remove it."
            )


def _copies(incoming: Sequence[Any]) -> tuple[Any, ...]:
    """Give each output a gradient of its own, since two may share one tensor."""
    return tuple(None if one is None else one.clone() for one in incoming)


def _check_custom(node: Any, outgoing: Sequence[Any], incoming: Sequence[Any]) -> None:
    incoming = [one for one in incoming if one is not None and one.requires_grad]
    for gradient, (earlier, _) in zip(outgoing, node.next_functions, strict=True):
        is_used = gradient is not None and earlier is not None
        if is_used and incoming and _is_cut(gradient.to_dense(), incoming):
            raise ValueError(
                f"An operation in the loss has no second derivative ({node.name()}); replace "
                "fused kernels and custom autograd functions by plain PyTorch."
            )


def _is_cut(gradient: Any, incoming: Sequence[Any]) -> bool:
    """Say whether part of `gradient` has no path in the graph from the `incoming` gradients.

    It is linear in them, so its derivatives by them, times them, must add up to itself.
    """
    largest = float(gradient.detach().abs().max()) if gradient.numel() else 0.0
    if not 0 < largest < math.inf:
        return False
    if not gradient.requires_grad:
        return True
    direction = gradient.detach() / largest
    slopes = torch.autograd.grad(
        gradient, incoming, direction, retain_graph=True, materialize_grads=True
    )
    slope, given = _entries(*slopes), _entries(*incoming)
    whole = float((_entries(direction) * _entries(gradient)).sum())
    rounding = 8 * torch.finfo(gradient.dtype).eps * norm(slope) * norm(given)
    return abs(float((slope * given).sum()) - whole) > _MOST_LOST * whole + rounding


def _entries(*tensors: Any) -> Any:
    """Return one vector of real numbers, in single precision at least."""
    flat = torch.cat([tensor.detach().to_dense().reshape(-1) for tensor in tensors])
    flat = torch.cat([flat.real, flat.imag]) if flat.is_complex() else flat
    return flat.to(torch.promote_types(flat.dtype, torch.float32))
