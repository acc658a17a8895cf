"""Reads pickles as data.

`pickle.Unpickler` with an allow-list is not enough: a few bytes make it allocate gigabytes, hash
for ever, overflow the stack or set attributes on classes. So `pickletools` describes the opcodes,
and they are carried out here, against a budget that grows with the bytes read.
"""

import argparse
import contextlib
import errno
import os
import pickle
import pickletools
import sys
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from typing import IO, Any

from rushlight import OutOfMemoryError, nn
from rushlight._names import lacking, our_name
from rushlight.nn.modules._tree import _REGISTRIES
from rushlight.serialization import _allowed, _arrays

_STEPS_PER_BYTE = 8
_FREE_STEPS = 1 << 20
_MAX_DEPTH = 100
_PYTHON_2_MODULES = {"__builtin__": "builtins", "copy_reg": "copyreg"}
_PYTHON_2_TYPES = {"builtins.long": "int", "builtins.unicode": "str"}
_OPCODES: dict[bytes, tuple[str, Any]] = {
    opcode.code.encode("latin1"): (opcode.name, opcode.arg and opcode.arg.reader)
    for opcode in pickletools.opcodes
}
_PUTS = {pickle.BINPUT: 1, pickle.LONG_BINPUT: 4}  # The bytes in the index.
_GETS = {pickle.BINGET: 1, pickle.LONG_BINGET: 4}
_COLLECTIONS = (tuple, list, dict, set, frozenset)
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_CONTAINERS: dict[str, type] = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
_LITERALS = set(
    "INT BININT BININT1 BININT2 LONG LONG1 LONG4 FLOAT BINFLOAT UNICODE BINUNICODE "
    "SHORT_BINUNICODE BINUNICODE8 BINBYTES SHORT_BINBYTES BINBYTES8 BYTEARRAY8".split()
)


class CheckpointError(pickle.UnpicklingError, RuntimeError):
    """A checkpoint is damaged, or holds something that is not allowed."""


@contextlib.contextmanager
def naming_errors(source: str) -> Iterator[None]:
    """Turns whatever a bad file causes into a `CheckpointError` that names it."""
    try:
        yield
    except CheckpointError as error:
        raise CheckpointError(f"cannot load {source}: {error}") from None
    except (MemoryError, OutOfMemoryError, Warning):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # That is a bad offset.
            raise
        cause = f"{type(error).__name__}: {str(error)[:500]}"
        raise CheckpointError(f"cannot load {source}: it is damaged ({cause})") from error


class _Bounded:
    """A file that never allocates more for a read than it still holds."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self.readline, self.tell = file, file.readline, file.tell
        self.start = file.tell()
        self._size = file.seek(0, os.SEEK_END) - self.start
        file.seek(self.start)

    def read(self, count: int) -> bytes:
        return self._file.read(min(count, self._size))


class Unpickler:
    def __init__(
        self, any_module_class: bool = False, encoding: str = "utf-8", errors: str = "strict"
    ) -> None:
        self._any_module_class = any_module_class
        self._decoding = encoding, errors
        self._added: dict[int, Any] = {}  # What the user has allowed, and the file has named.
        self._builders = {id(builder) for builder in _allowed.BUILDERS.values()}

    def load(self, file: IO[bytes], persistent_load: Callable[[Any], Any] | None = None) -> Any:
        """Reads one pickle, and leaves the file just after it."""
        self._stack: list[Any] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}
        self._steps = 0
        self._persistent_load = persistent_load
        self._file = _Bounded(file)
        self._globals: dict[bytes, Any] = {}
        stack, read = self._stack, file.read
        # The opcodes that make up most of a checkpoint are parsed here, for speed.
        while (code := read(1)) != pickle.STOP:
            if code == pickle.BININT1:
                stack.append(read(1)[0])
            elif code == pickle.MARK:
                self._marks.append(len(stack))
            elif code in _PUTS:
                self._memo[int.from_bytes(read(_PUTS[code]), "little")] = stack[-1]
            elif code in _GETS:
                stack.append(self._memo[int.from_bytes(read(_GETS[code]), "little")])
            elif code == pickle.GLOBAL:
                stack.append(self._find_again(file.readline() + file.readline()))
            elif code not in _OPCODES:
                raise ValueError(f"{code!r} is no opcode" if code else "its pickle has no end")
            else:
                opcode, parse = _OPCODES[code]
                argument = parse and parse(self._file)
                if opcode in _LITERALS:
                    stack.append(argument)
                elif opcode in _CONSTANTS:
                    stack.append(_CONSTANTS[opcode])
                else:
                    self._execute(opcode, argument)
        return stack.pop()

    def _find_again(self, lines: bytes) -> Any:
        if lines not in self._globals:
            module, name, _ = lines.decode().split("\n")
            self._globals[lines] = self._find(module, name)
        return self._globals[lines]

    def _execute(self, opcode: str, argument: Any) -> None:
        stack = self._stack
        match opcode:
            case "TUPLE":
                stack.append(tuple(self._marked()))
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                stack.append(tuple(self._take(int(opcode[-1]))))
            case "REDUCE":
                stack.append(self._call(*self._take(2)))
            case "NEWOBJ" | "NEWOBJ_EX":
                stack.append(self._create(*self._take(2 if opcode == "NEWOBJ" else 3)))
            case "BUILD":
                self._set_state(stack[-2], stack.pop())
            case "BINPERSID" if self._persistent_load is not None:
                stack.append(self._persistent_load(self._weighed(stack.pop())))
            case "PUT" | "MEMOIZE":
                self._memo[len(self._memo) if argument is None else argument] = stack[-1]
            case "GET":
                stack.append(self._memo[argument])
            case "STACK_GLOBAL":
                stack.append(self._find(*self._take(2)))
            case "SETITEM" | "SETITEMS" | "DICT":
                items = self._take(2) if opcode == "SETITEM" else self._marked()
                stack.extend([{}] if opcode == "DICT" else [])
                target = self._top(dict, OrderedDict, Counter, defaultdict)
                for key, value in zip(items[::2], items[1::2], strict=True):
                    target[self._weighed(key)] = value
            case "APPEND" | "APPENDS":
                items = self._take(1) if opcode == "APPEND" else self._marked()
                self._top(list).extend(items)
            case "ADDITEMS":
                items = self._weighed(self._marked())
                self._top(set).update(items)
            case "LIST":
                stack.append(self._marked())
            case "FROZENSET":
                stack.append(frozenset(self._weighed(self._marked())))
            case "STRING" | "BINSTRING" | "SHORT_BINSTRING":
                data = argument.encode("latin1")
                stack.append(data if self._decoding[0] == "bytes" else data.decode(*self._decoding))
            case "POP":
                stack.pop()
            case "POP_MARK":
                self._marked()
            case _ if opcode in _CONTAINERS:
                stack.append(_CONTAINERS[opcode]())
            case _ if opcode not in ("PROTO", "FRAME"):
                raise CheckpointError(f"it uses the pickle opcode {opcode}, which is not allowed")

    def _take(self, count: int) -> list[Any]:
        if not 0 <= count <= len(self._stack):
            raise ValueError("the pickle's stack is empty")
        start = len(self._stack) - count
        items, self._stack[start:] = self._stack[start:], ()
        return items

    def _marked(self) -> list[Any]:
        return self._take(len(self._stack) - self._marks.pop())

    def _top(self, *kinds: type) -> Any:
        target = self._stack[-1]
        if type(target) not in kinds and id(type(target)) not in self._added:
            raise CheckpointError(f"it adds items to a {type(target).__name__}")
        return target

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _FREE_STEPS and (
            self._steps - _FREE_STEPS > _STEPS_PER_BYTE * (self._file.tell() - self._file.start)
        ):
            raise CheckpointError("it describes far more data than it holds")

    def _weighed(self, value: Any, depth: int = 0) -> Any:
        """`value`, once the cost of hashing or copying it has been paid."""
        if isinstance(value, _COLLECTIONS):
            if depth > _MAX_DEPTH:
                raise CheckpointError("its keys or arguments are nested too deeply")
            self._spend(len(value))
            for item in value:
                if type(item) is not int or item.bit_length() > 64:
                    self._weighed(item, depth + 1)
        elif depth > 0 and isinstance(value, (str, bytes, bytearray)):
            self._spend(len(value) // 4)
        elif type(value) is int and value.bit_length() > 64:
            self._spend(value.bit_length())
        return value

    def _find(self, saved_module: str, name: str) -> Any:
        if type(saved_module) is not str or type(name) is not str:
            raise ValueError("a global's name is not a string")
        module = our_name(_PYTHON_2_MODULES.get(saved_module, saved_module))
        name = _PYTHON_2_TYPES.get(f"{module}.{name}", name)
        full_name = f"{module}.{name}"
        if (found := _allowed.BUILDERS.get(full_name)) is not None:
            return found
        if full_name != "numpy.ndarray" and (found := _allowed.find_added(full_name)) is not None:
            return self._added.setdefault(id(found), found)
        if (found := _allowed.find_value(module, name, self._any_module_class)) is not None:
            return found
        raise CheckpointError(_refusal(module, name))

    def _call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        if type(arguments) is not tuple:
            raise ValueError("a call's arguments are not a tuple")
        if id(function) in self._builders:
            return function(*self._weighed(arguments))
        if function is defaultdict and (made := _allowed.default_dict(*arguments)) is not None:
            return made
        if id(function) in self._added:
            return function(*arguments)
        if function is defaultdict:
            raise CheckpointError("the factory of a defaultdict must be a built-in type")
        raise CheckpointError(f"it calls {_describe(function)}, which is not allowed")

    def _create(self, kind: Any, arguments: tuple[Any, ...], keywords: Any = None) -> Any:
        if isinstance(kind, type) and id(kind) in self._added:
            return kind.__new__(kind, *arguments, **(keywords or {}))
        if kind is argparse.Namespace or (isinstance(kind, type) and issubclass(kind, nn.Module)):
            return object.__new__(kind)
        raise CheckpointError(f"it creates {_describe(kind)}, which is not allowed")

    def _set_state(self, target: Any, state: Any) -> None:
        if id(type(target)) in self._added:
            _set_trusted_state(target, state)
        elif _arrays.has_state(target) and type(state) is tuple:
            _arrays.set_state(target, self._weighed(state))
        elif isinstance(target, nn.Module | argparse.Namespace | OrderedDict):
            self._set_attributes(target, state)
        else:
            raise CheckpointError(f"it sets the state of {_describe(target)}, which is not allowed")

    def _set_attributes(self, target: Any, state: Any) -> None:
        if not isinstance(state, dict):
            raise CheckpointError(f"the state of {_describe(target)} is not a dict of attributes")
        self._spend(8 * len(state))
        for name in state:
            if callable(getattr(type(target), name, None)):
                raise CheckpointError(f"it replaces the method {name!r} of {_describe(target)}")
        if not isinstance(target, nn.Module):
            vars(target).update(state)
            return
        for registry in _REGISTRIES:
            if not isinstance(state.get(registry), dict) or state[registry].keys() & _REGISTRIES:
                raise ValueError(f"a module lacks proper {registry}")
            self._spend(8 * len(state[registry]))
        # Our own layers may complete their state, but no method of a user's class is run.
        mro: tuple[Any, ...] = type(target).__mro__
        ours = next(base for base in mro if base.__module__.startswith("rushlight."))
        ours.__setstate__(
            target, {k: v for k, v in state.items() if not _is_empty_hook_table(k, v)}
        )


def _is_empty_hook_table(name: str, value: object) -> bool:
    """Such tables are made on demand, and a module without them is called faster."""
    return "hooks" in name and hasattr(nn.Module, name) and type(value) is OrderedDict and not value


def _set_trusted_state(target: Any, state: Any) -> None:
    if hasattr(type(target), "__setstate__"):
        type(target).__setstate__(target, state)
        return
    attributes, slots = state if isinstance(state, tuple) else (state, {})
    if attributes:
        vars(target).update(attributes)
    for name, value in slots.items():
        object.__setattr__(target, name, value)


def _describe(value: object) -> str:
    return value.__name__ if isinstance(value, type) else f"a {type(value).__name__}"


def _refusal(module: str, name: str) -> str:
    full_name = f"{module}.{name}"[:200]
    is_ours = module.partition(".")[0] == "rushlight"
    if is_ours and name not in getattr(sys.modules.get(module), "__dict__", [name]):
        return lacking(full_name)
    advice = f"rushlight.serialization.add_safe_globals([{full_name.removeprefix('__main__.')}])"
    if _allowed.find_value(module, name, any_module_class=True):
        advice += ", or pass weights_only=False"
    return f"{full_name} is not allowed in a checkpoint. If you trust the file, first call {advice}"
