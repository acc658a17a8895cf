"""Reads and writes the safetensors format.

A file is a little-endian 64-bit length, a JSON header of that length, and the tensors' bytes. The
whole header is checked against the file's size before any tensor is allocated.
"""

import io
import json
import math
from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple

import rushlight
from rushlight import _C, Tensor
from rushlight._files import FilePath, atomic_write
from rushlight._raw import read_into, view_bytes

__all__ = ["SafetensorError", "load", "load_file", "save", "save_file"]

_DTYPES = {
    "F64": rushlight.float64,
    "F32": rushlight.float32,
    "F16": rushlight.float16,
    "BF16": rushlight.bfloat16,
    "I64": rushlight.int64,
    "I32": rushlight.int32,
    "I16": rushlight.int16,
    "I8": rushlight.int8,
    "U8": rushlight.uint8,
    "BOOL": rushlight.bool,
}
_DTYPE_NAMES = {dtype: name for name, dtype in _DTYPES.items()}
_METADATA = "__metadata__"
_LENGTH_BYTES = 8
_MAX_HEADER_BYTES = 100_000_000  # The format's own limit.
_MAX_DIMS = 64


class SafetensorError(ValueError):
    """The bytes are not a valid safetensors file."""


class _Entry(NamedTuple):
    begin: int
    end: int
    name: str
    dtype: rushlight.dtype
    shape: list[int]


def load_file(filename: FilePath, device: rushlight.device | str = "cpu") -> dict[str, Tensor]:
    """The tensors in a file, by name. They do not depend on the file afterwards."""
    with open(filename, "rb") as file:
        return {name: tensor.to(device) for name, tensor in _read(file, str(filename)).items()}


def load(data: bytes) -> dict[str, Tensor]:
    """The tensors in the bytes of a file, by name."""
    return _read(io.BytesIO(data), "the data")


def save_file(
    tensors: Mapping[str, Tensor], filename: FilePath, metadata: dict[str, str] | None = None
) -> None:
    """Writes tensors of any layout. If that fails, an existing file is left as it was."""
    with atomic_write(filename) as file:
        _write(file, tensors, metadata)


def save(tensors: Mapping[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """The bytes that `save_file` would write."""
    file = io.BytesIO()
    _write(file, tensors, metadata)
    return file.getvalue()


def _write(file: BinaryIO, tensors: Mapping[str, Tensor], metadata: dict[str, str] | None) -> None:
    for name, tensor in tensors.items():
        if not isinstance(name, str) or name == _METADATA:
            raise ValueError(f"safetensors: {name!r} cannot be the name of a tensor")
        if not isinstance(tensor, Tensor):
            raise TypeError(f"safetensors: {name!r} is a {type(tensor).__name__}, not a tensor")
    if metadata is not None and not _is_metadata(metadata):
        raise TypeError("safetensors: 'metadata' must be a dict from strings to strings")

    # With the widest elements first, every tensor is aligned.
    ordered = sorted(tensors.items(), key=lambda item: (-item[1].element_size(), item[0]))
    header: dict[str, Any] = {} if metadata is None else {_METADATA: metadata}
    end = 0
    for name, tensor in ordered:
        begin, end = end, end + tensor.numel() * tensor.element_size()
        header[name] = {
            "dtype": _DTYPE_NAMES[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [begin, end],
        }
    text = json.dumps(header, separators=(",", ":"), ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8)
    file.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
    for _, tensor in ordered:
        file.write(view_bytes(tensor))


def _read(file: io.BufferedIOBase, source: str) -> dict[str, Tensor]:
    try:
        entries = _read_header(file)
        return {entry.name: _read_tensor(file, entry) for entry in entries}
    except (ValueError, EOFError, RecursionError) as problem:  # The last is the JSON parser's.
        raise SafetensorError(f"{source} is not a valid safetensors file: {problem}") from None


def _read_header(file: io.BufferedIOBase) -> list[_Entry]:
    """The entries in the order of their bytes, which they are checked to cover exactly."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
    if length > min(size - _LENGTH_BYTES, _MAX_HEADER_BYTES):
        raise ValueError(f"a header of {length} bytes is impossible in a file of {size}")
    header = json.loads(file.read(length).decode(), object_pairs_hook=_without_repeats)
    if not isinstance(header, dict):
        raise ValueError("the header is not a JSON object")
    metadata = header.pop(_METADATA, None)
    if metadata is not None and not _is_metadata(metadata):
        raise ValueError("the metadata is not a map from strings to strings")

    entries = sorted(_parse_entry(name, fields) for name, fields in header.items())
    end = 0
    for entry in entries:
        if entry.begin != end:
            raise ValueError(f"{entry.name!r} starts at byte {entry.begin} instead of {end}")
        end = entry.end
    if end != (present := size - _LENGTH_BYTES - length):
        raise ValueError(f"the header describes {end} bytes of data, but there are {present}")
    return entries


def _parse_entry(name: str, fields: object) -> _Entry:
    match fields:
        case {"dtype": str(dtype), "shape": list(shape), "data_offsets": [begin, end]}:
            pass
        case _:
            raise ValueError(f"{name!r} lacks a dtype, a shape or a pair of offsets")
    if dtype not in _DTYPES:
        raise ValueError(f"{name!r} has the unsupported dtype {dtype!r}")
    if not all(type(number) is int and 0 <= number < 2**63 for number in (begin, end, *shape)):
        raise ValueError(f"{name!r} has a size or an offset that is not a 63-bit natural number")
    if len(shape) > _MAX_DIMS or math.prod(filter(None, shape)) >= 2**60:
        raise ValueError(f"the shape of {name!r} is too large")
    if (needed := math.prod(shape) * _DTYPES[dtype].itemsize) != end - begin:
        raise ValueError(f"{name!r} of shape {shape} needs {needed} bytes, not {end - begin}")
    return _Entry(begin, end, name, _DTYPES[dtype], shape)


def _read_tensor(file: io.BufferedIOBase, entry: _Entry) -> Tensor:
    is_bool = entry.dtype == rushlight.bool  # Kernels rely on a bool being exactly 0 or 1.
    tensor = rushlight.empty(entry.shape, dtype=rushlight.uint8 if is_bool else entry.dtype)
    read_into(file, _C._bytes_to_fill(tensor))
    return tensor.to(entry.dtype)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) != len(pairs):
        raise ValueError("a key occurs twice in the header")
    return fields


def _is_metadata(value: object) -> bool:
    return isinstance(value, dict) and all(isinstance(x, str) for x in (*value, *value.values()))
