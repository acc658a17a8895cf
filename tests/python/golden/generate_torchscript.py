"""Writes the archives in torchscript/. Run it with PyTorch 2.13, which the tests never import.

Each has, as the extra file "case", a checkpoint of inputs and of what PyTorch computes for them.
"""

import enum
import io
import zipfile
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Best(NamedTuple):
    value: Tensor
    trips: int


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


@torch.jit.script
class Total:
    def __init__(self, start: Tensor):
        self.value = start

    def add(self, more: Tensor):
        self.value = self.value + more


def search(x: Tensor, limit: int, scale: float | None):
    found: list[Tensor] = []
    weights = {"a": 1, "é": 2}
    for i in range(1, limit, 2):
        if i == 3:
            continue
        if i > 7:
            break
        found.append(x * i + weights["é"])
    total, trips = Total(x), 0
    while trips < 10:
        trips += 3
        total.add(found[trips % 2])
        if bool(total.value.sum() > 1e6):
            return Best(x, -1), "early"
    with torch.no_grad():
        y = x[1:, ::2].clone()
        y[y > 0] += 1
    if scale is not None:
        y = y * scale
    assert limit < 100, "too far"
    sizes = [size * size for size in x.shape]
    del sizes[0]
    row: list[float] = x[0].tolist()
    task = torch.jit.fork(torch.neg, x)
    wide = torch.zeros(x.shape, dtype=torch.float64, device=x.device) + torch.jit.wait(task)
    value = wide.to(x.dtype) + total.value + y.sum() + sum(sizes) + max(row) + len(found) ** 2
    return Best(value, trips), f"{trips} é {x.dtype == torch.float32}"


def doubled(module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    return (inputs[0] * 2,)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([nn.Linear(3, 3), nn.Tanh()])
        self.register_buffer("offset", torch.randn(3))
        self.calls, self.side, self.table = 0, Side.RIGHT, {"w": torch.randn(3)}
        self.total = Total(torch.ones(3))
        self.register_forward_pre_hook(doubled)

    def forward(self, x):
        self.calls += 1
        self.total.add(self.offset)
        for layer in self.layers:
            x = layer(x)
        if self.side == Side.RIGHT:
            x = x + self.table["w"]
        return x * self.calls + self.total.value

    @torch.jit.export
    def scaled(self, x: Tensor, factor: int = 2):
        return x * factor


class Images(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(2, 2, 3, padding=1), nn.BatchNorm2d(2)

    def forward(self, x):
        y = torch.max_pool2d(self.norm(self.conv(x)).relu_(), 2)
        return y.view(y.size(0) * y.size(1), -1)[:, 1:].softmax(1) + 1


class Resampling(nn.Module):
    def forward(self, x):
        f = nn.functional
        y = f.interpolate(x, scale_factor=1.5, mode="bilinear") + f.interpolate(x, (6, 6))
        loss = f.mse_loss(x, x.flip(1), reduction="sum") + f.relu6(x * 5).norm()
        return y.to(torch.float64), loss, torch.einsum("abcd->ad", x), f.unfold(x, 2)


class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4)
        self.encoder = nn.TransformerEncoderLayer(4, 2, 4, batch_first=True)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=False)
        padded, _ = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        return self.encoder(padded)


def plain(value):
    return [plain(item) for item in value] if isinstance(value, tuple) else value


def write(name, program, *inputs):
    """Without the records of where the source was, which are most of a small archive."""
    whole, case = io.BytesIO(), io.BytesIO()
    torch.jit.save(program, whole)
    torch.save((inputs, plain(torch.jit.load(io.BytesIO(whole.getvalue()))(*inputs))), case)
    path = Path(__file__).parent / "torchscript" / f"{name}.pt"
    with zipfile.ZipFile(whole) as source, zipfile.ZipFile(path, "w") as target:
        records = {record: source.read(record) for record in source.namelist()}
        for record, contents in (records | {"archive/extra/case": case.getvalue()}).items():
            if not record.endswith(".debug_pkl"):
                target.writestr(record, contents, zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    images, small, large = Images().eval(), torch.randn(1, 2, 4, 4), torch.randn(3, 2, 4, 6)
    write("function", torch.jit.script(search), torch.randn(3, 4), 20, 0.5)
    write("stateful", torch.jit.script(Stateful()), torch.randn(2, 3))
    write("scripted", torch.jit.script(images), large)
    write("frozen", torch.jit.freeze(torch.jit.script(images)), large)
    write("traced", torch.jit.trace(images, small), large)
    write("resampling", torch.jit.trace(Resampling(), small), torch.randn(2, 2, 4, 4))
    sequences = torch.jit.trace(Sequences().eval(), (torch.randn(4, 2, 3), torch.tensor([4, 2])))
    write("sequences", sequences, torch.randn(4, 3, 3), torch.tensor([1, 4, 3]))
