"""Programs know classes by name alone. This finds the classes for the names.

Programs have no objects, so two kinds are held as named tuples. An enum's member is
`enum.Color(_text, name, value)`. An instance of a plain class is `class.Pair(a_cell, b_cell)`,
where each attribute is in a list of one, so that it can be set.
"""

import builtins
import collections
import enum
import functools
import itertools
import re
import types
import weakref
from collections.abc import Sequence
from typing import Any

from rushlight import return_types

_OPERATOR_RESULTS, _ENUM, _CLASS = "torch.return_types.", "enum.", "class."
_OF_ANY_NAMED_TUPLE = set(dir(collections.namedtuple("Empty", "")))
CELL = "_cell"

# Only classes that this process has compiled or passed in: a file's names import nothing.
_known: weakref.WeakValueDictionary[str, type] = weakref.WeakValueDictionary()
_names: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


class Error(Exception):
    """What a program raises when no class of its exception is known."""


def remember(cls: type) -> str:
    """Registers a class, and gives its name in programs."""
    if cls.__module__ == return_types.__name__:
        return _OPERATOR_RESULTS + cls.__name__
    name = re.sub(r"\W", "_", cls.__name__)
    if not issubclass(cls, tuple | BaseException):
        name = (_ENUM if issubclass(cls, enum.Enum) else _CLASS) + name
    if name.startswith((_ENUM, _CLASS)) or _is_tuple_with_methods(cls):
        # The compiler finds methods by this name, so two classes cannot share it.
        names = itertools.chain([name], (f"{name}#{number}" for number in itertools.count(2)))
        name = _names.setdefault(cls, next(one for one in names if one not in _known))
    if getattr(builtins, name, None) is not cls:
        _known[name] = cls
    return name


def _is_tuple_with_methods(cls: type) -> bool:
    return issubclass(cls, tuple) and any(
        isinstance(member, property | types.FunctionType | classmethod | staticmethod)
        for base in cls.__mro__
        for name, member in vars(base).items()
        if name not in _OF_ANY_NAMED_TUPLE
    )


def find(name: str) -> type | None:
    """The class that `remember` gave this name."""
    return _known.get(name)


def _unnumbered(name: str) -> str:
    """A file's names were numbered in another process."""
    return name.partition("#")[0]


def items_of(value: Any, name: str, fields: Sequence[str]) -> tuple[Any, ...] | None:
    """The tuple for an enum's member or an instance. None unless its class has this name."""
    is_held = name.startswith((_ENUM, _CLASS))
    if not is_held or _unnumbered(remember(type(value))) != _unnumbered(name):
        return None
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}", value.name, value.value
    return tuple([getattr(value, field.removesuffix(CELL))] for field in fields)


def named_tuple(name: str, fields: tuple[str, ...], items: Sequence[Any]) -> Any:
    """An instance of the class of this name, or of a new one if that has other fields."""
    cls: Any = _known.get(name) or _known.get(_unnumbered(name))
    short = name.rpartition(".")[2]
    if cls and name.startswith(_ENUM) and fields == ("_text", "name", "value"):
        if items[1] in cls.__members__:
            return cls[items[1]]
    elif cls and name.startswith(_CLASS) and all(type(one) is list and one for one in items):
        instance = object.__new__(cls)
        for field, cell in zip(fields, items, strict=True):
            object.__setattr__(instance, field.removesuffix(CELL), cell[0])
        return instance
    elif name.startswith(_OPERATOR_RESULTS) and not short.startswith("_"):
        cls = return_types._declare(short, fields)
    if getattr(cls, "_fields", None) != fields:
        cls = _stand_in(name, fields)
    return tuple.__new__(cls, items)


@functools.lru_cache(maxsize=1024)
def _stand_in(name: str, fields: tuple[str, ...]) -> Any:
    make: Any = collections.namedtuple  # Type checkers allow it only with literal names.
    return make(_unnumbered(name).rpartition(".")[2], fields, rename=True)


def exception(classes: str, message: str) -> BaseException:
    """An exception of the first of these classes that is known."""
    for name in classes.split():
        cls = _known.get(name) or getattr(builtins, name, None)
        if isinstance(cls, type) and issubclass(cls, Exception):
            return cls.__new__(cls, message)  # Its `__init__` may want other arguments.
    return Error(f"{classes}: {message}")
