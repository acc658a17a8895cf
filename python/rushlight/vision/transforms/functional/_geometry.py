"""Resizing, cropping, padding and flipping."""

import typing
import warnings
from collections.abc import Sequence
from typing import Any

import numpy
from PIL import Image, ImageOps

from rushlight import Tensor
from rushlight.nn import functional as F
from rushlight.nn.modules.utils import Sizes, as_tuple
from rushlight.vision.transforms.functional._images import (
    Fill,
    ImageT,
    Interpolation,
    InterpolationMode,
    as_batch,
    get_image_size,
    like,
    pillow_colour,
    pillow_filter,
    pillow_only,
    size_pair,
    tensor_filter,
)

__all__ = [
    "center_crop", "crop", "erase", "five_crop", "hflip", "pad", "resize", "resized_crop",
    "ten_crop", "vflip",
]  # fmt: skip

_TENSOR_PADDINGS = {"constant": "constant", "edge": "replicate", "reflect": "reflect"}


def resize(
    img: ImageT,
    size: Sizes,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> ImageT:
    """Resizes to a pair of sizes, or keeps the proportions and makes the shorter side `size`.

    `max_size` then limits the longer side. Pillow images are always antialiased.
    """
    height, width = _resized_shape(img, as_tuple(size, 1), max_size)
    if not isinstance(img, Tensor):
        if antialias is False:
            warnings.warn("resize: a Pillow image is always antialiased", stacklevel=2)
        return img.resize((width, height), pillow_filter(interpolation))
    mode = tensor_filter(interpolation)
    antialias = bool(antialias) and mode in ("bilinear", "bicubic")
    return like(F.interpolate(as_batch(img), (height, width), mode=mode, antialias=antialias), img)


def crop(img: ImageT, top: int, left: int, height: int, width: int) -> ImageT:
    """A window of the image. What lies outside the image is zero."""
    if not isinstance(img, Tensor):
        return pillow_only("crop", img).crop((left, top, left + width, top + height))
    overhang = [-left, left + width - img.size(-1), -top, top + height - img.size(-2)]
    if max(overhang) > 0:
        img = F.pad(img, [max(side, 0) for side in overhang])
        top, left = max(top, 0), max(left, 0)
    return img[..., top : top + height, left : left + width]


def center_crop(img: ImageT, output_size: Sizes) -> ImageT:
    """The middle of the image, with a border of zeros if the image is too small."""
    height, width = size_pair(output_size)
    spare = (have - want for have, want in zip(get_image_size(img), (width, height), strict=True))
    left, top = (round(pixels / 2) if pixels >= 0 else -(-pixels // 2) for pixels in spare)
    return crop(img, top, left, height, width)


def resized_crop(
    img: ImageT,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Sizes,
    interpolation: Interpolation = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> ImageT:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def pad(img: ImageT, padding: Sizes, fill: Fill = 0, padding_mode: str = "constant") -> ImageT:
    """Adds a border: one size, (horizontal, vertical), or (left, top, right, bottom).

    The mode is "constant", "edge" or "reflect", and for Pillow images also "symmetric".
    """
    sides = as_tuple(padding, 1)
    if len(sides) not in (1, 2, 4):
        raise ValueError(f"pad: 'padding' needs 1, 2 or 4 values, not {padding}")
    left, top, right, bottom = sides * (4 // len(sides))
    modes = [*_TENSOR_PADDINGS, *([] if isinstance(img, Tensor) else ["symmetric"])]
    if padding_mode not in modes:
        raise ValueError(f"pad: 'padding_mode' must be one of {modes}, not {padding_mode!r}")
    if isinstance(img, Tensor):
        if isinstance(fill, Sequence):
            raise TypeError("pad: 'fill' must be a single number for a tensor")
        value = fill if padding_mode == "constant" else None
        return F.pad(img, (left, right, top, bottom), _TENSOR_PADDINGS[padding_mode], value)
    padded = ImageOps.expand(img, (left, top, right, bottom), pillow_colour(img, fill))
    if padding_mode != "constant":
        pixels, mode = numpy.asarray(img), typing.cast(Any, padding_mode)
        widths = [(top, bottom), (left, right), (0, 0)][: pixels.ndim]
        padded.frombytes(Image.fromarray(numpy.pad(pixels, widths, mode)).tobytes())
    return padded


def hflip(img: ImageT) -> ImageT:
    """Swaps left and right."""
    return img.flip(-1) if isinstance(img, Tensor) else ImageOps.mirror(img)


def vflip(img: ImageT) -> ImageT:
    """Swaps top and bottom."""
    return img.flip(-2) if isinstance(img, Tensor) else ImageOps.flip(img)


def five_crop(img: ImageT, size: Sizes) -> tuple[ImageT, ...]:
    """The four corners, row by row, and the middle."""
    (height, width), (full_width, full_height) = size_pair(size), get_image_size(img)
    if height > full_height or width > full_width:
        raise ValueError(f"five_crop: cannot cut {size} out of {(full_height, full_width)}")
    tops, lefts = (0, full_height - height), (0, full_width - width)
    corners: Any = tuple(crop(img, top, left, height, width) for top in tops for left in lefts)
    return (*corners, center_crop(img, size))


def ten_crop(img: ImageT, size: Sizes, vertical_flip: bool = False) -> tuple[ImageT, ...]:
    """`five_crop` of the image and of its mirror image."""
    return five_crop(img, size) + five_crop(vflip(img) if vertical_flip else hflip(img), size)


def erase(
    img: Tensor, i: int, j: int, h: int, w: int, v: Tensor | float, inplace: bool = False
) -> Tensor:
    """Fills the window of `h` by `w` pixels at row `i` and column `j` with `v`."""
    result = img if inplace else img.clone()
    result[..., i : i + h, j : j + w] = v
    return result


def _resized_shape(
    img: Image.Image | Tensor, size: tuple[int, ...], max_size: int | None
) -> tuple[int, int]:
    width, height = get_image_size(img)
    if max_size is not None and (len(size) != 1 or max_size <= size[0]):
        raise ValueError(f"resize: 'max_size' ({max_size}) needs one smaller 'size', not {size}")
    if len(size) != 1:
        return size_pair(size)
    short, long = size[0], size[0] * max(width, height) // min(width, height)
    if max_size is not None and long > max_size:
        short, long = max_size * short // long, max_size
    return (long, short) if width <= height else (short, long)
