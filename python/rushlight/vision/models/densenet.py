"""DenseNet (Huang et al., 2017)."""

from collections.abc import Sequence

import rushlight
from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.utils.checkpoint import checkpoint
from rushlight.vision.models._common import (
    builder,
    initialize,
    load_renamed,
)
from rushlight.vision.models._weights import published

__all__ = [
    "DenseNet", "DenseNet121_Weights", "DenseNet161_Weights", "DenseNet169_Weights",
    "DenseNet201_Weights", "densenet121", "densenet161", "densenet169", "densenet201",
]  # fmt: skip


class _DenseLayer(nn.Module):
    def __init__(
        self, inputs: int, growth: int, width: int, drop_rate: float, memory_efficient: bool
    ) -> None:
        super().__init__()
        self.norm1, self.relu1 = nn.BatchNorm2d(inputs), nn.ReLU(True)
        self.conv1 = nn.Conv2d(inputs, width, 1, bias=False)
        self.norm2, self.relu2 = nn.BatchNorm2d(width), nn.ReLU(True)
        self.conv2 = nn.Conv2d(width, growth, 3, padding=1, bias=False)
        self.drop_rate, self.memory_efficient = float(drop_rate), memory_efficient

    def _narrowed(self, features: list[Tensor]) -> Tensor:
        return self.conv1(self.relu1(self.norm1(rushlight.cat(features, 1))))

    def forward(self, features: list[Tensor]) -> Tensor:
        if not rushlight.jit.is_scripting() and self.memory_efficient:
            narrow = checkpoint(self._narrowed, list(features))
        else:
            narrow = self._narrowed(features)
        return F.dropout(self.conv2(self.relu2(self.norm2(narrow))), self.drop_rate, self.training)


class _DenseBlock(nn.ModuleDict):
    def forward(self, x: Tensor) -> Tensor:
        features = [x]
        for layer in self.values():
            features.append(layer(features))
        return rushlight.cat(features, 1)


class _Transition(nn.Sequential):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.norm, self.relu = nn.BatchNorm2d(inputs), nn.ReLU(True)
        self.conv, self.pool = nn.Conv2d(inputs, inputs // 2, 1, bias=False), nn.AvgPool2d(2, 2)


class DenseNet(nn.Module):
    """Blocks in which each layer sees all the earlier ones, and adds `growth_rate` channels.

    With `memory_efficient`, backward computes each layer's joined input again.
    """

    def __init__(
        self,
        growth_rate: int = 32,
        block_config: Sequence[int] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0,
        num_classes: int = 1000,
        memory_efficient: bool = False,
    ) -> None:
        super().__init__()
        channels, settings = num_init_features, (bn_size * growth_rate, drop_rate, memory_efficient)
        parts: dict[str, nn.Module] = {
            "conv0": nn.Conv2d(3, channels, 7, 2, 3, bias=False),
            "norm0": nn.BatchNorm2d(channels),
            "relu0": nn.ReLU(True),
            "pool0": nn.MaxPool2d(3, 2, 1),
        }
        for stage, depth in enumerate(block_config, 1):
            parts[f"denseblock{stage}"] = block = _DenseBlock()
            for number in range(1, depth + 1):
                block[f"denselayer{number}"] = _DenseLayer(channels, growth_rate, *settings)
                channels += growth_rate
            if stage < len(block_config):
                parts[f"transition{stage}"], channels = _Transition(channels), channels // 2
        self.features = nn.Sequential(parts | {"norm5": nn.BatchNorm2d(channels)})
        self.classifier = nn.Linear(channels, num_classes)
        initialize(self, linear=lambda weight: None, conv=nn.init.kaiming_normal_)

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(F.adaptive_avg_pool2d(self.features(x).relu(), 1).flatten(1))


_load = load_renamed(r"(denselayer\d+\.\w+)\.([12])\.", r"\1\2.")


densenet121 = builder("densenet121", DenseNet, _load)
densenet161 = builder(
    "densenet161",
    DenseNet,
    _load,
    growth_rate=48,
    block_config=(6, 12, 36, 24),
    num_init_features=96,
)
densenet169 = builder("densenet169", DenseNet, _load, block_config=(6, 12, 32, 32))
densenet201 = builder("densenet201", DenseNet, _load, block_config=(6, 12, 48, 32))

DenseNet121_Weights = published("densenet121")
DenseNet161_Weights = published("densenet161")
DenseNet169_Weights = published("densenet169")
DenseNet201_Weights = published("densenet201")
