"""DeepLab v3 (Chen et al., 2017)."""

from collections.abc import Sequence

import rushlight
from rushlight import Tensor, nn
from rushlight.vision.models._weights import published
from rushlight.vision.models.resnet import resnet50, resnet101
from rushlight.vision.models.segmentation._common import Segmenter, on_resnet, unit

__all__ = [
    "DeepLabV3",
    "DeepLabV3_ResNet50_Weights",
    "DeepLabV3_ResNet101_Weights",
    "deeplabv3_resnet50",
    "deeplabv3_resnet101",
]  # fmt: skip


class DeepLabV3(Segmenter):
    """A backbone with a `DeepLabHead`."""


class ASPPPooling(nn.Sequential):
    """Features of the whole image, at every pixel."""

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input).expand(-1, -1, input.size(2), input.size(3))


class ASPP(nn.Module):
    """Convolutions with several dilations, side by side."""

    def __init__(
        self, in_channels: int, atrous_rates: Sequence[int], out_channels: int = 256
    ) -> None:
        super().__init__()
        shapes = [(1, 1), *((3, rate) for rate in atrous_rates)]
        self.convs = nn.ModuleList(
            nn.Sequential(*unit(in_channels, out_channels, *x)) for x in shapes
        )
        self.convs.append(ASPPPooling(nn.AdaptiveAvgPool2d(1), *unit(in_channels, out_channels, 1)))
        joined = len(self.convs) * out_channels
        self.project = nn.Sequential(*unit(joined, out_channels, 1), nn.Dropout(0.5))

    def forward(self, x: Tensor) -> Tensor:
        return self.project(rushlight.cat([branch(x) for branch in self.convs], 1))


class DeepLabHead(nn.Sequential):
    """`ASPP`, a 3x3 convolution, and a 1x1 one to the classes."""

    def __init__(
        self, in_channels: int, num_classes: int, atrous_rates: Sequence[int] = (12, 24, 36)
    ) -> None:
        super().__init__(
            ASPP(in_channels, atrous_rates), *unit(256, 256, 3), nn.Conv2d(256, num_classes, 1)
        )


deeplabv3_resnet50 = on_resnet("deeplabv3_resnet50", DeepLabV3, DeepLabHead, resnet50)
deeplabv3_resnet101 = on_resnet("deeplabv3_resnet101", DeepLabV3, DeepLabHead, resnet101)

DeepLabV3_ResNet50_Weights = published("deeplabv3_resnet50")
DeepLabV3_ResNet101_Weights = published("deeplabv3_resnet101")
