"""EfficientNet B0 to B7 and V2 (Tan and Le, 2019 and 2021)."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from rushlight import Tensor, nn
from rushlight.vision.models._common import (
    Builder,
    PooledClassifier,
    builder,
    initialize,
    round_channels,
)
from rushlight.vision.models._weights import published
from rushlight.vision.ops import (
    Conv2dNormActivation,
    LayerFactory,
    SqueezeExcitation,
    StochasticDepth,
)

__all__ = [
    "EfficientNet", "EfficientNet_B0_Weights", "EfficientNet_B1_Weights", "EfficientNet_B2_Weights",
    "EfficientNet_B3_Weights", "EfficientNet_B4_Weights", "EfficientNet_B5_Weights",
    "EfficientNet_B6_Weights", "EfficientNet_B7_Weights", "EfficientNet_V2_M_Weights",
    "EfficientNet_V2_S_Weights", "efficientnet_b0", "efficientnet_b1",
    "efficientnet_b2", "efficientnet_b3", "efficientnet_b4", "efficientnet_b5", "efficientnet_b6",
    "efficientnet_b7", "efficientnet_v2_m", "efficientnet_v2_s",
]  # fmt: skip


# B0's expansion, kernel size, first stride, output channels and blocks.
_STAGES = (
    (1, 3, 1, 16, 1),
    (6, 3, 2, 24, 2),
    (6, 5, 2, 40, 2),
    (6, 3, 2, 80, 3),
    (6, 5, 1, 112, 3),
    (6, 5, 2, 192, 4),
    (6, 3, 1, 320, 1),
)
_V2_S = (
    (1, 3, 1, 24, 2),
    (4, 3, 2, 48, 4),
    (4, 3, 2, 64, 4),
    (4, 3, 2, 128, 6),
    (6, 3, 1, 160, 9),
    (6, 3, 2, 256, 15),
)
_V2_M = (
    (1, 3, 1, 24, 3),
    (4, 3, 2, 48, 5),
    (4, 3, 2, 80, 5),
    (4, 3, 2, 160, 7),
    (6, 3, 1, 176, 14),
    (6, 3, 2, 304, 18),
    (6, 3, 1, 512, 5),
)
_V2_FUSED_STAGES = 3

_unit = functools.partial(Conv2dNormActivation, activation_layer=nn.SiLU)


class MBConv(nn.Module):
    """An inverted residual block with a squeeze-and-excitation gate."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        expansion: int,
        kernel_size: int,
        stride: int,
        drop_probability: float,
        norm: LayerFactory,
    ) -> None:
        super().__init__()
        self.use_res_connect = stride == 1 and inputs == outputs
        self.out_channels = outputs
        self.block = self._branch(inputs, inputs * expansion, outputs, kernel_size, stride, norm)
        self.stochastic_depth = StochasticDepth(drop_probability, "row")

    @staticmethod
    def _branch(
        inputs: int, wide: int, outputs: int, kernel_size: int, stride: int, norm: LayerFactory
    ) -> nn.Sequential:
        return nn.Sequential(
            *([] if wide == inputs else [_unit(inputs, wide, 1, norm_layer=norm)]),
            _unit(wide, wide, kernel_size, stride, groups=wide, norm_layer=norm),
            SqueezeExcitation(wide, inputs // 4, functools.partial(nn.SiLU, inplace=True)),
            _unit(wide, outputs, 1, norm_layer=norm, activation_layer=None),
        )

    def forward(self, input: Tensor) -> Tensor:
        branch = self.block(input)
        return self.stochastic_depth(branch) + input if self.use_res_connect else branch


class FusedMBConv(MBConv):
    """One dense convolution widens and filters, and there is no gate."""

    @staticmethod
    def _branch(
        inputs: int, wide: int, outputs: int, kernel_size: int, stride: int, norm: LayerFactory
    ) -> nn.Sequential:
        if wide == inputs:
            return nn.Sequential(_unit(inputs, outputs, kernel_size, stride, norm_layer=norm))
        return nn.Sequential(
            _unit(inputs, wide, kernel_size, stride, norm_layer=norm),
            _unit(wide, outputs, 1, norm_layer=norm, activation_layer=None),
        )


class EfficientNet(PooledClassifier):
    """B0, with `width_mult` times the channels and `depth_mult` times the blocks.

    `v2_stages` takes the place of B0's stages, and makes it a V2.
    """

    def __init__(
        self,
        width_mult: float,
        depth_mult: float,
        dropout: float,
        stochastic_depth_prob: float = 0.2,
        num_classes: int = 1000,
        norm_layer: LayerFactory | None = None,
        *,
        v2_stages: Sequence[Sequence[int]] = (),
    ) -> None:
        super().__init__()
        norm = norm_layer or nn.BatchNorm2d
        stages = v2_stages or _STAGES
        depths = [math.ceil(stage[-1] * depth_mult) for stage in stages]
        drops = (stochastic_depth_prob * block / sum(depths) for block in range(sum(depths)))
        channels = round_channels((24 if v2_stages else 32) * width_mult)
        self.features = nn.Sequential(_unit(3, channels, 3, 2, norm_layer=norm))
        for (expansion, size, first_stride, width, _), depth in zip(stages, depths, strict=True):
            stage = nn.Sequential()
            block = FusedMBConv if v2_stages and len(self.features) <= _V2_FUSED_STAGES else MBConv
            for stride in [first_stride] + [1] * (depth - 1):
                inputs, channels = channels, round_channels(width * width_mult)
                stage.append(block(inputs, channels, expansion, size, stride, next(drops), norm))
            self.features.append(stage)
        last = 1280 if v2_stages else 4 * channels
        self.features.append(_unit(channels, last, 1, norm_layer=norm))
        self.avgpool = nn.AdaptiveAvgPool2d(1)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout, inplace=True), nn.Linear(last, num_classes)
        )
        bound = 1 / math.sqrt(num_classes)
        initialize(self, linear=lambda weight: nn.init.uniform_(weight, -bound, bound))


def _scaled(level: int, width: float, depth: float, dropout: float) -> Builder[EfficientNet]:
    # The published weights of the three largest were trained with TensorFlow's batch norm.
    norm = functools.partial(nn.BatchNorm2d, eps=1e-3, momentum=0.01) if level >= 5 else None
    preset: Any = {"width_mult": width, "depth_mult": depth, "dropout": dropout, "norm_layer": norm}
    return builder(f"efficientnet_b{level}", EfficientNet, **preset)


efficientnet_b0 = _scaled(0, 1.0, 1.0, 0.2)
efficientnet_b1 = _scaled(1, 1.0, 1.1, 0.2)
efficientnet_b2 = _scaled(2, 1.1, 1.2, 0.3)
efficientnet_b3 = _scaled(3, 1.2, 1.4, 0.3)
efficientnet_b4 = _scaled(4, 1.4, 1.8, 0.4)
efficientnet_b5 = _scaled(5, 1.6, 2.2, 0.4)
efficientnet_b6 = _scaled(6, 1.8, 2.6, 0.5)
efficientnet_b7 = _scaled(7, 2.0, 3.1, 0.5)
_V2: Any = {
    "width_mult": 1,
    "depth_mult": 1,
    "norm_layer": functools.partial(nn.BatchNorm2d, eps=1e-3),
}
efficientnet_v2_s = builder("efficientnet_v2_s", EfficientNet, v2_stages=_V2_S, dropout=0.2, **_V2)
efficientnet_v2_m = builder("efficientnet_v2_m", EfficientNet, v2_stages=_V2_M, dropout=0.3, **_V2)

EfficientNet_B0_Weights = published("efficientnet_b0")
EfficientNet_B1_Weights = published("efficientnet_b1")
EfficientNet_B2_Weights = published("efficientnet_b2")
EfficientNet_B3_Weights = published("efficientnet_b3")
EfficientNet_B4_Weights = published("efficientnet_b4")
EfficientNet_B5_Weights = published("efficientnet_b5")
EfficientNet_B6_Weights = published("efficientnet_b6")
EfficientNet_B7_Weights = published("efficientnet_b7")
EfficientNet_V2_S_Weights = published("efficientnet_v2_s")
EfficientNet_V2_M_Weights = published("efficientnet_v2_m")
