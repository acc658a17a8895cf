"""PyTorch's format since 1.6: a zip archive with a pickle, and one record for each storage."""

import copy
import io
import mmap
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import rushlight
from rushlight import _C
from rushlight.serialization._pickler import pickle_with_storages
from rushlight.serialization._storages import StorageReader, fill_storage, write_storage
from rushlight.serialization._unpickler import CheckpointError, Unpickler
from rushlight.storage import TypedStorage, UntypedStorage

_ALIGNMENT = 64  # So that a mapped file's tensors are aligned.
_HEADER = struct.Struct("<26xHH")  # A record's header ends with the lengths of what follows it.
_ZIP64_FIELD_BYTES = 20
_LEAST_SHORTENED_BYTES = 8192
_MAX_EXPANSION = 32  # PyTorch compresses nothing, but a user may have repacked the archive.


def write(obj: object, file: IO[bytes], protocol: int) -> None:
    pickled, storages = pickle_with_storages(obj, protocol, legacy=False)
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in {"data.pkl": pickled, "byteorder": b"little", "version": b"3\n"}.items():
            with _new_record(archive, name, len(data)) as record:
                record.write(data)
        for key, storage in storages.items():
            with _new_record(archive, f"data/{key}", storage.nbytes()) as record:
                write_storage(storage, record)


@contextmanager
def _new_record(archive: zipfile.ZipFile, name: str, size: int) -> Iterator[IO[bytes]]:
    info, is_large = zipfile.ZipInfo(f"archive/{name}"), size >= 1 << 30
    header = _HEADER.size + len(info.filename) + 4 + _ZIP64_FIELD_BYTES * is_large
    padding = -(archive.start_dir + header) % _ALIGNMENT
    info.extra = b"FB" + padding.to_bytes(2, "little") + bytes(padding)
    with archive.open(info, "w", force_zip64=is_large) as record:
        yield record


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
        return records.unpickle("data", unpickler, storages, contents)


class Records:
    """The records of an archive of `size` bytes, by their names within its one folder."""

    def __init__(self, archive: zipfile.ZipFile, size: int) -> None:
        self._archive = archive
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
                start = info.header_offset + _HEADER.size
                start += sum(_HEADER.unpack_from(mapped, info.header_offset))
                if start % dtype.itemsize == 0:
                    data = rushlight.frombuffer(
                        mapped, dtype=rushlight.uint8, count=count, offset=start
                    )
                    return TypedStorage(data.untyped_storage(), dtype)
            storage = TypedStorage(UntypedStorage(count), dtype)
            _read_record(self._archive, info, storage)
            return storage

        pickled = io.BytesIO(self.contents(f"{name}.pkl"))
        return unpickler.load(pickled, lambda reference: storages.resolve(reference, make_storage))


def _read_record(archive: zipfile.ZipFile, info: zipfile.ZipInfo, storage: TypedStorage) -> None:
    """Verifies the checksum itself, as `zipfile` takes longer for that than for the reading."""
    unchecked, crc = copy.copy(info), 0
    if is_checked := hasattr(info, "CRC"):
        del unchecked.CRC

    def read_piece(size: int) -> bytes:
        nonlocal crc
        piece = record.read(size)
        if len(piece) < _LEAST_SHORTENED_BYTES:
            crc = zlib.crc32(piece, crc)
        else:
            crc = zlib.crc32(_C._shorten_for_crc32(piece, crc), 0xFFFFFFFF)
        return piece

    with archive.open(unchecked) as record:
        fill_storage(storage, read_piece)
    if is_checked and crc != info.CRC:
        raise zipfile.BadZipFile(f"Bad CRC-32 for file {info.filename!r}")
