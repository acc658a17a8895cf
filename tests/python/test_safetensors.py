import json
import struct

import pytest
from comparison import assert_close

import rushlight as torch
from rushlight import safetensors
from rushlight.safetensors import SafetensorError


def file_of(header, payload=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + payload


def entry(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def test_round_trip_of_every_dtype_and_layout(tmp_path):
    names = [*(f"float{bits}" for bits in (64, 32, 16)), "bfloat16", "uint8", "bool"]
    names += [f"int{bits}" for bits in (64, 32, 16, 8)]
    tensors = {name: torch.arange(6).view(2, 3).to(getattr(torch, name)).t() for name in names}
    tensors |= {"é": torch.tensor(1.5, requires_grad=True), "empty": torch.empty(0, 3)}
    safetensors.save_file(tensors, tmp_path / "weights", {"format": "pt"})
    loaded = safetensors.load_file(tmp_path / "weights")
    assert loaded.keys() == tensors.keys()
    for name, tensor in tensors.items():
        assert loaded[name].dtype == tensor.dtype
        assert_close(loaded[name], tensor, 0)


def test_the_bytes_are_those_of_the_format():
    header = b'{"a":{"dtype":"I16","shape":[2],"data_offsets":[0,4]}}  '
    expected = file_of(header, b"\x01\x00\xfe\xff")
    assert safetensors.save({"a": torch.tensor([1, -2], dtype=torch.int16)}) == expected
    assert safetensors.load(expected)["a"].tolist() == [1, -2]


def test_any_nonzero_byte_is_true():
    flags = safetensors.load(file_of({"a": entry("BOOL", [4])}, b"\x00\x01\x02\xff"))["a"]
    assert flags.sum().item() == 3


DAMAGED = {
    "inflated length": struct.pack("<Q", 2**62) + b"{}",
    "not JSON": file_of(b"{\xff"),
    "nested too deeply": file_of(b"[" * 100_000),
    "not an object": file_of([]),
    "repeated name": file_of(b'{"a":%s,"a":%s}' % ((json.dumps(entry()).encode(),) * 2), bytes(4)),
    "bad metadata": file_of({"__metadata__": {"a": 1}}),
    "missing field": file_of({"a": {"dtype": "F32"}}),
    "unknown dtype": file_of({"a": entry("F33")}, bytes(4)),
    "negative size": file_of({"a": entry(shape=[-1, -1])}, bytes(4)),
    "wrong size": file_of({"a": entry(shape=[2])}, bytes(4)),
    "huge tensor": file_of({"a": entry(shape=[2**40], offsets=[0, 2**42])}, bytes(4)),
    "huge empty tensor": file_of({"a": entry(shape=[0, 2**62, 2**62], offsets=[0, 0])}),
    "overlap": file_of({"a": entry(), "b": entry()}, bytes(8)),
    "gap": file_of({"a": entry(offsets=[4, 8])}, bytes(8)),
    "trailing bytes": file_of({"a": entry()}, bytes(5)),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_a_damaged_file_is_named(tmp_path, damage):
    (tmp_path / "broken.safetensors").write_bytes(DAMAGED[damage])
    with pytest.raises(SafetensorError, match=r"broken\.safetensors"):
        safetensors.load_file(tmp_path / "broken.safetensors")


def test_every_truncation_is_refused():
    whole = safetensors.save({"a": torch.ones(3)})
    for length in range(len(whole)):
        with pytest.raises(SafetensorError):
            safetensors.load(whole[:length])


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "weights"
    path.write_bytes(b"old")
    with pytest.raises(TypeError, match="'b' is a list"):
        safetensors.save_file({"a": torch.ones(1), "b": [1]}, path)
    assert list(tmp_path.iterdir()) == [path] and path.read_bytes() == b"old"
