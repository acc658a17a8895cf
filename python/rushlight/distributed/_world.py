"""This process's groups: making them, finding them and ending them."""

import atexit
import contextlib
import dataclasses
import os
import sys
import zlib
from collections import Counter
from collections.abc import Iterable
from datetime import timedelta
from typing import Literal

import rushlight
from rushlight.distributed._backends import checked_backend
from rushlight.distributed._process_group import ProcessGroup
from rushlight.distributed._rendezvous import (
    Meeting,
    await_ranks,
    check_rank,
    meet,
    open_store,
    variable,
)
from rushlight.distributed._store import PrefixStore, Store
from rushlight.distributed._tcp_store import TCPStore
from rushlight.distributed._types import (
    Backend,
    DistError,
    DistNetworkError,
    default_pg_timeout,
    seconds_of,
)

__all__ = [
    "GroupMember", "destroy_process_group", "get_backend", "get_global_rank", "get_group_rank",
    "get_node_local_rank", "get_pg_count", "get_process_group_ranks", "get_rank", "get_world_size",
    "group", "init_process_group", "is_initialized", "is_torchelastic_launched", "new_group",
    "new_subgroups", "new_subgroups_by_enumeration",
]  # fmt: skip

Outside = Literal[-100]  # What a rank gets for a group that it is not in.
Group = ProcessGroup | Outside | None

_SECONDS_FOR_SUBGROUPS = 30.0
_SECONDS_AT_EXIT = 3.0  # For collectives that nobody has waited for.


class GroupMember:
    """`WORLD` is the group of all ranks, once there is one."""

    WORLD: ProcessGroup | None = None
    NON_GROUP_MEMBER: Outside = -100


group = GroupMember


@dataclasses.dataclass
class _World:
    meeting: Meeting
    own_store: Store | None
    groups: list[ProcessGroup]
    pid: int = dataclasses.field(default_factory=os.getpid)
    times_named: Counter[str] = dataclasses.field(default_factory=Counter)
    # The keys that say that groups without this rank need the store no longer.
    awaited: list[str] = dataclasses.field(default_factory=list)

    def close(self, seconds_to_finish: float | None) -> None:
        for each in reversed(self.groups):
            each._close(seconds_to_finish)
        if self.own_store is not None:
            with contextlib.suppress(DistError):
                self.meeting.store._missing(
                    self.awaited, 0 if _is_failing() else _SECONDS_FOR_SUBGROUPS
                )
            self.own_store.close()


def _is_failing() -> bool:
    return sys.exception() is not None or hasattr(sys, "last_value")


_world: _World | None = None
_has_met = False


def is_initialized() -> bool:
    """Whether this process belongs to a group."""
    return GroupMember.WORLD is not None


def is_torchelastic_launched() -> bool:
    """Whether `rushlight.distributed.run` has started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Store | None = None,
    group_name: str = "",
    pg_options: None = None,
    device_id: rushlight.device | int | None = None,
) -> None:
    """Joins the other ranks, which all make this call.

    They meet at `init_method`, which is "env://" by default, "tcp://HOST:PORT" or "file:///PATH",
    or else in `store`. `timeout` limits the meeting and each wait of a later operation. A GPU
    `device_id` becomes the current device. Jobs that share a store need different `group_name`s.
    """
    global _world, _has_met
    if _world is not None:
        raise ValueError("init_process_group: trying to initialize the default group twice")
    if store is not None and init_method is not None:
        raise ValueError("init_process_group: pass 'init_method' or 'store', not both")
    _refuse_options(pg_options)
    backend, timeout = checked_backend(backend), default_pg_timeout if timeout is None else timeout
    seconds_of(timeout)
    _use_device(device_id)
    while _world is None:
        with contextlib.ExitStack() as cleanup:
            shared, own_store = store, None
            if shared is None:
                shared, rank, world_size = open_store(
                    init_method or "env://", rank, world_size, timeout
                )
                own_store = cleanup.enter_context(contextlib.closing(shared))
            check_rank(rank, world_size)
            try:
                meeting = meet(PrefixStore(group_name, shared), rank, world_size, timeout)
            except DistNetworkError:
                if own_store is None or not _has_met:
                    raise
                _has_met = False  # That may have been the last job's store, just before it closed.
                continue
            if meeting.is_one_machine and isinstance(own_store, TCPStore):
                own_store._keep_to_loopback()
            if meeting.is_one_machine and "nccl" in backend:
                os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
            ranks, address = list(range(world_size)), meeting.address
            part = PrefixStore("world", meeting.store)
            GroupMember.WORLD = ProcessGroup(
                part, ranks, rank, backend, address, "init_process_group"
            )
            _world, _has_met = _World(meeting, own_store, [GroupMember.WORLD]), True
            cleanup.pop_all()
    atexit.unregister(_leave)
    atexit.register(_leave)  # The last in runs first, and so before the store's own clean-up.


def _use_device(device: rushlight.device | int | None) -> None:
    if device is not None and rushlight.device(device).type != "cpu":
        rushlight.cuda.set_device(device)


def _refuse_options(options: object) -> None:
    if options is not None:
        raise NotImplementedError("rushlight lacks 'pg_options'")


def _leave() -> None:
    if _world is not None and _world.pid == os.getpid():
        _world.close(_SECONDS_AT_EXIT)


def _current() -> _World:
    if _world is None:
        raise ValueError(
            "Default process group has not been initialized; call init_process_group first"
        )
    return _world


def member_group(group: Group) -> ProcessGroup | None:
    """The group that an argument means, or None if this rank is not in it."""
    if group is None:
        return _current().groups[0]
    if not isinstance(group, ProcessGroup) and group != GroupMember.NON_GROUP_MEMBER:
        raise TypeError(f"'group' must be a ProcessGroup, not {type(group).__name__}")
    return group if isinstance(group, ProcessGroup) else None


def own_group(group: Group) -> ProcessGroup:
    if (found := member_group(group)) is None:
        raise ValueError("this rank is not in the group")
    return found


def destroy_process_group(group: Group = None) -> None:
    """Ends a group, or by default all. Unless the program is failing, collectives finish first."""
    global _world
    world, target = _current(), member_group(group)
    if target is world.groups[0]:
        _world = GroupMember.WORLD = None
        world.close(0 if _is_failing() else None)
    elif target in world.groups:
        world.groups.remove(target)
        target._close(0 if _is_failing() else None)


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: rushlight.device | int | None = None,
    sort_ranks: bool = True,
) -> ProcessGroup | Outside:
    """A group of some ranks, or of all. The others get `GroupMember.NON_GROUP_MEMBER`.

    Only members wait for each other. The back end and the time-out are the world's by default.
    Without `sort_ranks`, the ranks in the group follow the order of `ranks`.
    """
    _refuse_options(pg_options)
    world, own, size = _current(), get_rank(), get_world_size()
    members = list(range(size) if ranks is None else map(int, ranks))
    if sort_ranks:
        members.sort()
    if not members or len(set(members).intersection(range(size))) < len(members):
        raise ValueError(f"new_group: 'ranks' must be distinct and below {size}, but are {members}")
    backend = get_backend() if backend is None else checked_backend(backend)
    name = f"{len(members)} from {members[0]} {zlib.crc32(repr(members).encode())}"
    world.times_named[name] += 1
    name = f"{name} {world.times_named[name]}"
    if own not in members:
        if getattr(world.own_store, "is_master", False) and not use_local_synchronization:
            world.awaited.append(f"{name}/made")
        return GroupMember.NON_GROUP_MEMBER
    _use_device(device_id)
    store = PrefixStore(name, world.meeting.store)
    store.set_timeout(store.timeout if timeout is None else timeout)
    caller = "new_group" if group_desc is None else f"new_group({group_desc!a:.60})"
    await_ranks(store, members, own, caller, world.groups[0]._lost_ranks)
    world.groups.append(ProcessGroup(store, members, own, backend, world.meeting.address, caller))
    with contextlib.suppress(DistNetworkError):  # Another member has said so, and the host is gone.
        store.set("made", "")
    return world.groups[-1]


def new_subgroups_by_enumeration(
    ranks_per_subgroup_list: Iterable[Iterable[int]],
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    group_desc: str | None = None,
) -> tuple[ProcessGroup | None, list[ProcessGroup | Outside]]:
    """Groups that share no rank: this rank's, and all of them."""
    lists = [list(ranks) for ranks in ranks_per_subgroup_list]
    if len({rank for ranks in lists for rank in ranks}) < sum(map(len, lists)):
        raise ValueError(f"a rank is in more than one of the subgroups {lists}")
    made = [
        new_group(ranks, timeout, backend, pg_options, group_desc=group_desc) for ranks in lists
    ]
    return next(filter(None, map(member_group, made)), None), made


def new_subgroups(
    group_size: int | None = None,
    group: Group = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: None = None,
    group_desc: str | None = None,
) -> tuple[ProcessGroup | None, list[ProcessGroup | Outside]]:
    """Cuts a group into equal parts, by default of a machine's GPUs each."""
    ranks = get_process_group_ranks(group)
    size = rushlight.cuda.device_count() if group_size is None else group_size
    if size <= 0 or len(ranks) % size:
        raise ValueError(f"new_subgroups: 'group_size' {size} does not divide {len(ranks)} ranks")
    parts = [ranks[start : start + size] for start in range(0, len(ranks), size)]
    return new_subgroups_by_enumeration(parts, timeout, backend, pg_options, group_desc)


def get_rank(group: Group = None) -> int:
    """This process's rank in the group; -1 if it is not in it."""
    return -1 if (found := member_group(group)) is None else found.rank()


def get_world_size(group: Group = None) -> int:
    """The number of ranks in the group; -1 if this process is not in it."""
    return -1 if (found := member_group(group)) is None else found.size()


def get_backend(group: Group = None) -> Backend:
    return Backend(own_group(group).name())


def get_pg_count() -> int:
    """How many groups have been made since `init_process_group`, with the world."""
    return 0 if _world is None else 1 + _world.times_named.total()


def get_process_group_ranks(group: Group) -> list[int]:
    """The members' ranks in the world."""
    return list(own_group(group)._ranks)


def get_group_rank(group: Group, global_rank: int) -> int:
    if global_rank not in (ranks := own_group(group)._ranks):
        raise ValueError(f"rank {global_rank} is not in the group, whose ranks are {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: Group, group_rank: int) -> int:
    if not 0 <= group_rank < len(ranks := own_group(group)._ranks):
        raise ValueError(f"a group of {len(ranks)} has no rank {group_rank}")
    return ranks[group_rank]


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """This process's place among those of its machine, from whatever has started it."""
    if (found := variable("LOCAL_RANK") or fallback_rank) is None:
        raise RuntimeError("get_node_local_rank: LOCAL_RANK is not set; pass 'fallback_rank'")
    return int(found)
