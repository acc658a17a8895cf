"""Augmentations that draw from one list of operations, each with a level from 0 to 1.

policies.csv has the policies of AutoAugment's paper (Cubuk et al., 2019) as torchvision lists them,
with levels in ninths.
"""

import csv
import enum
import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from rushlight import Tensor
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms._draws import below, uniform
from rushlight.vision.transforms._fixed import Transform
from rushlight.vision.transforms.functional import Fill, ImageT, Interpolation, InterpolationMode
from rushlight.vision.transforms.functional._images import or_joint, white

__all__ = ["AutoAugment", "AutoAugmentPolicy", "RandAugment", "TrivialAugmentWide"]

_FACTORS: dict[str, Any] = {
    "Brightness": F.adjust_brightness,
    "Color": F.adjust_saturation,
    "Contrast": F.adjust_contrast,
    "Sharpness": F.adjust_sharpness,
}
_FIXED: dict[str, Any] = {
    "AutoContrast": F.autocontrast,
    "Equalize": F.equalize,
    "Invert": F.invert,
}
_DRAWN = (
    *"Identity ShearX ShearY TranslateX TranslateY Rotate".split(),
    *_FACTORS,
    *"Posterize Solarize AutoContrast Equalize".split(),
)


class _Strongest(NamedTuple):
    """What the level 1 means."""

    shear: float = 0.3
    pixels: float | None = None  # None is 150/331 of the side.
    degrees: float = 30
    factor: float = 0.9
    bits: int = 4


@or_joint
def _solarize_above(img: ImageT, share: float) -> ImageT:
    return F.solarize(img, share * (white(img.dtype) if isinstance(img, Tensor) else 255))


class _Augmentation(Transform):
    interpolation: Interpolation
    fill: Fill | None
    _strongest = _Strongest()

    def _operate(self, img: Any, name: str, level: float) -> Any:
        most, signed = self._strongest, level if below(2) else -level
        look: dict[str, Any] = {"interpolation": self.interpolation, "fill": self.fill}
        axis = [name.endswith("X"), name.endswith("Y")]
        if name.startswith("Shear"):
            shear = [math.degrees(math.atan(signed * most.shear)) * on for on in axis]
            return F.affine(img, 0, (0, 0), 1, shear, center=(0, 0), **look)
        if name.startswith("Translate"):
            reaches = [most.pixels or side * 150 / 331 for side in F.get_image_size(img)]
            shift = [int(signed * reach) * on for reach, on in zip(reaches, axis, strict=True)]
            return F.affine(img, 0, shift, 1, 0, **look)
        if name == "Rotate":
            return F.rotate(img, signed * most.degrees, **look)
        if name == "Posterize":
            return F.posterize(img, 8 - round(level * most.bits))
        if name == "Solarize":
            return _solarize_above(img, 1 - level)
        if name in _FACTORS:
            return _FACTORS[name](img, 1 + signed * most.factor)
        return img if name == "Identity" else _FIXED[name](img)


class AutoAugmentPolicy(enum.Enum):
    """The dataset on which a policy was learnt."""

    IMAGENET = "imagenet"
    CIFAR10 = "cifar10"
    SVHN = "svhn"


@functools.cache
def _choices(policy: AutoAugmentPolicy) -> list[list[str]]:
    rows = csv.reader(Path(__file__).with_name("policies.csv").read_text().splitlines())
    return [row[1:] for row in rows if row[0] == policy.value]


@dataclass(eq=False)
class AutoAugment(_Augmentation):
    """One of a policy's pairs of operations, each with its own probability (Cubuk et al., 2019)."""

    policy: AutoAugmentPolicy = AutoAugmentPolicy.IMAGENET
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill | None = None

    def forward(self, img: Any) -> Any:
        choices = _choices(AutoAugmentPolicy(self.policy))
        chosen = choices[below(len(choices))]
        for name, probability, level in chosen[:3], chosen[3:]:
            if uniform() < float(probability):
                img = self._operate(img, name, int(level) / 9)
        return img


@dataclass(eq=False)
class RandAugment(_Augmentation):
    """`num_ops` random operations, all at one level (Cubuk et al., 2020)."""

    num_ops: int = 2
    magnitude: int = 9
    num_magnitude_bins: int = 31
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.magnitude < self.num_magnitude_bins:
            raise ValueError(f"RandAugment: 'magnitude' must be under {self.num_magnitude_bins}")

    def forward(self, img: Any) -> Any:
        level = self.magnitude / max(self.num_magnitude_bins - 1, 1)
        for _ in range(self.num_ops):
            img = self._operate(img, _DRAWN[below(len(_DRAWN))], level)
        return img


@dataclass(eq=False)
class TrivialAugmentWide(_Augmentation):
    """One random operation, at a random level of a wide range (Müller and Hutter, 2021)."""

    num_magnitude_bins: int = 31
    interpolation: Interpolation = InterpolationMode.NEAREST
    fill: Fill | None = None

    _strongest = _Strongest(shear=0.99, pixels=32, degrees=135, factor=0.99, bits=6)

    def forward(self, img: Any) -> Any:
        level = below(self.num_magnitude_bins) / max(self.num_magnitude_bins - 1, 1)
        return self._operate(img, _DRAWN[below(len(_DRAWN))], level)
