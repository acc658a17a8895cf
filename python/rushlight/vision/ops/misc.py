"""Small layers. The file has torchvision's name, which pickles refer to."""

from collections.abc import Callable, Sequence
from typing import Any

import rushlight
from rushlight import Tensor, nn
from rushlight.nn.modules.utils import Sizes, as_tuple

__all__ = [
    "MLP",
    "Conv2dNormActivation",
    "FrozenBatchNorm2d",
    "Permute",
    "SqueezeExcitation",
]  # fmt: skip

LayerFactory = Callable[..., nn.Module]


def _made(layer: LayerFactory, inplace: bool | None) -> nn.Module:
    return layer() if inplace is None else layer(inplace=inplace)


class MLP(nn.Sequential):
    """Linear layers with dropout. All but the last have the norm, if any, and the activation."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: Sequence[int],
        norm_layer: LayerFactory | None = None,
        activation_layer: LayerFactory = nn.ReLU,
        inplace: bool | None = None,
        bias: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        for number, width in enumerate(hidden_channels, 1):
            self.append(nn.Linear(in_channels, width, bias))
            if number < len(hidden_channels):
                self.extend([] if norm_layer is None else [norm_layer(width)])
                self.append(_made(activation_layer, inplace))
            self.append(nn.Dropout(dropout, bool(inplace)))
            in_channels = width


class Conv2dNormActivation(nn.Sequential):
    """A convolution, then a norm and an activation unless they are None.

    By default the padding keeps the size, and there is a bias only when there is no norm.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes = 3,
        stride: Sizes = 1,
        padding: Sizes | str | None = None,
        groups: int = 1,
        norm_layer: LayerFactory | None = nn.BatchNorm2d,
        activation_layer: LayerFactory | None = nn.ReLU,
        dilation: Sizes = 1,
        inplace: bool | None = True,
        bias: bool | None = None,
    ) -> None:
        if padding is None:
            taps = zip(as_tuple(kernel_size, 2), as_tuple(dilation, 2), strict=True)
            padding = tuple((size - 1) // 2 * step for size, step in taps)
        bias = norm_layer is None if bias is None else bias
        super().__init__(
            nn.Conv2d(
                in_channels, out_channels, kernel_size, stride, padding, dilation, groups, bias
            )
        )
        if norm_layer is not None:
            self.append(norm_layer(out_channels))
        if activation_layer is not None:
            self.append(_made(activation_layer, inplace))
        self.out_channels = out_channels


class SqueezeExcitation(nn.Module):
    """Scales each channel by a gate that is computed from the means of all channels."""

    def __init__(
        self,
        input_channels: int,
        squeeze_channels: int,
        activation: LayerFactory = nn.ReLU,
        scale_activation: LayerFactory = nn.Sigmoid,
    ) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.fc1 = nn.Conv2d(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2d(squeeze_channels, input_channels, 1)
        self.activation = activation()
        self.scale_activation = scale_activation()

    def forward(self, input: Tensor) -> Tensor:
        squeezed = self.activation(self.fc1(self.avgpool(input)))
        gate: Tensor = self.scale_activation(self.fc2(squeezed))
        return input * gate


class Permute(nn.Module):
    """Reorders the dimensions."""

    def __init__(self, dims: Sequence[int]) -> None:
        super().__init__()
        self.dims = dims

    def forward(self, x: Tensor) -> Tensor:
        return x.permute(self.dims)


class FrozenBatchNorm2d(nn.Module):
    """A batch norm whose statistics, scale and shift are all fixed buffers."""

    def __init__(self, num_features: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        for name, value in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            self.register_buffer(name, rushlight.full((num_features,), float(value)))

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        state_dict.pop(prefix + "num_batches_tracked", None)
        super()._load_from_state_dict(state_dict, prefix, *rest)

    def forward(self, x: Tensor) -> Tensor:
        statistics = self.running_mean, self.running_var
        return nn.functional.batch_norm(x, *statistics, self.weight, self.bias, eps=self.eps)

    def extra_repr(self) -> str:
        return f"{len(self.weight)}, eps={self.eps}"
