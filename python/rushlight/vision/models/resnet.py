"""ResNet (He et al., 2015), with its grouped (ResNeXt) and wide forms."""

from collections.abc import Sequence
from typing import Any

from rushlight import Tensor, nn
from rushlight.vision.models._common import Builder, builder, initialize
from rushlight.vision.models._weights import published
from rushlight.vision.ops import LayerFactory

__all__ = [
    "ResNeXt50_32X4D_Weights", "ResNeXt101_32X8D_Weights", "ResNeXt101_64X4D_Weights", "ResNet",
    "ResNet18_Weights", "ResNet34_Weights", "ResNet50_Weights", "ResNet101_Weights",
    "ResNet152_Weights", "Wide_ResNet50_2_Weights", "Wide_ResNet101_2_Weights", "resnet18",
    "resnet34", "resnet50", "resnet101", "resnet152", "resnext50_32x4d", "resnext101_32x8d",
    "resnext101_64x4d", "wide_resnet50_2", "wide_resnet101_2",
]  # fmt: skip


def _conv(
    inputs: int, outputs: int, size: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    padding = dilation * (size // 2)
    return nn.Conv2d(inputs, outputs, size, stride, padding, dilation, groups, bias=False)


def conv3x3(
    in_planes: int, out_planes: int, stride: int = 1, groups: int = 1, dilation: int = 1
) -> nn.Conv2d:
    """Padded to keep the size, and without a bias."""
    return _conv(in_planes, out_planes, 3, stride, groups, dilation)


def conv1x1(in_planes: int, out_planes: int, stride: int = 1) -> nn.Conv2d:
    """Without a bias."""
    return _conv(in_planes, out_planes, 1, stride)


class _Block(nn.Module):
    """A residual branch, added to the input or to its `downsample`d form."""

    expansion = 1  # Output channels for each of `planes`.

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: LayerFactory | None = None,
    ) -> None:
        super().__init__()
        self.stride = stride
        width = planes * base_width // 64 * groups
        self._add_branch(inplanes, width, planes, groups, dilation, norm_layer or nn.BatchNorm2d)
        self.downsample = downsample

    def _add_branch(
        self, inputs: int, width: int, planes: int, groups: int, dilation: int, norm: LayerFactory
    ) -> None:
        raise NotImplementedError

    def _join(self, branch: Tensor, x: Tensor) -> Tensor:
        branch += x if self.downsample is None else self.downsample(x)
        result: Tensor = self.relu(branch)
        return result


class BasicBlock(_Block):
    """Two 3x3 convolutions."""

    def _add_branch(
        self, inputs: int, width: int, planes: int, groups: int, dilation: int, norm: LayerFactory
    ) -> None:
        if (width, groups, dilation) != (planes, 1, 1):
            raise ValueError("BasicBlock cannot be widened, grouped or dilated")
        self.conv1, self.bn1 = _conv(inputs, planes, 3, self.stride), norm(planes)
        self.relu = nn.ReLU(inplace=True)
        self.conv2, self.bn2 = _conv(planes, planes, 3), norm(planes)

    def forward(self, x: Tensor) -> Tensor:
        branch = self.relu(self.bn1(self.conv1(x)))
        return self._join(self.bn2(self.conv2(branch)), x)


class Bottleneck(_Block):
    """A 3x3 convolution, which carries the stride, between two 1x1 convolutions."""

    expansion = 4

    def _add_branch(
        self, inputs: int, width: int, planes: int, groups: int, dilation: int, norm: LayerFactory
    ) -> None:
        outputs = planes * self.expansion
        self.conv1, self.bn1 = _conv(inputs, width, 1), norm(width)
        self.conv2, self.bn2 = _conv(width, width, 3, self.stride, groups, dilation), norm(width)
        self.conv3, self.bn3 = _conv(width, outputs, 1), norm(outputs)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x: Tensor) -> Tensor:
        branch = self.relu(self.bn1(self.conv1(x)))
        branch = self.relu(self.bn2(self.conv2(branch)))
        return self._join(self.bn3(self.conv3(branch)), x)


class ResNet(nn.Module):
    """A stem, four stages of `layers` blocks, and a linear classifier.

    `replace_stride_with_dilation` has a flag for each of the last three stages. With
    `zero_init_residual`, every block starts as the identity.
    """

    def __init__(
        self,
        block: type[_Block],
        layers: Sequence[int],
        num_classes: int = 1000,
        zero_init_residual: bool = False,
        groups: int = 1,
        width_per_group: int = 64,
        replace_stride_with_dilation: Sequence[bool] | None = None,
        norm_layer: LayerFactory | None = None,
    ) -> None:
        super().__init__()
        dilated = replace_stride_with_dilation or (False, False, False)
        if len(layers) != 4 or len(dilated) != 3:
            raise ValueError("ResNet: needs four 'layers' and three 'replace_stride_with_dilation'")
        self._norm_layer = norm_layer or nn.BatchNorm2d
        self.groups, self.base_width = groups, width_per_group
        self.inplanes, self.dilation = 64, 1  # Of the stage that is built next.

        self.conv1, self.bn1 = _conv(3, 64, 7, stride=2), self._norm_layer(64)
        self.relu = nn.ReLU(inplace=True)
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = self._make_layer(block, 64, layers[0])
        self.layer2 = self._make_layer(block, 128, layers[1], 2, dilated[0])
        self.layer3 = self._make_layer(block, 256, layers[2], 2, dilated[1])
        self.layer4 = self._make_layer(block, 512, layers[3], 2, dilated[2])
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(self.inplanes, num_classes)

        initialize(self)
        for module in self.modules() if zero_init_residual else ():
            if isinstance(module, _Block):
                nn.init.zeros_(getattr(module, "bn3", module.bn2).weight)

    def _make_layer(
        self, block: type[_Block], planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        inputs, outputs, norm = self.inplanes, planes * block.expansion, self._norm_layer
        dilation, shape = self.dilation, (self.groups, self.base_width)
        if dilate:
            self.dilation, stride = dilation * stride, 1
        shortcut = None
        if stride > 1 or inputs != outputs:
            shortcut = nn.Sequential(_conv(inputs, outputs, 1, stride), norm(outputs))
        stage = nn.Sequential(block(inputs, planes, stride, shortcut, *shape, dilation, norm))
        for _ in range(blocks - 1):
            stage.append(block(outputs, planes, 1, None, *shape, self.dilation, norm))
        self.inplanes = outputs
        return stage

    def forward(self, x: Tensor) -> Tensor:
        return self._forward_impl(x)

    def _forward_impl(self, x: Tensor) -> Tensor:  # Subclasses of torchvision's class override it.
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(self.avgpool(x).flatten(1))


def _deep(name: str, third_stage: int, **preset: Any) -> Builder[ResNet]:
    return builder(name, ResNet, block=Bottleneck, layers=(3, 4, third_stage, 3), **preset)


resnet18 = builder("resnet18", ResNet, block=BasicBlock, layers=(2, 2, 2, 2))
resnet34 = builder("resnet34", ResNet, block=BasicBlock, layers=(3, 4, 6, 3))
resnet50 = _deep("resnet50", 6)
resnet101 = _deep("resnet101", 23)
resnet152 = builder("resnet152", ResNet, block=Bottleneck, layers=(3, 8, 36, 3))
resnext50_32x4d = _deep("resnext50_32x4d", 6, groups=32, width_per_group=4)
resnext101_32x8d = _deep("resnext101_32x8d", 23, groups=32, width_per_group=8)
resnext101_64x4d = _deep("resnext101_64x4d", 23, groups=64, width_per_group=4)
wide_resnet50_2 = _deep("wide_resnet50_2", 6, width_per_group=128)
wide_resnet101_2 = _deep("wide_resnet101_2", 23, width_per_group=128)

ResNet18_Weights = published("resnet18")
ResNet34_Weights = published("resnet34")
ResNet50_Weights = published("resnet50")
ResNet101_Weights = published("resnet101")
ResNet152_Weights = published("resnet152")
ResNeXt50_32X4D_Weights = published("resnext50_32x4d")
ResNeXt101_32X8D_Weights = published("resnext101_32x8d")
ResNeXt101_64X4D_Weights = published("resnext101_64x4d")
Wide_ResNet50_2_Weights = published("wide_resnet50_2")
Wide_ResNet101_2_Weights = published("wide_resnet101_2")
