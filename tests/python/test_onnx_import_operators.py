"""Each operator on ONNX's own cases, and on random settings beside ONNX Runtime."""

import random
import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx_graphs import check, load, make_model, randn, run

from rushlight.onnx import backend

ROOT = Path(__file__).parents[2]
# Their results are random, or hold the padding that rounding up adds, as ONNX Runtime's do not.
NOT_COMPARED = re.compile("bernoulli|dilations_large_count_include_pad_is_1_ceil_mode_is_True")
# The cases that load, and then raise.
RAISING = re.compile("empty_set|constant_pad_negative_pads|align_corners|unpool_export_with_output")


def as_arrays(values):
    convert = onnx.numpy_helper.to_array
    return [convert(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def is_same(actual, expected):
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(is_same, actual, expected))
    if expected is None:
        return actual is None
    expected = np.asarray(expected)
    tolerances = (2e-2, 1e-3) if "float16" in expected.dtype.name else (1e-3, 1e-5)
    return (actual.dtype, actual.shape) == (expected.dtype, expected.shape) and np.allclose(
        actual.astype(float), expected.astype(float), *tolerances, equal_nan=True
    )


def test_the_standard_cases_pass_or_are_refused():
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases(None)
    passed, wrong = 0, []
    for case in cases:
        inputs, outputs = map(as_arrays, case.data_sets[0])
        if NOT_COMPARED.search(case.name):
            continue
        try:
            results = backend.run_model(case.model, inputs)
        except NotImplementedError:
            continue
        except (RuntimeError, ValueError, IndexError):
            assert RAISING.search(case.name), case.name
            continue
        if is_same(results, outputs):
            passed += 1
        else:
            wrong.append(case.name)
    assert not wrong
    assert passed >= 1800


def test_the_docs_list_the_operators_that_have_rules():
    sources = (ROOT / "src/rushlight/onnx/import/rules").glob("*.cpp")
    rules = {name for path in sources for name in re.findall(r'\{"([A-Z]\w+)",', path.read_text())}
    page = (ROOT / "docs/onnx.md").read_text()
    table = page.partition("### Operators that load")[2].partition("\n#")[0]
    rows = re.findall(r"^\| [^|]+ \| (.*) \|$", table, re.MULTILINE)[2:]
    assert {name for row in rows for name in row.split(", ")} == rules


def random_windows(draw, rank):
    kernel = [draw.randint(1, 4) for _ in range(rank)]
    settings = {"kernel_shape": kernel, "strides": [draw.randint(1, 3) for _ in kernel]}
    if draw.random() < 0.3:
        settings["strides"] = list(map(min, settings["strides"], kernel))
        return settings | {"auto_pad": draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    pads = [draw.randrange(size) for size in kernel]
    pads += pads if draw.random() < 0.5 else [draw.randrange(size) for size in kernel]
    return settings | {"pads": pads, "dilations": [draw.choice([1, 1, 2]) for _ in kernel]}


def random_images(draw, rank, channels=4):
    return randn(2, channels, *(draw.randint(7, 11) for _ in range(rank)))


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_convolutions(op):
    for draw in map(random.Random, range(40)):
        rank, groups = draw.randint(1, 3), draw.choice([1, 2])
        settings = random_windows(draw, rank) | {"group": groups}
        weight = randn(4, 4 // groups, *settings["kernel_shape"])
        if op == "ConvTranspose":
            settings["output_padding"] = list(map(draw.randrange, settings["strides"]))
        check(
            lambda g, x, w=weight, s=settings: getattr(g, op)(x, g.weight(w), randn(4), **s),
            random_images(draw, rank),
        )


@pytest.mark.parametrize(
    ("op", "extra"),
    [
        ("MaxPool", {}),
        ("MaxPool", {"outputs": 2}),
        ("MaxPool", {"outputs": 2, "storage_order": 1}),
        ("AveragePool", {}),
        ("AveragePool", {"count_include_pad": 1}),
        ("LpPool", {"p": 3}),
    ],
)
def test_pooling(op, extra):
    for draw in map(random.Random, range(40)):
        rank = draw.randint(1, 3)
        settings = random_windows(draw, rank) | extra
        if "pads" in settings:
            settings["ceil_mode"] = draw.randint(0, 1)
        check(lambda g, x, s=settings: getattr(g, op)(x, **s), random_images(draw, rank), opset=22)


def test_unpooling_into_the_shape_that_was_pooled():
    def write(g, x):
        windows = {"kernel_shape": [2, 2], "strides": [2, 2]}
        return g.MaxUnpool(*g.MaxPool(x, outputs=2, **windows), g.Shape(x), **windows)

    check(write, randn(2, 3, 5, 7))


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "mapping",
    ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric", "half_pixel_symmetric"],
)
def test_resize(mode, mapping):
    for draw in map(random.Random, range(16)):
        settings = {"mode": mode, "coordinate_transformation_mode": mapping}
        # The symmetric mapping lands on whole numbers, where `floor` hangs on the last bit.
        roundings = ["floor", "round_prefer_ceil", "round_prefer_floor"]
        settings["nearest_mode"] = draw.choice(roundings[mapping == "half_pixel_symmetric" :])
        scales = [
            1.0,
            1.0,
            *draw.choices([0.5, 0.7, 1.5, 2.0, 3.0] + [0.25, 1.1] * (mode == "linear"), k=2),
        ]
        sizes = draw.choices([1, 4, 8, 16, 32], k=2)

        def write(g, x, settings=settings, scales=scales, sizes=sizes):
            leading = g.Slice(g.Shape(x), [0], [2])
            return [
                g.Resize(x, None, scales, **settings),
                g.Resize(x, None, None, g.Concat(leading, sizes, axis=0), **settings),
                g.Resize(x, None, None, [2, 4, *sizes], **settings),
            ]

        check(write, randn(2, 4, *draw.choices([5, 7, 9], k=2)))


def test_resize_of_images_with_their_channels_last():
    check(lambda g, x: g.Resize(x, None, None, [1, 9, 8, 3], mode="linear"), randn(1, 4, 5, 3))


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resizing_in_early_opsets(mode):
    x, scales = randn(1, 2, 5, 7), [1.0, 1.0, 2.0, 1.5]
    check(lambda g, x: g.Upsample(x, mode=mode, scales=scales), x, opset=7)
    check(lambda g, x: g.Upsample(x, scales, mode=mode), x, opset=9)
    check(lambda g, x: g.Resize(x, [1.0, 1.0, 0.6, 3.0], mode=mode), x, opset=10)


def test_a_disputed_result_is_refused():
    settings = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    x, scales = randn(1, 1, 4, 4), np.float32([1, 1, 0.6, 0.6])
    module = load(make_model(lambda g, x, s: g.Resize(x, None, s, **settings), x, scales))
    assert run(module, x, np.float32([1, 1, 2, 0.5]))[0].shape == (1, 1, 8, 2)
    with pytest.raises(ValueError, match="disagree"):
        run(module, x, scales)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_pad(mode):
    for draw in map(random.Random, range(20)):
        rank, kept = draw.randint(1, 5), draw.choice([0, 2])
        lowest = -1 if mode in ("constant", "edge") else 0
        pads = [0 if d % rank < kept else draw.randint(lowest, 2) for d in range(2 * rank)]
        check(lambda g, x, pads=pads: g.Pad(x, pads, mode=mode), randn(*[4] * rank))


def test_slices_of_tensors_and_of_shapes():
    bounds = [-(2**63), -9, -4, -1, 0, 1, 3, 9, 2**62]
    for draw in map(random.Random, range(80)):
        settings = [
            [draw.choice(bounds)],
            [draw.choice(bounds)],
            [0],
            [draw.choice([-2, -1, 1, 3])],
        ]
        check(lambda g, x, s=settings: [g.Slice(x, *s), g.Slice(g.Shape(x), *s)], randn(5, 1, 2, 3))


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_recurrent_layers(op, gates):
    for draw in map(random.Random, range(24)):
        direction = draw.choice(["forward", "reverse", "bidirectional"])
        count, is_plain = 1 + (direction == "bidirectional"), draw.random() < 0.5
        settings = {"direction": direction, "hidden_size": 5, "outputs": 2 + (op == "LSTM")}
        inputs = [randn(count, gates * 5, 3), randn(count, gates * 5, 5) / 2]
        inputs += [draw.choice([None, randn(count, gates * 10)])]
        inputs += [None if is_plain else np.int32([4, 1]), draw.choice([None, randn(count, 2, 5)])]
        if op == "GRU":
            settings["linear_before_reset"] = draw.randint(0, 1)
        if op == "LSTM":
            inputs += [randn(count, 2, 5, seed=1), None if is_plain else randn(count, 15)]
            settings["input_forget"] = int(draw.random() < 0.2)
        if draw.random() < 0.2:
            settings["clip"] = 0.8
        check(lambda g, x, i=inputs, s=settings: getattr(g, op)(x, *i, **s), randn(4, 2, 3))


def test_sequences_of_any_lengths():
    weights = randn(2, 20, 3), randn(2, 20, 5)
    for lengths in ([4, 4], [2, 4]):
        check(
            lambda g, x, n: g.LSTM(x, *weights, None, n, direction="bidirectional", hidden_size=5),
            randn(4, 2, 3),
            np.int32(lengths),
        )


@pytest.mark.parametrize("length", [1, 12, 97, 1024, 1500, 60_000])
def test_fourier_transforms_of_any_length(length):
    def write(g, real, pairs):
        half = g.DFT(real, onesided=1)
        return [
            half,
            g.DFT(pairs, inverse=1),
            g.DFT(pairs, length + 3),
            g.DFT(half, length, inverse=1, onesided=1),
        ]

    real, pairs = randn(2, length, 1), randn(2, length, 2)
    results = run(load(make_model(write, real, pairs)), real, pairs)
    complex = pairs[..., 0] + 1j * pairs[..., 1].astype(np.float64)
    spectra = np.fft.rfft(real[..., 0]), np.fft.ifft(complex), np.fft.fft(complex, length + 3)
    expected = [*(np.stack([z.real, z.imag], -1) for z in spectra), real]
    for ours, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(ours, wanted, atol=1e-5 * abs(wanted).max())
    assert not results[0][:, 0, 1].any()


def test_a_slice_whose_bounds_have_no_known_length():
    def write(g, x, bounds):
        return g.Slice(x, g.Slice(bounds, [0], [1]), g.Slice(bounds, [1], [2]))

    check(write, randn(6, 2), np.int64([1, 4]))


def test_detection():
    boxes = np.concatenate([randn(2, 40, 2), randn(2, 40, 2) + abs(randn(2, 40, 2, seed=1))], 2)
    for limit in (0.5, 9.0):
        check(
            lambda g, b, s, limit=limit: g.NonMaxSuppression(b, s, [6], [0.1], [limit]),
            boxes,
            randn(2, 3, 40),
        )
    for most in (0, 2, 2**62):  # The first boxes hide each other, so that later ones are needed.
        crowd = np.concatenate([boxes[:, :1].repeat(20, 1), boxes], 1)
        scores = np.float32([[-np.arange(60)], [np.zeros(60)]])
        check(
            lambda g, b, s, t, most=most: g.NonMaxSuppression(b, s, [most], t),
            crowd,
            scores,
            np.float32([0.3]),
        )
    regions = np.float32([[-3, 1, 9, 14], [2, 2, 2.5, 3], [8, 4, 30, 12]])
    for ratio, opset in ((0, 16), (2, 16), (0, 10)):
        settings = {"output_height": 3, "output_width": 2, "spatial_scale": 0.5}
        check(
            lambda g, x, r, n=ratio, s=settings: g.RoiAlign(x, r, [1, 0, 1], sampling_ratio=n, **s),
            randn(2, 3, 8, 9),
            regions,
            opset=opset,
        )


FORMS = {
    "softmax over several axes": (9, lambda g, x: [g.Softmax(x), g.Hardmax(x, axis=2)]),
    "attributes for lists": (
        7,
        lambda g, x: [
            g.Slice(x, starts=[1], ends=[-1], axes=[2]),
            g.Pad(x, pads=[0, 1, 0, 2, 1, 0, 0, 0], value=1.5),
            *g.Split(x, split=[1, 2], axis=1, outputs=2),
            g.Squeeze(g.Unsqueeze(x, axes=[4, 0]), axes=[0]),
            g.ReduceSum(x, axes=[1, 3], keepdims=0),
            g.Clip(x, max=0.5),
            *g.TopK(x, k=2, outputs=2),
        ],
    ),
    "a batch norm for each pixel": (
        7,
        lambda g, x: g.BatchNormalization(x, *[abs(randn(3, 4, 5))] * 4, spatial=0),
    ),
    "slopes": (9, lambda g, x: [g.PRelu(x, randn(3, 1, 1)), g.PRelu(x, randn(5))]),
    "an axis from the end": (18, lambda g, x: g.Flatten(x, axis=-2)),
    "a shape of unknown length": (
        13,
        lambda g, x: g.Shape(g.Reshape(x, g.Compress([0, 7, -1], [True, False, True]))),
    ),
    "an unknown rank": (13, lambda g, x: g.Expand(g.Gather(g.Squeeze(x), [[1, -1]]), [2, 1, 1, 1])),
    "arithmetic on sizes": (
        13,
        lambda g, x: [
            g.Div(g.Sub(1, g.Shape(x)), [2]),
            g.Mod(g.Shape(x), 3),
            g.ReduceProd(g.Gather(g.Shape(x), [-1, 1])),
            g.Where(g.Equal(g.Shape(x), [-1]), [1], g.Max(g.Shape(x), [4])),
            g.Range(g.Size(x), 100, -7),
            g.Expand(g.ReduceMax(x, axes=[1]), g.Min(g.Shape(x), [1, 9, 1, 9])),
        ],
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_forms_that_the_standard_cases_lack(name):
    opset, write = FORMS[name]
    check(write, randn(2, 3, 4, 5), opset=opset)


def test_random_numbers_have_the_distributions_asked_for():
    def write(g, x):
        return [
            g.RandomNormal(shape=[4000], mean=3.0, scale=2.0),
            g.RandomUniformLike(x, low=2.0, high=6.0),
            g.Bernoulli(g.Mul(x, 0.25)),
            g.Dropout(x, 0.75, True),
            g.Multinomial([[0.0, np.log(3)]], sample_size=4000),
        ]

    ones = np.ones(4000, np.float32)
    results = run(load(make_model(write, ones)), ones)
    np.testing.assert_allclose([x.mean() for x in results], [3, 4, 0.25, 1, 0.75], rtol=0.1)
    np.testing.assert_allclose([x.var() for x in results], [4, 4 / 3, 3 / 16, 3, 3 / 16], rtol=0.1)
