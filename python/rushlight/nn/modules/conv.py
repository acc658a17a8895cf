"""Convolutions and transposed convolutions in one to three dimensions."""

from collections.abc import Callable, Sequence
from typing import Any

from rushlight import Tensor
from rushlight.nn import functional as F, init
from rushlight.nn.modules.module import Module
from rushlight.nn.modules.utils import Device, DType, Sizes, as_tuple, describe, new_parameter

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The settings and weights that all convolutions share. Users' own layers subclass it too."""

    _dims: int
    _convolve: Callable[..., Tensor]
    transposed = False
    bias: Tensor | None
    padding: Any  # Sizes, or the string "same" or "valid".

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        padding: Sizes | str,
        dilation: Sizes,
        transposed: bool,
        output_padding: Sizes,
        groups: int,
        bias: bool,
        padding_mode: str,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        if not hasattr(self, "_dims"):
            self._dims = len(as_tuple(kernel_size, 1))
        self.transposed = transposed
        self.in_channels = in_channels
        self.out_channels = out_channels
        self.kernel_size: tuple[int, ...] = as_tuple(kernel_size, self._dims)
        self.stride: tuple[int, ...] = as_tuple(stride, self._dims)
        self.padding = padding if isinstance(padding, str) else as_tuple(padding, self._dims)
        self.dilation: tuple[int, ...] = as_tuple(dilation, self._dims)
        self.output_padding: tuple[int, ...] = as_tuple(output_padding, self._dims)
        self.groups = groups
        self.padding_mode = padding_mode
        if problem := self._find_problem():
            raise ValueError(f"{type(self).__name__}: {problem}")
        self._reversed_padding_repeated_twice = self._explicit_padding()

        self.weight = new_parameter(self._weight_shape(in_channels), device, dtype)
        offset = new_parameter((out_channels,), device, dtype) if bias else None
        self.register_parameter("bias", offset)
        self.reset_parameters()

    def _weight_shape(self, in_channels: int) -> tuple[int, ...]:
        rows, columns = self.out_channels, in_channels
        if self.transposed:
            rows, columns = columns, rows
        return (rows, columns // self.groups, *self.kernel_size)

    def _find_problem(self) -> str | None:
        if self.groups < 1 or self.in_channels % self.groups or self.out_channels % self.groups:
            return (
                f"'groups' ({self.groups}) must be positive and divide 'in_channels' "
                f"({self.in_channels}) and 'out_channels' ({self.out_channels})"
            )
        modes = _PADDING_MODES[:1] if self.transposed else _PADDING_MODES
        if self.padding_mode not in modes:
            return f"'padding_mode' must be one of {modes}, not {self.padding_mode!r}"
        names = () if self.transposed else ("same", "valid")
        if isinstance(self.padding, str) and self.padding not in names:
            return f"'padding' cannot be {self.padding!r}"
        if self.padding == "same" and set(self.stride) != {1}:
            return f"padding='same' needs a stride of 1, not {self.stride}"
        return None

    def _explicit_padding(self) -> list[int]:
        """The padding in the form that `F.pad` takes."""
        if self.padding == "same":
            totals = [d * (k - 1) for d, k in zip(self.dilation, self.kernel_size, strict=True)]
        else:
            totals = [0] * self._dims if self.padding == "valid" else [2 * p for p in self.padding]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def reset_parameters(self) -> None:
        init._reset_weight_and_bias(self.weight, self.bias)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if self.padding_mode == "zeros":
            return self._convolve(
                input, weight, bias, self.stride, self.padding, self.dilation, self.groups
            )
        padded = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode)
        return self._convolve(padded, weight, bias, self.stride, 0, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._dims, (1,) * self._dims
        defaults = {"padding": zeros, "dilation": ones, "output_padding": zeros, "groups": 1}
        parts = [
            f"{self.in_channels}, {self.out_channels}",
            describe(self, "kernel_size", "stride", **defaults),
            "bias=False" if self.bias is None else "",
            describe(self, padding_mode="zeros"),
        ]
        return ", ".join(filter(None, parts))


class _Conv(_ConvNd):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(
            in_channels, out_channels, *window, False, 0, groups, bias, padding_mode, device, dtype
        )


class Conv1d(_Conv):
    """Convolution over (N, C, L) or (C, L). `padding` may also be "same" or "valid"."""

    _dims = 1
    _convolve = staticmethod(F.conv1d)


class Conv2d(_Conv):
    """Convolution over (N, C, H, W) or (C, H, W). `padding` may also be "same" or "valid"."""

    _dims = 2
    _convolve = staticmethod(F.conv2d)


class Conv3d(_Conv):
    """Convolution over (N, C, D, H, W) or (C, D, H, W). `padding` may be "same" or "valid"."""

    _dims = 3
    _convolve = staticmethod(F.conv3d)


class _ConvTransposeNd(_ConvNd):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        window = kernel_size, stride, padding, dilation
        super().__init__(
            in_channels,
            out_channels,
            *window,
            True,
            output_padding,
            groups,
            bias,
            padding_mode,
            device,
            dtype,
        )

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """A stride makes several output sizes possible; `output_size` chooses one."""
        extra = list(self.output_padding)
        if output_size is not None:
            extra = self._padding_to_reach(input, output_size)
        weight, bias = self.weight, self.bias
        return self._convolve(
            input, weight, bias, self.stride, self.padding, extra, self.groups, self.dilation
        )

    def _padding_to_reach(self, input: Tensor, output_size: Sequence[int]) -> list[int]:
        if len(output_size) not in (self._dims, input.dim()):
            raise ValueError(
                f"'output_size' {list(output_size)} must have {self._dims} or {input.dim()} values"
            )
        extra = []
        for d in range(-self._dims, 0):
            window = self.dilation[d] * (self.kernel_size[d] - 1) + 1
            least = (input.size(d) - 1) * self.stride[d] + window - 2 * self.padding[d]
            if not least <= output_size[d] < least + self.stride[d]:
                raise ValueError(
                    f"'output_size' asks for {output_size[d]}, but 'input' {list(input.shape)} "
                    f"allows {least} to {least + self.stride[d] - 1}"
                )
            extra.append(output_size[d] - least)
        return extra


class ConvTranspose1d(_ConvTransposeNd):
    """The adjoint of `Conv1d`: a stride makes the output longer."""

    _dims = 1
    _convolve = staticmethod(F.conv_transpose1d)


class ConvTranspose2d(_ConvTransposeNd):
    """The adjoint of `Conv2d`: a stride makes the output larger."""

    _dims = 2
    _convolve = staticmethod(F.conv_transpose2d)


class ConvTranspose3d(_ConvTransposeNd):
    """The adjoint of `Conv3d`: a stride makes the output larger."""

    _dims = 3
    _convolve = staticmethod(F.conv_transpose3d)
