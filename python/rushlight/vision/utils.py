"""Laying images out side by side, drawing on them, and saving them."""

import os
from collections.abc import Sequence
from typing import IO, Any

from PIL import Image

import rushlight
from rushlight import Tensor
from rushlight._files import FilePath, atomic_write
from rushlight.vision._drawing import draw_bounding_boxes, draw_keypoints, draw_segmentation_masks
from rushlight.vision.transforms.functional import to_pil_image

__all__ = [
    "draw_bounding_boxes", "draw_keypoints", "draw_segmentation_masks", "make_grid", "save_image",
]  # fmt: skip


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """One (C, H, W) image of a batch, with `nrow` images in each row. Grey becomes RGB.

    `normalize` maps `value_range` to [0, 1]; by default that is the range of the batch, or with
    `scale_each` of each image. A single image gets no border.
    """
    images = (tensor if isinstance(tensor, Tensor) else rushlight.stack(list(tensor))).detach()
    if not 2 <= images.dim() <= 4 or images.numel() == 0 or nrow < 1 or padding < 0:
        raise ValueError(f"make_grid: cannot lay out {list(images.shape)} in rows of {nrow}")
    images = images[(None,) * (4 - images.dim())]
    if images.size(1) == 1:
        images = images.repeat(1, 3, 1, 1)
    if normalize:
        parts = images.split(1) if scale_each else [images]
        images = rushlight.cat([_stretch(part, value_range) for part in parts])
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns, down, across = min(nrow, count), height + padding, width + padding
    shape = channels, -(-count // columns) * down + padding, columns * across + padding
    grid = images.new_full(shape, pad_value)
    for number, image in enumerate(images):
        top, left = number // columns * down + padding, number % columns * across + padding
        grid[:, top : top + height, left : left + width] = image
    return grid


def _stretch(images: Tensor, bounds: tuple[float, float] | None) -> Tensor:
    low, high = bounds or (float(images.min()), float(images.max()))
    return (images.clamp(low, high) - low) / max(high - low, 1e-5)


def save_image(
    tensor: Tensor | Sequence[Tensor],
    fp: FilePath | IO[bytes],
    format: str | None = None,
    **options: Any,
) -> None:
    """Saves an image with values in [0, 1], or `make_grid` of a batch with these `options`."""
    levels = (make_grid(tensor, **options) * 255 + 0.5).clamp(0, 255)
    image = to_pil_image(levels.to(rushlight.uint8))
    if not isinstance(fp, str | os.PathLike):
        image.save(fp, format)
        return
    format = format or Image.registered_extensions().get(os.path.splitext(fp)[1].lower())
    if format is None:
        raise ValueError(f"save_image: cannot tell the format from the name {fp}")
    with atomic_write(fp) as file:
        image.save(file, format)
