"""PyTorch's format since 1.6: a zip archive with a pickle, and one record for each storage."""

import bisect
import io
import itertools
import mmap
import struct
import zipfile
import zlib
from typing import IO, Any

import rushlight
from rushlight import _C
from rushlight.serialization._pickler import pickle_with_storages
from rushlight.serialization._storages import StorageReader, fill_storage, write_storage
from rushlight.serialization._unpickler import CheckpointError, Unpickler
from rushlight.serialization._zip_writer import ZipWriter
from rushlight.storage import TypedStorage, UntypedStorage

_HEADER = struct.Struct("<4s22xHH")  # A record's header ends with the lengths of what follows it.
_READ_AHEAD_BYTES = 1 << 30  # What is bound for a GPU waits in memory until then.
_MAX_EXPANSION = 32  # PyTorch compresses nothing, but a user may have repacked the archive.


def write(obj: object, file: IO[bytes], protocol: int) -> None:
    pickled, storages = pickle_with_storages(obj, protocol, legacy=False)
    archive = ZipWriter(file)
    for name, data in {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}.items():
        archive.begin(f"archive/{name}", len(data))
        file.write(data)
        archive.end(zlib.crc32(data))
    for key, storage in storages.items():
        archive.begin(f"archive/data/{key}", storage.nbytes())
        archive.end(write_storage(storage, file))
    archive.finish()


def read(
    file: IO[bytes], size: int, unpickler: Unpickler, storages: StorageReader, mapped: bool
) -> Any:
    with zipfile.ZipFile(file) as archive:
        records = Records(archive, size)
        if "constants.pkl" in records:
            raise CheckpointError("it is a TorchScript program, not a checkpoint; use jit.load")
        if "data.pkl" not in records:
            raise CheckpointError("it is a zip archive, but not a checkpoint")
        contents = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) if mapped else None
        if not mapped and type(getattr(file, "raw", None)) is io.FileIO and not file.writable():
            records.read_ahead(file.fileno())
        return records.unpickle("data", unpickler, storages, contents)


class Records:
    """The records of an archive of `size` bytes, by their names within its one folder."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive = archive
        self._ready: dict[zipfile.ZipInfo, rushlight.Tensor] = {}
        self._records = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        records = self._records.values()
        methods = {info.compress_type for info in records}
        if not methods <= {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise CheckpointError("it is compressed with another method than deflate")
        limit = size * _MAX_EXPANSION + (1 << 20) if zipfile.ZIP_DEFLATED in methods else size
        if (total := sum(info.file_size for info in records)) > limit:
            raise CheckpointError(f"its records claim {total} bytes, but it has only {size}")
        if "data.pkl" in self and not self._records["data.pkl"].CRC:
            for info in records:  # PyTorch can be told to leave the checksums out.
                del info.CRC
        if "byteorder" in self and self.contents("byteorder") != b"little":
            raise CheckpointError("it was written on a big-endian machine")

    def __contains__(self, name: str) -> bool:
        return name in self._records

    def size_of(self, name: str) -> int:
        if name not in self:
            raise ValueError(f"it lacks the record {name!r}")
        return self._records[name].file_size

    def contents(self, name: str) -> bytes:
        size = self.size_of(name)
        with self._archive.open(self._records[name]) as record:
            return record.read(size)

    def read_ahead(self, descriptor: int) -> None:
        """Reads storages on all threads. One that fails is read again later, for the reason."""
        stored = [
            x
            for name, x in self._records.items()
            if name.startswith("data/") and not x.compress_type
        ]
        totals = list(itertools.accumulate(info.file_size for info in stored))
        stored = stored[: bisect.bisect(totals, _READ_AHEAD_BYTES)]
        targets = [rushlight.empty(info.file_size, dtype=rushlight.uint8) for info in stored]
        crcs = _C._read_ranges(descriptor, [self._seek_contents(x).tell() for x in stored], targets)
        for info, target, crc in zip(stored, targets, crcs, strict=True):
            if crc >= 0 and crc == getattr(info, "CRC", crc):
                self._ready[info] = target

    def unpickle(
        self,
        name: str,
        unpickler: Unpickler,
        storages: StorageReader,
        mapped: mmap.mmap | None = None,
    ) -> Any:
        """Reads `name`.pkl, whose storages are in the folder `name`, or in the `mapped` file."""

        def make_storage(key: str, dtype: rushlight.dtype, count: int) -> TypedStorage:
            info = self._records.get(f"{name}/{key}")
            if info is None or info.file_size != count:
                raise ValueError(f"it lacks a record of {count} bytes for storage {key!r}")
            if mapped and count and not info.compress_type and dtype != rushlight.bool:
                start = self._seek_contents(info).tell()
                if start % dtype.itemsize == 0:
                    data = rushlight.frombuffer(
                        mapped, dtype=rushlight.uint8, count=count, offset=start
                    )
                    return TypedStorage(data.untyped_storage(), dtype)
            if (ready := self._ready.pop(info, None)) is not None and dtype != rushlight.bool:
                return TypedStorage(UntypedStorage._of(ready), dtype)
            storage = TypedStorage(UntypedStorage(count), dtype)
            self._fill(storage, info)
            return storage

        pickled = io.BytesIO(self.contents(f"{name}.pkl"))
        return unpickler.load(pickled, lambda reference: storages.resolve(reference, make_storage))

    def _fill(self, storage: TypedStorage, info: zipfile.ZipInfo) -> None:
        """Goes around `zipfile` if it can, as that takes longer to verify than to read."""
        if info.compress_type:
            with self._archive.open(info) as record:
                fill_storage(storage, record)
        elif (crc := fill_storage(storage, self._seek_contents(info))) != getattr(info, "CRC", crc):
            raise zipfile.BadZipFile(f"Bad CRC-32 for file {info.filename!r}")

    def _seek_contents(self, info: zipfile.ZipInfo) -> IO[bytes]:
        file: Any = self._archive.fp
        file.seek(info.header_offset)
        mark, name_bytes, extra_bytes = _HEADER.unpack(file.read(_HEADER.size))
        if mark != b"PK\3\4":
            raise zipfile.BadZipFile(f"{info.filename!r} has no header")
        file.seek(name_bytes + extra_bytes, io.SEEK_CUR)
        return file  # type: ignore[no-any-return]
