"""Batches of sequences that differ in length."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import rushlight
from rushlight import _C, Tensor

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence",
    "pad_packed_sequence", "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Packed(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_Packed):
    """The first element of every sequence, then the second of those that have one, and so on.

    `batch_sizes` counts the elements of each step, and stays on the CPU. The longest sequence comes
    first; `sorted_indices` says where each one stood in the batch, if that differs.
    """

    __slots__ = ()

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Tensor,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> "PackedSequence":
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> "PackedSequence":
        """Converts the data as `Tensor.to` does."""
        data = self.data.to(*args, **kwargs)
        orders = [None if order is None else order.to(data.device) for order in self[2:]]
        return PackedSequence(data, self.batch_sizes, *orders)

    def cpu(self) -> "PackedSequence":
        return self.to("cpu")

    def cuda(self, device: _C.device | int | None = None) -> "PackedSequence":
        return self.to("cuda" if device is None else device)

    def double(self) -> "PackedSequence":
        return self.to(_C.float64)

    def half(self) -> "PackedSequence":
        return self.to(_C.float16)

    def float(self) -> "PackedSequence":
        return self.to(_C.float32)

    def pin_memory(self) -> "PackedSequence":
        orders = [None if order is None else order.pin_memory() for order in self[2:]]
        return PackedSequence(self.data.pin_memory(), self.batch_sizes, *orders)

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The order that undoes `permutation`."""
    return None if permutation is None else permutation.argsort()


def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Packs an (L, N, ...) batch. With `enforce_sorted`, the lengths must never increase."""
    padded = input.transpose(0, 1) if batch_first else input
    given = rushlight.as_tensor(lengths, dtype=_C.int64, device="cpu")
    if list(given.shape) != [padded.size(1)] or given.numel() == 0:
        raise RuntimeError(
            f"pack_padded_sequence: 'lengths' {list(given.shape)} needs one value for each of the "
            f"{padded.size(1)} sequences, and there must be some"
        )
    ordered, order = given.sort(descending=True, stable=True)
    if ordered[-1] < 1 or ordered[0] > padded.size(0):
        raise RuntimeError(
            f"pack_padded_sequence: each length must be between 1 and {padded.size(0)}"
        )
    if enforce_sorted and not ordered.equal(given):
        raise RuntimeError(
            "pack_padded_sequence: 'lengths' must never increase, unless enforce_sorted=False"
        )
    is_present = _C.arange(ordered[0].item()).unsqueeze(1) < ordered
    steps, ranks = is_present.nonzero().to(input.device).unbind(1)
    order = order.to(input.device)
    return PackedSequence(
        padded[steps, order[ranks]], is_present.sum(1), None if enforce_sorted else order
    )


def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch, and the lengths."""
    data, sizes = sequence.data, sequence.batch_sizes
    length = sizes.size(0) if total_length is None else total_length
    if length < sizes.size(0):
        raise ValueError(
            f"pad_packed_sequence: 'total_length' ({length}) is less than "
            f"the longest, {sizes.size(0)}"
        )
    is_present = _C.arange(sizes[0].item()) < sizes.unsqueeze(1)
    steps, members = is_present.nonzero().to(data.device).unbind(1)
    lengths = is_present.sum(0)
    if sequence.sorted_indices is not None and sequence.unsorted_indices is not None:
        members, lengths = (
            sequence.sorted_indices[members],
            lengths[sequence.unsorted_indices.cpu()],
        )
    padded = data.new_full([length, lengths.size(0), *data.shape[1:]], padding_value)
    padded[steps, members] = data
    return padded.transpose(0, 1) if batch_first else padded, lengths


def pad_sequence(
    sequences: Tensor | Iterable[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Stacks (length, ...) tensors as (L, N, ...), padded on the "right" or the "left"."""
    if padding_side not in ("left", "right"):
        raise RuntimeError(
            f"pad_sequence: 'padding_side' must be 'left' or 'right', not '{padding_side}'"
        )
    members = list(sequences)
    if len(members) == 0:
        raise RuntimeError("pad_sequence: 'sequences' must not be empty")
    length = max([member.size(0) for member in members])
    filler = members[0].new_full([length, *members[0].shape[1:]], padding_value)
    padded: list[Tensor] = []
    for member in members:
        own, gap = member.to(filler.dtype), filler[member.size(0) :]
        padded.append(_C.cat([own, gap] if padding_side == "right" else [gap, own]))
    return _C.stack(padded, 0 if batch_first else 1)


def unpad_sequence(
    padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False
) -> list[Tensor]:
    """The inverse of `pad_sequence`."""
    members = padded_sequences.unbind(0 if batch_first else 1)
    return [member[: int(lengths[index])] for index, member in enumerate(members)]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Packs (length, ...) tensors."""
    lengths = [member.size(0) for member in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, False, enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`."""
    padded, lengths = pad_packed_sequence(packed_sequences)
    return unpad_sequence(padded, lengths)
