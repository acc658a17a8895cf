# Boxes, as rows of (left, top, right, bottom).

operators:
  # Which boxes are left when each, in order, removes the later ones that overlap it too much.
  # With `groups`, which are sorted, it removes only those of its own group.
  - schema: _surviving_boxes(Tensor boxes, Tensor? groups, float iou_threshold) -> Tensor
    kernel: surviving_boxes_kernel
    cuda: same
    derivatives: none
