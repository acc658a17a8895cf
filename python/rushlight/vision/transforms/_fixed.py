"""Transforms that do the same to every image. Most are documented in `functional`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from PIL import Image

import rushlight
from rushlight import Tensor, nn
from rushlight.nn.modules.utils import Sizes
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms.functional import Fill, ImageT, Interpolation, InterpolationMode

__all__ = [
    "CenterCrop", "Compose", "ConvertImageDtype", "FiveCrop", "Grayscale", "Lambda", "Normalize",
    "PILToTensor", "Pad", "Resize", "TenCrop", "ToPILImage", "ToTensor",
]  # fmt: skip


class Transform(nn.Module):
    """A module whose constructor `dataclass` may write."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        nn.Module.__init__(self)
        return self


@dataclass(eq=False)
class Compose:
    """Applies `transforms` in order."""

    transforms: Sequence[Callable[[Any], Any]]

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img


@dataclass(eq=False)
class Lambda:
    """Applies a function."""

    lambd: Callable[[Any], Any]

    def __call__(self, img: Any) -> Any:
        return self.lambd(img)


@dataclass(eq=False)
class ToTensor:
    """Makes a (C, H, W) tensor of an image or an array. Bytes become floats in [0, 1]."""

    def __call__(self, pic: Any) -> Tensor:
        return F.to_tensor(pic)


@dataclass(eq=False)
class PILToTensor:
    """Makes a (C, H, W) tensor of an image's pixels, without scaling them."""

    def __call__(self, pic: Image.Image) -> Tensor:
        return F.pil_to_tensor(pic)


@dataclass(eq=False)
class ToPILImage:
    """Makes an image of a tensor or an array."""

    mode: str | None = None

    def __call__(self, pic: Any) -> Image.Image:
        return F.to_pil_image(pic, self.mode)


@dataclass(eq=False)
class Normalize(Transform):
    """Subtracts each channel's `mean` and divides by its `std`."""

    mean: Sequence[float]
    std: Sequence[float]
    inplace: bool = False

    def forward(self, tensor: Tensor) -> Tensor:
        return F.normalize(tensor, self.mean, self.std, self.inplace)


@dataclass(eq=False)
class Resize(Transform):
    """Resizes to (height, width), or makes the shorter side `size`."""

    size: Sizes
    interpolation: Interpolation = InterpolationMode.BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def forward(self, img: ImageT) -> ImageT:
        return F.resize(img, self.size, self.interpolation, self.max_size, self.antialias)


@dataclass(eq=False)
class CenterCrop(Transform):
    """Cuts out the middle."""

    size: Sizes

    def __post_init__(self) -> None:
        self.size = F.size_pair(self.size)

    def forward(self, img: ImageT) -> ImageT:
        return F.center_crop(img, self.size)


@dataclass(eq=False)
class Pad(Transform):
    """Adds a border."""

    padding: Sizes
    fill: Fill = 0
    padding_mode: str = "constant"

    def forward(self, img: ImageT) -> ImageT:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


@dataclass(eq=False)
class Grayscale(Transform):
    """Keeps the luminance, in one channel or three."""

    num_output_channels: int = 1

    def forward(self, img: ImageT) -> ImageT:
        return F.rgb_to_grayscale(img, self.num_output_channels)


@dataclass(eq=False)
class ConvertImageDtype(Transform):
    """Changes a tensor's dtype, and rescales the values to its range."""

    dtype: rushlight.dtype

    def forward(self, image: Tensor) -> Tensor:
        return F.convert_image_dtype(image, self.dtype)


@dataclass(eq=False)
class FiveCrop(Transform):
    """Gives the four corners and the middle."""

    size: Sizes

    def forward(self, img: ImageT) -> tuple[ImageT, ...]:
        return F.five_crop(img, self.size)


@dataclass(eq=False)
class TenCrop(Transform):
    """Gives the four corners and the middle of the image, and of its mirror image."""

    size: Sizes
    vertical_flip: bool = False

    def forward(self, img: ImageT) -> tuple[ImageT, ...]:
        return F.ten_crop(img, self.size, self.vertical_flip)
