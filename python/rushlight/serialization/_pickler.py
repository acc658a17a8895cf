"""Writes pickles that speak of PyTorch's modules, and refer to storages by key."""

import copyreg
import functools
import io
import pickle
import types
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import rushlight
from rushlight import _legacy, _utils, nn
from rushlight._names import pytorch_name
from rushlight.nn.modules._members import Members
from rushlight.serialization._allowed import StorageType, functions, operators
from rushlight.storage import TypedStorage, UntypedStorage

# PyTorch's modules expect these to exist; ours make them on demand.
_HOOK_TABLES = "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"
_PLAIN = {bool, dict, float, int, list, str, tuple}  # Most objects; they need no closer look.
_SHORT_CUTS: dict[type, Any] = {kind: pickle._Pickler.dispatch[kind] for kind in (dict, int, str)}


def pickle_with_storages(
    obj: object, protocol: int, legacy: bool
) -> tuple[bytes, dict[str, TypedStorage]]:
    """The pickle of `obj`, and the storages that it refers to."""
    file = io.BytesIO()
    pickler = _Pickler(file, protocol, legacy)
    pickler.dump(obj)
    return file.getvalue(), dict(pickler.storages.values())


def _global(module: str, name: str) -> bytes:
    return pickle.GLOBAL + f"{module}\n{name}\n".encode()


def _literals(*values: object) -> bytes:
    """The opcodes that push numbers, strings or tuples of them. They leave the memo alone."""
    opcodes = b""
    for value in values:
        pickler = pickle.Pickler(file := io.BytesIO(), 2)
        pickler.fast = True
        pickler.dump(value)
        opcodes += file.getvalue()[2:-1]
    return opcodes


def _storage_class(kind: StorageType) -> tuple[str, str]:
    if kind.dtype is None:
        return "torch.storage", "UntypedStorage"
    return "torch", f"{_legacy.PREFIXES[kind.dtype]}Storage"


@functools.lru_cache(1024)
def _around_key(
    dtype: rushlight.dtype, reference_end: tuple[Any, ...], *fields: object
) -> tuple[bytes, bytes]:
    """What `save` would make of `reduce_tensor`, before and after the key of the storage."""
    before = [
        _global("torch._utils", "_rebuild_tensor_v2"), pickle.MARK,
        pickle.MARK, _text("storage"), _global(*_storage_class(StorageType(dtype))),
    ]  # fmt: skip
    after = [
        _literals(*reference_end), pickle.TUPLE, pickle.BINPERSID, _literals(*fields),
        _global("collections", "OrderedDict"), pickle.EMPTY_TUPLE, pickle.REDUCE,
        pickle.TUPLE, pickle.REDUCE,
    ]  # fmt: skip
    return b"".join(before), b"".join(after)


def _text(ascii: str) -> bytes:
    return pickle.BINUNICODE + len(ascii).to_bytes(4, "little") + ascii.encode()


class _Pickler(pickle._Pickler):
    """The C pickler cannot write a name without importing its module."""

    memo: dict[int, Any]
    memoize: Callable[[object], None]
    write: Callable[[bytes], object]

    def __init__(self, file: io.BytesIO, protocol: int, legacy: bool) -> None:
        if 0 <= protocol < 2:
            raise ValueError(f"save: 'pickle_protocol' must be at least 2, not {protocol}")
        super().__init__(file, protocol)
        self.storages: dict[UntypedStorage, tuple[str, TypedStorage]] = {}
        self._suffix = (None,) if legacy else ()
        homes = {"torch": operators(), "torch.nn.functional": functions()}
        self._names = {id(f): (home, name) for home in homes for name, f in homes[home].items()}
        self._names[id(_utils._rebuild_from_type_v2)] = "torch._tensor", "_rebuild_from_type_v2"

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) in _PLAIN or not isinstance(obj, TypedStorage | UntypedStorage):
            return None
        kind = StorageType(getattr(obj, "dtype", None))
        key, reference_end = self._refer_to(obj.untyped(), kind.dtype or rushlight.uint8)
        return "storage", kind, key, *reference_end

    def _refer_to(
        self, storage: UntypedStorage, dtype: rushlight.dtype
    ) -> tuple[str, tuple[Any, ...]]:
        """Its key, and what follows that in a reference."""
        fresh = str(len(self.storages)), TypedStorage(storage, dtype)
        key, first = self.storages.setdefault(storage, fresh)
        count = storage._bytes.numel() // dtype.itemsize
        if first.dtype != dtype and count > 0:
            raise RuntimeError(
                f"save: tensors of {first.dtype} and {dtype} share a storage; clone() one"
            )
        return key, (str(storage._bytes.device), count, *self._suffix)

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, rushlight.Size):
            return rushlight.Size, (tuple(obj),)
        if not isinstance(obj, nn.Module):
            return NotImplemented
        reduced: Any = obj.__reduce_ex__(2)
        if reduced[0] is not vars(copyreg)["__newobj__"] or not isinstance(reduced[2], dict):
            return reduced
        state: dict[str, Any] = {name: OrderedDict() for name in _HOOK_TABLES} | reduced[2]
        state.pop("_may_have_hooks", None)
        return *reduced[:2], {k: dict(v) if type(v) is Members else v for k, v in state.items()}

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if (short_cut := _SHORT_CUTS.get(type(obj))) and id(obj) not in self.memo:
            short_cut(self, obj)
        elif type(obj) is rushlight.Tensor and not vars(obj) and id(obj) not in self.memo:
            self._save_tensor(obj)
        elif type(obj) in _PLAIN or (name := self._pytorch_global(obj)) is None:
            super().save(obj, save_persistent_id)  # type: ignore[misc]
        elif "." in name[1]:
            raise pickle.PicklingError(f"save: {'.'.join(name)} is not a module's own attribute")
        else:
            self.write(_global(*name))

    def _save_tensor(self, tensor: rushlight.Tensor) -> None:
        key, reference_end = self._refer_to(UntypedStorage._of(tensor), tensor.dtype)
        geometry = tensor.storage_offset(), tuple(tensor.shape), tensor.stride()
        before, after = _around_key(tensor.dtype, reference_end, *geometry, tensor.requires_grad)
        self.write(before + _text(key) + after)
        self.memoize(tensor)

    def _pytorch_global(self, obj: Any) -> tuple[str, str] | None:
        if isinstance(obj, StorageType):
            return _storage_class(obj)
        if isinstance(obj, rushlight.dtype | rushlight.memory_format | rushlight.layout):
            return "torch", str(obj).removeprefix("torch.")
        if id(obj) in self._names:
            return self._names[id(obj)]
        if isinstance(obj, type | types.FunctionType):
            module = pytorch_name(obj.__module__)
            return None if module == obj.__module__ else (module, obj.__qualname__)
        return None
