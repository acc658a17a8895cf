"""Deformable convolution (Dai et al., 2017; Zhu et al., 2019)."""

import rushlight
from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.nn.modules.utils import Sizes, as_tuple, describe, new_parameter

__all__ = ["DeformConv2d", "deform_conv2d"]


def deform_conv2d(
    input: Tensor,
    offset: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    mask: Tensor | None = None,
) -> Tensor:
    """A convolution whose taps each read a bilinear sample `offset` away, times `mask`.

    `offset` has a (down, across) pair of channels for each tap of each group of input channels.
    """
    strides, paddings, dilations = as_tuple(stride, 2), as_tuple(padding, 2), as_tuple(dilation, 2)
    count, channels, taps = input.size(0), input.size(1), weight.size(2) * weight.size(3)
    places = []  # Of each tap of each output, along the rows and along the columns.
    for d in range(2):
        reach = rushlight.arange(weight.size(2 + d), device=input.device) * dilations[d]
        last = input.size(2 + d) + 2 * paddings[d] - (len(reach) - 1) * dilations[d]
        places.append(
            reach[:, None]
            + rushlight.arange(0, last, strides[d], device=input.device)
            - paddings[d]
        )
    height, width, sets = places[0].size(1), places[1].size(1), offset.size(1) // (2 * taps)
    if (
        sets == 0
        or channels % sets
        or list(offset.shape) != [count, 2 * taps * sets, height, width]
    ):
        raise RuntimeError(
            f"deform_conv2d: 'offset' {list(offset.shape)} does not fit {taps} taps, "
            f"{channels} channels and an output of {height}x{width}"
        )
    moves = offset.reshape(count * sets, weight.size(2), weight.size(3), 2, height, width)
    y = (2 * (moves[:, :, :, 0] + places[0][:, None, :, None]) + 1) / input.size(2) - 1
    x = (2 * (moves[:, :, :, 1] + places[1][:, None, :]) + 1) / input.size(3) - 1
    # With the taps of an output side by side, an ordinary convolution finishes the work.
    grid = rushlight.stack([x, y], -1).flatten(1, 2).flatten(2, 3).transpose(1, 2)
    samples = F.grid_sample(input.unflatten(1, (sets, -1)).flatten(0, 1), grid, align_corners=False)
    if mask is not None:
        if list(mask.shape) != [count, sets * taps, height, width]:
            raise RuntimeError(f"deform_conv2d: 'mask' {list(mask.shape)} does not fit 'offset'")
        samples = samples * mask.reshape(count * sets, 1, taps, height * width).mT
    samples, filters = (
        samples.reshape(count, channels, height * width, taps),
        weight.flatten(2)[:, :, None],
    )
    result = F.conv2d(samples, filters, bias, groups=channels // weight.size(1))
    return result.reshape(count, weight.size(0), height, width)


class DeformConv2d(nn.Module):
    """`deform_conv2d` as a layer."""

    bias: nn.Parameter | None

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
    ) -> None:
        super().__init__()
        if in_channels % groups or out_channels % groups:
            raise ValueError(f"DeformConv2d: the channels must be multiples of {groups} groups")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride = as_tuple(kernel_size, 2), as_tuple(stride, 2)
        self.padding, self.dilation = as_tuple(padding, 2), as_tuple(dilation, 2)
        self.weight = new_parameter(
            (out_channels, in_channels // groups, *self.kernel_size), None, None
        )
        self.register_parameter("bias", new_parameter([out_channels], None, None) if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init._reset_weight_and_bias(self.weight, self.bias)

    def forward(self, input: Tensor, offset: Tensor, mask: Tensor | None = None) -> Tensor:
        geometry = self.stride, self.padding, self.dilation
        return deform_conv2d(input, offset, self.weight, self.bias, *geometry, mask)

    def extra_repr(self) -> str:
        settings = describe(
            self, "kernel_size", "stride", padding=(0, 0), dilation=(1, 1), groups=1
        )
        return f"{self.in_channels}, {self.out_channels}, {settings}"
