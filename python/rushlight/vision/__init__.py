"""Image models, transforms and datasets, under torchvision's names."""

from typing import TYPE_CHECKING

from rushlight._names import lazy_attributes

if TYPE_CHECKING:
    from rushlight.vision import (
        datasets as datasets,
        models as models,
        ops as ops,
        transforms as transforms,
        utils as utils,
    )
else:
    __getattr__ = lazy_attributes(__name__)
