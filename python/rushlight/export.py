"""The names for dynamic axes that `onnx.export` takes in `dynamic_shapes`."""

from __future__ import annotations

from typing import ClassVar

from rushlight._names import lazy_attributes

__all__ = ["Dim", "dims"]

__getattr__ = lazy_attributes(__name__)


class Dim:
    """An axis whose size is free. Axes of one name have one size.

    `min` and `max` promise a range of sizes. An export relies on none, so it also serves others.
    `AUTO` and `DYNAMIC` stand for a free axis without a name, and `STATIC` for a fixed one.
    """

    AUTO: ClassVar[Dim]
    DYNAMIC: ClassVar[Dim]
    STATIC: ClassVar[Dim]

    def __init__(self, name: str, *, min: int | None = None, max: int | None = None) -> None:
        if min is not None and max is not None and min >= max:
            raise ValueError(f"Dim: '{name}' needs 'min' below 'max', but has {min} and {max}")
        self.__name__, self.min, self.max = name, min, max

    def __repr__(self) -> str:
        return self.__name__

    def __add__(self, offset: int) -> Dim:
        return Dim(f"{self} + {offset:d}")

    def __sub__(self, offset: int) -> Dim:
        return Dim(f"{self} - {offset:d}")

    def __mul__(self, factor: int) -> Dim:
        return Dim(f"{factor:d}*{self}" if self.__name__.isidentifier() else f"{factor:d}*({self})")

    __radd__, __rmul__ = __add__, __mul__


Dim.AUTO, Dim.DYNAMIC, Dim.STATIC = Dim("Dim.AUTO"), Dim("Dim.DYNAMIC"), Dim("Dim.STATIC")


def dims(*names: str, min: int | None = None, max: int | None = None) -> tuple[Dim, ...]:
    """A `Dim` for each name."""
    return tuple(Dim(name, min=min, max=max) for name in names)
