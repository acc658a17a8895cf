"""Collectives that return new tensors, and have derivatives of any order.

The gradients are those of the sum of all ranks' losses, so every rank must run backward.
"""

from collections.abc import Callable
from typing import Any

import rushlight
from rushlight import Tensor
from rushlight.autograd.function import Function
from rushlight.distributed import _collectives
from rushlight.distributed._types import ReduceOp
from rushlight.distributed._world import Group, get_rank, own_group

__all__ = ["all_gather", "all_reduce", "broadcast", "reduce"]

_Map = Callable[[Tensor], Tensor]


class _Linear(Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor, map: _Map, transposed: _Map) -> Tensor:
        ctx.maps = transposed, map
        return map(tensor)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return _Linear.apply(grads[0], *ctx.maps), None, None


def _apply(tensor: Tensor, map: _Map, transposed: _Map) -> Tensor:
    result: Tensor = _Linear.apply(tensor, map, transposed)
    return result


def _on_copy(collective: Callable[..., object], *arguments: object) -> _Map:
    def run(tensor: Tensor) -> Tensor:
        copy = tensor.clone(memory_format=rushlight.contiguous_format)
        collective(copy, *arguments)
        return copy

    return run


def _total_on(root: int, op: ReduceOp, group: Group) -> _Map:
    reduced = _on_copy(_collectives.reduce, root, op, group)
    return lambda tensor: reduced(tensor) if get_rank() == root else reduced(tensor).zero_()


def _check_linear(tensor: Tensor, op: ReduceOp, name: str) -> None:
    if op not in (ReduceOp.SUM, ReduceOp.AVG) and tensor.requires_grad:
        raise NotImplementedError(f"{name}: only SUM and AVG have derivatives, not {op!r}")


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None) -> Tensor:
    """The combination of all ranks' tensors."""
    _check_linear(tensor, op, "all_reduce")
    combined = _on_copy(_collectives.all_reduce, op, group)
    return _apply(tensor, combined, combined)


def broadcast(tensor: Tensor, src: int, group: Group = None) -> Tensor:
    """The tensor of rank `src`."""
    shared = _on_copy(_collectives.broadcast, src, group)
    return _apply(tensor, shared, _total_on(src, ReduceOp.SUM, group))


def reduce(tensor: Tensor, dst: int, op: ReduceOp = ReduceOp.SUM, group: Group = None) -> Tensor:
    """The combination of all ranks' tensors on rank `dst`, and zeros on the others."""
    _check_linear(tensor, op, "reduce")
    shared = _on_copy(_collectives.broadcast, dst, group)
    divisor = own_group(group).size() if op == ReduceOp.AVG else 1
    return _apply(tensor, _total_on(dst, op, group), lambda grad: shared(grad) / divisor)


def all_gather(tensor: Tensor, group: Group = None) -> tuple[Tensor, ...]:
    """Every rank's tensor."""
    count = own_group(group).size()

    def gathered(own: Tensor) -> Tensor:
        _collectives.all_gather_into_tensor(whole := own.new_empty((count, *own.shape)), own, group)
        return whole

    def scattered(whole: Tensor) -> Tensor:
        own = whole.new_empty(whole.shape[1:])
        _collectives.reduce_scatter_tensor(own, whole, group=group)
        return own

    return tuple(part.clone() for part in _apply(tensor, gathered, scattered).unbind())
