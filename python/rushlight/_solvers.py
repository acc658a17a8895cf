"""Inverses and linear systems. NumPy's LAPACK computes them, in float64 on the CPU."""

from typing import Any

from rushlight import _C, _creation
from rushlight._C import Tensor
from rushlight._type_info import finfo
from rushlight.autograd import Function


class LinAlgError(RuntimeError):
    """A matrix is singular, or a decomposition of it did not converge."""


def _on_arrays(name: str, function: str, *tensors: Tensor, **options: float) -> Tensor:
    import numpy as np  # Not at the top, as `linalg`'s norms need not wait for it.

    arrays = [tensor.double().numpy(force=True) for tensor in tensors]
    try:
        result = getattr(np.linalg, function)(*arrays, **options)
    except np.linalg.LinAlgError as error:
        raise LinAlgError(f"linalg.{name}: {str(error).lower()}") from None
    return _creation.tensor(result, dtype=tensors[0].dtype, device=tensors[0].device)


def _check_matrices(name: str, A: Tensor, square: bool = True) -> None:
    if A.dtype not in (_C.float32, _C.float64):
        raise RuntimeError(f"linalg.{name}: 'A' must be float32 or float64, not {A.dtype}")
    if A.ndim < 2 or (square and A.shape[-1] != A.shape[-2]):
        kind = "square matrices" if square else "matrices"
        raise RuntimeError(f"linalg.{name}: 'A' must hold {kind}, but is {list(A.shape)}")


class _Solve(Function):
    @staticmethod
    def forward(ctx: Any, name: str, A: Tensor, B: Tensor) -> Tensor:
        X = _on_arrays(name, "solve", A, B)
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
    _check_matrices("solve", A)
    if left and (B.ndim == 1 or B.shape == A.shape[:-1]):
        return _solve("solve", A, B[..., None], left)[..., 0]
    return _solve("solve", A, B, left)


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """As `solve`, reading one triangle of A. With `unitriangular`, its diagonal counts as ones."""
    _check_matrices("solve_triangular", A)
    triangle = A.triu(int(unitriangular)) if upper else A.tril(-int(unitriangular))
    return _solve("solve_triangular", triangle + _eye(A) if unitriangular else triangle, B, left)


def _eye(A: Tensor) -> Tensor:
    return _C.eye(A.shape[-1], dtype=A.dtype, device=A.device)


def inv(A: Tensor) -> Tensor:
    """The inverse of each matrix."""
    _check_matrices("inv", A)
    return _solve("inv", A, _eye(A), True)


class _PseudoInverse(Function):
    @staticmethod
    def forward(ctx: Any, A: Tensor, rtol: float) -> Tensor:
        P = _on_arrays("pinv", "pinv", A, rcond=rtol)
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
    _check_matrices("pinv", A, square=False)
    default = finfo(A.dtype).eps * max(A.shape[-2:])
    result: Tensor = _PseudoInverse.apply(A, default if rtol is None else rtol)
    return result


inverse = inv
