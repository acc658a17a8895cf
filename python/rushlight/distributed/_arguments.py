"""The checks that operations make before they are queued, on one rank alone."""

import warnings
from collections.abc import Sequence

from rushlight import _C, Tensor
from rushlight.distributed._process_group import ProcessGroup
from rushlight.distributed._world import Group, get_global_rank, get_group_rank, member_group


def participating(group: Group, name: str) -> ProcessGroup | None:
    """The group; None, with a warning, if this rank is not in it."""
    if (found := member_group(group)) is None:
        warnings.warn(f"{name} does nothing on a rank that is not in the group", stacklevel=3)
    return found


def rank_in(group: ProcessGroup, in_world: int | None, in_group: int | None, role: str) -> int:
    """The rank in the group, from the one of `role` and `group_role` that is given."""
    if in_world is not None and in_group is None:
        return get_group_rank(group, in_world)
    if in_group is not None and in_world is None:
        return get_group_rank(group, get_global_rank(group, in_group))
    raise ValueError(f"exactly one of '{role}' and 'group_{role}' must be given")


def root_in(group: ProcessGroup, in_world: int | None, in_group: int | None, role: str) -> int:
    """As `rank_in`, where neither means rank 0 of the world."""
    return rank_in(group, 0 if in_world is None and in_group is None else in_world, in_group, role)


def readable(tensor: Tensor, name: str) -> Tensor:
    """An alias that autograd does not know, and whose writes count as no new version."""
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} needs a Tensor, not {type(tensor).__name__}")
    return tensor.data


def writable(tensor: Tensor, name: str) -> Tensor:
    data = readable(tensor, name)
    if not _C._is_writable(data):
        raise RuntimeError(f"{name}: the tensor's memory is read-only; pass a clone() of it")
    if any(size > 1 and step == 0 for size, step in zip(data.shape, data.stride(), strict=True)):
        raise RuntimeError(f"{name}: the tensor's elements share memory; pass a clone() of it")
    return data


def one_for_each(parts: Sequence[Tensor] | None, group: ProcessGroup, name: str) -> list[Tensor]:
    if not isinstance(parts, list | tuple):
        raise (ValueError if parts is None else TypeError)(
            f"{name} needs a list of tensors, not {type(parts).__name__}"
        )
    if len(parts) != group.size():
        raise ValueError(f"{name} needs a list of {group.size()} tensors, but got {len(parts)}")
    return list(parts)


def check_alike(parts: Sequence[Tensor], like: Tensor, name: str, count: int | None = None) -> None:
    """The parts have the dtype and the device of `like`, and `count` elements each."""
    for part in parts:
        if part.dtype != like.dtype or part.device != like.device:
            raise ValueError(
                f"{name}: the tensors must be alike, but one is {part.dtype} on {part.device}, and "
                f"another {like.dtype} on {like.device}"
            )
        if count not in (None, part.numel()):
            raise ValueError(
                f"{name}: a tensor of {count} elements is needed, but got {list(part.shape)}"
            )
