"""SqueezeNet (Iandola et al., 2016)."""

import rushlight
from rushlight import Tensor, nn
from rushlight.vision.models._common import (
    builder,
    initialize,
    small_normal,
)
from rushlight.vision.models._weights import published

__all__ = [
    "SqueezeNet", "SqueezeNet1_0_Weights", "SqueezeNet1_1_Weights", "squeezenet1_0",
    "squeezenet1_1",
]  # fmt: skip


# The stem's channels and kernel size, and the modules that come after a pooling layer.
_VERSIONS = {"1_0": (96, 7, (0, 3, 7)), "1_1": (64, 3, (0, 2, 4))}


class Fire(nn.Module):
    """A narrow 1x1 convolution, then a 1x1 and a 3x3 one side by side."""

    def __init__(
        self, inplanes: int, squeeze_planes: int, expand1x1_planes: int, expand3x3_planes: int
    ) -> None:
        super().__init__()
        self.squeeze = nn.Conv2d(inplanes, squeeze_planes, 1)
        self.squeeze_activation = nn.ReLU(True)
        self.expand1x1 = nn.Conv2d(squeeze_planes, expand1x1_planes, 1)
        self.expand1x1_activation = nn.ReLU(True)
        self.expand3x3 = nn.Conv2d(squeeze_planes, expand3x3_planes, 3, padding=1)
        self.expand3x3_activation = nn.ReLU(True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.squeeze_activation(self.squeeze(x))
        small = self.expand1x1_activation(self.expand1x1(x))
        return rushlight.cat([small, self.expand3x3_activation(self.expand3x3(x))], 1)


class SqueezeNet(nn.Module):
    """Eight `Fire` modules, and a convolution as the classifier. `version` is "1_0" or "1_1"."""

    def __init__(self, version: str = "1_0", num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        if version not in _VERSIONS:
            raise ValueError(f"SqueezeNet: 'version' must be in {list(_VERSIONS)}, not {version!r}")
        channels, size, pooled = _VERSIONS[version]
        self.num_classes = num_classes
        self.features = nn.Sequential(nn.Conv2d(3, channels, size, 2), nn.ReLU(True))
        for number in range(8):
            if number in pooled:
                self.features.append(nn.MaxPool2d(3, 2, ceil_mode=True))
            narrow = 16 * (number // 2 + 1)
            self.features.append(Fire(channels, narrow, 4 * narrow, 4 * narrow))
            channels = 8 * narrow
        last = nn.Conv2d(channels, num_classes, 1)
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), last, nn.ReLU(True), nn.AdaptiveAvgPool2d((1, 1))
        )
        initialize(self.features, conv=nn.init.kaiming_uniform_)
        initialize(last, conv=small_normal)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.features(x)).flatten(1)


squeezenet1_0 = builder("squeezenet1_0", SqueezeNet, version="1_0")
squeezenet1_1 = builder("squeezenet1_1", SqueezeNet, version="1_1")

SqueezeNet1_0_Weights = published("squeezenet1_0")
SqueezeNet1_1_Weights = published("squeezenet1_1")
