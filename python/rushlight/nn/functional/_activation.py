"""Activation functions. With `inplace`, the result overwrites the input."""

import warnings

import rushlight
from rushlight import _C, Tensor
from rushlight._C import (
    celu_,
    elu_,
    gelu,
    glu,
    hardshrink,
    hardtanh_,
    leaky_relu_,
    log_sigmoid as logsigmoid,
    prelu,
    relu_,
    rrelu_,
    selu_,
    sigmoid,
    softplus,
    softshrink,
    tanh,
    threshold_,
)

__all__ = [
    "celu", "celu_", "elu", "elu_", "gelu", "glu", "gumbel_softmax", "hardshrink", "hardsigmoid",
    "hardswish", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_", "log_softmax", "logsigmoid",
    "mish", "prelu", "relu", "relu6", "relu_", "rrelu", "rrelu_", "selu", "selu_", "sigmoid",
    "silu", "softmax", "softmin", "softplus", "softshrink", "softsign", "tanh", "tanhshrink",
    "threshold", "threshold_",
]  # fmt: skip


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)."""
    return relu_(input) if inplace else _C.relu(input)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x, clamped to [min_val, max_val]."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: 'min_val' ({min_val}) exceeds 'max_val' ({max_val})")
    if not input.is_floating_point():
        min_val, max_val = int(min_val), int(max_val)
    return hardtanh_(input, min_val, max_val) if inplace else _C.hardtanh(input, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """x, clamped to [0, 6]."""
    return hardtanh(input, 0.0, 6.0, inplace)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x where it is positive, and negative_slope * x elsewhere."""
    return leaky_relu_(input, negative_slope) if inplace else _C.leaky_relu(input, negative_slope)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    return elu_(input, alpha) if inplace else _C.elu(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x where it is positive, and alpha * (exp(x / alpha) - 1) elsewhere."""
    return celu_(input, alpha) if inplace else _C.celu(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """The scaled `elu` that keeps a mean of 0 and a variance of 1."""
    return selu_(input) if inplace else _C.selu(input)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with random slopes from a range in training, and with their mean otherwise."""
    if inplace:
        return rrelu_(input, lower, upper, training)
    return _C.rrelu(input, lower, upper, training)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """x where it exceeds `threshold`, and `value` elsewhere."""
    return threshold_(input, threshold, value) if inplace else _C.threshold(input, threshold, value)


def softsign(input: Tensor) -> Tensor:
    """x / (1 + |x|)."""
    return input / (input.abs() + 1)


def tanhshrink(input: Tensor) -> Tensor:
    """x - tanh(x)."""
    return input - input.tanh()


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x * sigmoid(x)."""
    return _C.silu_(input) if inplace else _C.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * tanh(softplus(x))."""
    return _C.mish_(input) if inplace else _C.mish(input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """relu6(x + 3) / 6."""
    return _C.hardsigmoid_(input) if inplace else _C.hardsigmoid(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * hardsigmoid(x)."""
    return _C.hardswish_(input) if inplace else _C.hardswish(input)


def softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: rushlight.dtype | None = None,
) -> Tensor:
    """exp(x) / sum(exp(x)) along `dim`, computed in `dtype` if one is given."""
    return _C.softmax(input, _implied_dim(input, _stacklevel) if dim is None else dim, dtype)


def log_softmax(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: rushlight.dtype | None = None,
) -> Tensor:
    """log(softmax(x)) along `dim`, without the overflow of computing it in two steps."""
    return _C.log_softmax(input, _implied_dim(input, _stacklevel) if dim is None else dim, dtype)


def softmin(
    input: Tensor,
    dim: int | None = None,
    _stacklevel: int = 3,
    dtype: rushlight.dtype | None = None,
) -> Tensor:
    """softmax(-x) along `dim`."""
    return _C.softmax(-input, _implied_dim(input, _stacklevel) if dim is None else dim, dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1.0, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable sample of the classes along `dim`, which is sharper for a smaller `tau`.

    With `hard` it is one-hot, but keeps the gradient of the soft sample.
    """
    if eps != 1e-10:
        warnings.warn("gumbel_softmax: 'eps' is deprecated, and has no effect", stacklevel=2)
    uniform = _C.rand_like(logits, dtype=_C.float32).clamp_min(1e-20)
    soft = _C.softmax((logits - (-uniform.log()).log().to(logits.dtype)) / tau, dim)
    if not hard:
        return soft
    return _C.zeros_like(soft).scatter_(dim, soft.argmax(dim, True), 1) + (soft - soft.detach())


def _implied_dim(input: Tensor, stacklevel: int) -> int:
    dim = 0 if input.dim() in (0, 1, 3) else 1
    warnings.warn(f"softmax without 'dim' is deprecated; using dim={dim}", stacklevel=stacklevel)
    return dim
