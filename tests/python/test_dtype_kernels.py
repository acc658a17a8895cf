"""The kernels for other dtypes than float32, at sizes that fill their vectors, against NumPy."""

import itertools

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn import functional as F

DTYPES = "bool uint8 int8 int16 int32 int64 float16 float32 float64".split()
pytestmark = pytest.mark.usefixtures("each_instruction_set")


def numbers(shape, dtype, low=0, high=100):
    return np.random.default_rng(shape).uniform(low, high, shape).astype(dtype)


def assert_same(actual, expected):
    np.testing.assert_array_equal(actual.numpy(), expected, strict=True)


@pytest.mark.parametrize("source", DTYPES)
def test_casts_from_any_layout(source):
    x = (numbers((37, 1100), "float32") * (numbers((37, 1100), "int8") > 9)).astype(source)
    views = [
        lambda x: x,
        lambda x: x.T,
        lambda x: x[:, ::3],
        lambda x: x[:, :2],
        lambda x: x[:, 5:6],
        lambda x: x[0, :1098].reshape(-1, 3).T,
    ]
    for target, view in itertools.product(DTYPES, views):
        values, expected = view(torch.from_numpy(x)), view(x).astype(target)
        dense = torch.empty(values.shape, dtype=getattr(torch, target))
        assert_same(dense.copy_(values), expected)
        assert_same(dense.new_empty(*dense.shape, 2)[..., 1].copy_(values), expected)
        assert_same(dense.copy_(values[:, :1]), np.broadcast_to(expected[:, :1], dense.shape))


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(2, 3, 45), (2, 45, 3), (1, 8, 9), (3, 17, 50), (2, 131, 290)])
def test_rearranging_copies(dtype, shape):
    x = numbers(shape, dtype)
    tensor = torch.from_numpy(x)
    assert_same(tensor.mT.contiguous(), x.swapaxes(1, 2))
    assert_same(tensor.flip(2), x[..., ::-1])
    assert_same(tensor.repeat(1, 2, 2), np.tile(x, (1, 2, 2)))
    for dim in range(4):
        assert_same(torch.stack([tensor, tensor + 1, tensor], dim), np.stack([x, x + 1, x], dim))
    for dim in range(3):
        parts = [x, x.take([], dim), x.take([0], dim).astype("uint8"), x]
        assert_same(torch.cat([torch.tensor(p) for p in parts], dim), np.concatenate(parts, dim))


def test_rows_of_every_short_length_are_copied_exactly():
    x = torch.from_numpy(numbers((3, 600), "uint8"))
    for length in range(1, 530):
        target = torch.zeros_like(x)
        target[:, 1 : length + 1] = x[:, :length]
        assert torch.equal(target, F.pad(x[:, :length].long(), (1, 599 - length)).byte())


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int32])
def test_narrow_integers_give_what_int64_would(dtype):
    info = torch.iinfo(dtype)
    a, b = torch.randint(info.min, info.max + 1, (2, 3, 1500))
    b[b == 0] = 1
    names = "add sub mul floor_divide remainder maximum bitwise_xor bitwise_right_shift lt eq gcd"
    for name, other in itertools.product(names.split(), [b, b[0], torch.tensor(7)]):
        actual = getattr(torch, name)(a.to(dtype), other.to(dtype))
        assert torch.equal(actual, getattr(torch, name)(a, other).to(actual.dtype)), name
    for number in (info.max + 2, info.min - 1, torch.tensor(info.max + 2)):
        assert torch.equal(a.to(dtype) < number, a < number)
    assert torch.equal(torch.where(a > b, a.to(dtype), 3), torch.where(a > b, a, 3).to(dtype))


@pytest.mark.parametrize("dtype", ["int64", "float32", "float64"])
@pytest.mark.parametrize("shape", [(5, 3), (70, 5), (33, 129), (40, 2100)])
def test_reductions(dtype, shape):
    x = np.floor(numbers(shape, "float64", -50, 50)).astype(dtype)
    specials = [-(2**63), 2**63 - 1] if dtype == "int64" else [-np.inf, np.nan]
    odd = x.copy()
    odd[0], odd[:, 0], odd[-2:, -1] = specials[0], specials[0], specials[1]
    names = ["sum", "amax", "amin", "argmax", "argmin"]
    for values, name, dim in itertools.product([x, -abs(x) - 1, odd], names, [(), (0,), (1,)]):
        actual = getattr(torch, name)(torch.from_numpy(values), *dim)
        assert_same(actual, np.asarray(getattr(np, name)(values, *dim)))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64"])
def test_unique_labels(dtype):
    x = (numbers((30, 40), "int64", -20, 20) * 3).astype(dtype)
    actual = torch.unique(torch.from_numpy(x), return_inverse=True, return_counts=True)
    values, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
    for ours, expected in zip(actual, [values, inverse.reshape(x.shape), counts], strict=True):
        assert_same(ours, expected)
    assert torch.tensor([2**63 - 1, -(2**63)]).unique().tolist() == [-(2**63), 2**63 - 1]


@pytest.mark.parametrize("sizes", [(1, 64, 70), (7, 9, 8), (50, 131, 33), (130, 800, 100)])
def test_bfloat16_products_sum_in_float32(sizes):
    m, k, n = sizes
    # Sums of such small integers are exact in float32, and so round once.
    a, b = (torch.randint(-8, 9, (3, *shape)).bfloat16() for shape in ((m, k), (k, n)))
    layouts = [lambda x: x, lambda x: x.mT.contiguous().mT, lambda x: F.pad(x, (1, 1))[..., 1:-1]]
    expected = (a.double() @ b.double()).bfloat16()
    for left, right in itertools.product(layouts, layouts):
        assert torch.equal(left(a) @ right(b), expected)
        assert torch.equal(left(a)[1] @ right(b)[1], expected[1])
    weight, bias = b[0].T.contiguous(), b[1, 0]
    for _ in range(4):  # Later calls find the weight packed.
        assert torch.equal(
            F.linear(a, weight, bias), (a.double() @ b[0].double() + bias).bfloat16()
        )
