"""GoogLeNet (Szegedy et al., 2015)."""

import functools
from typing import Any, NamedTuple

import rushlight
from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.vision.models._common import (
    builder,
)
from rushlight.vision.models._weights import published
from rushlight.vision.models.inception import (
    BasicConv2d,
    from_imagenet_statistics,
    load_with_heads,
    truncated_normal,
)

__all__ = [
    "GoogLeNet", "GoogLeNetOutputs", "GoogLeNet_Weights", "googlenet",
]  # fmt: skip


# Each module's inputs; 1x1 channels; two pairs of 1x1 and 3x3 channels; and those after pooling.
_MODULES = {
    "3a": (192, 64, 96, 128, 16, 32, 32),
    "3b": (256, 128, 128, 192, 32, 96, 64),
    "4a": (480, 192, 96, 208, 16, 48, 64),
    "4b": (512, 160, 112, 224, 24, 64, 64),
    "4c": (512, 128, 128, 256, 24, 64, 64),
    "4d": (512, 112, 144, 288, 32, 64, 64),
    "4e": (528, 256, 160, 320, 32, 128, 128),
    "5a": (832, 256, 160, 320, 32, 128, 128),
    "5b": (832, 384, 192, 384, 48, 128, 128),
}


class GoogLeNetOutputs(NamedTuple):
    logits: Tensor
    aux_logits2: Tensor
    aux_logits1: Tensor


class Inception(nn.Module):
    """Four branches side by side."""

    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        self.branch1 = BasicConv2d(inputs, widths[0], 1)
        self.branch2, self.branch3 = (
            nn.Sequential(BasicConv2d(inputs, narrow, 1), BasicConv2d(narrow, wide, 3, padding=1))
            for narrow, wide in (widths[1:3], widths[3:5])
        )
        self.branch4 = nn.Sequential(nn.MaxPool2d(3, 1, 1), BasicConv2d(inputs, widths[5], 1))

    def forward(self, x: Tensor) -> Tensor:
        return rushlight.cat(
            [self.branch1(x), self.branch2(x), self.branch3(x), self.branch4(x)], 1
        )


class InceptionAux(nn.Module):
    """A classifier in the middle, which helps in training."""

    def __init__(self, in_channels: int, num_classes: int, dropout: float) -> None:
        super().__init__()
        self.conv = BasicConv2d(in_channels, 128, 1)
        self.fc1, self.fc2 = nn.Linear(2048, 1024), nn.Linear(1024, num_classes)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv(F.adaptive_avg_pool2d(x, 4)).flatten(1)
        return self.fc2(self.dropout(self.fc1(x).relu()))


class GoogLeNet(nn.Module):
    """In training with `aux_logits`, it gives `GoogLeNetOutputs`."""

    def __init__(
        self,
        num_classes: int = 1000,
        aux_logits: bool = True,
        transform_input: bool = False,
        init_weights: bool | None = None,
        *,
        dropout: float = 0.2,
        dropout_aux: float = 0.7,
    ) -> None:
        super().__init__()
        self.aux_logits, self.transform_input = aux_logits, transform_input
        pool = functools.partial(nn.MaxPool2d, stride=2, ceil_mode=True)
        self.conv1, self.maxpool1 = BasicConv2d(3, 64, 7, 2, 3), pool(3)
        self.conv2, self.conv3 = BasicConv2d(64, 64, 1), BasicConv2d(64, 192, 3, padding=1)
        for name, widths in _MODULES.items():
            if name.endswith("a"):
                self.add_module(f"maxpool{int(name[0]) - 1}", pool(2 if name == "5a" else 3))
            self.add_module(f"inception{name}", Inception(*widths))
        self.aux1, self.aux2 = (
            InceptionAux(inputs, num_classes, dropout_aux) if aux_logits else None
            for inputs in (512, 528)
        )
        self.avgpool, self.dropout = nn.AdaptiveAvgPool2d((1, 1)), nn.Dropout(dropout)
        self.fc = nn.Linear(1024, num_classes)
        if init_weights is not False:
            truncated_normal(self, 0.01)

    def forward(self, x: Tensor) -> Any:
        x = from_imagenet_statistics(x) if self.transform_input else x
        x = self.maxpool2(self.conv3(self.conv2(self.maxpool1(self.conv1(x)))))
        early = self.inception4a(self.maxpool3(self.inception3b(self.inception3a(x))))
        late = self.inception4d(self.inception4c(self.inception4b(early)))
        x = self.inception5b(self.inception5a(self.maxpool4(self.inception4e(late))))
        logits = self.fc(self.dropout(self.avgpool(x).flatten(1)))
        if self.aux1 is not None and self.aux2 is not None and self.aux_logits and self.training:
            return GoogLeNetOutputs(logits, self.aux2(late), self.aux1(early))
        return logits


googlenet = builder("googlenet", GoogLeNet, load_with_heads("aux", False))

GoogLeNet_Weights = published("googlenet")
