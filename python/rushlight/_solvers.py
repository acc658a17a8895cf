"""Inverses and linear systems. NumPy's LAPACK computes them, in float64 on the CPU."""

import functools
from typing import Any

from rushlight import _C, _creation
from rushlight._C import Tensor
from rushlight._type_info import finfo
from rushlight.autograd import Function


class LinAlgError(RuntimeError):
    """A matrix is singular, or a decomposition of it did not converge."""


def on_arrays(name: str, function: str, *tensors: Tensor, **options: Any) -> Any:
    """The result or results of a function in `numpy.linalg`, as tensors like the first."""
    import numpy as np  # Not at the top, as `linalg`'s norms need not wait for it.

    arrays = [tensor.detach().double().cpu().clone().numpy() for tensor in tensors]
    try:
        with np.errstate(all="ignore"):
            result = getattr(np.linalg, function)(*arrays, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{name}: {str(error).lower()}") from None
    convert = functools.partial(_creation.tensor, dtype=tensors[0].dtype, device=tensors[0].device)
    return tuple(map(convert, result)) if isinstance(result, tuple) else convert(result)


def check_matrices(name: str, A: Tensor, square: bool = True) -> None:
    if A.dtype not in (_C.float32, _C.float64):
        raise RuntimeError(f"linalg.{name}: 'A' must be float32 or float64, not {A.dtype}")
    if A.ndim < 2 or (square and A.shape[-1] != A.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise RuntimeError(f"linalg.{name}: 'A' must hold {kind}, but is {list(A.shape)}")


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, name: str, A: Tensor, B: Tensor) -> Tensor:
        X: Tensor = on_arrays(name, "solve", A, B)
        ctx.save_for_backward(A, X)
        return X

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor, Tensor]:
        A, X = ctx.saved_tensors
        grad_B = _Solve.apply("solve", A.mT, grad)
        return None, -grad_B @ X.mT, grad_B


def _solve(name: str, A: Tensor, B: Tensor, left: bool) -> Tensor:
    if B.dtype != A.dtype or B.ndim < 2 or B.shape[-2 if left else -1] != A.shape[-1]:
        raise RuntimeError(
            f"linalg.{name}: 'B' {list(B.shape)} {B.dtype} does not fit "
            f"'A' {list(A.shape)} {A.dtype}"
        )
    if not left:
        return _solve(name, A.mT, B.mT, True).mT
    batch = _C._broadcast_shapes(A.shape[:-2], B.shape[:-2])
    X: Tensor = _Solve.apply(name, *(M.expand(*batch, -1, -1) for M in (A, B)))
    return X


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The X for which `A @ X == B`, or without `left`, `X @ A == B`. B may hold vectors."""
    check_matrices("solve", A)
    if left and (B.ndim == 1 or B.shape == A.shape[:-1]):
        return _solve("solve", A, B[..., None], left)[..., 0]
    return _solve("solve", A, B, left)


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """As `solve`, reading one triangle of A. With `unitriangular`, its diagonal counts as ones."""
    check_matrices("solve_triangular", A)
    triangle = A.triu(int(unitriangular)) if upper else A.tril(-int(unitriangular))
    return _solve(
        "solve_triangular", triangle + eye_like(A) if unitriangular else triangle, B, left
    )


def eye_like(A: Tensor) -> Tensor:
    return _C.eye(A.shape[-1], dtype=A.dtype, device=A.device)


def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix."""
    check_matrices("inv", A)
    return _solve("inv", A, eye_like(A), True)


class _PseudoInverse(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, rtol: float) -> Tensor:
        P: Tensor = on_arrays("pinv", "pinv", A, rcond=rtol)
        ctx.save_for_backward(A, P)
        return P

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        # Golub and Pereyra's derivative, which holds while the rank stays the same.
        A, P = ctx.saved_tensors
        columns, rows = grad.mT @ P @ P.mT, P.mT @ P @ grad.mT
        return columns - A @ P @ columns + rows - rows @ P @ A - P.mT @ grad @ P.mT, None


def pinv(A: Tensor, *, rtol: float | None = None) -> Tensor:
    """The pseudo-inverse, in which singular values below `rtol` of the largest count as zero."""
    check_matrices("pinv", A, square=False)
    default = finfo(A.dtype).eps * max(A.shape[-2:])
    result: Tensor = _PseudoInverse.apply(A, default if rtol is None else rtol)
    return result


inverse = inv


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The older form of `linalg.pinv`."""
    return pinv(input, rtol=rcond)


def matrix_power(input: Tensor, n: int) -> Tensor:
    """The product of `n` of each matrix, or if `n` is negative, of its inverse."""
    if input.ndim < 2 or input.shape[-1] != input.shape[-2]:
        raise RuntimeError(f"matrix_power: needs square matrices, not {list(input.shape)}")
    if n == 0:
        return eye_like(input).expand_as(input).clone()
    result = base = input.clone() if n > 0 else inv(input)
    for digit in f"{abs(n):b}"[1:]:
        result = result @ result @ base if digit == "1" else result @ result
    return result
