"""The decompositions under the names and conventions that they had before `linalg`."""

from typing import NamedTuple

from rushlight import _decompositions
from rushlight._C import Tensor


class Svd(NamedTuple):
    U: Tensor
    S: Tensor
    V: Tensor


def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Svd:
    """input = U diag(S) V.mT. Without `compute_uv`, U and V are square and zero."""
    U, S, Vh = _decompositions.svd(input, full_matrices=not (some and compute_uv))
    return Svd(U, S, Vh.mT) if compute_uv else Svd(U.new_zeros(U.shape), S, Vh.new_zeros(Vh.shape))


def qr(input: Tensor, some: bool = True) -> _decompositions.Qr:
    """`linalg.qr`, reduced if `some`."""
    return _decompositions.qr(input, "reduced" if some else "complete")


def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> Svd:
    """The first `q` principal components, exactly: what ever more iterations would approach."""
    q = min(6, *A.shape[-2:]) if q is None else q
    if not 0 <= q <= min(A.shape[-2:]) or niter < 0:
        raise ValueError(f"pca_lowrank: q={q} and niter={niter} do not suit {list(A.shape)}")
    return Svd(*(part[..., :q] for part in svd(A - A.mean(-2, True) if center else A)))
