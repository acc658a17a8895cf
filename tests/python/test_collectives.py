import functools
import io
import os
import signal
import subprocess
import sys
import time
import weakref
from datetime import timedelta

import numpy as np
import pytest
from ranks import on_ranks

import rushlight as torch
from rushlight import distributed as dist
from rushlight.distributed import ReduceOp, _coalesced
from rushlight.testing import assert_close

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.bool, torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
COMBINE = {
    ReduceOp.SUM: torch.add, ReduceOp.PRODUCT: torch.mul,
    ReduceOp.MIN: torch.minimum, ReduceOp.MAX: torch.maximum,
    ReduceOp.BAND: torch.bitwise_and, ReduceOp.BOR: torch.bitwise_or,
    ReduceOp.BXOR: torch.bitwise_xor,
}  # fmt: skip


def of_rank(rank, *shape, dtype=torch.float32):
    source = torch.Generator().manual_seed(rank)
    return torch.randint(4, shape, generator=source).to(dtype)


def total(size, *shape):
    return sum(of_rank(rank, *shape) for rank in range(size))


def test_gloo_is_loaded_only_with_a_group():
    code = "import rushlight.distributed; print(open('/proc/self/maps').read())"
    maps = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert "/_C." in maps and "gloo" not in maps


@pytest.mark.parametrize("name", ["rpc", "fsdp"])
def test_what_is_out_of_scope_is_refused_by_name(name):
    with pytest.raises(ImportError, match=rf"lacks torch\.distributed\.{name}"):
        __import__(f"rushlight.distributed.{name}")
    assert not hasattr(dist, name)


@on_ranks(1, 3)
def test_every_reduction_of_every_dtype(rank, size):
    for dtype in FLOATS + INTEGERS:
        for op, combine in COMBINE.items():
            if op < ReduceOp.BAND or dtype in INTEGERS:
                dist.all_reduce(own := of_rank(rank, 37, dtype=dtype), op)
                parts = [of_rank(other, 37, dtype=dtype) for other in range(size)]
                assert torch.equal(own, functools.reduce(combine, parts)), (dtype, op)
    dist.all_reduce(own := of_rank(rank, 5), ReduceOp.AVG)
    assert_close(own, total(size, 5) / size)
    dist.all_reduce(own := torch.tensor(torch.nan if rank == size // 2 else 1.0), ReduceOp.MAX)
    assert own.isnan()


@on_ranks(1, 2, 4)
def test_the_collectives_at_each_size(rank, size):
    root = size - 1
    for count in 0, 1, 3, 300_001:
        own, everyone = of_rank(rank, count), [of_rank(other, count) for other in range(size)]
        dist.broadcast(result := own.clone(), root)
        assert torch.equal(result, everyone[root])
        dist.all_reduce(result := own.clone())
        assert torch.equal(result, sum(everyone))
        dist.reduce(result := own.clone(), root)
        assert torch.equal(result, sum(everyone) if rank == root else own)
        dist.all_gather(parts := [torch.empty(count) for _ in everyone], own)
        assert_close(parts, everyone)
        dist.all_gather_into_tensor(result := torch.empty(size, count), own)
        assert torch.equal(result, torch.stack(everyone))
        parts = [torch.empty(count) for _ in everyone] if rank == root else None
        dist.gather(own, parts, root)
        assert_close(parts, everyone if rank == root else None)
        dist.scatter(result := torch.empty(count), parts, root)
        assert torch.equal(result, own)
        dist.reduce_scatter(result, [part + rank for part in everyone], ReduceOp.MAX)
        assert torch.equal(result, own + root)
        dist.reduce_scatter_tensor(result, torch.cat(everyone), ReduceOp.AVG)
        assert torch.equal(result, own)
        dist.all_to_all_single(result := torch.empty(size * count), own.repeat(size))
        assert torch.equal(result, torch.cat(everyone))
    parts = [torch.empty(rank) for _ in range(size)]
    dist.all_to_all(parts, [torch.full((other,), 1.0 * rank) for other in range(size)])
    assert [part.tolist() for part in parts] == [[other] * rank for other in range(size)]


@on_ranks(2)
def test_views_layouts_and_shared_buffers(rank, size):
    whole = of_rank(rank, 6, 4)
    dist.all_reduce(whole.T[1:3])
    assert torch.equal(whole[:, 1:3], total(size, 6, 4)[:, 1:3])
    assert torch.equal(whole[:, 0], of_rank(rank, 6, 4)[:, 0])

    layout = torch.channels_last if rank else torch.contiguous_format
    dist.all_reduce(images := of_rank(rank, 2, 3, 4, 5).contiguous(memory_format=layout))
    assert torch.equal(images, total(size, 2, 3, 4, 5))

    original = of_rank(rank, 1 << 16)
    dist.all_reduce(original.clone())
    assert torch.equal(original, of_rank(rank, 1 << 16))

    torch.manual_seed(rank)
    layer, images = torch.nn.Conv2d(16, 16, 3).requires_grad_(False), torch.ones(1, 16, 20, 20)
    dist.broadcast(expected := layer(images).relu(), 0)  # A pending form, and packed weights.
    for parameter in layer.parameters():
        dist.broadcast(parameter, 0)
    assert torch.equal(layer(images).relu(), expected)


@on_ranks(3)
def test_handles_and_messages(rank, size):
    tensors = [torch.full((1000,), 1.0 * step) for step in range(20)]
    works = [dist.all_reduce(tensor, async_op=True) for tensor in tensors]
    assert works[-1].get_future().then(lambda done: done.value()[0][0].item()).wait() == 19 * size
    assert all(work.is_completed() and work.wait() for work in works)

    after, before, got = (rank + 1) % size, (rank - 1) % size, torch.empty(3, 100_000)
    receives = [dist.irecv(got[0], before, tag=7), dist.irecv(got[1], before)]
    receives.append(dist.irecv(got[2], before))
    for value, tag in (1.0, 0), (2.0, 0), (0.0, 7):
        dist.send(torch.full((100_000,), value), after, tag=tag)
    assert all(work.wait() for work in receives) and got[:, -1].tolist() == [0, 1, 2]

    own, got = torch.tensor(rank), torch.tensor(-1)
    batch = [dist.P2POp(dist.isend, own, after), dist.P2POp(dist.irecv, got, before)]
    assert all(work.wait() for work in dist.batch_isend_irecv(batch)) and got == before
    if rank:
        dist.send(own, 0, tag=1)
    else:
        assert {(dist.recv(got, tag=1), int(got)) for _ in range(2)} == {(1, 1), (2, 2)}


@on_ranks(4)
def test_groups(rank, size):
    odd = dist.new_group([3, 1])
    own = torch.tensor(rank)
    if rank % 2:
        assert (dist.get_rank(odd), dist.get_world_size(odd)) == (rank // 2, 2)
        assert dist.get_global_rank(odd, 1) == 3 and dist.get_backend(odd) == "gloo"
        dist.broadcast(own, 3, odd)
        assert own == 3
        with pytest.raises(ValueError, match="rank 0 is not in the group"):
            dist.broadcast(own, 0, odd)
    else:
        assert odd == dist.GroupMember.NON_GROUP_MEMBER and dist.get_rank(odd) == -1
        with pytest.warns(UserWarning, match="not in the group"):
            dist.all_reduce(own, group=odd)
    dist.destroy_process_group(odd)
    backwards = dist.new_group([3, 2, 1, 0], sort_ranks=False)
    dist.all_gather_into_tensor(ranks := torch.empty(4), torch.tensor([1.0 * rank]), backwards)
    assert ranks.tolist() == [3, 2, 1, 0] and dist.get_rank(backwards) == 3 - rank
    pair, _ = dist.new_subgroups(2, group_desc="pairs")
    dist.all_reduce(own := torch.tensor(rank), group=pair)
    assert own == (1, 5)[rank // 2]
    assert list(torch.utils.data.DistributedSampler(range(8), shuffle=False)) == [rank, rank + 4]


@on_ranks(1, 3)
def test_collectives_that_have_derivatives(rank, size):
    last, F = size - 1, dist.nn.functional
    for collective, plainly in (
        (F.all_reduce, lambda xs, _: sum(xs)),
        (lambda x: F.all_reduce(x, ReduceOp.AVG), lambda xs, _: sum(xs) / size),
        (lambda x: torch.cat(F.all_gather(x)), lambda xs, _: torch.cat(xs)),
        (lambda x: F.broadcast(x, last), lambda xs, _: xs[last]),
        (lambda x: F.reduce(x, last, ReduceOp.AVG), lambda xs, r: sum(xs) / size * (r == last)),
    ):
        inputs = [of_rank(other, 2, 3).t().requires_grad_() for other in range(size)]
        own = inputs[rank].detach().requires_grad_()
        assert_close(result := collective(own), plainly(inputs, rank))
        (slope,) = torch.autograd.grad((result + rank).pow(3).sum(), own, create_graph=True)
        loss = sum((plainly(inputs, other) + other).pow(3).sum() for other in range(size))
        slopes = torch.autograd.grad(loss, inputs, create_graph=True, materialize_grads=True)
        assert_close(slope, slopes[rank])
        slope.square().sum().backward()
        total = sum(each.square().sum() for each in slopes)
        assert_close(own.grad, torch.autograd.grad(total, inputs, materialize_grads=True)[rank])
    with pytest.raises(NotImplementedError, match="only SUM and AVG"):
        F.all_reduce(own, ReduceOp.MAX)


@on_ranks(2)
def test_a_barrier_with_a_time_out_of_its_own(rank, size):
    from rushlight.distributed.distributed_c10d import _get_default_group, barrier

    group = dist.new_group()
    if rank == 0:
        with pytest.raises(dist.DistBackendError, match=r"0\.1 s waiting for rank 1"):
            barrier(group, timeout=timedelta(seconds=0.1))
    barrier(_get_default_group())


class Unknown:
    pass


@on_ranks(3)
def test_objects(rank, size):
    def of(rank):
        return {"name": "x" * 1000 * rank, "values": (torch.ones(rank), np.float32(rank), {None})}

    def check(values, ranks):
        assert repr(values) == repr([of(rank) for rank in ranks])

    dist.all_gather_object(values := [None] * size, of(rank))
    check(values, range(size))
    dist.broadcast_object_list(values := [of(rank), of(rank + 1)], 1)
    check(values, [1, 2])
    dist.gather_object(of(rank), values := [None] * size if rank == 2 else [], 2)
    check(values, range(size) if rank == 2 else [])
    dist.scatter_object_list(values := [None], [of(other) for other in range(size)], 1)
    check(values, [rank])
    if rank == 2:
        dist.send_object_list([of(5)], 0)
    elif rank == 0:
        assert dist.recv_object_list(values) == 2
        check(values, [5])

    for value in Unknown(), io.open:
        with pytest.raises(torch.serialization.CheckpointError, match=r"Unknown|open"):
            dist.all_gather_object([None] * size, value)
    with torch.serialization.safe_globals([Unknown]):
        dist.all_gather_object(values := [None] * size, Unknown())
    assert all(isinstance(value, Unknown) for value in values)


@on_ranks(2)
def test_a_coalesced_broadcast_holds_few_buckets(rank, size):
    def tensors(rank):
        dtypes = 5 * (FLOATS + INTEGERS)
        small = [of_rank(rank + 2 * i, i, 3, dtype=dtype).T for i, dtype in enumerate(dtypes)]
        return [*small, of_rank(rank, 5000), torch.nn.Parameter(of_rank(rank))]

    own, buckets, start = tensors(rank), [], _coalesced.start_broadcast

    def watched(group, bucket, *rest):
        if bucket.nbytes <= 600:
            buckets.append(weakref.ref(bucket))
        assert sum(bucket() is not None and bucket().dim() == 1 for bucket in buckets) <= 3
        return start(group, bucket, *rest)

    _coalesced.start_broadcast = watched
    dist.broadcast_coalesced(own, 1, buffer_size=600, max_in_flight=2)
    assert 10 < len(buckets) < len(own) - 10
    assert_close(own, tensors(1))


@on_ranks(2)
def test_bad_arguments(rank, size):
    one, frozen = torch.ones(2), np.ones(2)
    frozen.flags.writeable = False
    for error, words, call in [
        (ValueError, "twice", dist.init_process_group),
        (TypeError, "needs a Tensor", lambda: dist.all_reduce([one])),
        (TypeError, "ReduceOp", lambda: dist.all_reduce(one, "sum")),
        (ValueError, "needs integers", lambda: dist.all_reduce(one, ReduceOp.BOR)),
        (RuntimeError, "share memory", lambda: dist.all_reduce(one.expand(2, 2))),
        (RuntimeError, "read-only", lambda: dist.all_reduce(torch.from_numpy(frozen))),
        (ValueError, "rank 2", lambda: dist.broadcast(one, 2)),
        (ValueError, "list of 2", lambda: dist.all_gather([one], one)),
        (ValueError, "2 elements", lambda: dist.all_gather([one, one[:1]], one)),
        (ValueError, "alike", lambda: dist.all_gather([one, one.long()], one)),
        (ValueError, "4 elements", lambda: dist.all_gather_into_tensor(one, one)),
        (ValueError, "only rank", lambda: dist.gather(one, [one, one], 1 - rank)),
        (ValueError, "itself", lambda: dist.send(one, rank)),
        (ValueError, "distinct", lambda: dist.new_group([0, 0])),
        (ValueError, "lacks the backend 'mpi'", lambda: dist.new_group(backend="mpi")),
        (TypeError, "timedelta", lambda: dist.new_group(timeout=3)),
    ]:
        with pytest.raises(error, match=words):
            call()
    dist.barrier()


@on_ranks(3)
def test_a_mismatch_is_named_and_leaves_the_group_usable(rank, size):
    odd, one = rank == 2, torch.ones(2)
    for words, call in [
        (
            "0, 1: all_reduce of 3 float32.*rank 2: all_reduce of 9",
            lambda: dist.all_reduce(torch.ones(9 if odd else 3)),
        ),
        ("rank 2: all_reduce of 2 int32", lambda: dist.all_reduce(one.int() if odd else one)),
        ("rank 2: barrier", lambda: dist.barrier() if odd else dist.all_reduce(one)),
        ("rank 2: broadcast .* from rank 1", lambda: dist.broadcast(one, int(odd))),
        (
            "rank 2 sends 2 elements",
            lambda: dist.all_to_all_single(torch.ones(3), torch.ones(6 if odd else 3)),
        ),
    ]:
        with pytest.raises(dist.DistBackendError, match=words):
            call()
    if not odd:
        with pytest.raises(dist.DistBackendError, match=f"mismatch.*rank {1 - rank} one of"):
            dist.send(torch.ones(99), 1) if rank == 0 else dist.recv(one, 0)
    dist.all_reduce(one)
    assert one.tolist() == [3, 3]


def vanish(*_):
    os._exit(0)


@on_ranks(2, 4)
def test_a_dead_rank_is_named(rank, size):
    if rank == 1:
        vanish()
    with pytest.raises(dist.DistNetworkError, match=r"^new_group failed.* to rank 1 is lost"):
        dist.new_group([rank, 1])
    with pytest.raises(dist.DistNetworkError, match=r"^all_gather failed.* to rank 1 is lost"):
        dist.all_gather_into_tensor(torch.ones(size), torch.ones(1))
    with pytest.raises(dist.DistError, match=r"barrier cannot run.* rank 1"):
        dist.barrier()


@on_ranks(3)
def test_a_rank_that_dies_in_the_middle_of_a_collective_is_named(rank, size):
    data = torch.ones(1 << 20)
    if rank == 1:
        signal.signal(signal.SIGALRM, vanish)
        signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(dist.DistNetworkError, match=r"^all_reduce failed.* to rank 1 is lost"):
        while True:
            dist.all_reduce(data, ReduceOp.MAX)


@on_ranks(2)
def test_a_receive_from_anyone_ends_when_nobody_is_left(rank, size):
    if rank == 0:
        with pytest.raises(dist.DistNetworkError, match=r"recv failed.* rank 1"):
            dist.recv(torch.ones(1))
    else:
        dist.irecv(torch.ones(1))  # Nor does this keep the rank from leaving.
        time.sleep(0.1)


@on_ranks(4)
def test_stalled_ranks_are_named(rank, size):
    spare, absent = dist.new_group(), rank in (1, 3)
    if not absent:
        with pytest.raises(
            dist.DistBackendError, match=r"monitored_barrier.*timed out.*ranks 1, 3"
        ):
            dist.monitored_barrier(spare, timedelta(seconds=1))
    dist.barrier()
    if absent:
        with pytest.raises(dist.DistError, match=r"because .*waiting for ranks 1, 3"):
            dist.barrier(spare)
    if rank == 0:
        work = dist.barrier(async_op=True)
        with pytest.raises(dist.DistBackendError, match="barrier timed out"):
            work.wait(timedelta(milliseconds=20))
        dist.send(torch.ones(1), 1)
        assert work.wait()
    else:
        assert rank != 1 or dist.recv(torch.ones(1), 0) == 0
        dist.barrier()
