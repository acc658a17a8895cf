"""Times tracing and opening a TorchScript archive, and measures what a second caller adds.

    PEER_PYTHON=/path/to/python/with/torch python benchmarks/tracing.py

Each library runs in a new process. PyTorch runs first, and writes the archive.
"""

import json
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import peers


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - start)


def gain_of_second_caller(torch: Any, model: Any, x: Any) -> float:
    bench = torch.utils.ThroughputBenchmark(torch.jit.trace(model.eval(), x, check_trace=False))
    bench.add_input(x)

    def rate(callers: int, calls: int) -> float:
        return float(bench.benchmark(callers, 3, calls).iters_per_second)

    calls = int(0.1 * rate(1, 10)) + 1
    return statistics.median(rate(2, 2 * calls) / rate(1, calls) for _ in range(3))


def measure(archive: Path) -> dict[str, float]:
    from library import NAME, torch, vision_models

    nn, network, image = torch.nn, vision_models().resnet50().eval(), torch.randn(1, 3, 64, 64)
    if NAME == "torch":
        torch.jit.script(network).save(archive)
    torch.set_grad_enabled(False)
    network(image)
    figures = {
        "tracing ResNet-50, ms": milliseconds(lambda: torch.jit.trace(network, image)),
        "opening its scripted archive, ms": milliseconds(lambda: torch.jit.load(archive)),
        "opening it again, ms": milliseconds(lambda: torch.jit.load(archive)),
    }
    torch.set_num_threads(1)
    served = {
        "ResNet-18": (vision_models().resnet18(), torch.randn(1, 3, 224, 224)),
        "an MLP of 256 units": (
            nn.Sequential(nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10)),
            torch.randn(16, 256),
        ),
        "an MLP of 8 units": (
            nn.Sequential(nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 1)),
            torch.randn(1, 8),
        ),
    }
    for name, (model, x) in served.items():
        figures[f"two callers over one, {name}"] = gain_of_second_caller(torch, model, x)
    return figures


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        theirs, ours = (
            peers.run(name, "tracing.py", "--measure", f"{folder}/resnet50.pt")
            for name in ("torch", "rushlight")
        )
    print(f"{'':44} {'rushlight':>10} {'PyTorch':>10}")
    for name, own in ours.items():
        print(f"{name:44} {own:10.2f} {theirs[name]:10.2f}")


if __name__ == "__main__":
    print(json.dumps(measure(Path(sys.argv[2])))) if sys.argv[1:2] == ["--measure"] else main()
