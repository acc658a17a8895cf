"""Tensors whose class tells `transforms.v2` what they hold.

`clone`, `detach` and `to` keep the class. Every other operator gives a plain tensor.
"""

import enum
from collections.abc import Sequence
from typing import Any, Self, TypeVar

import PIL.Image

import rushlight
from rushlight import Tensor
from rushlight.vision.transforms.functional import pil_to_tensor

__all__ = ["BoundingBoxFormat", "BoundingBoxes", "Image", "Mask", "TVTensor", "Video", "wrap"]

_Kind = TypeVar("_Kind", bound=Tensor)


def wrap(wrappee: Tensor, *, like: _Kind, **changes: Any) -> _Kind:
    """The tensor with the class of `like`, and its attributes apart from `changes`."""
    if unknown := changes.keys() - vars(like).keys():
        raise TypeError(f"wrap: a {type(like).__name__} has no {sorted(unknown)}")
    wrapped = wrappee.as_subclass(type(like))
    vars(wrapped).update(vars(like), **changes)
    return wrapped


class TVTensor(Tensor):
    """Shares the memory of `data` where it can."""

    _least_dims = 0

    def __new__(
        cls, data: Any, *, dtype: Any = None, device: Any = None, requires_grad: bool | None = None
    ) -> Self:
        data = pil_to_tensor(data) if isinstance(data, PIL.Image.Image) else data
        tensor = rushlight.as_tensor(data, dtype, device)
        if tensor.dim() == cls._least_dims - 1 and cls is not Video:
            tensor = tensor[None]
        if tensor.dim() < cls._least_dims:
            raise ValueError(f"a {cls.__name__} cannot have the shape {list(tensor.shape)}")
        if requires_grad is None or requires_grad == tensor.requires_grad:
            return tensor.as_subclass(cls)
        return Tensor._make_subclass(cls, tensor, requires_grad)

    def _kept(self, result: Tensor) -> Self:
        return self if result is self else wrap(result, like=self)

    def clone(self, **options: Any) -> Self:
        return self._kept(super().clone(**options))

    def detach(self) -> Self:
        return self._kept(super().detach())

    def to(self, *args: Any, **kwargs: Any) -> Self:
        return self._kept(super().to(*args, **kwargs))

    def __repr__(self) -> str:
        settings = "".join(f", {name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__}({self.as_subclass(Tensor)}{settings})"


class Image(TVTensor):
    """(..., C, H, W)."""

    _least_dims = 3


class Video(TVTensor):
    """(..., T, C, H, W). All its frames are changed alike."""

    _least_dims = 4


class Mask(TVTensor):
    """(..., H, W). It moves with the image, takes the nearest pixel, and keeps its values."""


class BoundingBoxFormat(enum.Enum):
    """Two corners; a corner and the size; or the centre and the size."""

    XYXY = "XYXY"
    XYWH = "XYWH"
    CXCYWH = "CXCYWH"


def box_format(format: BoundingBoxFormat | str) -> BoundingBoxFormat:
    return BoundingBoxFormat(format.upper() if isinstance(format, str) else format)


class BoundingBoxes(TVTensor):
    """(N, 4) boxes in an image of `canvas_size`, (height, width).

    Transforms cut them to the image, unless `clamping_mode` is None.
    """

    _least_dims = 2
    format: BoundingBoxFormat
    canvas_size: tuple[int, ...]
    clamping_mode: str | None

    def __new__(
        cls,
        data: Any,
        *,
        format: BoundingBoxFormat | str,
        canvas_size: Sequence[int],
        clamping_mode: str | None = "soft",
        **options: Any,
    ) -> Self:
        boxes = super().__new__(cls, data, **options)
        if boxes.dim() != 2 or boxes.size(1) != 4:
            raise ValueError(f"BoundingBoxes must be (N, 4), not {list(boxes.shape)}")
        if clamping_mode not in ("soft", "hard", None):
            raise ValueError(f"BoundingBoxes: there is no 'clamping_mode' {clamping_mode!r}")
        boxes.format, boxes.canvas_size = box_format(format), tuple(canvas_size)
        boxes.clamping_mode = clamping_mode
        return boxes
