"""Scripted modules: their containers, attributes and methods."""

import ast
from typing import Final

import pytest
from scripting import assert_same, check, reloaded

import rushlight as torch
from rushlight import Tensor, jit, nn
from rushlight.jit._script_host import Host
from rushlight.jit._script_source import Source

X = torch.linspace(-1, 1, 8).view(2, 4)


class Containers(nn.Module):
    def __init__(self):
        super().__init__()
        self.list = nn.ModuleList([nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4), nn.ReLU()])
        self.chain = nn.Sequential(*self.list)
        self.dict = nn.ModuleDict({"a": nn.Linear(4, 4), "b": nn.Sigmoid()})
        self.weights = nn.ParameterList([torch.randn(4), torch.randn(4)])
        self.named = nn.ParameterDict({"a": torch.randn(4), "b": torch.randn(4)})
        self.head0, self.head1 = nn.Linear(4, 1), nn.Linear(4, 2)


class Indexed(Containers):
    def forward(self, x, n: int):
        for i in range(n):
            x = self.list[i](x) + self.weights[i % 2]
        for i in range(len(self.list)):
            x = self.chain[-1 - i](x)
        return self.list[-n](x), [getattr(self, f"head{i}")(x) for i in range(2)]


class Sliced(Containers):
    def forward(self, x, n: int):
        for layer in self.list[1:n]:
            x = layer(x)
        for layer in reversed(self.list[::2]):
            x = layer(x)
        return self.chain[1:](x), self.chain[:n](x)


class Left(Containers):
    def forward(self, x, n: int):
        for i, layer in enumerate(self.list):
            if i == n:
                break
            if isinstance(layer, nn.Tanh):
                continue
            x = layer(x)
            if n == 4 and hasattr(layer, "weight"):
                return x + layer.weight[0]
        for layer, scale in zip(self.chain, range(n), strict=False):
            x = layer(x) * scale
        return x


class Keyed(Containers):
    def forward(self, x, n: int):
        key = "abc"[n % 3]
        results = {name: layer(x) for name, layer in self.dict.items()}
        total = sum(parameter.sum() for parameter in self.parameters())
        return results, key in self.dict, self.dict[key](x) * self.named[key], total


@pytest.mark.parametrize("kind", [Indexed, Sliced, Left, Keyed])
def test_containers(kind):
    check(kind(), *((X, n) for n in range(6)))


def test_a_long_list_is_left_by_break():
    class Long(nn.Module):
        def __init__(self):
            super().__init__()
            self.layers = nn.ModuleList(nn.Threshold(i, i) for i in range(250))

        def forward(self, x, n: int):
            for i, layer in enumerate(self.layers):
                if i == n:
                    break
                x = layer(x)
            return x

    check(Long(), (X, 3), (X, 240), (X, -1))


class Counter(nn.Module):
    __constants__ = ("label",)
    doubles: Final[bool]
    last: Tensor | None

    def __init__(self):
        super().__init__()
        self.label, self.doubles, self.absent = "counter", False, None
        self.calls, self.scale, self.last = 0, 2.0, None
        self.sizes: list[int] = []
        self.seen = jit.Attribute({}, dict[int, bool])
        self.register_buffer("total", torch.zeros(4))
        self.__activation = torch.tanh
        self.handle = object()

    @property
    def is_used(self):
        return self.calls > 0

    def forward(self, x):
        if self.doubles or self.absent is not None:
            return self.nothing(x)
        if self.last is not None:
            x = x + self.last
        self.last = x
        self.calls += 1
        self.sizes.append(len(x))
        self.seen[self.calls] = self.training
        self.total += x.sum(0)
        return self.scaled(x)

    def scaled(self, x):
        return self.__activation(x) * self.scale

    @jit.export
    def summary(self, prefix: str = "") -> tuple[str, bool]:
        return f"{prefix}{self.label} {self.calls}", self.is_used

    @jit.ignore
    def calls_in_python(self) -> int:
        return {self.calls}.pop()


def test_attributes_are_state():
    scripted = jit.script(Counter())
    assert scripted.summary() == ("counter 0", False)
    scripted.scale = 3.0
    assert_same(scripted(X), X.tanh() * 3)
    twin = reloaded(scripted).eval()
    assert_same(twin(X), (2 * X).tanh() * 3)
    assert_same(twin.total, 3 * X.sum(0))
    assert (twin.sizes, twin.seen) == ([2, 2], {1: True, 2: False})
    assert twin.summary(prefix="a ") == ("a counter 2", True)
    assert_same(twin.scaled(X), X.tanh() * 3)
    with pytest.raises(Exception, match="constant"):
        scripted.doubles = True


def test_an_ignored_method_sees_the_scripted_state():
    class Asking(Counter):
        def forward(self, x):
            super().forward(x)
            return self.calls_in_python()

    scripted = jit.script(Asking())
    assert [scripted(X), scripted(X), scripted.calls_in_python()] == [1, 2, 2]


def test_a_child_may_stay_in_python():
    class Sorted(nn.Module):
        @jit.ignore
        def forward(self, x):
            return torch.tensor(sorted({*x.flatten().tolist()})) * self.training

    scripted = jit.script(nn.Sequential(nn.ReLU(), Sorted()))
    assert_same(scripted(X), X.relu().unique())
    assert not scripted.eval()(X).any()


@pytest.mark.parametrize(("name", "cause"), [("label", "is a constant"), ("new", "cannot set")])
def test_what_cannot_be_set(name, cause):
    class Setting(Counter):
        def forward(self):
            setattr(self, name, "other")

    with pytest.raises(RuntimeError, match=cause):
        jit.script(Setting())


def test_parameters_are_shared_and_children_can_be_called():
    eager = nn.Sequential(nn.Linear(4, 4), nn.Sequential(nn.Dropout(), nn.Linear(4, 2))).eval()
    scripted = jit.script(eager)
    scripted(X).sum().backward()
    assert eager[0].weight.grad is not None
    assert_same(scripted[1](X), eager[1](X))


def test_a_child_may_be_scripted_already_or_appear_twice():
    inner, shared = jit.script(nn.Sequential(nn.Linear(4, 4), nn.Tanh())), nn.Linear(4, 4)

    class Outer(nn.Module):
        def __init__(self):
            super().__init__()
            self.inner, self.first, self.second = inner, shared, shared

        def forward(self, x):
            return self.second(self.inner(self.first(x))) + self.inner[0].bias

    assert_same(reloaded(jit.script(Outer()))(X), Outer()(X))


class Split(nn.Module):
    def forward(self, x):
        return x, [x.sum()]


class Join(nn.Module):
    def forward(self, pair, *more):
        return pair[0] + pair[1][0]


def test_a_child_is_compiled_for_what_it_is_given():
    check(nn.Sequential(Split(), nn.Identity(), Join()), (X,))


def test_hooks_are_compiled():
    def before(module, args):
        return args[0] + 1

    def after(module, args, output):
        return output * module.bias

    network = nn.Sequential(nn.Linear(4, 4))
    network[0].register_forward_pre_hook(before)
    network[0].register_forward_hook(after)
    network.register_forward_pre_hook(before)
    check(network, (X,))
    network.register_full_backward_hook(after)
    with pytest.raises(RuntimeError, match="backward hooks"):
        jit.script(network)


def test_a_child_can_be_forked():
    class Ensemble(Containers):
        def forward(self, x):
            futures = [jit.fork(layer, x) for layer in self.list]
            return torch.stack([jit.wait(future) for future in futures])

    check(Ensemble(), (X,))


def test_an_error_in_a_child_quotes_each_call():
    class Broken(nn.Module):
        def forward(self, x):
            return x.nothing

    with pytest.raises(RuntimeError, match=r"(?s)nothing.*module\(input\).*return x.nothing"):
        jit.script(nn.Sequential(Broken()))


def test_a_syntax_tree_is_compiled_with_its_own_names():
    tree = ast.parse("def f(x: T, n: int = 2) -> T:\n  return times(x, n)").body[0]
    source = Source(tree, {"T": Tensor, "int": int, "times": torch.mul})
    assert_same(jit.ScriptFunction(Host().compile("f", source, 0, source))(X), X * 2)


class Unscriptable(nn.Module):
    def __prepare_scriptable__(self):
        return nn.ReLU()

    def forward(self, x):
        return x.numpy().clip(0)


def test_a_module_may_give_another_to_be_scripted():
    model = nn.Sequential(nn.Identity(), child := Unscriptable())
    assert_same(jit.script(model)(X), X.relu())
    assert_same(jit.script(child)(X), X.relu())
    assert model[1] is child
