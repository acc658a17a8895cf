"""Tensors to and from raw bytes.

They go through the extension's guarded views. Lending a tensor's memory as an array would pin it,
and a pinned weight can never again be kept in a kernel's packed form.
"""

from collections.abc import Sequence
from typing import Any

from rushlight import _C
from rushlight._C import Tensor

Layout = tuple[_C.dtype, tuple[int, ...], list[int], str]


def view_bytes(tensor: Tensor) -> memoryview:
    """The elements in row-major order, read-only, and without a copy where they already lie so."""
    dense = tensor.to_dense() if tensor.is_mkldnn else tensor
    return _C._bytes_to_read(dense.detach().cpu().contiguous())


def to_bytes(tensor: Tensor) -> bytearray:
    """A copy of `view_bytes`."""
    return bytearray(view_bytes(tensor))


def from_bytes(
    data: bytes | bytearray | memoryview, dtype: _C.dtype, shape: Sequence[int]
) -> Tensor:
    tensor = _C.empty(shape, dtype=dtype)
    _C._bytes_to_fill(tensor)[:] = data
    return tensor


def read_into(file: Any, target: memoryview) -> None:
    """Fills `target` from a binary file, or raises EOFError."""
    while target:
        if hasattr(file, "readinto"):
            count = file.readinto(target)
        else:
            count = len(piece := file.read(len(target)))
            target[:count] = piece
        if not count:
            raise EOFError("it ends inside a tensor")
        target = target[count:]


def pack(tensor: Tensor) -> tuple[Tensor, Layout]:
    """A view in memory order, from whose bytes `unpack` restores the layout and the device."""
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    dense = tensor.detach().permute(order)
    return dense, (tensor.dtype, tuple(dense.shape), order, str(tensor.device))


def unpack(data: bytearray | memoryview, layout: Layout) -> Tensor:
    dtype, shape, order, device = layout
    dense = from_bytes(data, dtype, shape).to(device)
    return dense.permute([order.index(dim) for dim in range(len(order))]).detach()
