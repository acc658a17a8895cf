"""The two kinds of image, and conversions between them."""

import enum
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy
from PIL import Image

import rushlight
from rushlight import _C, Tensor
from rushlight.nn.modules.utils import Sizes, as_tuple

__all__ = [
    "Fill", "ImageT", "Interpolation", "InterpolationMode", "convert_image_dtype", "get_dimensions",
    "get_image_num_channels", "get_image_size", "pil_to_tensor", "size_pair", "to_pil_image",
    "to_tensor",
]  # fmt: skip

ImageT = TypeVar("ImageT", Image.Image, Tensor)
Fill = float | Sequence[float]

_PILLOW_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")  # By number.
_WHITES = {
    dtype: rushlight.iinfo(dtype).max for dtype in (_C.uint8, _C.int8, _C.int16, _C.int32, _C.int64)
}


class InterpolationMode(enum.Enum):
    """The filter for resizing. Box, Hamming and Lanczos are for Pillow images only."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


Interpolation = InterpolationMode | str | int  # An int is one of Pillow's constants.
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Joint:
    """Several things that stand in for one image, so that they all get the same random change."""

    def dimensions(self) -> list[int]:
        raise NotImplementedError

    def changed(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Joint":
        raise NotImplementedError


def or_joint(function: _Function) -> _Function:
    """Lets a function of an image take a `Joint` too."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if len(args) > 0 and isinstance(args[0], Joint):
            return args[0].changed(function, *args[1:], **kwargs)
        return function(*args, **kwargs)

    return cast(_Function, call)


def pil_to_tensor(pic: Image.Image) -> Tensor:
    """The pixels as a (C, H, W) tensor, in their own type and range."""
    if pillow_only("pil_to_tensor", pic).mode not in ("L", "RGB"):
        return _channels_first(numpy.array(pic))
    planes = rushlight.empty(len(pic.mode), pic.height, pic.width, dtype=rushlight.uint8)
    target, size = _C._bytes_to_fill(planes), pic.height * pic.width
    for number, band in enumerate(pic.mode):
        target[number * size : (number + 1) * size] = pic.tobytes("raw", band)
    return planes


def to_tensor(pic: Image.Image | numpy.ndarray[Any, Any]) -> Tensor:
    """An image or an (H, W, C) array as a (C, H, W) tensor. Bytes become floats in [0, 1]."""
    pixels = _channels_first(pic) if isinstance(pic, numpy.ndarray) else pil_to_tensor(pic)
    if pixels.dtype == rushlight.bool:
        return pixels.float()
    return pixels.float().div_(255) if pixels.dtype == rushlight.uint8 else pixels


def to_pil_image(pic: Tensor | numpy.ndarray[Any, Any], mode: str | None = None) -> Image.Image:
    """A (C, H, W) tensor or an (H, W, C) array as an image. Floats in [0, 1] become bytes."""
    array = pic.detach().cpu().numpy() if isinstance(pic, Tensor) else pic
    if array.ndim == 3 and isinstance(pic, Tensor):
        array = array.transpose(1, 2, 0)
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim not in (2, 3) or array.shape[2:] > (4,):
        raise ValueError(f"to_pil_image: needs one image of 1 to 4 channels, not {list(pic.shape)}")
    if array.dtype.kind == "f" and mode != "F":
        array = (array.clip(0, 1) * 255).astype(numpy.uint8)
    image = Image.fromarray(numpy.ascontiguousarray(array))
    if mode is None or mode == image.mode:
        return image
    if array.dtype != numpy.uint8 or Image.getmodebands(mode) != len(image.getbands()):
        raise ValueError(f"to_pil_image: {array.dtype} {list(pic.shape)} cannot have mode {mode}")
    return Image.frombytes(mode, image.size, image.tobytes())


@or_joint
def convert_image_dtype(image: Tensor, dtype: rushlight.dtype = rushlight.float32) -> Tensor:
    """Changes the dtype, and rescales the values to its range."""
    if dtype.is_floating_point:
        if image.is_floating_point():
            return image.to(dtype)
        return image.to(dtype) / white(image.dtype)
    levels = int(white(dtype)) + 1
    if image.is_floating_point():  # Every level gets an equal share of [0, 1], and 1 the last.
        if levels > 2**32:
            raise RuntimeError(f"convert_image_dtype: floats cannot be cast to {dtype} safely")
        return (image.double() * (levels - 1e-3)).to(dtype)
    before = int(white(image.dtype)) + 1
    return (
        (image // (before // levels)).to(dtype)
        if before > levels
        else image.to(dtype) * (levels // before)
    )


def through_tensor(function: Callable[..., Any], img: Image.Image, *args: Any) -> Image.Image:
    """Applies a function of tensors to a Pillow image."""
    return to_pil_image(function(pil_to_tensor(img), *args), img.mode)


def white(dtype: rushlight.dtype) -> float:
    return 1.0 if dtype.is_floating_point else _WHITES[dtype]


def get_dimensions(img: Image.Image | Tensor) -> list[int]:
    """[channels, height, width]."""
    if isinstance(img, Tensor):
        return [1, *img.shape][-3:]
    if isinstance(img, Joint):
        return img.dimensions()
    return [len(pillow_only("get_dimensions", img).getbands()), img.height, img.width]


def get_image_num_channels(img: Image.Image | Tensor) -> int:
    return get_dimensions(img)[0]


def get_image_size(img: Image.Image | Tensor) -> list[int]:
    """[width, height]."""
    return get_dimensions(img)[:0:-1]


def as_batch(img: Tensor) -> Tensor:
    """The image as (N, C, H, W) floats, with the values that it has."""
    batch = img.flatten(0, -4) if img.dim() > 3 else img.reshape(1, *get_dimensions(img))
    return batch if img.is_floating_point() else batch.float()


def like(batch: Tensor, img: Tensor) -> Tensor:
    """Undoes `as_batch(img)` on a result, whose height and width may be new."""
    if not img.is_floating_point():
        batch = batch.round().clamp(0, 255) if img.dtype == rushlight.uint8 else batch.round()
    return batch.to(img.dtype).reshape(*img.shape[:-2], *batch.shape[-2:])


def tensor_filter(interpolation: Interpolation) -> str:
    if isinstance(interpolation, int):
        return _PILLOW_FILTERS[interpolation]
    return interpolation if isinstance(interpolation, str) else interpolation.value


def size_pair(size: Sizes) -> tuple[int, int]:
    """(height, width) from one number or two."""
    sizes = as_tuple(size, 1)
    if len(sizes) not in (1, 2):
        raise ValueError(f"a size needs one or two values, not {size}")
    return int(sizes[0]), int(sizes[-1])


def _channels_first(array: numpy.ndarray[Any, Any]) -> Tensor:
    if array.ndim not in (2, 3):
        raise ValueError(f"an image must have 2 or 3 dimensions, not the shape {array.shape}")
    # Pillow's 16-bit pixels are unsigned, and its one-bit pixels are bytes of 0 and 255.
    if array.dtype == bool:
        array = array.view(numpy.uint8) != 0
    dtype = numpy.int32 if array.dtype.kind == "u" and array.itemsize == 2 else array.dtype
    return rushlight.from_numpy(
        numpy.array(numpy.atleast_3d(array).transpose(2, 0, 1), dtype, order="C")
    )


def pillow_only(operation: str, img: object) -> Image.Image:
    if not isinstance(img, Image.Image):
        raise TypeError(f"{operation}: needs a Pillow image, not a {type(img).__name__}")
    return img


def pillow_filter(interpolation: Interpolation) -> Image.Resampling:
    return Image.Resampling(
        _PILLOW_FILTERS.index(tensor_filter(interpolation).removesuffix("-exact"))
    )


def pillow_colour(img: Image.Image, fill: Fill) -> Any:
    values = [v if img.mode == "F" else int(v) for v in as_tuple(fill, len(img.getbands()))]
    return values[0] if len(values) == 1 else tuple(values)
