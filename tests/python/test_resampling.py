import math

import numpy as np
import pytest
from comparison import assert_close
from image_forms import check_separable, cubic, random, triangle

import rushlight as torch
import rushlight.nn.functional as F

SHAPES = [(2, 3, 37), (2, 19, 6, 21), (1, 2, 4, 5, 6)]
NUMPY_MODES = {
    "constant": "constant",
    "reflect": "reflect",
    "replicate": "edge",
    "circular": "wrap",
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("mode", NUMPY_MODES)
@pytest.mark.parametrize("pad", [(3, 1), (-1, 2)])
def test_pad(shape, mode, pad):
    cropped, added = max(-pad[0], 0), np.maximum(pad, 0)
    matrices = [np.pad(np.eye(n)[cropped:], (added, (0, 0)), NUMPY_MODES[mode]) for n in shape[2:]]
    pads = pad * len(matrices)
    check_separable(lambda x: F.pad(x, pads, mode), shape, matrices)
    integers = torch.arange(math.prod(shape)).view(shape)
    assert torch.equal(F.pad(integers, pads, mode), F.pad(integers.double(), pads, mode).long())


@pytest.mark.parametrize("pairs", [1, 2, 3, 4])
def test_constant_padding_of_any_dimension(pairs):
    values = random(2, 3, 4, 5)
    x = torch.from_numpy(values).requires_grad_()
    result = F.pad(x, (2, 1) * pairs, value=-math.inf)
    widths = [(0, 0)] * (4 - pairs) + [(2, 1)] * pairs
    assert_close(result, np.pad(values, widths, constant_values=-math.inf), 0)
    assert_close(torch.autograd.grad(result, x, result)[0], values, 0)


def resizing(size, count, step, mode, align_corners):
    targets = np.arange(count)
    if mode.startswith("nearest"):
        return np.eye(size)[((targets + 0.5 * (mode != "nearest")) * step).astype(int)]
    positions = np.linspace(0, size - 1, count) if align_corners else (targets + 0.5) * step - 0.5
    taps = np.arange(-3, size + 3)
    distances = positions[:, None] - taps
    weights = cubic(distances, -0.75) if mode == "bicubic" else triangle(distances)
    return weights @ np.eye(size)[np.clip(taps, 0, size - 1)]


@pytest.mark.parametrize(
    ("shape", "mode", "align_corners"),
    [(shape, mode, None) for shape in SHAPES for mode in ("nearest", "nearest-exact")]
    + [
        (SHAPES[rank - 1], mode, align_corners)
        for mode, rank in {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}.items()
        for align_corners in (False, True)
    ],
)
@pytest.mark.parametrize("scale", [0.41, 2, 2.73])
def test_interpolate(shape, mode, align_corners, scale):
    matrices = [resizing(n, int(n * scale), 1 / scale, mode, align_corners) for n in shape[2:]]
    check_separable(lambda x: F.interpolate(x, None, scale, mode, align_corners), shape, matrices)


@pytest.mark.parametrize(
    ("mode", "shape_of"),
    [
        ("bilinear", triangle),
        ("bicubic", lambda x: cubic(x, -0.5)),
        ("lanczos", lambda x: np.sinc(x) * np.sinc(x / 3) * (np.abs(x) < 3)),
    ],
)
def test_antialiasing(mode, shape_of):
    shape, size = (2, 3, 6, 40), (11, 9)
    matrices = []
    for n, count in zip(shape[2:], size, strict=True):
        centres = (np.arange(count)[:, None] + 0.5) * n / count
        weights = shape_of((np.arange(n) + 0.5 - centres) / max(n / count, 1))
        matrices.append(weights / weights.sum(1, keepdims=True))
    check_separable(lambda x: F.interpolate(x, size, mode=mode, antialias=True), shape, matrices)


def test_bytes_are_rounded_and_clamped():
    x = torch.tensor([[[[0, 0, 255, 255]]]], dtype=torch.uint8)
    exact = F.interpolate(x.double(), (1, 9), mode="bicubic").numpy()
    assert_close(F.interpolate(x, (1, 9), mode="bicubic"), np.clip(exact, 0, 255), 0.5)


def test_an_infinity_reaches_only_its_own_pixels():
    x = torch.zeros(1, 1, 40, 40)
    x[0, 0, 20, 20] = math.inf
    assert F.interpolate(x, scale_factor=2, mode="bilinear").isinf().sum() == 16
    assert not F.interpolate(x, scale_factor=2, mode="bilinear").isnan().any()


def test_strides_follow_the_input():
    x = torch.randn(2, 4, 6, 6).to(memory_format=torch.channels_last)
    for result in (F.interpolate(x, 9), F.pad(x, (1, 1)), F.pad(x, (1,) * 4, "reflect")):
        assert result.is_contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (RuntimeError, "pairs", lambda x: F.pad(x, (1, 1, 1))),
        (RuntimeError, "crops", lambda x: F.pad(x, (-5, 3))),
        (RuntimeError, "too large", lambda x: F.pad(x, (2**62, 2**62))),
        (RuntimeError, "overflow", lambda x: F.pad(x.byte(), (1, 1), value=300)),
        (RuntimeError, "reflection", lambda x: F.pad(x, (4, 0, 0, 0), "reflect")),
        (RuntimeError, "more than once", lambda x: F.pad(x, (5, 0, 0, 0), "circular")),
        (RuntimeError, "'value'", lambda x: F.pad(x, (1,) * 4, "reflect", 2)),
        (NotImplementedError, "after the channels", lambda x: F.pad(x, (1, 1), "reflect")),
        (NotImplementedError, "'mode'", lambda x: F.pad(x, (1, 1), "mirror")),
        (NotImplementedError, "3-D input", lambda x: F.interpolate(x, 2, mode="linear")),
        (RuntimeError, "positive", lambda x: F.interpolate(x, 0)),
        (RuntimeError, "floating", lambda x: F.interpolate(x.long(), 2)),
    ],
)
def test_bad_arguments(error, message, call):
    with pytest.raises(error, match=message):
        call(torch.ones(1, 2, 4, 4))


@pytest.mark.parametrize("mode", ["constant", "reflect", "replicate", "circular"])
@pytest.mark.parametrize("pad", [(2, 3, 1, 4), (0, 5, 2, 0), (4, 0, 0, 0), (-3, 2, 3, -2), (1, 1)])
def test_padding_of_wide_planes(each_instruction_set, mode, pad):
    x = torch.randn(3, 5, 70, 45) if len(pad) == 4 else torch.randn(2, 3, 900)
    value = 1.5 if mode == "constant" else None
    results = []
    for leaf in (x.clone().requires_grad_(), x.double().requires_grad_()):
        padded = F.pad(leaf, pad, mode, value)
        upstream = torch.arange(padded.numel()).view_as(padded).to(leaf.dtype)
        results.append([padded.float(), torch.autograd.grad(padded, leaf, upstream)[0].float()])
    assert all(map(torch.equal, *results))
