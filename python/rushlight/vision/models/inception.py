"""Inception v3 (Szegedy et al., 2016)."""

from collections.abc import Callable
from typing import Any, NamedTuple

import rushlight
from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.nn.modules.utils import Sizes
from rushlight.vision.models._common import (
    builder,
    initialize,
    load_plainly,
)
from rushlight.vision.models._weights import published

__all__ = [
    "Inception3", "InceptionOutputs", "Inception_V3_Weights", "inception_v3",
]  # fmt: skip


class InceptionOutputs(NamedTuple):
    logits: Tensor
    aux_logits: Tensor


class BasicConv2d(nn.Module):
    """A convolution, a norm and a ReLU."""

    def __init__(
        self, inputs: int, outputs: int, size: Sizes, stride: int = 1, padding: Sizes = 0
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
        self.bn = nn.BatchNorm2d(outputs, eps=1e-3)

    def forward(self, x: Tensor) -> Tensor:
        return self.bn(self.conv(x)).relu_()


def _same(inputs: int, outputs: int, height: int = 1, width: int = 1) -> BasicConv2d:
    return BasicConv2d(inputs, outputs, (height, width), padding=(height // 2, width // 2))


class InceptionA(nn.Module):
    def __init__(self, in_channels: int, pool_features: int) -> None:
        super().__init__()
        self.branch1x1 = _same(in_channels, 64)
        self.branch5x5_1, self.branch5x5_2 = _same(in_channels, 48), _same(48, 64, 5, 5)
        self.branch3x3dbl_1, self.branch3x3dbl_2 = _same(in_channels, 64), _same(64, 96, 3, 3)
        self.branch3x3dbl_3, self.branch_pool = (
            _same(96, 96, 3, 3),
            _same(in_channels, pool_features),
        )

    def forward(self, x: Tensor) -> Tensor:
        wide, pooled = (
            self.branch5x5_2(self.branch5x5_1(x)),
            self.branch_pool(F.avg_pool2d(x, 3, 1, 1)),
        )
        deep = self.branch3x3dbl_3(self.branch3x3dbl_2(self.branch3x3dbl_1(x)))
        return rushlight.cat([self.branch1x1(x), wide, deep, pooled], 1)


class InceptionB(nn.Module):
    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.branch3x3 = BasicConv2d(in_channels, 384, 3, 2)
        self.branch3x3dbl_1, self.branch3x3dbl_2 = _same(in_channels, 64), _same(64, 96, 3, 3)
        self.branch3x3dbl_3 = BasicConv2d(96, 96, 3, 2)

    def forward(self, x: Tensor) -> Tensor:
        deep = self.branch3x3dbl_3(self.branch3x3dbl_2(self.branch3x3dbl_1(x)))
        return rushlight.cat([self.branch3x3(x), deep, F.max_pool2d(x, 3, 2)], 1)


class InceptionC(nn.Module):
    def __init__(self, in_channels: int, channels_7x7: int) -> None:
        super().__init__()
        c = channels_7x7
        self.branch1x1, self.branch7x7_1 = _same(in_channels, 192), _same(in_channels, c)
        self.branch7x7_2, self.branch7x7_3 = _same(c, c, 1, 7), _same(c, 192, 7, 1)
        self.branch7x7dbl_1, self.branch7x7dbl_2 = _same(in_channels, c), _same(c, c, 7, 1)
        self.branch7x7dbl_3, self.branch7x7dbl_4 = _same(c, c, 1, 7), _same(c, c, 7, 1)
        self.branch7x7dbl_5, self.branch_pool = _same(c, 192, 1, 7), _same(in_channels, 192)

    def forward(self, x: Tensor) -> Tensor:
        wide = self.branch7x7_3(self.branch7x7_2(self.branch7x7_1(x)))
        deep = self.branch7x7dbl_3(self.branch7x7dbl_2(self.branch7x7dbl_1(x)))
        deep = self.branch7x7dbl_5(self.branch7x7dbl_4(deep))
        pooled = self.branch_pool(F.avg_pool2d(x, 3, 1, 1))
        return rushlight.cat([self.branch1x1(x), wide, deep, pooled], 1)


class InceptionD(nn.Module):
    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.branch3x3_1, self.branch3x3_2 = _same(in_channels, 192), BasicConv2d(192, 320, 3, 2)
        self.branch7x7x3_1, self.branch7x7x3_2 = _same(in_channels, 192), _same(192, 192, 1, 7)
        self.branch7x7x3_3, self.branch7x7x3_4 = _same(192, 192, 7, 1), BasicConv2d(192, 192, 3, 2)

    def forward(self, x: Tensor) -> Tensor:
        deep = self.branch7x7x3_3(self.branch7x7x3_2(self.branch7x7x3_1(x)))
        short = self.branch3x3_2(self.branch3x3_1(x))
        return rushlight.cat([short, self.branch7x7x3_4(deep), F.max_pool2d(x, 3, 2)], 1)


class InceptionE(nn.Module):
    def __init__(self, in_channels: int) -> None:
        super().__init__()
        self.branch1x1, self.branch3x3_1 = _same(in_channels, 320), _same(in_channels, 384)
        self.branch3x3_2a, self.branch3x3_2b = _same(384, 384, 1, 3), _same(384, 384, 3, 1)
        self.branch3x3dbl_1, self.branch3x3dbl_2 = _same(in_channels, 448), _same(448, 384, 3, 3)
        self.branch3x3dbl_3a, self.branch3x3dbl_3b = _same(384, 384, 1, 3), _same(384, 384, 3, 1)
        self.branch_pool = _same(in_channels, 192)

    def forward(self, x: Tensor) -> Tensor:
        short, deep = self.branch3x3_1(x), self.branch3x3dbl_2(self.branch3x3dbl_1(x))
        parts = [self.branch1x1(x), self.branch3x3_2a(short), self.branch3x3_2b(short)]
        parts += [self.branch3x3dbl_3a(deep), self.branch3x3dbl_3b(deep)]
        return rushlight.cat([*parts, self.branch_pool(F.avg_pool2d(x, 3, 1, 1))], 1)


class InceptionAux(nn.Module):
    """A second classifier, in the middle, which helps in training."""

    def __init__(self, in_channels: int, num_classes: int) -> None:
        super().__init__()
        self.conv0, self.conv1 = _same(in_channels, 128), BasicConv2d(128, 768, 5)
        self.fc = nn.Linear(768, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc(self.conv1(self.conv0(F.avg_pool2d(x, 5, 3))).mean([2, 3]))


def from_imagenet_statistics(x: Tensor) -> Tensor:
    """Takes images that were normalised with ImageNet's statistics to [-1, 1]."""
    deviation, mean = x.new_tensor([0.229, 0.224, 0.225]), x.new_tensor([0.485, 0.456, 0.406])
    return x * (2 * deviation).view(3, 1, 1) + (2 * mean - 1).view(3, 1, 1)


def truncated_normal(module: nn.Module, std: float) -> None:
    def draw(weight: Tensor) -> None:
        nn.init.trunc_normal_(weight, std=std)

    initialize(module, draw, draw)


class Inception3(nn.Module):
    """For images of 299x299. In training with `aux_logits`, it gives `InceptionOutputs`."""

    AuxLogits: InceptionAux | None

    def __init__(
        self,
        num_classes: int = 1000,
        aux_logits: bool = True,
        transform_input: bool = False,
        *,
        init_weights: bool | None = None,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.aux_logits, self.transform_input = aux_logits, transform_input
        self.Conv2d_1a_3x3, self.Conv2d_2a_3x3 = BasicConv2d(3, 32, 3, 2), BasicConv2d(32, 32, 3)
        self.Conv2d_2b_3x3, self.maxpool1 = _same(32, 64, 3, 3), nn.MaxPool2d(3, 2)
        self.Conv2d_3b_1x1, self.Conv2d_4a_3x3 = _same(64, 80), BasicConv2d(80, 192, 3)
        self.maxpool2, self.Mixed_5b = nn.MaxPool2d(3, 2), InceptionA(192, 32)
        self.Mixed_5c, self.Mixed_5d = InceptionA(256, 64), InceptionA(288, 64)
        self.Mixed_6a, self.Mixed_6b = InceptionB(288), InceptionC(768, 128)
        self.Mixed_6c, self.Mixed_6d = InceptionC(768, 160), InceptionC(768, 160)
        self.Mixed_6e = InceptionC(768, 192)
        self.AuxLogits = InceptionAux(768, num_classes) if aux_logits else None
        self.Mixed_7a, self.Mixed_7b = InceptionD(768), InceptionE(1280)
        self.Mixed_7c, self.avgpool = InceptionE(2048), nn.AdaptiveAvgPool2d((1, 1))
        self.dropout, self.fc = nn.Dropout(dropout), nn.Linear(2048, num_classes)
        if init_weights is not False:
            truncated_normal(self, 0.1)
            if self.AuxLogits is not None:
                truncated_normal(self.AuxLogits.conv1, 0.01)
                truncated_normal(self.AuxLogits.fc, 0.001)

    def forward(self, x: Tensor) -> Any:
        x = from_imagenet_statistics(x) if self.transform_input else x
        x = self.maxpool1(self.Conv2d_2b_3x3(self.Conv2d_2a_3x3(self.Conv2d_1a_3x3(x))))
        x = self.maxpool2(self.Conv2d_4a_3x3(self.Conv2d_3b_1x1(x)))
        x = self.Mixed_6a(self.Mixed_5d(self.Mixed_5c(self.Mixed_5b(x))))
        middle = self.Mixed_6e(self.Mixed_6d(self.Mixed_6c(self.Mixed_6b(x))))
        x = self.avgpool(self.Mixed_7c(self.Mixed_7b(self.Mixed_7a(middle))))
        logits = self.fc(self.dropout(x).flatten(1))
        if self.AuxLogits is not None and self.aux_logits and self.training:
            return InceptionOutputs(logits, self.AuxLogits(middle))
        return logits


def load_with_heads(prefix: str, by_default: bool) -> Callable[..., Any]:
    """A `load` for weights that hold auxiliary classifiers, and need their own input scaling."""

    def load(make: Callable[..., nn.Module], options: dict[str, Any], state: Any) -> nn.Module:
        options = {
            "aux_logits": by_default,
            "transform_input": True,
            "init_weights": False,
        } | options
        for key in [key for key in state if key.startswith(prefix) and not options["aux_logits"]]:
            del state[key]
        return load_plainly(make, options, state)

    return load


inception_v3 = builder("inception_v3", Inception3, load_with_heads("AuxLogits", True))

Inception_V3_Weights = published("inception_v3")
