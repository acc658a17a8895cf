"""Times each operator of the sample table beside PyTorch.

    PEER_PYTHON=/path/to/python/with/torch python benchmarks/operators.py [NAME or FAMILY ...]

Each row's first call is timed small and at about a million elements, on contiguous and transposed
inputs, forward and backward. A ratio is PyTorch's time over rushlight's; each is a best of several.
"""

import argparse
import importlib
import itertools
import json
import os
import statistics
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from timing import best_time

sys.path.insert(0, str(Path(__file__).parent.parent / "tests/python"))
samples: Any = importlib.import_module("samples")
Subject = importlib.import_module("samples.checks").Subject

SCALES = {"small": (7, 16), "large": samples.row.LARGE}
LAYOUTS = {"contiguous": "dense", "transposed": "transposed"}
CASES = [" ".join(c) for c in itertools.product(SCALES, ["forward", "backward"], LAYOUTS)]


def calls_of(library: Any, row: Any, scale: str) -> Iterator[tuple[str, Callable[[], object]]]:
    drawn, function = row.calls[0].draw(row.dtypes[0], SCALES[scale]), row.function(library)
    for name, layout in LAYOUTS.items():
        subject = Subject(library, layout=layout)
        args, kwargs = subject.arguments(drawn)
        if layout != "dense" and all(t.is_contiguous() for t in subject.tensors([args, kwargs])):
            return
        yield f"{scale} forward {name}", partial(function, *args, **kwargs)
        if row.derivatives == 0:
            continue
        args, kwargs = subject.arguments(drawn, requires_grad=True)
        inputs = [t for t in subject.tensors([args, kwargs]) if t.requires_grad]
        outputs = [t for t in subject.tensors(function(*args, **kwargs)) if t.requires_grad]
        if outputs:
            upstream = [library.randn_like(t) for t in outputs]
            backward = partial(library.autograd.grad, retain_graph=True, allow_unused=True)
            yield f"{scale} backward {name}", partial(backward, outputs, inputs, upstream)


def measure(library: Any, names: list[str], budget: float) -> dict[str, float]:
    """Seconds for each "name: case". A call that the library refuses is left out."""
    warnings.simplefilter("ignore")
    times = {}
    for family in samples.FAMILIES:
        is_wanted = not names or family.__name__.rpartition(".")[2] in names
        for row in (row for row in family.ROWS if is_wanted or row.name in names):
            for scale, share in [("small", 0.15), ("large", 1)]:
                try:
                    for case, call in calls_of(library, row, scale):
                        times[f"{row.name}: {case}"] = best_time(call, share * budget)
                except (IndexError, RuntimeError, ValueError) as error:
                    print(f"{library.__name__} refuses {row.name}: {error}"[:150], file=sys.stderr)
    return times


def report(own: dict[str, float], peer: dict[str, float], below: float) -> None:
    ratios = {key: peer[key] / own[key] for key in own if key in peer}
    for key in sorted(ratios, key=lambda key: ratios[key]):
        if ratios[key] < below:
            print(f"{ratios[key]:6.2f}x {own[key] * 1e6:9.1f} us {peer[key] * 1e6:9.1f} us  {key}")
    print(f"\n{'':26} cases  geometric mean  median  least  under 0.7")
    for case in [*CASES, ""]:
        if chosen := [ratio for key, ratio in ratios.items() if key.endswith(case)]:
            print(
                f"{case or 'all':26} {len(chosen):5} {statistics.geometric_mean(chosen):14.2f}x"
                f" {statistics.median(chosen):6.2f}x {min(chosen):5.2f}x"
                f" {sum(ratio < 0.7 for ratio in chosen):10}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="operators, or families such as 'reduce'")
    parser.add_argument("--below", type=float, default=1, help="list the cases under this ratio")
    parser.add_argument("--budget", type=float, default=0.01, help="seconds for a large case")
    parser.add_argument("--library", help="time this library alone, and print JSON")
    options = parser.parse_args()
    if options.library:
        library = importlib.import_module(options.library)
        print(json.dumps(measure(library, options.names, options.budget)))
        return
    if "PEER_PYTHON" not in os.environ:
        parser.error("PEER_PYTHON must name a Python that has PyTorch")

    def run(python: str, library: str) -> Any:
        command = [python, __file__, *sys.argv[1:], "--library", library]
        return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)

    report(run(sys.executable, "rushlight"), run(os.environ["PEER_PYTHON"], "torch"), options.below)


if __name__ == "__main__":
    main()
