"""Transforms of images together with their masks, boxes and labels."""

import io
import pickle

import pytest
from comparison import assert_close
from PIL import Image

import rushlight as torch
from rushlight.utils.data import DataLoader
from rushlight.vision import ops, transforms, tv_tensors
from rushlight.vision.transforms import functional as F, v2


def sample(format="XYXY"):
    """A white rectangle, with its mask and its box."""
    mask = torch.zeros(1, 60, 80, dtype=torch.uint8)
    mask[:, 20:40, 25:60] = 1
    box = ops.box_convert(torch.tensor([[25.0, 20, 60, 40]]), "xyxy", format)
    boxes = tv_tensors.BoundingBoxes(box, format=format, canvas_size=(60, 80))
    target = {
        "boxes": boxes,
        "masks": tv_tensors.Mask(mask * 7),
        "labels": torch.tensor([3]),
        "id": 5,
    }
    return tv_tensors.Image(mask.repeat(3, 1, 1) * 255), target


@pytest.mark.parametrize("format", ["XYXY", "CXCYWH"])
@pytest.mark.parametrize(
    "transform",
    [
        v2.Resize(45, "bicubic"),
        v2.RandomHorizontalFlip(),
        v2.RandomApply([v2.RandomVerticalFlip(1), v2.CenterCrop((70, 30))]),
        v2.RandomCrop(50, padding=4, fill={tv_tensors.Image: 9, "others": 0}),
        v2.RandomResizedCrop(40, (0.5, 1)),
        v2.RandomRotation(40, expand=True),
        v2.RandomAffine(20, (0.05, 0.05), (0.8, 1.1), 10),
        v2.RandomPerspective(0.3, 1),
        v2.RandomZoomOut(side_range=(1, 2)),
        v2.RandomIoUCrop(),
        v2.ScaleJitter((80, 80), (0.5, 1.5)),
        v2.RandomChoice([v2.RandomShortestSize([40, 70], 80), v2.RandomResize(40, 70)]),
    ],
)
def test_the_mask_and_the_box_follow_the_image(transform, format):
    for _ in range(4):
        image, target = transform(*sample(format))
        mask, boxes = target["masks"], target["boxes"]
        assert (type(image), type(mask)) == (tv_tensors.Image, tv_tensors.Mask)
        assert mask.shape[1:] == image.shape[1:] == boxes.canvas_size
        assert set(mask.unique().tolist()) <= {0, 7} and target["labels"].tolist() == [3]
        assert ((image[0] > 127) != (mask[0] > 0)).float().mean() < 0.05
        error = ops.box_convert(boxes, format, "xyxy") - ops.masks_to_boxes(mask)
        assert (error - torch.tensor([0, 0, 1, 1])).abs().max() < 2.5


def test_colours_and_dtypes_change_only_for_the_image():
    steps = [v2.RandomPhotometricDistort(p=1), v2.ColorJitter(0.5), v2.RandomGrayscale(1)]
    steps += [v2.ToDtype(torch.float32, True), v2.GaussianNoise(), v2.Normalize([0.5], [0.5])]
    image, target = v2.Compose([*steps, v2.RandomErasing(1), v2.ToPureTensor()])(*sample())
    assert type(image) is torch.Tensor and (image.min(), image.dtype) == (-1, torch.float32)
    torch.testing.assert_close(target, sample()[1])
    first, second = v2.RandomInvert(1)(torch.zeros(1, 2, 2), torch.zeros(1, 2, 2))
    assert first.all() and not second.any()


def test_a_box_that_is_cut_off_goes_with_its_label_and_mask():
    image, target = sample()
    cut = {key: v2.functional.crop(target[key], 0, 0, 10, 10) for key in ("boxes", "masks")}
    for given, count in (target, 1), (target | cut, 0):
        _, kept = v2.SanitizeBoundingBoxes()(image, given)
        assert [len(kept[key]) for key in ("boxes", "masks", "labels")] == [count] * 3
    with pytest.raises(ValueError, match="one size"):
        v2.RandomCrop(5)(image, cut)


def test_a_users_transform_shares_its_parameters():
    class Shift(v2.Transform):
        def make_params(self, flat_inputs):
            return {"by": torch.rand(())}

        def transform(self, inpt, params):
            return inpt + params["by"]

    first, second = Shift()(
        [tv_tensors.Image(torch.zeros(2, 2)), tv_tensors.Mask(torch.zeros(2, 2))]
    )
    assert first.min() == second.max() > 0


def test_samples_keep_their_classes_between_processes():
    image, target = next(iter(DataLoader([sample("CXCYWH")], None, num_workers=1)))
    boxes = pickle.loads(pickle.dumps(target["boxes"].clone().to(torch.float64)))
    assert type(image) is tv_tensors.Image and type(image + 1) is torch.Tensor
    assert (boxes.format.name, boxes.canvas_size) == ("CXCYWH", (60, 80))


@pytest.mark.parametrize("kind", [v2.MixUp, v2.CutMix])
def test_labels_are_mixed_as_the_pixels_are(kind):
    images = torch.arange(2.0).view(2, 1, 1, 1).expand(2, 3, 16, 16)
    mixed, labels = kind(num_classes=2)(images, torch.arange(2))
    assert_close(labels[:, 1], mixed.mean((1, 2, 3)))
    assert 0 < labels[0, 1] < 1 and labels.sum() == 2


@pytest.mark.parametrize(
    "transform",
    [
        transforms.AutoAugment(transforms.AutoAugmentPolicy.SVHN),
        transforms.RandAugment(1, 20),
        v2.TrivialAugmentWide(),
        transforms.ElasticTransform(20.0, 2.0),
    ],
)
def test_automatic_augmentations_treat_tensors_as_images(transform):
    pixels, changes = torch.randint(20, 230, (3, 31, 33), dtype=torch.uint8), 0
    for seed in range(40):
        torch.manual_seed(seed)
        expected = F.pil_to_tensor(transform(F.to_pil_image(pixels))).long()
        torch.manual_seed(seed)
        assert ((transform(pixels) - expected).abs() > 4).float().mean() < 0.15
        changes += not expected.equal(pixels.long())
    assert changes > 25


def test_padding_modes_and_drawn_parameters():
    row = torch.arange(3.0).view(1, 1, 3)
    assert F.pad(row, (2, 0, -1, 0), padding_mode="symmetric").tolist() == [[[1, 0, 0, 1]]]
    assert -10 <= transforms.RandomRotation.get_params(transforms.RandomRotation(10).degrees) <= 10
    assert transforms.RandomCrop(4).size == (4, 4)
    assert transforms.ColorJitter(0.5).brightness == (0.5, 1.5)


def test_the_usual_preparation_can_be_scripted():
    prepare = torch.nn.Sequential(
        transforms.Resize([8]),
        transforms.CenterCrop(6),
        transforms.ConvertImageDtype(torch.float32),
        transforms.Normalize([0.5] * 3, [0.2] * 3),
    )
    pixels = torch.randint(256, (2, 3, 11, 17), dtype=torch.uint8)
    assert_close(torch.jit.script(prepare)(pixels), prepare(pixels))


def test_an_image_from_a_file_gets_its_fill_and_can_be_erased():
    Image.new("RGB", (9, 9)).save(file := io.BytesIO(), "PNG")
    image = Image.open(file)
    assert v2.Pad(1, {Image.Image: 3})(image).getpixel((0, 0)) == (3, 3, 3)
    assert v2.Pad(1, {tv_tensors.Mask: 3})(image).getpixel((0, 0)) == (0, 0, 0)
    assert v2.RandomErasing(1, (0.2, 0.3), value=7)(image).getextrema() == ((0, 7),) * 3


def test_functions_honour_or_refuse_their_arguments():
    mask = tv_tensors.Mask(torch.arange(4)[None])
    assert v2.functional.resize(mask, [1, 2], "nearest-exact").tolist() == [[1, 3]]
    assert v2.functional.resize(mask, [1, 2], "bilinear").tolist() == [[0, 2]]
    boxes = torch.tensor([[1, 2, 4, 7]])
    assert v2.functional.convert_bounding_box_format(boxes, "XYXY", "CXCYWH").dtype == boxes.dtype
    assert F.equalize(torch.zeros(0, 3, 2, 2)).shape == (0, 3, 2, 2)
    with pytest.raises(ValueError, match="each channel"):
        v2.functional.permute_channels(torch.zeros(3, 2, 2), [0, 1])
    with pytest.raises(ValueError, match="side_range"):
        v2.RandomZoomOut(side_range=(0.5, 1))


@pytest.mark.parametrize("mode", ["edge", "reflect"])
def test_a_trace_pads_any_size(mode):
    pad, image = transforms.Pad(2, padding_mode=mode), torch.rand(3, 7, 8)
    assert torch.jit.trace(pad, torch.rand(3, 5, 5))(image).equal(pad(image))


def test_colour_factors_are_drawn_in_the_order_of_their_use():
    torch.manual_seed(0)
    order, *factors = transforms.ColorJitter.get_params(*[(0, 1)] * 4)
    torch.manual_seed(0)
    assert order.equal(torch.randperm(4))
    assert [factors[i] for i in order.tolist()] == [float(torch.rand(())) for _ in range(4)]


def test_a_prepared_image_can_be_saved_and_loaded():
    image = v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, True)])(Image.new("RGB", (2, 2)))
    torch.save(image, file := io.BytesIO())
    restored = torch.load(io.BytesIO(file.getvalue()))
    assert type(restored) is tv_tensors.Image and restored.equal(image)


def test_a_crop_is_square_whenever_its_size_is_set():
    crop = transforms.RandomResizedCrop(8, scale=(0.5, 0.5), ratio=(2, 2))
    crop.size = 4
    assert crop(torch.zeros(3, 20, 20)).shape == (3, 4, 4)
