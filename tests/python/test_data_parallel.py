import contextlib
import copy
import dataclasses
import gc
import os
import weakref

import pytest
from ranks import assert_same_on_all_ranks, on_ranks

import rushlight as torch
from rushlight import distributed as dist, nn
from rushlight.nn.parallel import DistributedDataParallel as DDP
from rushlight.testing import assert_close
from rushlight.utils.checkpoint import checkpoint

TINY = 200 / 2**20  # As bucket_cap_mb, it gives small networks several buckets.


def convolutional(norm=nn.Identity):
    layers = nn.Conv2d(3, 16, 3, bias=False), norm(16), nn.ReLU(), nn.Conv2d(16, 4, 3), nn.Tanh()
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(4 * 4 * 4, 2))


def pair(rank, make, **options):
    """A wrapped network from this rank's own seed, and a plain one from rank 0's."""
    torch.manual_seed(0)
    plain = make()
    torch.manual_seed(rank)
    wrapped = DDP(make(), bucket_cap_mb=TINY, **options)
    torch.manual_seed(99)
    return wrapped, plain


def gradients(module):
    return [parameter.grad for parameter in module.parameters()]


def train_both(wrapped, plain, rank, size):
    optimizers = [torch.optim.SGD(net.parameters(), 0.1, momentum=0.9) for net in (wrapped, plain)]
    for step in range(4):
        images = torch.randn(4 * size, 3, 8, 8)
        for net, optimizer, batch in zip(
            (wrapped, plain), optimizers, (images.chunk(size)[rank], images), strict=True
        ):
            optimizer.zero_grad(set_to_none=step % 2 == 0)
            (net(batch) - 1).square().mean().backward()
            optimizer.step()
    assert_close(wrapped.module.state_dict(), plain.state_dict())
    assert_same_on_all_ranks(wrapped.state_dict().values())


@on_ranks(1, 2, 3, 4)
def test_training_matches_one_process_on_the_whole_batch(rank, size):
    train_both(*pair(rank, convolutional), rank, size)
    torch.manual_seed(0)
    plain = convolutional(nn.BatchNorm2d).to(memory_format=torch.channels_last)
    train_both(
        DDP(nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain))), plain, rank, size
    )


@on_ranks(2)
def test_a_scripted_module(rank, size):
    torch.manual_seed(0)
    plain = convolutional()
    train_both(DDP(torch.jit.script(copy.deepcopy(plain)), bucket_cap_mb=TINY), plain, rank, size)

    normed = DDP(torch.jit.script(convolutional(nn.BatchNorm2d)))
    normed(torch.randn(2, 3, 8, 8) + rank).sum().backward()
    assert_same_on_all_ranks([*normed.buffers(), *gradients(normed)])


@on_ranks(2)
def test_gradients_live_in_buckets_that_go_out_during_backward(rank, size):
    net = DDP(nn.Sequential(*(nn.Linear(4, 4) for _ in range(4))), bucket_cap_mb=160 / 2**20)
    events = []

    def average(state, bucket):
        events.append(bucket.index())
        assert [g.shape for g in bucket.gradients()] == [p.shape for p in bucket.parameters()]
        work = dist.all_reduce(bucket.buffer().div_(state), async_op=True)
        return work.get_future().then(lambda done: done.value()[0])

    net.register_comm_hook(size, average)
    net.module[0].weight.register_hook(lambda _: events.append("first layer"))
    net(torch.full((1, 4), 1.0 * rank)).sum().backward()
    assert events == [0, "first layer", 1]
    assert len({grad.untyped_storage().data_ptr() for grad in gradients(net)}) == 2
    assert_same_on_all_ranks(gradients(net))
    assert net.module[3].bias.grad.tolist() == [1] * 4

    kept, values = gradients(net), copy.deepcopy(gradients(net))
    net.zero_grad()
    net(torch.randn(5, 4)).sum().backward()
    assert_close(kept, values, rtol=0, atol=0)


@on_ranks(2)
def test_the_ready_made_hooks(rank, size):
    hooks = dist.algorithms.ddp_comm_hooks.default_hooks
    for hook in hooks.allreduce_hook, hooks.fp16_compress_hook, hooks.bf16_compress_hook:
        wrapped, plain = pair(rank, convolutional)
        wrapped.register_comm_hook(None, hook)
        images = torch.randn(4, 3, 8, 8)
        wrapped(images.chunk(size)[rank]).mean().backward()
        plain(images).mean().backward()
        assert_close(gradients(wrapped), gradients(plain), rtol=0.02, atol=2e-3)


@on_ranks(2)
def test_accumulation_with_and_without_no_sync(rank, size):
    wrapped, plain = pair(rank, convolutional)
    for step, images in enumerate(torch.randn(5, 4, 3, 8, 8)):
        synchronises = step in (2, 3, 4)
        with contextlib.nullcontext() if synchronises else wrapped.no_sync():
            wrapped(images.chunk(size)[rank]).mean().backward()
        plain(images).mean().backward()
        if synchronises:
            assert_close(gradients(wrapped), gradients(plain))
        else:
            assert not torch.allclose(gradients(wrapped)[0], gradients(plain)[0])


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Linear(3, 3)
        self.heads = nn.ModuleList(nn.Linear(3, 9).double() for _ in range(3))

    def forward(self, x, head):
        return {"scores": self.heads[head](self.stem(x).double())}


@on_ranks(2)
def test_unused_parameters(rank, size):
    for option in "find_unused_parameters", "static_graph":
        wrapped, plain = pair(rank, Branches, **{option: True})
        for inputs in torch.randn(3, size, 5, 3):
            wrapped.zero_grad(), plain.zero_grad()
            wrapped(inputs[rank], head=rank)["scores"].sum().backward()
            (sum(plain(x, i)["scores"].sum() for i, x in enumerate(inputs)) / size).backward()
            assert_close(gradients(wrapped), gradients(plain))
            assert wrapped.module.heads[2].weight.grad is None
    with pytest.raises(RuntimeError, match=r"'heads\.2\.weight'.*find_unused_parameters=True"):
        DDP(Branches())(inputs[0], 0)["scores"].sum().backward()


@on_ranks(2)
def test_two_forwards_through_batch_norm_and_one_or_two_backwards(rank, size):
    wrapped, plain = pair(rank, lambda: convolutional(nn.BatchNorm2d))
    for together in True, False:
        wrapped.zero_grad(), plain.zero_grad()
        images = torch.randn(size, 2, 4, 3, 8, 8)
        losses = [wrapped(batch).square().mean() for batch in images[rank]]
        for loss in [sum(losses)] if together else losses:
            loss.backward()
        (sum(plain(batch).square().mean() for batch in images.flatten(0, 1)) / size).backward()
        assert_close(gradients(wrapped), gradients(plain))


@on_ranks(2)
def test_two_backwards_from_the_fields_of_a_dataclass(rank, size):
    Heads = dataclasses.make_dataclass("Heads", ["first", "second"])

    class TwoHeads(nn.Linear):
        def forward(self, x):
            return Heads(*super().forward(x).unbind(1))

    wrapped = DDP(TwoHeads(3, 2))
    heads = wrapped(torch.full((4, 3), 1.0 + rank))
    heads.first.sum().backward(retain_graph=True)
    heads.second.sum().backward()
    assert_close(wrapped.module.weight.grad, torch.full((2, 3), 6.0))


@on_ranks(2)
def test_two_networks_of_which_one_is_frozen_by_turns(rank, size):
    (maker, plain_maker), (judge, plain_judge) = (pair(rank, lambda: nn.Linear(3, 3)) for _ in "12")
    for frozen in True, False, True, False:
        inputs = torch.randn(4, 3)
        for first, second, batch in [
            (maker, judge, inputs.chunk(size)[rank]),
            (plain_maker, plain_judge, inputs),
        ]:
            first.zero_grad(), second.zero_grad()
            second.requires_grad_(not frozen)(first(batch)).square().mean().backward()
        assert_close(
            gradients(maker) + gradients(judge), gradients(plain_maker) + gradients(plain_judge)
        )


@on_ranks(2)
def test_buffers_follow_rank_0_which_may_evaluate_alone(rank, size):
    torch.manual_seed(rank)
    shared, own = DDP(nn.BatchNorm1d(3)), DDP(nn.BatchNorm1d(3), broadcast_buffers=False)
    for _ in range(2):
        for net in shared, own:
            net(torch.randn(8, 3) + 10 * rank).sum().backward()
        if rank == 0:
            with torch.no_grad():
                shared.eval()(torch.randn(8, 3))
                shared.train()
    assert_same_on_all_ranks(shared.buffers())
    assert shared.module.running_mean.max() < 1 and (own.module.running_mean.max() > 1) == rank
    shared.module.running_mean.fill_(rank + 5)
    assert_close(shared.eval()(torch.full((1, 3), 5.0)), torch.zeros(1, 3))


@on_ranks(2, 3)
def test_join_finishes_uneven_inputs(rank, size):
    counts = [5, 6, 0][:size]
    for by_all in True, False:
        wrapped, plain = pair(rank, lambda: convolutional(nn.BatchNorm2d))
        images = torch.randn(6, size, 2, 3, 8, 8)
        optimizers = [torch.optim.SGD(net.parameters(), 0.1) for net in (wrapped, plain)]
        with wrapped.join(divide_by_initial_world_size=by_all):
            for step in range(counts[rank]):
                optimizers[0].zero_grad()
                wrapped(images[step, rank]).mean().backward()
                optimizers[0].step()
        for step in range(6):
            losses = [plain(images[step, i]).mean() for i in range(size) if step < counts[i]]
            optimizers[1].zero_grad()
            (sum(losses) / (size if by_all else len(losses))).backward()
            optimizers[1].step()
        assert_close(list(wrapped.parameters()), list(plain.parameters()))
        assert_same_on_all_ranks(wrapped.state_dict().values())

    with (
        pytest.raises(RuntimeError, match="rank 0 exhausted"),
        dist.algorithms.Join([wrapped], throw_on_early_termination=True),
    ):
        for step in range(1 + bool(rank)):
            wrapped(images[step, rank]).mean().backward()


@on_ranks(2)
def test_uneven_inputs_without_join_are_an_error(rank, size):
    net = DDP(nn.Linear(2, 2))
    for _ in range(5):
        net(torch.ones(2)).sum().backward()
    with pytest.raises(dist.DistError, match=r"rank 0: barrier; rank 1: all_reduce \(Distributed"):
        net(torch.ones(2)).sum().backward() if rank else dist.barrier()
    if rank == 0:
        os._exit(0)
    with pytest.raises(dist.DistError, match=r"all_reduce .* rank 0 is lost"):
        net(torch.ones(2)).sum().backward()


@on_ranks(3)
def test_the_ranks_must_hold_the_same_model(rank, size):
    odd = rank == 2
    for words, module in [
        (r"\[2, 3\] .* for 'weight'", nn.Linear(3, 2) if odd else nn.Linear(2, 3)),
        ("nothing for 'bias'", nn.Linear(2, 2, bias=not odd)),
        ("float64", nn.Linear(2, 2, dtype=torch.float64 if odd else None)),
    ]:
        with pytest.raises(RuntimeError, match=f"same model.*rank 2 has .*{words}"):
            DDP(module)
    with pytest.raises(RuntimeError, match="no parameter"):
        DDP(nn.ReLU())
    with pytest.raises(ValueError, match="device_ids"):
        DDP(nn.Linear(2, 2), device_ids=[0])


class Nested(torch.autograd.Function):
    """Runs a layer again in backward, with a backward pass of its own."""

    @staticmethod
    def forward(ctx, layer, x):
        ctx.layer, ctx.x = layer, x.detach().requires_grad_()
        return layer(x)

    @staticmethod
    def backward(ctx, grad):
        with torch.enable_grad():
            ctx.layer(ctx.x).backward(grad)
        return None, ctx.x.grad


class Recomputed(nn.Module):
    def __init__(self, through, times):
        super().__init__()
        self.first, self.second, self.through, self.times = (
            nn.Linear(3, 3),
            nn.Linear(3, 3),
            through,
            times,
        )

    def forward(self, x):
        x = self.first(x)
        for _ in range(self.times):
            x = self.through(self.second, x)
        return x.square().mean()


@on_ranks(2)
def test_checkpoints_and_passes_inside_passes(rank, size):
    for through, times, static in (
        (checkpoint, 2, False),
        (Nested.apply, 1, False),
        (Nested.apply, 2, True),
    ):
        wrapped, plain = pair(rank, lambda: Recomputed(through, times), static_graph=static)  # noqa: B023
        for inputs in torch.randn(2, 4, 3):
            wrapped(inputs.chunk(size)[rank]).backward()
            plain(inputs).backward()
            assert_close(gradients(wrapped), gradients(plain))
    with pytest.raises(RuntimeError, match="static_graph=True"):
        DDP(Recomputed(Nested.apply, 2))(inputs).backward()


@on_ranks(2)
def test_a_failed_pass_a_copy_and_letting_go(rank, size):
    wrapped, plain = pair(rank, convolutional)
    images = torch.randn(4, 3, 8, 8)
    with wrapped.module[0].weight.register_hook(lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        wrapped(images).sum().backward()
    plain(images).mean().backward()
    for net in wrapped, copy.deepcopy(wrapped):
        net.zero_grad()
        net(images.chunk(size)[rank]).mean().backward()
        assert_close(gradients(net), gradients(plain))

    wrapped(images)
    module, gone = wrapped.module, weakref.ref(wrapped)
    del wrapped
    gc.collect()
    assert gone() is None
    if rank == 0:
        module(images).sum().backward()
    dist.barrier()


@on_ranks(3)
def test_sync_batch_norm_matches_the_whole_batch(rank, size):
    rows = [slice(0, 1), slice(1, 1), slice(1, 7)][rank]
    for shape, dtype, options in [
        ((7, 5), torch.float64, {"momentum": None}),
        ((7, 5, 3, 4), torch.float32, {}),
        ((7, 5, 6), torch.float32, {"affine": False, "track_running_stats": False}),
        ((7, 5, 2, 2, 3), torch.bfloat16, {}),
    ]:
        kind = {2: nn.BatchNorm1d, 3: nn.BatchNorm1d, 4: nn.BatchNorm2d, 5: nn.BatchNorm3d}
        plain = kind[len(shape)](5, **options).double()
        for parameter in plain.parameters():
            nn.init.normal_(parameter)
        synced = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain))
        synced.to(torch.promote_types(dtype, torch.float32))
        values, upstream = (torch.randn(shape) + 5).to(dtype), torch.randn(shape).to(dtype)
        whole, own = values.double().clone().requires_grad_(), values[rows].clone().requires_grad_()
        (expected := plain(whole).relu()).backward(upstream.double())
        (result := synced(own).relu_()).backward(upstream[rows])
        for grad in gradients(synced):
            dist.all_reduce(grad)
        tolerance = {torch.float64: 1e-10, torch.float32: 1e-4, torch.bfloat16: 5e-2}[dtype]
        assert result.dtype == dtype
        assert_close(
            [result, own.grad, *gradients(synced), *synced.buffers()],
            [expected[rows], whole.grad[rows], *gradients(plain), *plain.buffers()],
            rtol=tolerance,
            atol=tolerance,
            check_dtype=False,
        )
    assert not nn.SyncBatchNorm(2)(torch.full((rank + 1, 2, 3), 1e10)).any()
    with pytest.raises(ValueError, match="more than 1 value"):
        nn.SyncBatchNorm(2)(torch.ones(int(rank == 0), 2))
