"""Image models, transforms and datasets, under torchvision's names."""

from typing import TYPE_CHECKING

from rushlight._names import lazy_attributes

if TYPE_CHECKING:
    from rushlight.vision import (
        datasets as datasets,
        io as io,
        models as models,
        ops as ops,
        transforms as transforms,
        tv_tensors as tv_tensors,
        utils as utils,
    )
else:
    __getattr__ = lazy_attributes(__name__)


def disable_beta_transforms_warning() -> None:
    """Has nothing to do, as `transforms.v2` gives no warning."""
