"""What `jit.freeze` and `jit.optimize_for_inference` keep, fold and refuse."""

import copy
import io

import pytest
from comparison import assert_close

import rushlight as torch
from rushlight import jit, nn

COMPILERS = [lambda net, x: jit.script(net), jit.trace]


def trained(*layers):
    """In evaluation mode, with norms that do something."""
    net = nn.Sequential(*layers)
    with torch.no_grad():
        for name, tensor in net.state_dict().items():
            if tensor.is_floating_point() and tensor.dim() == 1:
                tensor.uniform_(0.5 if "var" in name else -1, 2)
    return net.eval()


class Apply(nn.Module):
    def __init__(self, function, *shape):
        super().__init__()
        self.function, self.constant = function, nn.Parameter(torch.rand(shape) + 0.5)

    def forward(self, x):
        return self.function(x, self.constant)


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3, 3)
        self.register_buffer("total", torch.zeros(3))
        self.calls, self.scale = 0, 2.0

    def forward(self, x):
        self.calls += 1
        self.total += x
        return self.head(self.total) * self.scale

    @jit.export
    def doubled(self, x):
        return 2 * self.head(x)


@pytest.mark.parametrize("compile_it", COMPILERS)
@pytest.mark.parametrize(
    ("layer", "norm", "shape"),
    [
        (lambda: nn.Conv1d(4, 6, 3, bias=False), nn.BatchNorm1d, (2, 4, 9)),
        (lambda: nn.Conv2d(4, 6, 3, groups=2, padding="same"), nn.BatchNorm2d, (2, 4, 6, 7)),
        (lambda: nn.Conv3d(4, 6, 2), nn.BatchNorm3d, (1, 4, 3, 4, 5)),
        (lambda: nn.ConvTranspose2d(4, 6, 3, 2, groups=2), nn.BatchNorm2d, (2, 4, 3, 4)),
    ],
)
def test_batch_norm_and_dropout_go(compile_it, layer, norm, shape):
    net, x = trained(layer(), nn.Dropout(), norm(6), nn.ReLU(True)), torch.randn(shape)
    frozen = jit.freeze(compile_it(net, x))
    assert_close(frozen(x), net(x))
    assert not any(name in frozen.graph for name in ("batch_norm", "dropout", "GetSlot", "Call"))
    assert (list(frozen.state_dict()), list(frozen.children())) == ([], [])

    exact = jit.freeze(compile_it(net, x), optimize_numerics=False)
    assert "batch_norm" in exact.graph
    assert torch.equal(exact(x), net(x))


@pytest.mark.parametrize(
    ("function", "shape", "name", "folds"),
    [
        (lambda x, c: c * x, (5, 1, 1), "mul", True),
        (lambda x, c: x.add_(c), (1, 5, 1, 1), "add", True),
        (lambda x, c: x - c, (), "sub", True),
        (lambda x, c: x / 3, (), "div", True),
        (lambda x, c: x.permute(0, 2, 3, 1) * c, (5,), "mul", True),
        (lambda x, c: x * c, (5,), "mul", False),  # Along the width.
        (lambda x, c: x * c, (1, 1, 5, 1, 1), "mul", False),  # It adds a dimension.
        (lambda x, c: x * c.double(), (5, 1, 1), "mul", False),
        (lambda x, c: c / x, (5, 1, 1), "div", False),
        (lambda x, c: x * c + x, (5, 1, 1), "mul", False),
        (lambda x, c: torch.add(x, c, alpha=2), (5, 1, 1), "add", False),
    ],
)
def test_only_constants_of_the_channels_fold(function, shape, name, folds):
    net, x = trained(nn.Conv2d(3, 5, 1), Apply(function, *shape)), torch.randn(2, 3, 5, 5)
    frozen = jit.freeze(jit.trace(net, x))
    assert (name not in frozen.graph) == folds
    assert frozen(x).dtype == net(x).dtype
    assert_close(frozen(x), net(x), 1e-4)


@pytest.mark.parametrize("freeze", [jit.freeze, jit.optimize_for_inference])
def test_a_folded_constant_still_gives_a_single_image_a_batch(freeze):
    net = trained(nn.Conv2d(3, 5, 1), Apply(torch.mul, 1, 5, 1, 1), Apply(torch.add, 1, 5, 1, 1))
    x = torch.randn(2, 3, 4, 4)
    frozen = freeze(jit.trace(net, x))
    assert not any(name in frozen.graph for name in ("mul", "add"))
    for images in (x, x[0]):
        assert_close(frozen(images), net(images))


@pytest.mark.parametrize("freeze", [jit.freeze, jit.optimize_for_inference])
def test_a_folded_norm_refuses_rows_for_channels(freeze):
    net, x = trained(nn.Conv1d(3, 5, 1), nn.BatchNorm1d(5)), torch.randn(2, 3, 5)
    frozen = freeze(jit.script(net))
    assert_close(frozen(x), net(x))
    with pytest.raises(ValueError, match="needs an input with a batch"):
        frozen(x[0])


@pytest.mark.parametrize("function", [lambda x, c: x / 0.0, lambda x, c: x * (c / 0)])
def test_infinite_factors_do_not_fold(function):
    net, x = trained(nn.Conv2d(3, 5, 1), Apply(function, 5, 1, 1)), torch.randn(2, 3, 4, 4)
    assert torch.equal(jit.freeze(jit.trace(net, x))(x), net(x))


def test_a_product_with_a_constant_becomes_a_linear_layer():
    net, x = trained(Apply(torch.matmul, 4, 6), Apply(torch.add, 6)), torch.randn(2, 3, 4)
    frozen = jit.freeze(jit.trace(net, x))
    assert [name in frozen.graph for name in ("linear", "matmul", "add")] == [True, False, False]
    assert_close(frozen(x), net(x))


@pytest.mark.parametrize("freeze", [jit.freeze, jit.optimize_for_inference])
def test_the_copy_and_the_original_are_independent(freeze):
    net, x = (
        trained(nn.Conv2d(40, 40, 3), nn.BatchNorm2d(40), nn.Conv2d(40, 40, 1)),
        torch.randn(1, 40, 5, 5),
    )
    expected, scripted = net(x), jit.script(net)
    frozen = freeze(scripted)
    assert torch.equal(scripted(x), expected)
    for parameter in net.parameters():
        parameter.data.zero_()
    assert_close(frozen(x), expected)
    assert not frozen(x).requires_grad


@pytest.mark.parametrize("freeze", [jit.freeze, jit.optimize_for_inference])
def test_what_is_written_stays_an_attribute(freeze):
    net, x = Counter().eval(), torch.ones(3)
    frozen = freeze(jit.script(net))
    results = [frozen(x), frozen(x)]
    assert (frozen.calls, frozen.total.tolist(), net.total.tolist()) == (2, [2] * 3, [0] * 3)
    for result in results:
        assert_close(result, net(x))
    assert not any(hasattr(frozen, name) for name in ("scale", "head", "doubled"))


def test_a_view_of_a_written_attribute_sees_the_writes():
    class Window(nn.Module):
        def __init__(self):
            super().__init__()
            self.whole = torch.arange(4.0)
            self.part = self.whole[1::2]

        def forward(self, x):
            self.whole.add_(x)
            return self.part * 2

    net, x = Window().eval(), torch.ones(4)
    frozen = jit.freeze(jit.script(net))
    for result in [frozen(x), frozen(x)]:
        assert_close(result, net(x))


def test_preserved_attributes_methods_and_submodules():
    net, x = Counter().eval(), torch.ones(3)
    frozen = jit.freeze(jit.script(net), ["scale", "doubled", "head.bias"])
    frozen.scale = net.scale = 5.0
    with torch.no_grad():
        frozen.head.bias.add_(1)
        net.head.bias.add_(1)
    assert not hasattr(frozen.head, "weight")
    for module in (jit.optimize_for_inference(frozen), frozen):
        assert_close(module(x), copy.deepcopy(net)(x))
        assert_close(module.doubled(x), net.doubled(x))
    assert_close(jit.freeze(jit.script(net), ["head"]).head(x), net.head(x))
    assert_close(
        jit.optimize_for_inference(jit.script(net), ["doubled"]).doubled(x), net.doubled(x)
    )


@pytest.mark.parametrize("freeze", [jit.freeze, jit.optimize_for_inference])
def test_saving_and_loading(freeze):
    net, x = trained(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU()), torch.randn(1, 3, 9, 9)
    frozen = freeze(jit.script(net))
    result, loaded = frozen(x), jit.load(io.BytesIO(frozen.save_to_buffer()))
    assert torch.equal(loaded(x), result)
    assert loaded.graph_for(x) == frozen.graph_for(x)


def test_refusals():
    scripted = jit.script(nn.Linear(2, 2))
    for freeze in (jit.freeze, jit.optimize_for_inference):
        with pytest.raises(RuntimeError, match="expects a ScriptModule, not Linear"):
            freeze(nn.Linear(2, 2).eval())
    with pytest.raises(RuntimeError, match="evaluation mode"):
        jit.freeze(scripted)
    for name in ("wieght", "weight.data", "a.b"):
        with pytest.raises(RuntimeError, match=f"cannot preserve '{name}'"):
            jit.freeze(scripted.eval(), [name])
    with pytest.raises(RuntimeError, match="frozen"):
        jit.freeze(scripted).train()
