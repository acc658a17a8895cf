"""Operations in which all ranks of a group take part.

Each works in place, outside autograd. With `async_op` it returns a `Work` at once, and otherwise
None when it is done. `src` and `dst` are ranks in the world, and `group_src` and `group_dst` ranks
in the group.
"""

import contextlib
from collections.abc import Callable, Sequence
from datetime import timedelta

import rushlight
from rushlight import Tensor
from rushlight.distributed._arguments import (
    check_alike,
    one_for_each,
    participating,
    rank_in,
    readable,
    root_in,
    writable,
)
from rushlight.distributed._engines import Engine
from rushlight.distributed._process_group import ProcessGroup
from rushlight.distributed._types import ReduceOp, seconds_of
from rushlight.distributed._work import Work
from rushlight.distributed._world import Group

__all__ = [
    "all_gather", "all_gather_into_tensor", "all_gather_single", "all_reduce", "all_to_all",
    "all_to_all_single", "barrier", "broadcast", "gather", "monitored_barrier", "reduce",
    "reduce_scatter", "reduce_scatter_single", "reduce_scatter_tensor", "scatter",
]  # fmt: skip


def _finish(work: Work, async_op: bool) -> Work | None:
    if async_op:
        return work
    work.wait()
    return None


def _start(
    group: ProcessGroup,
    name: str,
    own: Tensor,
    details: str,
    body: Callable[[Engine], None],
    results: Sequence[Tensor],
) -> Work:
    words = f"{group._describe(own)} {details}"
    return group._collective(name, words, own, body if own.numel() else None, results)


class _Reduction:
    """What the engine is asked for, and the division that makes an average of it."""

    def __init__(self, op: ReduceOp, data: Tensor, group: ProcessGroup, name: str) -> None:
        if not isinstance(op, ReduceOp):
            raise TypeError(f"{name}: 'op' must be a ReduceOp, not {op!r}")
        if op >= ReduceOp.BAND and data.is_floating_point():
            raise ValueError(f"{name}: {op.name} needs integers, but the tensor is {data.dtype}")
        if op == ReduceOp.AVG and data.dtype == rushlight.bool:
            raise ValueError(f"{name}: AVG needs numbers, but the tensor is {data.dtype}")
        if group._uses_nccl(data) and (op >= ReduceOp.BAND or data.dtype == rushlight.int16):
            raise ValueError(f"{name}: NCCL lacks {op.name} of {data.dtype}")
        self.op = ReduceOp.SUM if op == ReduceOp.AVG else op
        self._divisor = group.size() if op == ReduceOp.AVG else 1

    def finish(self, total: Tensor) -> None:
        if self._divisor > 1:
            total.div_(self._divisor, rounding_mode=None if total.is_floating_point() else "trunc")


def start_broadcast(
    group: ProcessGroup, tensor: Tensor, root: int, name: str = "broadcast"
) -> Work:
    is_root = root == group.rank()
    data = readable(tensor, name) if is_root else writable(tensor, name)

    def body(engine: Engine) -> None:
        with contextlib.nullcontext(engine.stage(data)) if is_root else engine.filling([data]) as x:
            engine.broadcast(x, root)

    return _start(group, name, data, f"from rank {group._ranks[root]}", body, [tensor])


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Gives every rank the values of rank `src`."""
    if not (team := participating(group, "broadcast")):
        return None
    return _finish(start_broadcast(team, tensor, rank_in(team, src, group_src, "src")), async_op)


def start_all_reduce(
    group: ProcessGroup, tensor: Tensor, op: ReduceOp = ReduceOp.SUM, name: str = "all_reduce"
) -> Work:
    data = writable(tensor, name)
    reduction = _Reduction(op, data, group, name)

    def body(engine: Engine) -> None:
        with engine.updating(data) as staged:
            engine.all_reduce(staged, reduction.op)
            reduction.finish(staged)

    return _start(group, name, data, f"by {op.name}", body, [tensor])


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Combines the ranks' tensors. All get the same bits."""
    if not (team := participating(group, "all_reduce")):
        return None
    return _finish(start_all_reduce(team, tensor, op), async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Combines the ranks' tensors on rank `dst`. The others' stay as they are."""
    if not (team := participating(group, "reduce")):
        return None
    root, data = rank_in(team, dst, group_dst, "dst"), writable(tensor, "reduce")
    reduction = _Reduction(op, data, team, "reduce")

    def body(engine: Engine) -> None:
        with engine.updating(data) as staged:
            engine.reduce(staged, reduction.op, root)
            if root == team.rank():
                reduction.finish(staged)

    details = f"by {op.name} to rank {team._ranks[root]}"
    return _finish(_start(team, "reduce", data, details, body, [tensor]), async_op)


def start_all_gather(
    group: ProcessGroup, outputs: list[Tensor], tensor: Tensor, name: str = "all_gather"
) -> Work:
    """`outputs` has a tensor for each rank, or one for all."""
    data, parts = readable(tensor, name), [writable(part, name) for part in outputs]
    check_alike(parts, data, name, data.numel() * group.size() // len(parts))

    def body(engine: Engine) -> None:
        with engine.filling(parts) as whole:
            engine.all_gather(whole, engine.stage(data))

    return _start(group, name, data, "", body, outputs)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fills the list with every rank's tensor."""
    if not (team := participating(group, "all_gather")):
        return None
    outputs = one_for_each(tensor_list, team, "all_gather")
    return _finish(start_all_gather(team, outputs, tensor), async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fills the output with every rank's input, one after the other."""
    if not (team := participating(group, "all_gather_into_tensor")):
        return None
    return _finish(start_all_gather(team, [output_tensor], input_tensor), async_op)


def _root_list(
    parts: Sequence[Tensor] | None, group: ProcessGroup, root: int, name: str
) -> list[Tensor]:
    if root == group.rank():
        return one_for_each(parts, group, name)
    if parts:
        raise ValueError(f"{name}: only rank {group._ranks[root]} may pass a list")
    return []


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Fills the list of rank `dst`, by default 0, with every rank's tensor."""
    if not (team := participating(group, "gather")):
        return None
    root = root_in(team, dst, group_dst, "dst")
    data, outputs = readable(tensor, "gather"), _root_list(gather_list, team, root, "gather")
    parts = [writable(part, "gather") for part in outputs]
    check_alike(parts, data, "gather", data.numel())

    def body(engine: Engine) -> None:
        with engine.filling(parts) if parts else contextlib.nullcontext() as whole:
            engine.gather(whole, engine.stage(data), root)

    details = f"to rank {team._ranks[root]}"
    return _finish(_start(team, "gather", data, details, body, outputs), async_op)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Gives each rank its entry in the list of rank `src`, by default 0."""
    if not (team := participating(group, "scatter")):
        return None
    root = root_in(team, src, group_src, "src")
    data = writable(tensor, "scatter")
    parts = [readable(part, "scatter") for part in _root_list(scatter_list, team, root, "scatter")]
    check_alike(parts, data, "scatter", data.numel())

    def body(engine: Engine) -> None:
        with engine.filling([data]) as own:
            engine.scatter(own, engine.join(parts) if parts else None, root)

    details = f"from rank {team._ranks[root]}"
    return _finish(_start(team, "scatter", data, details, body, [tensor]), async_op)


def _start_reduce_scatter(
    group: ProcessGroup, output: Tensor, inputs: list[Tensor], op: ReduceOp
) -> Work:
    name = "reduce_scatter"
    data, parts = writable(output, name), [readable(part, name) for part in inputs]
    check_alike(parts, data, name, data.numel() * group.size() // len(parts))
    reduction = _Reduction(op, data, group, name)

    def body(engine: Engine) -> None:
        with engine.filling([data]) as own:
            engine.reduce_scatter(own, engine.join(parts), reduction.op)
            reduction.finish(own)

    return _start(group, name, data, f"by {op.name}", body, [output])


def reduce_scatter(
    output: Tensor,
    input_list: list[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Gives each rank the combination of all ranks' entries for it."""
    if not (team := participating(group, "reduce_scatter")):
        return None
    inputs = one_for_each(input_list, team, "reduce_scatter")
    return _finish(_start_reduce_scatter(team, output, inputs, op), async_op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """As `reduce_scatter`, with the entries one after the other in one tensor."""
    if not (team := participating(group, "reduce_scatter_tensor")):
        return None
    return _finish(_start_reduce_scatter(team, output, [input], op), async_op)


all_gather_single, reduce_scatter_single = all_gather_into_tensor, reduce_scatter_tensor


def start_all_to_all(
    group: ProcessGroup,
    outputs: Sequence[Tensor],
    inputs: Sequence[Tensor],
    name: str = "all_to_all",
) -> Work:
    targets, parts = [writable(x, name) for x in outputs], [readable(x, name) for x in inputs]
    check_alike([*targets, *parts], parts[0], name)
    receives, sends = [x.numel() for x in targets], [x.numel() for x in parts]

    def body(engine: Engine) -> None:
        coming, ones = rushlight.empty(group.size(), dtype=rushlight.int64), [1] * group.size()
        group._gloo.all_to_all(coming, ones, rushlight.tensor(sends), ones)
        verdict = "the sizes fit"
        for sender, sent, expected in zip(group._ranks, coming.tolist(), receives, strict=True):
            if sent != expected:
                own = group._ranks[group.rank()]
                verdict = f"rank {sender} sends {sent} elements, and rank {own} takes {expected}"
        group._agree(name, verdict)
        if sends[group.rank()] != receives[group.rank()]:  # A single rank agrees with itself.
            raise ValueError(verdict)
        with engine.filling(targets) as whole:
            engine.all_to_all(whole, receives, engine.join(parts), sends)

    details = group._describe(parts[0].new_empty(0)).replace("of 0", "of")
    return group._collective(name, details, parts[0], body, outputs)


def all_to_all(
    output_tensor_list: list[Tensor],
    input_tensor_list: list[Tensor],
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """Rank i's input j becomes rank j's output i. The sizes may differ."""
    if not (team := participating(group, "all_to_all")):
        return None
    outputs = one_for_each(output_tensor_list, team, "all_to_all")
    inputs = one_for_each(input_tensor_list, team, "all_to_all")
    return _finish(start_all_to_all(team, outputs, inputs), async_op)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Group = None,
    async_op: bool = False,
) -> Work | None:
    """As `all_to_all`, on parts of the first dimension, which are equal by default."""
    name = "all_to_all_single"
    if not (team := participating(group, name)):
        return None

    def split(tensor: Tensor, sizes: Sequence[int] | None) -> list[Tensor]:
        data = readable(tensor, name)
        if not sizes and len(data) % team.size():
            raise ValueError(f"{name}: {len(data)} rows do not divide among {team.size()} ranks")
        parts = data.split(list(sizes or [len(data) // team.size()] * team.size()))
        return one_for_each(parts, team, name)

    outputs, inputs = split(output, output_split_sizes), split(input, input_split_sizes)
    return _finish(start_all_to_all(team, outputs, inputs), async_op)


def barrier(
    group: Group = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Waits for all ranks, after the work that is queued on the GPUs in `device_ids`.

    `timeout` takes the place of the group's.
    """
    if not (team := participating(group, "barrier")):
        return None
    for device in device_ids or ():
        if rushlight.cuda.is_initialized():
            rushlight.cuda.synchronize(device)
    return _finish(_start_barrier(team, "barrier", timeout), async_op)


def _start_barrier(group: ProcessGroup, name: str, timeout: timedelta | None) -> Work:
    return group._collective(name, "", seconds=None if timeout is None else seconds_of(timeout))


def monitored_barrier(
    group: Group = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    """A barrier with a time-out of its own. Its error always names all ranks that are missing."""
    if team := participating(group, "monitored_barrier"):
        _start_barrier(team, "monitored_barrier", timeout).wait()
