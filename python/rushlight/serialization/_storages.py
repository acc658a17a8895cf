"""Moving storages between a checkpoint and their devices, a piece at a time."""

import warnings
from collections.abc import Callable, Mapping
from typing import IO, Any

import rushlight
from rushlight import Tensor
from rushlight._raw import to_bytes
from rushlight.serialization._allowed import StorageType
from rushlight.storage import TypedStorage, UntypedStorage

MapLocation = (
    Callable[[UntypedStorage, str], Any] | rushlight.device | str | Mapping[str, Any] | None
)

_PIECE_BYTES = 1 << 18  # Small enough to stay in the cache between its checksum and its copy.


def write_storage(storage: TypedStorage, file: IO[bytes]) -> None:
    data = _bytes_of(storage)
    for start in range(0, len(data), _PIECE_BYTES):
        file.write(to_bytes(data[start : start + _PIECE_BYTES]))


def fill_storage(storage: TypedStorage, read: Callable[[int], bytes]) -> None:
    data = _bytes_of(storage)
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES]
        piece.copy_(_read_exactly(read, len(piece)))
    if storage.dtype == rushlight.bool:  # Kernels rely on a bool being exactly 0 or 1.
        data.copy_(data != 0)


def _read_exactly(read: Callable[[int], bytes], size: int) -> Tensor:
    # With two pieces alive at once, malloc would return their pages and fault them in again.
    if len(contents := read(size)) != size:
        raise EOFError("it ends inside a tensor")
    return rushlight.frombuffer(contents, dtype=rushlight.uint8)


def _bytes_of(storage: TypedStorage) -> Tensor:
    return storage.untyped()._bytes[: storage.nbytes()]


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
        if key not in self.by_key:
            on_cpu = make(key, element, count * element.itemsize).untyped()
            self.by_key[key] = TypedStorage(self._place(on_cpu, location), element)
        storage = self.by_key[key].untyped()
        if storage.size() != count * element.itemsize or (
            count > 0 and self.by_key[key].dtype != element
        ):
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
