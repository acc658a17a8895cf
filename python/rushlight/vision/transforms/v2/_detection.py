"""Transforms for training detectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import rushlight
from rushlight import Tensor
from rushlight.nn.modules.utils import Sizes, as_tuple
from rushlight.vision.ops.boxes import box_area, box_iou
from rushlight.vision.transforms import functional as v1
from rushlight.vision.transforms._draws import below, uniform
from rushlight.vision.transforms.functional import Fill, Interpolation, InterpolationMode
from rushlight.vision.transforms.v2 import functional as F
from rushlight.vision.transforms.v2._mixing import LabelsGetter, find_labels
from rushlight.vision.transforms.v2._sample import corners_of, is_image
from rushlight.vision.transforms.v2._transform import (
    JointTransform,
    Transform,
    get_bounding_boxes,
    leaves,
    query_chw,
    query_size,
    unpacked,
    with_leaves,
)
from rushlight.vision.tv_tensors import BoundingBoxes, BoundingBoxFormat, Mask, TVTensor, wrap

__all__ = [
    "ClampBoundingBoxes", "ConvertBoundingBoxFormat", "RandomIoUCrop", "RandomPhotometricDistort",
    "RandomResize", "RandomShortestSize", "RandomZoomOut", "SanitizeBoundingBoxes", "ScaleJitter",
]  # fmt: skip


@dataclass(eq=False)
class ConvertBoundingBoxFormat(Transform):
    """Puts the boxes in `format`."""

    format: BoundingBoxFormat | str

    _transformed_types = (BoundingBoxes,)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.convert_bounding_box_format(inpt, new_format=self.format)


class ClampBoundingBoxes(Transform):
    """Cuts the boxes to the image."""

    _transformed_types = (BoundingBoxes,)

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return F.clamp_bounding_boxes(inpt)


@dataclass(eq=False)
class SanitizeBoundingBoxes(Transform):
    """Drops the boxes that are too small or leave the image, with their labels and masks."""

    min_size: float = 1.0
    min_area: float = 1.0
    labels_getter: LabelsGetter = "default"

    def forward(self, *inputs: Any) -> Any:
        flat = leaves(inputs)
        boxes, labels = get_bounding_boxes(flat), find_labels(unpacked(inputs), self.labels_getter)
        corners = corners_of(boxes)
        limits = corners.new_tensor(boxes.canvas_size[::-1] * 2)
        kept = ((corners >= 0) & (corners <= limits)).all(1) & (box_area(corners) >= self.min_area)
        kept &= (corners[:, 2:] - corners[:, :2] >= self.min_size).all(1)
        rows = [boxes, *([] if labels is None else leaves(labels))]
        if not all(isinstance(row, Tensor) and len(row) == len(boxes) for row in rows):
            raise ValueError("SanitizeBoundingBoxes: needs tensors with a label for each box")
        rows += [x for x in flat if isinstance(x, Mask) and x.dim() > 2 and len(x) == len(boxes)]
        new = {id(x): wrap(x[kept], like=x) if isinstance(x, TVTensor) else x[kept] for x in rows}
        return with_leaves(unpacked(inputs), (new.get(id(leaf), leaf) for leaf in flat))


@dataclass(eq=False)
class RandomIoUCrop(Transform):
    """SSD's crop, which overlaps a box by a random one of `sampler_options`; 1 means no crop.

    Boxes whose centre is cut off become zeros, for `SanitizeBoundingBoxes` to drop.
    """

    min_scale: float = 0.3
    max_scale: float = 1.0
    min_aspect_ratio: float = 0.5
    max_aspect_ratio: float = 2.0
    sampler_options: Sequence[float] | None = None
    trials: int = 40

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        corners = corners_of(get_bounding_boxes(flat_inputs))
        centres, (height, width) = (corners[:, :2] + corners[:, 2:]) / 2, query_size(flat_inputs)
        options = self.sampler_options or (0, 0.1, 0.3, 0.5, 0.7, 0.9, 1)
        for _ in range(100):  # Without the option of 1, no crop may ever do.
            if (least := options[below(len(options))]) >= 1 or not len(corners):
                break
            for _ in range(self.trials):
                across, down = (
                    int(side * uniform(self.min_scale, self.max_scale)) for side in (width, height)
                )
                if not 0 < down * self.min_aspect_ratio <= across <= down * self.max_aspect_ratio:
                    continue
                left, top = int((width - across) * uniform()), int((height - down) * uniform())
                window = corners.new_tensor([[left, top, left + across, top + down]])
                inside = ((window[:, :2] < centres) & (centres < window[:, 2:])).all(1)
                if inside.any() and box_iou(corners[inside], window).max() >= least:
                    return {"window": (top, left, down, across), "inside": inside}
        return {}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        cropped = F.crop(inpt, *params["window"]) if params else inpt
        if params and isinstance(cropped, BoundingBoxes):
            cropped[~params["inside"]] = 0
        return cropped


@dataclass(eq=False)
class RandomZoomOut(JointTransform):
    """With probability `p`, puts the image somewhere on a canvas `side_range` times as large."""

    fill: Fill | dict[Any, Fill] = 0
    side_range: Sequence[float] = (1.0, 4.0)
    p: float = 0.5

    def __post_init__(self) -> None:
        if not 1 <= self.side_range[0] <= self.side_range[1]:
            raise ValueError(
                f"RandomZoomOut: 'side_range' {self.side_range} must rise from 1 or more"
            )

    def _change(self, sample: Any) -> Any:
        if uniform() >= self.p:
            return sample
        factor, fill = uniform(*self.side_range), cast(Fill, self.fill)
        across, down = (int(side * factor) - side for side in v1.get_image_size(sample))
        left, top = int(across * uniform()), int(down * uniform())
        return v1.pad(sample, (left, top, across - left, down - top), fill)


class _Rescaling(JointTransform):
    interpolation: Interpolation
    antialias: bool | None

    def _scaled(self, sample: Any, factor: float) -> Any:
        size = [int(side * factor) for side in v1.get_dimensions(sample)[1:]]
        return v1.resize(sample, size, self.interpolation, antialias=self.antialias)


@dataclass(eq=False)
class ScaleJitter(_Rescaling):
    """Fits the image into `target_size`, (width, height), times a factor from `scale_range`."""

    target_size: Sequence[int]
    scale_range: Sequence[float] = (0.1, 2.0)
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def _change(self, sample: Any) -> Any:
        sides = zip(self.target_size, v1.get_image_size(sample), strict=True)
        return self._scaled(
            sample, min(new / old for new, old in sides) * uniform(*self.scale_range)
        )


@dataclass(eq=False)
class RandomShortestSize(_Rescaling):
    """Makes the shorter side one of `min_size`, unless the longer would pass `max_size`."""

    min_size: Sizes
    max_size: int | None = None
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def _change(self, sample: Any) -> Any:
        choices, (short, long) = as_tuple(self.min_size, 1), sorted(v1.get_image_size(sample))
        factor = choices[below(len(choices))] / short
        return self._scaled(sample, min(factor, self.max_size / long) if self.max_size else factor)


@dataclass(eq=False)
class RandomResize(JointTransform):
    """Makes the shorter side at least `min_size` and under `max_size`."""

    min_size: int
    max_size: int
    interpolation: Interpolation = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def _change(self, sample: Any) -> Any:
        size = self.min_size + below(self.max_size - self.min_size)
        return v1.resize(sample, size, self.interpolation, antialias=self.antialias)


@dataclass(eq=False)
class RandomPhotometricDistort(Transform):
    """SSD's changes of colour, and a shuffle of the channels, each with probability `p`."""

    brightness: Sequence[float] = (0.875, 1.125)
    contrast: Sequence[float] = (0.5, 1.5)
    saturation: Sequence[float] = (0.5, 1.5)
    hue: Sequence[float] = (-0.05, 0.05)
    p: float = 0.5

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        names = ["brightness", "saturation", "hue"]
        names.insert(1 if below(2) else 3, "contrast")
        steps = {f"adjust_{x}": uniform(*getattr(self, x)) for x in names if uniform() < self.p}
        order = rushlight.randperm(query_chw(flat_inputs)[0]).tolist()
        return {**steps, "permute_channels": order} if uniform() < self.p else steps

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        for name, setting in params.items() if is_image(inpt) else ():
            inpt = getattr(F, name)(inpt, setting)
        return inpt
