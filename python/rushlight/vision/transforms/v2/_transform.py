"""Finding the parts of a sample in any structure, and the base classes that do so."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import PIL.Image

from rushlight import Tensor
from rushlight.vision.transforms import _fixed
from rushlight.vision.transforms.v2._sample import Sample
from rushlight.vision.tv_tensors import BoundingBoxes, Image, TVTensor, Video

__all__ = ["Compose", "Identity", "Transform", "get_bounding_boxes", "query_chw", "query_size"]


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, (tuple, list, dict)):
        return [
            leaf
            for item in (tree.values() if isinstance(tree, dict) else tree)
            for leaf in leaves(item)
        ]
    return [tree]


def with_leaves(tree: Any, new: Iterator[Any]) -> Any:
    """The structure of `tree`, around the next items of `new`."""
    if isinstance(tree, dict):
        twin = tree.copy()
        twin.update({key: with_leaves(item, new) for key, item in tree.items()})
        return twin
    if isinstance(tree, (tuple, list)):
        items = [with_leaves(item, new) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    return next(new)


def unpacked(inputs: tuple[Any, ...]) -> Any:
    return inputs[0] if len(inputs) == 1 else inputs


def places_of_parts(
    flat: Sequence[Any], kinds: tuple[type, ...] = (Tensor, PIL.Image.Image)
) -> list[int]:
    """Where the leaves to transform are. A plain tensor counts if it is the only image."""
    has_image = any(isinstance(leaf, (Image, Video, PIL.Image.Image)) for leaf in flat)
    places = []
    for place, leaf in enumerate(flat):
        is_plain = isinstance(leaf, Tensor) and not isinstance(leaf, TVTensor)
        if isinstance(leaf, kinds) and not (is_plain and has_image):
            places.append(place)
            has_image |= is_plain
    return places


def query_chw(flat_inputs: Sequence[Any]) -> tuple[int, ...]:
    """The channels, height and width of a sample."""
    return tuple(Sample([flat_inputs[i] for i in places_of_parts(flat_inputs)]).dimensions())


def query_size(flat_inputs: Sequence[Any]) -> tuple[int, ...]:
    """The height and width of a sample."""
    return query_chw(flat_inputs)[1:]


def get_bounding_boxes(flat_inputs: Sequence[Any]) -> BoundingBoxes:
    """A sample's one set of boxes."""
    found = [leaf for leaf in flat_inputs if isinstance(leaf, BoundingBoxes)]
    if len(found) != 1:
        raise ValueError(f"the sample must have one BoundingBoxes, not {len(found)}")
    return found[0]


class Transform(_fixed.Transform):
    """Define `transform`, which gets each part of a sample, and `make_params` if they share any."""

    _transformed_types: ClassVar[tuple[type, ...]] = (Tensor, PIL.Image.Image)

    def check_inputs(self, flat_inputs: list[Any]) -> None:
        """Override this to refuse a sample."""

    def make_params(self, flat_inputs: list[Any]) -> dict[str, Any]:
        """Draws what is random, once for a sample."""
        return {}

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define transform()")

    def _transform_parts(self, parts: list[Any]) -> Iterable[Any]:
        params = self.make_params(parts)
        return [self.transform(part, params) for part in parts]

    def forward(self, *inputs: Any) -> Any:
        flat = leaves(inputs)
        self.check_inputs(flat)
        if places := places_of_parts(flat, self._transformed_types):
            changed = self._transform_parts([flat[place] for place in places])
            for place, part in zip(places, changed, strict=True):
                flat[place] = part
        return with_leaves(unpacked(inputs), iter(flat))


class JointTransform(Transform):
    """Treats a sample as one image: by default, as the next base class would treat that."""

    def _change(self, sample: Any) -> Any:
        return super(Transform, self).forward(sample)

    def _transform_parts(self, parts: list[Any]) -> Iterable[Any]:
        result = self._change(Sample(parts))
        if isinstance(result, tuple):  # Several crops.
            return zip(*(crop.parts for crop in result), strict=True)
        return list(result.parts)

    def forward(self, *inputs: Any) -> Any:
        is_one_image = len(inputs) == 1 and (
            type(inputs[0]) is Tensor or isinstance(inputs[0], PIL.Image.Image)
        )
        if is_one_image and not isinstance(vars(self).get("fill"), Mapping):
            return self._change(inputs[0])
        return super().forward(*inputs)


class Identity(Transform):
    """Changes nothing."""

    def transform(self, inpt: Any, params: dict[str, Any]) -> Any:
        return inpt


def in_turn(transforms: Iterable[Callable[..., Any]], inputs: tuple[Any, ...]) -> Any:
    for transform in transforms:
        result = transform(*inputs)
        inputs = result if len(inputs) > 1 else (result,)
    return unpacked(inputs)


@dataclass(eq=False)
class Compose(Transform):
    """Applies `transforms` in order."""

    transforms: Sequence[Callable[..., Any]]

    def forward(self, *inputs: Any) -> Any:
        return in_turn(self.transforms, inputs)
