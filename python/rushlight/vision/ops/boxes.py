"""Boxes, as rows of (left, top, right, bottom) unless a format says otherwise."""

import math
from collections.abc import Sequence

import rushlight
from rushlight import _C, Tensor

__all__ = [
    "batched_nms", "box_area", "box_convert", "box_iou", "clip_boxes_to_image", "complete_box_iou",
    "distance_box_iou", "generalized_box_iou", "masks_to_boxes", "nms", "remove_small_boxes",
]  # fmt: skip


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float) -> Tensor:
    """The indices of the boxes that no better, kept one overlaps by more than the threshold.

    The best comes first.
    """
    order = _best_first(boxes, scores)
    return order[_C._surviving_boxes(boxes.detach()[order], None, iou_threshold)]


def batched_nms(boxes: Tensor, scores: Tensor, idxs: Tensor, iou_threshold: float) -> Tensor:
    """`nms` within each of the categories `idxs`."""
    order = _best_first(boxes, scores)
    if idxs.shape != scores.shape:
        raise RuntimeError(f"batched_nms: {list(idxs.shape)} categories do not fit the scores")
    idxs = idxs.unique(return_inverse=True)[1] if idxs.is_floating_point() else idxs
    categories, ranks = idxs[order].long().sort(0)
    survives = _C._surviving_boxes(boxes.detach()[order[ranks]], categories, iou_threshold)
    return order[rushlight.empty_like(survives).index_copy_(0, ranks, survives)]


def _best_first(boxes: Tensor, scores: Tensor) -> Tensor:
    if boxes.dim() != 2 or scores.dim() != 1 or boxes.size(0) != scores.size(0):
        raise RuntimeError(f"nms: {list(boxes.shape)} boxes do not fit {list(scores.shape)} scores")
    return scores.detach().argsort(dim=0, descending=True)


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """Formats are two corners ("xyxy"), or a corner ("xywh") or centre ("cxcywh") and the size."""
    source, target = in_fmt.lower(), out_fmt.lower()
    for name in (source, target):
        if name not in ("xyxy", "xywh", "cxcywh"):
            raise ValueError(f"a box's format must be 'xyxy', 'xywh' or 'cxcywh', not '{name}'")
    if source == target:
        return boxes.clone()
    first, second = boxes[..., :2], boxes[..., 2:]
    size = second - first if source == "xyxy" else second
    corner = first - size / 2 if source == "cxcywh" else first
    if target == "xyxy":
        return rushlight.cat([corner, corner + size], -1)
    return rushlight.cat([corner + size / 2 if target == "cxcywh" else corner, size], -1)


def _corners(boxes: Tensor, fmt: str = "xyxy") -> Tensor:
    """In a dtype in which areas do not overflow."""
    if boxes.element_size() < 4:
        boxes = boxes.float() if boxes.is_floating_point() else boxes.int()
    return boxes if fmt == "xyxy" else box_convert(boxes, fmt, "xyxy")


def box_area(boxes: Tensor, fmt: str = "xyxy") -> Tensor:
    """Each box's width times its height."""
    boxes = _corners(boxes, fmt)
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def clip_boxes_to_image(boxes: Tensor, size: Sequence[int]) -> Tensor:
    """Cuts the boxes to an image of (height, width)."""
    across, down = boxes[..., 0::2].clamp(0, size[1]), boxes[..., 1::2].clamp(0, size[0])
    return rushlight.stack([across, down], -1).flatten(-2)


def remove_small_boxes(boxes: Tensor, min_size: float) -> Tensor:
    """The indices of the boxes with both sides at least `min_size`."""
    return rushlight.argwhere((boxes[:, 2:] - boxes[:, :2] >= min_size).all(1))[:, 0]


def masks_to_boxes(masks: Tensor) -> Tensor:
    """The first and last column and row that each of (N, H, W) masks touches; zeros if none."""
    filled, ends = masks != 0, []
    for touched in (filled.any(1), filled.any(2)):
        places = rushlight.arange(touched.size(1), device=masks.device)
        last = (touched * places).amax(1)
        ends.append(
            rushlight.stack([rushlight.where(touched, places, last[:, None]).amin(1), last], 1)
        )
    return rushlight.stack(ends, 2).flatten(1).float()


# These compare boxes that broadcast against each other, as the losses do too.


def overlap(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The areas of the intersection and of the union."""
    width = rushlight.minimum(a[..., 2], b[..., 2]) - rushlight.maximum(a[..., 0], b[..., 0])
    height = rushlight.minimum(a[..., 3], b[..., 3]) - rushlight.maximum(a[..., 1], b[..., 1])
    shared = width.clamp(min=0) * height.clamp(min=0)
    return shared, box_area(a) + box_area(b) - shared


def _hull(a: Tensor, b: Tensor) -> tuple[Tensor, Tensor]:
    """The width and height of the box around both."""
    width = rushlight.maximum(a[..., 2], b[..., 2]) - rushlight.minimum(a[..., 0], b[..., 0])
    return width, rushlight.maximum(a[..., 3], b[..., 3]) - rushlight.minimum(a[..., 1], b[..., 1])


def hull_penalty(a: Tensor, b: Tensor, union: Tensor, eps: float) -> Tensor:
    """The share of the box around both that neither covers."""
    width, height = _hull(a, b)
    return (width * height - union) / (width * height + eps)


def distance_penalty(a: Tensor, b: Tensor, eps: float) -> Tensor:
    """The squared distance between the centres, over that across the box around both."""
    width, height = _hull(a, b)
    across = (a[..., 0] + a[..., 2]) / 2 - (b[..., 0] + b[..., 2]) / 2
    down = (a[..., 1] + a[..., 3]) / 2 - (b[..., 1] + b[..., 3]) / 2
    return (across.square() + down.square()) / (width.square() + height.square() + eps)


def shape_penalty(a: Tensor, b: Tensor, iou: Tensor, eps: float) -> Tensor:
    """The difference in proportions, with a weight that has no gradient."""
    slopes = [((box[..., 2] - box[..., 0]) / (box[..., 3] - box[..., 1])).atan() for box in (a, b)]
    difference = (slopes[0] - slopes[1]).square() * (4 / math.pi**2)
    return (difference / (1 - iou + difference + eps)).detach() * difference


def _each_with_each(boxes1: Tensor, boxes2: Tensor, fmt: str = "xyxy") -> tuple[Tensor, Tensor]:
    """With each coordinate contiguous along its boxes."""
    a, b = _corners(boxes1, fmt).mT.contiguous().mT, _corners(boxes2, fmt).mT.contiguous().mT
    return a.unsqueeze(-2), b.unsqueeze(-3)


def box_iou(boxes1: Tensor, boxes2: Tensor, fmt: str = "xyxy") -> Tensor:
    """The intersection over the union, for each of N boxes with each of M."""
    shared, union = overlap(*_each_with_each(boxes1, boxes2, fmt))
    return shared / union


def generalized_box_iou(boxes1: Tensor, boxes2: Tensor) -> Tensor:
    """`box_iou`, less the empty share of the box around each pair (Rezatofighi et al., 2019)."""
    a, b = _each_with_each(boxes1, boxes2)
    shared, union = overlap(a, b)
    return shared / union - hull_penalty(a, b, union, 0.0)


def distance_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    """`box_iou`, less a term for the distance between the centres (Zheng et al., 2020)."""
    a, b = _each_with_each(boxes1, boxes2)
    return box_iou(boxes1, boxes2) - distance_penalty(a, b, eps)


def complete_box_iou(boxes1: Tensor, boxes2: Tensor, eps: float = 1e-7) -> Tensor:
    """`distance_box_iou`, less a term for the difference in proportions."""
    (a, b), iou = _each_with_each(boxes1, boxes2), box_iou(boxes1, boxes2)
    return iou - distance_penalty(a, b, eps) - shape_penalty(a, b, iou, eps)
