"""Resizing, cropping, padding and flipping."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy
from PIL import Image, ImageOps

import rushlight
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
    or_joint,
    pillow_colour,
    pillow_filter,
    pillow_only,
    size_pair,
    tensor_filter,
    through_tensor,
)

__all__ = [
    "center_crop", "crop", "erase", "five_crop", "hflip", "pad", "resize", "resized_crop",
    "ten_crop", "vflip",
]  # fmt: skip

_PADDINGS = ("constant", "edge", "reflect", "symmetric")


@or_joint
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
    height, width = resized_shape(get_image_size(img), size, max_size)
    if not isinstance(img, Tensor):
        if antialias is False:
            warnings.warn("resize: a Pillow image is always antialiased", stacklevel=2)
        return img.resize((width, height), pillow_filter(interpolation))
    mode = tensor_filter(interpolation)
    antialias = bool(antialias) and mode in ("bilinear", "bicubic")
    return like(F.interpolate(as_batch(img), (height, width), mode=mode, antialias=antialias), img)


@or_joint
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


@or_joint
def pad(img: ImageT, padding: Sizes, fill: Fill = 0, padding_mode: str = "constant") -> ImageT:
    """Adds a border: one size, (horizontal, vertical), or (left, top, right, bottom).

    The mode is "constant", "edge", "reflect" or "symmetric".
    """
    left, top, right, bottom = padded_sides(padding)
    if padding_mode not in _PADDINGS:
        raise ValueError(f"pad: 'padding_mode' must be one of {_PADDINGS}, not {padding_mode!r}")
    if not isinstance(img, Tensor):
        padded = ImageOps.expand(img, (left, top, right, bottom), pillow_colour(img, fill or 0))
        if padding_mode != "constant":
            pixels = _extended(numpy.asarray(img), [(top, bottom), (left, right)], padding_mode)
            padded.frombytes(Image.fromarray(pixels).tobytes())
        return padded
    sides = left, right, top, bottom
    if padding_mode in ("edge", "reflect") and img.dim() in (3, 4):  # A trace of it fits any size.
        return F.pad(img, sides, "replicate" if padding_mode == "edge" else "reflect")
    if padding_mode != "constant":
        for dim, before, after in (-2, top, bottom), (-1, left, right):
            places = _extended(numpy.arange(img.size(dim)), [(before, after)], padding_mode)
            img = img.index_select(dim, rushlight.tensor(places, device=img.device))
        return img
    colour = as_tuple(fill or 0, 1)
    if len(colour) == 1:
        return F.pad(img, sides, value=colour[0])
    channels = zip(img.split(1, -3), colour, strict=True)
    return rushlight.cat([F.pad(channel, sides, value=value) for channel, value in channels], -3)


def padded_sides(padding: Sizes) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    sides = as_tuple(padding, 1)
    if len(sides) not in (1, 2, 4):
        raise ValueError(f"pad: 'padding' needs 1, 2 or 4 values, not {padding}")
    return sides * (4 // len(sides))


def _extended(array: Any, sides: list[tuple[int, int]], mode: Any) -> Any:
    """Pads the first dimensions. A negative side cuts."""
    widths = [(max(before, 0), max(after, 0)) for before, after in sides]
    padded = numpy.pad(array, widths + [(0, 0)] * (array.ndim - len(sides)), mode)
    return padded[tuple(slice(max(-before, 0), min(after, 0) or None) for before, after in sides)]


@or_joint
def hflip(img: ImageT) -> ImageT:
    """Swaps left and right."""
    return img.flip(-1) if isinstance(img, Tensor) else ImageOps.mirror(img)


@or_joint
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


@or_joint
def erase(
    img: ImageT, i: int, j: int, h: int, w: int, v: Tensor | float, inplace: bool = False
) -> ImageT:
    """Fills the window of `h` by `w` pixels at row `i` and column `j` with `v`."""
    if not isinstance(img, Tensor):
        return through_tensor(erase, img, i, j, h, w, v)
    result = img if inplace else img.clone()
    result[..., i : i + h, j : j + w] = v.to(img.device) if isinstance(v, Tensor) else v
    return result


def resized_shape(old: Sequence[int], wanted: Sizes, max_size: int | None) -> tuple[int, int]:
    """The new (height, width), from the old (width, height)."""
    (width, height), size = old, as_tuple(wanted, 1)
    if max_size is not None and (len(size) != 1 or max_size <= size[0]):
        raise ValueError(f"resize: 'max_size' ({max_size}) needs one smaller 'size', not {size}")
    if len(size) != 1:
        return size_pair(size)
    short, long = size[0], size[0] * max(width, height) // min(width, height)
    if max_size is not None and long > max_size:
        short, long = max_size * short // long, max_size
    return (long, short) if width <= height else (short, long)
