"""The float32 kernels of `pdist` and `cdist`, against the operators that serve float64."""

import numpy as np
import pytest
from comparison import assert_close

import rushlight as torch
from rushlight.nn import functional as F


def distances_and_gradient(points):
    distances = F.pdist(points.requires_grad_())
    return distances.detach().numpy(), torch.autograd.grad(distances.sum(), points)[0].numpy()


def test_far_from_the_origin_and_with_equal_rows():
    points = torch.randn(61, 300) + 100
    points[47] = points[60] = points[3]
    distances, gradient = distances_and_gradient(points.clone())
    expected, expected_gradient = distances_and_gradient(points.double())
    assert (expected == 0).sum() == 3
    np.testing.assert_allclose(distances, expected, rtol=1e-6)
    np.testing.assert_allclose(gradient, expected_gradient, atol=1e-5)


def test_an_infinite_point_is_infinitely_far():
    points = torch.randn(30, 4)
    points[0, 1] = np.inf
    assert F.pdist(points).isinf().tolist() == [True] * 29 + [False] * (29 * 14)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (7, 70, 4), (67, 5, 131)])
@pytest.mark.parametrize("name", ["cdist", "pdist"])
def test_values_and_two_derivatives(each_instruction_set, name, sizes, p):
    rows, others, width = sizes
    points = [torch.randn(2, 1, rows, width), torch.randn(3, width, others).mT]

    def results(dtype):
        a, b = (x.to(dtype).detach().requires_grad_() for x in points)
        if name == "pdist":
            distances, leaves = F.pdist(a[1, 0], p), [a]
        else:
            distances, leaves = torch.cdist(a, b, p, "donot_use_mm_for_euclid_dist"), [a, b]
        loss = distances.log1p().sum()
        slopes = torch.autograd.grad(loss, leaves, retain_graph=True)
        recorded = torch.autograd.grad(loss, leaves, create_graph=True)
        curvatures = torch.autograd.grad(recorded[0].square().sum(), leaves)
        return distances, *slopes, *recorded, *curvatures

    for actual, expected in zip(results(torch.float32), results(torch.float64), strict=True):
        assert_close(actual, expected, 1e-4)
