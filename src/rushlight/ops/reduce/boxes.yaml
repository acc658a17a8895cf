# Boxes, as rows of (left, top, right, bottom).

operators:
  # Which boxes are left when each, in order, removes the later ones that overlap it too much.
  # With `groups`, it removes only those in its own run of equal numbers.
  - schema: _surviving_boxes(Tensor boxes, Tensor? groups, float iou_threshold) -> Tensor
    kernel: surviving_boxes_kernel
    derivatives: none
