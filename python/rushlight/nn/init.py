"""Weight initialisers. Each fills its tensor in place, outside autograd, and returns it."""

import math
from contextvars import ContextVar

import rushlight
from rushlight import Generator, Tensor
from rushlight._names import lazy_attributes

_UNIT_GAIN = ("linear", "sigmoid", *(f"conv{t}{d}d" for t in ("", "_transpose") for d in "123"))
_GAINS = dict.fromkeys(_UNIT_GAIN, 1.0) | {"tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_skipping = ContextVar("skipping", default=False)  # Set by `nn.utils.skip_init`.


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on the weights' deviation that makes up for `nonlinearity`.

    `param` is the negative slope of "leaky_relu".
    """
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"calculate_gain: the slope must be a number, not {param!r}")
        return math.sqrt(2 / (1 + slope**2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"calculate_gain: unknown nonlinearity {nonlinearity!r}")
    return _GAINS[nonlinearity]


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draws uniformly from [a, b)."""
    if _skipping.get():
        return tensor
    with rushlight.no_grad():
        return tensor.uniform_(a, b, generator=generator)


def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draws from a normal distribution."""
    if _skipping.get():
        return tensor
    with rushlight.no_grad():
        return tensor.normal_(mean, std, generator=generator)


def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draws from the part of a normal distribution that lies in [a, b]."""
    if _skipping.get():
        return tensor
    if not (std > 0 and a < b):
        raise ValueError(f"trunc_normal_: needs std > 0 and a < b, but got {std=}, {a=}, {b=}")
    low, high = (a - mean) / std, (b - mean) / std
    values = _truncated_standard_normal(tensor.numel(), low, high, generator)
    with rushlight.no_grad():
        return tensor.copy_((values * std + mean).view(tensor.shape)).clamp_(a, b)


def _truncated_standard_normal(
    count: int, low: float, high: float, generator: Generator | None
) -> Tensor:
    """Rejection sampling, with a proposal that is accepted often wherever the interval lies."""
    nearest = min(max(low, 0.0), high)  # Where the density is highest.
    if nearest == 0 and high - low > 2:
        return _redraw_outside(count, low, high, generator)
    # Beyond this distance the density is under exp(-18) of its peak.
    reach = math.sqrt(nearest**2 + 36)
    low, high = max(low, -reach), min(high, reach)
    parts = [rushlight.empty(0)]
    while count > 0:
        proposed = uniform_(rushlight.empty(count + 16), low, high, generator)
        chance = ((nearest - proposed) * (nearest + proposed) / 2).exp()
        parts.append(proposed[uniform_(rushlight.empty_like(chance), 0, 1, generator) < chance])
        parts[-1] = parts[-1][:count]
        count -= len(parts[-1])
    return rushlight.cat(parts)


def _redraw_outside(count: int, low: float, high: float, generator: Generator | None) -> Tensor:
    values = normal_(rushlight.empty(count), generator=generator)
    outside = (values < low) | (values > high)
    if missing := int(outside.sum()):
        values[outside] = _redraw_outside(missing, low, high, generator)
    return values


def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fills with `val`."""
    with rushlight.no_grad():
        return tensor.fill_(val)


def ones_(tensor: Tensor) -> Tensor:
    """Fills with ones."""
    return constant_(tensor, 1.0)


def zeros_(tensor: Tensor) -> Tensor:
    """Fills with zeros."""
    return constant_(tensor, 0.0)


def eye_(tensor: Tensor) -> Tensor:
    """Makes a linear layer's weight the identity."""
    _check_dims("eye_", tensor, 2, 2)
    with rushlight.no_grad():
        return tensor.copy_(rushlight.eye(tensor.size(0), tensor.size(1)))


def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Makes a convolution's weight pass on as many of each group's channels as it can."""
    _check_dims("dirac_", tensor, 3, 5)
    outputs, inputs, *kernel = tensor.shape
    if groups < 1 or outputs % groups:
        raise ValueError(f"dirac_: 'groups' ({groups}) must divide the {outputs} output channels")
    centre = [size // 2 for size in kernel]
    with rushlight.no_grad():
        tensor.zero_()
        for group in range(groups):
            for channel in range(min(outputs // groups, inputs)):
                tensor[group * (outputs // groups) + channel, channel, *centre] = 1
    return tensor


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Draws uniformly, with deviation gain * sqrt(2 / (fan_in + fan_out))."""
    return _uniform_with_deviation(tensor, _xavier_deviation(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draws normally, with deviation gain * sqrt(2 / (fan_in + fan_out))."""
    return normal_(tensor, 0.0, _xavier_deviation(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draws uniformly, with deviation calculate_gain(nonlinearity, a) / sqrt(fan)."""
    deviation = _kaiming_deviation(tensor, a, mode, nonlinearity)
    return _uniform_with_deviation(tensor, deviation, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draws normally, with deviation calculate_gain(nonlinearity, a) / sqrt(fan)."""
    return normal_(tensor, 0.0, _kaiming_deviation(tensor, a, mode, nonlinearity), generator)


def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draws a matrix with orthonormal rows or columns; dimensions after the first count as one."""
    if _skipping.get():
        return tensor
    import numpy  # Too slow to import with the package.

    _check_dims("orthogonal_", tensor, 2)
    rows, columns = tensor.size(0), math.prod(tensor.shape[1:])
    tall = rushlight.empty(max(rows, columns), min(rows, columns), dtype=rushlight.float64)
    q, r = numpy.linalg.qr(normal_(tall, generator=generator).numpy())
    # Without the signs, the factorisation's convention would bias the distribution.
    matrix = rushlight.from_numpy(q * numpy.sign(numpy.diag(r)) * gain)
    with rushlight.no_grad():
        return tensor.copy_((matrix if rows >= columns else matrix.t()).reshape(tensor.shape))


def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Draws a matrix normally, then zeroes the fraction `sparsity` of each column."""
    if _skipping.get():
        return tensor
    _check_dims("sparse_", tensor, 2, 2)
    rows, columns = tensor.shape
    normal_(tensor, 0.0, std, generator)
    with rushlight.no_grad():
        for column in range(columns):
            shuffled = rushlight.randperm(rows, generator=generator)
            tensor[shuffled[: math.ceil(sparsity * rows)], column] = 0
    return tensor


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _check_dims("fan-in and fan-out", tensor, 2)
    window = math.prod(tensor.shape[2:])
    return tensor.size(1) * window, tensor.size(0) * window


def _xavier_deviation(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_deviation(tensor: Tensor, slope: float, mode: str, nonlinearity: str) -> float:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"'mode' must be 'fan_in' or 'fan_out', not {mode!r}")
    fan = _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]
    return calculate_gain(nonlinearity, slope) / math.sqrt(max(fan, 1))


def _uniform_with_deviation(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def _reset_weight_and_bias(weight: Tensor, bias: Tensor | None) -> None:
    """The default of linear and convolution layers: uniform within 1 / sqrt(fan_in)."""
    fan_in, _ = _calculate_fan_in_and_fan_out(weight)
    bound = 1 / math.sqrt(fan_in) if fan_in else 0.0
    uniform_(weight, -bound, bound)
    if bias is not None:
        uniform_(bias, -bound, bound)


def _check_dims(name: str, tensor: Tensor, least: int, most: float = math.inf) -> None:
    if not least <= tensor.dim() <= most:
        wanted = {least: f"{least}", math.inf: f"{least} or more"}.get(most, f"{least} to {most}")
        raise ValueError(f"{name}: needs {wanted} dimensions, but got {list(tensor.shape)}")


# The names of before PyTorch 0.4, which published models still use.
constant, dirac, eye, normal, uniform = constant_, dirac_, eye_, normal_, uniform_
kaiming_normal, kaiming_uniform, orthogonal = kaiming_normal_, kaiming_uniform_, orthogonal_
xavier_normal, xavier_uniform, sparse = xavier_normal_, xavier_uniform_, sparse_

__getattr__ = lazy_attributes(__name__)
