"""Operators whose arguments or results take more forms than a schema can say."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._size import Size

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "block_diag",
    "broadcast_shapes",
    "broadcast_tensors",
    "cartesian_prod",
    "einsum",
    "meshgrid",
    "tensordot",
    "unique",
    "unique_consecutive",
]

_SUBSCRIPTS = dict(enumerate(string.ascii_uppercase + string.ascii_lowercase)) | {...: "..."}


def _unpacked(items: Sequence[Any]) -> Sequence[Any]:
    """Several arguments, which may also come as one list."""
    return items[0] if len(items) == 1 and isinstance(items[0], (list, tuple)) else items


def _at_least(tensors: Sequence[Any], rank: int) -> Any:
    raised = _C._at_least(_unpacked(tensors), rank)
    return raised[0] if len(tensors) == 1 and isinstance(tensors[0], Tensor) else raised


def atleast_1d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor, with a dimension if it has none."""
    return _at_least(tensors, 1)


def atleast_2d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor with at least two dimensions; a vector becomes a row."""
    return _at_least(tensors, 2)


def atleast_3d(*tensors: Tensor | Sequence[Tensor]) -> Any:
    """Each tensor with at least three dimensions; the third is added at the end."""
    return _at_least(tensors, 3)


def block_diag(*tensors: Tensor) -> Tensor:
    """A matrix with these matrices along its diagonal, and zeros elsewhere."""
    return _C._block_diag(tensors)


def broadcast_shapes(*shapes: int | Sequence[int]) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    result = Size()
    for shape in shapes:
        result = _C._broadcast_shapes(result, shape)
    return result


def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, expanded to their common shape."""
    return _C._broadcast_tensors(tensors)


def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to take one element of each vector."""
    return _C._cartesian_prod(tensors)


def meshgrid(
    *tensors: Tensor | Sequence[Tensor], indexing: str | None = None
) -> tuple[Tensor, ...]:
    """Each vector, expanded over the others. With "xy", the first two dimensions are swapped."""
    return _C._meshgrid(_unpacked(tensors), indexing or "ij")


def einsum(*args: Any) -> Tensor:
    """Sums of products in Einstein's notation, such as `einsum("ij,jk->ik", a, b)`.

    Subscripts may also be integers from 0 to 51, as in `einsum(a, [0, 1], b, [1, 2], [0, 2])`.
    Operands are contracted from left to right.
    """
    if len(args) < 2:
        raise ValueError("einsum: needs an equation and at least one operand")
    if isinstance(args[0], str):
        return _C._einsum(args[0], _unpacked(args[1:]))

    def term(subscripts: Sequence[Any]) -> str:
        if not set(subscripts) <= _SUBSCRIPTS.keys():
            raise ValueError(f"einsum: subscripts must be from 0 to 51, but are {subscripts}")
        return "".join(_SUBSCRIPTS[subscript] for subscript in subscripts)

    output = "->" + term(args[-1]) if len(args) % 2 else ""
    return _C._einsum(",".join(map(term, args[1::2])) + output, args[:-1:2])


def tensordot(a: Tensor, b: Tensor, dims: Any = 2, out: Tensor | None = None) -> Tensor:
    """Sums of products over two lists of dimensions, or the last `dims` of `a` and first of `b`."""
    if isinstance(dims, Tensor):
        dims = dims.item() if dims.numel() == 1 else dims.tolist()
    if isinstance(dims, int):
        if not 0 <= dims <= min(a.ndim, b.ndim):
            raise RuntimeError(f"tensordot: 'dims' {dims} does not fit {a.shape} and {b.shape}")
        dims = list(range(-dims, 0)), list(range(dims))
    dims_a, dims_b = dims
    return _C._tensordot(a, b, dims_a, dims_b, out=out)


def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct values, or slices along `dim`; always sorted.

    The inverse says which of them each element is, and the counts how often each occurs.
    """
    results = _C._unique(input, dim, False, return_inverse, return_counts)
    return results if return_inverse or return_counts else results[0]


def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """As `unique`, merging only equal neighbours."""
    results = _C._unique(input, dim, True, return_inverse, return_counts)
    return results if return_inverse or return_counts else results[0]
