"""Tensors to and from raw bytes.

Both directions copy. Lending a tensor's own memory would pin it, and a pinned weight can never
again be kept in a kernel's packed form.
"""

import math
from collections.abc import Sequence

from rushlight import _C
from rushlight._C import Tensor
from rushlight._creation import frombuffer

Layout = tuple[_C.dtype, tuple[int, ...], list[int], str]


def to_bytes(tensor: Tensor) -> bytearray:
    """The elements in row-major order."""
    data = bytearray(tensor.numel() * tensor.element_size())
    if data:
        frombuffer(data, dtype=tensor.dtype).view(tensor.shape).copy_(tensor.detach())
    return data


def from_bytes(data: bytearray | memoryview, dtype: _C.dtype, shape: Sequence[int]) -> Tensor:
    if math.prod(shape) == 0:
        return _C.empty(shape, dtype=dtype)
    return frombuffer(data, dtype=dtype).view(shape).clone()


def pack(tensor: Tensor) -> tuple[Tensor, Layout]:
    """A view in memory order, from whose bytes `unpack` restores the layout and the device."""
    order = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    dense = tensor.detach().permute(order)
    return dense, (tensor.dtype, tuple(dense.shape), order, str(tensor.device))


def unpack(data: bytearray | memoryview, layout: Layout) -> Tensor:
    dtype, shape, order, device = layout
    dense = from_bytes(data, dtype, shape).to(device)
    return dense.permute([order.index(dim) for dim in range(len(order))]).detach()
