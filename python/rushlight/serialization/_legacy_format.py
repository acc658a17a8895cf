"""PyTorch's format before 1.6.

It is five pickles (a magic number, a version, the machine's details, the object, and the keys of
its storages), and then each storage as a 64-bit count and its elements.
"""

import pickle
from typing import IO, Any

import rushlight
from rushlight.serialization._pickler import pickle_with_storages
from rushlight.serialization._storages import StorageReader, fill_storage, write_storage
from rushlight.serialization._unpickler import CheckpointError, Unpickler
from rushlight.storage import TypedStorage, UntypedStorage

_MAGIC = 0x1950A86A20F9469CFC6C
_VERSION = 1001
_MACHINE = {
    "protocol_version": _VERSION,
    "little_endian": True,
    "type_sizes": {"short": 2, "int": 4, "long": 4},
}
_COUNT_BYTES = 8


def write(obj: object, file: IO[bytes], protocol: int) -> None:
    pickled, storages = pickle_with_storages(obj, protocol, legacy=True)
    for item in (_MAGIC, _VERSION, _MACHINE):
        pickle.dump(item, file, protocol)
    file.write(pickled)
    pickle.dump(list(storages), file, protocol)
    for storage in storages.values():
        file.write(storage.size().to_bytes(_COUNT_BYTES, "little"))
        write_storage(storage, file)
    file.flush()


def read(file: IO[bytes], size: int, unpickler: Unpickler, storages: StorageReader) -> Any:
    _check_start(file)
    if unpickler.load(file) != _MAGIC:
        raise CheckpointError("it is a plain pickle, not a checkpoint")
    if unpickler.load(file) != _VERSION:
        raise CheckpointError("its format has an unknown version")
    unpickler.load(file)  # The storages are little-endian whatever the machine was.

    def make_storage(key: str, dtype: rushlight.dtype, count: int) -> TypedStorage:
        nonlocal size
        if (size := size - count) < 0:
            raise ValueError("its storages are larger than the file")
        return TypedStorage(UntypedStorage(count), dtype)

    def resolve(reference: tuple[Any, ...]) -> Any:
        match reference:
            case ("module", kind, *_):  # The rest is the source code that the class had.
                return kind
            case (*storage, None):
                return storages.resolve(tuple(storage), make_storage)
        raise CheckpointError("it has views of storages, which PyTorch dropped in version 0.4")

    result = unpickler.load(file, resolve)
    keys = unpickler.load(file)
    are_keys = type(keys) is list and all(type(key) is str for key in keys)
    if not are_keys or sorted(keys) != sorted(storages.by_key):
        raise ValueError("its list of storages does not match the tensors")
    for key in keys:
        storage = storages.by_key[key]
        if int.from_bytes(file.read(_COUNT_BYTES), "little") != storage.size():
            raise ValueError(f"storage {key!r} has the wrong size")
        fill_storage(storage, file)
    return result


def _check_start(file: IO[bytes]) -> None:
    """Says what the file is instead, if it is one of those that are mistaken for checkpoints."""
    position, start = file.tell(), file.read(512)
    file.seek(position)
    if start[8:10] == b'{"':
        raise CheckpointError("it is a safetensors file; use rushlight.safetensors.load_file")
    if start.startswith(b"version https://git-lfs"):
        raise CheckpointError("it is a Git LFS pointer; fetch the file with `git lfs pull`")
    if start[257:262] == b"ustar":
        raise CheckpointError("it is a tar archive, the format of PyTorch 0.1; save it again there")
    if not start.startswith(pickle.PROTO):
        raise CheckpointError("it is not a checkpoint" if start else "it is empty")
