"""The operations as functions of one image, video, mask or set of boxes, whose class is kept."""

import functools
from collections.abc import Callable
from typing import Any

import numpy
import PIL.Image

import rushlight
from rushlight import Tensor
from rushlight.vision.ops.boxes import box_convert, clip_boxes_to_image
from rushlight.vision.transforms import functional as v1
from rushlight.vision.transforms.functional import (
    InterpolationMode as InterpolationMode,
    get_dimensions as get_dimensions,
    get_image_num_channels as get_image_num_channels,
    get_image_size as get_image_size,
    pil_to_tensor as pil_to_tensor,
    to_pil_image as to_pil_image,
    to_tensor as to_tensor,
)
from rushlight.vision.transforms.functional._images import _channels_first, white
from rushlight.vision.transforms.v2._sample import (
    Sample,
    corners_of,
    is_image,
    size_of,
    with_corners,
)
from rushlight.vision.tv_tensors import (
    BoundingBoxes,
    BoundingBoxFormat,
    Image,
    TVTensor,
    box_format,
    wrap,
)

get_size, get_num_channels = size_of, get_image_num_channels


def _of_any_kind(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function, assigned=("__name__", "__qualname__", "__doc__"))
    def call(inpt: Any, *args: Any, **kwargs: Any) -> Any:
        result = function(Sample([inpt]), *args, **kwargs)
        return tuple(x.parts[0] for x in result) if isinstance(result, tuple) else result.parts[0]

    return call


adjust_brightness = _of_any_kind(v1.adjust_brightness)
adjust_contrast = _of_any_kind(v1.adjust_contrast)
adjust_gamma = _of_any_kind(v1.adjust_gamma)
adjust_hue = _of_any_kind(v1.adjust_hue)
adjust_saturation = _of_any_kind(v1.adjust_saturation)
adjust_sharpness = _of_any_kind(v1.adjust_sharpness)
affine = _of_any_kind(v1.affine)
autocontrast = _of_any_kind(v1.autocontrast)
center_crop = _of_any_kind(v1.center_crop)
convert_image_dtype = _of_any_kind(v1.convert_image_dtype)
crop = _of_any_kind(v1.crop)
equalize = _of_any_kind(v1.equalize)
erase = _of_any_kind(v1.erase)
five_crop = _of_any_kind(v1.five_crop)
gaussian_blur = _of_any_kind(v1.gaussian_blur)
invert = _of_any_kind(v1.invert)
normalize = _of_any_kind(v1.normalize)
pad = _of_any_kind(v1.pad)
perspective = _of_any_kind(v1.perspective)
posterize = _of_any_kind(v1.posterize)
resize = _of_any_kind(v1.resize)
resized_crop = _of_any_kind(v1.resized_crop)
rotate = _of_any_kind(v1.rotate)
solarize = _of_any_kind(v1.solarize)
ten_crop = _of_any_kind(v1.ten_crop)
elastic = elastic_transform = _of_any_kind(v1.elastic_transform)
horizontal_flip = hflip = _of_any_kind(v1.hflip)
vertical_flip = vflip = _of_any_kind(v1.vflip)
rgb_to_grayscale = to_grayscale = _of_any_kind(v1.rgb_to_grayscale)


def _like(result: Tensor, model: Tensor) -> Tensor:
    return wrap(result, like=model) if isinstance(model, TVTensor) else result


def to_image(inpt: Tensor | PIL.Image.Image | numpy.ndarray[Any, Any]) -> Image:
    """A (C, H, W) tensor of an image or an (H, W, C) array, without scaling it."""
    return Image(_channels_first(inpt) if isinstance(inpt, numpy.ndarray) else inpt)


def to_dtype(
    inpt: Tensor, dtype: rushlight.dtype = rushlight.float32, scale: bool = False
) -> Tensor:
    """Changes the dtype. With `scale`, an image's values are rescaled to its range."""
    result: Tensor = (
        convert_image_dtype(inpt, dtype) if scale and is_image(inpt) else inpt.to(dtype)
    )
    return result


def grayscale_to_rgb(inpt: Any) -> Any:
    """Repeats a single channel three times."""
    if not isinstance(inpt, Tensor):
        return inpt.convert("RGB")
    return rgb_to_grayscale(inpt, 3) if get_num_channels(inpt) == 1 else inpt


def permute_channels(inpt: Any, permutation: list[int]) -> Any:
    """Takes the channels in another order."""
    if len(permutation) != get_num_channels(inpt):
        raise ValueError(f"permute_channels: {permutation} does not name each channel")
    if not isinstance(inpt, Tensor):
        return PIL.Image.merge(inpt.mode, [inpt.getchannel(i) for i in permutation])
    return _like(inpt[..., permutation, :, :], inpt)


def gaussian_noise(
    inpt: Tensor, mean: float = 0.0, sigma: float = 0.1, clip: bool = True
) -> Tensor:
    """Adds noise, in units of the whole range, and with `clip` stays inside that."""
    if not isinstance(inpt, Tensor) or sigma < 0:
        raise ValueError("gaussian_noise: needs a tensor, and a 'sigma' that is not negative")
    noise = rushlight.randn(inpt.shape, device=inpt.device) * sigma + mean
    noisy = inpt + noise * white(inpt.dtype)
    return _like((noisy.clamp(0, white(inpt.dtype)) if clip else noisy).to(inpt.dtype), inpt)


def convert_bounding_box_format(
    inpt: Tensor,
    old_format: BoundingBoxFormat | str | None = None,
    new_format: BoundingBoxFormat | str | None = None,
) -> Tensor:
    """The boxes in `new_format`. Only a plain tensor needs `old_format`."""
    if new_format is None or isinstance(inpt, BoundingBoxes) != (old_format is None):
        raise ValueError("give 'new_format', and 'old_format' just for a plain tensor")
    if isinstance(inpt, BoundingBoxes):
        return with_corners(inpt, corners_of(inpt), format=box_format(new_format))
    formats = box_format(old_format or "").value, box_format(new_format).value
    return box_convert(inpt, *formats).to(inpt.dtype)


def clamp_bounding_boxes(inpt: BoundingBoxes) -> BoundingBoxes:
    """Cuts the boxes to their canvas, unless their `clamping_mode` is None."""
    if inpt.clamping_mode is None:
        return inpt
    return with_corners(inpt, clip_boxes_to_image(corners_of(inpt), inpt.canvas_size))
