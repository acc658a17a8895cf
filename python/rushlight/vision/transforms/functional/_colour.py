"""Changing the values of pixels."""

import math
from collections.abc import Sequence

from PIL import Image, ImageEnhance, ImageOps

import rushlight
from rushlight import Tensor
from rushlight.nn import functional as F
from rushlight.nn.modules.utils import Sizes, as_tuple
from rushlight.vision.transforms.functional._images import (
    ImageT,
    as_batch,
    convert_image_dtype,
    get_image_num_channels,
    like,
    or_joint,
    pil_to_tensor,
    size_pair,
    through_tensor,
    to_pil_image,
    white,
)

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_gamma", "adjust_hue", "adjust_saturation",
    "adjust_sharpness", "autocontrast", "equalize", "gaussian_blur", "invert", "normalize",
    "posterize", "rgb_to_grayscale", "solarize", "to_grayscale",
]  # fmt: skip


@or_joint
def normalize(
    tensor: Tensor, mean: Sequence[float], std: Sequence[float], inplace: bool = False
) -> Tensor:
    """(tensor - mean) / std, with one value of each for every channel."""
    if not isinstance(tensor, Tensor) or not tensor.is_floating_point() or tensor.dim() < 3:
        raise TypeError("normalize: needs a floating-point (..., C, H, W) tensor; use to_tensor")
    if 0 in as_tuple(std, 1):
        raise ValueError(f"normalize: 'std' cannot be zero, but is {std}")
    shift, scale = (
        rushlight.as_tensor(values, dtype=tensor.dtype, device=tensor.device).view(-1, 1, 1)
        for values in (mean, std)
    )
    return (tensor if inplace else tensor.clone()).sub_(shift).div_(scale)


@or_joint
def rgb_to_grayscale(img: ImageT, num_output_channels: int = 1) -> ImageT:
    """The luminance, in one channel or repeated in three."""
    if num_output_channels not in (1, 3):
        raise ValueError(f"'num_output_channels' must be 1 or 3, not {num_output_channels}")
    if not isinstance(img, Tensor):
        return img.convert("L").convert("L" if num_output_channels == 1 else "RGB")
    grey = img
    if not _is_grey(img):
        red, green, blue = img.split(1, -3)
        grey = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype)
    return rushlight.cat([grey] * num_output_channels, -3)


to_grayscale = rgb_to_grayscale


@or_joint
def adjust_brightness(img: ImageT, brightness_factor: float) -> ImageT:
    """A factor of 0 gives black, and 1 the image itself."""
    if isinstance(img, Tensor):
        return _blend(img, 0, brightness_factor)
    return ImageEnhance.Brightness(img).enhance(brightness_factor)


@or_joint
def adjust_contrast(img: ImageT, contrast_factor: float) -> ImageT:
    """A factor of 0 gives plain grey, and 1 the image itself."""
    if isinstance(img, Tensor):
        mean = (rgb_to_grayscale(img) * 1.0).mean((-3, -2, -1), keepdim=True)
        return _blend(img, mean, contrast_factor)
    return ImageEnhance.Contrast(img).enhance(contrast_factor)


@or_joint
def adjust_saturation(img: ImageT, saturation_factor: float) -> ImageT:
    """A factor of 0 removes the colour, and 1 gives the image itself."""
    if isinstance(img, Tensor):
        return img if _is_grey(img) else _blend(img, rgb_to_grayscale(img), saturation_factor)
    return ImageEnhance.Color(img).enhance(saturation_factor)


@or_joint
def adjust_hue(img: ImageT, hue_factor: float) -> ImageT:
    """Turns the colour wheel by a fraction between -0.5 and 0.5."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: 'hue_factor' {hue_factor} is outside [-0.5, 0.5]")
    if isinstance(img, Tensor):
        if _is_grey(img):
            return img
        colours = img if img.is_floating_point() else convert_image_dtype(img)
        return convert_image_dtype(_turn_hue(colours, 6 * hue_factor), img.dtype)
    if get_image_num_channels(img) == 1 and img.mode != "P":
        return img
    hue, *others = img.convert("HSV").split()
    step: int = int(hue_factor * 255) % 256
    turned = hue.point([*range(step, 256), *range(step)])
    return Image.merge("HSV", [turned, *others]).convert(img.mode)


@or_joint
def adjust_gamma(img: ImageT, gamma: float, gain: float = 1) -> ImageT:
    """gain * value ** gamma, for values in [0, 1]."""
    if gamma < 0:
        raise ValueError(f"adjust_gamma: 'gamma' cannot be {gamma}")
    if not isinstance(img, Tensor):
        return through_tensor(adjust_gamma, img.convert("RGB"), gamma, gain).convert(img.mode)
    values = img if img.is_floating_point() else convert_image_dtype(img)
    return convert_image_dtype((gain * values**gamma).clamp(0, 1), img.dtype)


@or_joint
def invert(img: ImageT) -> ImageT:
    """The negative."""
    return white(img.dtype) - img if isinstance(img, Tensor) else ImageOps.invert(img)


@or_joint
def solarize(img: ImageT, threshold: float) -> ImageT:
    """Inverts the values from `threshold` up."""
    if isinstance(img, Tensor):
        return rushlight.where(img >= threshold, invert(img), img)
    return ImageOps.solarize(img, math.ceil(threshold))


@or_joint
def gaussian_blur(
    img: ImageT, kernel_size: Sizes, sigma: float | Sequence[float] | None = None
) -> ImageT:
    """Blurs, reflecting at the edges. Pairs are (x, y). By default `sigma` suits the kernel."""
    if not isinstance(img, Tensor):
        return through_tensor(gaussian_blur, img, kernel_size, sigma)
    sizes = size_pair(kernel_size)
    sigmas = [0.15 * size + 0.35 for size in sizes] if sigma is None else as_tuple(sigma, 1)
    if any(size < 1 or size % 2 == 0 for size in sizes) or min(sigmas) <= 0:
        raise ValueError(f"gaussian_blur: needs odd sizes and a positive sigma: {sizes}, {sigma}")
    batch = F.pad(as_batch(img), [sizes[0] // 2] * 2 + [sizes[1] // 2] * 2, "reflect")
    channels = batch.size(1)
    for size, deviation, shape in (sizes[0], sigmas[0], (1, -1)), (sizes[1], sigmas[-1], (-1, 1)):
        distances = batch.new_tensor(list(range(size))) - size // 2
        taps = (-0.5 * (distances / deviation) ** 2).softmax(0).view(shape)
        batch = F.conv2d(batch, taps.repeat(channels, 1, 1, 1), groups=channels)
    return like(batch, img)


@or_joint
def adjust_sharpness(img: ImageT, sharpness_factor: float) -> ImageT:
    """A factor of 0 blurs all but the border, 1 gives the image itself, and more sharpens."""
    if not isinstance(img, Tensor):
        return ImageEnhance.Sharpness(img).enhance(sharpness_factor)
    if min(img.shape[-2:]) <= 2:
        return img
    batch, blurred = as_batch(img), img.clone()
    smooth = (9 * F.avg_pool2d(batch, 3, 1) + 4 * batch[..., 1:-1, 1:-1]) / 13
    blurred[..., 1:-1, 1:-1] = like(smooth, img)
    return _blend(img, blurred, sharpness_factor)


@or_joint
def autocontrast(img: ImageT) -> ImageT:
    """Stretches each channel from black to white, unless it is constant."""
    if not isinstance(img, Tensor):
        return ImageOps.autocontrast(img)
    low, high = img.amin((-2, -1), True), img.amax((-2, -1), True)
    stretched = ((img - low) * (white(img.dtype) / (high - low))).clamp(0, white(img.dtype))
    return rushlight.where(high > low, stretched, img).to(img.dtype)


@or_joint
def equalize(img: ImageT) -> ImageT:
    """Spreads each channel's 256 levels so that all are about equally common."""
    if not isinstance(img, Tensor):
        return ImageOps.equalize(img)
    if img.numel() == 0:
        return img
    planes = convert_image_dtype(img, rushlight.uint8).reshape(-1, *img.shape[-2:])
    equalized = [pil_to_tensor(ImageOps.equalize(to_pil_image(plane))) for plane in planes]
    return convert_image_dtype(rushlight.cat(equalized).view(img.shape).to(img.device), img.dtype)


@or_joint
def posterize(img: ImageT, bits: int) -> ImageT:
    """Keeps the highest `bits` of each value."""
    if not 0 <= bits <= 8:
        raise ValueError(f"posterize: 'bits' must be from 0 to 8, not {bits}")
    if not isinstance(img, Tensor):
        return ImageOps.posterize(img, bits)
    levels = 1 << bits
    if img.is_floating_point():
        return (img * levels).floor().clamp(0, levels - 1) / levels
    return img & (int(white(img.dtype)) ^ int(white(img.dtype)) >> bits)


def _is_grey(img: Tensor) -> bool:
    if img.dim() < 3 or img.size(-3) not in (1, 3):
        raise TypeError(f"an image needs 1 or 3 channels here, but has the shape {list(img.shape)}")
    return img.size(-3) == 1


def _blend(img: Tensor, other: Tensor | float, factor: float) -> Tensor:
    if factor < 0:
        raise ValueError(f"a factor cannot be negative, but is {factor}")
    return (img * float(factor) + other * (1.0 - factor)).clamp(0, white(img.dtype)).to(img.dtype)


def _turn_hue(img: Tensor, sixths: float) -> Tensor:
    red, green, blue = img.split(1, -3)
    brightest = img.amax(-3, keepdim=True)
    chroma = brightest - img.amin(-3, keepdim=True)
    hue = rushlight.where(brightest == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    hue = rushlight.where(brightest == red, green - blue, hue) / chroma.masked_fill(chroma == 0, 1)
    phase = (hue + sixths + img.new_tensor([5, 3, 1]).view(3, 1, 1)) % 6
    return brightest - chroma * rushlight.minimum(phase, 4 - phase).clamp(0, 1)
