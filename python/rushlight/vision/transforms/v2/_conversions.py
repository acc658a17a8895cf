"""Transforms that treat each part of a sample on its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy
import PIL.Image

import rushlight
from rushlight import Tensor
from rushlight.vision.transforms.v2 import functional as F
from rushlight.vision.transforms.v2._sample import is_image
from rushlight.vision.transforms.v2._transform import Transform
from rushlight.vision.tv_tensors import TVTensor

__all__ = [
    "RGB", "GaussianNoise", "Lambda", "PILToTensor", "ToDtype", "ToImage", "ToPILImage",
    "ToPureTensor", "ToTensor",
]  # fmt: skip


class ToImage(Transform):
    """Makes a (C, H, W) `Image` of an image or an array, without scaling it."""

    _transformed_types = (Tensor, PIL.Image.Image, numpy.ndarray)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return inpt if isinstance(inpt, TVTensor) else F.to_image(inpt)


class ToTensor(Transform):
    """Makes a (C, H, W) tensor of an image or an array. Bytes become floats in [0, 1]."""

    _transformed_types = (PIL.Image.Image, numpy.ndarray)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.to_tensor(inpt)


class PILToTensor(Transform):
    """Makes a (C, H, W) tensor of an image's pixels, without scaling them."""

    _transformed_types = (PIL.Image.Image,)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.pil_to_tensor(inpt)


@dataclass(eq=False)
class ToPILImage(Transform):
    """Makes an image of a tensor or an array."""

    mode: str | None = None

    _transformed_types = (Tensor, numpy.ndarray)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        is_wanted = is_image(inpt) or isinstance(inpt, numpy.ndarray)
        return F.to_pil_image(inpt, self.mode) if is_wanted else inpt


class ToPureTensor(Transform):
    """Drops the classes of `tv_tensors`."""

    _transformed_types = (TVTensor,)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return inpt.as_subclass(Tensor)


@dataclass(eq=False)
class ToDtype(Transform):
    """Changes the dtype of images, and with `scale` rescales their values to its range.

    A dict gives a dtype or None for each class of tensor, and for "others".
    """

    dtype: rushlight.dtype | Mapping[Any, rushlight.dtype | None]
    scale: bool = False

    _transformed_types = (Tensor,)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        if isinstance(self.dtype, rushlight.dtype):
            dtype = self.dtype if is_image(inpt) else None
        elif (key := type(inpt) if type(inpt) in self.dtype else "others") in self.dtype:
            dtype = self.dtype[key]
        else:
            raise ValueError(f"ToDtype: 'dtype' has no entry for {type(inpt).__name__} or 'others'")
        return inpt if dtype is None else F.to_dtype(inpt, dtype, self.scale)


class RGB(Transform):
    """Gives grey images three channels."""

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.grayscale_to_rgb(inpt) if is_image(inpt) else inpt


@dataclass(eq=False)
class GaussianNoise(Transform):
    """Adds noise to tensor images."""

    mean: float = 0.0
    sigma: float = 0.1
    clip: bool = True

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.gaussian_noise(inpt, self.mean, self.sigma, self.clip) if is_image(inpt) else inpt


class Lambda(Transform):
    """Applies a function to the parts that are of one of `types`, or to all."""

    _transformed_types = (object,)

    def __init__(self, lambd: Callable[[Any], Any], *types: type) -> None:
        self.lambd, self.types = lambd, types or (object,)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return self.lambd(inpt) if isinstance(inpt, self.types) else inpt
