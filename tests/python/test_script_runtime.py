"""The interpreter under threads and signals, and compiled modules as Python objects."""

import _thread
import copy
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from scripting import assert_same

import rushlight as torch
from rushlight import nn


@torch.jit.script
def spin(flag):
    trips = 0
    while not bool(flag):
        trips += 1
    return trips


@pytest.mark.parametrize(
    "set_alarm",
    [
        lambda: signal.setitimer(signal.ITIMER_REAL, 0.01),
        lambda: threading.Timer(0.02, _thread.interrupt_main, [signal.SIGALRM]).start(),
    ],
    ids=["the system", "a thread that needs the GIL"],
)
def test_a_signal_stops_an_endless_loop(set_alarm):
    def interrupt(*_):
        raise TimeoutError

    before = signal.signal(signal.SIGALRM, interrupt)
    try:
        with pytest.raises(TimeoutError):
            set_alarm()
            spin(torch.zeros(()))
    finally:
        signal.signal(signal.SIGALRM, before)


class Log(nn.Module):
    entries: list[int]

    def __init__(self):
        super().__init__()
        self.entries = []

    def forward(self, count: int):
        for number in range(count):
            self.entries.append(number)
        return len(self.entries)


def test_threads_may_change_one_list():
    log = torch.jit.script(Log())
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(log, 5000) for _ in range(8)]
        while not all(call.done() for call in calls):
            assert len(log.entries) <= 40000
            time.sleep(0.001)
    assert sorted(log.entries) == sorted([*range(5000)] * 8)


def test_threads_share_a_model_from_its_first_call():
    net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten()).eval()
    inputs = [torch.randn(1, 3, size, size) for size in range(5, 37)]
    with ThreadPoolExecutor(8) as pool:
        assert_same(list(pool.map(torch.jit.script(net), inputs)), list(map(net, inputs)))


def test_the_caller_sees_what_happens_to_its_containers():
    @torch.jit.script
    def fill(items: list[int], same: list[int], names: dict[str, int]):
        items.append(1)
        names["length"] = len(same)

    items, names = [0], {}
    fill(items, items, names)
    assert (items, names) == ([0, 1], {"length": 2})

    @torch.jit.script
    def remember(cache: tuple[list[int], int]):
        cache[0].append(cache[1])

    remember((items, 7))
    assert items == [0, 1, 7]


@pytest.mark.parametrize(
    ("args", "kwargs", "cause"),
    [
        ((1.5,), {}, "'count' must be int, not float"),
        ((), {}, "needs the argument 'count'"),
        ((1, 2), {}, "takes 1 positional arguments, but 2 were given"),
        ((1,), {"count": 1}, "two values for 'count'"),
        ((1,), {"other": 1}, "unexpected keyword argument 'other'"),
    ],
)
def test_a_wrong_call_names_the_parameter(args, kwargs, cause):
    with pytest.raises(TypeError, match=cause):
        torch.jit.script(Log())(*args, **kwargs)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda one: pickle.loads(pickle.dumps(one))])
def test_a_copy_has_state_of_its_own(duplicate):
    scripted = torch.jit.script(nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2)))
    twin, x = duplicate(scripted), torch.randn(4, 2)
    twin(x).sum().backward()
    assert (twin[1].num_batches_tracked, scripted[1].num_batches_tracked) == (1, 0)
    assert twin[0].weight.grad is not None and scripted[0].weight.grad is None
    assert_same(twin(x), scripted(x))


def test_the_program_follows_changes_to_the_state():
    net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    scripted, x = torch.jit.script(copy.deepcopy(net)), torch.randn(4, 2).double()
    for module in (net, scripted):
        module.double().eval()
        module[0].bias = nn.Parameter(torch.ones(2).double())
        module[1].running_mean = torch.full((2,), 3.0).double()
    assert_same(scripted(x), net(x))
    assert list(scripted.state_dict()) == list(net.state_dict())
    with pytest.raises(RuntimeError, match="cannot add, remove or replace"):
        scripted.extra = nn.ReLU()


def test_a_container_cannot_come_to_hold_itself():
    @torch.jit.script
    def nest(items: list[Any], names: dict[str, Any], closes: bool):
        names["items"] = (items, 2)
        items.extend(items)
        if closes:
            items.append(names)
        return len(items)

    assert nest([1], {}, False) == 2
    with pytest.raises(ValueError, match="cannot hold itself"):
        nest([1], {}, True)
