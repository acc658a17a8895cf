"""Calls that programs make around their convolutions, for working_sizes.py to time.

Each family takes a scale, by which it multiplies the batch or the number of rows.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from library import torch

nn, F = torch.nn, torch.nn.functional


class Call(NamedTuple):
    function: Callable[..., Any]
    inputs: tuple[Any, ...]
    with_backward: bool  # To the first input, and a module's parameters.


Calls = Iterator[tuple[str, Call]]


def plain(function: Callable[..., Any], *inputs: Any) -> Call:
    return Call(function, inputs, False)


def trained(function: Callable[..., Any], *inputs: Any) -> Call:
    return Call(function, inputs, True)


def norms(n: int) -> Calls:
    images, small = torch.randn(8 * n, 64, 32, 32), torch.randn(16 * n, 512, 7, 7)
    tokens = torch.randn(4 * n, 197, 384)
    yield "batch norm", trained(nn.BatchNorm2d(64), images)
    yield "batch norm of features", trained(nn.BatchNorm1d(384), tokens.flatten(0, 1))
    yield "group norm", trained(nn.GroupNorm(4, 64), images)
    yield "group norm, 7x7", trained(nn.GroupNorm(32, 512), small)
    yield "instance norm", trained(nn.InstanceNorm2d(64, affine=True), images)
    yield "layer norm", trained(nn.LayerNorm(384), tokens)
    yield "layer norm of whole images", trained(nn.LayerNorm([64, 32, 32]), images)
    yield "rms norm", trained(nn.RMSNorm(384), tokens)
    yield "normalize", trained(F.normalize, images)
    yield "cosine_similarity", trained(F.cosine_similarity, images, images.flip(0))


def reductions(n: int) -> Calls:
    x, rows = torch.randn(8 * n, 48, 30, 30), torch.randn(300 * n, 1000)
    for dim in (0, 1, 2, (0, 2), (1, 3)):
        yield f"var along {dim}", plain(torch.var, x, dim)
        yield f"norm along {dim}", plain(torch.linalg.vector_norm, x, 2, dim)
    for dim in (0, 1, 2):
        yield f"softmax along {dim}", trained(F.softmax, x, dim)
    yield "log_softmax of 10 classes", trained(F.log_softmax, rows.view(-1, 10), 1)
    yield "logsumexp", trained(torch.logsumexp, rows, 1)
    yield "max with indices", plain(torch.max, x, 1)
    yield "any", plain(torch.any, rows > 4, 1)
    yield "count of matches", plain(lambda a, b: (a == b).sum(), rows.long(), rows.round().long())
    for values in (rows, rows.double(), (100 * rows).long()):
        kind = str(values.dtype).rpartition(".")[2]
        for name in ("sum", "amax", "argmax"):
            yield f"{kind} {name}", plain(getattr(torch, name), values)
        for name in ("sum", "amax", "argmax", "cumsum"):
            for dim in (0, 1):
                yield f"{kind} {name} along {dim}", plain(getattr(torch, name), values, dim)
    yield "float64 mean", plain(torch.mean, rows.double())
    yield "float64 std", plain(torch.std, rows.double(), 1)
    yield "trapezoid", plain(torch.trapezoid, rows)


def orders(n: int) -> Calls:
    scores, flat = torch.randn(64 * n, 1000), torch.randn(50_000 * n)
    labels, edges = torch.randint(5000, (50_000 * n,)), torch.randn(1000).sort().values
    yield "sort", plain(torch.sort, flat)
    yield "sort of rows", plain(torch.sort, scores)
    yield "sort of columns", plain(torch.sort, scores, 0)
    yield "argsort of int64", plain(torch.argsort, labels)
    yield "topk, 5 a row", plain(torch.topk, scores, 5)
    yield "topk, 1000 of all", plain(torch.topk, flat, 1000)
    yield "median", plain(torch.median, flat)
    yield "median of rows", plain(torch.median, scores, 1)
    yield "quantile", plain(torch.quantile, flat, 0.9)
    yield "unique", plain(torch.unique, labels)
    yield "unique with inverse", plain(partial(torch.unique, return_inverse=True), labels)
    yield "bincount", plain(torch.bincount, labels)
    yield "histc", plain(torch.histc, flat)
    yield "searchsorted", plain(torch.searchsorted, edges, flat)
    yield "bucketize", plain(torch.bucketize, flat, edges[::100].contiguous())
    yield "isin, 5 values", plain(torch.isin, labels, labels[:5])
    yield "isin, 500 values", plain(torch.isin, labels, labels[:500])


def indexing(n: int) -> Calls:
    x, table = torch.randn(500 * n, 512), torch.randn(10_000, 256)
    mask, rows = x > 0.5, torch.randint(500 * n, (500 * n,))
    columns, words = torch.randint(512, x.shape), torch.randint(10_000, (32 * n, 64))
    yield "nonzero", plain(torch.nonzero, mask)
    yield "masked_select", trained(torch.masked_select, x, mask)
    yield "masked_fill", trained(torch.masked_fill, x, mask, 0.0)
    yield "x[mask of rows]", trained(lambda x, chosen: x[chosen], x, mask[:, 0])
    yield "x[mask] = 0", plain(lambda x: x.__setitem__(mask, 0), x.clone())
    yield "x[rows]", trained(lambda x: x[rows], x)
    yield "x[:, columns]", trained(lambda x: x[:, columns[0]], x)
    yield "x[rows, columns]", trained(lambda x: x[rows[:, None], columns], x)
    yield "index_select of columns", trained(torch.index_select, x, 1, columns[0])
    yield "index_put_", plain(torch.index_put_, x.clone(), (rows,), x)
    yield "index_put_, accumulating", plain(torch.index_put_, x.clone(), (rows,), x, True)
    yield "index_add_", plain(torch.Tensor.index_add_, x.clone(), 0, rows, x)
    yield "gather along 0", trained(torch.gather, x, 0, columns % 500)
    yield "gather along 1", trained(torch.gather, x, 1, columns)
    yield "gather, one a row", trained(torch.gather, x, 1, columns[:, :1].contiguous())
    yield "scatter_", plain(torch.Tensor.scatter_, x.clone(), 1, columns, x)
    yield "scatter_add", plain(torch.scatter_add, x, 0, rows[:, None].expand_as(x), x)
    yield "scatter_reduce", plain(torch.scatter_reduce, x, 1, columns, x, "amax")
    yield "one_hot", plain(F.one_hot, words % 100, 100)
    yield "embedding", trained(lambda table: F.embedding(words, table), table)
    yield "embedding_bag", trained(lambda table: F.embedding_bag(words, table), table)


def products(n: int) -> Calls:
    rows, weight = torch.randn(256 * n, 768), torch.randn(768, 768)
    heads, points = torch.randn(2 * n, 6, 197, 64), torch.randn(20_000 * n, 3)
    for dtype in (torch.bfloat16, torch.float16, torch.float64):
        kind = str(dtype).rpartition(".")[2]
        # PyTorch takes seconds over float16's gradient.
        call = plain if dtype == torch.float16 else trained
        yield f"{kind} linear", call(F.linear, rows.to(dtype), weight.to(dtype))
        yield f"{kind} linear of a row", plain(F.linear, rows[:n].to(dtype), weight.to(dtype))
    for side in (3, 8, 32):
        matrices = torch.randn(100_000 * n // side**2, side, side)
        yield f"bmm of {side}x{side}", trained(torch.bmm, matrices, matrices)
    yield "points times a 3x3", plain(torch.matmul, points, weight[:3, :3])
    yield "mv", plain(torch.mv, rows, weight[0])
    yield "outer", plain(torch.outer, rows[:, 0], weight[0])
    yield "einsum of scores", trained(partial(torch.einsum, "bhid,bhjd->bhij"), heads, heads)
    yield "einsum of row dots", plain(partial(torch.einsum, "id,id->i"), rows, rows)
    yield "attention", trained(F.scaled_dot_product_attention, heads, heads, heads)
    causal = partial(F.scaled_dot_product_attention, is_causal=True)
    yield "causal attention", trained(causal, heads, heads, heads)
    yield "cross", plain(torch.linalg.cross, points, points.flip(0))
    features = torch.randn(100 * n, 128)
    yield "pdist", trained(F.pdist, features)
    yield "cdist", trained(torch.cdist, features, rows[:200, :128].contiguous())
    yield "cdist, p=1", trained(torch.cdist, features, rows[:200, :128].contiguous(), 1.0)
    steps = torch.randn(20, 8 * n, 128)
    for layer in (nn.RNN(128, 128), nn.GRU(128, 128), nn.LSTM(128, 128)):
        yield type(layer).__name__, trained(lambda layer_input, f: f(layer_input)[0], steps, layer)


def movement(n: int) -> Calls:
    x, pieces = torch.randn(8 * n, 32, 40, 40), torch.randn(200 * n, 4, 16).unbind()
    yield "cat of many", plain(torch.cat, pieces)
    yield "stack of many", plain(torch.stack, pieces)
    yield "stack along the last", plain(torch.stack, [x, x, x], -1)
    yield "cat of channels", plain(torch.cat, [x, x], 1)
    for order in ((0, 2, 3, 1), (0, 2, 1, 3), (3, 2, 1, 0)):
        yield f"permute {order}", plain(lambda x, o: x.permute(o).contiguous(), x, order)
    for values in (x.double(), x.bfloat16(), x.to(torch.uint8)):
        kind = str(values.dtype).rpartition(".")[2]
        yield f"{kind} transpose", plain(lambda x: x.flatten(1).T.contiguous(), values)
    for dtype in (torch.float16, torch.bfloat16, torch.int64, torch.int32, torch.uint8, torch.bool):
        kind = str(dtype).rpartition(".")[2]
        yield f"cast to {kind}", plain(x.abs().to, dtype)
        yield f"cast from {kind}", plain(x.abs().to(dtype).float)
    yield "every other pixel", plain(lambda x: x[..., ::2, ::2].contiguous(), x)
    for mode in ("constant", "reflect", "replicate", "circular"):
        yield f"pad, {mode}", trained(F.pad, x, (2, 2, 2, 2), mode)
    yield "flip", plain(torch.flip, x, [3])
    yield "roll", plain(torch.roll, x, (3, 3), (2, 3))
    yield "repeat", plain(x.repeat, 1, 2, 1, 2)
    yield "repeat_interleave", plain(x.repeat_interleave, 2, 3)
    yield "tril", plain(torch.tril, x)
    yield "pixel_shuffle", trained(F.pixel_shuffle, x, 2)
    yield "unfold", trained(partial(F.unfold, kernel_size=3, padding=1), x[:, :8].contiguous())
    patches = F.unfold(x[:, :8], 3, padding=1)
    yield "fold", plain(partial(F.fold, output_size=40, kernel_size=3, padding=1), patches)


def elementwise(n: int) -> Calls:
    x, y = torch.randn(2, 300 * n, 1000)
    yield "where", trained(lambda x, y: torch.where(x > 0, x, y), x, y)
    yield "clamp", trained(torch.clamp, x, -1, 1)
    yield "erfinv", plain(torch.erfinv, x.tanh())
    yield "float_power", plain(torch.float_power, x.abs(), y)
    yield "isfinite", plain(torch.isfinite, x)
    yield "allclose", plain(torch.allclose, x, y)
    yield "bfloat16 add", plain(torch.add, x.bfloat16(), y.bfloat16())
    yield "bfloat16 gelu", plain(F.gelu, x.bfloat16())
    yield "int32 add", plain(torch.add, x.int(), y.int())
    yield "int64 add", plain(torch.add, x.long(), y.long())
    yield "int64 floor division", plain(torch.floor_divide, (1000 * x).long(), 7)
    yield "bool and", plain(torch.logical_and, x > 0, y > 0)
    reals = x.double().abs() + 0.1
    for name in ("exp", "log", "log1p", "sqrt", "tanh", "sigmoid", "sin", "cos", "atan", "erf"):
        yield f"float64 {name}", plain(getattr(torch, name), reals)
    yield "float64 pow", plain(torch.pow, reals, 1.7)
    yield "float64 gelu", plain(F.gelu, x.double())
    yield "float64 softmax", plain(F.softmax, reals, 1)
    yield "float64 mul", plain(torch.mul, reals, reals)


def draws(n: int) -> Calls:
    x = torch.rand(300 * n, 1000)
    yield "rand", plain(torch.rand_like, x)
    yield "randn", plain(torch.randn_like, x)
    yield "randint", plain(torch.randint, 1000, x.shape)
    yield "randperm", plain(torch.randperm, 50_000 * n)
    yield "bernoulli", plain(torch.bernoulli, x)
    yield "multinomial", plain(torch.multinomial, x, 1)
    yield "dropout", trained(F.dropout, x, 0.1)
    yield "arange", plain(torch.arange, x.numel())
    yield "linspace", plain(torch.linspace, 0, 1, x.numel())


def images(n: int) -> Calls:
    photos = torch.randint(256, (2 * n, 240, 320, 3), dtype=torch.uint8)
    planes, x = photos.permute(0, 3, 1, 2).contiguous(), torch.randn(4 * n, 32, 40, 40)
    yield "uint8 to planes", plain(lambda x: x.permute(0, 3, 1, 2).contiguous(), photos)
    yield "uint8 to pixels", plain(lambda x: x.permute(0, 2, 3, 1).contiguous(), planes)
    yield "uint8 to unit floats", plain(lambda x: x.permute(0, 3, 1, 2).float().div(255), photos)
    yield "uint8 from floats", plain(lambda x: x.mul(255).clamp(0, 255).byte(), planes / 255)
    yield "uint8 flip", plain(torch.flip, planes, [3])
    yield "uint8 threshold", plain(torch.gt, planes, 127)
    yield "uint8 add", plain(torch.add, planes, planes)
    yield "uint8 where", plain(torch.where, planes > 127, planes, 0)
    resize = partial(F.interpolate, size=(224, 224), mode="bilinear", antialias=True)
    yield "uint8 resize", plain(resize, planes)
    yield "antialiased resize", plain(resize, planes.float())
    for mode in ("nearest", "bilinear", "bicubic", "area"):
        yield f"interpolate, {mode}", trained(partial(F.interpolate, size=67, mode=mode), x)
    for mode, values in (("linear", x.flatten(2)), ("trilinear", x.view(-1, 4, 8, 40, 40))):
        doubled = partial(F.interpolate, scale_factor=2, mode=mode)
        yield f"interpolate, {mode}", trained(doubled, values)
    grid = torch.rand(4 * n, 40, 40, 2) * 2 - 1
    for mode in ("nearest", "bilinear"):
        sample = partial(F.grid_sample, mode=mode, align_corners=False)
        yield f"grid_sample, {mode}", trained(sample, x, grid)
    yield "max_pool2d", trained(F.max_pool2d, x, 3, 2, 1)
    yield "avg_pool2d", trained(F.avg_pool2d, x, 2)
    yield "adaptive_avg_pool2d", trained(F.adaptive_avg_pool2d, x, 1)
    fractional = partial(F.fractional_max_pool2d, kernel_size=2, output_ratio=(0.7, 0.7))
    yield "fractional_max_pool2d", trained(fractional, x)


def losses(n: int) -> Calls:
    maps, scores = torch.randn(2 * n, 21, 96, 96), torch.randn(256 * n, 1000)
    classes, labels = torch.randint(21, (2 * n, 96, 96)), torch.randint(1, 30, (256 * n, 30))
    yield "cross_entropy", trained(F.cross_entropy, scores, labels[:, 0])
    yield "cross_entropy of images", trained(F.cross_entropy, maps, classes)
    smoothed = partial(F.cross_entropy, label_smoothing=0.1)
    yield "cross_entropy, smoothed", trained(smoothed, scores, labels[:, 0])
    for loss in (F.mse_loss, F.smooth_l1_loss, F.binary_cross_entropy_with_logits):
        yield loss.__name__, trained(loss, maps, torch.rand_like(maps))
    yield "multi_margin_loss", trained(F.multi_margin_loss, scores, labels[:, 0])
    lists = torch.cat([labels[:, :5], torch.full((256 * n, 95), -1)], 1)
    yield "multilabel_margin_loss", trained(F.multilabel_margin_loss, scores[:, :100] * 1, lists)
    lengths = torch.full((16 * n,), 200), torch.full((16 * n,), 30)
    steps = torch.randn(200, 16 * n, 30).log_softmax(2)
    yield "ctc_loss", trained(F.ctc_loss, steps, labels[: 16 * n], *lengths)


FAMILIES = (
    norms,
    reductions,
    orders,
    indexing,
    products,
    movement,
    elementwise,
    draws,
    images,
    losses,
)


def calls(scale: int) -> Calls:
    for family in FAMILIES:
        yield from family(scale)
