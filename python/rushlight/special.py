"""Special functions under SciPy's names."""

import math

from rushlight._C import (
    Tensor,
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
    "digamma", "entr", "erf", "erfc", "erfinv", "exp2", "expit", "expm1", "gammainc", "gammaincc",
    "gammaln", "i0", "log1p", "log_softmax", "logit", "logsumexp", "multigammaln", "ndtr", "psi",
    "round", "sinc", "softmax", "xlogy",
]  # fmt: skip

expit, psi = sigmoid, digamma
gammainc, gammaincc, gammaln, multigammaln = igamma, igammac, lgamma, mvlgamma

__getattr__ = lazy_attributes(__name__)


def entr(input: Tensor) -> Tensor:
    """-x log x, which is 0 at 0, and minus infinity below."""
    return (-xlogy(input, input)).masked_fill(input < 0, -math.inf)


def ndtr(input: Tensor) -> Tensor:
    """The standard normal distribution's share below each value."""
    return erfc(input * -math.sqrt(0.5)) / 2
