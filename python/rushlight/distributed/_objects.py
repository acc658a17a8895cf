"""Collectives of Python objects, which travel as checkpoints do, and so are data only.

`serialization.add_safe_globals` admits more types. The bytes always go through Gloo, so a `device`
for them changes nothing.
"""

import io
from collections.abc import Sequence
from typing import Any

import rushlight
from rushlight import Tensor, _raw
from rushlight.distributed._arguments import participating, root_in
from rushlight.distributed._collectives import start_all_gather, start_all_to_all, start_broadcast
from rushlight.distributed._messages import recv, send
from rushlight.distributed._process_group import ProcessGroup
from rushlight.distributed._world import Group

__all__ = [
    "all_gather_object", "broadcast_object_list", "gather_object", "recv_object_list",
    "scatter_object_list", "send_object_list",
]  # fmt: skip


def _pack(value: object) -> Tensor:
    file = io.BytesIO()
    rushlight.save(value, file)
    return _raw.from_bytes(file.getbuffer(), rushlight.uint8, [file.getbuffer().nbytes])


def _unpack(data: Tensor, name: str) -> Any:
    file: Any = io.BytesIO(_raw.to_bytes(data))
    file.name = f"the object that {name} received"
    return rushlight.load(file, weights_only=True)


def _room(size: int | Tensor = 0) -> Tensor:
    return rushlight.empty(int(size), dtype=rushlight.uint8)


def _sizes(group: ProcessGroup, own: list[int], name: str) -> Tensor:
    """Every rank's numbers, as rows."""
    sizes = rushlight.empty(group.size(), len(own), dtype=rushlight.int64)
    start_all_gather(group, [sizes], rushlight.tensor(own), name).wait()
    return sizes


def _deliver(group: ProcessGroup, parcels: list[Tensor], name: str) -> list[Tensor]:
    """Sends each rank its parcel, which may be empty, and returns those that have come."""
    sizes = _sizes(group, [len(parcel) for parcel in parcels], name)
    received = [_room(size) for size in sizes[:, group.rank()].tolist()]
    start_all_to_all(group, received, parcels, name).wait()
    return received


def _check_length(values: Sequence[Any] | None, length: int, name: str) -> None:
    if values is None or len(values) != length:
        found = "None" if values is None else f"one of {len(values)}"
        raise ValueError(f"{name} needs a list of {length} entries, but got {found}")


def gather_everywhere(group: ProcessGroup, value: object, name: str) -> list[Any]:
    data = _pack(value)
    sizes = _sizes(group, [len(data)], name).view(-1).tolist()
    padded, rows = _room(max(sizes)).zero_(), _room(group.size() * max(sizes))
    padded[: len(data)] = data
    start_all_gather(group, [rows], padded, name).wait()
    rows = rows.view(group.size(), -1)
    return [_unpack(rows[rank, :size], name) for rank, size in enumerate(sizes)]


def share(group: ProcessGroup, value: object, root: int, name: str) -> Any:
    """The root's value."""
    is_root = root == group.rank()
    data = _pack(value) if is_root else _room()
    size = rushlight.tensor(len(data))
    start_broadcast(group, size, root, name).wait()
    data = data if is_root else _room(size)
    start_broadcast(group, data, root, name).wait()
    return value if is_root else _unpack(data, name)


def all_gather_object(object_list: list[Any], obj: object, group: Group = None) -> None:
    """Fills the list with every rank's object."""
    if team := participating(group, name := "all_gather_object"):
        _check_length(object_list, team.size(), name)
        object_list[:] = gather_everywhere(team, obj, name)


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: rushlight.device | None = None,
    group_src: int | None = None,
) -> None:
    """Gives every rank's list the entries of rank `src`, by default 0."""
    if team := participating(group, name := "broadcast_object_list"):
        root = root_in(team, src, group_src, "src")
        values = share(team, list(object_list), root, name)
        _check_length(object_list, len(values), name)
        object_list[:] = values


def gather_object(
    obj: object,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Fills the list of rank `dst`, by default 0, with every rank's object."""
    if team := participating(group, name := "gather_object"):
        root = root_in(team, dst, group_dst, "dst")
        if root == team.rank():
            _check_length(object_gather_list, team.size(), name)
        parcels = [_pack(obj) if rank == root else _room() for rank in range(team.size())]
        received = _deliver(team, parcels, f"{name} to rank {team._ranks[root]}")
        if root == team.rank() and object_gather_list is not None:
            object_gather_list[:] = [_unpack(parcel, name) for parcel in received]


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Sequence[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Puts each rank's entry in the input of rank `src`, by default 0, first in its output."""
    if team := participating(group, name := "scatter_object_list"):
        root = root_in(team, src, group_src, "src")
        if not scatter_object_output_list:
            raise ValueError(f"{name} needs an output list with at least one entry")
        parcels = [_room()] * team.size()
        if root == team.rank():
            _check_length(scatter_object_input_list, team.size(), name)
            parcels = [_pack(value) for value in scatter_object_input_list or ()]
        received = _deliver(team, parcels, f"{name} from rank {team._ranks[root]}")
        scatter_object_output_list[0] = _unpack(received[root], name)


def send_object_list(
    object_list: Sequence[Any],
    dst: int | None = None,
    group: Group = None,
    device: rushlight.device | None = None,
    group_dst: int | None = None,
) -> None:
    """Sends the entries to a rank that calls `recv_object_list`."""
    data = _pack(list(object_list))
    for tensor in rushlight.tensor(len(data)), data:
        send(tensor, dst, group, group_dst=group_dst)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: rushlight.device | None = None,
    group_src: int | None = None,
) -> int:
    """Fills the list, and returns the sender's rank in the world; -1 outside the group."""
    size = rushlight.tensor(0)
    if (sender := recv(size, src, group, group_src=group_src)) >= 0:
        recv(data := _room(size), sender, group)
        values = _unpack(data, "recv_object_list")
        _check_length(object_list, len(values), "recv_object_list")
        object_list[:] = values
    return sender
