"""The losses of detectors. `reduction` is "none", "mean" or "sum"."""

from rushlight import Tensor
from rushlight.nn.functional import binary_cross_entropy_with_logits
from rushlight.vision.ops.boxes import distance_penalty, hull_penalty, overlap, shape_penalty

__all__ = [
    "complete_box_iou_loss", "distance_box_iou_loss", "generalized_box_iou_loss",
    "sigmoid_focal_loss",
]  # fmt: skip


def _reduced(loss: Tensor, reduction: str) -> Tensor:
    if reduction not in ("none", "mean", "sum"):
        raise ValueError(f"'reduction' must be 'none', 'mean' or 'sum', not '{reduction}'")
    if reduction == "none":
        return loss
    return loss.mean() if reduction == "mean" and loss.numel() > 0 else loss.sum()


def _paired(a: Tensor, b: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Both as floats that hold an area, their union, and their intersection over that."""
    a = a if a.is_floating_point() and a.element_size() >= 4 else a.float()
    b = b.to(a.dtype)
    shared, union = overlap(a, b)
    return a, b, union, shared / (union + eps)


def generalized_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """1 - `generalized_box_iou` of each box with its partner."""
    a, b, union, iou = _paired(boxes1, boxes2, eps)
    return _reduced(1 - iou + hull_penalty(a, b, union, eps), reduction)


def distance_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """1 - `distance_box_iou` of each box with its partner."""
    a, b, _, iou = _paired(boxes1, boxes2, eps)
    return _reduced(1 - iou + distance_penalty(a, b, eps), reduction)


def complete_box_iou_loss(
    boxes1: Tensor, boxes2: Tensor, reduction: str = "none", eps: float = 1e-7
) -> Tensor:
    """1 - `complete_box_iou` of each box with its partner."""
    a, b, _, iou = _paired(boxes1, boxes2, eps)
    return _reduced(
        1 - iou + distance_penalty(a, b, eps) + shape_penalty(a, b, iou, eps), reduction
    )


def sigmoid_focal_loss(
    inputs: Tensor, targets: Tensor, alpha: float = 0.25, gamma: float = 2, reduction: str = "none"
) -> Tensor:
    """Cross entropy that counts easy cases less (Lin et al., 2017).

    Positive cases have the weight `alpha` and the others 1 - `alpha`; -1 weighs them alike.
    """
    if not 0 <= alpha <= 1 and alpha != -1:
        raise ValueError(f"sigmoid_focal_loss: 'alpha' must be in [0, 1] or -1, not {alpha}")
    belief = inputs.sigmoid()
    error = belief + targets - 2 * belief * targets
    loss = binary_cross_entropy_with_logits(inputs, targets, reduction="none") * error**gamma
    if alpha >= 0:
        loss = loss * (1 - alpha + (2 * alpha - 1) * targets)
    return _reduced(loss, reduction)
