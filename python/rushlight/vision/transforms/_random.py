"""Augmentations. They draw from the global generator, which each loader worker seeds itself."""

import bisect
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PIL import Image

import rushlight
from rushlight import Tensor
from rushlight.nn.modules.utils import Sizes, as_tuple
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms._fixed import Compose, Transform
from rushlight.vision.transforms.functional import Fill, ImageT, Interpolation, InterpolationMode

__all__ = [
    "ColorJitter", "GaussianBlur", "RandomAffine", "RandomApply", "RandomChoice", "RandomCrop",
    "RandomErasing", "RandomGrayscale", "RandomHorizontalFlip", "RandomInvert", "RandomOrder",
    "RandomResizedCrop", "RandomRotation", "RandomSolarize", "RandomVerticalFlip",
]  # fmt: skip

Window = tuple[int, int, int, int]  # Top, left, height and width.
Spread = float | Sequence[float]  # The largest change, or the lowest and highest value.


def _uniform(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * float(rushlight.rand(()))


def _place(img: Image.Image | Tensor, height: int, width: int) -> Window | None:
    """A window of that size at a random place, if it fits."""
    full_width, full_height = F.get_image_size(img)
    if not (0 < height <= full_height and 0 < width <= full_width):
        return None
    spare = full_height - height, full_width - width
    top, left = (int(rushlight.randint(0, pixels + 1, ())) for pixels in spare)
    return top, left, height, width


def _draw_window(
    img: Image.Image | Tensor, scale: Sequence[float], ratio: Sequence[float]
) -> Window | None:
    """A window with a random share of the area and width to height, if one of ten draws fits."""
    for _ in range(10):
        side = math.sqrt(math.prod(F.get_image_size(img)) * _uniform(*scale))
        stretch = math.exp(_uniform(*map(math.log, ratio)) / 2)
        if window := _place(img, round(side / stretch), round(side * stretch)):
            return window
    return None


def _angle(name: str, spread: Spread) -> float:
    return _uniform(*_interval(name, spread, 0, -math.inf, math.inf))


def _interval(
    name: str, spread: Spread, centre: float, least: float, most: float
) -> tuple[float, float]:
    bounds = spread if isinstance(spread, Sequence) else (centre - spread, centre + spread)
    if least == 0 and not isinstance(spread, Sequence):  # A factor falls no further than zero.
        bounds = max(bounds[0], 0), bounds[1]
    if len(bounds) != 2 or not least <= bounds[0] <= bounds[1] <= most:
        raise ValueError(f"'{name}' must give an interval within [{least}, {most}], not {spread}")
    return bounds[0], bounds[1]


@dataclass(eq=False)
class RandomApply(Transform):
    """Applies all of `transforms` with probability `p`, and otherwise none."""

    transforms: Sequence[Callable[[Any], Any]]
    p: float = 0.5

    def forward(self, img: Any) -> Any:
        return Compose(self.transforms)(img) if _uniform() < self.p else img


@dataclass(eq=False)
class RandomHorizontalFlip(Transform):
    """Swaps left and right with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.hflip(img) if _uniform() < self.p else img


@dataclass(eq=False)
class RandomVerticalFlip(Transform):
    """Swaps top and bottom with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.vflip(img) if _uniform() < self.p else img


@dataclass(eq=False)
class RandomGrayscale(Transform):
    """Removes the colour with probability `p`, keeping the number of channels."""

    p: float = 0.1

    def forward(self, img: ImageT) -> ImageT:
        if _uniform() >= self.p:
            return img
        if isinstance(img, Tensor):
            return F.rgb_to_grayscale(img, img.size(-3))
        return F.rgb_to_grayscale(img).convert(img.mode)


@dataclass(eq=False)
class RandomCrop(Transform):
    """Adds `padding`, and more if it is needed and allowed, then cuts at a random place."""

    size: Sizes
    padding: Sizes | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    @staticmethod
    def get_params(img: Image.Image | Tensor, output_size: Sizes) -> Window:
        """A random window, for cutting an image and its mask alike."""
        if (window := _place(img, *F.size_pair(output_size))) is None:
            width, height = F.get_image_size(img)
            raise ValueError(f"RandomCrop: cannot cut {output_size} out of {(height, width)}")
        return window

    def forward(self, img: ImageT) -> ImageT:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        if self.pad_if_needed:
            (height, width), (full_width, full_height) = (
                F.size_pair(self.size),
                F.get_image_size(img),
            )
            missing = max(width - full_width, 0), max(height - full_height, 0)
            img = F.pad(img, missing, self.fill, self.padding_mode)
        return F.crop(img, *self.get_params(img, self.size))


@dataclass(eq=False)
class RandomResizedCrop(Transform):
    """Cuts out a fraction `scale` of the area, with a width to height `ratio`, and resizes it."""

    size: Sizes
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    @staticmethod
    def get_params(
        img: Image.Image | Tensor, scale: Sequence[float], ratio: Sequence[float]
    ) -> Window:
        """A random window; the largest central one if ten draws in a row do not fit."""
        if window := _draw_window(img, scale, ratio):
            return window
        full_width, full_height = F.get_image_size(img)
        height = min(full_height, round(full_width / min(ratio)))
        width = min(full_width, round(full_height * max(ratio)))
        return (full_height - height) // 2, (full_width - width) // 2, height, width

    def forward(self, img: ImageT) -> ImageT:
        window = self.get_params(img, self.scale, self.ratio)
        size = F.size_pair(self.size)
        return F.resized_crop(img, *window, size, self.interpolation, self.antialias)


@dataclass(eq=False)
class RandomRotation(Transform):
    """Turns by an angle within `degrees` either way, or between a pair of angles."""

    degrees: Spread
    interpolation: Interpolation = InterpolationMode.NEAREST
    expand: bool = False
    center: tuple[float, float] | None = None
    fill: Fill = 0

    def forward(self, img: ImageT) -> ImageT:
        angle = _angle("degrees", self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


@dataclass(eq=False)
class ColorJitter(Transform):
    """Changes brightness, contrast, saturation and hue by random amounts, in a random order.

    Each setting is the largest change, or a pair of the lowest and the highest factor.
    """

    brightness: Spread = 0
    contrast: Spread = 0
    saturation: Spread = 0
    hue: Spread = 0

    def forward(self, img: ImageT) -> ImageT:
        adjustments = (
            ("brightness", F.adjust_brightness, (1, 0, math.inf)),
            ("contrast", F.adjust_contrast, (1, 0, math.inf)),
            ("saturation", F.adjust_saturation, (1, 0, math.inf)),
            ("hue", F.adjust_hue, (0, -0.5, 0.5)),
        )
        for position in rushlight.randperm(len(adjustments)).tolist():
            name, adjust, limits = adjustments[position]
            if spread := getattr(self, name):
                img = adjust(img, _uniform(*_interval(name, spread, *limits)))
        return img


@dataclass(eq=False)
class RandomChoice(Transform):
    """Applies one of `transforms`, chosen evenly or with the weights `p`."""

    transforms: Sequence[Callable[[Any], Any]]
    p: Sequence[float] | None = None

    def forward(self, img: Any) -> Any:
        totals = list(itertools.accumulate(self.p or [1] * len(self.transforms)))
        return self.transforms[bisect.bisect(totals, _uniform(0, totals[-1]))](img)


@dataclass(eq=False)
class RandomOrder(Transform):
    """Applies all of `transforms`, in a random order."""

    transforms: Sequence[Callable[[Any], Any]]

    def forward(self, img: Any) -> Any:
        order = rushlight.randperm(len(self.transforms)).tolist()
        return Compose([self.transforms[position] for position in order])(img)


@dataclass(eq=False)
class RandomInvert(Transform):
    """Gives the negative with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.invert(img) if _uniform() < self.p else img


@dataclass(eq=False)
class RandomSolarize(Transform):
    """Inverts the values from `threshold` up, with probability `p`."""

    threshold: float
    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.solarize(img, self.threshold) if _uniform() < self.p else img


@dataclass(eq=False)
class GaussianBlur(Transform):
    """Blurs with the deviation `sigma`, or a random one between a pair."""

    kernel_size: Sizes
    sigma: Spread = (0.1, 2.0)

    def forward(self, img: ImageT) -> ImageT:
        return F.gaussian_blur(img, self.kernel_size, _uniform(*as_tuple(self.sigma, 2)))


@dataclass(eq=False)
class RandomAffine(Transform):
    """Turns, shifts by up to the fractions `translate` of the width and height, scales and shears.

    `scale` is a pair of factors. `shear` is a spread along x, or two pairs, along x and y.
    """

    degrees: Spread
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Spread | None = None
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill = 0
    center: Sequence[float] | None = None

    def forward(self, img: ImageT) -> ImageT:
        reaches = zip(self.translate or (0, 0), F.get_image_size(img), strict=True)
        shift = [round(_uniform(-1, 1) * fraction * side) for fraction, side in reaches]
        shears: tuple[Spread, Spread] = self.shear or 0, 0
        if isinstance(self.shear, Sequence) and len(self.shear) == 4:
            shears = self.shear[:2], self.shear[2:]
        angle, shear = _angle("degrees", self.degrees), [_angle("shear", x) for x in shears]
        scale = _uniform(*(self.scale or (1, 1)))
        return F.affine(img, angle, shift, scale, shear, self.interpolation, self.fill, self.center)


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
        if _uniform() >= self.p or (window := _draw_window(img, self.scale, widths)) is None:
            return img
        if self.value == "random":
            cover = rushlight.randn(img.size(-3), *window[2:])
        else:
            cover = rushlight.tensor(self.value).view(-1, 1, 1)
        return F.erase(img, *window, cover.to(img.device), self.inplace)
