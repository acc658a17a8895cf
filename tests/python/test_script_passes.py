"""The passes do their work, and know which operators share memory, write or draw numbers."""

import threading
import time

import pytest
from samples import ROWS, checks
from samples.row import leaves
from scripting import assert_same, define

import rushlight as torch
import rushlight.nn.functional as F


def executed(function, *args):
    scripted = torch.jit.script(function)
    assert_same(
        scripted(*[torch.clone(x) for x in args]), function(*[torch.clone(x) for x in args])
    )
    return scripted.graph_for(*args)


def test_calls_branches_and_unused_work_are_removed():
    def helper(x, scale: int):
        return x.cumsum(0) if scale * 2 > 3 else x.flip(0)

    def f(x):
        x.softmax(0)
        return torch.stack([helper(x, 2), helper(x, 2)])

    graph = executed(f, torch.randn(3))
    assert graph.count("cumsum") == 1
    assert not any(name in graph for name in ("Call", "If", "flip", "softmax", "number.mul"))


def test_a_write_through_a_list_of_views_keeps_both_reads():
    def f(x):
        y = x.clone()
        rows = [y[0], y[1]]
        before = y.sum()
        for row in rows:
            row.add_(1)
        return torch.stack([before, y.sum()])

    assert executed(f, torch.randn(2, 3)).count("sum(") == 2


def test_equal_results_stay_apart_if_the_caller_gets_them():
    first, second = torch.jit.script(twice)(torch.zeros(2))
    assert first.data_ptr() != second.data_ptr()


def test_equal_tensors_stay_apart_as_keys():
    def f(x):
        return len({x + 1: 1, x + 1: 2})

    executed(f, torch.ones(2))


def test_a_container_of_constants_is_new_whenever_that_could_show():
    def f(x):
        total, last = 0, [0]
        for i in range(x.size(0)):
            table = {"a": [1], "b": [2]}
            table["ab"[i % 2]].append(i)
            same = [7]
            total += len(table["a"]) + (same is last) + [1, 2, 3][i]
            last = same
        return total, [5]

    scripted, x = torch.jit.script(f), torch.ones(3)
    assert scripted(x) == scripted(x) == f(x)


def twice(x):
    return x + 1, x + 1


@pytest.mark.parametrize(
    ("expression", "error"),
    [
        ("1 // n", ZeroDivisionError), ("1 // 0", ZeroDivisionError), ("[n][10]", IndexError),
        ("{1: 2}[n]", KeyError), ("int('x')", ValueError), ("math.log(n)", ValueError),
        ("[1 % i for i in range(n + 1)]", ZeroDivisionError), ("(n, 1) < (n, 'a')", TypeError),
        ("sorted([n, 'a'])", TypeError),
    ],
)  # fmt: skip
def test_an_unused_expression_raises_if_it_is_reached(expression, error):
    source = f"def f(n: int):\n    if n == 0:\n        _ = {expression}\n    return n\n"
    scripted = torch.jit.script(define(source))
    assert scripted(1) == 1
    with pytest.raises(error):
        scripted(0)


class Waiter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.is_waiting, self.is_ready, self.answer = False, False, 0

    def forward(self):
        before = self.is_ready, self.answer
        self.is_waiting = True
        while not self.is_ready:
            pass
        return before, self.answer


def test_a_loop_waits_for_what_another_thread_sets():
    waiter = torch.jit.script(Waiter())

    def answer():
        while not waiter.is_waiting:
            time.sleep(0.001)
        waiter.answer, waiter.is_ready = 42, True

    thread = threading.Thread(target=answer)
    thread.start()
    assert waiter() == ((False, 0), 42)
    thread.join()


def check_effects(function, args, kwargs):
    """Any sharing, write or draw that the passes miss lets them merge or drop a call or a sum."""
    tensors = []

    def spell(value):
        if isinstance(value, torch.Tensor):
            tensors.append(value)
            return f"x{len(tensors) - 1}"
        if isinstance(value, list | tuple):
            return "(" + "".join(spell(item) + ", " for item in value) + ")"
        return f"float('{value}')" if isinstance(value, float) else repr(value)

    listed = ", ".join([*map(spell, args), *(f"{k}={spell(v)}" for k, v in kwargs.items())])
    names = [f"x{i}" for i in range(len(tensors))]
    result = function(*[x.clone() if isinstance(x, torch.Tensor) else x for x in args], **kwargs)
    if not leaves(result) or not isinstance(leaves(result)[0], torch.Tensor):
        return
    sums = " + ".join(f"{name}.sum()" for name in names) or "torch.zeros(())"
    eager = define(
        f"def f({', '.join(names)}):\n"
        + "".join(f"    {name} = {name}.clone()\n" for name in names)
        + f"    before = {sums}\n    function({listed})\n"
        + f"    result = function({listed}){'' if isinstance(result, torch.Tensor) else '[0]'}\n"
        + "    total = result.sum()\n    result.zero_()\n"
        + f"    return before * 1, ({sums}) * 1, total * 1, torch.rand(1)\n",
        function=function,
    )
    outcomes = []
    for form in (eager, torch.jit.script(eager)):
        torch.manual_seed(0)
        try:
            outcomes.append(form(*tensors))
        except RuntimeError as error:  # An expanded result cannot be written.
            outcomes.append(str(error).splitlines()[0])
    assert_same(*outcomes)


@pytest.mark.parametrize(
    "row", [row for row in ROWS if not row.name.startswith("__")], ids=lambda row: row.name
)
def test_the_effects_of_each_operator_are_known(row):
    for drawn, _, _ in checks.drawn_cases(row, row.dtypes[:1]):
        check_effects(row.function(torch), *checks.Subject(torch).arguments(drawn))


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (F.dropout, (0.5, False)), (F.pad, ((0, 0),)), (F.pad, ((0, 0, 0, 0), "circular")),
        (F.pad, ((-1, 0),)), (F.interpolate, ((2, 2),)), (F.avg_pool2d, (1,)), (F.max_pool2d, (1,)),
        (F.adaptive_avg_pool2d, (2,)), (F.pixel_shuffle, (1,)), (F.pixel_unshuffle, (1,)),
        (F.channel_shuffle, (1,)), (F.unfold, (1,)), (F.rrelu, ()), (torch.roll, (0,)),
        (torch.roll, (0, 0)), (torch.flip, ((),)), (torch.rot90, (0,)), (torch.tile, ((1,),)),
        (torch.Tensor.repeat, ((1, 1, 1, 1),)), (torch.repeat_interleave, (1, 0)),
        (torch.diff, (0,)), (torch.sum, (0,)), (torch.mean, (0,)), (torch.pow, (1,)),
    ],
)  # fmt: skip
def test_an_operator_with_nothing_to_do(function, args):
    check_effects(function, (torch.randn(1, 2, 2, 2), *args), {})
