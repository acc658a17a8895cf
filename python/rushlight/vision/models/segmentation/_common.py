"""What the segmentation models share."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from rushlight import Tensor, nn
from rushlight.nn import functional as F
from rushlight.vision.models._common import Builder, builder, load_plainly
from rushlight.vision.models._utils import IntermediateLayerGetter


def unit(inputs: int, outputs: int, size: int, dilation: int = 1) -> list[nn.Module]:
    conv = nn.Conv2d(inputs, outputs, size, 1, size // 2 * dilation, dilation, bias=False)
    return [conv, nn.BatchNorm2d(outputs), nn.ReLU()]


class FCNHead(nn.Sequential):
    """A 3x3 convolution to a quarter of the channels, then a 1x1 one to the classes."""

    def __init__(self, in_channels: int, channels: int) -> None:
        narrow = in_channels // 4
        super().__init__(
            *unit(in_channels, narrow, 3), nn.Dropout(0.1), nn.Conv2d(narrow, channels, 1)
        )


class Segmenter(nn.Module):
    """Classifies the backbone's "out" and "aux" features, and gives both at the image's size."""

    def __init__(
        self, backbone: nn.Module, classifier: nn.Module, aux_classifier: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.backbone, self.classifier, self.aux_classifier = backbone, classifier, aux_classifier

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        features, size = self.backbone(x), x.shape[-2:]
        result: dict[str, Tensor] = OrderedDict()
        result["out"] = F.interpolate(self.classifier(features["out"]), size, mode="bilinear")
        if self.aux_classifier is not None:
            result["aux"] = F.interpolate(
                self.aux_classifier(features["aux"]), size, mode="bilinear"
            )
        return result


def _load(make: Callable[..., nn.Module], options: dict[str, Any], state: Any) -> nn.Module:
    if options.get("aux_loss") is False:
        raise ValueError("the published weights need aux_loss=True")
    return load_plainly(make, options | {"aux_loss": True, "weights_backbone": None}, state)


def on_resnet(
    name: str,
    kind: type[Segmenter],
    head: Callable[[int, int], nn.Module],
    resnet: Builder[nn.Module],
) -> Builder[Segmenter]:
    """Without `weights`, the backbone still starts from `weights_backbone`, unless that is None."""

    def make(
        progress: bool,
        num_classes: int | None = None,
        aux_loss: bool | None = None,
        weights_backbone: object = "IMAGENET1K_V1",
        pretrained_backbone: bool = True,
    ) -> Segmenter:
        weights = weights_backbone if pretrained_backbone else None
        trunk = resnet(weights, progress=progress, replace_stride_with_dilation=(False, True, True))
        layers = {"layer4": "out", "layer3": "aux"} if aux_loss else {"layer4": "out"}
        classes = num_classes or 21
        helper = FCNHead(1024, classes) if aux_loss else None
        return kind(IntermediateLayerGetter(trunk, layers), head(2048, classes), helper)

    make.__module__ = kind.__module__
    return builder(name, make, _load, progress=True)
