"""The memory behind tensors."""

from __future__ import annotations

import io
import mmap
import os
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from rushlight import _C, _raw
from rushlight._C import Tensor
from rushlight._creation import from_dlpack, frombuffer
from rushlight._files import FilePath

if TYPE_CHECKING:
    from rushlight._C import DeviceLike

__all__ = ["TypedStorage", "UntypedStorage"]

# A storage has one object at a time, so that pickle and deepcopy notice when tensors share it.
_objects: weakref.WeakValueDictionary[int, UntypedStorage] = weakref.WeakValueDictionary()


class _Elements:
    """What typed and untyped storages have in common."""

    def _elements(self) -> Tensor:
        raise NotImplementedError

    @property
    def device(self) -> _C.device:
        return self._elements().device

    def size(self) -> int:
        return len(self._elements())

    def element_size(self) -> int:
        return self._elements().element_size()

    def nbytes(self) -> int:
        return self.size() * self.element_size()

    def data_ptr(self) -> int:
        """The address of the first byte, which then stays fixed."""
        return self._elements().data_ptr()

    def is_shared(self) -> bool:
        return _C._shared_descriptor(self._elements()) >= 0

    def tolist(self) -> Any:
        return self._elements().tolist()

    def __len__(self) -> int:
        return self.size()

    def __getitem__(self, index: int) -> Any:
        return self._elements()[index].item()

    def __setitem__(self, index: int | slice, value: float) -> None:
        self._elements()[index] = value

    def __repr__(self) -> str:
        return f"[{type(self).__name__}(device={self.device}) of size {self.size()}]"


class UntypedStorage(_Elements):
    """A run of bytes that any number of tensors view. It is made from a size or from values."""

    _bytes: Tensor

    def __new__(
        cls, data: int | Sequence[int] = 0, *, device: DeviceLike | None = None
    ) -> UntypedStorage:
        if isinstance(data, int):
            return cls._of(_C.empty(data, dtype=_C.uint8, device=device))
        return cls._of(_raw.from_bytes(bytearray(data), _C.uint8, [len(data)]).to(device))

    @classmethod
    def _of(cls, tensor: Tensor) -> UntypedStorage:
        if tensor.is_mkldnn:
            raise NotImplementedError("an mkldnn tensor has no storage; use to_dense() first")
        fresh = object.__new__(cls)
        fresh._bytes = _C._storage_bytes(tensor)
        return _objects.setdefault(_C._storage_id(tensor), fresh)

    @classmethod
    def from_file(cls, filename: FilePath, shared: bool = False, nbytes: int = 0) -> UntypedStorage:
        """The first `nbytes` of a file, mapped. With `shared`, writes reach the file."""
        with open(filename, "r+b" if shared else "rb") as file:
            if nbytes == 0:
                return cls()
            access = mmap.ACCESS_WRITE if shared else mmap.ACCESS_COPY
            contents = mmap.mmap(file.fileno(), nbytes, access=access)
        return cls._of(frombuffer(contents, dtype=_C.uint8))

    def _elements(self) -> Tensor:
        return self._bytes

    def __getitem__(self, index: int | slice) -> Any:
        """A byte, or a storage that shares a range of the bytes."""
        if not isinstance(index, slice):
            return super().__getitem__(index)
        if index.step not in (None, 1):
            raise RuntimeError("a storage cannot be sliced with a step")
        part = self._bytes[index]
        return self._of(from_dlpack(part)) if len(part) else UntypedStorage(device=self.device)

    def _view(
        self,
        dtype: _C.dtype,
        offset: int = 0,
        shape: Sequence[int] | None = None,
        strides: Sequence[int] = (),
    ) -> Tensor:
        """A tensor over these bytes, by default a vector of them all. The bounds are checked."""
        spare = len(self._bytes) % dtype.itemsize
        elements = (self._bytes[:-spare] if spare else self._bytes).view(dtype)
        if shape is None:
            return elements[offset:].data
        return elements.as_strided(shape, strides, offset).data

    def untyped(self) -> UntypedStorage:
        return self

    def clone(self) -> UntypedStorage:
        return self._of(self._bytes.clone())

    def copy_(self, source: UntypedStorage) -> UntypedStorage:
        self._bytes.copy_(source._bytes.view(self.size()))
        return self

    def to(self, *, device: DeviceLike, non_blocking: bool = False) -> UntypedStorage:
        return self._of(self._bytes.to(device, None, non_blocking))

    def cpu(self) -> UntypedStorage:
        return self.to(device="cpu")

    def cuda(self, device: DeviceLike | None = None, non_blocking: bool = False) -> UntypedStorage:
        return self._of(self._bytes.cuda(device, non_blocking))

    def share_memory_(self) -> UntypedStorage:
        """Moves the bytes into memory that other processes can read and write."""
        if self._shared() is not self:
            raise RuntimeError("share_memory_: the storage cannot move, as its address is in use")
        return self

    def _shared(self) -> UntypedStorage:
        """This storage, moved to shared memory; or a shared copy, if its address is in use."""
        import rushlight.multiprocessing  # noqa: F401  It teaches processes to pass the memory on.

        if self.is_shared() or self.device.type != "cpu":
            return self
        descriptor = _C._create_memory_file()
        try:
            os.posix_fallocate(descriptor, 0, max(self.size(), 1))  # An error now, not a SIGBUS.
            mapped = _C._map_file(descriptor, self.size())
        except OSError:
            os.close(descriptor)
            raise
        mapped.copy_(self._bytes)
        return self if _C._relocate_storage(self._bytes, mapped) else self._of(mapped)

    def __deepcopy__(self, memo: dict[int, Any]) -> UntypedStorage:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild_storage, (_raw.to_bytes(self._bytes), self.device)


class TypedStorage(_Elements):
    """An `UntypedStorage` that is read as elements of one dtype."""

    def __init__(self, wrap_storage: UntypedStorage, dtype: _C.dtype) -> None:
        self._untyped_storage = wrap_storage
        self.dtype = dtype

    def _elements(self) -> Tensor:
        return self._untyped_storage._view(self.dtype)

    def size(self) -> int:
        return self._untyped_storage._bytes.numel() // self.dtype.itemsize

    def element_size(self) -> int:
        return self.dtype.itemsize

    def untyped(self) -> UntypedStorage:
        return self._untyped_storage


def _rebuild_storage(data: bytearray, device: _C.device) -> UntypedStorage:
    return UntypedStorage._of(_raw.from_bytes(data, _C.uint8, [len(data)]).to(device))


def _load_from_bytes(data: bytes) -> Any:
    """The function that PyTorch's plain pickles of tensors call."""
    from rushlight.serialization import load

    return load(io.BytesIO(data))
