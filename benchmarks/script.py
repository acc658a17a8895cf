"""Times the script compiler, loading, and three scripted loops beside TorchScript.

    PEER_PYTHON=/path/to/python/with/torch python benchmarks/script.py

Each library runs in a new process, so the first scripting includes its imports and its parsing.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import peers


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure_loading(path: str) -> dict[str, float]:
    from library import torch

    return {
        f"load ResNet-50, {when}": once(lambda: torch.jit.load(path))
        for when in ("first in the process", "again")
    }


def measure(path: str) -> dict[str, float]:
    """Also saves ResNet-50 in the library's own format."""
    from library import seconds, torch, vision_models

    def scalar_loop(count: int) -> float:
        total, steps = 0.0, 0
        for i in range(count):
            if i % 3 == 0:
                continue
            total += i * 0.5
            while steps * 4 < i:
                steps += 1
        return total + steps

    def lstm_loop(inputs, hidden, cell, w_ih, w_hh, bias):  # type: ignore[no-untyped-def]
        for step in range(inputs.size(0)):
            gates = torch.mm(inputs[step], w_ih.t()) + torch.mm(hidden, w_hh.t()) + bias
            keep_new, keep_old, new, show = gates.chunk(4, 1)
            cell = torch.sigmoid(keep_old) * cell + torch.sigmoid(keep_new) * torch.tanh(new)
            hidden = torch.sigmoid(show) * torch.tanh(cell)
        return hidden

    def count_pieces(text: str) -> dict[str, int]:
        counts: dict[str, int] = {}
        for word in text.lower().split(" "):
            for start in range(0, len(word), 3):
                piece = word[start : start + 3]
                counts[piece] = counts.get(piece, 0) + 1
        return counts

    first, second = (vision_models().resnet50() for _ in range(2))
    times = {
        "script ResNet-50, first in the process": once(lambda: torch.jit.script(first)),
        "script ResNet-50, again": once(lambda: torch.jit.script(second)),
    }
    torch.jit.save(torch.jit.script(first), path)
    shapes = (100, 1, 16), (1, 16), (1, 16), (64, 16), (64, 16), (64,)
    loops: dict[str, tuple[Any, list[Any]]] = {
        "scalar loop, 100,000 trips": (scalar_loop, [100_000]),
        "counting the pieces of 5,000 words": (count_pieces, ["A few Words of sentences " * 1000]),
        "LSTM cell of 16 units, 100 steps": (lstm_loop, [torch.randn(shape) for shape in shapes]),
    }
    for name, (function, arguments) in loops.items():
        scripted = torch.jit.script(function)

        def call(scripted: Any = scripted, arguments: list[Any] = arguments) -> object:
            return scripted(*arguments)

        times[f"{name}, slowest of the first 3 calls"] = max(once(call) for _ in range(3))
        times[name] = seconds(call, 0.3)
    return times


def times_of(library: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        times: dict[str, float] = peers.run(library, "script.py", "--measure", f"{folder}/model")
        times.update(peers.run(library, "script.py", "--load", f"{folder}/model"))
        return times


def main() -> None:
    ours, theirs = times_of("rushlight"), times_of("torch")
    print(f"{'ms':64} {'rushlight':>10} {'PyTorch':>10} {'ratio':>6}")
    for name, own in ours.items():
        print(f"{name:64} {own * 1e3:10.3f} {theirs[name] * 1e3:10.3f} {theirs[name] / own:6.1f}")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [job, path]:
            print(json.dumps({"--measure": measure, "--load": measure_loading}[job](path)))
        case _:
            main()
