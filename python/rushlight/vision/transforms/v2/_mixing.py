"""Transforms of a whole batch, which mix each image and its label with the one before."""

import math
from collections.abc import Callable, Mapping
from typing import Any

from rushlight import Tensor
from rushlight.distributions import Beta
from rushlight.nn.functional import one_hot
from rushlight.vision.transforms._draws import below
from rushlight.vision.transforms.v2._sample import is_image
from rushlight.vision.transforms.v2._transform import (
    Transform,
    leaves,
    places_of_parts,
    unpacked,
    with_leaves,
)
from rushlight.vision.tv_tensors import TVTensor, wrap

__all__ = ["CutMix", "MixUp"]

LabelsGetter = Callable[[Any], Any] | str | None


def find_labels(inputs: Any, getter: LabelsGetter) -> Any:
    """By default the second input, or the entry of that or of a single dict for "label"."""
    if getter != "default":
        if isinstance(getter, str):
            raise ValueError(
                f"'labels_getter' must be 'default', a function or None, not {getter!r}"
            )
        return getter and getter(inputs)
    holder = inputs[1] if isinstance(inputs, tuple | list) else inputs
    if type(holder) is Tensor:
        return holder
    keys = (
        [key for key in holder if "label" in str(key).lower()]
        if isinstance(holder, Mapping)
        else []
    )
    if not keys:
        raise ValueError("cannot tell where the labels are; pass 'labels_getter'")
    return holder[min(keys, key=lambda key: key.lower() != "labels")]


class _Mixing(Transform):
    """The share of each image's own pixels is drawn from Beta(`alpha`, `alpha`).

    Labels are class numbers, which need `num_classes`, or already rows of probabilities.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        num_classes: int | None = None,
        labels_getter: LabelsGetter = "default",
    ) -> None:
        self.alpha, self.num_classes, self.labels_getter = float(alpha), num_classes, labels_getter

    def _mix(self, images: Tensor, share: float) -> tuple[Tensor, float]:
        """The mixed batch, and the share as it has turned out."""
        raise NotImplementedError

    def forward(self, *inputs: Any) -> Any:
        labels, flat = find_labels(unpacked(inputs), self.labels_getter), leaves(inputs)
        places = places_of_parts([None if leaf is labels else leaf for leaf in flat])
        images = flat[places[0]] if len(places) == 1 else None
        if not (isinstance(images, Tensor) and is_image(images) and images.dim() >= 4):
            raise ValueError(
                f"{type(self).__name__}: needs one batch of images, and no masks or boxes"
            )
        if (
            not isinstance(labels, Tensor)
            or labels.dim() not in (1, 2)
            or len(labels) != len(images)
        ):
            raise ValueError(f"{type(self).__name__}: needs a tensor with a label for each image")
        if labels.dim() == 1 and self.num_classes is None:
            raise ValueError(f"{type(self).__name__}: class numbers need 'num_classes'")
        rows = one_hot(labels, self.num_classes or 0) if labels.dim() == 1 else labels
        mixed, share = self._mix(images, float(Beta(self.alpha, self.alpha).sample()))
        flat[places[0]] = wrap(mixed, like=images) if isinstance(images, TVTensor) else mixed
        flat = [_blend(rows, share) if leaf is labels else leaf for leaf in flat]
        return with_leaves(unpacked(inputs), iter(flat))


def _blend(batch: Tensor, share: float) -> Tensor:
    batch = batch if batch.is_floating_point() else batch.float()
    return batch.roll(1, 0).lerp(batch, share)


class MixUp(_Mixing):
    """Blends whole images (Zhang et al., 2018)."""

    def _mix(self, images: Tensor, share: float) -> tuple[Tensor, float]:
        if not images.is_floating_point():
            raise TypeError(f"MixUp: needs floating-point images, not {images.dtype}")
        return _blend(images, share), share


class CutMix(_Mixing):
    """Pastes in a window of the other image (Yun et al., 2019)."""

    def _mix(self, images: Tensor, share: float) -> tuple[Tensor, float]:
        spans = []
        for side in images.shape[-2:]:
            centre, reach = below(side), int(math.sqrt(1 - share) * side / 2)
            spans.append(slice(max(centre - reach, 0), centre + reach))
        mixed, window = images.clone(), images[..., spans[0], spans[1]]
        mixed[..., spans[0], spans[1]] = window.roll(1, 0)
        return mixed, 1 - window.numel() / images.numel()
