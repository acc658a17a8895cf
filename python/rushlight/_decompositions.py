"""Factorisations of matrices, and what follows from them. NumPy's LAPACK computes them."""

import math
from typing import Any, NamedTuple

from rushlight import _C
from rushlight._C import Tensor
from rushlight._solvers import LinAlgError, check_matrices, inv, on_arrays, pinv, solve_triangular
from rushlight._type_info import finfo
from rushlight.amp import autocast
from rushlight.autograd import Function


class Svd(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


class Eigh(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class Qr(NamedTuple):
    Q: Tensor
    R: Tensor


class Slogdet(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class Lstsq(NamedTuple):
    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _over_gaps(matrix: Tensor, values: Tensor) -> Tensor:
    """Divides element (i, j) by values[j] - values[i], and zeroes the diagonal."""
    diagonal = _C.eye(values.shape[-1], dtype=_C.bool, device=values.device)
    return matrix / (values[..., None, :] - values[..., None]).masked_fill(diagonal, math.inf)


def _symmetric(A: Tensor) -> Tensor:
    return (A + A.mT) / 2


class _Factors(Function):
    """A subclass has the derivative of one function of NumPy's. Unused factors get None."""

    @staticmethod
    def forward(ctx: Any, A: Tensor, name: str, options: dict[str, Any]) -> Any:
        result = on_arrays(name, name, A, **options)
        ctx.save_for_backward(A, *(result if isinstance(result, tuple) else [result]))
        ctx.set_materialize_grads(False)
        return result


class _Svd(_Factors):
    @staticmethod
    def backward(ctx: Any, grad_U: Any, grad_S: Any, grad_Vh: Any) -> Any:
        A, U, S, Vh = ctx.saved_tensors
        rank = S.shape[-1]
        U, V, row = U[..., :rank], Vh.mT[..., :rank], S[..., None, :]
        grad = _C.zeros_like(A) if grad_S is None else U * grad_S[..., None, :] @ V.mT

        def through(own: Tensor, other: Tensor, seed: Tensor) -> Tensor:
            inner = own.mT @ seed
            turned = own @ (_over_gaps(inner - inner.mT, S.square()) * row)
            if own.shape[-2] > rank:
                turned = turned + (seed - own @ inner) / row
            return _C.matmul(turned, other.mT)

        if grad_U is not None:
            grad = grad + through(U, V, grad_U[..., :rank])
        if grad_Vh is not None:
            grad = grad + through(V, U, grad_Vh.mT[..., :rank]).mT
        return grad, None, None


class _Eigh(_Factors):
    @staticmethod
    def backward(ctx: Any, grad_L: Any, grad_Q: Any) -> Any:
        A, L, Q = ctx.saved_tensors
        inner = _C.zeros_like(A) if grad_L is None else _C.diag_embed(grad_L)
        if grad_Q is not None:
            inner = inner + _over_gaps(Q.mT @ grad_Q, L)
        return _symmetric(Q @ inner @ Q.mT), None, None


class _Qr(_Factors):
    @staticmethod
    def backward(ctx: Any, grad_Q: Any, grad_R: Any) -> Any:
        A, Q, R = ctx.saved_tensors
        rank = min(A.shape[-2:])
        if Q.shape[-1] != rank:
            raise RuntimeError("linalg.qr: a tall matrix has no derivative in mode 'complete'")
        grad_Q = _C.zeros_like(Q) if grad_Q is None else grad_Q
        grad_R = _C.zeros_like(R) if grad_R is None else grad_R
        # A wide matrix's extra columns are Q times those of R, and take no part in finding Q.
        extra = grad_R[..., rank:]
        grad_Q, square = grad_Q + A[..., rank:] @ extra.mT, R[..., :rank]
        M = square @ grad_R[..., :rank].mT - grad_Q.mT @ Q
        pulled = grad_Q + Q @ (M.tril() + M.tril(-1).mT)
        grad = solve_triangular(square.mT, pulled, upper=False, left=False)
        return _C.cat([grad, Q @ extra], -1), None, None


class _Cholesky(_Factors):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        L = ctx.saved_tensors[1]
        inner, undo = (L.mT @ grad).tril(), inv(L)
        return undo.mT @ ((inner + inner.tril(-1).mT) / 2) @ undo, None, None


class _Slogdet(_Factors):
    @staticmethod
    def backward(ctx: Any, grad_sign: Any, grad: Any) -> Any:
        A = ctx.saved_tensors[0]
        return None if grad is None else grad[..., None, None] * inv(A).mT, None, None


class _Det(_Factors):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        A, value = ctx.saved_tensors
        if (value != 0).all():
            return (grad * value)[..., None, None] * inv(A).mT, None, None
        U, S, Vh = svd(A)  # The cofactors, with no division by a singular value.
        diagonal = _C.eye(S.shape[-1], dtype=_C.bool, device=S.device)
        others = _C.where(diagonal, 1, S[..., None, :]).prod(-1)
        return (
            (grad * det(U) * det(Vh))[..., None, None] * U * others[..., None, :] @ Vh,
            None,
            None,
        )


def svd(A: Tensor, full_matrices: bool = True) -> Svd:
    """A = U diag(S) Vh, with the singular values in falling order."""
    check_matrices("svd", A, square=False)
    return Svd(*_Svd.apply(A, "svd", {"full_matrices": full_matrices}))


def svdvals(A: Tensor) -> Tensor:
    """The singular values, in falling order."""
    return svd(A, full_matrices=False).S


def eigh(A: Tensor, UPLO: str = "L") -> Eigh:
    """The rising eigenvalues of a symmetric matrix, of which one triangle is read, and vectors."""
    check_matrices("eigh", A)
    return Eigh(*_Eigh.apply(A, "eigh", {"UPLO": UPLO}))


def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh`."""
    return eigh(A, UPLO).eigenvalues


def qr(A: Tensor, mode: str = "reduced") -> Qr:
    """An orthogonal and an upper triangular factor. The mode is "reduced", "complete" or "r"."""
    check_matrices("qr", A, square=False)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"linalg.qr: 'mode' must be 'reduced', 'complete' or 'r', not {mode!r}")
    Q, R = _Qr.apply(A, "qr", {"mode": "reduced" if mode == "r" else mode})
    return Qr(A.new_empty(0) if mode == "r" else Q, R)


def cholesky(A: Tensor, upper: bool = False) -> Tensor:
    """The lower triangular L for which L @ L.mT is the positive definite A, or its transpose."""
    check_matrices("cholesky", A)
    L: Tensor = _Cholesky.apply(A.mT if upper else A, "cholesky", {})
    if L.isnan().any():
        raise LinAlgError("linalg.cholesky: matrix is not positive definite")
    return L.mT if upper else L


def cholesky_solve(B: Tensor, L: Tensor, upper: bool = False) -> Tensor:
    """`linalg.solve` for the matrix whose Cholesky factor is `L`."""
    L = L.mT if upper else L
    return solve_triangular(L.mT, solve_triangular(L, B, upper=False), upper=True)


def det(A: Tensor) -> Tensor:
    """The determinant of each matrix."""
    check_matrices("det", A)
    result: Tensor = _Det.apply(A, "det", {})
    return result


def slogdet(A: Tensor) -> Slogdet:
    """The determinant's sign, and the logarithm of its size."""
    check_matrices("slogdet", A)
    return Slogdet(*_Slogdet.apply(A, "slogdet", {}))


def logdet(input: Tensor) -> Tensor:
    """The determinant's logarithm, which is NaN for a negative one."""
    sign, size = slogdet(input)
    return size.masked_fill(sign < 0, math.nan)


def matrix_rank(A: Tensor, *, atol: float | None = None, rtol: float | None = None) -> Tensor:
    """How many singular values exceed both `atol` and `rtol` of the largest."""
    S = svdvals(A.detach())
    if rtol is None:
        rtol = 0 if atol else finfo(A.dtype).eps * max(A.shape[-2:])
    return ((S[..., :1] * rtol).clamp_min(atol or 0) < S).sum(-1)


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None) -> Lstsq:
    """The smallest X for which A @ X is nearest to B. `residuals` and the values are empty."""
    inverse, is_vector = pinv(A, rtol=rcond), B.ndim == 1 or B.shape == A.shape[:-1]
    with autocast(A.device.type, enabled=False):
        solution = (inverse @ B[..., None])[..., 0] if is_vector else inverse @ B
    return Lstsq(solution, A.new_empty(0), matrix_rank(A, rtol=rcond), A.new_empty(0))
