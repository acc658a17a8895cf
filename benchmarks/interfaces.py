"""Times networks through eager Python, script, frozen, C++ and the command, beside PyTorch.

It needs the development build with its tests, and in PEER_PYTHON a Python with torchvision. The
exit status is 1 if any ratio over PyTorch is under 1.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peers
import report

BUILD = Path(__file__).parents[1] / "build"
HEADERS = {
    "predict": [
        *("", "Eager", "Script", "Frozen", "C++", "Command", "Its MB"),
        *("PyTorch eager", "frozen", "Eager ratio", "Frozen ratio"),
    ],
    "train": ["", "Python", "C++", "PyTorch", "Python ratio", "C++ ratio"],
}
Row = tuple[list[str], list[float]]  # The cells, and then the ratios.


def cases(job: str, folder: str, names: list[str]) -> Iterator[tuple[Any, Any]]:
    """Ours and PyTorch's figures for each network and input."""
    command = "interface_jobs.py", job, folder, *names
    theirs = peers.run("torch", *command, settings=peers.TUNED_MALLOC)
    return zip(peers.run("rushlight", *command), theirs, strict=True)


def cpp_seconds(*files: str) -> float:
    program = BUILD / "benchmarks/cpp/api_bench"
    return float(subprocess.run([program, *files], stdout=subprocess.PIPE, check=True).stdout)


def run_command(case: Any) -> tuple[float, float]:
    """The seconds and the peak megabytes of the whole process."""
    line = [BUILD / "rushlight", "run", case["model"], case["input"], "-o", f"{case['input']}.out"]
    start = time.perf_counter()
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"the command failed on {case['label']}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6


def prediction_row(ours: Any, theirs: Any) -> Row:
    cpp = cpp_seconds(ours["input"], ours["model"])
    command, megabytes = statistics.median_low(run_command(ours) for _ in range(3))
    own = map(report.format_time, (ours["eager"], ours["script"], ours["frozen"], cpp, command))
    peer = theirs["eager"], theirs["frozen"]
    cells = [ours["label"], *own, f"{megabytes:.0f}", *map(report.format_time, peer)]
    return cells, [theirs["eager"] / ours["eager"], min(peer) / ours["frozen"]]


def training_row(ours: Any, theirs: Any) -> Row:
    own = ours["eager"], cpp_seconds(ours["input"])
    cells = [ours["label"], *map(report.format_time, (*own, theirs["eager"]))]
    return cells, [theirs["eager"] / seconds for seconds in own]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=HEADERS, default=list(HEADERS))
    parser.add_argument("--only", nargs="+", default=[], help="names from served_networks.py")
    parser.add_argument("--write", action="store_true", help="update docs/deployment.md")
    options = parser.parse_args()
    if options.write and options.only:
        parser.error("--write needs every network")

    is_behind = False
    for job in options.jobs:
        table, measure = [], {"predict": prediction_row, "train": training_row}[job]
        print(" ", *HEADERS[job][1:], sep="  ")
        with tempfile.TemporaryDirectory() as folder:
            for case in cases(job, folder, options.only):
                cells, ratios = measure(*case)
                table.append([*cells, *(f"**{ratio:.2f}**" for ratio in ratios)])
                print("!" if min(ratios) < 1 else " ", *table[-1], sep="  ", flush=True)
                is_behind |= min(ratios) < 1
        if options.write:
            report.replace_table(f"interfaces {job}", HEADERS[job], table, "deployment.md")
    return is_behind


if __name__ == "__main__":
    sys.exit(main())
