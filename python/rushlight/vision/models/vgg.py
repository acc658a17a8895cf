"""VGG (Simonyan and Zisserman, 2014)."""

from collections.abc import Sequence
from typing import Any

from rushlight import nn
from rushlight.vision.models._common import PooledClassifier, builder, initialize, small_normal
from rushlight.vision.models._weights import published

__all__ = [
    "VGG", "VGG11_BN_Weights", "VGG11_Weights", "VGG13_BN_Weights", "VGG13_Weights",
    "VGG16_BN_Weights", "VGG16_Weights", "VGG19_BN_Weights", "VGG19_Weights", "vgg11", "vgg11_bn",
    "vgg13", "vgg13_bn", "vgg16", "vgg16_bn", "vgg19", "vgg19_bn",
]  # fmt: skip


_WIDTHS = (64, 128, 256, 512, 512)
_DEPTHS = {"A": (1, 1, 2, 2, 2), "B": (2, 2, 2, 2, 2), "D": (2, 2, 3, 3, 3), "E": (2, 2, 4, 4, 4)}
cfgs: dict[str, list[Any]] = {
    version: [
        x for width, depth in zip(_WIDTHS, depths, strict=True) for x in [*[width] * depth, "M"]
    ]
    for version, depths in _DEPTHS.items()
}


class VGG(PooledClassifier):
    """`features` with 512 output channels, followed by three linear layers."""

    def __init__(
        self,
        features: nn.Sequential,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d((7, 7))
        self.classifier = nn.Sequential()
        for inputs in (_WIDTHS[-1] * 7 * 7, 4096):
            self.classifier += [nn.Linear(inputs, 4096), nn.ReLU(True), nn.Dropout(dropout)]
        self.classifier.append(nn.Linear(4096, num_classes))
        if init_weights:
            initialize(self, linear=small_normal)


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """A convolution for each number of channels, and pooling for each "M"."""
    features, channels = nn.Sequential(), 3
    for width in cfg:
        if width == "M":
            features.append(nn.MaxPool2d(2))
            continue
        norm = [nn.BatchNorm2d(int(width))] if batch_norm else []
        features += [nn.Conv2d(channels, int(width), 3, padding=1), *norm, nn.ReLU(True)]
        channels = int(width)
    return features


def _vgg(version: str, batch_norm: bool = False, **options: Any) -> VGG:
    return VGG(make_layers(cfgs[version], batch_norm), **options)


vgg11 = builder("vgg11", _vgg, version="A")
vgg13 = builder("vgg13", _vgg, version="B")
vgg16 = builder("vgg16", _vgg, version="D")
vgg19 = builder("vgg19", _vgg, version="E")
vgg11_bn = builder("vgg11_bn", vgg11, batch_norm=True)
vgg13_bn = builder("vgg13_bn", vgg13, batch_norm=True)
vgg16_bn = builder("vgg16_bn", vgg16, batch_norm=True)
vgg19_bn = builder("vgg19_bn", vgg19, batch_norm=True)

VGG11_Weights = published("vgg11")
VGG11_BN_Weights = published("vgg11_bn")
VGG13_Weights = published("vgg13")
VGG13_BN_Weights = published("vgg13_bn")
VGG16_Weights = published("vgg16")
VGG16_BN_Weights = published("vgg16_bn")
VGG19_Weights = published("vgg19")
VGG19_BN_Weights = published("vgg19_bn")
