import copy
import datetime
import io
import os
import pickle
import pickletools
import random
import resource
import warnings
import zipfile
import zlib
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from golden.generate import sample_network, sample_state

import rushlight as torch
from rushlight import nn
from rushlight.serialization import CheckpointError, safe_globals
from rushlight.testing import assert_close
from rushlight.vision import transforms

GOLDEN = Path(__file__).parent / "golden"
both_formats = pytest.mark.parametrize("use_zip", [True, False])


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer, self.activation = nn.Linear(2, 2), nn.functional.gelu
        self.squash = torch.tanh
        self.count = nn.Buffer(torch.zeros(()), persistent=False)

    def forward(self, x):
        return self.squash(self.activation(self.layer(x)))

    def __setstate__(self, state):
        super().__setstate__(state | {"was_trusted": True})


def saved(value, use_zip=True, **options):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=use_zip, **options)
    return file.getvalue()


def loaded(data, **options):
    return torch.load(io.BytesIO(data), **options)


def archive(records, method=zipfile.ZIP_STORED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as target:
        for name, data in records.items():
            target.writestr(f"archive/{name}", data)
    return file.getvalue()


def records_of(data):
    with zipfile.ZipFile(io.BytesIO(data)) as source:
        return {name.partition("/")[2]: source.read(name) for name in source.namelist()}


def check_sample_state(state):
    expected = sample_state(torch)
    for name in ("grid", "column", "picture", "parameter", "dtypes", "empty"):
        assert_close(state[name], expected[name], check_stride=True)
    assert type(state["parameter"]) is nn.Parameter and state["parameter"].requires_grad
    assert (state["values"], state["args"]) == (expected["values"], expected["args"])
    assert type(state["values"][0]) is torch.Size
    assert state["arrays"][0].tolist() == [[0, 3], [1, 4], [2, 5]]
    assert state["arrays"][1] == 1.5 and type(state["arrays"][1]) is np.float32
    state["column"].zero_()
    assert state["grid"][2].tolist() == [8, 0, 10, 11]


@pytest.mark.parametrize("name", ["state.pt", "old_state.pt"])
def test_pytorchs_files_load(name):
    check_sample_state(torch.load(GOLDEN / name))


@pytest.mark.parametrize("name", ["module.pt", "old_module.pt"])
def test_pytorchs_whole_modules_load(name):
    whole = torch.load(GOLDEN / name)
    assert "_may_have_hooks" not in vars(whole["network"])
    assert_close(whole["network"](whole["input"]), whole["output"])
    assert repr(whole["network"]) == repr(sample_network(torch))


@both_formats
@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_round_trip(use_zip, protocol):
    check_sample_state(loaded(saved(sample_state(torch), use_zip, pickle_protocol=protocol)))


def test_plain_pickles_and_deep_copies_keep_shared_storage():
    original = sample_state(torch)
    check_sample_state(pickle.loads(pickle.dumps(original)))
    check_sample_state(copy.deepcopy(original))
    check_sample_state(original)


def test_we_write_the_names_that_pytorch_does():
    def names(data):
        opcodes = pickletools.genops(records_of(data)["data.pkl"])
        return {name.replace("._core", ".core") for op, name, _ in opcodes if op.name == "GLOBAL"}

    assert names(saved(sample_state(torch))) == names((GOLDEN / "state.pt").read_bytes())
    assert names(saved(sample_network(torch))) == names((GOLDEN / "module.pt").read_bytes())


def test_a_gpus_file_is_placed_by_map_location():
    seen = []
    for place in ("cpu", {"cuda:7": "cpu"}, lambda storage, at: seen.append(at) or storage):
        assert torch.load(GOLDEN / "gpu.pt", map_location=place).tolist() == [0, 1, 2]
    assert seen == ["cuda:7"]
    with pytest.warns(UserWarning, match="no cuda:7 here"):
        assert torch.load(GOLDEN / "gpu.pt").is_cpu


def test_a_mapped_file_is_aligned_and_never_written(tmp_path):
    torch.save(sample_state(torch), tmp_path / "é.pt")
    for _ in range(2):
        state = torch.load(tmp_path / "é.pt", mmap=True)
        assert state["grid"].data_ptr() % 64 == 0
        check_sample_state(state)


def test_the_old_format_can_be_written_back_to_back():
    file = io.BytesIO(saved(torch.ones(2), False) + saved("next", False))
    assert (torch.load(file).tolist(), torch.load(file)) == ([1, 1], "next")


def test_a_state_dict_keeps_its_versions():
    state = sample_network(torch).state_dict()
    assert loaded(saved(state))._metadata == state._metadata


@both_formats
def test_a_users_module_needs_permission(use_zip):
    network, x = Network(), torch.ones(2)
    data = saved(network, use_zip)
    with pytest.raises(CheckpointError, match=r"add_safe_globals\(\[.*Network\]\).*weights_only"):
        loaded(data)
    restored = loaded(data, weights_only=False)
    assert_close(restored(x), network(x))
    assert list(restored.state_dict()) == ["layer.weight", "layer.bias"]
    assert not hasattr(restored, "was_trusted")
    with safe_globals([Network]):
        assert loaded(data).was_trusted
    assert torch.serialization.get_safe_globals() == []


def test_other_objects_need_permission():
    data = saved(datetime.date(2020, 1, 2))
    with pytest.raises(pickle.UnpicklingError, match=r"add_safe_globals\(\[datetime.date\]\)"):
        loaded(data, weights_only=False)
    with safe_globals([(datetime.date, "datetime.date")]):
        assert loaded(data).day == 2


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("factory", [None, int, float, str, list, dict, set, tuple])
def test_a_defaultdict_keeps_its_built_in_factory(factory, protocol):
    result = loaded(saved(defaultdict(factory, a=1), pickle_protocol=protocol))
    assert result == {"a": 1} and result.default_factory is factory


@pytest.mark.parametrize("factory", [nn.ReLU, torch.tanh, defaultdict])
def test_a_defaultdict_needs_permission_for_any_other(factory):
    data = saved(defaultdict(factory))
    with pytest.raises(CheckpointError, match="built-in"):
        loaded(data)
    with safe_globals([defaultdict]):
        assert loaded(data).default_factory is factory
    with pytest.raises(CheckpointError, match="calls list"):
        loaded(archive({"data.pkl": b"c__builtin__\nlist\n)R."}))


def test_a_transform_loads_whichever_module_defined_it():
    pickled = b"\x80\x02ctorchvision.transforms._random\nColorJitter\n)\x81}Vhue\nF0.1\nsb."
    with pytest.raises(CheckpointError, match="not allowed"):
        loaded(data := archive({"data.pkl": pickled}))
    with safe_globals([transforms.ColorJitter]):
        image = torch.rand(3, 4, 4)
        assert not loaded(data)(image).equal(image)


def test_devices_pipes_and_open_descriptors_are_written_directly(tmp_path):
    torch.save(torch.ones(2), os.devnull)
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(pipe.read_bytes)
        torch.save(torch.ones(1 << 16), pipe)
    assert loaded(received.result()).sum() == 1 << 16 and pipe.is_fifo()
    with open(tmp_path / "redirected", "w+b") as file:
        torch.save("text", f"/dev/fd/{file.fileno()}")
        assert torch.load(file) == "text"
    with pytest.raises(IsADirectoryError):
        torch.save(1, tmp_path)


@both_formats
def test_a_failed_save_leaves_the_old_file(tmp_path, use_zip):
    path = tmp_path / "model.pt"
    torch.save("old", path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            torch.save(torch.zeros(1 << 20), path, _use_new_zipfile_serialization=use_zip)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert torch.load(path) == "old" and os.listdir(tmp_path) == ["model.pt"]


LINEAR = b"ctorch.nn.modules.linear\nLinear\n"
HOSTILE = {
    "a command": (b"cos\nmkdir\nVmade\n\x85R.", "os.mkdir is not allowed"),
    "a path through a layer": (b"Vtorch.nn.modules.module\nVrushlight.load\n\x93.", "load"),
    "a layer's constructor": (LINEAR + b"J\0\0\0\x7fJ\0\0\0\x7f\x86R.", "calls Linear"),
    "a class's attribute": (LINEAR + b"N}Vforward\nNs\x86b.", "state of Linear"),
    "an object's method": (LINEAR + b")\x81}V_registry\nNsb.", "replaces the method"),
    "a size for bytes": (b"c__builtin__\nbytearray\nJ\0\0\0\x7f\x85R.", "from its contents"),
    "an array's constructor": (b"cnumpy\nndarray\nJ\0\0\0\x7f\x85R.", "not allowed"),
    "an array of objects": (pickle.dumps(np.array([None]), 2), "neither numbers nor text"),
    "a long string": (b"\x8e" + (1 << 50).to_bytes(8, "little") + b"x.", "damaged"),
    "an exponential key": (b"})" + b"q\0h\0\x86" * 60 + b"Ns.", "far more data"),
    "a deep key": (b"})" + b"\x85" * 100_000 + b"Ns.", "nested too deeply"),
    "repeated copies": (
        b"c__builtin__\nset\nq\0](" + b"N" * 10_000 + b"e\x85q\1" + b"h\0h\1R" * 10_000 + b".",
        "far more data",
    ),
    "an attribute": (b"c__builtin__\ngetattr\n" + LINEAR + b"Vmro\n\x86R.", "getattr is allowed"),
    "an old instance": (b"(Vmade\nios\nmkdir\n.", "opcode INST"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_a_hostile_pickle_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pickled, reason = HOSTILE[name]
    Path("bad.pt").write_bytes(archive({"data.pkl": b"\x80\x02" + pickled}))
    with pytest.raises(CheckpointError, match=f"bad.pt.*{reason}"):
        torch.load("bad.pt", weights_only=False)
    assert os.listdir() == ["bad.pt"]


def test_a_broadcast_tensor_is_never_taken_for_a_sequence():
    class Trap:
        def __reduce__(self):
            function, fields = torch.ones(1).__reduce_ex__(2)
            return function, (*fields[:2], torch.ones(1).long().expand(1 << 50), *fields[3:])

    with pytest.raises(CheckpointError, match="wrong kind"):
        loaded(saved(Trap()))


def test_a_huge_memo_index_costs_nothing():
    assert loaded(archive({"data.pkl": b"\x80\x02K\x07r\xff\xff\xff\xff."})) == 7


def test_sizes_are_checked_against_the_file():
    count = (70_000).to_bytes(4, "little")
    records = records_of(saved(torch.zeros(70_000)))
    head, middle, tail = records["data.pkl"].split(count)
    huge = b"\xff\xff\xff\x7f"
    for pickled in (head + huge + middle + count + tail, head + count + middle + huge + tail):
        with pytest.raises(CheckpointError, match="damaged"):
            loaded(archive(records | {"data.pkl": pickled}))
    with pytest.raises(CheckpointError, match="larger than the file"):
        loaded(saved(torch.zeros(70_000), False).replace(count, huge))
    assert loaded(archive(records, zipfile.ZIP_DEFLATED)).shape == (70_000,)
    with pytest.raises(CheckpointError, match="records claim"):
        loaded(archive(records | {"data/0": bytes(1 << 22)}, zipfile.ZIP_DEFLATED))


def test_a_flipped_bit_in_a_tensor_is_noticed():
    data = saved(torch.full((9,), 65, dtype=torch.uint8))
    with pytest.raises(CheckpointError, match="CRC"):
        loaded(data.replace(b"A" * 9, b"AAAACAAAA"))


@pytest.mark.parametrize("size", [2407, 2408, 8199, 18_784, 300_001, (1 << 19) + 9000])
def test_long_records_have_zlibs_checksum(size, tmp_path):
    contents = random.Random(size).randbytes(size)
    data = bytearray(saved(torch.tensor(list(contents), dtype=torch.uint8)))
    assert records_of(data)["data/0"] == loaded(data).numpy().tobytes() == contents
    (path := tmp_path / "state.pt").write_bytes(data)
    assert torch.load(path).numpy().tobytes() == contents
    for place in (0, size // 2, size - 1):
        damaged = data.copy()
        damaged[data.index(contents) + place] ^= 4
        with pytest.raises(CheckpointError, match="CRC"):
            loaded(damaged)
        path.write_bytes(damaged)
        with pytest.raises(CheckpointError, match="CRC"):
            torch.load(path)


def test_bools_are_made_zero_or_one():
    records = records_of(saved(torch.ones(2, dtype=torch.bool))) | {"data/0": b"\x07\x00"}
    assert loaded(archive(records)).view(torch.uint8).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<html>", "not a checkpoint"),
        (pickle.dumps([1]), "plain pickle"),
        (torch.safetensors.save({"x": torch.ones(1)}), "safetensors"),
        (archive({"constants.pkl": b""}), "TorchScript"),
    ],
)
def test_other_files_are_recognised(data, reason):
    with pytest.raises(CheckpointError, match=reason):
        loaded(data)


@pytest.mark.parametrize("name", ["state.pt", "old_state.pt", "module.pt"])
def test_damage_gives_a_result_or_a_checkpoint_error(name):
    data, draw = (GOLDEN / name).read_bytes(), random.Random(0)
    for length in range(0, len(data), 97):
        with pytest.raises(CheckpointError):
            loaded(data[:length])
    records = records_of(data) if data.startswith(b"PK") else {}
    refusals = 0
    for _ in range(150):
        damaged = bytearray(records.get("data.pkl", data))
        damaged[draw.randrange(len(damaged))] = draw.randrange(256)
        try:
            with warnings.catch_warnings(action="ignore"):
                loaded(archive(records | {"data.pkl": damaged}) if records else damaged)
        except CheckpointError:
            refusals += 1
    assert refusals > 50


@pytest.mark.parametrize("size", [0, 7, 2407, 2408, 2417, 18784, 18801, 100003])
def test_the_checksum_is_zlibs(size):
    message = memoryview(np.random.default_rng(size).bytes(size + 1))[1:]
    assert torch._C._crc32(message, 12345) == zlib.crc32(message, 12345)
