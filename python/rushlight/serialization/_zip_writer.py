"""Writes a zip archive of uncompressed, aligned records, from start to end with no seeking.

`zipfile` would compute each checksum again, and take longer for that than for the writing.
"""

import struct
from typing import IO

_ALIGNMENT = 64  # So that a mapped file's tensors are aligned.
_ZIP64_FROM = 0xFFFFFFFF  # A size or an offset from here on needs the 64-bit extension.
_IN_EXTENSION = 0xFFFFFFFF
_VERSION = 45  # The first with that extension.
_SIZES_FOLLOW = 0x08
_FIRST_DAY = 0x21  # 1 January 1980; equal contents then give equal files.
_COMMON = struct.pack("<5H", _VERSION, _SIZES_FOLLOW, 0, 0, _FIRST_DAY)
_RECORD_HEADER = struct.Struct("<4s10s12xHH")
_DIRECTORY_ENTRY = struct.Struct("<4sH10s3I2H10xI")


class ZipWriter:
    """Each record is `begin`, the caller's own writes to the file, and `end`."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._position = 0
        self._directory: list[bytes] = []

    def begin(self, name: str, size: int) -> None:
        self._name, self._size, self._start = name.encode("ascii"), size, self._position
        extra = struct.pack("<HH16x", 1, 16) if size >= _ZIP64_FROM else b""
        padding = -(self._start + _RECORD_HEADER.size + len(name) + len(extra) + 4) % _ALIGNMENT
        extra += b"FB" + padding.to_bytes(2, "little") + bytes(padding)
        header = _RECORD_HEADER.pack(b"PK\3\4", _COMMON, len(name), len(extra))
        self._write(header + self._name + extra)

    def end(self, crc: int) -> None:
        size, start, extra = self._size, self._start, b""
        self._position += size
        layout = "<4sIQQ" if size >= _ZIP64_FROM else "<4sIII"
        self._write(struct.pack(layout, b"PK\7\x08", crc, size, size))
        if max(size, start) >= _ZIP64_FROM:
            extra = struct.pack("<HH3Q", 1, 24, size, size, start)
            size = start = _IN_EXTENSION
        fields = _VERSION, _COMMON, crc, size, size, len(self._name), len(extra), start
        self._directory.append(_DIRECTORY_ENTRY.pack(b"PK\1\2", *fields) + self._name + extra)

    def finish(self) -> None:
        start, count = self._position, len(self._directory)
        self._write(b"".join(self._directory))
        end, size = self._position, self._position - start
        fields = 44, _VERSION, _VERSION, count, count, size, start
        self._write(struct.pack("<4sQHH8x4Q", b"PK\6\6", *fields))
        self._write(struct.pack("<4s4xQI", b"PK\6\7", end, 1))
        count, size, start = min(count, 0xFFFF), min(size, _IN_EXTENSION), min(start, _IN_EXTENSION)
        self._write(struct.pack("<4s4xHHII2x", b"PK\5\6", count, count, size, start))
        self._file.flush()

    def _write(self, data: bytes) -> None:
        self._file.write(data)
        self._position += len(data)
