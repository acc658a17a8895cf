"""The `rushlight` command. RUSHLIGHT_COMMAND names another build of it, with any emulator."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import onnx.parser
import pytest

import rushlight as torch
from rushlight import Tensor, nn
from rushlight.vision import models

BUILT = Path(__file__).parents[2] / "build/rushlight"
COMMAND = shlex.split(os.environ.get("RUSHLIGHT_COMMAND", "")) or [BUILT]


def command(line, status=0):
    """What it prints, or with a `status`, its complaint."""
    done = subprocess.run([*COMMAND, *line.split()], capture_output=True, text=True, timeout=600)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


def small_network():
    net = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 16, 3, stride=2),
        nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(16, 5),
    )  # fmt: skip
    net(torch.randn(4, 3, 9, 9))
    return net.eval()


class Identity(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x


class Mixed(nn.Module):
    def forward(self, x: Tensor, pair: tuple[Tensor, Tensor], scale: float = 2.0):
        return {"sum": x + pair[0], "rest": x * pair[1] * scale}, x.size(0)

    @torch.jit.export
    def joined(self, parts: list[Tensor]) -> Tensor:
        return torch.cat(parts)


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def net():
    net = small_network()
    torch.jit.save(torch.jit.script(net), "net.rl", _extra_files={"labels.txt": "a b c d e"})
    np.save("x.npy", torch.randn(2, 3, 17, 13).numpy())
    return net


@pytest.fixture
def identity():
    torch.jit.save(torch.jit.script(Identity().eval()), "identity.rl")


def assert_gives(line, net):
    command(f"{line} x.npy -o y.npy")
    with torch.no_grad():
        expected = net(torch.from_numpy(np.load("x.npy"))).numpy()
    assert np.abs(np.load("y.npy") - expected).max() < 1e-4 * np.abs(expected).max()


@pytest.mark.parametrize("options", ["", "--no-optimize", "--threads 3"])
def test_run_gives_what_python_does(net, options):
    assert_gives(f"run {options} net.rl", net)


@pytest.mark.parametrize("name", ["resnet18", "efficientnet_b0", "convnext_tiny"])
def test_real_networks_give_what_python_does(name):
    net, x = models.get_model(name, num_classes=10), torch.randn(1, 3, 67, 45)
    for module in net.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
    with torch.no_grad():
        net(torch.randn(4, 3, 67, 45))
    np.save("x.npy", x.numpy())
    torch.jit.save(torch.jit.script(net.eval()), "net.rl")
    assert_gives("run net.rl", net)


def test_the_content_decides_the_format(net):
    text = """<ir_version: 8, opset_import: ["": 17]>
        rectify (float[N, 3, 17, 13] x) => (float[N, 3, 17, 13] y) { y = Relu(x) }"""
    Path("exported.rl").write_bytes(onnx.parser.parse_model(text).SerializeToString())
    Path("net.rl").rename("saved.onnx")
    assert_gives("run exported.rl", torch.relu)
    assert_gives("run saved.onnx", net)
    assert "input: float32 [1, 3, 17, 13]" in command("bench exported.rl -n 1")
    assert "x: float32 [-1, 3, 17, 13]" in command("inspect exported.rl")
    np.save("x.npy", np.zeros((2, 3, 17, 13), np.int64))
    assert re.search("float32.*int64", command("run exported.rl x.npy", status=1))


@pytest.mark.parametrize(
    ("dtype", "order", "shape", "version"),
    [
        ("<f4", "C", (2, 3, 4), (1, 0)),
        (">f4", "F", (2, 3, 4), (2, 0)),
        (">f8", "C", (), (3, 0)),
        (">f2", "F", (5, 2), (1, 0)),
        (">i8", "F", (3, 1, 2, 2), (1, 0)),
        ("<i4", "F", (0, 3), (1, 0)),
        (">i2", "C", (7,), (1, 0)),
        ("i1", "F", (2, 2), (1, 0)),
        ("u1", "C", (2, 2), (1, 0)),
        ("?", "F", (3, 2), (1, 0)),
    ],
)
def test_npy_files_of_every_kind_pass_through(identity, dtype, order, shape, version):
    array = np.array(np.random.default_rng(0).integers(0, 99, shape), dtype, order=order)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, array, version)
    command("run identity.rl x.npy -o y.npy")
    native = array.astype(array.dtype.newbyteorder("="))
    np.testing.assert_array_equal(np.load("y.npy"), native, strict=True)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [("c8", "complex64"), (">u2", "uint16"), ("O", "object"), ("U3", "U3"), ("i4,f4", "struct")],
)
def test_a_dtype_that_tensors_lack_is_named(identity, dtype, name):
    np.save("x.npy", np.zeros(2, dtype))
    assert re.search(f"x.npy: .*{name}", command("run identity.rl x.npy -o y.npy", status=1))


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda data: b"", "no .npy file"),
        (lambda data: data[:7], "cut short"),
        (lambda data: data[:40], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data.replace(b"NUMPY\1", b"NUMPY\7"), "version 7"),
        (lambda data: data.replace(b"(2, 3), }" + b" " * 12, b"(2, 3000000000000), }"), "short"),
        (lambda data: data.replace(b"(2, 3)", b"(2,-3)"), "negative"),
        (lambda data: data.replace(b"(2, 3)", b"(2, x)"), "shape"),
        (lambda data: data.replace(b"descr", b"other"), "descr"),
    ],
)
def test_a_damaged_npy_file_is_refused(identity, damage, complaint):
    np.save("x.npy", np.zeros((2, 3), np.float32))
    Path("x.npy").write_bytes(damage(Path("x.npy").read_bytes()))
    assert re.search(f"x.npy: .*{complaint}", command("run identity.rl x.npy -o y.npy", status=1))


@pytest.mark.parametrize(
    ("dtype", "shape", "complaint"),
    [("float64", [1, 3, 9, 9], "float32"), ("float32", [1, 4, 9, 9], "3 input channels")],
)
def test_an_input_that_does_not_fit_is_named(net, dtype, shape, complaint):
    np.save("x.npy", np.zeros(shape, dtype))
    message = command("run net.rl x.npy -o y.npy", status=1)
    assert complaint in message
    assert f"x.npy is {dtype} {shape}" in message
    assert not Path("y.npy").exists()


@pytest.mark.parametrize(
    ("line", "status", "complaint"),
    [
        ("run absent.rl x.npy", 1, "absent.rl"),
        ("run x.npy x.npy", 1, "x.npy"),
        ("run net.rl absent.npy", 1, "absent.npy"),
        ("run net.rl .", 1, "directory"),
        ("run net.rl", 1, "input"),
        ("run net.rl x.npy x.npy", 1, "too many"),
        ("run net.rl x.npy -o absent/y.npy", 1, "absent/y.npy"),
        ("run net.rl x.npy -o a.npy -o b.npy", 1, "2 output files"),
        ("run net.rl x.npy --method other", 1, "'other'"),
        ("run net.rl x.npy --threads 0", 2, "--threads"),
        ("bench net.rl --shape 1,,3", 1, "1,,3"),
        ("bench net.rl --callers 0", 2, "--callers"),
        ("", 2, "subcommand"),
    ],
)
def test_a_mistake_is_named(net, line, status, complaint):
    assert complaint in command(line, status)


def test_containers_and_numbers_go_in_and_come_out_flat():
    torch.jit.save(torch.jit.script(Mixed().eval()), "mixed.rl")
    x = np.arange(3, dtype=np.float32)
    np.save("x.npy", x)
    np.save("five.npy", 5)
    command("run mixed.rl x.npy x.npy x.npy five.npy -o y.npy")
    results = [np.load(name).tolist() for name in ("y.npy", "y.1.npy", "y.2.npy")]
    assert results == [[0, 2, 4], [0, 5, 20], 3]
    command("run mixed.rl -o a.npy -o b.npy -o c.npy x.npy x.npy x.npy")
    assert np.load("b.npy").tolist() == [0, 2, 8]
    command("run mixed.rl --method joined x.npy x.npy -o y.npy")
    assert np.load("y.npy").tolist() == [0, 1, 2, 0, 1, 2]
    assert "'scale' must be float" in command("run mixed.rl x.npy x.npy x.npy x.npy", status=1)
    assert "too few inputs for 'pair'" in command("run mixed.rl x.npy x.npy", status=1)


def test_bench_reports_callers_percentiles_and_layers(net):
    report = command("bench net.rl x.npy --callers 8 --runs 40")
    assert "caller threads: 8" in report
    assert "over 40 runs" in report
    latencies = list(map(float, re.findall(r"(?:min|p50|p90|p99|max) ([\d.]+)", report)))
    assert len(latencies) == 5
    assert latencies == sorted(latencies)
    layers = re.findall(r"([\d.]+)%  (.*)", report)
    assert sum("conv" in name for _, name in layers) == 2
    assert sum(float(share) for share, _ in layers) == pytest.approx(100, abs=1)


def test_bench_makes_its_own_inputs(net, identity):
    assert "input: float32 [1, 3, 224, 224]" in command("bench net.rl --seconds 0")
    assert "input: float32 [2, 3, 9, 8]" in command("bench net.rl --shape 2x3x9x8 -n 1")
    assert "--shape" in command("bench identity.rl", status=1)


def test_inspect_describes_the_model(net):
    report = command("inspect net.rl --code --graph")
    for part in (
        "Sequential, in eval mode",
        "forward(input: Tensor) -> Tensor",
        f"parameters: {sum(p.numel() for p in net.parameters())}",
        "1.running_var: float32 [16]",
        "labels.txt, 9 bytes",
        "def forward",
    ):
        assert part in report


def test_results_that_cannot_be_printed_are_a_failure(net):
    with open("/dev/full", "w") as full:
        line = [*COMMAND, "run", "net.rl", "x.npy"]
        done = subprocess.run(line, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, "standard output" in done.stderr) == (1, True)


def test_a_file_that_several_threads_read(identity):
    np.save("x.npy", values := np.arange(1_700_001, dtype=np.int32))
    command("run identity.rl x.npy -o y.npy --threads 3")
    assert np.array_equal(np.load("y.npy"), values)


def test_the_version_is_the_packages():
    assert command("--version") == f"rushlight {torch.__version__}\n"
