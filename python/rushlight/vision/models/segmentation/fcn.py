"""Fully convolutional networks (Long et al., 2015)."""

from rushlight.vision.models._weights import published
from rushlight.vision.models.resnet import resnet50, resnet101
from rushlight.vision.models.segmentation._common import FCNHead, Segmenter, on_resnet

__all__ = [
    "FCN",
    "FCNHead",
    "FCN_ResNet50_Weights",
    "FCN_ResNet101_Weights",
    "fcn_resnet50",
    "fcn_resnet101",
]  # fmt: skip


class FCN(Segmenter):
    """A backbone with an `FCNHead`."""


fcn_resnet50 = on_resnet("fcn_resnet50", FCN, FCNHead, resnet50)
fcn_resnet101 = on_resnet("fcn_resnet101", FCN, FCNHead, resnet101)

FCN_ResNet50_Weights = published("fcn_resnet50")
FCN_ResNet101_Weights = published("fcn_resnet101")
