"""The weights that torchvision publishes, and how to prepare their inputs.

weights.csv lists the files, a model's best last. imagenet_classes.txt has ImageNet's class names.
"""

import csv
import enum
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from rushlight import Tensor

_SERVER = "https://download.pytorch.org/models/"
_FOLDER = Path(__file__).parent
_VOC_CLASSES = """__background__ aeroplane bicycle bird boat bottle bus car cat chair cow
    diningtable dog horse motorbike person pottedplant sheep sofa train tvmonitor"""


@dataclass(frozen=True)
class ImageClassification:
    """Resizes, crops and normalises a Pillow image or a tensor as in a model's evaluation."""

    resize_size: list[int]
    crop_size: list[int]  # Empty for a model that segments, which sees the whole image.
    interpolation: Any
    antialias: bool | None = True
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def __call__(self, img: Any) -> Tensor:
        from rushlight.vision.transforms import functional as F

        resized = F.resize(img, self.resize_size, self.interpolation, antialias=self.antialias)
        middle = F.center_crop(resized, self.crop_size) if self.crop_size else resized
        pixels = (
            F.convert_image_dtype(middle) if isinstance(middle, Tensor) else F.to_tensor(middle)
        )
        return F.normalize(pixels, self.mean, self.std)


class WeightsEnum(enum.Enum):
    """The versions of one model's weights. `DEFAULT` is the most accurate."""

    @classmethod
    def verify(cls, weights: object) -> Self | None:
        """The member that `weights` is or names, or None for None."""
        if isinstance(weights, str):
            name = weights.removeprefix(f"{cls.__name__}.")
            if name not in cls.__members__:
                raise KeyError(f"{cls.__name__} has {list(cls.__members__)}, but no {weights!r}")
            return cls[name]
        if weights is not None and not isinstance(weights, cls):
            raise TypeError(f"'weights' must be one of {cls.__name__}, not {weights!r}")
        return weights

    @property
    def url(self) -> str:
        return f"{_SERVER}{self.value['file']}"

    @property
    def meta(self) -> dict[str, Any]:
        """The names of the classes, as "categories"."""
        if "VOC" in self.name:
            return {"categories": _VOC_CLASSES.split()}
        return {"categories": (_FOLDER / "imagenet_classes.txt").read_text().splitlines()}

    def transforms(self, **changes: Any) -> ImageClassification:
        from rushlight.vision.transforms import InterpolationMode

        resize, crop = ([*map(int, self.value[key].split())] for key in ("resize", "crop"))
        return ImageClassification(
            resize, crop, InterpolationMode(self.value["interpolation"]), **changes
        )

    def get_state_dict(self, progress: bool = True, check_hash: bool = True) -> Any:
        """The weights, from PyTorch's cache folder or else downloaded into it."""
        from rushlight.hub import load_state_dict_from_url

        return load_state_dict_from_url(self.url, progress=progress, check_hash=check_hash)

    def __repr__(self) -> str:
        return str(self)


@functools.cache
def _table() -> list[dict[str, str]]:
    return list(csv.DictReader((_FOLDER / "weights.csv").read_text().splitlines()))


@functools.cache
def published(model: str) -> Any:
    """The `WeightsEnum` of the model that the function of this name builds."""
    rows = [row for row in _table() if row["model"].lower() == model]
    members = {row["version"]: row for row in rows} | {"DEFAULT": rows[-1]}
    make_enum: Any = WeightsEnum
    return make_enum(f"{rows[0]['model']}_Weights", members, module=__package__)
