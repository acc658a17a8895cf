"""The feature pyramid network (Lin et al., 2017)."""

from collections import OrderedDict
from collections.abc import Sequence

from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.vision.ops.misc import Conv2dNormActivation, LayerFactory

Levels = tuple[list[Tensor], list[str]]


class ExtraFPNBlock(nn.Module):
    """Adds levels: `forward` gets the pyramid's outputs, its inputs and their names."""


class LastLevelMaxPool(ExtraFPNBlock):
    """Adds every second pixel of the last level."""

    def forward(self, x: list[Tensor], y: list[Tensor], names: list[str]) -> Levels:
        return [*x, F.max_pool2d(x[-1], 1, 2)], [*names, "pool"]


class LastLevelP6P7(ExtraFPNBlock):
    """RetinaNet's two more levels, from the last output if the channels allow, or else input."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.p6 = nn.Conv2d(in_channels, out_channels, 3, 2, 1)
        self.p7 = nn.Conv2d(out_channels, out_channels, 3, 2, 1)
        self.use_P5 = in_channels == out_channels
        _initialize(self)

    def forward(self, p: list[Tensor], c: list[Tensor], names: list[str]) -> Levels:
        sixth = self.p6(p[-1] if self.use_P5 else c[-1])
        return [*p, sixth, self.p7(sixth.relu())], [*names, "p6", "p7"]


def _initialize(module: nn.Module) -> None:
    for layer in module.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_uniform_(layer.weight, a=1)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)


class FeaturePyramidNetwork(nn.Module):
    """Gives each of a dict of feature maps, finest first, what the coarser ones have found."""

    def __init__(
        self,
        in_channels_list: Sequence[int],
        out_channels: int,
        extra_blocks: ExtraFPNBlock | None = None,
        norm_layer: LayerFactory | None = None,
    ) -> None:
        super().__init__()

        def block(inputs: int, size: int) -> nn.Module:
            return Conv2dNormActivation(
                inputs, out_channels, size, norm_layer=norm_layer, activation_layer=None
            )

        self.inner_blocks = nn.ModuleList(block(inputs, 1) for inputs in in_channels_list)
        self.layer_blocks = nn.ModuleList(block(out_channels, 3) for _ in in_channels_list)
        _initialize(self)
        self.extra_blocks = extra_blocks

    def forward(self, x: dict[str, Tensor]) -> dict[str, Tensor]:
        names, inputs = list(x.keys()), list(x.values())
        merged = [block(inputs[level]) for level, block in enumerate(self.inner_blocks)]
        for level in range(len(merged) - 2, -1, -1):
            merged[level] = merged[level] + F.interpolate(
                merged[level + 1], merged[level].shape[-2:]
            )
        outputs = [block(merged[level]) for level, block in enumerate(self.layer_blocks)]
        if self.extra_blocks is not None:
            outputs, names = self.extra_blocks(outputs, inputs, names)
        return OrderedDict(zip(names, outputs, strict=True))
