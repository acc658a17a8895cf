import signal

import pytest

import rushlight as torch
from rushlight import _C
from rushlight.backends import cpu


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=cpu.supported_instruction_sets())
def instruction_set(request):
    with cpu.instruction_set(request.param):
        yield


@pytest.fixture(params=_C._supported_instruction_sets())
def each_instruction_set(request):
    """Runs the test once on each, with new memory poisoned."""
    best = _C._instruction_set()
    _C._set_instruction_set(request.param)
    _C._set_memory_poisoning(True)
    yield
    _C._set_memory_poisoning(False)
    _C._set_instruction_set(best)


def pytest_sessionstart():
    # A shell has its background jobs ignore Ctrl-C, and so would the processes that tests start.
    signal.signal(signal.SIGINT, signal.default_int_handler)
