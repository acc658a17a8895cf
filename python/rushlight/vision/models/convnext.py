"""ConvNeXt (Liu et al., 2022)."""

import functools
from collections.abc import Sequence
from typing import Any

import rushlight
from rushlight import Tensor, nn
from rushlight.vision.models._common import Builder, builder, initialize
from rushlight.vision.models._weights import published
from rushlight.vision.ops import Conv2dNormActivation, Permute, StochasticDepth

__all__ = [
    "ConvNeXt", "ConvNeXt_Base_Weights", "ConvNeXt_Large_Weights", "ConvNeXt_Small_Weights",
    "ConvNeXt_Tiny_Weights", "convnext_base", "convnext_large", "convnext_small", "convnext_tiny",
]  # fmt: skip


_EPS = 1e-6


class LayerNorm2d(nn.LayerNorm):
    """Layer norm over the channels of an (N, C, H, W) input."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class CNBlock(nn.Module):
    """A 7x7 depthwise convolution, then a two-layer perceptron at every pixel."""

    def __init__(self, dim: int, layer_scale: float, stochastic_depth_prob: float) -> None:
        super().__init__()
        self.block = nn.Sequential(
            nn.Conv2d(dim, dim, 7, padding=3, groups=dim),
            Permute([0, 2, 3, 1]),
            nn.LayerNorm(dim, _EPS),
            nn.Linear(dim, 4 * dim),
            nn.GELU(),
            nn.Linear(4 * dim, dim),
            Permute([0, 3, 1, 2]),
        )
        self.layer_scale = nn.Parameter(rushlight.full((dim, 1, 1), float(layer_scale)))
        self.stochastic_depth = StochasticDepth(stochastic_depth_prob, "row")

    def forward(self, input: Tensor) -> Tensor:
        return self.stochastic_depth(self.layer_scale * self.block(input)) + input


class ConvNeXt(nn.Module):
    """Stages of `depths` blocks. The first has `width` channels, and each next twice as many."""

    def __init__(
        self,
        width: int,
        depths: Sequence[int],
        stochastic_depth_prob: float = 0.0,
        layer_scale: float = 1e-6,
        num_classes: int = 1000,
    ) -> None:
        super().__init__()
        norm = functools.partial(LayerNorm2d, eps=_EPS)
        last_block = max(sum(depths) - 1, 1)
        drops = (stochastic_depth_prob * block / last_block for block in range(sum(depths)))
        self.features = nn.Sequential(
            Conv2dNormActivation(
                3, width, 4, 4, 0, norm_layer=norm, activation_layer=None, bias=True
            )
        )
        for stage, depth in enumerate(depths):
            if stage > 0:
                self.features.append(nn.Sequential(norm(width), nn.Conv2d(width, 2 * width, 2, 2)))
                width *= 2
            blocks = [CNBlock(width, layer_scale, next(drops)) for _ in range(depth)]
            self.features.append(nn.Sequential(*blocks))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(norm(width), nn.Flatten(), nn.Linear(width, num_classes))
        draw = functools.partial(nn.init.trunc_normal_, std=0.02)
        initialize(self, linear=draw, conv=draw)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.avgpool(self.features(x)))


def _sized(size: str, width: int, third_stage: int, drop: float) -> Builder[ConvNeXt]:
    preset: Any = {"width": width, "depths": (3, 3, third_stage, 3), "stochastic_depth_prob": drop}
    return builder(f"convnext_{size}", ConvNeXt, **preset)


convnext_tiny = _sized("tiny", 96, 9, 0.1)
convnext_small = _sized("small", 96, 27, 0.4)
convnext_base = _sized("base", 128, 27, 0.5)
convnext_large = _sized("large", 192, 27, 0.5)

ConvNeXt_Tiny_Weights = published("convnext_tiny")
ConvNeXt_Small_Weights = published("convnext_small")
ConvNeXt_Base_Weights = published("convnext_base")
ConvNeXt_Large_Weights = published("convnext_large")
