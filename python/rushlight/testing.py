"""Comparing tensors in tests."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import rushlight
from rushlight import Tensor

__all__ = ["assert_allclose", "assert_close"]

_TOLERANCES = {  # Relative and absolute. Other dtypes must be equal.
    rushlight.float16: (1e-3, 1e-5),
    rushlight.bfloat16: (1.6e-2, 1e-5),
    rushlight.float32: (1.3e-6, 1e-5),
    rushlight.float64: (1e-7, 1e-7),
}
_OLDER_TOLERANCES = {
    rushlight.float16: (1e-3, 1e-3),
    rushlight.float32: (1e-4, 1e-5),
    rushlight.float64: (1e-5, 1e-8),
}


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Raises AssertionError unless |actual - expected| <= atol + rtol * |expected| everywhere.

    They are tensors, arrays, numbers, or sequences and mappings of them. The default tolerances
    depend on the dtype.
    """
    if (rtol is None) != (atol is None):
        raise ValueError("assert_close: give both 'rtol' and 'atol', or neither")
    tolerances = None if rtol is None or atol is None else (rtol, atol)
    checks = {"shape": True, "layout": check_layout, "stride": check_stride, "device": check_device}
    try:
        for place, first, second in _leaves(actual, expected, ""):
            are_numbers = all(isinstance(x, int | float) for x in (first, second))
            if not are_numbers:
                _check_types(first, second, allow_subclasses)
            ours, theirs = (_as_tensor(x) for x in (first, second))
            _compare_attributes(ours, theirs, checks | {"dtype": check_dtype}, place)
            _compare_values(ours, theirs, tolerances, equal_nan, place)
    except AssertionError as error:
        raise AssertionError(msg(str(error)) if callable(msg) else msg or str(error)) from None


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The older `assert_close`, which is looser, and takes values of different types."""
    actual, expected = _as_tensor(actual), _as_tensor(expected)
    if rtol is None and atol is None:
        rtol, atol = max(_OLDER_TOLERANCES.get(x.dtype, (0, 0)) for x in (actual, expected))
    assert_close(
        actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg
    )


def _leaves(actual: Any, expected: Any, place: str) -> Iterator[tuple[str, Any, Any]]:
    keys: Any
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        if actual.keys() != expected.keys():
            raise AssertionError(f"The keys{place} differ: {actual.keys() ^ expected.keys()}")
        keys = actual
    elif all(isinstance(x, Sequence) and not isinstance(x, str) for x in (actual, expected)):
        if len(actual) != len(expected):
            raise AssertionError(f"The lengths{place} differ: {len(actual)} != {len(expected)}")
        keys = range(len(actual))
    else:
        if actual is not None or expected is not None:
            yield place, actual, expected
        return
    for key in keys:
        yield from _leaves(actual[key], expected[key], f"{place or ' of item '}[{key!r}]")


def _check_types(first: object, second: object, allow_subclasses: bool) -> None:
    related = isinstance(first, type(second)) or isinstance(second, type(first))
    if not related or (not allow_subclasses and type(first) is not type(second)):
        raise TypeError(f"assert_close: cannot compare {type(first)} with {type(second)}")


def _as_tensor(value: Any) -> Tensor:
    dtype = rushlight.float64 if isinstance(value, float) else None
    return value.detach() if isinstance(value, Tensor) else rushlight.tensor(value, dtype=dtype)


def _compare_attributes(
    actual: Tensor, expected: Tensor, checks: dict[str, bool], place: str
) -> None:
    for name in filter(checks.__getitem__, checks):
        ours, theirs = (
            x.stride() if name == "stride" else getattr(x, name) for x in (actual, expected)
        )
        if ours != theirs:
            raise AssertionError(
                f"The values for attribute '{name}'{place} do not match: {ours} != {theirs}."
            )


def _compare_values(
    actual: Tensor,
    expected: Tensor,
    tolerances: tuple[float, float] | None,
    equal_nan: bool,
    place: str,
) -> None:
    rtol, atol = tolerances or max(_TOLERANCES.get(x.dtype, (0, 0)) for x in (actual, expected))
    actual, expected = ((x.to_dense() if x.is_mkldnn else x).cpu() for x in (actual, expected))
    reference = expected.double().abs()
    error = (actual.double() - expected.double()).abs()
    if not (actual.is_floating_point() or expected.is_floating_point()):
        error = error.clamp(min=1)  # Doubles cannot tell large integers apart.
    close = (actual == expected) | (error.isfinite() & (error <= atol + rtol * reference))
    if equal_nan:
        close |= actual.isnan() & expected.isnan()
    if wrong := int((~close).sum()):
        lines = [f"Tensor-likes{place} are not close!", ""]
        lines.append(
            f"Mismatched elements: {wrong} / {close.numel()} ({wrong / close.numel():.1%})"
        )
        for kind, errors, limit in ("absolute", error, atol), ("relative", error / reference, rtol):
            errors = errors.masked_fill(close, 0)
            position = int(errors.argmax())
            worst = errors.flatten()[position].item()
            lines.append(
                f"Greatest {kind} difference: {worst} at index "
                f"{_unravel(position, errors.shape)} (up to {limit} allowed)"
            )
        raise AssertionError("\n".join(lines))


def _unravel(position: int, shape: Sequence[int]) -> tuple[int, ...]:
    if not shape:
        return ()
    return *_unravel(position // shape[-1], shape[:-1]), position % shape[-1]
