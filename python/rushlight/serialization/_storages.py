"""Moving storages between a checkpoint and their devices, a piece at a time."""

import warnings
from collections.abc import Callable, Mapping
from typing import IO, Any

import rushlight
from rushlight import _C
from rushlight._raw import read_into
from rushlight.serialization._allowed import StorageType
from rushlight.storage import TypedStorage, UntypedStorage

MapLocation = (
    Callable[[UntypedStorage, str], Any] | rushlight.device | str | Mapping[str, Any] | None
)

_PIECE_BYTES = 1 << 18  # Small enough to stay in the cache between its checksum and its copy.


def write_storage(storage: TypedStorage, file: IO[bytes]) -> int:
    """Returns the CRC-32 of what it wrote, even if another process is changing the storage."""
    data, crc = _C._bytes_to_read(storage.untyped()._bytes.cpu())[: storage.nbytes()], 0
    for start in range(0, len(data), _PIECE_BYTES):
        piece = bytes(data[start : start + _PIECE_BYTES])
        crc = _C._crc32(memoryview(piece), crc)
        file.write(piece)
    return crc


def fill_storage(storage: TypedStorage, file: IO[bytes]) -> int:
    """Returns the CRC-32 of what it read."""
    target = storage.untyped()._bytes
    staged = target if target.is_cpu else rushlight.empty_like(target, device="cpu")
    data, crc = _C._bytes_to_fill(staged), 0
    for start in range(0, len(data), _PIECE_BYTES):
        read_into(file, data[start : start + _PIECE_BYTES])
        crc = _C._crc32(data[start : start + _PIECE_BYTES], crc)
    data.release()
    if storage.dtype == rushlight.bool:  # Kernels rely on a bool being exactly 0 or 1.
        staged = staged != 0
    if staged is not target:
        target.copy_(staged)
    return crc


class StorageReader:
    """Resolves a pickle's references to storages, making each storage once."""

    def __init__(self, map_location: MapLocation) -> None:
        if not (
            map_location is None or callable(map_location) or isinstance(map_location, Mapping)
        ):
            map_location = rushlight.empty(0, device=map_location).device  # Fails if it is absent.
        self._map_location = map_location
        self._missing_devices: set[str] = set()
        self.by_key: dict[str, TypedStorage] = {}

    def resolve(
        self, reference: tuple[Any, ...], make: Callable[[str, rushlight.dtype, int], TypedStorage]
    ) -> TypedStorage | UntypedStorage:
        """`make(key, dtype, bytes)` gives a storage on the CPU, once it has checked the size."""
        match reference:
            case ("storage", StorageType(dtype), str(key), str(location), int(count)) if count >= 0:
                pass
            case _:
                raise ValueError("a reference to a storage is malformed")
        element = dtype or rushlight.uint8
        size = count * element.itemsize
        if (first := self.by_key.get(key)) is None:
            on_cpu = make(key, element, size).untyped()
            first = self.by_key[key] = TypedStorage(self._place(on_cpu, location), element)
        storage = first.untyped()
        if storage.size() != size or (count > 0 and first.dtype != element):
            raise ValueError(f"the references to storage {key!r} disagree")
        return storage if dtype is None else TypedStorage(storage, dtype)

    def _place(self, storage: UntypedStorage, location: str) -> UntypedStorage:
        target = self._map_location
        if isinstance(target, rushlight.device):
            return storage.to(device=target)
        if isinstance(target, Mapping) and location in target:
            return storage.to(device=target[location])
        if callable(target) and (placed := target(storage, location)) is not None:
            return placed.untyped()  # type: ignore[no-any-return]
        if location == "cpu":
            return storage
        kind, _, index = location.partition(":")
        if kind == "cuda" and int(index or 0) < rushlight.accelerator.device_count():
            return storage.to(device=location)
        self._missing_devices.add(location[:20])
        return storage

    def warn_of_missing_devices(self) -> None:
        if names := ", ".join(sorted(self._missing_devices)[:8]):
            message = f"load: there is no {names} here, so its tensors are on the CPU"
            warnings.warn(f"{message}; pass 'map_location' to choose", stacklevel=3)
