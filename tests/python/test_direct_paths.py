"""The loops that stand in for composites on the CPU, against float64 and against the composites."""

import math

import numpy as np
import pytest
from comparison import assert_close

import rushlight as torch
from rushlight.nn import functional as F

pytestmark = pytest.mark.usefixtures("each_instruction_set")
each_float = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.detach().numpy(), np.asarray(expected), strict=True)


def hinge_reference(scores, lists, margin):
    losses = []
    for row, labels in zip(scores, lists, strict=True):
        others = torch.tensor([c not in labels for c in range(len(row))])
        hinges = [(margin - row[label] + row[others]).relu().sum() for label in labels]
        losses.append(sum(hinges, row.sum() * 0) / len(row))
    return torch.stack(losses)


@each_float
@pytest.mark.parametrize("shape", [(1, 1), (7, 16), (2, 100), (300, 6), (9, 70)])
def test_margin_losses(dtype, shape):
    scores = torch.randn(shape[::-1], dtype=dtype).t().requires_grad_()
    exact = scores.detach().double().requires_grad_()
    lists, labels = torch.randint(-1, shape[1], shape), torch.randint(shape[1], shape[:1])
    listed = [row[: [*row, -1].index(-1)] for row in lists.tolist()]
    weight, upstream = torch.rand(shape[1], dtype=dtype), torch.randn(shape[0], dtype=dtype)
    for actual, expected in [
        (
            F.multilabel_margin_loss(scores, lists, reduction="none"),
            hinge_reference(exact, listed, 1),
        ),
        (
            F.multi_margin_loss(scores, labels, 1, 0.5, weight, reduction="none"),
            hinge_reference(exact, labels[:, None].tolist(), 0.5) * weight[labels],
        ),
    ]:
        assert_close(actual, expected.to(dtype))
        slopes = torch.autograd.grad(expected, exact, upstream.double())[0]
        assert_close(torch.autograd.grad(actual, scores, upstream)[0], slopes.to(dtype))


def test_margin_losses_keep_nan_and_refuse_other_classes():
    scores = torch.tensor([[0, math.nan, 1], [0, 2, -math.inf]])
    assert_same(
        F.multi_margin_loss(scores, torch.tensor([0, 0]), reduction="none"),
        np.float32([math.nan, 1]),
    )
    for label in (-1, 3):
        with pytest.raises(IndexError, match="one of the 3 classes"):
            F.multi_margin_loss(scores, torch.tensor([0, label]))


@each_float
@pytest.mark.parametrize("seed", range(6))
def test_ctc_loss_with_no_gradient(dtype, seed):
    torch.manual_seed(seed)
    scores = torch.randn(5, 4, 9, dtype=dtype).permute(2, 1, 0).log_softmax(2)
    scores[3, 0, 2] = -math.inf
    scores[2, 1] = math.nan
    targets = torch.randint(1, 4, (5, 4)).t()
    rest = targets, torch.randint(10, (4, 2))[:, 0], torch.randint(6, (4,)), 4 * (seed % 2), "none"
    expected = F.ctc_loss(scores.double().clone().requires_grad_(), *rest).detach()
    np.testing.assert_allclose(F.ctc_loss(scores, *rest).numpy(), expected.numpy(), 1e-6)
    with pytest.raises(IndexError, match="one of the 5 classes"):
        F.ctc_loss(scores, targets + 4, [9] * 4, [2] * 4)


@each_float
@pytest.mark.parametrize(
    ("shape", "kernel", "size"),
    [((3, 9, 11), (2, 3), (5, 9)), ((2, 20, 30, 90), (3, 2), (1, 70)), ((2, 2, 5, 6, 7), 2, 3)],
)
def test_fractional_pooling_picks_what_its_trace_does(dtype, shape, kernel, size):
    dims = 3 if len(shape) == 5 else 2
    function = F.fractional_max_pool3d if dims == 3 else F.fractional_max_pool2d
    x = torch.randint(-3, 4, shape[::-1]).to(dtype).permute(*reversed(range(len(shape))))
    for special in (math.nan, math.inf, -math.inf):
        x[torch.rand(shape) < 0.05] = special
    x.requires_grad_()

    def pool(x, samples):
        return function(x, kernel, size, None, True, samples)

    samples = torch.rand(*shape[:-dims], dims, dtype=dtype)
    traced = torch.jit.trace(pool, (x, samples), check_trace=False)
    assert "_direct" not in str(traced.graph)
    actual, expected = pool(x, samples), traced(x, samples)
    assert_same(actual[0], expected[0].detach().numpy())
    assert_same(actual[1], expected[1].numpy())
    assert_same(pool(x, samples + 3)[1], traced(x, samples + 3)[1].numpy())
    upstream = torch.randn_like(actual[0])
    assert_close(*(torch.autograd.grad(y[0], x, upstream)[0] for y in (actual, expected)))
    with pytest.raises(RuntimeError, match="from 0 to 1"):
        pool(x, samples * math.nan)


@pytest.mark.parametrize("function", [torch.igamma, torch.igammac])
def test_incomplete_gamma_in_float32(function):
    a = 10 ** (12 * torch.rand(2000) - 6)
    x = torch.cat([a[:1000] + a[:1000].sqrt() * torch.randn(1000), 3 * torch.rand(1000)]).abs()
    expected = function(a.double(), x.double()).numpy()
    np.testing.assert_allclose(function(a, x).numpy(), expected, 2e-7, 1e-37)


@pytest.mark.parametrize("shape", [(7, 16, 4, 6), (3, 50, 2, 2), (1, 333, 6, 18)])
def test_shuffles_of_small_planes(shape):
    x = torch.randn(shape)
    packed = F.pixel_unshuffle(x, 2)
    assert_same(packed.double(), F.pixel_unshuffle(x.double(), 2).numpy())
    assert_same(F.pixel_shuffle(packed, 2), x.numpy())


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.int64, torch.uint8])
def test_small_calls(dtype):
    x, y = torch.randint(256, (2, 19, 21)).to(dtype)
    a, b = x.numpy(), y.numpy()
    assert_same(x + y, a + b)
    assert_same(x.clone().add_(y[0]), a + b[0])
    assert_same(torch.isin(x.t(), y[0, :9], invert=True), ~np.isin(a.T, b[0, :9]))
    assert_same(torch.bucketize(y, x[1].sort()[0]), np.searchsorted(np.sort(a[1]), b))
    assert x[2:, 1:].trace().item() == a[2:, 1:].astype(float).trace()

    expected = a.T.copy()
    expected[b.T > 99] = b.T.flatten()[: (b > 99).sum()]
    assert_same(x.t().masked_scatter(y.t() > 99, y.t()), expected)

    expected = np.zeros((41, 43), a.dtype)
    expected[:19, :21], expected[19:40, 21:40], expected[40, 40:] = a, b.T, a[0, :3]
    assert_same(torch.block_diag(x, x[:0, :0], y.t(), x[0, :3]), expected)

    for place in (0, 255, 256, 398):
        other = x.clone()
        assert x.equal(other)
        other.view(-1)[place] += 1
        assert not x.equal(other)

    whole = x.clone()
    whole[2:5].t().fill_(7)
    assert_same(whole, np.concatenate([a[:2], np.full_like(a[2:5], 7), a[5:]]))


def test_equal_compares_numbers_and_not_bits():
    assert torch.tensor([0.0]).equal(torch.tensor([-0.0]))
    assert not torch.tensor([math.nan]).equal(torch.tensor([math.nan]))


def test_gelu_of_many_bfloat16_values():
    x = torch.randint(-(2**15), 2**15, (2**20 + 3,), dtype=torch.int16).view(torch.bfloat16)
    actual = F.gelu(x)
    assert_same(actual.float(), torch.cat([F.gelu(part) for part in x.chunk(2)]).float().numpy())
    finite = x.isfinite()
    expected = F.gelu(x[finite].double()).numpy()
    np.testing.assert_allclose(actual[finite].float().numpy(), expected, 2**-7, 1e-6)


@each_float
def test_dot_and_fill_of_views(dtype):
    x = torch.randn(70, 70, dtype=dtype)
    for a, b in [(x[1], x[:, 2]), (x[:, 3], x[0, :1].expand(70)), (x[0, :0], x[1, :0])]:
        assert_close(a.dot(b), (a.double() * b.double()).sum().to(dtype))
    assert_same(torch.fill(x[1:].t(), 3), np.full_like(x[1:].t().numpy(), 3))


@each_float
@pytest.mark.parametrize("points", [1, 7, 64, 131])
def test_nearest_samples_of_planes(dtype, points):
    x = torch.randn(1, 4, 5, 9, dtype=dtype)
    rows, columns = torch.randint(-2, 7, (points,)), torch.randint(-2, 11, (points,))
    grid = torch.stack([columns / 4 - 1, rows / 2 - 1], 1).to(dtype)
    expected = F.pad(x, (2, 2, 2, 2))[0, :, rows + 2, columns + 2]
    grid[5::9, 1] = expected[:, 5::9] = math.nan
    actual = F.grid_sample(x, grid[None, None], "nearest", "zeros", True)
    assert_same(actual[0, :, 0], expected.numpy())


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32, torch.bool])
def test_mode_of_few_elements(dtype):
    x = torch.randint(4, (7, 300)).to(dtype)
    if dtype.is_floating_point:
        x[x == 3] = x[:, 0] = math.nan
    few, many = x[:, :100].mode(0), x.double().mode(0)
    assert_same(few.values.double(), many.values[:100].numpy())
    assert_same(few.indices, many.indices[:100].numpy())
