"""Special functions under SciPy's names."""

from rushlight._C import (
    digamma,
    erf,
    erfc,
    erfinv,
    exp2,
    expm1,
    i0,
    igamma,
    igammac,
    lgamma,
    log1p,
    log_softmax,
    logit,
    logsumexp,
    mvlgamma,
    round,
    sigmoid,
    sinc,
    softmax,
    xlogy,
)
from rushlight._names import lazy_attributes

__all__ = [
    "digamma", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammainc", "gammaincc",
    "gammaln", "i0", "log1p", "log_softmax", "logit", "logsumexp", "multigammaln", "psi", "round",
    "sinc", "softmax", "xlogy",
]  # fmt: skip

expit, psi = sigmoid, digamma
gammainc, gammaincc, gammaln, multigammaln = igamma, igammac, lgamma, mvlgamma

__getattr__ = lazy_attributes(__name__)
