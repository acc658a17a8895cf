"""The part of interfaces.py that runs in Python, on either library. It prints a list of cases.

python benchmarks/interface_jobs.py predict|train FOLDER [NETWORK...]

On rushlight it leaves each case's model and input in the folder, for the native programs.
"""

import functools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from library import NAME, seconds, torch
from served_networks import NETWORKS, TRAINED

BUDGET = 0.15
Case = dict[str, Any]


def new_case(name: str, x: Any, folder: Path) -> Case:
    label = f"{name}, {'x'.join(map(str, x.shape))}"
    case = {"label": label, "model": f"{folder}/{name}.rl", "input": f"{folder}/{label}.npy"}
    np.save(case["input"], x.numpy())
    return case


def prediction_seconds(model: Any, x: Any) -> float:
    model(x)  # TorchScript optimises on its second call, which `seconds` leaves out too.
    return seconds(lambda: model(x).numpy(), BUDGET)


def predict(names: list[str], folder: Path) -> Iterator[Case]:
    torch.set_grad_enabled(False)
    for name in names or NETWORKS:
        build, shapes = NETWORKS[name]
        models = {"eager": build().eval()}
        scripted = torch.jit.script(models["eager"])
        if NAME == "rushlight":
            models["script"] = scripted
            scripted.save(folder / f"{name}.rl")
        models["frozen"] = torch.jit.optimize_for_inference(scripted)
        for x in map(torch.randn, shapes):
            times = {way: prediction_seconds(model, x) for way, model in models.items()}
            yield new_case(name, x, folder) | times


def step(net: Any, optimizer: Any, x: Any, labels: Any) -> None:
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(net(x), labels).backward()
    optimizer.step()


def train(names: list[str], folder: Path) -> Iterator[Case]:
    for name in names or TRAINED:
        build, shapes = TRAINED[name]
        for x in map(torch.randn, shapes):
            net, labels = build(), torch.randint(10, (len(x),))
            work = functools.partial(step, net, torch.optim.Adam(net.parameters()), x, labels)
            yield new_case(name, x, folder) | {"eager": seconds(work, BUDGET)}


if __name__ == "__main__":
    job, folder, *names = sys.argv[1:]
    print(json.dumps(list({"predict": predict, "train": train}[job](names, Path(folder)))))
