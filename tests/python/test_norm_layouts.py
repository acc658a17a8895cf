"""A norm gives the same bits from planes as from channels-last pixels."""

import numpy as np
import pytest
from comparison import assert_close

import rushlight as torch
from rushlight.nn import functional as F

NORMS = {
    "batch": lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True),
    "running": lambda x, w, b: F.batch_norm(x, b.detach(), w.detach().abs(), w, b),
    "instance": lambda x, w, b: F.instance_norm(x, weight=w, bias=b),
    "group": lambda x, w, b: F.silu(F.group_norm(x, 1 + (len(w) % 2 == 0), w, b)),
}


def results(norm, arrays, dtype, layout):
    x, grad, weight, bias = (torch.tensor(array, dtype=dtype) for array in arrays)
    leaves = [t.requires_grad_() for t in (x.contiguous(memory_format=layout), weight, bias)]
    output = norm(*leaves)
    values = output.detach().numpy()
    grads = torch.autograd.grad(output, leaves, grad.contiguous(memory_format=layout))
    return [values, *(g.numpy() for g in grads)]


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(
    "shape", [(3, 3, 41, 53), (5, 16, 4, 4), (7, 38, 7, 9), (2, 65, 30, 31), (21, 34, 12, 13)]
)
def test_layouts_agree(instruction_set, norm, shape):
    draw = np.random.default_rng(shape).standard_normal
    arrays = [draw(shape) + 3, draw(shape), draw(shape[1]) + 4, draw(shape[1])]
    planar = results(NORMS[norm], arrays, torch.float32, torch.contiguous_format)
    pixels = results(NORMS[norm], arrays, torch.float32, torch.channels_last)
    exact = results(NORMS[norm], arrays, torch.float64, torch.contiguous_format)
    for a, b, expected in zip(planar, pixels, exact, strict=True):
        np.testing.assert_array_equal(a, b)
        np.testing.assert_allclose(a, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize("shares_with_numpy", [False, True])
def test_a_later_write_to_the_input_does_not_show(shares_with_numpy):
    x = torch.randn(2, 20, 9, 9)
    expected = F.group_norm(x.double(), 4).float().numpy()
    target = x.numpy() if shares_with_numpy else x
    output = F.group_norm(x, 4)
    target[...] = 0
    assert_close(output, expected)
