"""The float64 functions that are not the C library's, against those or long doubles."""

import math

import numpy as np
import pytest

import rushlight as torch

EDGES = [0, 5e-324, 1e-310, 0.5, 1, 2, 3, 27.2, 40, 709.78, 709.79, 745.1, 745.2, 1023.5, 1074]
EDGES += [2.0**30, 2.0**53, 1e300, 1.7e308, np.inf, np.nan]
UNARY = """acos acosh asin asinh atan atanh cos cosh erf erfc exp exp2 expm1 log log10 log1p log2
    sigmoid sin sinh tan tanh"""
REFERENCES = {
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "pow": np.power,
    "atan2": np.arctan2,
}


def sweep(count):
    draw = np.random.default_rng(0)
    near_one = 1 + draw.choice([-1, 1], count) * 10 ** draw.uniform(-16, 0, count)
    turns = draw.integers(0, 10 ** draw.integers(1, 10, count)) * (np.pi / 2)
    ranges = [draw.uniform(0, high, count) for high in (1, 6, 30, 750)]
    powers = [10 ** draw.uniform(*span, count) for span in ((-20, 10), (-323, 308))]
    sizes = np.concatenate([EDGES, near_one, turns, *ranges, *powers])
    return np.concatenate([sizes, -sizes])


def check(name, *arrays, units):
    reference = REFERENCES.get(name) or getattr(np, name, None) or getattr(np, "arc" + name[1:])
    with np.errstate(all="ignore"):
        expected = reference(*(x.astype(np.longdouble) for x in arrays)).astype(float)
        actual = getattr(torch, name)(*map(torch.from_numpy, arrays)).numpy()
        is_finite = np.isfinite(expected)
        errors = np.abs(actual - expected)[is_finite] / np.spacing(np.abs(expected[is_finite]))
    np.testing.assert_array_equal(actual[~is_finite], expected[~is_finite])
    assert errors.max() <= units, [x[is_finite][errors.argmax()] for x in arrays]
    is_zero = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(expected[is_zero]))


@pytest.mark.parametrize("name", UNARY.split())
def test_errors_are_a_few_units_in_the_last_place(each_instruction_set, name):
    x = sweep(3000)
    # Further down, the exponential in the sigmoid's divisor overflows.
    check(name, x[~(x < -709)] if name == "sigmoid" else x, units=5 if name == "erfc" else 4)


@pytest.mark.parametrize(("name", "units"), [("pow", 1), ("atan2", 3), ("fmod", 0)])
def test_functions_of_two_numbers(each_instruction_set, name, units):
    x = sweep(10)
    check(name, *(grid.ravel() for grid in np.meshgrid(x, x)), units=units)


def test_nextafter(each_instruction_set):
    x, y = (grid.ravel() for grid in np.meshgrid(sweep(1), sweep(1)))
    with np.errstate(all="ignore"):
        expected = np.nextafter(x, y)
    np.testing.assert_array_equal(torch.tensor(x).nextafter(torch.tensor(y)).numpy(), expected)


def test_powers_are_accurate_up_to_overflow(each_instruction_set):
    draw = np.random.default_rng(0)
    x = np.concatenate([draw.uniform(0.5, 2, 20000), 10 ** draw.uniform(-300, 300, 5000)])
    check("pow", x, draw.uniform(-745, 709, len(x)) / np.log(x), units=1)


def test_results_that_a_double_holds_are_exact(each_instruction_set):
    def exactly(function, *columns):
        *inputs, expected = (torch.tensor(column, dtype=torch.float64) for column in columns)
        assert function(*inputs).tolist() == expected.tolist()

    pairs = [(b, e) for b in range(-40, 41) for e in range(54) if abs(b**e) < 2**53]
    exactly(torch.pow, *zip(*pairs, strict=True), [b**e for b, e in pairs])
    exactly(torch.log10, [float(10**e) for e in range(23)], range(23))
    twos = range(-1074, 1024)
    exactly(torch.log2, [2.0**e for e in twos], twos)
    exactly(torch.exp2, twos, [2.0**e for e in twos])
    exactly(torch.cos, [0, math.pi], [1, -1])
    exactly(torch.sin, [math.pi / 2, math.pi], [1, math.sin(math.pi)])
    exactly(torch.atan, [1, math.inf], [math.pi / 4, math.pi / 2])
    exactly(torch.exp, [0, 1], [1, math.e])
