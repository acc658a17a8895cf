"""The engine: views and in-place writes, versions, deep graphs, modes, hooks and memory."""

import gc
import random
import signal
import threading
import weakref

import pytest
from comparison import assert_close

import rushlight as torch
from rushlight import _C


def leaf(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


def random_view(rng, shape):
    """A function that makes the same chain of views from any tensor of that shape."""
    steps, probe = [], torch.empty(shape)
    for _ in range(rng.randint(0, 3)):
        if probe.dim() == 0:
            break
        dim, other = rng.randrange(probe.dim()), rng.randrange(probe.dim())
        start = rng.randrange(probe.size(dim))
        choices = [
            ("select", dim, start),
            ("narrow", dim, start, rng.randint(1, probe.size(dim) - start)),
            ("transpose", dim, other),
            ("unsqueeze", dim),
            ("__getitem__", slice(None, None, 2)),
            ("diagonal", 0, dim, other) if dim != other else ("squeeze", dim),
        ]
        steps.append(rng.choice(choices))
        probe = getattr(probe, steps[-1][0])(*steps[-1][1:])

    def view(tensor):
        for name, *arguments in steps:
            tensor = getattr(tensor, name)(*arguments)
        return tensor

    return view


# Each write, and the same as a function. None saves its own result, which a later one would spoil.
WRITES = [
    (lambda v, w: v.mul_(w), lambda v, w: v * w),
    (lambda v, w: v.add_(w, alpha=2), lambda v, w: v + 2 * w),
    (lambda v, w: v.sin_(), lambda v, w: v.sin()),
    (lambda v, w: v.copy_(w), lambda v, w: w.expand_as(v)),
    (lambda v, w: v.zero_(), lambda v, w: v * 0),
    (lambda v, w: v.mul_(v), lambda v, w: v * v),
    (lambda v, w: v.clamp_(-0.5, 0.5), lambda v, w: v.clamp(-0.5, 0.5)),
]


@pytest.mark.parametrize("seed", range(150))
def test_writes_through_views_match_an_out_of_place_program(seed):
    rng, shape = random.Random(seed), (3, 4, 3)
    x, weights = leaf(*shape), leaf(5)
    places = torch.arange(x.numel()).view(shape)
    views = [random_view(rng, shape) for _ in range(4)]
    base = x * 1 if seed % 3 else x.detach().clone()  # A base may gain its history by a write.
    flat = base.flatten().clone()
    early = [view(base) for view in views]  # These must follow every later write.
    actual = expected = (x * 0).sum() + (weights * 0).sum()
    for weight in weights:
        chosen, read = rng.randrange(4), rng.randrange(4)
        in_place, pure = rng.choice(WRITES)
        in_place(early[chosen] if rng.random() < 0.5 else views[chosen](base), weight)
        index = views[chosen](places).flatten()
        flat = flat.scatter(0, index, pure(flat[index], weight))
        actual = actual + early[read].clone().cos().sum()
        expected = expected + flat[views[read](places).flatten()].cos().sum()
    assert_close(base.flatten(), flat, 1e-12)
    for _ in range(2):  # The first and the second derivatives.
        got, wanted = (
            torch.autograd.grad(total, (x, weights), create_graph=True, materialize_grads=True)
            for total in (actual, expected)
        )
        for a, b in zip(got, wanted, strict=True):
            assert_close(a, b, 1e-9)
        actual, expected = (
            sum((g * v).sum() for g, v in zip(grads, (x, weights), strict=True))
            for grads in (got, wanted)
        )


@pytest.mark.parametrize(
    "write",
    [
        lambda y: y.add_(1),
        lambda y: y[0].zero_(),
        lambda y: y.detach().mul_(2),
        lambda y: y.__setitem__(torch.tensor([1]), 0.0),
        lambda y: torch.no_grad()(torch.add)(y, y, out=y),
    ],
)
def test_a_write_to_a_saved_tensor_is_an_error(write):
    y = leaf(3) * 2
    z = y.sin().sum()
    write(y)
    with pytest.raises(RuntimeError, match=r"modified by an inplace operation.*SinBackward"):
        z.backward()


def test_a_write_to_what_is_not_saved_is_allowed():
    x = leaf(3)
    y = x + 1
    z = (y * 3).sum()
    y.zero_()
    z.backward()
    assert_close(x.grad, [3, 3, 3])


def test_leaves_and_their_views_are_not_overwritten_while_recording():
    x = leaf(3)
    for target in (x, x[1:]):
        with pytest.raises(RuntimeError, match="leaf Variable"):
            target.add_(1)
    with torch.no_grad():
        x.add_(1)
        view = (x * 1)[1:]
    with pytest.raises(RuntimeError, match="no_grad mode"):
        view.add_(x[1:])


def test_a_graph_runs_again_only_if_retained():
    x = leaf(2)
    y = x.exp().sum()
    y.backward(retain_graph=True)
    y.backward()
    assert_close(x.grad, 2 * x.exp())
    with pytest.raises(RuntimeError, match="second time"):
        y.backward()


def test_out_refuses_tensors_that_require_grad():
    x, plain = leaf(2, 2), torch.ones(2, 2, dtype=torch.float64)
    for function in (torch.add, torch.mm):
        with pytest.raises(RuntimeError, match="arguments requires grad"):
            function(x, plain, out=plain.clone())
        with pytest.raises(RuntimeError, match="'out' requires grad"):
            function(plain, plain, out=x * 1)
        with torch.no_grad():
            assert_close(function(x, plain, out=plain.clone()), function(x, plain))


def test_a_million_nodes_run_and_are_freed_on_a_small_stack():
    grads = []

    def run():
        y = x = leaf(1)
        for _ in range(1_000_000):
            y = -y
        y.backward()
        grads.append(x.grad.item())

    previous = threading.stack_size(256 * 1024)
    thread = threading.Thread(target=run)
    thread.start()
    threading.stack_size(previous)
    thread.join()
    assert grads == [1]


def test_a_deep_chain_of_functions_that_save_their_inputs_is_freed():
    class Step(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x + 1

    y = x = leaf(1)
    for _ in range(50_000):
        y = Step.apply(y)
    first = weakref.ref(x)
    del x, y
    assert first() is None


def test_ctrl_c_stops_a_backward_pass():
    # Views cost nothing in the forward pass, and each of their gradients is a large sum.
    y = x = torch.ones(1, requires_grad=True)
    for _ in range(20_000):
        y = y.expand(1 << 22)[:1]
    y.register_hook(lambda grad: signal.setitimer(signal.ITIMER_REAL, 0.02) and None)
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            y.backward()
    finally:
        signal.signal(signal.SIGALRM, previous)
    assert x.grad is None
    assert torch.is_grad_enabled()


def test_each_thread_has_its_own_grad_mode():
    x, seen = leaf(1), []
    inside, checked = threading.Barrier(2), threading.Barrier(2)

    def other():
        seen.append((x * 2).requires_grad)
        with torch.inference_mode():
            inside.wait()
            checked.wait()

    with torch.no_grad():
        thread = threading.Thread(target=other)
        thread.start()
        inside.wait()
    seen += [(x * 2).requires_grad, not torch.is_inference_mode_enabled()]
    checked.wait()
    thread.join()
    assert seen == [True, True, True]


def test_threads_accumulate_into_one_leaf():
    x = leaf(100)
    threads = [
        threading.Thread(target=lambda: [(x * 2).sum().backward() for _ in range(200)])
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(x.grad, [1600] * 100)


def test_nested_decorators_restore_the_mode():
    seen = []

    @torch.no_grad()
    def descend(depth):
        seen.append(torch.is_grad_enabled())
        if depth == 0:
            raise KeyError
        try:
            torch.enable_grad()(
                lambda: (seen.append(torch.is_grad_enabled()), descend(depth - 1))
            )()
        finally:
            seen.append(torch.is_grad_enabled())

    with pytest.raises(KeyError):
        descend(1)
    assert seen == [False, True, False, False]
    assert torch.is_grad_enabled()


@pytest.mark.parametrize(
    "decorator", [torch.no_grad, torch.inference_mode, torch.inference_mode(True)]
)
def test_a_decorated_generator_has_its_mode_only_while_it_runs(decorator):
    @decorator
    def modes():
        yield torch.is_grad_enabled()
        yield torch.is_grad_enabled()

    assert [(inner, torch.is_grad_enabled()) for inner in modes()] == [(False, True)] * 2


def test_inference_mode_nests():
    with torch.inference_mode():
        assert torch.is_inference_mode_enabled()
        assert not (leaf(1) * 2).requires_grad
        with torch.enable_grad():
            assert (leaf(1) * 2).requires_grad
        with torch.inference_mode(False):
            assert torch.is_grad_enabled()
            assert not torch.is_inference_mode_enabled()
    assert torch.is_grad_enabled()


def test_tensors_remember_that_they_were_made_in_inference_mode():
    before = leaf(2)
    with torch.inference_mode():
        made, view = before * 2, before[0]
        with torch.inference_mode(False):
            assert not (before * 2).is_inference()
    assert made.is_inference() and made.add_(1)[0].is_inference()
    assert not view.is_inference() and not made.clone().is_inference()
    (before * made).sum().backward()
    assert before.grad.tolist() == made.tolist()


def test_hooks_on_a_node_see_and_change_its_gradients():
    a, b, seen = leaf(2), leaf(2), []
    product = a * b
    product.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] * 0, inputs[1]))
    product.grad_fn.register_hook(lambda inputs, outputs: seen.extend([*inputs, *outputs]))
    product.grad_fn.register_hook(lambda inputs, outputs: 1 / 0).remove()
    (3 * product).sum().backward()
    assert [x.tolist() for x in seen] == [[0, 0], (3 * a).tolist(), [3, 3]]
    assert a.grad.tolist() == [0, 0] and b.grad.tolist() == (3 * a).tolist()


def test_a_hook_on_a_node_sees_what_the_hooks_of_its_result_make():
    y, seen = leaf(2) * 2, []
    y.grad_fn.register_hook(lambda inputs, outputs: seen.append(outputs[0].tolist()))
    y.register_hook(lambda grad: grad * 5)
    y.sum().backward()
    assert seen == [[5, 5]]


@pytest.mark.parametrize("cycle", ["closure", "gradient", "module"])
def test_hooks_on_nodes_keep_nothing_alive(cycle):
    def run():
        layer = torch.nn.Tanh()
        if cycle == "module":
            layer.register_backward_hook(lambda *arguments: None)
            layer.kept = layer(leaf(2)).exp()
            return weakref.ref(layer)
        y = leaf(2).exp()
        y.grad_fn.register_hook(lambda inputs, outputs: layer and None)
        if cycle == "closure":
            layer.kept = y
        else:
            torch.autograd.grad((y * y).sum(), y, create_graph=True)
        return weakref.ref(layer)

    reference = run()
    gc.collect()
    assert reference() is None


def test_hooks_change_the_gradient_in_order_until_removed():
    x = leaf(2)
    y = x * 1
    y.retain_grad()
    first = y.register_hook(lambda grad: grad + 1)
    y.register_hook(lambda grad: grad * 3)
    y.sum().backward(retain_graph=True)
    assert_close(y.grad, [6, 6])
    first.remove()
    y.sum().backward()
    assert_close(x.grad, [9, 9])


def test_a_hook_must_keep_the_shape():
    x = leaf(2)
    x.register_hook(lambda grad: grad[:1])
    with pytest.raises(RuntimeError, match="a hook has changed"):
        x.sum().backward()


@pytest.mark.parametrize("hooked", [0, 1])
def test_a_gradient_that_a_hook_resizes_in_place_is_an_error(hooked):
    terms = [torch.nn.functional.group_norm(leaf(2, 4, 4), 2), leaf(2, 4, 4) * 1]
    terms[hooked].register_hook(lambda grad: grad.resize_(1))  # The terms share one gradient.
    with pytest.raises(RuntimeError, match="changed in place"):
        (terms[0] + terms[1]).sum().backward()


def test_a_retained_gradient_follows_a_write():
    y = leaf(2) * 1
    y.retain_grad()
    y.mul_(5).sum().backward()
    assert_close(y.grad, [1, 1])


def test_post_accumulate_hooks_see_the_total():
    x, seen = leaf(1), []
    handle = x.register_post_accumulate_grad_hook(lambda t: seen.append((t is x, t.grad.item())))
    for _ in range(2):
        (x * 2 + x).backward()
    torch.autograd.grad(x * 2, x)
    handle.remove()
    x.backward()
    assert seen == [(True, 3), (True, 6)]
    with pytest.raises(RuntimeError, match="non-leaf"):
        (x * 2).register_post_accumulate_grad_hook(print)


def test_backward_fills_only_its_inputs():
    a, b = leaf(1), leaf(1)
    (a * b).backward(inputs=[a])
    assert_close(a.grad, b)
    assert b.grad is None
    with pytest.raises(RuntimeError, match="allow_unused"):
        torch.autograd.grad(a * 2, (a, b))


def test_variable_makes_a_leaf_that_shares_memory():
    data = leaf(2) * 2
    variable = torch.autograd.Variable(data, requires_grad=True)
    assert variable.is_leaf
    assert variable.data_ptr() == data.data_ptr()
    assert isinstance(data, torch.autograd.Variable)


class KeepsItsOutput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.output = x * 2
        return ctx.output


class SavesItsOutput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        result = x * 2
        ctx.save_for_backward(x, result)
        return result


def hooked(tensor):
    tensor.register_hook(lambda grad: grad * tensor)


@pytest.mark.parametrize(
    ("build", "needs_collector"),
    [
        (lambda x: x.exp().sin(), False),
        (lambda x: (x * 1)[1:].exp_(), False),
        (lambda x: (x * 1).exp_().retain_grad(), False),
        (lambda x: torch.autograd.grad(x.tanh().sum(), x, create_graph=True), False),
        (SavesItsOutput.apply, False),
        (lambda x: torch.utils.checkpoint.checkpoint(torch.exp, x), False),
        (KeepsItsOutput.apply, True),
        (hooked, True),
        (lambda x: hooked(x.exp()), True),
        (lambda x: x.register_post_accumulate_grad_hook(lambda t: x.zero_()), True),
    ],
)
def test_a_dropped_graph_frees_its_memory(build, needs_collector):
    gc.collect()
    gc.disable()
    try:
        before = _C._memory_stats()[0]
        x = leaf(1 << 17)
        assert _C._memory_stats()[0] > before
        build(x)
        del x
        if needs_collector:
            gc.collect()
        assert _C._memory_stats()[0] == before
    finally:
        gc.enable()


@pytest.mark.parametrize(
    "compute",
    [
        lambda x: x[None] @ x,
        lambda x: x[:1].repeat(2, 1),
        lambda x: torch.stack([x[0], x[1]]),
        lambda x: torch.nn.functional.embedding(torch.tensor([[1, 0]]), x),
    ],
)
def test_a_new_result_is_no_view_of_a_temporary(compute):
    x = torch.randn(2, 2, dtype=torch.float64, requires_grad=True)
    with torch.no_grad():
        result = compute(x)
    result += x
    assert result.requires_grad
    assert not compute(x).detach_().requires_grad
    assert torch.autograd.gradcheck(lambda x: compute(x).mul_(x), x)
