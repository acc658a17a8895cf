"""What each operation on images means for masks and boxes."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy
import PIL.Image

import rushlight
from rushlight import Tensor
from rushlight.vision.ops.boxes import box_convert, clip_boxes_to_image
from rushlight.vision.transforms import functional as F
from rushlight.vision.transforms.functional._geometry import padded_sides, resized_shape
from rushlight.vision.transforms.functional._images import Joint, tensor_filter
from rushlight.vision.transforms.functional._warp import (
    Matrix,
    affine_motion,
    projection,
    rotation,
    shift,
)
from rushlight.vision.tv_tensors import BoundingBoxes, Mask, TVTensor, wrap

_MOVES = set("affine crop elastic_transform hflip pad perspective resize rotate vflip".split())


def is_image(value: object) -> bool:
    """Whether it is an image or a video."""
    return isinstance(value, (Tensor, PIL.Image.Image)) and not isinstance(
        value, (Mask, BoundingBoxes)
    )


def size_of(part: Any) -> list[int]:
    """[height, width]."""
    return list(part.canvas_size) if isinstance(part, BoundingBoxes) else F.get_dimensions(part)[1:]


def corners_of(boxes: BoundingBoxes) -> Tensor:
    """(left, top, right, bottom), as floats."""
    plain = boxes.as_subclass(Tensor)
    return box_convert(
        plain if plain.is_floating_point() else plain.double(), boxes.format.value, "xyxy"
    )


def with_corners(boxes: BoundingBoxes, corners: Tensor, **changes: Any) -> BoundingBoxes:
    """Undoes `corners_of`. `changes` are to the attributes."""
    values = box_convert(corners, "xyxy", changes.get("format", boxes.format).value)
    values = values if boxes.is_floating_point() else (values + 1e-6).floor()
    return wrap(values.to(boxes.dtype), like=boxes, **changes)


class Sample(Joint):
    """Images, videos, masks and boxes of one size."""

    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = parts

    def dimensions(self) -> list[int]:
        if len(sizes := {tuple(size_of(part)) for part in self.parts}) != 1:
            raise ValueError(f"the parts of a sample must have one size, not {sorted(sizes)}")
        image = next(filter(is_image, self.parts), None)
        return [1 if image is None else F.get_image_num_channels(image), *sizes.pop()]

    def changed(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> "Sample":
        names, defaults = _parameters(function)
        if len(args) > len(names):
            raise TypeError(f"{function.__name__} takes at most {len(names) + 1} arguments")
        arguments = defaults | dict(zip(names, args, strict=False)) | kwargs
        return Sample([_change(part, function, arguments) for part in self.parts])


@functools.cache
def _parameters(function: Callable[..., Any]) -> tuple[list[str], dict[str, Any]]:
    """The names after the image's, and their defaults."""
    _, *parameters = inspect.signature(function).parameters.values()
    return [p.name for p in parameters], {
        p.name: p.default for p in parameters if p.default is not p.empty
    }


def _change(part: Any, function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    if not is_image(part) and function.__name__ not in _MOVES:
        return part
    if isinstance(part, BoundingBoxes):
        return _move_boxes(part, function.__name__, arguments)
    if isinstance(fills := arguments.get("fill"), dict):
        kind = PIL.Image.Image if isinstance(part, PIL.Image.Image) else type(part)
        arguments = arguments | {"fill": fills.get(kind, fills.get("others"))}
    if not isinstance(part, TVTensor):
        return function(part, **arguments)
    if not isinstance(part, Mask):
        return wrap(function(part.as_subclass(Tensor), **arguments), like=part)
    if (
        "interpolation" in arguments
        and tensor_filter(arguments["interpolation"]) != "nearest-exact"
    ):
        arguments = arguments | {"interpolation": F.InterpolationMode.NEAREST}
    planes = part.as_subclass(Tensor).unsqueeze(-3)
    if planes.dtype in (rushlight.int32, rushlight.int64):  # Labels too large for float32.
        planes = planes.double()
    return wrap(function(planes, **arguments).squeeze(-3).to(part.dtype), like=part)


def _motion(name: str, size: list[int], given: dict[str, Any]) -> tuple[Matrix, Sequence[int]]:
    """Where an operation takes each point, and the new width and height."""
    width, height = size
    match name:
        case "hflip":
            return shift(width, 0) @ numpy.diag([-1, 1, 1]), size
        case "vflip":
            return shift(0, height) @ numpy.diag([1, -1, 1]), size
        case "crop":
            return shift(-given["left"], -given["top"]), (given["width"], given["height"])
        case "resize":
            new = resized_shape(size, given["size"], given["max_size"])[::-1]
            return numpy.diag([new[0] / width, new[1] / height, 1]), new
        case "pad" if given["padding_mode"] == "constant":
            left, top, right, bottom = padded_sides(given["padding"])
            return shift(left, top), (left + width + right, top + height + bottom)
        case "rotate":
            return rotation(size, given["angle"], given["expand"], given["center"])
        case "affine":
            settings = (given[key] for key in ("angle", "translate", "scale", "shear", "center"))
            return affine_motion(size, *settings), size
        case "perspective":
            return projection(given["startpoints"], given["endpoints"]), size
    raise NotImplementedError(f"{name}: boxes cannot follow an image that is bent or repeated")


def _move_boxes(boxes: BoundingBoxes, name: str, arguments: dict[str, Any]) -> BoundingBoxes:
    """The boxes around the moved boxes."""
    motion, (width, height) = _motion(name, size_of(boxes)[::-1], arguments)
    points = corners_of(boxes)[:, [0, 1, 2, 1, 2, 3, 0, 3]].view(-1, 4, 2)
    matrix = points.new_tensor(motion)
    moved = points @ matrix[:, :2].T + matrix[:, 2]
    points = moved[..., :2] / moved[..., 2:]
    corners = rushlight.cat([points.amin(1), points.amax(1)], 1)
    if boxes.clamping_mode is not None and name not in ("hflip", "vflip", "resize"):
        corners = clip_boxes_to_image(corners, (height, width))
    return with_corners(boxes, corners, canvas_size=(height, width))
