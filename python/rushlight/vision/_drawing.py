"""Drawing a model's findings on a (C, H, W) image of bytes, or of floats in [0, 1].

A colour is one of Pillow's names, or three bytes. `colors` is one for all, or a list.
"""

import colorsys
from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageColor, ImageDraw, ImageFont

import rushlight
from rushlight import Tensor
from rushlight.vision.transforms.functional import convert_image_dtype, pil_to_tensor, to_pil_image
from rushlight.vision.transforms.functional._images import white

Colour = str | tuple[int, ...]
Colours = Colour | list[Colour] | None


def _palette(colors: Colours, count: int) -> list[tuple[int, ...]]:
    if colors is None:  # Steps of the golden ratio keep any number of hues apart.
        shades = (colorsys.hsv_to_rgb(number * 0.618 % 1, 0.9, 255) for number in range(count))
        return [tuple(map(int, shade)) for shade in shades]
    listed = colors if isinstance(colors, list) else [colors] * count
    if len(listed) < count:
        raise ValueError(f"there are {len(listed)} colours for {count} things")
    return [ImageColor.getrgb(x)[:3] if isinstance(x, str) else tuple(x) for x in listed[:count]]


def _canvas(image: Tensor) -> Image.Image:
    if image.dim() != 3 or len(image) not in (1, 3):
        raise ValueError(f"can draw on one image of 1 or 3 channels, not on {list(image.shape)}")
    return to_pil_image(convert_image_dtype(image.detach(), rushlight.uint8)).convert("RGB")


def _finished(canvas: Image.Image, image: Tensor) -> Tensor:
    return convert_image_dtype(pil_to_tensor(canvas), image.dtype)


def draw_bounding_boxes(
    image: Tensor,
    boxes: Tensor,
    labels: Sequence[str] | None = None,
    colors: Colours = None,
    fill: bool | None = False,
    width: int = 1,
    font: str | None = None,
    font_size: int | None = None,
    label_colors: Colours = None,
) -> Tensor:
    """Outlines (left, top, right, bottom) boxes, tints them with `fill`, and writes `labels`."""
    if boxes.shape[1:] != (4,) or (boxes[:, :2] > boxes[:, 2:]).any():
        raise ValueError("draw_bounding_boxes: needs rows of (left, top, right, bottom)")
    if labels is not None and len(labels) != len(boxes):
        raise ValueError(f"draw_bounding_boxes: {len(labels)} labels for {len(boxes)} boxes")
    canvas, shades = _canvas(image), _palette(colors, len(boxes))
    inks = shades if label_colors is None else _palette(label_colors, len(boxes))
    face = ImageFont.truetype(font, font_size or 10) if font else ImageFont.load_default(font_size)
    pen = ImageDraw.Draw(canvas, "RGBA")
    for number, box in enumerate(boxes.long().tolist()):
        pen.rectangle(box, (*shades[number], 100) if fill else None, shades[number], width)
        if labels is not None:
            pen.text((box[0] + width + 1, box[1] + width + 1), labels[number], inks[number], face)
    return _finished(canvas, image)


def draw_segmentation_masks(
    image: Tensor, masks: Tensor, alpha: float = 0.8, colors: Colours = None
) -> Tensor:
    """Tints an RGB image where each bool mask is set, by `alpha`. Overlaps are darkened."""
    masks = masks[None] if masks.dim() == 2 else masks
    if masks.dtype != rushlight.bool or image.shape != (3, *masks.shape[1:]):
        raise ValueError("draw_segmentation_masks: needs an RGB image, and bool masks of its size")
    if not 0 <= alpha <= 1:
        raise ValueError(f"draw_segmentation_masks: 'alpha' must be from 0 to 1, not {alpha}")
    plain = image.detach().as_subclass(Tensor)
    shades = rushlight.tensor(_palette(colors, len(masks)), device=image.device).view(-1, 3)
    covers = masks.sum(0)
    tints = rushlight.einsum("nc,nhw->chw", shades.float(), masks.float()) * (covers == 1)
    tinted = plain * (1 - alpha) + tints * (white(image.dtype) / 255 * alpha)
    return rushlight.where(covers > 0, tinted.to(image.dtype), plain)


def draw_keypoints(
    image: Tensor,
    keypoints: Tensor,
    connectivity: Sequence[tuple[int, int]] | None = None,
    colors: Colour | None = None,
    radius: int = 2,
    width: int = 3,
    visibility: Tensor | None = None,
) -> Tensor:
    """Dots (instances, K, 2) points of (x, y), and joins the pairs in `connectivity`."""
    if keypoints.dim() != 3:
        raise ValueError(f"draw_keypoints: needs (instances, K, 2), not {list(keypoints.shape)}")
    shown: Any = rushlight.ones(keypoints.shape[:2]) if visibility is None else visibility
    pen = ImageDraw.Draw(canvas := _canvas(image))
    instances = zip(
        keypoints.long().tolist(), shown.reshape(keypoints.shape[:2]).tolist(), strict=True
    )
    for points, visible in instances:
        for (x, y, *_), is_visible in zip(points, visible, strict=True):
            if is_visible:
                pen.ellipse([x - radius, y - radius, x + radius, y + radius], colors, width=0)
        for start, end in connectivity or ():
            if visible[start] and visible[end]:
                pen.line([*points[start][:2], *points[end][:2]], width=width)
    return _finished(canvas, image)
