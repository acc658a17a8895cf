import gzip
import struct

import numpy as np
import pytest
from comparison import assert_close
from PIL import Image

import rushlight as torch
from rushlight.vision import datasets, models, ops, transforms
from rushlight.vision.transforms import functional as F, v2

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 20, 3), dtype=np.uint8)
IMAGE = Image.fromarray(PIXELS)


# The counts are those of torchvision's models.
@pytest.mark.parametrize(
    ("name", "parameters", "key"),
    [
        ("resnet18", 11_689_512, "layer2.0.downsample.1.running_var"),
        ("resnext50_32x4d", 25_028_904, "layer4.2.bn3.bias"),
        ("vgg11_bn", 132_868_840, "features.26.num_batches_tracked"),
        ("mobilenet_v2", 3_504_872, "features.17.conv.1.0.weight"),
        ("mobilenet_v3_large", 5_483_032, "features.15.block.2.fc2.bias"),
        ("efficientnet_b0", 5_288_548, "features.6.3.block.2.fc1.bias"),
        ("efficientnet_v2_s", 21_458_488, "features.3.1.block.1.0.weight"),
        ("densenet121", 7_978_856, "features.denseblock4.denselayer16.norm2.bias"),
        ("squeezenet1_1", 1_235_496, "features.12.expand3x3.bias"),
        ("shufflenet_v2_x0_5", 1_366_792, "stage3.0.branch1.2.weight"),
        ("convnext_tiny", 28_589_128, "features.5.8.layer_scale"),
    ],
)
def test_model_has_the_published_layout_and_trains_every_parameter(name, parameters, key):
    model = getattr(models, name)()
    assert sum(parameter.numel() for parameter in model.parameters()) == parameters
    assert key in model.state_dict()
    logits = model(torch.randn(2, 3, 32, 32))
    assert logits.shape == (2, 1000)
    logits.square().mean().backward()
    assert all(parameter.grad.sum().isfinite().item() for parameter in model.parameters())


def test_models_with_several_outputs():
    inception, google = models.inception_v3(init_weights=False), models.googlenet()
    assert sum(parameter.numel() for parameter in inception.parameters()) == 27_161_264
    assert inception(torch.randn(2, 3, 299, 299)).aux_logits.shape == (2, 1000)
    images = torch.randn(2, 3, 32, 32)
    assert len(google(images)) == 3 and google.eval()(images).shape == (2, 1000)
    for name in models.list_models(models.segmentation, exclude="*101"):
        model = models.get_model(name, weights_backbone=None, num_classes=4, aux_loss=True)
        assert [x.shape for x in model(images).values()] == [(2, 4, 32, 32)] * 2


@pytest.mark.parametrize(
    ("name", "options", "new", "old"),
    [
        ("densenet121", {"block_config": [1]}, "denselayer1.norm1.", "denselayer1.norm.1."),
        ("vit_b_32", {"num_layers": 1, "image_size": 32}, "mlp.3.", "mlp.linear_2."),
    ],
)
def test_weights_with_older_keys_are_loaded(name, options, new, old, monkeypatch):
    original, images = models.get_model(name, **options).eval(), torch.randn(1, 3, 32, 32)
    state = {key.replace(new, old): value for key, value in original.state_dict().items()}
    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", lambda self, progress: state)
    loaded = models.get_model(name, weights="DEFAULT", **options).eval()
    assert state.keys() != loaded.state_dict().keys()
    assert_close(torch.jit.script(loaded)(images), original(images))


def test_model_options():
    model = models.resnet18(num_classes=3, zero_init_residual=True)
    assert model.fc.out_features == 3 and model.layer1[0].bn2.weight.abs().sum().item() == 0


def test_stochastic_depth_drops_whole_samples():
    rows = ops.StochasticDepth(0.5, "row")(torch.ones(64, 2)).tolist()
    assert set(map(tuple, rows)) == {(0, 0), (2, 2)}


def test_conversions():
    tensor = transforms.ToTensor()(IMAGE)
    assert tensor.is_contiguous()
    assert_close(tensor, PIXELS.transpose(2, 0, 1) / 255)
    assert transforms.ToPILImage()(transforms.PILToTensor()(IMAGE)) == IMAGE
    assert F.to_tensor(Image.new("1", (2, 1), 1)).tolist() == [[[1, 1]]]
    assert F.to_tensor(Image.new("I;16", (1, 1), 60000)).item() == 60000
    assert_close(transforms.Normalize((0, 1, 2), (1, 2, 4))(tensor)[2], (tensor[2] - 2) / 4)


@pytest.mark.parametrize(
    ("transform", "expected"),
    [
        (transforms.CenterCrop((4, 6)), PIXELS[4:8, 7:13]),
        (transforms.CenterCrop((15, 20)), np.pad(PIXELS, [(1, 2), (0, 0), (0, 0)])),
        (transforms.Pad((1, 2), 9), np.pad(PIXELS, [(2, 2), (1, 1), (0, 0)], constant_values=9)),
        (
            transforms.Pad((1, 2, 3, 4), 0, "reflect"),
            np.pad(PIXELS, [(2, 4), (1, 3), (0, 0)], "reflect"),
        ),
        (transforms.RandomHorizontalFlip(1), PIXELS[:, ::-1]),
        (transforms.RandomVerticalFlip(1), PIXELS[::-1]),
        (transforms.RandomApply([F.hflip], 0), PIXELS),
        (
            transforms.Resize(24, transforms.InterpolationMode.NEAREST),
            PIXELS.repeat(2, 0).repeat(2, 1),
        ),
    ],
)
def test_geometry_is_the_same_for_images_and_tensors(transform, expected):
    assert_close(np.asarray(transform(IMAGE)), expected, 0)
    assert_close(transform(F.pil_to_tensor(IMAGE)).permute(1, 2, 0), expected, 0)


def test_resize_keeps_proportions_and_antialiases_tensors_like_pillow():
    assert F.resize(IMAGE, 9, max_size=10).size == (10, 6)
    assert_close(F.resize(F.to_tensor(IMAGE), 6), F.to_tensor(F.resize(IMAGE, 6)), 0.01)


def test_random_crops_reach_every_place_and_stay_inside():
    corners = {transforms.RandomCrop.get_params(IMAGE, (11, 19))[:2] for _ in range(60)}
    assert corners == {(0, 0), (0, 1), (1, 0), (1, 1)}
    for _ in range(50):
        top, left, height, width = transforms.RandomResizedCrop.get_params(
            IMAGE, (0.2, 0.5), (1, 2)
        )
        assert top + height <= 12 and left + width <= 20 and 40 <= height * width <= 135
    assert transforms.RandomResizedCrop(5)(IMAGE).size == (5, 5)
    assert transforms.RandomCrop(16, pad_if_needed=True)(IMAGE).size == (16, 16)
    with pytest.raises(ValueError, match="cannot cut"):
        transforms.RandomCrop(16)(IMAGE)


def test_rotation_and_colour():
    turned = transforms.RandomRotation((90, 90), expand=True)(IMAGE)
    assert_close(np.asarray(turned), np.rot90(PIXELS), 0)
    assert_close(np.asarray(transforms.ColorJitter((0.5, 0.5))(IMAGE)), PIXELS // 2, 0)
    red = Image.new("RGB", (1, 1), (255, 0, 0))
    assert transforms.ColorJitter(hue=(1 / 3, 1 / 3))(red).getpixel((0, 0)) == (0, 255, 0)
    assert transforms.RandomGrayscale(1)(red).getpixel((0, 0)) == (76, 76, 76)


@pytest.mark.parametrize(
    ("transform", "levels"),
    [
        (transforms.Grayscale(3), 1),
        (transforms.RandomGrayscale(1), 1),
        (transforms.ColorJitter(0.5, 0.5, 0.5), 4),
        (transforms.ColorJitter(hue=(0.2, 0.2)), 10),
        (transforms.RandomRotation((90, 90), expand=True), 0),
        (transforms.RandomAffine(40, (0.2, 0.2), (0.8, 1.2), 10, fill=7), 0),
        (transforms.RandomChoice([transforms.RandomInvert(1), transforms.RandomSolarize(9, 1)]), 0),
    ],
)
def test_a_tensor_is_transformed_as_an_image_is(transform, levels):
    from_image = F.pil_to_tensor(transform(IMAGE)).long()
    torch.manual_seed(0)
    difference = (transform(F.pil_to_tensor(IMAGE)) - from_image).abs()
    assert (difference > levels).float().mean() < 0.01


def test_tensor_transforms_are_modules():
    prepare = torch.nn.Sequential(v2.ToImage(), v2.ToDtype(torch.float32, scale=True))
    image = prepare(IMAGE)
    assert_close(image, F.to_tensor(IMAGE))
    assert_close(transforms.ConvertImageDtype(torch.uint8)(image), F.pil_to_tensor(IMAGE), 0)
    assert_close(transforms.TenCrop(4)(image)[6], image[:, :4, :4].flip(-1))
    assert 40 < (transforms.RandomErasing(1, (0.25, 0.25), value=-1)(image)[0] < 0).sum() < 80
    taps = np.exp([-0.5, 0, -0.5]) / np.exp([-0.5, 0, -0.5]).sum()
    spot = torch.nn.functional.pad(torch.ones(1, 1, 1), [2] * 4)
    assert_close(transforms.GaussianBlur(3, 1.0)(spot)[0, 1:4, 1:4], np.outer(taps, taps))


IMAGES = struct.pack(">4I", 0x803, 2, 2, 3) + bytes(range(12))
LABELS = struct.pack(">2I", 0x801, 2) + bytes([9, 1])


@pytest.mark.parametrize("folder", [".", "FashionMNIST/raw"])
def test_idx_files_are_found_and_read(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True, exist_ok=True)
    (tmp_path / folder / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(IMAGES))
    (tmp_path / folder / "t10k-labels-idx1-ubyte").write_bytes(LABELS)
    clothes = datasets.FashionMNIST(tmp_path, False, np.asarray, str)
    image, label = clothes[1]
    assert (len(clothes), image.tolist(), label) == (2, [[6, 7, 8], [9, 10, 11]], "1")
    with pytest.raises(FileNotFoundError, match="train-images"):
        datasets.FashionMNIST(tmp_path)


@pytest.mark.parametrize(
    "contents", [IMAGES, gzip.compress(IMAGES)[:-9], *map(gzip.compress, (IMAGES[:-1], LABELS * 2))]
)
def test_a_damaged_idx_file_is_named(tmp_path, contents):
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(contents)
    with pytest.raises(ValueError, match=r"ubyte\.gz is damaged"):
        datasets.MNIST(tmp_path)
