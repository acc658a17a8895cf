"""The allow-list: the names that a checkpoint may use, and what it may do with them."""

import argparse
import contextlib
import functools
import importlib
import re
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import rushlight
from rushlight import Tensor, _legacy, _utils, nn
from rushlight._names import our_name
from rushlight.serialization import _arrays
from rushlight.storage import TypedStorage

Allowed = Callable[..., Any] | tuple[Callable[..., Any], str]


class StorageType(NamedTuple):
    """What `torch.FloatStorage` and the like stand for. An untyped storage has no dtype."""

    dtype: rushlight.dtype | None


_OPERATORS = object()  # Stands for the class that holds the operators in PyTorch.
_TRANSFORMS = "rushlight.vision.transforms."
_added: dict[str, Allowed] = {}


def add_safe_globals(safe_globals: Iterable[Allowed]) -> None:
    """Lets checkpoints call these classes and functions with arguments of the file's choice.

    An item may also be a pair of the object and the dotted name under which it was saved.
    """
    _added.update({_saved_name(item): item for item in safe_globals})


def get_safe_globals() -> list[Allowed]:
    """What `add_safe_globals` has added."""
    return list(_added.values())


def clear_safe_globals() -> None:
    """Forgets what `add_safe_globals` has added."""
    _added.clear()


@contextlib.contextmanager
def safe_globals(safe_globals: Iterable[Allowed]) -> Iterator[None]:
    """`add_safe_globals`, for the length of a `with` block."""
    new = {_saved_name(item): item for item in safe_globals if _saved_name(item) not in _added}
    _added.update(new)
    try:
        yield
    finally:
        for name in new:
            _added.pop(name, None)


def _saved_name(item: Allowed) -> str:
    name = item[1] if isinstance(item, tuple) else f"{item.__module__}.{item.__qualname__}"
    return our_name(name)


def find_added(name: str) -> Any:
    item = _added.get(name)
    if item is None and name.startswith(_TRANSFORMS):  # Which module defines one is incidental.
        ending = name[name.rindex(".") :]
        namesakes = (
            x for key, x in _added.items() if key.startswith(_TRANSFORMS) and key.endswith(ending)
        )
        item = next(namesakes, None)
    return item[0] if isinstance(item, tuple) else item


def _encode(text: str, encoding: str) -> bytes:
    if type(encoding) is not str or encoding not in ("latin1", "latin-1"):
        raise ValueError("bytes must be written as Latin-1")
    return str.encode(text, "latin1")


def _from_contents(kind: Callable[..., Any]) -> Callable[..., Any]:
    """A constructor that takes no size, and no iterable that might be endless."""

    def build(*arguments: Any) -> Any:
        if kind is bytearray and arguments and isinstance(arguments[0], str):
            return bytearray(_encode(*arguments))
        if not all(type(argument) in (bytes, dict, list, tuple) for argument in arguments):
            raise ValueError(f"a {kind.__name__} must be made from its contents")
        if kind is OrderedDict and arguments and type(arguments[0]) is not dict:
            return OrderedDict(map(_from_contents(tuple), arguments[0]))
        return kind(*arguments)

    return build


def _typed(function: Callable[..., Any], *kinds: Any) -> Callable[..., Any]:
    """Checks the arguments first. Taken for a tuple, a broadcast tensor could be endless."""

    def build(*arguments: Any) -> Any:
        if len(arguments) > len(kinds) or not all(map(isinstance, arguments, kinds)):
            raise ValueError(f"{function.__name__} has arguments of the wrong kind")
        return function(*arguments)

    return build


_HOOKS = object  # PyTorch saves an empty table of them, which nobody reads.
_rebuild_tensor = _typed(
    _utils._rebuild_tensor_v2, TypedStorage, int, tuple, tuple, bool, _HOOKS, dict | None
)


def _rebuild_tensor_of_type(rebuild: Any, *arguments: Any) -> Any:
    if rebuild is not _rebuild_tensor:
        raise ValueError("a tensor with attributes is not a dense tensor")
    return _utils._rebuild_from_type_v2(rebuild, *arguments)


def _operator(holder: object, name: str) -> Any:
    if holder is not _OPERATORS or name not in operators():
        raise ValueError("getattr is allowed only for the operators of torch")
    return operators()[name]


def _layout(name: str) -> rushlight.layout:
    if name != "torch.strided":
        raise ValueError("only dense tensors are supported")
    return rushlight.strided


_CONTAINERS = {
    kind: _from_contents(kind)
    for kind in (bytes, bytearray, set, frozenset, Counter, OrderedDict, rushlight.Size)
}
_PLAIN_TYPES = bool, dict, float, int, list, str, tuple


def default_dict(factory: object = None, *contents: object) -> defaultdict[Any, Any] | None:
    """None unless the factory is a built-in type. Any other is code that a lookup would run."""
    kinds = [(kind, kind) for kind in (None, *_PLAIN_TYPES)] + list(_CONTAINERS.items())
    for kind, named in kinds:
        if factory is named and not contents:
            return defaultdict(kind)
    return None


# Each takes time and memory in proportion to its arguments, and has no other effect.
BUILDERS: dict[str, Callable[..., Any]] = {
    "_codecs.encode": _encode,
    "builtins.complex": complex,
    **{f"{kind.__module__}.{kind.__name__}": build for kind, build in _CONTAINERS.items()},
    "builtins.getattr": _typed(_operator, object, str),
    "rushlight._utils._rebuild_tensor": _rebuild_tensor,
    "rushlight._utils._rebuild_tensor_v2": _rebuild_tensor,
    "rushlight._utils._rebuild_parameter": _typed(_utils._rebuild_parameter, Tensor, bool, _HOOKS),
    "rushlight._utils._rebuild_parameter_with_state": _typed(
        _utils._rebuild_parameter_with_state, Tensor, bool, _HOOKS, dict
    ),
    "rushlight._tensor._rebuild_from_type_v2": _typed(
        _rebuild_tensor_of_type, object, type, tuple, dict | None
    ),
    "rushlight.nn.parameter.Parameter": nn.Parameter,
    "rushlight.device": rushlight.device,
    "rushlight.serialization._get_layout": _typed(_layout, str),
    **_arrays.BUILDERS,
}

# These may be named, but not called.
_VALUES: dict[str, object] = {
    "argparse.Namespace": argparse.Namespace,
    "collections.defaultdict": defaultdict,
    **{f"builtins.{kind.__name__}": kind for kind in _PLAIN_TYPES},
    "numpy.ndarray": _arrays.NDARRAY,
    "rushlight.Tensor": rushlight.Tensor,
    "rushlight._C._VariableFunctionsClass": _OPERATORS,
    "rushlight.storage.UntypedStorage": StorageType(None),
    **{
        f"rushlight{device}.{prefix}Storage": StorageType(dtype)
        for prefix, dtype in _legacy.DTYPES.items()
        for device in ("", ".cuda")
    },
    **{
        f"rushlight.{name}": value
        for name, value in vars(rushlight._C).items()
        if isinstance(value, rushlight.dtype | rushlight.memory_format | rushlight.layout)
    },
}
_LAYER_MODULES = re.compile(r"rushlight\.(nn|vision\.models|vision\.ops)(\.\w+)+")


def find_value(module: str, name: str, any_module_class: bool) -> Any:
    """The constant, tensor function or class of that name, or None."""
    if (value := _VALUES.get(f"{module}.{name}")) is not None:
        return value
    if module in ("rushlight.nn.functional", "rushlight._C._nn"):
        return functions().get(name)
    if module == "rushlight":
        return operators().get(name)
    if module == "rushlight.vision.tv_tensors" and name in ("Image", "Mask", "Video"):
        return getattr(importlib.import_module(module), name)
    if _LAYER_MODULES.fullmatch(module):
        with contextlib.suppress(ModuleNotFoundError):
            importlib.import_module(module)
    elif not any_module_class:
        return None
    value = sys.modules.get(module)
    for part in name.split("."):  # Through `vars`, so that no lazy attribute imports anything.
        value = getattr(value, "__dict__", {}).get(part)
    return value if isinstance(value, type) and issubclass(value, nn.Module) else None


@functools.cache
def functions() -> dict[str, Any]:
    """The functions of `nn.functional`, which layers keep as their activations."""
    members = vars(nn.functional).items()
    return {name: value for name, value in members if callable(value) and name[0].islower()}


@functools.cache
def operators() -> dict[str, Any]:
    """The operators that `rushlight` has as functions, which models keep likewise."""
    kind = type(rushlight.tanh)
    return {name: x for name, x in vars(rushlight).items() if type(x) is kind and name[0] != "_"}
