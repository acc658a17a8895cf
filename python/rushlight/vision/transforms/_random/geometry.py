"""Augmentations that move pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

from PIL import Image

import rushlight
from rushlight import Tensor
from rushlight.nn.modules.utils import Sizes, as_tuple
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms._draws import (
    Spread,
    Window,
    below,
    draw_window,
    interval,
    place,
    uniform,
)
from rushlight.vision.transforms._fixed import Transform
from rushlight.vision.transforms.functional import Fill, ImageT, Interpolation, InterpolationMode

__all__ = [
    "ElasticTransform",
    "RandomAffine",
    "RandomCrop",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomResizedCrop",
    "RandomRotation",
    "RandomVerticalFlip",
]


@dataclass(eq=False)
class RandomHorizontalFlip(Transform):
    """Swaps left and right with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.hflip(img) if uniform() < self.p else img


@dataclass(eq=False)
class RandomVerticalFlip(Transform):
    """Swaps top and bottom with probability `p`."""

    p: float = 0.5

    def forward(self, img: ImageT) -> ImageT:
        return F.vflip(img) if uniform() < self.p else img


@dataclass(eq=False)
class RandomCrop(Transform):
    """Adds `padding`, and more if it is needed and allowed, then cuts at a random place."""

    size: Sizes
    padding: Sizes | None = None
    pad_if_needed: bool = False
    fill: Fill = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        self.size = F.size_pair(self.size)

    @staticmethod
    def get_params(img: Image.Image | Tensor, output_size: Sizes) -> Window:
        """A random window, for cutting an image and its mask alike."""
        if (window := place(img, *F.size_pair(output_size))) is None:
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

    def __post_init__(self) -> None:
        self.size = F.size_pair(self.size)

    @staticmethod
    def get_params(
        img: Image.Image | Tensor, scale: Sequence[float], ratio: Sequence[float]
    ) -> Window:
        """A random window; the largest central one if ten draws in a row do not fit."""
        if window := draw_window(img, scale, ratio):
            return window
        full_width, full_height = F.get_image_size(img)
        height = min(full_height, round(full_width / min(ratio)))
        width = min(full_width, round(full_height * max(ratio)))
        return (full_height - height) // 2, (full_width - width) // 2, height, width

    def forward(self, img: ImageT) -> ImageT:
        window, size = self.get_params(img, self.scale, self.ratio), F.size_pair(self.size)
        return F.resized_crop(img, *window, size, self.interpolation, self.antialias)


@dataclass(eq=False)
class RandomRotation(Transform):
    """Turns by an angle within `degrees` either way, or between a pair of angles."""

    degrees: Spread
    interpolation: Interpolation = InterpolationMode.NEAREST
    expand: bool = False
    center: tuple[float, float] | None = None
    fill: Fill = 0

    def __post_init__(self) -> None:
        self.degrees = list(interval("degrees", self.degrees))

    @staticmethod
    def get_params(degrees: Spread) -> float:
        """A random angle."""
        return uniform(*interval("degrees", degrees))

    def forward(self, img: ImageT) -> ImageT:
        angle = self.get_params(self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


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

    def __post_init__(self) -> None:
        self.degrees = list(interval("degrees", self.degrees))

    @staticmethod
    def get_params(
        degrees: Spread,
        translate: Sequence[float] | None,
        scale_ranges: Sequence[float] | None,
        shears: Spread | None,
        img_size: Sequence[int],
    ) -> tuple[float, list[int], float, list[float]]:
        """A random angle, shift, scale and shear, for an image of (width, height)."""
        reaches = zip(translate or (0, 0), img_size, strict=True)
        shift = [round(uniform(-1, 1) * fraction * side) for fraction, side in reaches]
        spreads: tuple[Spread, Spread] = shears or 0, 0
        if isinstance(shears, Sequence) and len(shears) == 4:
            spreads = shears[:2], shears[2:]
        angle = uniform(*interval("degrees", degrees))
        shear = [uniform(*interval("shear", spread)) for spread in spreads]
        return angle, shift, uniform(*(scale_ranges or (1, 1))), shear

    def forward(self, img: ImageT) -> ImageT:
        settings = self.degrees, self.translate, self.scale, self.shear
        drawn = self.get_params(*settings, F.get_image_size(img))
        return F.affine(img, *drawn, self.interpolation, self.fill, self.center)


@dataclass(eq=False)
class RandomPerspective(Transform):
    """With probability `p`, pulls each corner in by up to `distortion_scale` of half a side."""

    distortion_scale: float = 0.5
    p: float = 0.5
    interpolation: Interpolation = InterpolationMode.BILINEAR
    fill: Fill = 0

    @staticmethod
    def get_params(
        width: int, height: int, distortion_scale: float
    ) -> tuple[list[list[int]], list[list[int]]]:
        """The corners, clockwise from the top left, and random places for them."""

        def pulled(edge: int, side: int) -> int:
            return abs(edge - below(int(distortion_scale * (side // 2)) + 1))

        corners = [[0, 0], [width - 1, 0], [width - 1, height - 1], [0, height - 1]]
        return corners, [[pulled(x, width), pulled(y, height)] for x, y in corners]

    def forward(self, img: ImageT) -> ImageT:
        if uniform() >= self.p:
            return img
        width, height = F.get_image_size(img)
        start, end = self.get_params(width, height, self.distortion_scale)
        return F.perspective(img, start, end, self.interpolation, self.fill)


@dataclass(eq=False)
class ElasticTransform(Transform):
    """Moves the pixels by noise, blurred by `sigma` and scaled by `alpha`. Pairs are (x, y)."""

    alpha: Spread = 50.0
    sigma: Spread = 5.0
    interpolation: Interpolation = InterpolationMode.BILINEAR
    fill: Fill = 0

    @staticmethod
    def get_params(alpha: Spread, sigma: Spread, size: Sequence[int]) -> Tensor:
        """A random displacement for an image of `size`, (height, width)."""
        fields, sigmas = [], as_tuple(sigma, 2)
        for strength, reach, side in zip(as_tuple(alpha, 2), sigmas, size, strict=True):
            noise = rushlight.rand(1, *size) * 2 - 1
            noise = F.gaussian_blur(noise, int(8 * reach + 1) | 1, sigmas) if reach > 0 else noise
            fields.append(noise * (strength / side))
        return rushlight.stack(fields, -1)

    def forward(self, img: ImageT) -> ImageT:
        displacement = self.get_params(self.alpha, self.sigma, F.get_dimensions(img)[1:])
        return F.elastic_transform(img, displacement, self.interpolation, self.fill)
