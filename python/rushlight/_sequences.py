"""Vectors given by a formula: windows for signals, and the older `range`.

The `options` are those of any factory.
"""

import math
from collections.abc import Sequence
from typing import Any

from rushlight import _C
from rushlight._C import Tensor

__all__ = ["bartlett_window", "blackman_window", "hamming_window", "hann_window"]


def range(start: float, end: float, step: float = 1, **options: Any) -> Tensor:
    """As `arange`, but with `end` itself, and of the default dtype."""
    if step == 0 or (end - start) / step < 0:
        raise RuntimeError(f"range: steps of {step} do not lead from {start} to {end}")
    count = int((end - start) / step) + 1
    return _made(start + step * _C.arange(count, dtype=_C.float64), options)


def _made(values: Tensor, options: dict[str, Any]) -> Tensor:
    result = _C.empty(len(values), **options)
    result.detach().copy_(values)
    return result


def _window(values: Tensor, options: dict[str, Any]) -> Tensor:
    if not (window := _made(values, options)).is_floating_point():
        raise RuntimeError(f"a window's 'dtype' must be floating-point, not {window.dtype}")
    return window


def _phases(length: int, periodic: bool) -> Tensor:
    """From 0 to 1 over a symmetric window. A periodic one is a longer one without its end."""
    if length < 0:
        raise RuntimeError(f"'window_length' cannot be {length}")
    if length == 1:
        return _C.full((1,), 0.5, dtype=_C.float64)
    return _C.arange(length, dtype=_C.float64) / (length if periodic else length - 1)


def _cosines(length: int, periodic: bool, weights: Sequence[float], options: Any) -> Tensor:
    angles = 2 * math.pi * _phases(length, periodic)
    terms = [weight * (order * angles).cos() for order, weight in enumerate(weights)]
    return _window(_C.stack(terms).sum(0) if length != 1 else _C.ones(1), options)


def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A raised cosine."""
    return _cosines(window_length, periodic, (0.5, -0.5), options)


def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Tensor:
    """alpha - beta * cos."""
    return _cosines(window_length, periodic, (alpha, -beta), options)


def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A sum of three cosines."""
    return _cosines(window_length, periodic, (0.42, -0.5, 0.08), options)


def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A triangle."""
    return _window(1 - (2 * _phases(window_length, periodic) - 1).abs(), options)
