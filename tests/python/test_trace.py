"""A trace gives eager's answer, or raises."""

import collections
import copy
import math
import threading

import numpy as np
import pytest

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import jit, nn
from rushlight.testing import assert_close
from rushlight.utils.checkpoint import checkpoint

Pair = collections.namedtuple("Pair", "low high")
GUARD = "the trace does not hold"


def setting(x, key, value):
    y = x.clone()
    y[key] = value
    return y


def with_out(x):
    out, values, indices = torch.empty(0), torch.empty(0), torch.empty(0, dtype=torch.long)
    torch.add(x, 1, out=out)
    torch.max(out, 1, out=(values, indices))
    return values * indices


def through_view(x):
    y = x.clone()
    row = y[-1]
    y += 1
    row.mul_(x.size(0))
    return y.unsqueeze_(0), row


def into_fresh_constants(x):
    made, shared = torch.tensor([1.0]), torch.from_numpy(np.ones(1, "f"))
    made += x.sum()
    shared += x.sum()
    return made, shared


def with_messages(x):
    torch._assert(x.dim() == 2, f"expected a matrix, got {x.shape} with {x.size(0)} rows")
    print(x.shape, x)
    return x.T


DYNAMIC = {
    "view": lambda x: x.view(x.size(0) * x.shape[1]),
    "shape": lambda x: x.new_ones(x.shape[:-1] + (2, x.shape[-1])),  # noqa: RUF005
    "Size": lambda x: torch.ones(torch.Size([x.size(1), 2]).numel()),
    "arithmetic": lambda x: x * (x.size(0) ** -1 + x.size(1) ** 0.5 - 7 % x.size(1) / 3),
    "bits": lambda x: x + ((x.size(0) << 2 | 1) & ~x.size(1)) - abs(-x.size(0)),
    "rounding": lambda x: x[: math.ceil(x.size(0) / 2), round(x.size(1) * 0.3) :],
    "divmod": lambda x: torch.full(divmod(x.numel() + 1, 2)[:1], np.int64(2) + 1.0),
    "item": lambda x: x * x.max().item() + torch.arange(x.argmax().item()).sum(),
    "tensor": lambda x: torch.tensor([[x.size(0), 1], [x.size(1), x[0, 0]]]),
    "constructor": lambda x: torch.Tensor(x.size(0), 2).zero_() + torch.Tensor([x.size(1)]),
    "composite": lambda x: x.flatten().softmax(0).roll(x.size(1)),
    "subscripts": lambda x: x[None, ..., 1 :: x.size(0)][0, [0, x.size(0) - 1]],
    "index_kinds": lambda x: x[np.int64(0)][np.array([1, 0])][True][:, [True, False]],
    "mask": lambda x: x[x > 0],
    "set_slice": lambda x: setting(x, (slice(x.size(0) // 2), -1), x.size(1)),
    "set_mask": lambda x: setting(x, x < 0, np.float32(2)),
    "out": with_out,
    "through_view": through_view,
    "fresh_constants": into_fresh_constants,
    "messages": with_messages,
    "interpolate": lambda x: F.interpolate(x[None, None], scale_factor=1.5, mode="bilinear"),
    "isinstance": lambda x: x * isinstance(x.size(0), int) * isinstance(x.size(0) / 2, float),
    "named": lambda x: (x.max(1), Pair(x.min(), x.shape)),
    "data": lambda x: x.data + x.stride(0),
}

# Each depends on something that the second input changes.
FROZEN = {
    "int": lambda x: x * int(x.size(0)),
    "float": lambda x: x / math.sqrt(x.size(1)),
    "range": lambda x: sum(x[i] for i in range(x.size(0))),
    "len": lambda x: x * len(x),
    "branch": lambda x: x if x.size(0) > 3 else -x,
    "max": lambda x: x * max(x.size(0), 4),
    "truth": lambda x: x if x.size(0) - 3 else -x,
    "shape_equality": lambda x: x if x.shape == (3, 4) else -x,
    "repeat": lambda x: torch.stack([x] * x.size(0)),
    "list_index": lambda x: x * [1, 2, 3, 4, 5, 6][x.size(0)],
    "key": lambda x: x * {3: 1.0, 5: 2.0}[x.size(0)],
    "text": lambda x: x * {"3": 1.0, "5": 2.0}[f"{x.size(0)}"],
    "method": lambda x: x * x.size(0).bit_length(),
    "numpy_size": lambda x: x * float(np.prod(x.shape)),
    "iteration": lambda x: sum(row for row in x),
    "split": lambda x: torch.cat(x.split(2)[::-1]),
    "dim": lambda x: x.unsqueeze(x.size(0) % 3),
}
READS_ELEMENTS = {
    "bool": lambda x: x if x.sum() > 0 else -x,
    "int": lambda x: x * int(x.sum()),
    "float": lambda x: x * float(x.sum()),
    "item": lambda x: x if x.sum().item() > 0 else -x,
    "index": lambda x: x * [1, 2][(x.sum() > 0).long()],
    "tolist": lambda x: x * x[0].tolist()[0],
    "numpy": lambda x: torch.from_numpy(x.numpy() * 2),
    "equal": lambda x: x if torch.equal(x, x.abs()) else -x,
    "contains": lambda x: x if 1 in x else -x,
    "text": lambda x: x * len(repr(x)),
    "nan": lambda x: x * (x / torch.tensor([0.0, 1, 1, 1]) * torch.arange(4)).tolist()[0][1],
}


def same(actual, expected):
    if isinstance(expected, tuple):
        assert getattr(actual, "_fields", None) == getattr(expected, "_fields", None)
        for ours, theirs in zip(actual, expected, strict=True):
            same(ours, theirs)
    else:
        assert_close(actual, expected)


@pytest.mark.parametrize("name", DYNAMIC)
def test_sizes_stay_dynamic(name):
    function = DYNAMIC[name]
    traced = jit.trace(function, torch.randn(3, 4))
    for x in torch.randn(5, 7), torch.randn(2, 3), torch.randn(2, 3):
        same(traced(x), function(x))


@pytest.mark.parametrize("name", FROZEN)
def test_frozen_sizes_are_guarded(name):
    function, x = FROZEN[name], torch.randn(3, 4)
    traced = jit.trace(function, torch.randn(3, 4))
    same(traced(x), function(x))
    with pytest.raises(RuntimeError, match=f'(?s){GUARD}.*test_trace.py.*"{name}": lambda'):
        traced(torch.randn(5, 7))


@pytest.mark.parametrize("name", READS_ELEMENTS)
def test_frozen_elements_are_guarded(name):
    function, x = READS_ELEMENTS[name], torch.ones(3, 4)
    with pytest.warns(jit.TracerWarning, match="reads the elements") as caught:
        traced = jit.trace(function, x)
    assert caught[0].filename == __file__
    same(traced(x), function(x))
    with pytest.raises(RuntimeError, match=GUARD):
        traced(-2 * x)


def test_a_comparison_guards_only_its_outcome():
    traced = jit.trace(FROZEN["branch"], torch.randn(4))
    same(traced(x := torch.randn(9)), x)


@pytest.mark.parametrize(
    ("function", "other"),
    [
        (lambda x: x * (x + 1).dim(), torch.ones(3)),
        (lambda x: x * x.squeeze(0).ndim, torch.ones(1, 4)),
        (lambda x: x * len(x.shape), torch.ones(1, 3, 4)),
        (lambda x: torch.ones(1, dtype=x.dtype), torch.ones(3, 4).double()),
        (lambda x: x * x.is_floating_point(), torch.ones(3, 4).long()),
        (lambda x: x * x.is_contiguous(), torch.ones(4, 3).T),
        (lambda x: x * x.requires_grad, torch.ones(3, 4, requires_grad=True)),
        (lambda x: x * x.is_leaf, torch.ones(3, 4, requires_grad=True) * 2),
        (lambda x: x * (x.grad_fn is None), torch.ones(3, 4, requires_grad=True) * 2),
    ],
)
def test_properties_are_guarded(function, other):
    traced = jit.trace(function, torch.ones(3, 4))
    with pytest.raises(RuntimeError, match=GUARD):
        traced(other)


def test_only_what_is_asked_for_is_guarded():
    traced = jit.trace(lambda x: x * x.size(0), torch.ones(3, 4))
    same(traced(torch.ones(2).long()), torch.full((2,), 2))
    net = nn.Sequential(*[nn.BatchNorm1d(4) for _ in range(5)]).eval()
    assert jit.trace(net, torch.ones(3, 4)).graph.count("tensor.dim") == 1


def test_tensors_that_are_one_by_chance_stay_apart():
    x, y = torch.ones(2), torch.full((2,), 3.0).double()
    traced = jit.trace(lambda a, b: (a.float(), a, b, x), (x, x))
    same(traced(y, -y), (y.float(), y, -y, x))


def test_writes_to_an_input_reach_the_caller():
    traced = jit.trace(lambda x: x.add_(1), example := torch.zeros(2))
    assert example.tolist() == [1, 1]
    assert traced(x := torch.zeros(3)) is x
    assert x.tolist() == [1, 1, 1]


def test_containers_and_numbers_as_inputs():
    def function(tensors, table, pair, scale, flip):
        total = sum(tensors) + table["a"] + pair.high * scale
        return -total if flip else total

    x = torch.ones(2)
    traced = jit.trace(function, ([x, x], {"a": x}, Pair(x, x), 2, True))
    inputs = [x, 2 * x], {"a": 3 * x}, Pair(x, 4 * x), 5, True
    same(traced(*inputs), function(*inputs))
    for position, other in (0, [x]), (1, {"a": x, "b": x}), (4, False):
        with pytest.raises(RuntimeError, match=GUARD):
            traced(*inputs[:position], other, *inputs[position + 1 :])
    with pytest.raises(RuntimeError, match="cannot hold a value of type object"):
        jit.trace(lambda x: x, (object(),))


def test_inputs_by_keyword():
    def function(a, unused=None, b=None):
        return a - b

    x = torch.ones(2)
    traced = jit.trace(function, example_kwarg_inputs={"b": x, "a": x})
    same(traced(3 * x, x), 2 * x)
    same(traced(b=3 * x, a=x), -2 * x)
    with pytest.raises(RuntimeError, match="either"):
        jit.trace(function)


def test_strict():
    x = torch.ones(2)
    with pytest.raises(RuntimeError, match="strict=False"):
        jit.trace(lambda x: {"a": x}, x)
    with pytest.warns(jit.TracerWarning, match="list"):
        jit.trace(lambda x: [x], x)
    result = jit.trace(lambda x: {"a": [x + 1], "n": x.size(0)}, x, strict=False)(torch.ones(3))
    assert (result["a"][0].tolist(), result["n"]) == ([2, 2, 2], 3)


def test_the_check():
    x, calls = torch.ones(3), []
    with pytest.raises(jit.TracingCheckError, match="Python's state"):
        jit.trace(lambda x: calls.append(1) or x * len(calls), x)
    with pytest.raises(jit.TracingCheckError, match=GUARD):
        jit.trace(FROZEN["len"], x, check_inputs=[(x,), (torch.ones(4),)])
    jit.trace(lambda x: calls.append(1) or x + 1e-3 * len(calls), x, check_tolerance=1e-2)
    calls.clear()
    jit.trace(lambda x: calls.append(1) or x, x, check_trace=False)
    assert calls == [1]


def test_code_may_act_otherwise_when_it_is_traced():
    traced = jit.trace(lambda x: x + 1 if jit.is_tracing() else x, x := torch.ones(2))
    same(traced(x), x + 1)


def count_down(x, steps: int):
    for _ in range(steps):
        x = x - 1 if x.sum() > 0 else x
    return x, x.shape


def test_scripted_code_keeps_its_control_flow():
    for inner in jit.script(count_down), jit.script_if_tracing(count_down):
        traced = jit.trace(lambda x, inner=inner: inner(x, x.size(0)), torch.ones(2))
        same(traced(x := torch.full((5,), 3.0)), count_down(x, 5))


def test_a_saved_trace_keeps_its_guards_and_what_it_captured(tmp_path):
    layer = nn.Linear(2, 2)
    jit.trace(lambda x: layer(x) * len(x), x := torch.ones(3, 2)).save(tmp_path / "trace.rl")
    loaded = jit.load(tmp_path / "trace.rl")
    same(loaded(x), layer(x) * 3)
    with pytest.raises(RuntimeError, match=rf"(?s){GUARD}.*layer\(x\) \* len\(x\)"):
        loaded(x[1:])


def test_a_growing_state_is_reported():
    class Growing(nn.Module):
        def forward(self, x):
            self.seen.append(x)
            return sum(self.seen)

    net = Growing()
    net.seen = [torch.ones(2)]
    with pytest.warns(jit.TracerWarning, match="'seen'"):
        jit.trace(net, torch.ones(2), check_trace=False)


def test_random_numbers_are_drawn_on_each_run():
    traced = jit.trace(lambda x: F.dropout(x) + torch.rand(x.shape), x := torch.ones(64))
    assert not traced(x).equal(traced(x))
    with pytest.raises(RuntimeError, match="generator"):
        jit.trace(lambda x: torch.rand(2, generator=torch.Generator()), x)


def test_a_module_shares_its_state_and_trains():
    net = nn.Sequential(nn.Conv2d(2, 3, 3), nn.BatchNorm2d(3), nn.ReLU(inplace=True))
    traced, x = jit.trace(net, torch.randn(2, 2, 5, 5)), torch.randn(3, 2, 6, 7)
    assert net[1].num_batches_tracked == 1
    assert list(traced.state_dict()) == list(net.state_dict())
    twin = copy.deepcopy(net)
    traced(x).square().sum().backward()
    twin(x).square().sum().backward()
    assert_close(net.state_dict(), twin.state_dict())
    assert_close([p.grad for p in net.parameters()], [p.grad for p in twin.parameters()])
    traced[0].bias = twin[0].bias = nn.Parameter(torch.randn(3))
    same(traced.double()(x.double()), twin.double()(x.double()))


def test_the_training_mode_is_guarded_where_it_is_read():
    x = torch.ones(2, 2)
    jit.trace(nn.Linear(2, 2), x).eval()(x)
    traced = jit.trace(nn.Sequential(nn.Dropout()), x)
    with pytest.raises(RuntimeError, match="training mode"):
        traced.eval()(x)
    assert "training" not in vars(nn.Module)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(2))
        self.steps, self.last = torch.zeros(()), (torch.zeros(2), torch.ones(2))

    def forward(self, x):
        self.total = self.total + x
        self.steps += 1
        self.last = self.last[1], self.last[0] + x
        self.width = x.size(0)
        return self.total * self.steps + self.last[0]

    def peek(self, x):
        return x + self.steps


def test_state_carries_over_between_runs():
    net, twin, x = Stateful(), Stateful(), torch.tensor([1.0, 2.0])
    traced = jit.trace_module(net, {"peek": x, "forward": x})
    assert type(net.width) is int
    twin(x)
    for _ in range(3):
        same(traced(x), twin(x))
        same(traced.peek(x), twin.peek(x))


def test_a_function_keeps_what_it_captures():
    layer, total = nn.Linear(2, 1), torch.zeros(())
    traced = jit.trace(lambda x: layer(x) + total.add_(1), x := torch.ones(2))
    (first := traced(x)).backward()
    same(traced(x), first + 1)
    assert layer.weight.grad.tolist() == [[1, 1]]


@pytest.mark.parametrize("is_enabled", [False, True])
def test_grad_modes(is_enabled):
    def function(x):
        with torch.no_grad():
            scale = x * 2
            with torch.enable_grad():
                inner = x * 3
        return checkpoint(torch.mul, x, scale), inner, scale

    with torch.set_grad_enabled(is_enabled):
        traced = jit.trace(function, torch.ones(2))
    outer, inner, scale = traced(x := torch.ones(2, requires_grad=True))
    (outer + inner).sum().backward()
    assert x.grad.tolist() == [5, 5] and not scale.requires_grad
    with torch.no_grad():
        assert [t.requires_grad for t in traced(x)] == [False, True, False]


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, scale, label):
        ctx.scale = scale
        return x + len(label)

    @staticmethod
    def backward(ctx, grad):
        return -ctx.scale * grad, None, None


def test_a_custom_function_keeps_its_backward():
    def function(x):
        return Reverse.apply(x, x.size(0), "ab")

    x = torch.ones(3, requires_grad=True)
    jit.trace(function, torch.ones(2))(x).sum().backward()
    assert x.grad.tolist() == [-3, -3, -3]
    inlined = jit.trace(function, torch.ones(2), _inline_functions=True)
    assert "Reverse" not in inlined.graph
    same(inlined(x), x + 2)


def test_a_trace_calls_compiled_code():
    inner = jit.trace(nn.Linear(2, 2), torch.ones(2))
    double = jit.trace(lambda x, n: (x * n, n + 1), (torch.ones(2), 2))

    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner = inner

        def forward(self, x):
            y, n = double(self.inner(x), n=x.size(0))
            return y * n + self.inner.bias

    traced = jit.trace(net := Outer(), torch.ones(3, 2))
    inner.bias = nn.Parameter(torch.ones(2))
    same(traced(x := torch.randn(5, 2)), net(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.LSTM(4, 3, 2, bidirectional=True),
        lambda: nn.GRU(4, 3, batch_first=True),
        lambda: nn.TransformerEncoderLayer(4, 2, 8).eval(),
        lambda: nn.utils.weight_norm(nn.Linear(4, 2)),
        lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 2)).eval(),
    ],
)
def test_layers_take_other_lengths_and_batches(make):
    net, x = make(), torch.randn(6, 5, 4)
    same(jit.trace(net, torch.randn(3, 2, 4))(x), net(x))


def test_autocast():
    layer = nn.Linear(4, 4)

    def function(x):
        with torch.autocast("cpu"):
            return layer(x)

    x = torch.randn(2, 4)
    same(jit.trace(function, x)(x), function(x))


def on_other_thread(x):
    results = []
    thread = threading.Thread(target=lambda: results.append(x + 1))
    thread.start()
    thread.join()
    return results[0]


def through_numpy(x):
    x.detach().numpy()[0] = 5
    return x


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (on_other_thread, "another thread"),
        (through_numpy, "was written afterwards"),
        (lambda x: torch.autograd.grad(x.sum(), x)[0], "test_trace.py.*backward pass"),
        (lambda x: copy.deepcopy(x.detach()), "deep copy"),
        (lambda x: x * x.data_ptr(), "address"),
        (lambda x: jit.trace(torch.neg, x)(x), "traced already"),
    ],
)
def test_what_cannot_be_followed_is_refused(function, message):
    with pytest.raises(RuntimeError, match=message):
        jit.trace(function, torch.ones(2, requires_grad=True))
    assert not jit.is_tracing()


@pytest.mark.parametrize("attempt", [lambda x: x.view(-1), lambda x: x[5], lambda x: x.size(2)])
def test_a_caught_error_is_refused(attempt):
    def function(x):
        try:
            return attempt(x)
        except (IndexError, RuntimeError):
            return x

    with pytest.raises(RuntimeError, match=r"caught an error of .*test_trace\.py"):
        jit.trace(function, torch.ones(2, 3).T)


def test_other_threads_are_not_traced():
    seen = []

    def function(x):
        thread = threading.Thread(
            target=lambda: seen.append((jit.is_tracing(), torch.ones(2).shape))
        )
        thread.start()
        thread.join()
        seen.append(jit.is_tracing())
        return x

    jit.trace(function, torch.ones(2), check_trace=False)
    assert seen == [(False, (2,)), True] and type(seen[0][1][0]) is int


def test_a_size_that_outlives_its_trace_is_its_value():
    kept = []
    jit.trace(lambda x: kept.append(x.size(0)) or x, torch.ones(3), check_trace=False)
    assert torch.ones(kept[0], kept[0] + 1).shape == (3, 4)
    same(jit.trace(lambda x: x * kept[0], torch.ones(1))(torch.ones(2)), torch.full((2,), 3.0))


def test_errors_quote_the_line():
    traced = jit.trace(lambda x: x @ torch.ones(3), torch.ones(3))
    with pytest.raises(RuntimeError, match=r"x @ torch.ones\(3\)"):
        traced(torch.ones(4))
