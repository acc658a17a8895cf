"""ShuffleNet V2 (Ma et al., 2018)."""

from collections.abc import Sequence

import rushlight
from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.vision.models._common import (
    builder,
)
from rushlight.vision.models._weights import published

__all__ = [
    "ShuffleNetV2", "ShuffleNet_V2_X0_5_Weights", "ShuffleNet_V2_X1_0_Weights",
    "ShuffleNet_V2_X1_5_Weights", "ShuffleNet_V2_X2_0_Weights", "shufflenet_v2_x0_5",
    "shufflenet_v2_x1_0", "shufflenet_v2_x1_5", "shufflenet_v2_x2_0",
]  # fmt: skip


def _mixing(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return [conv, nn.BatchNorm2d(outputs), nn.ReLU(True)]


def _depthwise(channels: int, stride: int) -> list[nn.Module]:
    conv = nn.Conv2d(channels, channels, 3, stride, 1, groups=channels, bias=False)
    return [conv, nn.BatchNorm2d(channels)]


class InvertedResidual(nn.Module):
    """Two branches, whose channels are then interleaved. Without a stride, the first is empty."""

    def __init__(self, inp: int, oup: int, stride: int) -> None:
        super().__init__()
        self.stride, half = stride, oup // 2
        self.branch1 = nn.Sequential(
            *_depthwise(inp, stride) + _mixing(inp, half) if stride > 1 else []
        )
        first = _mixing(inp if stride > 1 else half, half)
        self.branch2 = nn.Sequential(*first, *_depthwise(half, stride), *_mixing(half, half))

    def forward(self, x: Tensor) -> Tensor:
        first, second = (x, x) if self.stride > 1 else x.chunk(2, 1)
        return F.channel_shuffle(rushlight.cat([self.branch1(first), self.branch2(second)], 1), 2)


class ShuffleNetV2(nn.Module):
    """A stem, three stages and a last convolution, each with one of `stages_out_channels`."""

    def __init__(
        self,
        stages_repeats: Sequence[int] = (4, 8, 4),
        stages_out_channels: Sequence[int] = (24, 116, 232, 464, 1024),
        num_classes: int = 1000,
    ) -> None:
        super().__init__()
        if len(stages_repeats) != 3 or len(widths := stages_out_channels) != 5:
            raise ValueError("ShuffleNetV2: needs three 'stages_repeats' and five widths")
        self.conv1, self.maxpool = (
            nn.Sequential(*_mixing(3, widths[0], 3, 2)),
            nn.MaxPool2d(3, 2, 1),
        )
        for stage, depth in enumerate(stages_repeats):
            inputs, width = widths[stage : stage + 2]
            blocks = nn.Sequential(InvertedResidual(inputs, width, 2))
            blocks.extend(InvertedResidual(width, width, 1) for _ in range(depth - 1))
            self.add_module(f"stage{stage + 2}", blocks)
        self.conv5, self.fc = (
            nn.Sequential(*_mixing(widths[3], widths[4])),
            nn.Linear(widths[4], num_classes),
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.stage4(self.stage3(self.stage2(self.maxpool(self.conv1(x)))))
        return self.fc(self.conv5(x).mean([2, 3]))


shufflenet_v2_x0_5 = builder(
    "shufflenet_v2_x0_5", ShuffleNetV2, stages_out_channels=(24, 48, 96, 192, 1024)
)
shufflenet_v2_x1_0 = builder(
    "shufflenet_v2_x1_0", ShuffleNetV2, stages_out_channels=(24, 116, 232, 464, 1024)
)
shufflenet_v2_x1_5 = builder(
    "shufflenet_v2_x1_5", ShuffleNetV2, stages_out_channels=(24, 176, 352, 704, 1024)
)
shufflenet_v2_x2_0 = builder(
    "shufflenet_v2_x2_0", ShuffleNetV2, stages_out_channels=(24, 244, 488, 976, 2048)
)

ShuffleNet_V2_X0_5_Weights = published("shufflenet_v2_x0_5")
ShuffleNet_V2_X1_0_Weights = published("shufflenet_v2_x1_0")
ShuffleNet_V2_X1_5_Weights = published("shufflenet_v2_x1_5")
ShuffleNet_V2_X2_0_Weights = published("shufflenet_v2_x2_0")
