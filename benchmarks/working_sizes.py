"""Times everyday calls beside PyTorch at its best, at a usual size and at ten times that.

PEER_PYTHON=/path/to/python/with/torch python benchmarks/working_sizes.py [PATTERN]

PATTERN is a regular expression that chooses calls by name. A ratio is PyTorch's time over
rushlight's; each is the best of several calls.
"""

import json
import re
import statistics
import sys
from collections.abc import Iterator
from typing import Any

import everyday_calls
import peers
from library import Work, torch
from timing import best_time

Times = dict[str, list[float]]

SCALES = (1, 10)
BUDGET = 0.004  # Seconds for each call, in each round.
ROUNDS = 2  # The libraries take turns, so that a slow spell of the machine spoils neither.


def settled(result: Any) -> None:
    """Reads a result through NumPy, so that no work on it is left pending."""
    for tensor in result if isinstance(result, tuple | list) else [result]:
        if isinstance(tensor, torch.Tensor) and tensor.dtype == torch.float32:
            tensor.detach().numpy()


def passes(name: str, call: everyday_calls.Call) -> Iterator[tuple[str, Work]]:
    yield name, torch.no_grad()(lambda: settled(call.function(*call.inputs)))
    if call.with_backward:
        leaf, *others = call.inputs
        leaf = leaf.detach().requires_grad_()
        is_module = isinstance(call.function, torch.nn.Module)
        leaves = [leaf, *(call.function.parameters() if is_module else ())]
        upstream = torch.randn_like(call.function(leaf, *others))

        def both() -> None:
            output = call.function(leaf, *others)
            settled([output, *torch.autograd.grad(output, leaves, upstream)])

        yield f"{name}, with backward", both


def measure(pattern: str) -> Times:
    """The seconds that each call takes at each scale."""
    times: Times = {}
    torch.manual_seed(0)
    for scale in SCALES:
        for name, call in everyday_calls.calls(scale):
            for case, work in passes(name, call) if re.search(pattern, name) else ():
                work()
                times.setdefault(case, []).append(best_time(work, BUDGET))
    return times


def best_of(rounds: list[Times]) -> Times:
    return {
        case: list(map(min, zip(*(r[case] for r in rounds), strict=True))) for case in rounds[0]
    }


def report(ours: Times, theirs: Times) -> None:
    ratios = {case: [t / o for t, o in zip(theirs[case], ours[case], strict=True)] for case in ours}
    for case in sorted(ratios, key=lambda case: min(ratios[case])):
        cells = zip(ratios[case], ours[case], strict=True)
        print(*(f"{ratio:6.2f}x {time * 1e3:8.3f} ms" for ratio, time in cells), case, sep="  ")
    for scale, column in zip(SCALES, zip(*ratios.values(), strict=True), strict=True):
        print(
            f"scale {scale}: {len(column)} cases, geometric mean",
            f"{statistics.geometric_mean(column):.2f}x, least {min(column):.2f}x,",
            f"{sum(ratio < 1 for ratio in column)} under 1x",
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--measure"]:
        print(json.dumps(measure(sys.argv[2])))
    else:
        command = "working_sizes.py", "--measure", "".join(sys.argv[1:2])
        own, peer = [], []
        for _ in range(ROUNDS):
            own.append(peers.run("rushlight", *command))
            peer.append(peers.run("torch", *command, settings=peers.TUNED_MALLOC))
        report(best_of(own), best_of(peer))
