"""Times what a training script does around its model, beside PyTorch, and prints a table.

PEER_PYTHON=/path/to/python/with/torchvision python benchmarks/around_models.py
"""

import copy
import importlib
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import peers
from library import NAME, Work, seconds, torch, vision_models


def vision(part: str) -> Any:
    return importlib.import_module(
        f"{'torchvision' if NAME == 'torch' else 'rushlight.vision'}.{part}"
    )


def state_cases(folder: Path) -> Iterator[tuple[str, Work]]:
    model, path = vision_models().resnet50(), folder / "model.pt"
    state, parameters = model.state_dict(), list(model.parameters())
    for parameter in parameters:
        parameter.grad = torch.ones_like(parameter)
    scaler, optimizer = torch.GradScaler("cpu", init_scale=1.0), torch.optim.SGD(parameters)
    scaler.scale(torch.ones(()))
    yield "ResNet-50: build", vision_models().resnet50
    yield "ResNet-50: deepcopy", lambda: copy.deepcopy(model)
    yield "ResNet-50: state_dict", model.state_dict
    yield "ResNet-50: save", lambda: torch.save(state, path)
    yield "ResNet-50: load", lambda: torch.load(path)
    yield "ResNet-50: clip_grad_norm_", lambda: torch.nn.utils.clip_grad_norm_(parameters, 1)
    yield "ResNet-50: GradScaler.unscale_", lambda: (scaler.unscale_(optimizer), scaler.update())


def data_cases() -> Iterator[tuple[str, Work]]:
    v2, data = vision("transforms.v2"), torch.utils.data
    pixels = torch.randint(256, (3, 400, 500), dtype=torch.uint8)
    steps = [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.ColorJitter(0.4, 0.4, 0.4)]
    augment = v2.Compose([*steps, v2.ToDtype(torch.float32, True), v2.Normalize([0.5], [0.2])])
    loader = data.DataLoader([(torch.randn(3, 32, 32), 0)] * 4096, 64, num_workers=2)
    yield "Augment a 400x500 tensor", lambda: augment(pixels)
    yield "4,096 small images through 2 workers", lambda: list(loader)


def detection_cases() -> Iterator[tuple[str, Work]]:
    ops, corners, scores = vision("ops"), torch.rand(1000, 2) * 600, torch.rand(1000)
    boxes = torch.cat([corners, corners + torch.rand(1000, 2) * 200], 1)
    features, offset = torch.randn(2, 256, 50, 50), torch.randn(2, 18, 50, 50)
    regions, deform = [boxes[:256], boxes[-256:]], ops.DeformConv2d(256, 256, 3, padding=1)
    yield "nms of 1,000 boxes", lambda: ops.nms(boxes, scores, 0.5)
    yield "roi_align of 512 regions", lambda: ops.roi_align(features, regions, 7, 1 / 16, 2)
    yield "DeformConv2d of 256 channels", lambda: deform(features, offset)


def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        cases = *state_cases(Path(folder)), *data_cases(), *detection_cases()
        return {name: 1e3 * seconds(work, 0.2) for name, work in cases}


def main() -> None:
    if sys.argv[1:] == ["--measure"]:
        print(json.dumps(measure()))
        return
    script = Path(__file__).name, "--measure"
    ours, installed = peers.run("rushlight", *script), peers.run("torch", *script)
    best = peers.run("torch", *script, settings=peers.TUNED_MALLOC)
    print("| ms | rushlight | PyTorch as installed | at its best | Ratio |")
    print("| --- | --: | --: | --: | --: |")
    for name, time in ours.items():
        figures = time, installed[name], best[name], best[name] / time
        print(f"| {name} | {' | '.join(f'{figure:.3g}' for figure in figures)} |")


if __name__ == "__main__":
    main()
