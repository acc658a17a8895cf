"""The inference engine gives eager mode's values, strides, aliasing and errors, in fewer steps."""

import copy
import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from random_networks import check_seed

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import _C, jit, nn
from rushlight.backends import cpu
from rushlight.profiler import profile


@pytest.fixture(autouse=True)
def poisoned_memory():
    threads = torch.get_num_threads()
    _C._set_memory_poisoning(True)
    with torch.no_grad():
        yield
    _C._set_memory_poisoning(False)
    torch.set_num_threads(threads)


class Net(nn.Module):
    """`function(x, *layers)`."""

    def __init__(self, function, *layers):
        super().__init__()
        self.function, self.layers = function, nn.ModuleList(layers)
        self.eval()

    def forward(self, x):
        return self.function(x, *self.layers)


def optimized(net, x):
    return jit.optimize_for_inference(jit.trace(net, x, check_trace=False))


def steps_of(module, x):
    with profile() as profiled:
        module(x)
    return [event.key for event in profiled.events()]


def as_tuple(result):
    return result if isinstance(result, tuple) else (result,)


def check(net, x, module=None):
    """Compares with float64, and gives the names of the steps."""
    module = optimized(net, x) if module is None else module
    exact = copy.deepcopy(net).double()(x.double())
    for actual, eager, wanted in zip(*map(as_tuple, (module(x), net(x), exact)), strict=True):
        assert actual.shape == wanted.shape
        assert (actual - wanted).norm() <= 2e-5 * wanted.norm() + 10 * (eager - wanted).norm()
        assert all(
            a == b or n == 1
            for a, b, n in zip(actual.stride(), eager.stride(), eager.shape, strict=True)
        )
    return steps_of(module, x)


def conv(inputs, outputs, kernel=1, stride=1, **options):
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, **options)


def trained(norm):
    """A batch norm that is far from the identity."""
    for tensor in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        tensor.uniform_(0.5, 2)
    return norm


def dense_block(x, *layers):
    features = [layers[0](x)]
    for layer in layers[1:]:
        features.append(layer(torch.cat(features, 1)))
    return torch.cat(features, 1)


def gated(x, depthwise, squeeze, project):
    y = F.silu(depthwise(x))
    return project(y * squeeze(y.mean((2, 3), keepdim=True)).sigmoid())


def spelled_out(activation):
    return Net(lambda x, a: activation(a(x)), conv(32, 20))


# Each with how its steps' names end.
FUSIONS = {
    "residual": (
        lambda: Net(lambda x, a, b: a(x).add_(b(x)).relu_(), conv(32, 20, 3), conv(32, 20)),
        [")", "+ add + relu"],
    ),
    "skip": (
        lambda: Net(
            lambda x, a, up: torch.cat([y := a(x), up(F.max_pool2d(y, 2))], 1),
            conv(32, 24),
            nn.ConvTranspose2d(24, 9, 2, 2),
        ),
        [")", "]", ")"],
    ),
    "dense": (
        lambda: Net(
            dense_block,
            conv(32, 16),
            *[
                nn.Sequential(trained(nn.BatchNorm2d(n)), nn.ReLU(), conv(n, 8, 3))
                for n in (16, 24, 32)
            ],
        ),
        [")"] * 4,
    ),
    "uneven padding": (
        lambda: Net(lambda x, a, b: b(F.pad(a(x), (0, 1, 2, 0))), conv(32, 20), conv(20, 20, 3, 2)),
        [")", ")"],
    ),
    "gate": (
        lambda: Net(gated, conv(32, 32, 3, groups=32), conv(32, 32), conv(32, 8)),
        ["+ silu + average", ")", "]", ")"],
    ),
    "mlp": (
        lambda: Net(
            lambda x, a, b: x + b(F.gelu(a(x.permute(0, 2, 3, 1)))).permute(0, 3, 1, 2),
            nn.Linear(32, 70),
            nn.Linear(70, 32),
        ),
        ["permute", "+ gelu", "+ add"],
    ),
    "silu": (lambda: spelled_out(lambda y: y.sigmoid() * y), ["+ silu"]),
    "gelu": (lambda: spelled_out(lambda y: y * ((y / 2**0.5).erf() + 1) * 0.5), ["+ gelu"]),
    "gelu, halved first": (
        lambda: spelled_out(lambda y: 0.5 * y * (1 + (y * 0.5**0.5).erf())),
        ["+ gelu"],
    ),
    "hardswish": (lambda: spelled_out(lambda y: y * F.relu6(y + 3) / 6), ["+ hardswish"]),
    "nearly hardswish": (
        lambda: spelled_out(lambda y: y * F.relu6(y + 2)),
        [")", "add + hardtanh + mul [2, 20, 10, 12]"],
    ),
    "pointwise chain": (
        lambda: spelled_out(lambda y: 0.5 * y * (1 + (0.8 * (y + 0.04 * y * y * y)).tanh())),
        [")", "]"],
    ),
    "other arithmetic": (
        lambda: spelled_out(lambda y: torch.maximum(y, (1 - y.abs()).exp().addcmul(y, y**2).sin())),
        [")", "]"],
    ),
    "a value with two readers": (
        lambda: spelled_out(lambda y: ((z := y.tanh() * 2), z.sigmoid() - z)),
        [")", "tanh + mul [2, 20, 10, 12]", "sigmoid + sub [2, 20, 10, 12]"],
    ),
    "one sample's pixels, joined": (
        lambda: Net(
            lambda x, a, b: torch.cat([a(x[:1]).flatten(2), b(x[1:]).flatten(2)], 2),
            conv(32, 20),
            conv(32, 20, 3, 2),
        ),
        ["_slice", "_slice", ")", ")"],
    ),
}


@pytest.mark.parametrize("name", FUSIONS)
def test_fusions(name):
    make, endings = FUSIONS[name]
    steps = check(make(), torch.randn(2, 32, 10, 12).to(memory_format=torch.channels_last))
    assert len(steps) == len(endings), steps
    assert all(map(str.endswith, steps, endings)), steps


@pytest.mark.parametrize("mode", ["zeros", "reflect", "replicate", "circular"])
def test_a_convolution_absorbs_doubled_pixels(mode):
    net = nn.Sequential(
        conv(3, 64), nn.Upsample(scale_factor=2.0), conv(64, 32, 3, padding_mode=mode)
    )
    steps = check(net.eval(), torch.randn(2, 3, 55, 62))
    assert steps[-1].startswith("conv_transpose") == (mode != "circular")


@pytest.mark.parametrize("instruction_set", cpu.supported_instruction_sets())
def test_separable_blocks(instruction_set):
    draw, fused = random.Random(1), 0
    for _ in range(40):
        narrow, wide = draw.choice([3, 16, 21]), draw.choice([16, 40, 75, 208])
        kernel, stride = draw.choice([1, 2, 3, 3, 5, 9]), draw.choice([1, 1, 2, 3])
        activation = draw.choice([nn.ReLU6, nn.SiLU, nn.Identity])
        depthwise = conv(
            wide,
            wide,
            kernel,
            stride,
            groups=wide,
            dilation=draw.choice([1, 1, 2]),
            bias=draw.random() < 0.7,
        )
        expands = draw.random() < 0.7
        body = nn.Sequential(*[conv(narrow, wide), activation()] * expands, depthwise, activation())
        endings = [
            lambda x, body, a: a(body(x)),
            lambda x, body, a: (y := a(body(x))) + a(body(x + 1)) * y,
            lambda x, body, a: torch.cat([body(x), a(body(2 * x)).relu()], 1),
            lambda x, body, a: (y := body(x), F.adaptive_avg_pool2d(y, 1)),
        ]
        net = Net(draw.choice(endings), body, conv(wide, draw.choice([5, 32])))
        x = torch.randn(
            draw.choice([1, 1, 3]),
            narrow if expands else wide,
            draw.randint(9, 30),
            draw.randint(9, 40),
        )
        torch.set_num_threads(draw.choice([1, 2, 3]))
        with cpu.instruction_set(instruction_set):
            steps = check(net, x.to(memory_format=torch.channels_last))
        fused += any("depthwise" in step and "conv" not in step for step in steps)
    assert fused >= 25


@pytest.mark.parametrize("instruction_set", cpu.supported_instruction_sets())
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_threads_share_the_channels_of_a_block_with_few_pixels(instruction_set, threads):
    torch.set_num_threads(threads)
    for narrow, wide, stride in [(70, 600, 1), (21, 333, 1), (64, 384, 2)]:
        body = nn.Sequential(
            *(conv(narrow, wide), nn.ReLU6(), conv(wide, wide, 3, stride, groups=wide), nn.SiLU()),
            conv(wide, narrow),
        )
        endings = [
            lambda x, body, s=stride: (body(x) + x[..., ::s, ::s]).relu(),
            lambda x, body: torch.cat([body(x), body(-x)], 1),
        ]
        x = torch.randn(1, narrow, 6 * stride, 7 * stride).to(memory_format=torch.channels_last)
        with cpu.instruction_set(instruction_set):
            assert all("project" in "".join(check(Net(end, body), x)) for end in endings)


@pytest.mark.parametrize("instruction_set", cpu.supported_instruction_sets())
def test_a_row_after_a_relu_skips_only_what_is_zero(instruction_set):
    net = Net(lambda x, a, b: b(a(x).relu()), nn.Linear(5, 1031), nn.Linear(1031, 1019))
    x = torch.randn(1, 5)
    with cpu.instruction_set(instruction_set):
        assert check(net, x)[-1].endswith("(sparse)")
        net.layers[1].weight[7, net.layers[0](x).argmin()] = float("inf")
        assert optimized(net, x)(x).isnan().nonzero().tolist() == [[0, 7]]


@pytest.mark.parametrize("after", [nn.ReLU(), conv(3, 8, 3), nn.AvgPool2d(2)], ids=repr)
def test_a_norm_of_planar_images(after):
    check(nn.Sequential(trained(nn.BatchNorm2d(3)), after).eval(), torch.randn(2, 3, 9, 8))


@pytest.mark.parametrize("norm", [nn.BatchNorm2d(8), nn.GroupNorm(2, 8)], ids=repr)
def test_a_lone_norm_keeps_the_layout_of_its_input(norm):
    net, x = nn.Sequential(norm, nn.ReLU()).eval(), torch.randn(2, 8, 9, 8)
    assert not any("reorder" in step for step in check(net, x))
    assert check(net, x.to(memory_format=torch.channels_last))[-1].endswith("+ relu")


def test_an_operator_without_a_layer_leaves_the_others_fused():
    def forward(x, a, b):
        return b(F.pad(a(x).relu(), (0, 0, 0, 0, 3, 1), value=2)).relu()

    steps = check(Net(forward, conv(4, 20), conv(24, 8)), torch.randn(2, 4, 5, 6))
    assert "pad (interpreted)" in steps
    assert sum(step.endswith("+ relu") for step in steps) == 2


def test_any_reordering():
    draw = random.Random(2)
    for _ in range(150):
        sizes = [draw.choice([1, 2, 3, 5, 16, 37]) for _ in range(draw.randint(2, 4))]
        sizes.insert(draw.randrange(len(sizes)), draw.choice([2, 1100 // sizes[0]]))
        order = draw.sample(range(len(sizes)), len(sizes))
        steps = tuple(slice(None, None, draw.choice([1, 1, 1, 2])) for _ in sizes)

        def forward(x, a, order=order, steps=steps):
            return (y := a(x))[steps].permute(order).contiguous(), y

        x = torch.randn(*sizes[:-1], 1)
        if x.numel() * sizes[-1] < 300_000:
            result, y = optimized(Net(forward, nn.Linear(1, sizes[-1])), x)(x)
            assert torch.equal(result, y[steps].permute(order))


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float16, torch.float64])
def test_masks_of_other_dtypes(dtype):
    def forward(x, a, b):
        mask = (x > 0).to(dtype)[:, 1:, 1:2]
        y = a(x[:, 1:]).relu() * (mask[0, 1, 0] if dtype == torch.float64 else mask)
        return b(y + torch.arange(20))

    net, x = Net(forward, nn.Linear(6, 20), nn.Linear(20, 3)), torch.randn(2, 5, 6)
    module = optimized(net, x)
    assert torch.allclose(module(x), net(x), atol=1e-5)
    assert "_linear" not in steps_of(module, x)


@pytest.mark.parametrize(
    "activation",
    [
        lambda y: (y * 1e-6 + 1e-6) * y.sigmoid() * 1e6,
        lambda y: y * ((y * 1e-7).clamp(-1e-7, 1e-7) + 1e-7) * 5e6,
    ],
)
def test_tiny_factors_do_not_pass_for_an_activation(activation):
    check(spelled_out(activation), torch.randn(2, 32, 3, 4))


def test_a_pixel_that_padding_crops_is_not_read():
    net = Net(lambda x, a, b: b(F.pad(a(x), (-1, 1))), conv(4, 4), conv(4, 4))
    check(net, torch.randn(2, 4, 1, 1))


@pytest.mark.parametrize("dtype", [torch.int32, torch.uint8])
def test_a_view_as_another_dtype_has_the_same_bits(dtype):
    net = Net(lambda x, a: (y := a(x), y.view(dtype), y.view(dtype) * 1.0), conv(4, 4))
    x = torch.randn(2, 4, 3, 3)
    y, bits, numbers = optimized(net, x)(x)
    assert bits.dtype == dtype
    assert torch.equal(bits, y.view(dtype))
    assert torch.equal(numbers, bits.float())


def test_random_networks():
    steps = "\n".join(step for seed in range(300) for step in check_seed(seed))
    kinds = r"""
        direct planar winograd conv_transpose expand.*project \+.average \+.add.\+ interpreted
        statistics layer_norm max_pool reorder interpolate.\+.pad erf.\+ linear.*\+ pass.*\+
    """
    assert [kind for kind in kinds.split() if not re.search(kind, steps)] == []


@pytest.mark.parametrize("name", ["resnet18", "mobilenet_v3_small", "convnext_tiny"])
def test_scripted_networks_run_as_one_group_at_any_size(name):
    net = getattr(torch.vision.models, name)().eval()
    module = jit.optimize_for_inference(jit.script(net))
    assert steps_of(module, torch.randn(1, 3, 33, 45)).count("plan") == 1
    assert "_conv_forward" not in check(net, torch.randn(2, 3, 47, 32), module)


def test_plans_are_kept_but_not_without_bound():
    module = optimized(Net(lambda x, a: a(x), conv(3, 4, 3)), torch.randn(1, 3, 5, 5))

    def plans(width):
        return "plan" in steps_of(module, torch.randn(1, 3, 5, width))

    assert [plans(width) for width in (1, 2, 1, 2)] == [True, True, False, False]
    assert all(plans(width) for width in range(3, 200))
    assert (plans(199), plans(1)) == (False, True)


@pytest.mark.unsanitized  # There, each region is an allocation of its own.
def test_the_arena_is_reused():
    net, x = nn.Sequential(*[conv(16, 16) for _ in range(30)]).eval(), torch.randn(1, 16, 128, 128)
    module = optimized(net, x)
    module(x)
    cpu.reset_peak_memory_stats()
    before = cpu.memory_stats().allocated
    module(x)
    assert cpu.memory_stats().peak_allocated - before < 4 * x.numel() * 4


def test_results_alias_as_in_eager_mode_and_outlive_the_call():
    def forward(x, a):
        y = a(x)
        row = y[:, :, 0]
        return y.relu_(), row, y.clone(), x.view(y.size(0), -1)

    net, x = Net(forward, conv(3, 4)), torch.randn(3, 3, 4, 4)[1:]
    module = optimized(net, x)
    check(net, x, module)
    y, row, clone, flat = module(x)
    module(torch.randn_like(x))
    assert torch.equal(y, clone)
    row.fill_(7)
    flat.fill_(8)
    assert (y[:, :, 0].unique().tolist(), x.unique().tolist()) == ([7], [8])
    assert clone.max() < 7


@pytest.mark.parametrize(
    "forward",
    [
        lambda x, a: (y := a(x), y[:, :2].relu_())[0],
        lambda x, a: torch.cat([a(x), x > 0]),
        lambda x, a: a(x) * x.double(),
        lambda x, a: a(x)[:, :0] + 1,
        lambda x, a: a(x).transpose(1, 2).reshape(-1, 5).mean((-1, -2)),
    ],
)
def test_what_the_engine_declines_is_interpreted(forward):
    check(Net(forward, conv(4, 4)), torch.randn(2, 4, 5, 5))


def test_inputs_of_other_kinds():
    net, x = Net(lambda x, a: x.add_(a(2 * x)).relu(), conv(4, 4, 3)), torch.randn(2, 4, 5, 5)
    module = optimized(net, x.clone())
    for make in (
        x.clone,
        x[0].clone,
        x[:0].clone,
        x.clone().transpose(2, 3).clone,
        lambda: net.layers[0](x).relu(),
    ):
        given, expected = make(), make()
        assert torch.allclose(module(given), net(expected), atol=1e-5)
        assert torch.allclose(given, expected, atol=1e-5)
    with torch.enable_grad():
        leaf = x.clone().requires_grad_()
        gradients = [torch.autograd.grad(f(leaf * 1).sum(), leaf)[0] for f in (module, net)]
    assert torch.allclose(*gradients, atol=1e-5)
    with pytest.raises(RuntimeError, match=r"conv2d: .* needs 4 input channels"):
        module(x[:, :3])
    with pytest.raises(RuntimeError, match="float64"):
        module(x.double())


def test_many_forms_of_one_weight():
    net = nn.Sequential(conv(32, 32, 3)).eval()
    shapes = [(1, 32, 2, 2), (1, 32, 9, 9), (4, 32, 64, 64), (1, 32, 1, 90), (1, 32, 24, 24)]
    module = optimized(net, torch.randn(shapes[0]))
    for instruction_set in cpu.supported_instruction_sets() * 2:
        with cpu.instruction_set(instruction_set):
            for shape in shapes:
                check(net, torch.randn(shape), module)


def test_eight_threads_share_one_module():
    net = torch.vision.models.mobilenet_v3_small().eval()
    images = [torch.randn(1, 3, 32 + i % 5, 40) for i in range(32)]
    module = optimized(net, images[0])
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(module, images))
    assert all(torch.equal(result, module(x)) for result, x in zip(results, images, strict=True))
