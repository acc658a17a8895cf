"""Gradients with float32 kernels of their own, against float64, on each instruction set."""

import pytest
from comparison import assert_close
from image_forms import in_form, random

import rushlight as torch
import rushlight.nn.functional as F

FUNCTIONS = {
    "softmax": lambda x, y: x.softmax(-1),
    "log_softmax": lambda x, y: x.log_softmax(-1),
    "glu": lambda x, y: F.glu(x),
    "softplus": lambda x, y: F.softplus(x, 2, 1),
    "logsigmoid": lambda x, y: F.logsigmoid(x),
    "hardsigmoid": lambda x, y: F.hardsigmoid(4 * x),
    "threshold": lambda x, y: F.threshold(x, 0.5, 3),
    "softshrink": lambda x, y: F.softshrink(x),
    "prelu": lambda x, y: F.prelu(x, y[0]),
    "mse": lambda x, y: F.mse_loss(x, y, reduction="sum"),
    "huber": lambda x, y: F.huber_loss(x, y, reduction="sum"),
    "bce": lambda x, y: F.binary_cross_entropy(x.sigmoid(), y, reduction="sum"),
    "bce_with_logits": lambda x, y: F.binary_cross_entropy_with_logits(x, y, reduction="sum"),
    "one_value_a_row": lambda x, y: x[:, :1] * y.t().contiguous().t() / y[0, 0].add(1),
    "gather_across_rows": lambda x, y: x.t().index_select(0, torch.arange(x.size(1)).flip(0)),
}


@pytest.mark.parametrize("shape", [(3, 2), (5, 38), (17, 2054)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_float32_matches_float64(name, shape, each_instruction_set):
    inputs = torch.randn(shape), torch.rand(shape)
    upstream = torch.randn_like(FUNCTIONS[name](*inputs))

    def results(dtype):
        x, y = (t.to(dtype, copy=True).requires_grad_() for t in inputs)
        output = FUNCTIONS[name](x, y)
        output.backward(upstream.to(dtype))
        return [t.double() for t in (output, x.grad, y.grad) if t is not None]

    for found, expected in zip(results(torch.float32), results(torch.float64), strict=True):
        assert (found - expected).abs().max() <= 2e-5 * (1 + expected.abs().max())


@pytest.mark.parametrize("name", ["softmax", "log_softmax"])
@pytest.mark.parametrize("shape", [(2, 21, 300), (1, 1100, 19), (3, 1, 2)])
def test_softmax_down_columns(each_instruction_set, name, shape):
    x, upstream = torch.randn(2, *shape)
    results = []
    for leaf in (x.clone().requires_grad_(), x.double().requires_grad_()):
        output = getattr(leaf, name)(1)
        results.append([output, *torch.autograd.grad(output, leaf, upstream.to(leaf.dtype))])
    for actual, expected in zip(*results, strict=True):
        assert_close(actual, expected)


@pytest.mark.parametrize(
    "shape", [(5, 37, 9, 11), (2, 16, 70, 41), (9, 130, 17), (1, 40, 3, 12, 13)]
)
@pytest.mark.parametrize("per_sample", [False, True])
def test_a_channel_factor_has_one_gradient_in_every_layout(shape, per_sample, each_instruction_set):
    values, upstream = random(*shape), random(*shape, seed=1)
    sizes = (*shape[1 - per_sample : 2], *[1] * (len(shape) - 2))
    axes = (*range(1 - per_sample), *range(2, len(shape)))

    def gradient(form, upstream_form):
        factor = torch.ones(sizes, requires_grad=True)
        images = in_form(values, form)[1].detach()
        weights = in_form(upstream, upstream_form)[1].detach()
        return torch.autograd.grad([images * factor, factor * images], factor, [weights] * 2)[0]

    planar = gradient("planar", "planar")
    assert_close(planar, 2 * (values * upstream).sum(axes).reshape(sizes), 2e-4)
    for forms in [("pending", "pending"), ("channels_last", "planar"), ("planar", "pending")]:
        assert torch.equal(gradient(*forms), planar)
