"""Python's functions of numbers, in forms that leave a traced size dynamic."""

import math
from typing import Any

from rushlight import _C


def sym_int(a: Any) -> Any:
    """As `int`."""
    return math.trunc(a) if isinstance(a, int | float) else int(a)


def sym_float(a: Any) -> Any:
    """As `float`."""
    return a * 1.0 if isinstance(a, int | float) else float(a)


def sym_max(a: Any, b: Any) -> Any:
    """As `max`, but a float if either is one."""
    return _extreme("seq.max", max, a, b)


def sym_min(a: Any, b: Any) -> Any:
    """As `min`, but a float if either is one."""
    return _extreme("seq.min", min, a, b)


def _extreme(builtin: str, choose: Any, a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        a, b = sym_float(a), sym_float(b)
    if isinstance(a, int | float) and isinstance(b, int | float) and (tracer := _C._tracer()):
        return tracer.divert("choose", builtin, choose, a, b)
    return choose(a, b)
