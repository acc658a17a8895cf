"""Norms, products, inverses and decompositions under NumPy's names."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import rushlight
from rushlight import _C
from rushlight._C import Tensor, matmul
from rushlight._decompositions import (
    cholesky,
    det,
    eigh,
    eigvalsh,
    lstsq,
    matrix_rank,
    qr,
    slogdet,
    svd,
    svdvals,
)
from rushlight._names import lazy_attributes
from rushlight._solvers import LinAlgError, inv, matrix_power, pinv, solve, solve_triangular

__all__ = [
    "LinAlgError", "cholesky", "cross", "det", "diagonal", "eigh", "eigvalsh", "inv", "lstsq",
    "matmul", "matrix_norm", "matrix_power", "matrix_rank", "multi_dot", "norm", "pinv", "qr",
    "slogdet", "solve", "solve_triangular", "svd", "svdvals", "vecdot", "vector_norm",
]  # fmt: skip

__getattr__ = lazy_attributes(__name__)


def vector_norm(
    x: Tensor,
    ord: float = 2,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: _C.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """The norm of the elements over some dimensions, or all, taken as one vector."""
    return _C.norm(x, ord, dim, keepdim, dtype=dtype, out=out)


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: _C.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """Frobenius, nuclear, or the largest singular value (2), column sum (1) or row sum (inf).

    A negative `ord` gives the least.
    """
    if A.ndim < 2 or len(dim) != 2:
        raise RuntimeError(f"linalg.matrix_norm: 'dim' {dim} must name two dimensions of {A.shape}")
    if ord in ("fro", "nuc"):
        return _C.norm(A, str(ord), dim, keepdim, dtype=dtype, out=out)
    if isinstance(ord, str) or abs(ord) not in (1, 2, math.inf):
        raise RuntimeError(f"linalg.matrix_norm: 'ord' {ord!r} is not a matrix norm")
    if abs(ord) == 2:
        if rushlight.jit.is_scripting():  # The other norms stay scriptable if `ord` varies.
            raise RuntimeError(f"linalg.matrix_norm: a script cannot compute 'ord' {ord}")
        sizes = svdvals(A.to(dtype=dtype).movedim(dim, (-2, -1)))[..., None].movedim((-2, -1), dim)
    else:
        sizes = _C.norm(A, 1, dim[0] if abs(ord) == 1 else dim[1], True, dtype=dtype)
    return (_C.amax if ord > 0 else _C.amin)(sizes, dim, keepdim, out=out)


def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: int | Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: _C.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """`vector_norm` over one dimension, or `matrix_norm` over two; by default a 2-norm of all."""
    if ord is None:
        return _C.norm(input, 2, dim, keepdim, dtype=dtype, out=out)
    dims = list(range(input.ndim)) if dim is None else [dim] if isinstance(dim, int) else dim
    if len(dims) == 1 and not isinstance(ord, str):
        return _C.norm(input, ord, dims, keepdim, dtype=dtype, out=out)
    return matrix_norm(input, ord, dims, keepdim, dtype=dtype, out=out)


def cross(input: Tensor, other: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """The cross products along a dimension of size 3."""
    return _C.cross(input, other, dim, out=out)


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1, out: Tensor | None = None) -> Tensor:
    """The inner products along a dimension."""
    return _C.sum(x * y, dim, out=out)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """The product of two or more matrices, taken from left to right."""
    if len(tensors) < 2:
        raise RuntimeError(f"linalg.multi_dot: needs at least two tensors, not {len(tensors)}")
    if any(x.ndim < 2 for x in tensors[1:-1]):
        raise RuntimeError("linalg.multi_dot: needs matrices, and only the ends may be vectors")
    return functools.reduce(matmul, tensors)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of a diagonal of each matrix."""
    return _C.diagonal(A, offset, dim1, dim2)
