"""PyTorch's operators where they differ from rushlight's. The compiler reads these; none is run.

TorchScript has dtypes, memory formats and reductions as numbers, and shapes as lists.
"""

import math
from typing import Any

from rushlight import _C, Tensor
from rushlight.jit._script_callees import builtin, intrinsic
from rushlight.nn import functional
from rushlight.nn.utils import rnn

_DTYPES = (
    _C.uint8, _C.int8, _C.int16, _C.int32, _C.int64, _C.float16, _C.float32, _C.float64, _C.bool,
    _C.bfloat16,
)  # fmt: skip
_DTYPE_CODES = (0, 1, 2, 3, 4, 5, 6, 7, 11, 15)
_MEMORY_FORMATS = (_C.contiguous_format, _C.preserve_format, _C.channels_last, _C.channels_last_3d)
_REDUCTIONS = ("none", "mean", "sum")

# Codes.


def to_dtype(code: Any) -> Any:
    if code is None:
        return None
    if code not in _DTYPE_CODES:
        raise NotImplementedError(f"rushlight lacks the dtype that PyTorch numbers {code}")
    return _DTYPES[_DTYPE_CODES.index(code)]


def dtype_code(tensor: Any) -> Any:
    return _DTYPE_CODES[_DTYPES.index(tensor.dtype)]


def promote_types(first: Any, second: Any) -> Any:
    return _DTYPE_CODES[_DTYPES.index(builtin.promote_types(to_dtype(first), to_dtype(second)))]


def to_memory_format(code: Any) -> Any:
    return None if code is None else _MEMORY_FORMATS[code]


def to_reduction(code: Any) -> Any:
    return _REDUCTIONS[code]


def strided(tensor: Any) -> Any:
    return 0


# The language.


def false(*arguments: Any) -> Any:
    return False


def not_(value: Any) -> Any:
    return not value


def is_list(value: Any) -> Any:
    return isinstance(value, list)


def is_tuple(value: Any) -> Any:
    return isinstance(value, tuple)


def as_int(value: Any) -> Any:
    return builtin.int(value)


def as_float(value: Any) -> Any:
    return builtin.float(value)


def as_number(value: Any) -> Any:
    return builtin.item(value) if isinstance(value, Tensor) else value


def attribute(place: Any, owner: Any) -> Any:
    return owner[place][0]


def assign(owner: Any, name: Any, value: Any) -> None:
    if isinstance(owner, tuple):  # See Note [Objects are tuples of cells].
        cell = getattr(owner, name + "_cell")
        cell.clear()
        cell.append(value)
    else:
        setattr(owner, name, value)


def contains(container: Any, item: Any) -> Any:
    return item in container


def derive_index(trip: Any, start: Any, step: Any) -> Any:
    return start + trip * step


def dict(*entries: Any) -> Any:
    return builtin.dict(*entries) if entries else {}


def set_item(container: Any, key: Any, value: Any) -> Any:
    container[key] = value
    return container


def percent_format(pattern: Any, *values: Any) -> Any:
    return pattern % values


def maximum(*values: Any) -> Any:
    return max(*values)


def minimum(*values: Any) -> Any:
    return min(*values)


def print_(*values: Any) -> None:
    print(*values)


def warn(message: Any, stacklevel: Any = 2) -> None:
    builtin.warn(message)


# Operators that take tensors and other values alike.


def either(on_tensor: Any, otherwise: Any, first: Any, *rest: Any, **named: Any) -> Any:
    if isinstance(first, Tensor):
        return on_tensor(first, *rest, **named)
    return otherwise(first, *rest)


def add(a: Any, b: Any, alpha: Any = 1) -> Any:
    return _C.add(a, b, alpha=alpha)


def sub(a: Any, b: Any, alpha: Any = 1) -> Any:
    return _C.sub(a, b, alpha=alpha)


def rsub(a: Any, b: Any, alpha: Any = 1) -> Any:
    return _C.rsub(a, b, alpha=alpha)


def add_(a: Any, b: Any, alpha: Any = 1) -> Any:
    return a.add_(b, alpha=alpha) if isinstance(a, Tensor) else builtin.iadd(a, b)


def div(a: Any, b: Any, rounding_mode: Any = None) -> Any:
    return a / b if rounding_mode is None else _C.div(a, b, rounding_mode=rounding_mode)


def truncating_div(a: Any, b: Any, rounding_mode: Any = None) -> Any:
    if isinstance(a, Tensor) and not _is_floating(a) and not _is_floating(b):
        return _C.div(a, b, rounding_mode="trunc")
    return div(a, b, rounding_mode)


def _is_floating(value: Any) -> Any:
    return value.is_floating_point() if isinstance(value, Tensor) else isinstance(value, float)


def pow(a: Any, b: Any) -> Any:
    return builtin.float(a) ** b if isinstance(a, int) and isinstance(b, int) else a**b


def index(container: Any, key: Any) -> Any:
    return _C._index(container, key) if isinstance(container, Tensor) else container.index(key)


def select(container: Any, *place: Any) -> Any:
    return container.select(*place) if isinstance(container, Tensor) else container[place[0]]


def slice(container: Any, *bounds: Any) -> Any:
    if isinstance(container, Tensor):
        return _C._slice(container, *bounds, *(0, None, None)[len(bounds) :])
    return builtin.slice(container, *bounds, *(None, None, None)[len(bounds) :])


def sort(container: Any, *rest: Any, **named: Any) -> Any:
    return either(_C.sort, builtin.sort, container, *rest, **named)


def split(value: Any, *rest: Any) -> Any:
    return list(either(_C.split, builtin.split, value, *rest))


def without_grad(function: Any, *arguments: Any) -> Any:
    with intrinsic.grad_mode(False):
        return function(*arguments)


# Making and converting tensors.


def tensor(data: Any, dtype: Any = None, device: Any = None, requires_grad: Any = False) -> Any:
    made = builtin.from_data(data, dtype)
    made = made if device is None else made.to(device)
    return made.requires_grad_() if requires_grad else made


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Any:
    return data.to(device, dtype) if isinstance(data, Tensor) else tensor(data, dtype, device)


def number_to_tensor(number: Any) -> Any:
    return tensor(number, _C.float64) if isinstance(number, float) else tensor(number)


def shape_as_tensor(tensor: Any) -> Any:
    return builtin.from_data(tensor.shape, _C.int64)


def floating_full(size: Any, value: Any, dtype: Any = None, **named: Any) -> Any:
    return _C.full(size, builtin.float(value) if dtype is None else value, dtype=dtype, **named)


def to(tensor: Any, *given: Any, **named: Any) -> Any:
    if not given or isinstance(given[0], bool):
        return convert(tensor, None, None, *given) if given else convert(tensor, **named)
    target, rest = given[0], given[1:]
    if isinstance(target, Tensor):
        return convert(tensor, target.device, target.dtype, *_with_format(*rest))
    if rest and not isinstance(rest[0], bool):
        return convert(tensor, target, to_dtype(rest[0]), *_with_format(*rest[1:]))
    if isinstance(target, int):
        return convert(tensor, None, to_dtype(target), *_with_format(*rest))
    return convert(tensor, target, None, *rest)


def _with_format(non_blocking: Any = False, copy: Any = False, memory_format: Any = None) -> Any:
    return non_blocking, copy, to_memory_format(memory_format)


def convert(
    tensor: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: Any = False,
    copy: Any = False,
    memory_format: Any = None,
) -> Any:
    return tensor.to(device, dtype, non_blocking, copy, memory_format=memory_format)


def to_copy(tensor: Any, **named: Any) -> Any:
    return convert(tensor, copy=True, **named)


def cpu(tensor: Any) -> Any:
    return tensor.to("cpu")


def cuda(tensor: Any) -> Any:
    return tensor.to("cuda")


def is_cpu(tensor: Any) -> Any:
    return not tensor.is_cuda


# Shapes.


def size(tensor: Any, *dim: Any) -> Any:
    return builtin.size(tensor, *dim) if dim else list(tensor.shape)


def stride(tensor: Any, *dim: Any) -> Any:
    return builtin.stride(tensor, *dim) if dim else list(builtin.stride(tensor))


def alias(tensor: Any) -> Any:
    return tensor[...]


def view(tensor: Any, target: Any) -> Any:
    return tensor.view(to_dtype(target) if isinstance(target, int) else target)


def meshgrid(tensors: Any, indexing: Any = "ij") -> Any:
    return list(_C._meshgrid(tensors, indexing))


def einsum(equation: Any, tensors: Any, path: Any = None) -> Any:
    """`path` is an order of the contractions, which does not change the result."""
    return _C._einsum(equation, tensors)


def at_least(rank: Any, tensors: Any) -> Any:
    if isinstance(tensors, Tensor):
        return _C._at_least([tensors], rank)[0]
    return list(_C._at_least(tensors, rank))


def nonzero_columns(tensor: Any) -> Any:
    return list(_C.where(tensor))


def frobenius_norm(tensor: Any, dim: Any = None, keepdim: Any = False) -> Any:
    return tensor.norm(2, dim, keepdim)


def unique_values(tensor: Any, sorted: Any = True, *wanted: Any) -> Any:
    return _unique(tensor, None, False, *wanted)


def unique_dim(tensor: Any, dim: Any, sorted: Any = True, *wanted: Any) -> Any:
    return _unique(tensor, dim, False, *wanted)


def unique_consecutive(
    tensor: Any, inverse: Any = False, counts: Any = False, dim: Any = None
) -> Any:
    return _unique(tensor, dim, True, inverse, counts)


def _unique(tensor: Any, dim: Any, adjacent: Any, inverse: Any = False, counts: Any = False) -> Any:
    results = _C._unique(tensor, dim, adjacent, True, True)
    nothing = results[1].new_empty([0])
    return results[0], results[1] if inverse else nothing, results[2] if counts else nothing


# Layers.


def convolution(*arguments: Any) -> Any:
    """Those after the ninth tune cuDNN."""
    return _C.convolution(*arguments[:9])


def padded_convolution(input: Any, weight: Any, bias: Any, stride: Any, *rest: Any) -> Any:
    if len(stride) == 1:
        return _C.conv1d(input, weight, bias, stride, *rest)
    if len(stride) == 2:
        return _C.conv2d(input, weight, bias, stride, *rest)
    return _C.conv3d(input, weight, bias, stride, *rest)


def relu6(hardtanh: Any, input: Any) -> Any:
    return hardtanh(input, 0.0, 6.0)


def pad(mode: Any, input: Any, widths: Any) -> Any:
    return _C.pad(input, widths, mode)


def nearest(mode: Any, input: Any, sizes: Any, *scales: Any) -> Any:
    return resize(mode, False, input, sizes, False, *scales)


def resize(mode: Any, antialias: Any, input: Any, sizes: Any, aligns: Any, *scales: Any) -> Any:
    """`scales` is one optional list, or an optional number for each dimension."""
    factors = None
    if len(scales) == 1 and not isinstance(scales[0], float):
        factors = scales[0]
    elif scales and scales[0] is not None:
        factors = list(scales)
    if sizes is not None:
        return _C._interpolate(input, sizes, factors, mode, aligns, antialias)
    assert factors is not None, "a size or a scale factor is needed"
    scaled = [math.floor(input.size(i + 2) * factor) for i, factor in enumerate(factors)]
    return _C._interpolate(input, scaled, factors, mode, aligns, antialias)


def unpool(input: Any, indices: Any, sizes: Any, *window: Any) -> Any:
    """The indices and the sizes say all that the window would."""
    first = input.dim() - len(sizes)
    planes = input.new_zeros([*input.shape[:first], math.prod(sizes)])
    return planes.scatter(-1, indices.flatten(first), input.flatten(first)).unflatten(-1, sizes)


def fractional_pool(pool: Any, input: Any, kernel: Any, sizes: Any, samples: Any) -> Any:
    return pool(input, kernel, sizes, _random_samples=samples)


def ctc_loss(
    scores: Any,
    targets: Any,
    frames: Any,
    labels: Any,
    blank: Any = 0,
    reduction: Any = 1,
    zero_infinity: Any = False,
) -> Any:
    lengths = as_tensor(frames), as_tensor(labels)
    how = to_reduction(reduction)
    return _C.ctc_loss(scores, targets, lengths[0], lengths[1], blank, how, zero_infinity)


def triplet_margin_loss(*arguments: Any) -> Any:
    how = to_reduction(arguments[7]) if len(arguments) > 7 else "mean"
    loss: Any = functional.triplet_margin_loss
    return loss(*arguments[:7], reduction=how)


def weight_norm(direction: Any, magnitude: Any, dim: Any = 0) -> Any:
    if dim == -1:
        return direction * (magnitude / direction.norm())
    norms = direction.transpose(0, dim).reshape(direction.size(dim), -1).norm(2, 1)
    return direction * (magnitude / norms.reshape(magnitude.shape))


def embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    scale_grad_by_freq: Any = False,
    mode: Any = 0,
    sparse: Any = False,
    per_sample_weights: Any = None,
    include_last_offset: Any = False,
    padding_idx: Any = None,
) -> Any:
    """PyTorch's other three results only serve its backward pass."""
    bags = functional.embedding_bag(
        indices, weight, offsets, None, 2.0, scale_grad_by_freq, ("sum", "mean", "max")[mode],
        sparse, per_sample_weights, include_last_offset, padding_idx,
    )  # fmt: skip
    nothing = indices.new_empty([0])
    return bags, nothing, nothing, nothing


def pack(input: Any, lengths: Any, batch_first: Any) -> Any:
    packed = rnn.pack_padded_sequence(input, lengths, batch_first)
    return packed.data, packed.batch_sizes


def unpack(data: Any, batch_sizes: Any, batch_first: Any, value: Any, length: Any) -> Any:
    packed = rnn.PackedSequence(data, batch_sizes)
    return rnn.pad_packed_sequence(packed, batch_first, value, length if length > 0 else None)


def attention(
    query: Any,
    key: Any,
    value: Any,
    features: Any,
    heads: Any,
    in_weight: Any,
    in_bias: Any,
    out_weight: Any,
    out_bias: Any,
    mask: Any = None,
    needs_weights: Any = True,
    averages_weights: Any = True,
    mask_type: Any = None,
) -> Any:
    """The batch comes first. A mask of type 1 hides keys, and any other is for the scores."""
    hidden_keys, hidden_scores = None, None
    if mask is not None and mask_type == 1:
        hidden_keys = mask != 0
    elif mask is not None:
        hidden_scores = mask != 0 if mask.dim() == 2 else mask.flatten(0, 1) != 0
    return functional.multi_head_attention_forward(
        query, key, value, features, heads, in_weight, in_bias, None, None, False, 0.0, out_weight,
        out_bias, False, hidden_keys, needs_weights, hidden_scores,
        average_attn_weights=averages_weights, batch_first=True,
    )  # fmt: skip


def encoder_layer(x: Any, features: Any, heads: Any, *arguments: Any) -> Any:
    projections, (uses_gelu, norms_first, eps) = arguments[:4], arguments[4:7]
    norm1, norm2, up, down = arguments[7:9], arguments[9:11], arguments[11:13], arguments[13:15]
    mask, mask_type = (*arguments[15:], None, None)[:2]

    def attend(y: Any) -> Any:
        given = (*projections, mask, False, False, mask_type)
        return attention(y, y, y, features, heads, *given)[0]

    def normalise(y: Any, norm: Any) -> Any:
        return _C.layer_norm(y, [features], norm[0], norm[1], eps)

    def feed_forward(y: Any) -> Any:
        hidden = _C.linear(y, *up)
        return _C.linear(_C.gelu(hidden) if uses_gelu else hidden.relu(), *down)

    if norms_first:
        x = x + attend(normalise(x, norm1))
        return x + feed_forward(normalise(x, norm2))
    x = normalise(x + attend(x), norm1)
    return normalise(x + feed_forward(x), norm2)
