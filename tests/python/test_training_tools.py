"""What training scripts use around the model: pruning, logs, hubs, and older spellings."""

import io
import pickle
import struct
import sys
import types
import zipfile

import numpy as np
import pytest
from comparison import assert_close
from PIL import Image

import rushlight as torch
from rushlight import nn, profiler
from rushlight.autograd import functional as derivatives
from rushlight.nn.utils import prune
from rushlight.serialization import _zip_writer
from rushlight.utils.data import (
    DataLoader,
    Subset,
    TensorDataset,
    WeightedRandomSampler,
    default_collate,
)
from rushlight.utils.data.sampler import draw_seed
from rushlight.utils.tensorboard import SummaryWriter, _records


def test_an_older_backward_hook_works_before_an_in_place_layer():
    net, seen = nn.Sequential(nn.Conv2d(1, 2, 1), nn.ReLU(inplace=True)), []
    net[0].register_backward_hook(lambda module, inputs, outputs: seen.extend([inputs, outputs]))
    guide = net[1].register_backward_hook(lambda module, inputs, _: (inputs[0].clamp(min=0),))
    x, upstream = torch.randn(1, 1, 4, 4, requires_grad=True), torch.randn(1, 2, 4, 4)
    (y := net(x)).backward(upstream)
    assert_close(seen[1][0], (upstream * (y > 0)).clamp(min=0))
    assert_close(seen[0][0], x.grad)
    guide.remove()
    (y := net(x)).backward(upstream)
    assert_close(seen[3][0], upstream * (y > 0))


def test_a_users_convolution_can_build_on_pytorchs_base_class():
    class Doubled(nn.modules.conv._ConvNd):
        def __init__(self):
            super().__init__(4, 6, (3, 1), (1, 1), (1, 0), (1, 1), True, (0, 0), 2, False, "zeros")

        def forward(self, x):
            return nn.functional.conv_transpose2d(x, 2 * self.weight, groups=self.groups)

    layer = Doubled()
    assert layer(torch.ones(1, 4, 2, 2)).shape == (1, 6, 4, 2) and "groups=2" in repr(layer)


def test_factors_may_come_first_with_a_warning():
    x, y = torch.ones(2, 2), torch.full((2, 2), 3.0)
    with pytest.warns(UserWarning, match="deprecated"):
        assert_close(x.clone().add_(2, y).addcmul_(-1, y, y), x * -2)
        assert_close(torch.addcdiv(x, 6, x, y), y)
        assert_close(x.clone().addmm_(5, -2, x, y), x * -7)
    with pytest.raises(TypeError, match="add"):
        x.add(y, y)


@pytest.mark.parametrize("kind", [torch.optim.SGD, torch.optim.Adam, torch.optim.RMSprop])
def test_a_parameter_that_is_given_twice_takes_two_steps(kind):
    tied, single = (torch.ones(3, requires_grad=True) for _ in range(2))
    tied.grad = single.grad = torch.randn(3)
    with pytest.warns(UserWarning, match="duplicates"):
        kind([tied, tied], lr=0.1).step()
    reference = kind([single], lr=0.1)
    reference.step(), reference.step()
    assert_close(tied, single)


def test_an_optimisers_state_dict_has_hooks():
    optimizer, calls = torch.optim.SGD(nn.Linear(1, 1).parameters()), []
    optimizer.register_state_dict_pre_hook(calls.append)
    optimizer.register_state_dict_post_hook(lambda _, state: {"wrapped": state})
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state["wrapped"])
    optimizer.register_load_state_dict_post_hook(calls.append)
    optimizer.load_state_dict(optimizer.state_dict())
    assert calls == [optimizer] * 2


@pytest.mark.parametrize(("value", "steps"), [(3e38, True), (float("inf"), False)])
def test_a_scaler_skips_only_for_gradients_that_are_not_finite(value, steps):
    weight, scaler = torch.zeros(4, requires_grad=True), torch.GradScaler("cpu", init_scale=1)
    weight.grad = torch.full((4,), value)
    scaler.step(torch.optim.SGD([weight], lr=1))
    assert bool(weight.any()) == steps


@pytest.mark.parametrize("spoiled", [None, 0, 2, 3, 4, 5, 6])
def test_a_scaler_unscales_each_kind_of_gradient_once(spoiled):
    grads = [torch.randn(size) for size in (3, 0, 100_003, 16)]
    grads += [torch.randn(3, 7).T, torch.randn(5, dtype=torch.float64), torch.randn(8)[::2]]
    if spoiled is not None:
        grads[spoiled][-1] = float("nan") if spoiled % 2 else -float("inf")
    weights = [torch.zeros_like(grad, requires_grad=True) for grad in grads]
    for weight, grad in zip(weights, grads, strict=True):
        weight.grad = grad
    expected, version = [grad / 4 for grad in grads], grads[0]._version
    with pytest.warns(UserWarning, match="duplicates"):
        optimizer = torch.optim.SGD([*weights, weights[0]], lr=1)
    (scaler := torch.GradScaler("cpu", init_scale=4)).unscale_(optimizer)
    scaler.update()
    torch.testing.assert_close([weight.grad for weight in weights], expected, equal_nan=True)
    assert scaler.get_scale() == (4 if spoiled is None else 2) and grads[0]._version > version


def test_pruning_reads_its_arguments_as_they_are_meant():
    layer, scores = nn.Linear(3, 2), torch.arange(6.0).view(2, 3)
    with pytest.raises(ValueError, match="does not fit"):
        prune.custom_from_mask(layer, "weight", torch.ones(3, 2))
    prune.l1_unstructured(layer, "weight", np.int64(1), scores)
    assert layer.weight_mask.equal((scores > 0).float())
    pruned = prune.L1Unstructured(2).prune(torch.ones(2, 3), layer.weight_mask, scores)
    assert pruned.equal((scores > 1).float())


def test_a_weighted_sampler_keeps_its_seeded_stream():
    seed = draw_seed(torch.Generator().manual_seed(1))
    sampler = WeightedRandomSampler([1, 3], 20, generator=torch.Generator().manual_seed(1))
    assert list(sampler) == np.random.default_rng(seed).choice(2, 20, p=[0.25, 0.75]).tolist()


def test_settings_for_compilers_and_kernels_change_nothing(monkeypatch):
    monkeypatch.setattr(torch._dynamo.config, "optimize_ddp", False, raising=False)
    assert torch._dynamo.config.cache_size_limit == 8 and torch._dynamo.disable(abs) is abs
    inputs, attend = torch.randn(3, 1, 4, 8), nn.functional.scaled_dot_product_attention
    with nn.attention.sdpa_kernel([nn.attention.SDPBackend.FLASH_ATTENTION]):
        result = attend(*inputs)
    assert result.equal(attend(*inputs))
    with pytest.raises(TypeError, match="no SDPBackend"), nn.attention.sdpa_kernel("math"):
        pass


def test_pruning_accumulates_and_can_be_made_permanent():
    layer, other = nn.Linear(2, 3), nn.Linear(2, 1)
    weight = layer.weight
    weight.data = torch.tensor([[1.0, -9], [2, 3], [5, 6]])
    other.weight.data = torch.tensor([[4.0, 7]])
    prune.l1_unstructured(layer, "weight", 1)
    prune.ln_structured(layer, "weight", amount=1, n=2, dim=0)
    prune.global_unstructured(
        [(layer, "weight"), (other, "weight")], prune.L1Unstructured, amount=0.4
    )
    assert list(layer.state_dict()) == ["bias", "weight_orig", "weight_mask"]
    layer(torch.ones(2)).sum().backward()
    assert weight.grad.tolist() == [[0, 1], [0, 0], [0, 1]] and other.weight.tolist() == [[0, 7]]
    assert prune.remove(layer, "weight").weight is weight and not prune.is_pruned(layer)
    assert weight.tolist() == [[0, -9], [0, 0], [0, 6]]
    assert (prune.random_structured(layer, "weight", 2, 0).weight_mask == 0).sum() == 4


def test_jacobians_and_hessians():
    A, x, v = torch.randn(3, 3), torch.randn(3), torch.randn(3)
    assert_close(derivatives.jacobian(A.mv, x), A)
    assert_close(derivatives.vjp(A.mv, x, v)[1], v @ A)
    assert_close(derivatives.jvp(A.mv, x, v)[1], A @ v)
    assert_close(derivatives.hessian(lambda x: x @ A @ x, x), A + A.T)
    assert_close(derivatives.hvp(lambda x: x @ A @ x, x, v)[1], (A + A.T) @ v)
    assert not derivatives.jacobian(lambda x, y: x * 2, (x, v))[1].any()
    with pytest.raises(RuntimeError, match="independent"):
        derivatives.jacobian(lambda x, y: x * 2, (x, v), strict=True)


def events_in(folder):
    data, events = next(folder.glob("events.out.tfevents.*")).read_bytes(), []
    while data:
        events.append(data[12 : 12 + int.from_bytes(data[:8], "little")])
        assert data.startswith(_records.record(events[-1]))
        data = data[len(events[-1]) + 16 :]
    return events


def test_tensorboard_gets_framed_events(tmp_path):
    assert _records._checksum(b"123456789") == struct.pack("<I", 0xC78AB0E5)
    net = nn.Sequential(nn.Linear(2, 2), nn.ReLU())
    with SummaryWriter(tmp_path) as writer:
        writer.add_scalar("a", torch.tensor([0.5], requires_grad=True), 300, walltime=2)
        writer.add_images("b", torch.ones(9, 1, 2, 3))
        writer.add_histogram("c", torch.tensor([1.0, 2, 2]), bins=2)
        writer.add_graph(net, torch.ones(1, 2))
        writer.add_scalars("d", {"train": 1})
        writer.add_hparams({"rate": 0.1}, {"loss": 2}, run_name="run")
    version, scalar, image, histogram, graph = events_in(tmp_path)
    assert version.endswith(b"brain.Event:2")
    assert scalar == bytes.fromhex("090000000000000040 10ac02 2a0a 0a08 0a0161 150000003f")
    assert Image.open(io.BytesIO(image[image.index(b"\x89PNG") :])).size == (24, 4)
    assert histogram.endswith(struct.pack("<3d", 0, 1, 2))
    assert b"Sequential/1/" in graph and net.training and not net[0]._forward_hooks
    assert len(events_in(tmp_path / "d_train")) == 2 and b"rate" in events_in(tmp_path / "run")[1]


def test_tensorboard_stays_in_its_folder_and_takes_text_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = SummaryWriter("logs")
    monkeypatch.chdir("logs")
    writer.add_scalars("a", {"/../../out": 1})
    writer.add_scalar(7, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["logs"]
    assert not (tmp_path / "logs/logs").exists() and b"\n\x017" in events_in(tmp_path / "logs")[1]
    with pytest.raises(TypeError, match="needs a str"):
        writer.add_text("a", 0.5)


def test_figures_become_one_image_and_are_closed(tmp_path, monkeypatch):
    closed, picture = [], Image.new("RGBA", (3, 2), "red")
    figures = [types.SimpleNamespace(savefig=picture.save)] * 2
    pyplot = types.SimpleNamespace(close=closed.append)
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", pyplot)
    SummaryWriter(tmp_path).add_figure("a", figures)
    event = events_in(tmp_path)[1]
    image = Image.open(io.BytesIO(event[event.index(b"\x89PNG") :]))
    assert image.size == (6, 2) and image.getpixel((5, 1)) == (255, 0, 0) and closed == figures


def test_a_profile_follows_its_schedule(tmp_path):
    plan, counts = profiler.schedule(wait=1, warmup=1, active=2, repeat=2, skip_first=1), []

    def note(finished):
        counts.append(finished.key_averages()[0].count)
        profiler.tensorboard_trace_handler(tmp_path)(finished)

    x = torch.ones(2)
    with profiler.profile(schedule=plan, on_trace_ready=note) as running:
        for step in range(14):
            for _ in range(step):
                x.neg()
            running.step()
    assert counts == [3 + 4, 7 + 8] and len(list(tmp_path.iterdir())) == 2


def test_the_hub_runs_only_code_that_is_already_here(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    assert torch.hub.load("pytorch/vision:v0.10.0", "resnet18", num_classes=3).fc.out_features == 3
    with pytest.raises(NotImplementedError, match="clone someone/net"):
        torch.hub.load("someone/net", "make")
    (folder := tmp_path / "hub/someone_net_main").mkdir(parents=True)
    (folder / "hubconf.py").write_text("def make(size=1): return size")
    assert torch.hub.load("someone/net", "make", 4) == 4
    assert torch.hub.load(folder, "make", source="local", size=5) == 5


def test_nested_subsets_and_unsigned_arrays_are_batched():
    inner = Subset(TensorDataset(torch.arange(9)), [8, 6, 4, 2])
    assert next(iter(DataLoader(Subset(inner, [3, 0]), 2)))[0].tolist() == [2, 8]
    assert default_collate([np.array([65535], np.uint16)]).tolist() == [[65535]]


def test_a_checkpoint_can_go_to_a_stream_and_use_the_64_bit_extension(monkeypatch):
    class Stream(list):
        write = list.append

        def flush(self):
            pass

    monkeypatch.setattr(_zip_writer, "_ZIP64_FROM", 100)
    values = torch.randn(300)
    torch.save([values, values, values[2::3]], pieces := Stream())
    file = io.BytesIO(b"".join(pieces))
    assert zipfile.ZipFile(file).testzip() is None
    first, second, view = torch.load(io.BytesIO(file.getvalue()))
    assert first is second and first.equal(values) and view.equal(values[2::3])


def test_a_subclass_view_keeps_the_history():
    class Marked(torch.Tensor):
        pass

    x = torch.ones(2, requires_grad=True)
    marked = x.as_subclass(Marked)
    assert type(marked) is Marked
    marked.sum().backward()
    assert x.grad.tolist() == [1, 1]


def test_small_names():
    assert torch.range(1, 2, 0.5).tolist() == [1, 1.5, 2]
    for name in ("hamming", "blackman", "bartlett"):
        assert_close(getattr(torch, f"{name}_window")(6, False), getattr(np, name)(6))
    assert_close(torch.hann_window(6), np.hanning(7)[:-1])
    assert torch.arange(3).apply_(lambda value: value**2).tolist() == [0, 1, 4]
    assert pickle.loads(pickle.dumps(torch.Size([2]) * 2)).numel() == 4
    for holder, name in (
        (torch.ones(1), "to_sparse"),
        (torch.nn.init, "other_"),
        (torch.cpu, "Event"),
    ):
        with pytest.raises(AttributeError, match=f"rushlight lacks torch.*{name}"):
            getattr(holder, name)
