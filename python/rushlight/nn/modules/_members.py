"""The dictionaries in which a module keeps its parameters, buffers and children."""

import weakref
from typing import Any, Self, TypeVar

T = TypeVar("T")


class Members(dict[str, T]):
    """A dict that mirrors its items in the `__dict__` of each module that owns it.

    `self.weight` is then an ordinary attribute read instead of a failed one followed by a call of
    `__getattr__`, and it stays right when code writes to `_parameters` directly. Shallow copies of
    a module share one dict. Owners are held weakly, so that a dropped network frees its memory
    without waiting for the cycle collector.
    """

    __slots__ = ("_references",)

    def __init__(self, items: Any = ()) -> None:
        super().__init__(items)
        self._references: list[weakref.ref[object]] = []

    def attach(self, owner: object) -> None:
        for reference in self._references:
            if reference() is owner:
                return
        self._references = [*map(weakref.ref, self._owners()), weakref.ref(owner)]
        for name, value in self.items():
            _mirror(owner, name, value)

    def detach(self, owner: object) -> None:
        self._references = [other for other in self._references if other() is not owner]
        for name in self:
            vars(owner).pop(name, None)

    def _owners(self) -> list[object]:
        return [owner for reference in self._references if (owner := reference()) is not None]

    def __setitem__(self, name: str, value: T) -> None:
        super().__setitem__(name, value)
        for owner in self._owners():
            _mirror(owner, name, value)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        for owner in self._owners():
            vars(owner).pop(name, None)

    # dict's own versions of these bypass the two methods above.

    def update(self, *args: Any, **kwargs: Any) -> None:
        for name, value in dict(*args, **kwargs).items():
            self[name] = value

    def __ior__(self, items: Any) -> Self:  # type: ignore[override,misc]
        self.update(items)
        return self

    def setdefault(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self[name] = default
        return self[name]

    def pop(self, name: str, *default: Any) -> Any:
        if default and name not in self:
            return default[0]
        value = self[name]
        del self[name]
        return value

    def popitem(self) -> tuple[str, T]:
        if not self:
            raise KeyError("popitem(): dictionary is empty")
        name = next(reversed(self))
        return name, self.pop(name)

    def clear(self) -> None:
        for name in list(self):
            del self[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


def _mirror(owner: object, name: str, value: object) -> None:
    if not hasattr(type(owner), name):  # A member never hides a method or a class attribute.
        vars(owner)[name] = value
