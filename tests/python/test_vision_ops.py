import itertools
import math

import numpy as np
import pytest
from comparison import assert_close

import rushlight as torch
from rushlight.autograd import gradcheck
from rushlight.nn import functional as F
from rushlight.vision import ops


def random_boxes(count, side=10.0):
    corners = torch.rand(count, 2) * side
    return torch.cat([corners, corners + torch.rand(count, 2) * side + 0.1], 1)


def test_measures_of_overlap():
    a, b = torch.tensor([[0.0, 0, 2, 2]]), torch.tensor([[1.0, 1, 3, 5]])
    iou, gap = 1 / 11, 4 / math.pi**2 * (math.atan(1) - math.atan(0.5)) ** 2
    expected = {
        "generalized": iou - 4 / 15,
        "distance": iou - 5 / 34,
        "complete": iou - 5 / 34 - gap**2 / (1 - iou + gap),
    }
    assert_close(ops.box_iou(a.byte() * 50, b.byte() * 50), [[iou]])
    for name, value in expected.items():
        assert_close(getattr(ops, f"{name}_box_iou")(a, b), [[value]])
        assert_close(getattr(ops, f"{name}_box_iou_loss")(a, b, "mean"), 1 - value)
    assert_close(
        ops.sigmoid_focal_loss(torch.zeros(2), torch.arange(2.0)) * 16 / math.log(2), [3, 1]
    )


def test_boxes_are_converted_clipped_and_found():
    box = torch.tensor([[-1.0, 2, 5, 4]])
    assert ops.box_convert(box, "xyxy", "cxcywh").tolist() == [[2, 3, 6, 2]]
    for there, back in itertools.product(["xywh", "cxcywh"], repeat=2):
        converted = ops.box_convert(ops.box_convert(box, "xyxy", there), there, back)
        assert_close(ops.box_convert(converted, back, "xyxy"), box)
    assert ops.clip_boxes_to_image(box, (3, 4)).tolist() == [[0, 2, 4, 3]]
    assert [len(ops.remove_small_boxes(box, size)) for size in (2, 3)] == [1, 0]
    masks = torch.zeros(2, 4, 6)
    masks[0, 1:3, 2:5] = 1
    assert ops.masks_to_boxes(masks).tolist() == [[2, 1, 4, 2], [0, 0, 0, 0]]


@pytest.mark.parametrize("count", [0, 1, 300])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_suppression_is_greedy(count, dtype):
    boxes, scores, kinds = (
        random_boxes(count).to(dtype),
        torch.randn(count),
        torch.randint(3, (count,)),
    )
    clashes = ops.box_iou(boxes, boxes) > 0.4
    for rivals, result in (
        (clashes, ops.nms(boxes, scores, 0.4)),
        (clashes & (kinds == kinds[:, None]), ops.batched_nms(boxes, scores, kinds, 0.4)),
    ):
        kept = []
        for index in scores.argsort(descending=True).tolist():
            kept += [] if rivals.numpy()[index, kept].any() else [index]
        assert result.tolist() == kept
    with pytest.raises(RuntimeError, match="boxes"):
        ops.nms(torch.zeros(2, 3), torch.zeros(2), 0.5)


def bilinear(image, y, x):
    if not (-1 <= y <= image.shape[1] and -1 <= x <= image.shape[2]):
        return np.zeros(len(image))
    down, across = (
        np.maximum(1 - abs(np.arange(side) - np.clip(at, 0, side - 1)), 0)
        for at, side in zip((y, x), image.shape[1:], strict=True)
    )
    return image @ across @ down


@pytest.mark.parametrize("ratio", [-1, 2])
@pytest.mark.parametrize("aligned", [False, True])
def test_regions_are_means_of_bilinear_samples(ratio, aligned):
    x = torch.randn(2, 2, 5, 7, dtype=torch.float64, requires_grad=True)
    rois = torch.cat([torch.randint(2, (6, 1)), random_boxes(6) - 3], 1).double()
    result = ops.roi_align(x, rois, (2, 3), 0.7, ratio, aligned)
    for roi, actual in zip(rois.numpy(), result, strict=True):
        corners, places = roi[:0:-1] * 0.7 - aligned / 2, []
        for end, start, bins in zip(corners[:2], corners[2:], (2, 3), strict=True):
            length = max(end - start, 1 - aligned)
            count = bins * (ratio if ratio > 0 else math.ceil(length / bins))
            places.append(start + (np.arange(count) + 0.5) * length / count)
        image = x.detach().numpy()[int(roi[0])]
        samples = np.array([[bilinear(image, y, x) for x in places[1]] for y in places[0]])
        assert_close(
            actual,
            samples.reshape(2, -1, 3, len(places[1]) // 3, 2).mean((1, 3)).transpose(2, 0, 1),
        )
    assert gradcheck(lambda x: ops.roi_align(x, rois, 2, 0.7, ratio, aligned), x, fast_mode=True)
    ops.roi_align(x, rois[:0], 2).sum().backward()
    assert not x.grad.any()


def test_regions_are_pooled_and_take_their_level():
    x = torch.arange(16.0).view(1, 1, 4, 4) - 20
    boxes = [torch.tensor([[0.0, 0, 3, 3], [2, 2, 5, 5], [9, 9, 9, 9]])]
    assert ops.RoIPool(2, 1)(x, boxes).flatten(1).tolist() == [
        [-15, -13, -7, -5],
        [-5, 0, 0, 0],
        [0] * 4,
    ]
    levels = {"fine": torch.zeros(1, 1, 32, 32), "coarse": torch.ones(1, 1, 16, 16)}
    boxes = [torch.tensor([[0.0, 0, 500, 500], [0, 0, 50, 50]])]
    pooled = ops.MultiScaleRoIAlign(list(levels), 1, 2)(levels, boxes, [(512, 512)])
    assert_close(pooled.flatten(), [1, 0])
    pyramid = ops.FeaturePyramidNetwork([1, 1], 3, ops.feature_pyramid_network.LastLevelMaxPool())
    assert [x.shape[1:3] for x in pyramid(levels).values()] == [(3, 32), (3, 16), (3, 8)]


def test_whole_offsets_make_a_deformable_convolution_a_shifted_one():
    layer, x = ops.DeformConv2d(4, 6, (3, 2), (2, 1), 0, (1, 2), groups=2), torch.randn(2, 4, 7, 8)
    offset = torch.zeros(2, 2, 6, 2, 3, 6)
    offset[:, 1, :, 0] = 1
    shifted = torch.cat([x[:, :2], F.pad(x[:, 2:], (0, 0, -1, 1))], 1)
    expected = F.conv2d(shifted / 2, layer.weight, layer.bias, (2, 1), 0, (1, 2), 2)
    assert_close(layer(x, offset.flatten(1, 3), torch.full((2, 12, 3, 6), 0.5)), expected)


def test_detection_operators_can_be_scripted():
    def detect(features, boxes, scores):
        corners = ops.clip_boxes_to_image(ops.box_convert(boxes, "xywh", "xyxy"), (9, 9))
        kept = corners[ops.batched_nms(corners, scores, (scores > 0).long(), 0.3)]
        return ops.roi_align(features, [kept], 2), ops.generalized_box_iou(kept, boxes)

    inputs = torch.randn(1, 2, 9, 9), random_boxes(20, 5), torch.randn(20)
    for actual, expected in zip(torch.jit.script(detect)(*inputs), detect(*inputs), strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize("reach", [3, 12, 40, 1_000_000])
def test_pooling_takes_the_image_from_a_region_of_any_size(reach, monkeypatch):
    monkeypatch.setattr(ops._regions, "_PIXELS_AT_ONCE", 100)
    image = torch.rand(1, 2, 8, 8)
    region = torch.tensor([[0.0, 4 - reach, 4 - reach, 3 + reach, 3 + reach]] * 3)
    expected = F.adaptive_max_pool2d(image[..., 1:7, 1:7] if reach == 3 else image, 2)
    assert ops.roi_pool(image, region, 2).equal(expected.expand(3, -1, -1, -1))


def test_categories_and_masks_must_fit():
    boxes, scores = torch.tensor([[0.0, 0, 4, 4]] * 2), torch.tensor([1.0, 2])
    assert ops.batched_nms(boxes, scores, torch.tensor([0, 0.5]), 0.5).tolist() == [1, 0]
    with pytest.raises(RuntimeError, match="categories"):
        ops.batched_nms(boxes, scores, torch.arange(3), 0.5)
    image, offset, weight = torch.ones(1, 1, 4, 4), torch.ones(1, 18, 2, 2), torch.ones(1, 1, 3, 3)
    with pytest.raises(RuntimeError, match="mask"):
        ops.deform_conv2d(image, offset, weight, mask=torch.ones(1, 2, 2, 9))
