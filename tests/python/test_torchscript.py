"""TorchScript archives: some that PyTorch wrote, and others that are put together here."""

import io
import pickle
import random
import textwrap
import zipfile
from pathlib import Path

import pytest

import rushlight as torch
from rushlight import jit, nn
from rushlight.testing import assert_close

GOLDEN = Path(__file__).parent / "golden/torchscript"
NET = b"c__torch__\nNet\n)\x81"  # A pickled instance, before its state.


def load_case(name):
    extras = {"case": "", "absent": "kept"}
    module = jit.load(GOLDEN / f"{name}.pt", _extra_files=extras)
    assert extras["absent"] == "kept"
    return module, *torch.load(io.BytesIO(extras["case"]))


def same(actual, expected):
    if isinstance(expected, list):
        for ours, theirs in zip(actual, expected, strict=True):
            same(ours, theirs)
    elif isinstance(expected, str):
        assert actual == expected
    else:
        assert_close(actual, expected)


@pytest.mark.parametrize("name", sorted(path.stem for path in GOLDEN.glob("*.pt")))
def test_it_gives_what_pytorch_gave_also_when_saved_again(name):
    module, inputs, expected = load_case(name)
    again = jit.load(io.BytesIO(module.save_to_buffer()))
    same(module(*inputs), expected)
    same(again(*inputs), expected)


def test_state_methods_and_errors():
    module, (x,), _ = load_case("stateful")
    assert list(module.state_dict()) == ["offset", "layers.0.weight", "layers.0.bias"]
    module(x), module(x)
    assert module.calls == 2
    same(module.scaled(x), 2 * x)
    same(module.layers[1](x), x.tanh())
    function, (x, *_), _ = load_case("function")
    assert function(x, 9, None)[0].trips == 12
    with pytest.raises(AssertionError, match=r"(?s)too far.*code/__torch__"):
        function(x, 100, None)


def test_a_scripted_module_trains_and_freezes():
    module, (x,), expected = load_case("scripted")
    assert not module.training and isinstance(module.conv.weight, nn.Parameter)
    same(jit.optimize_for_inference(module)(x), expected)
    module.train()(x).square().sum().backward()
    assert module.norm.num_batches_tracked == 1 and module.conv.weight.grad.abs().sum() > 0


def archive(body="return x", more="", **records):
    """A module whose `forward` takes the tensor `x`. `records` replace those of these names."""
    code = (
        "class Net(Module):\n  __parameters__ = []\n  __buffers__ = []\n  items : Any\n"
        "  def forward(self: __torch__.Net, x: Tensor) -> Any:\n"
        f"{textwrap.indent(body, '    ')}\n{more}"
    )
    contents = {
        "code/__torch__.py": code,
        "data.pkl": records.pop("data", NET + b"}b."),
        "constants.pkl": b").",
        "version": "10\n",
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as target:
        for name, content in (contents | records).items():
            target.writestr(f"model/{name}", content)
    file.seek(0)
    file.name = "model.pt"
    return file


X = torch.arange(6).view(2, 3)


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("torch.div(7, 2), torch.floordiv(-7, 2), torch.pow(2, 3)", (3.5, -4, 8.0)),
        ("torch.floor(2.5), torch.sqrt(4), ops.prim.min([3, 1]), -inf", (2, 2.0, 1, float("-inf"))),
        ("torch.slice([1, 2, 3], 1), torch.index([4, 5], 5)", ([2, 3], 1)),
        ('torch.split("a b"), torch.upper("a"), torch.keys({"k": 1})', (["a", "b"], "A", ["k"])),
        ("ops.prim.dtype(x), torch.size(x), torch.stride(x, 0)", (4, [2, 3], 3)),
        ("isinstance(x, Tensor), isinstance(x, (int, str)), isinstance([1], list)", (1, 0, 1)),
        ("torch.promote_types(4, 6), torch.Size([2]), torch.ldexp(1.5, 2)", (6, [2], 6.0)),
        ('torch.splitlines("a\\nb"), torch.len(annotate(List[Any], [x, 1]))', (["a", "b"], 2)),
        ("torch._no_grad_fill_(torch.clone(x), 2.)", torch.full((2, 3), 2)),
        ("torch.add(x, 1, 2)", X + 2),
        ("torch.slice(x, 1, 1)", X[:, 1:]),
        ("torch.to(x, 6, False, True, 0)", X.float()),
        ('torch.to(x, torch.device("cpu"), 7)', X.double()),
        ("torch.to(x, dtype=3, layout=0, device=None, pin_memory=False)", X.int()),
        ("torch.softmax(x, 1, 7)", X.double().softmax(1)),
        ("torch.l1_loss(torch.to(x, 6), torch.zeros([2, 3]), 0)", X.float()),
        ("torch.upsample_nearest1d(torch.ones([1, 1, 2]), [4], 2.)", torch.ones(1, 1, 4)),
        ("torch.linalg_vector_norm(torch.to(x, 6), 1, [0])", X.float().sum(0)),
    ],
)
def test_operators(code, expected):
    actual = jit.load(archive(f"return {code}"))(X)
    if isinstance(expected, torch.Tensor):
        assert_close(actual, expected)
    else:
        assert actual == expected


def test_division_meant_truncation_before_version_4():
    assert_close(jit.load(archive("return torch.div(x, 2)", version="3"))(X), X // 2)
    assert_close(jit.load(archive("return torch.div(x, 2)", version="4"))(X), X / 2)


def test_a_lacking_operator_in_a_branch_raises_only_there():
    body = "if torch.gt(torch.dim(x), 1):\n  x = ops.vision.nms(x)\nreturn x"
    with pytest.warns(UserWarning, match=r"ops\.vision\.nms"):
        module = jit.load(archive(body))
    assert_close(module(X[0]), X[0])
    with pytest.raises(RuntimeError, match=r"lacks the operator ops\.vision\.nms"):
        module(X)


@pytest.mark.parametrize(("kind", "key"), [("ModuleList", "{}"), ("ModuleDict", "str({})")])
def test_a_container_of_modules_is_indexed_by_a_variable(kind, key):
    def layer(name, code):
        header = f"  def forward(self: __torch__.{name}, x: Tensor) -> Tensor:"
        return f"class {name}(Module):\n{header}\n    return {code}\n"

    more = (
        layer("A", "torch.neg(x)")
        + layer("B", "torch.mul(x, 3)")
        + f"class {kind}(Module):\n  pass"
    )
    made = "c__torch__\n{}\n)\x81}}({}ub".format
    held = made(kind, f"V0\n{made('A', '')}V1\n{made('B', '')}")
    body = f"a = self.items[{key.format('int(x[0][1])')}]\nb = self.items[{key.format(0)}]"
    data = made("Net", f"Vitems\n{held}").encode("latin1") + b"."
    module = jit.load(archive(f"{body}\nreturn (a).forward((b).forward(x))", more, data=data))
    same(module(X), -3 * X)
    same(module(X - 1), X - 1)


def test_a_profiled_block_runs():
    kind = "__torch__.torch.autograd.profiler.record_function"
    body = (
        f'_0 = {kind}.__new__({kind})\n_1 = (_0).__init__("a", None)\nwith _0:\n  y = torch.neg(x)'
    )
    same(jit.load(archive(f"{body}\nreturn y"))(X), -X)


def holding(pickled):
    return NET + b"}X\x05\x00\x00\x00items" + pickled + b"sb."


def doubling(step, count=60):
    return "".join(
        f"def f{i}(a):\n  return {step.replace('NEXT', f'__torch__.f{i + 1}')}\n"
        for i in range(count)
    ) + (f"def f{count}(a):\n  return a\n")


def refusal(message, **parts):
    return parts, message


START = "return __torch__.f0(x)"
REFUSED = {
    "newer": refusal("newer", version="11"),
    "big_endian": refusal("big-endian", byteorder="big"),
    "operator": refusal("lacks the operator torch.fft_fft", body="return torch.fft_fft(x)"),
    "private_operator": refusal("lacks the operator", body="return torch._recur(x)"),
    "python_function": refusal("lacks the operator", body="return torch.save(x, 'f')"),
    "builtin": refusal("open", body="return open('f', 'w')"),
    "import": refusal("Import in line 6", body="import os\nreturn x"),
    "lambda": refusal("Lambda", body="return (lambda: x)()"),
    "introspection": refusal("__class__", body="return x.__class__.__base__"),
    "function_attribute": refusal("__globals__", body="f = print\nreturn f.__globals__"),
    "syntax": refusal("SyntaxError", body="return ("),
    "missing_function": refusal("lacks __torch__.f", body="return __torch__.f(x)"),
    "recursion": refusal("recursive", body="return (self).forward(x)"),
    "brackets": refusal("nested", body="return " + "[" * 5000 + "]" * 5000),
    "signs": refusal("nested", body="return " + "-" * 20000 + "1"),
    "attributes": refusal("nested", body="return x" + ".a" * 2000),
    "calls": refusal("expands", body=START, more=doubling("NEXT(NEXT(torch.neg(a)))")),
    "tuples": refusal("100000 parts", body=START, more=doubling("NEXT((a, a))")),
    "objects": refusal("too large", body="a = (self,)\n" + "a = (a, a)\n" * 60 + "return x"),
    "dense_code": refusal("far larger", body="return [" + "1," * 300_000 + "]"),
    "zip_bomb": refusal("records claim", padding=bytes(1 << 23)),
    "no_module": refusal("holds no module", data=pickle.dumps([1], 2)),
    "pickled_call": refusal("os.getcwd is not allowed", data=b"cos\ngetcwd\n)R."),
    "undeclared": refusal("does not declare 'a'", data=NET + b"}X\x01\x00\x00\x00aK\x01sb."),
    "deep_list": refusal("nested too deeply", data=holding(b"]" * 5000 + b"a" * 4999)),
    "wide_list": refusal("far more data", data=holding(b"]" + b"q\x00h\x00\x86" * 60)),
    "own_child": refusal("hold themselves", data=NET + b"q\x00}X\x01\x00\x00\x00ah\x00sb."),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_refused(name):
    parts, message = REFUSED[name]
    with pytest.raises(RuntimeError, match=f"(?s)cannot load model.pt: .*{message}"):
        jit.load(archive(**parts))


@pytest.mark.parametrize("code", ['torch.mul("a", 1000000000000)', "torch.mul([1], 1000000000000)"])
def test_loading_computes_nothing_large(code):
    assert "mul" in jit.load(archive(f"return {code}")).graph


def test_a_checkpoint_and_a_program_are_told_apart():
    with pytest.raises(RuntimeError, match=r"state\.pt.*use rushlight\.load"):
        jit.load(GOLDEN.parent / "state.pt")
    with pytest.raises(RuntimeError, match=r"use jit\.load"):
        torch.load(GOLDEN / "traced.pt")


def test_a_truncated_archive_is_refused():
    whole = (GOLDEN / "traced.pt").read_bytes()
    for length in range(4, len(whole), 97):
        with pytest.raises(RuntimeError, match="cannot load the file"):
            jit.load(io.BytesIO(whole[:length]))


@pytest.mark.filterwarnings("ignore:jit.load", "ignore:load")
@pytest.mark.parametrize("name", ["function", "stateful", "traced"])
def test_a_damaged_record_loads_or_is_refused(name):
    with zipfile.ZipFile(GOLDEN / f"{name}.pt") as source:
        records = {record: source.read(record) for record in source.namelist()}
    targets = [record for record in records if record.endswith((".py", ".pkl"))]
    rng, refused = random.Random(0), 0
    for _ in range(60):
        damaged = bytearray(records[target := rng.choice(targets)])
        damaged[rng.randrange(len(damaged))] = rng.choice(damaged)
        with zipfile.ZipFile(file := io.BytesIO(), "w") as changed:
            for record, contents in (records | {target: damaged}).items():
                changed.writestr(record, contents)
        try:
            jit.load(io.BytesIO(file.getvalue()))
        except RuntimeError as error:
            assert str(error).startswith("cannot load the file: ")
            refused += 1
    assert refused > 20


def test_loading_runs_no_setstate():
    method = "  def __setstate__(self: __torch__.Net, state: int) -> NoneType:\n    print(state)\n"
    with pytest.raises(RuntimeError, match="Net is restored by its own __setstate__"):
        jit.load(archive(more=method, data=NET + b"K\0b."))
