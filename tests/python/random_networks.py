"""Seeded random networks, as source that can be scripted or traced, and their frozen forms' check.

`python tests/python/random_networks.py FIRST LAST` checks a range of seeds.
"""

import copy
import math
import random
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from scripting import define, reloaded

import rushlight as torch
import rushlight.nn.functional as F
from rushlight import _C, jit, nn
from rushlight.backends import cpu
from rushlight.profiler import profile

ERRORS = (RuntimeError, ValueError, IndexError)

# In a form, A is a recent value, B any value, and S one of A's shape. `<...>` is a layer or a
# buffer, in which C is A's channels, W another width, K a kernel's size and `#` the pixels' rank.
# `{a|b}` is a choice, and `@name` one of the forms of that name.
FORMS = {
    "conv": [
        "<Conv#d(C, W, K, {1|1|2}, K // 2, bias={True|False})>(A)",
        "<Conv#d(C, C, K, 1, K // 2)>(A)",
        "<Conv#d(C, {C|W}, 1)>(A)",
        "@3x3",
        "<Conv#d(C, W, {1|2|3|4}, {1|2|3}, {0|1|2}, {1|2})>(A)",
        "<Conv#d(C, {C|2 * C}, K, {1|2}, K // 2, groups={2|4|C})>(A)",
        "<Conv#d(C, C, {2|3|4}, padding='same', groups={1|C})>(A)",
        "<ConvTranspose#d(C, {C|W}, {2|3|4}, {1|2|2}, {0|1}, {0|0|1}, groups={1|1|2|C})>(A)",
        "@depthwise",
    ],
    "3x3": ["<Conv#d(C, {C|W|32}, 3, 1, 1, padding_mode='{zeros|zeros|reflect|replicate}')>(A)"],
    "depthwise": ["<Conv#d(C, C, K, {1|1|2}, {K // 2|K // 2|0}, {1|1|2}, groups=C)>(A)"],
    "expand": ["<Conv#d(C, {16|40|75|208|480}, 1)>(A)"],
    "project": ["<Conv#d(C, {W|INPUT}, 1)>(A)"],
    "linear": [
        "<Linear(C, {C|W}, bias={True|False})>(A.movedim(1, -1)).movedim(-1, 1)",
        "<Linear(LAST, {LAST|W})>(A)",
        "(A @ <randn(LAST, LAST) / LAST> + <randn(LAST)>)",
        "(<Linear(C, C)>(A.movedim(1, -1)) * <randn(C)>).movedim(-1, 1)",
        "<Linear(C, W)>(A.flatten(2).transpose(1, 2)).transpose(1, 2)",
    ],
    "norm": [
        "<BatchNorm#d(C, affine={True|False}, track_running_stats={True|True|False})>(A)",
        "<BatchNorm#d(C)>(A)",
        "<InstanceNorm#d(C, affine={True|False}, track_running_stats={True|False|False})>(A)",
        "<GroupNorm({1|2|C}, C)>(A)",
        "<LayerNorm(C)>(A.movedim(1, -1)).movedim(-1, 1)",
        "<LayerNorm({LAST|SHAPE[1:]|SHAPE[-2:]})>(A)",
        "A * <randn(C, *ONES)>",
    ],
    "activation": [
        *["F.{relu|relu6|silu}(A)"] * 4,
        "F.{relu|relu|relu6|silu|gelu|hardswish|hardsigmoid|mish|elu|softplus}(A)",
        "F.leaky_relu(A, {0.1|0.0|-0.5|2.0})",
        "F.gelu(A, approximate='tanh')",
        "A.clamp({min=0.0|max=0.5|-1.0, 0.3|1.0, -1.0|min=-0.2})",
        "<PReLU({1|C})>(A)",
        "A.{tanh|sigmoid|abs|neg|sin|erf}()",
        "A * {A|A|S|(A + 1)|(2 * A)}.sigmoid()",
        "A * F.relu6(A + {3|3|2}) / {6|6|5}",
        "{0.5|0.5|1} * A * (1 + (A / {2|2|3} ** 0.5).erf())",
    ],
    "resample": [
        "F.{max|avg}_pool#d(A, {2|3}, {1|2}, {0|1}, ceil_mode={True|False})",
        "F.avg_pool#d(A, 3, 1, 1, count_include_pad=False)",
        "F.adaptive_avg_pool#d(A, {1|1|2|5})",
        "F.interpolate(A, scale_factor={2.0|1.5|0.5|1.0}, mode='{nearest|area|nearest-exact}')",
        "F.interpolate(A, {size=B.shape[2:]|scale_factor=2.0}, mode='LINEAR')",
        "@average",
        "@pad",
        "@double",
    ],
    "average": ["A.mean(PIXELS, keepdim=True)", "F.adaptive_avg_pool#d(A, 1)"],
    "double": ["F.interpolate(A, scale_factor=2.0)"],
    "pad": [
        "F.pad(A, [{0|1|2|-1}, {0|1|2}] * #, value={0.0|0.0|0.0|2.0})",
        "F.pad(A, [{0|1|-1|3}, {0|1|-1|3}])",
        "F.pad(A, [1, {1|1|0}] * #, mode='{reflect|replicate|circular}')",
        "F.pad(A, [0, 0] * # + [{0|1}, {2|-1}])",
    ],
    "view": [
        "A{.chunk(2, 1)[0]|.chunk(2, 1)[-1]|.split(3, 1)[-1]|[:, 1:]|[:, ::2]|[:, :1]}",
        "A{[..., 1::2]|[..., :-1]|[:, :, 1:]|[:1]|[-1:]|[:, :, :1]}",
        "A.transpose({1, -1|-1, -2|0, 1|0, -1})",
        "A.{contiguous()|clone()|detach()|flatten(1).view_as(A)|expand_as(B)|flatten(2)}",
        "A.{contiguous|clone}(memory_format=torch.{channels_last|contiguous_format})",
        "A.reshape(A.transpose({-1, -2|0, 1|1, -1}).shape)",
        "A.movedim(1, -1).reshape(A.transpose({-1, -2|0, -1}).movedim(1, -1).shape).movedim(-1, 1)",
        "A.unflatten(1, [2, -1]).transpose(1, 2).flatten(1, 2)",
        "F.{pixel_shuffle|pixel_unshuffle|channel_shuffle}(A, 2)",
        "A.{unsqueeze(2)|select(-1, 0)|unsqueeze(0).unbind()[0]|unsqueeze(-1)}",
    ],
    "cat": [
        "torch.cat([{A, B|B, A|S, A|A, S, B|A, A|A}], {1|1|1|0|2|-1})",
        "torch.cat([A.flatten({1|2}), B.flatten({1|2})], -1).unsqueeze(-1)",
        "torch.stack([A, S], {1|2}).flatten(1, 2)",
        "torch.cat(A.chunk(2, 1)[::-1], 1)",
    ],
    "sum": ["{A + S|S + A}"],
    "residual": ["A + <Conv#d(C, C, {1|3, 1, 1, groups=C})>(A)"],
    "chain": ["A.tanh(){[:1]|[:, :, :1]|[..., -1:]|.transpose(-1, -2)|} * S.sin()"],
    "arithmetic": [
        "A {+|+|*|-} {B|S}",
        "A {+|*|-|/} {2|0.3|<rand(C, *ONES) + 1>|<rand(LAST) + 1>|<rand(SHAPE) + 1>}",
        "{1|<randn(1, C, *ONES)>} {-|+|*} A",
        "torch.{add|sub}(A, S, alpha={1|2})",
        "(A.tanh() - 0.3 * {B|S}).relu() + A / 2",
        "torch.{maximum|minimum}(A, {B|S})",
        "A.addcmul(S, B).sin() / (1 + A ** 2)",
        "A {*|+} (x[:, :1] > 0).to(torch.{bool|int64|uint8|float16})",
        "A {*|+} mask",
        "A * {A|B}.mean({1|-1|0}, keepdim=True)",
        "@gate",
    ],
    "gate": ["A * <Conv#d(C, C, 1)>(@average).{sigmoid|tanh}()"],
    "write": [
        "A.{relu_|sigmoid_|neg_|tanh_}()",
        "F.{silu|hardswish|relu6|leaky_relu}(A, inplace=True)",
        "A.{add_|mul_|sub_}({2|S.clone()|B.tanh()|<randn(C, *ONES)>})",
        "(A[:, :1].mul_(2), A)[1]",
    ],
    "unknown": [
        "A.{softmax(1)|softmax(-1)|flip(1)|roll(1, -1)|cumsum(1)|amax(1, keepdim=True)}",
        "F.scaled_dot_product_attention(A.tanh(), S.tanh(), A)",
        "torch.where(x[:, :1] > 0, A, S)",
        "F.dropout(A, 0.5, False)",
        "(A.tanh() @ S.tanh().transpose(-1, -2) * 0.2).softmax(-1) @ A",
    ],
    "branch": ["A.{relu()|clone()|transpose(0, 0)} if A.size(-1) % 2 == 0 else {S|A|A * 2}"],
    "vector": ["A.flatten(1)[:, None]", "A.mean(PIXELS)[:, {None|:, None}]"],
    "sparse": ["<Linear(2100, 500)>(<Linear(1, 2100)>(A.flatten()[:1]).relu()).view(1, 20, 25)"],
    "constant": ["A {+|*} <Conv#d(C, C, 1)>(<randn(SHAPE)>)", "torch.cat([A, <randn(SHAPE)>], 1)"],
}

# Runs of forms that the engine may fuse. Each part is left out now and then.
MOTIFS = [
    *[[name] for name in FORMS],
    *[["conv"], ["cat"], ["view"], ["arithmetic"]] * 2,
    ["conv", "norm", "sum", "activation"],
    ["conv", "arithmetic", "write", "write"],
    ["linear", "activation", "linear", "sum"],
    ["norm", "activation", "conv", "cat"],
    ["norm", "activation", "resample"],
    ["norm", "view", "conv"],
    ["pad", "conv"],
    ["conv", "resample", "resample", "conv"],
    ["conv", "vector", "linear", "cat", "activation"],
    ["conv", "view", "cat", "view", "cat"],
    ["double", "pad", "conv", "activation"],
    ["expand", "norm", "double", "3x3", "sum"],
    ["expand", "norm", "activation", "3x3", "sum", "activation", "cat"],
    *[["expand", "activation", "depthwise", "activation", "project", "sum"]] * 3,
    ["expand", "activation", "depthwise", "activation", "gate", "project"],
    ["expand", "pad", "depthwise", "view", "project", "cat"],
    ["expand", "residual", "depthwise", "residual", "project"],
    ["expand", "chain", "arithmetic"],
    ["depthwise", "sum", "average", "cat"],
    ["conv", "cat", "conv", "cat", "conv", "cat"],
]

LAYOUTS = [
    lambda x: x,
    lambda x: x.movedim(1, -1).contiguous().movedim(-1, 1),
    lambda x: x.transpose(-1, -2).contiguous().transpose(-1, -2),
    lambda x: torch.cat([x, x], 1)[:, x.size(1) :],
    lambda x: torch.cat([x.movedim(1, -1)] * 2, -1).movedim(-1, 1)[:, 1 : x.size(1) + 1],
    lambda x: torch.stack([x, x], -1)[..., 1],
    lambda x: F.max_pool2d(x, 1) if x.dim() == 4 else x,
    # Channels-last bytes behind contiguous strides, with a ReLU yet to be applied.
    lambda x: (
        F.conv2d(x, x.new_ones(x.size(1), 1, 1, 1), groups=x.size(1)).relu() if x.dim() == 4 else x
    ),
]


class Builder:
    """Runs each line as it is drawn, and keeps those that fit their operands."""

    def __init__(self, draw, x, mask):
        self.draw, self.lines, self.notes = draw, [], []
        self.parts = nn.Module()
        self.values, self.unread = {"x": x}, {}
        self.scope = {"torch": torch, "F": F, "self": self.parts, "mask": mask}

    def expand(self, form):
        choose = self.draw.choice
        while re.search(r"@\w", form):
            form = re.sub(r"@(\w+)", lambda name: choose(FORMS[name[1]]), form)
        return re.sub(r"\{(.*?)\}", lambda options: choose(options[1].split("|")), form)

    def attribute(self, source, shape):
        rank = len(shape) - 2
        sizes = {"C": shape[1], "LAST": shape[-1], "SHAPE": tuple(shape), "ONES": (1,) * rank}
        sizes["INPUT"] = self.values["x"].size(1)
        sizes["W"], sizes["K"] = self.draw.choice([1, 6, 16, 40]), self.draw.choice([1, 3, 3, 5])
        source = re.sub(r"\b[A-Z]+\b", lambda name: str(sizes[name[0]]), source)
        made = eval(source, {"rand": torch.rand, "randn": torch.randn, **vars(nn)})
        name = f"part{len(self.notes)}"
        self.notes.append(f"# {name} = {source}")
        if isinstance(made, torch.Tensor):
            self.parts.register_buffer(name, made)
        else:
            for tensor in made.state_dict().values():
                if tensor.dim() == 1:
                    tensor.uniform_(0.2, 1.2)
            self.parts.add_module(name, made.eval())
        return f"self.{name}"

    def add(self, kind, a):
        """The name of the new value, or None if the form that was drawn does not fit."""
        shape, names = self.values[a].shape, list(self.values)
        rank = len(shape) - 2
        twins = [name for name in names if name != a and self.values[name].shape == shape] or [a]
        words = {"A": a, "B": self.draw.choice(names), "S": self.draw.choice(twins)}
        words["PIXELS"] = str(list(range(2, 2 + rank)))
        words["LINEAR"] = ["linear", self.draw.choice(["bilinear", "bicubic"]), "trilinear"][
            rank - 1
        ]
        form = self.expand(f"@{kind}").replace("#", str(rank))
        other = self.values[words["B"]]
        if max(shape[1], shape[-1]) > 500:
            return None
        if "B" in re.findall(r"\w+", form) and (
            other.dim() != len(shape) or math.prod(map(max, shape, other.shape)) > 200_000
        ):
            return None
        try:
            form = re.sub(r"<(.*?)>", lambda part: self.attribute(part[1], shape), form)
            form = re.sub(r"\b(A|B|S|PIXELS|LINEAR)\b", lambda word: words[word[0]], form)
            result = eval(form, self.scope | self.values)
        except ERRORS:
            return None
        if not (3 <= result.dim() <= 5 and 0 < result.numel() < 150_000):
            return None
        name = f"v{len(self.lines)}"
        self.lines.append(f"{name} = {form}")
        self.values[name] = result
        self.unread = {old: None for old in self.unread if not re.search(rf"\b{old}\b", form)}
        self.unread[name] = None
        return name

    def is_writable(self, name):
        """Freezing takes buffers for constants, and a mask of the input must keep its meaning."""
        fixed = [self.values["x"], *self.parts.buffers()]
        value = self.values[name]
        return 0 not in value.stride() and all(storage(value) != storage(one) for one in fixed)

    def add_motif(self):
        names = list(self.values)
        last = names[-1 - min(int(self.draw.expovariate(1)), len(names) - 1)]
        for kind in self.draw.choice(MOTIFS):
            if self.draw.random() > 0.2 and (kind != "write" or self.is_writable(last)):
                last = self.add(kind, last) or self.add(kind, last) or last


def storage(tensor):
    return _C._storage_id(tensor)


def random_network(draw, x, mask):
    """A module that takes inputs like these, and its source."""
    builder = Builder(draw, x, mask)
    length = draw.choice([1, 3, 8, 16])
    for _ in range(100):
        if len(builder.lines) < length:
            builder.add_motif()
    results = [*builder.unread, *draw.choices(list(builder.values), k=draw.choice([0, 0, 2]))]
    body = [*builder.lines, f"return ({', '.join(results)},)"]
    source = "def f(self, x, mask):\n" + "".join(f"    {line}\n" for line in body)
    net = type("Network", (nn.Module,), {"forward": define(source, F=F)})()
    for name in re.findall(r"self\.(\w+)", source):
        part = getattr(builder.parts, name)
        (net.register_buffer if isinstance(part, torch.Tensor) else net.add_module)(name, part)
    notes = [note for note in builder.notes if hasattr(net, note.split()[1])]
    return net.eval(), "\n".join([*notes, source])


def sharing(tensors):
    ids = [storage(tensor) for tensor in tensors]
    return [ids.index(one) for one in ids]


def assert_values(actual, eager, exact, may_cancel):
    """A fast convolution may spread a NaN further, and decides whether infinities cancel."""
    is_finite = exact.isfinite() & eager.isfinite()
    is_spoiled = exact.isinf() if may_cancel else ~exact.isfinite()
    assert not (actual.isfinite() & is_spoiled & ~eager.isfinite()).any(), "lost a NaN"
    if is_finite.all():
        assert actual.isfinite().all(), "made a NaN"
    errors = [
        torch.where(is_finite & actual.isfinite(), difference, 0).abs().max().item()
        for difference in (actual - exact, eager - exact, exact)
    ]
    assert errors[0] <= 30 * errors[1] + 1e-4 * errors[2] + 1e-6, errors


def compare(module, net, exact_net, x, mask, layout):
    """Gives the results, or None if the inputs are refused, as by eager mode or a trace's guard."""
    given, eager_given = layout(x.clone()), layout(x.clone())
    try:
        eager = net(eager_given, mask)
    except ERRORS:
        with pytest.raises(ERRORS):
            module(given, mask)
        return None
    try:
        actual = module(given, mask)
    except RuntimeError as error:
        if "the trace does not hold" in str(error):
            return None
        raise
    exact = exact_net(layout(x.double()), mask) if x.dtype == torch.float32 else eager
    assert sharing([given, *actual]) == sharing([eager_given, *eager]), "aliasing"
    for i, (ours, theirs, wanted) in enumerate(zip(actual, eager, exact, strict=True)):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), i
        strides = zip(ours.stride(), theirs.stride(), ours.shape, strict=True)
        if ours.numel() > 0:
            # One channel or pixel is in both layouts, and any operator may decide which follows.
            is_clear = min(x.size(1), math.prod(x.shape[2:])) > 1
            assert not is_clear or all(a == b or n == 1 for a, b, n in strides), f"strides of {i}"
            assert_values(ours.double(), theirs.double(), wanted.double(), x.isinf().any())
    return actual


def check_seed(seed):
    """Gives the names of the steps that ran. The caller restores the thread count."""
    draw = random.Random(seed)
    torch.manual_seed(seed)
    extent = draw.choice(
        [(21,), (1,), (3, 4, 5), (1, 1), (1, 9), (6, 1), (30, 34), *[(8, 10), (7, 7), (16, 16)] * 2]
    )
    sizes = [draw.choice([1, 1, 2, 3]), draw.choice([1, 3, 8, 16, 16, 35, 64]), *extent]
    dtype = draw.choice([torch.bool, torch.int32, torch.float16, torch.float32])
    mask = (torch.rand(sizes[0], *[1] * (len(sizes) - 1)) * 3 - 0.5).to(dtype)
    x = torch.randn(sizes)
    net, source = random_network(draw, x, mask)
    exact_net = copy.deepcopy(net).double()
    traces, reloads = draw.random() < 0.5 and " if " not in source, draw.random() < 0.3
    case = "compiling"
    try:
        module = jit.trace(net, (x, mask), check_trace=False) if traces else jit.script(net)
        module = jit.optimize_for_inference(module)
        module = reloaded(module) if reloads else module
        module(x, mask)
        with profile() as profiled:
            module(x, mask)
        spoiled = x.clone()
        spoiled.view(-1)[draw.randrange(x.numel())] = draw.choice([math.nan, math.inf, -math.inf])
        resized = [draw.choice([0, 1, 2, sizes[0]]), sizes[1]]
        resized += [draw.choice([n, n + 1, 2 * n, 1]) for n in extent]
        inputs = [x, torch.randn(resized), spoiled, torch.randn(sizes), (3 * x).to(dtype)]
        for turn, values in enumerate(inputs):
            layout = draw.choice([0, 1, draw.randrange(len(LAYOUTS)) if turn < 4 else 0])
            threads, kernels = draw.choice([1, 2, 3]), draw.choice(cpu.supported_instruction_sets())
            case = f"turn {turn}, {values.shape} in layout {layout}, {threads} threads, {kernels}"
            torch.set_num_threads(threads)
            with cpu.instruction_set(kernels):
                results = compare(module, net, exact_net, values, mask, LAYOUTS[layout])
                # What a caller does to the results must not reach the next call.
                for result in results or ():
                    if 0 not in result.stride() and result.is_floating_point():
                        result.fill_(math.nan)
        if draw.random() < 0.1:
            case = "several callers"
            with ThreadPoolExecutor(3) as pool:
                check = torch.no_grad()(lambda f: compare(module, net, exact_net, x, mask, f))
                list(pool.map(check, LAYOUTS))
    except BaseException as error:
        error.add_note(f"seed {seed}, {sizes}, {traces=}, {reloads=}, {case}\n{source}")
        raise
    return [event.key for event in profiled.events()]


if __name__ == "__main__":
    _C._set_memory_poisoning(True)
    with torch.no_grad():
        for number in range(int(sys.argv[1]), int(sys.argv[2])):
            check_seed(number)
