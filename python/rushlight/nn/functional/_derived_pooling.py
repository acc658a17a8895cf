"""Built on max and average pooling: power means, unpooling and fractional windows."""

import math
from collections.abc import Sequence

import rushlight
from rushlight import _C, Tensor
from rushlight.nn.functional._pooling import Pooled, Sizes

__all__ = [
    "fractional_max_pool2d", "fractional_max_pool3d", "lp_pool1d", "lp_pool2d", "lp_pool3d",
    "max_unpool1d", "max_unpool2d", "max_unpool3d",
]  # fmt: skip

Ratios = float | Sequence[float]


def lp_pool1d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The root of the sum of powers in each window over the last dimension."""
    return _lp_pool(input, norm_type, _each(kernel_size, 1), stride, ceil_mode)


def lp_pool2d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The root of the sum of powers in each window over the last two dimensions."""
    return _lp_pool(input, norm_type, _each(kernel_size, 2), stride, ceil_mode)


def lp_pool3d(
    input: Tensor,
    norm_type: float,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The root of the sum of powers in each window over the last three dimensions."""
    return _lp_pool(input, norm_type, _each(kernel_size, 3), stride, ceil_mode)


def max_unpool1d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the results of `max_pool1d` back where they came from, among zeros."""
    return _unpool(input, indices, _each(kernel_size, 1), stride, padding, output_size)


def max_unpool2d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the results of `max_pool2d` back where they came from, among zeros."""
    return _unpool(input, indices, _each(kernel_size, 2), stride, padding, output_size)


def max_unpool3d(
    input: Tensor,
    indices: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Puts the results of `max_pool3d` back where they came from, among zeros."""
    return _unpool(input, indices, _each(kernel_size, 3), stride, padding, output_size)


def fractional_max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Pooled:
    """Max pooling of the last two dimensions, with windows at random steps."""
    kernel = _each(kernel_size, 2)
    result = _fractional_pool(input, kernel, output_size, output_ratio, _random_samples)
    return result if return_indices else result[0]


def fractional_max_pool3d(
    input: Tensor,
    kernel_size: Sizes,
    output_size: Sizes | None = None,
    output_ratio: Ratios | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Pooled:
    """Max pooling of the last three dimensions, with windows at random steps."""
    kernel = _each(kernel_size, 3)
    result = _fractional_pool(input, kernel, output_size, output_ratio, _random_samples)
    return result if return_indices else result[0]


def _each(sizes: Sizes, dims: int) -> list[int]:
    if isinstance(sizes, int):
        return [sizes] * dims
    listed = list(sizes)
    if len(listed) not in (1, dims):
        raise ValueError(f"pooling over {dims} dimensions cannot take the sizes {listed}")
    return listed * (dims // len(listed))


def _check_rank(input: Tensor, dims: int) -> None:
    if input.dim() not in (dims + 1, dims + 2):
        raise RuntimeError(f"'input' {list(input.shape)} must be {dims + 1}-D or {dims + 2}-D")


def _lp_pool(
    input: Tensor, power: float, kernel: list[int], stride: Sizes | None, ceil_mode: bool
) -> Tensor:
    step = kernel if stride is None else stride
    if math.isinf(power):
        sign = 1 if power > 0 else -1
        return _window_maxima(input.abs() * sign, kernel, step, ceil_mode)[0] * sign
    if len(kernel) == 1:
        means = _C.avg_pool1d(input.pow(power), kernel, step, 0, ceil_mode)
    elif len(kernel) == 2:
        means = _C.avg_pool2d(input.pow(power), kernel, step, 0, ceil_mode)
    else:
        means = _C.avg_pool3d(input.pow(power), kernel, step, 0, ceil_mode)
    # The root's slope is infinite at zero, where the gradient is defined as zero.
    return (_C.where(means == 0, 0, means) * math.prod(kernel)).pow(1 / power)


def _window_maxima(
    input: Tensor, kernel: list[int], stride: Sizes, ceil_mode: bool
) -> tuple[Tensor, Tensor]:
    if len(kernel) == 1:
        return _C.max_pool1d_with_indices(input, kernel, stride, 0, 1, ceil_mode)
    if len(kernel) == 2:
        return _C.max_pool2d_with_indices(input, kernel, stride, 0, 1, ceil_mode)
    return _C.max_pool3d_with_indices(input, kernel, stride, 0, 1, ceil_mode)


def _unpool(
    input: Tensor,
    indices: Tensor,
    kernel: list[int],
    stride: Sizes | None,
    padding: Sizes,
    output_size: Sequence[int] | None,
) -> Tensor:
    dims = len(kernel)
    _check_rank(input, dims)
    if indices.shape != input.shape:
        raise RuntimeError(
            f"max_unpool: 'indices' {list(indices.shape)} must have the shape of "
            f"'input' {list(input.shape)}"
        )
    steps, pads = kernel if stride is None else _each(stride, dims), _each(padding, dims)
    sizes = [(input.size(d - dims) - 1) * steps[d] + kernel[d] - 2 * pads[d] for d in range(dims)]
    if output_size is not None:
        wanted = list(output_size)[-dims:]
        if not dims <= len(output_size) <= dims + 2 or any(
            abs(wanted[d] - sizes[d]) >= steps[d] for d in range(dims)
        ):
            raise ValueError(
                f"max_unpool: 'output_size' {list(output_size)} must be less than a stride away "
                f"from {sizes}"
            )
        sizes = wanted
    planes = input.new_zeros([*input.shape[:-dims], *sizes])
    planes.flatten(-dims).scatter_(-1, indices.flatten(-dims), input.flatten(-dims))
    return planes


def _has_kernel(input: Tensor, samples: Tensor) -> bool:
    """A trace must hold operators that any device and an export have."""
    dtype = input.dtype
    return (
        (dtype is rushlight.float32 or dtype is rushlight.float64)
        and samples.dtype is dtype
        and not input.is_cuda
        and not rushlight.jit.is_tracing()
    )


def _fractional_pool(
    input: Tensor,
    kernel: list[int],
    output_size: Sizes | None,
    output_ratio: Ratios | None,
    samples: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Pools at every position, and picks each plane's own windows from those."""
    dims = len(kernel)
    if output_size is not None:
        sizes = _each(output_size, dims)
    elif output_ratio is not None:
        _check_rank(input, dims)
        ratios = [output_ratio] * dims if isinstance(output_ratio, int | float) else output_ratio
        sizes = _each([int(input.size(d - dims) * ratio) for d, ratio in enumerate(ratios)], dims)
    else:
        raise ValueError("fractional_max_pool: give 'output_size' or 'output_ratio'")
    if samples is None:
        samples = _C.rand([*input.shape[:-dims], dims], dtype=input.dtype, device=input.device)
    if not rushlight.jit.is_scripting() and _has_kernel(input, samples):
        pooled = _C._direct_fractional_max_pool(input, kernel, sizes, samples)
        return pooled[0], pooled[1]
    _check_rank(input, dims)
    planes = list(input.shape[:-dims])
    samples = samples.reshape([*planes, dims]).detach()

    values, indices = _window_maxima(input, kernel, 1, False)
    for d in range(dims):
        last = values.size(d - dims) - 1
        if not 1 <= sizes[d] <= last + 1:
            raise RuntimeError(
                f"fractional_max_pool: {sizes} windows of {kernel} do not fit "
                f"'input' {list(input.shape)}"
            )
        phase = samples.narrow(-1, 1 - d if dims == 2 else d, 1)  # In 2-D the width's comes first.
        step = last / max(sizes[d] - 1, 1)
        places = _C.arange(sizes[d], dtype=phase.dtype, device=phase.device)
        starts = ((places + phase) * step).long() - (phase * step).long()
        starts[..., -1] = last
        shape = list(values.shape)
        shape[d - dims] = sizes[d]
        picks = starts.view(planes + [sizes[d] if i == d else 1 for i in range(dims)]).expand(shape)
        values, indices = values.gather(d - dims, picks), indices.gather(d - dims, picks)
    return values, indices
