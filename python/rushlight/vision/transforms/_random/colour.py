"""Augmentations that change the values of pixels."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import rushlight
from rushlight import Tensor
from rushlight.nn.modules.utils import Sizes, as_tuple
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms._draws import (
    Spread,
    draw_window,
    interval,
    uniform,
)
from rushlight.vision.transforms._fixed import Transform
from rushlight.vision.transforms.functional import Fill, ImageT
from rushlight.vision.transforms.functional._images import or_joint

__all__ = [
    "ColorJitter",
    "GaussianBlur",
    "RandomAdjustSharpness",
    "RandomAutocontrast",
    "RandomEqualize",
    "RandomErasing",
    "RandomGrayscale",
    "RandomInvert",
    "RandomPosterize",
    "RandomSolarize",
]


@dataclass(eq=False)
class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Each setting is the largest change, or a pair of the lowest and the highest factor.
    """

    brightness: Spread | None = 0
    contrast: Spread | None = 0
    saturation: Spread | None = 0
    hue: Spread | None = 0

    def __post_init__(self) -> None:
        self.brightness, self.contrast, self.saturation, self.hue = self._intervals()

    def _intervals(self) -> Iterator[Any]:
        for name in "brightness", "contrast", "saturation", "hue":
            limits = (0, -0.5, 0.5) if name == "hue" else (1, 0, math.inf)
            spread = getattr(self, name)
            yield interval(name, spread, *limits) if spread else None

    @staticmethod
    def get_params(brightness: Any, contrast: Any, saturation: Any, hue: Any) -> tuple[Any, ...]:
        """A random order, and a factor from each pair that is not None."""
        order, pairs = rushlight.randperm(4), (brightness, contrast, saturation, hue)
        factors = {i: uniform(*pairs[i]) for i in order.tolist() if pairs[i] is not None}
        return order, *map(factors.get, range(4))

    def forward(self, img: ImageT) -> ImageT:
        order, *factors = self.get_params(*self._intervals())
        adjustments = F.adjust_brightness, F.adjust_contrast, F.adjust_saturation, F.adjust_hue
        for position in order.tolist():
            if factors[position] is not None:
                img = adjustments[position](img, factors[position])
        return img


@or_joint
def _without_colour(img: ImageT) -> ImageT:
    if isinstance(img, Tensor):
        return F.rgb_to_grayscale(img, img.size(-3))
    return F.rgb_to_grayscale(img).convert(img.mode)


@dataclass(eq=False)
class RandomGrayscale(Transform):
    """Removes the colour with probability `p`, keeping the number of channels."""

    p: float = 0.1

    def forward(self, img: ImageT) -> ImageT:
        return _without_colour(img) if uniform() < self.p else img


@dataclass(eq=False)
class RandomInvert(Transform):
    """Gives the negative with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.invert(img) if uniform() < self.p else img


@dataclass(eq=False)
class RandomSolarize(Transform):
    """Inverts the values from `threshold` up, with probability `p`."""

    threshold: float
    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.solarize(img, self.threshold) if uniform() < self.p else img


@dataclass(eq=False)
class RandomPosterize(Transform):
    """Keeps the highest `bits` of each value, with probability `p`."""

    bits: int
    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.posterize(img, self.bits) if uniform() < self.p else img


@dataclass(eq=False)
class RandomAdjustSharpness(Transform):
    """Blurs or sharpens with probability `p`. A factor of 1 changes nothing."""

    sharpness_factor: float
    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.adjust_sharpness(img, self.sharpness_factor) if uniform() < self.p else img


@dataclass(eq=False)
class RandomAutocontrast(Transform):
    """Stretches each channel from black to white with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.autocontrast(img) if uniform() < self.p else img


@dataclass(eq=False)
class RandomEqualize(Transform):
    """Flattens each channel's histogram with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.equalize(img) if uniform() < self.p else img


@dataclass(eq=False)
class GaussianBlur(Transform):
    """Blurs with the deviation `sigma`, or a random one between a pair."""

    kernel_size: Sizes
    sigma: Spread = (0.1, 2.0)

    @staticmethod
    def get_params(sigma_min: float, sigma_max: float) -> float:
        """A random deviation."""
        return uniform(sigma_min, sigma_max)

    def forward(self, img: ImageT) -> ImageT:
        return F.gaussian_blur(img, self.kernel_size, self.get_params(*as_tuple(self.sigma, 2)))


@dataclass(eq=False)
class RandomErasing(Transform):
    """Covers a fraction `scale` of a tensor image, with a height to width `ratio`.

    `value` is a number, one for each channel, or "random" for Gaussian noise.
    """

    p: float = 0.5
    scale: Sequence[float] = (0.02, 0.33)
    ratio: Sequence[float] = (0.3, 3.3)
    value: Fill | str = 0
    inplace: bool = False

    def forward(self, img: Tensor) -> Tensor:
        widths = [1 / ratio for ratio in reversed(self.ratio)]
        if uniform() >= self.p or (window := draw_window(img, self.scale, widths)) is None:
            return img
        if self.value == "random":
            cover = rushlight.randn(F.get_image_num_channels(img), *window[2:])
        else:
            cover = rushlight.tensor(self.value).view(-1, 1, 1)
        return F.erase(img, *window, cover, self.inplace)
