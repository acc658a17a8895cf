"""The names of torchvision's second interface, for transforms of one image at a time.

Boxes, masks and videos are not transformed along with it.
"""

from dataclasses import dataclass
from typing import Any

import rushlight
from rushlight import Tensor
from rushlight.vision.transforms import InterpolationMode as InterpolationMode, functional
from rushlight.vision.transforms._fixed import *  # noqa: F403
from rushlight.vision.transforms._fixed import Transform
from rushlight.vision.transforms._random import *  # noqa: F403
from rushlight.vision.transforms.functional._images import _channels_first


@dataclass(eq=False)
class ToImage(Transform):
    """Makes a (C, H, W) tensor of an image or an array, without scaling it."""

    def forward(self, img: Any) -> Tensor:
        if isinstance(img, Tensor):
            return img[None] if img.dim() == 2 else img
        return _channels_first(img) if hasattr(img, "ndim") else functional.pil_to_tensor(img)


@dataclass(eq=False)
class ToDtype(Transform):
    """Changes a tensor's dtype. With `scale`, the values are rescaled to its range."""

    dtype: rushlight.dtype
    scale: bool = False

    def forward(self, img: Tensor) -> Tensor:
        return functional.convert_image_dtype(img, self.dtype) if self.scale else img.to(self.dtype)
