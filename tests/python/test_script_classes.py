"""Plain classes, enums, and subclasses of ScriptModule."""

import copy
import dataclasses
import enum
import numbers
from typing import NamedTuple

import pytest
from scripting import assert_same, check, reloaded

import rushlight as torch
from rushlight import Tensor, jit, nn

X = torch.arange(6.0).view(2, 3) - 2


@jit.script
class Stack:
    LIMIT = 3

    def __init__(self, scale: float = 1.0):
        self.items: list[int] = []
        self.best: Tensor | None = None
        self.scale, self.limit = scale, self.LIMIT
        if scale > 1:
            self.kind = "large"
        else:
            self.kind = "small"
        self.push(0)

    def push(self, item: int):
        self.items.append(item)

    def see(self, x):
        if self.best is None or x.sum() > self.best.sum():
            self.best = x

    @property
    def top(self):
        return self.items[-1]

    @top.setter
    def top(self, item: int):
        self.items[-1] = item

    @staticmethod
    def of(scale: float):
        return Stack(scale)

    @classmethod
    def double(cls):
        return cls(2.0)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index: int):
        return self.items[index]

    def __setitem__(self, index: int, item: int):
        self.items[index] = item

    def __contains__(self, item: int):
        return item in self.items

    def __add__(self, other: "Stack"):
        return Stack(self.scale + other.scale)

    def __lt__(self, other: "Stack"):
        return self.scale < other.scale

    def __call__(self, x, times: int = 1):
        return x * self.scale * times

    def __str__(self):
        return f"Stack{self.items}"


class Hypothesis:
    def __init__(self, tokens: list[int], score: float):
        self.tokens, self.score = tokens, score

    def extended(self, token: int, score: float) -> "Hypothesis":
        return Hypothesis([*self.tokens, token], self.score + score)


@dataclasses.dataclass
class Output:
    value: Tensor
    count: int = 1

    def __post_init__(self):
        self.count += 1


class Colour(enum.Enum):
    RED = 1
    GREEN = 2

    def other(self):
        return Colour.GREEN if self is Colour.RED else Colour.RED


class Shape(enum.Enum):
    RED = 1


def test_an_instance_is_shared_by_its_references():
    def f(x):
        first, second = Stack(), Stack()
        both = [first, second]
        both[0].push(4)
        for row in x:
            first.see(row)
        first.top += 1
        identities = both[0] is first, first == second, first != second, second in both[:1]
        return first.items, second.items, first.best, first.kind, first.limit, identities

    check(f, (X,))


def test_the_special_methods_of_a_class_are_called():
    def f(x, scale: float):
        stack = Stack(scale)
        stack[0] = 7
        total = stack + stack.double()
        total += Stack.of(3)
        maybe = stack if scale > 0 else None
        ordered = [one.scale for one in sorted([total, stack, Stack(2.0)], reverse=True)]
        answers = len(stack), stack[0], 7 in stack, total > stack, bool(maybe), f"{maybe}"
        return answers, ordered, stack(x, times=2), isinstance(stack, tuple)

    check(f, (X, 2.5), (X, -1.0))


def test_a_named_tuple_keeps_its_own_operators():
    class Vector(NamedTuple):
        a: int
        b: int

        def __add__(self, other):
            return Vector(self.a + other.a, self.b + other.b)

    check(lambda n=0: Vector(n, 2) + Vector(3, 4), (1,))


def test_a_beam_search_over_instances():
    def search(scores, width: int):
        beam = [Hypothesis([], 0.0)]
        for row in scores:
            found = [one.extended(j, row[j].item()) for one in beam for j in range(len(row))]
            beam = sorted(found, key=lambda one: -one.score)[:width]
        return [(one.tokens, one.score) for one in beam]

    check(search, (X, 2), (-X, 4))


def test_instances_are_arguments_and_results():
    @jit.script
    def f(one: Hypothesis, outputs: list[Output]):
        return one.extended(5, 1.0), Output(outputs[0].value, count=outputs[0].count)

    for form in f, reloaded(f):
        longer, output = form(Hypothesis([1], 0.5), [Output(X)])
        assert (type(longer), vars(longer)) == (Hypothesis, {"tokens": [1, 5], "score": 1.5})
        assert (type(output), output.count) == (Output, 3)
        with pytest.raises(TypeError, match="not Stack"):
            form(Stack(), [])


def test_other_classes_in_annotations_are_not_checked():
    def helper(number: numbers.Number, layer: nn.Module):
        return number

    check(lambda n=0: helper(n, None), (1,))


def test_enums_are_arguments_and_results():
    def f(colours: list[Colour], counts: dict[Colour, int], last: Colour | None = Colour.GREEN):
        colour = colours[0]
        for _ in range(counts[Colour.RED]):
            colour = colour.other()
        tests = last is Colour.RED, last == colour, colour != Shape.RED, colour in colours
        return colour, colour.name, colour.value, f"{last} {colour!r}", tests

    scripted = check(f, ([Colour.RED], {Colour.RED: 3}), ([Colour.RED], {Colour.RED: 0}, None))
    with pytest.raises(TypeError, match="colours"):
        scripted([Shape.RED], {})
    check(lambda value=0: Colour(value), (1,), (2,), (3,))


def test_enums_and_instances_are_formatted_as_in_python():
    def f(colour: Colour):
        fields = "{} {}".format(colour, Stack()), "%s" % colour, "%r" % (colour,)  # noqa: UP031, UP032
        return fields, f"{colour:>12} {[colour]}"

    check(f, (Colour.RED,))


def test_a_module_keeps_enums_and_marked_instances_as_state():
    class Alternating(nn.Module):
        def __init__(self):
            super().__init__()
            self.colour, self.stack = Colour.RED, Stack()
            self.functions = {Colour.RED: torch.relu, Colour.GREEN: torch.neg}

        def forward(self, x):
            self.colour = self.colour.other()
            self.stack.push(self.colour.value)
            return self.functions[self.colour](x), list(self.stack.items)

    scripted = check(Alternating(), (X,), (X,), (X,))
    assert scripted.colour is Colour.GREEN
    scripted.colour = Colour.RED
    assert_same(scripted(X)[0], -X)


class Derived(Hypothesis):
    def __init__(self):
        super().__init__([], 0.0)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda: len(Hypothesis([], 0.0)), "'Hypothesis' has no method '__len__'"),
        (lambda: Colour.RED < Colour.GREEN, "'Colour' has no method '__lt__'"),
        (lambda: [Stack()].index(Stack()), "on instances of a class"),
        (lambda: Hypothesis("a", 0.0), "do not fit Hypothesis"),
        (lambda: setattr(Stack(), "new", 1), "cannot set 'new'"),
        (lambda: Derived(), "uses super"),
    ],
)
def test_what_a_class_lacks_is_refused(function, cause):
    with pytest.raises(RuntimeError, match=cause):
        jit.script(function)


class Cell(jit.ScriptModule):
    __constants__ = ("width",)

    def __init__(self, width):
        super().__init__()
        self.width, self.note = width, slice(1)
        self.weight, self.linear = nn.Parameter(torch.randn(width)), nn.Linear(width, width)
        self.register_buffer("calls", torch.zeros(()))

    @jit.script_method
    def forward(self, x, state):
        self.calls += 1
        return (self.linear(x) + state * self.weight).tanh()

    def start(self):
        return torch.zeros(self.width)


class Unrolled(jit.ScriptModule):
    def __init__(self):
        super().__init__()
        self.cell, self.dropout = Cell(3), nn.Dropout()

    @jit.script_method
    def run(self, xs, state):
        for x in xs:
            state = self.cell(x, state)
        return self.dropout(state)

    def forward(self, xs):
        return self.run(xs, self.cell.start())


def test_a_subclass_of_script_module_is_compiled_when_it_is_made():
    model = Unrolled().eval()
    cell = model.cell
    assert type(model) is Unrolled
    assert isinstance(cell, jit.RecursiveScriptModule)
    assert isinstance(cell.forward, jit.ScriptFunction)
    assert not isinstance(model.forward, jit.ScriptFunction)
    assert cell.note == slice(1)

    expected = (cell.linear(X[1]) + cell.linear(X[0]).tanh() * cell.weight).tanh()
    for form in model, copy.deepcopy(model), lambda xs: reloaded(model).run(xs, cell.start()):
        assert_same(form(X), expected)
    assert cell.calls == 2
    model(X).sum().backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert_same(jit.script(nn.Sequential(model))(X), expected)


class Logged:
    def __init__(self, log: list[int], mark: int):
        self.log, self.mark = log, mark

    def __enter__(self):
        self.log.append(self.mark)
        return self.mark

    def __exit__(self, kind, error, traceback):
        self.log.append(-self.mark if self.mark > 1 else 0)


def test_with_leaves_its_instances_on_every_way_out():
    def f(stop: int):
        log: list[int] = []
        with Logged(log, 1):
            for i in range(stop):
                with Logged(log, 2) as two, Logged(log, 3):
                    if i == 0:
                        continue
                    if stop == two + 1:
                        break
                    if i == 3:
                        return log, len(log)
        return log, -1

    check(f, (0,), (2,), (3,), (9,))


def test_classes_of_one_name_keep_their_own_methods():
    def make(step):
        class Counter:
            def __init__(self, count: int):
                self.count = count

            def next(self):
                return self.count + step

        class Row(NamedTuple):
            count: int

            def next(self):
                return self.count * step

        return Counter, Row

    (ones, single), (tens, tenfold) = make(1), make(10)

    def f(n: int):
        made = ones(n), tens(n), single(n), tenfold(n)
        return [one.next() for one in made], str(made[3])

    def echo(counter: tens):
        return counter

    check(f, (2,))
    assert jit.script(echo)(tens(1)).next() == 11
