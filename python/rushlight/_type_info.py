"""The limits of each dtype."""

import math

from rushlight import _C

__all__ = ["finfo", "iinfo"]

# Bits in the exponent and in the fraction.
_FLOAT_FORMATS = {
    _C.float16: (5, 10),
    _C.bfloat16: (8, 7),
    _C.float32: (8, 23),
    _C.float64: (11, 52),
}


class _Limits:
    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v}' for k, v in vars(self).items())})"


class finfo(_Limits):
    """The limits of a floating-point dtype; by default, of the default one."""

    def __init__(self, type: _C.dtype | None = None) -> None:
        dtype = type or _C.get_default_dtype()
        if dtype not in _FLOAT_FORMATS:
            raise TypeError(f"finfo needs a floating-point dtype, not {dtype}; use iinfo")
        exponent, fraction = _FLOAT_FORMATS[dtype]
        bias = 2 ** (exponent - 1) - 1
        self.dtype = str(dtype).removeprefix("torch.")
        self.bits = 8 * dtype.itemsize
        self.eps = math.ldexp(1, -fraction)
        self.max = math.ldexp(2 - self.eps, bias)
        self.min = -self.max
        self.tiny = self.smallest_normal = math.ldexp(1, 1 - bias)
        self.resolution = 10.0 ** -int(fraction * math.log10(2))


class iinfo(_Limits):
    """The limits of an integer dtype."""

    def __init__(self, type: _C.dtype) -> None:
        if type.is_floating_point or type is _C.bool:
            raise TypeError(f"iinfo needs an integer dtype, not {type}")
        self.dtype = str(type).removeprefix("torch.")
        self.bits = 8 * type.itemsize
        self.min = -(1 << self.bits - 1) if type.is_signed else 0
        self.max = self.min + (1 << self.bits) - 1
