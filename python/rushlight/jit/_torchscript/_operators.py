"""What each of PyTorch's operators is here. Most are rushlight's of the same name."""

import ast
import functools
import re
from typing import Any, NamedTuple

from rushlight import _C, Tensor, linalg, special
from rushlight.jit._script_callees import Bound, Callee, builtin, intrinsic, operator
from rushlight.jit._script_prelude import unwrap_optional
from rushlight.jit._torchscript import _prelude as prelude
from rushlight.nn import functional
from rushlight.nn.utils import rnn

CONVERTED_KEYWORDS: dict[str | None, object] = {
    "dtype": prelude.to_dtype,
    "memory_format": prelude.to_memory_format,
}


class Found(NamedTuple):
    callee: object
    conversions: dict[int, object]  # For the positional arguments that TorchScript has as codes.
    gives_list: bool  # Where rushlight's operator gives a tuple of any length.


def _each(names: str, source: object, prefix: str = "") -> dict[str, object]:
    return {prefix + name: getattr(source, name) for name in names.split()}


_RENAMED = {
    "broadcast_tensors": "_broadcast_tensors",
    "block_diag": "_block_diag",
    "cartesian_prod": "_cartesian_prod",
    "col2im": "_col2im",
    "im2col": "_im2col",
    "matrix_H": "H",
    "nll_loss": "nll_loss_nd",
    "nll_loss2d": "nll_loss_nd",
    "nonzero": "_nonzero",
    "tensordot": "_tensordot",
    "unsafe_chunk": "chunk",
    "unsafe_split": "split",
    "unsafe_split_with_sizes": "split_with_sizes",
    "__iand__": "bitwise_and_",
    "__ior__": "bitwise_or_",
    "__ixor__": "bitwise_xor_",
}
# These also take something other than a tensor, for which the builtin of that name serves.
_SHARED = "abs all any neg round sum".split()
_OF_MATH = """acos acosh asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc exp expm1
    floor fmod frexp gcd isfinite isinf isnan ldexp lgamma log log10 log1p sin sinh sqrt tan
    tanh""".split()

_SPECIAL: dict[str, object] = {
    **_each(
        """append bin capitalize center chr clear copy count detach_ dim divmod element_size
        endswith extend find format get hex insert is_grad_enabled is_leaf isalnum isalpha isdecimal
        isdigit islower isnumeric isprintable isspace istitle isupper item items join keys ljust
        lower lstrip oct ord pop popitem remove replace reverse rfind rindex rjust rsplit rstrip
        setdefault sorted splitlines startswith storage_offset strip swapcase title update upper
        values wait zfill""",
        builtin,
    ),
    **_each("device grad is_cuda requires_grad type data index", builtin, "prim."),
    **_each(
        """add add_ as_tensor cpu ctc_loss cuda dict div einsum embedding_bag frobenius_norm
        index meshgrid pow
        rsub select size slice sort split stride sub tensor to triplet_margin_loss
        unique_consecutive unique_dim view warn""",
        prelude,
    ),
    **{f"linalg_{name}": getattr(linalg, name) for name in linalg.__all__},
    **{
        f"prim.is_{name}": prelude.false
        for name in "meta mkldnn mps nested quantized sparse xpu".split()
    },
    **{
        name: Bound(prelude.either, getattr(operator, name), getattr(builtin, name))
        for name in _SHARED
    },
    **{
        name: Bound(prelude.either, getattr(operator, name), Callee("builtin", f"math.{name}"))
        for name in _OF_MATH
    },
    **{
        f"{kind}_pad{rank}d": Bound(prelude.pad, mode)
        for kind, mode in (("reflection", "reflect"), ("replication", "replicate"))
        for rank in (1, 2, 3)
    },
    **{f"upsample_nearest{rank}d": Bound(prelude.nearest, "nearest") for rank in (1, 2, 3)},
    **{f"_upsample_nearest_exact{n}d": Bound(prelude.nearest, "nearest-exact") for n in (1, 2, 3)},
    **{
        f"upsample_{name}": Bound(prelude.resize, name[:-2], False)
        for name in ("linear1d", "bilinear2d", "bicubic2d", "trilinear3d")
    },
    **{
        f"_upsample_{mode}2d_aa": Bound(prelude.resize, mode, True)
        for mode in ("bilinear", "bicubic", "lanczos")
    },
    **{f"special_{name}": getattr(special, name) for name in special.__all__},
    **{
        name: Callee("builtin", f"math.{name}")
        for name in "degrees fabs factorial modf radians".split()
    },
    **{f"atleast_{rank}d": Bound(prelude.at_least, rank) for rank in (1, 2, 3)},
    **{f"max_unpool{rank}d": prelude.unpool for rank in (2, 3)},
    **{
        name: Bound(prelude.fractional_pool, getattr(functional, f"{name}_with_indices"))
        for name in ("fractional_max_pool2d", "fractional_max_pool3d")
    },
    "Delete": builtin.delitem,
    "Size": intrinsic.list,
    "__contains__": prelude.contains,
    "__derive_index": prelude.derive_index,
    "__not__": prelude.not_,
    "__range_length": Callee("builtin", "range.length"),
    "_convolution": prelude.convolution,
    "_convolution_mode": prelude.padded_convolution,
    "_native_multi_head_attention": prelude.attention,
    "_nested_tensor_from_mask_left_aligned": prelude.false,
    **{
        f"_no_grad_{name}": Bound(prelude.without_grad, getattr(operator, name))
        for name in ("fill_", "normal_", "uniform_", "zero_")
    },
    "_pack_padded_sequence": prelude.pack,
    "_pad_packed_sequence": prelude.unpack,
    "_set_item": prelude.set_item,
    "_shape_as_tensor": prelude.shape_as_tensor,
    "_to_copy": prelude.to_copy,
    "_transformer_encoder_layer_fwd": prelude.encoder_layer,
    "_unique2": prelude.unique_values,
    "_unwrap_optional": unwrap_optional,
    "_weight_norm": prelude.weight_norm,
    "alias": prelude.alias,
    "device": builtin.make,
    "is_autocast_cpu_enabled": prelude.false,
    "is_autocast_enabled": prelude.false,
    "len": intrinsic.len,
    "lift_fresh": prelude.alias,
    "list": intrinsic.list,
    "nonzero_numpy": prelude.nonzero_columns,
    "numpy_T": operator.T,
    "pad_sequence": rnn.pad_sequence,
    "percentFormat": prelude.percent_format,
    "prim.NumToTensor": prelude.number_to_tensor,
    "prim.abs": Bound(prelude.either, operator.abs, builtin.abs),
    "prim.dtype": prelude.dtype_code,
    "prim.is_cpu": prelude.is_cpu,
    "prim.itemsize": builtin.element_size,
    "prim.layout": prelude.strided,
    "prim.max": prelude.maximum,
    "prim.min": prelude.minimum,
    "prim.shape": prelude.size,
    "prim.unchecked_unwrap_optional": unwrap_optional,
    "promote_types": prelude.promote_types,
    "relu6": Bound(prelude.relu6, operator.hardtanh),
    "relu6_": Bound(prelude.relu6, operator.hardtanh_),
    "requires_grad_": builtin.requires_grad_,
    "resolve_conj": prelude.alias,
    "resolve_neg": prelude.alias,
}
# What these meant before the version of the format that changed them.
_FORMER = {"div": (4, prelude.truncating_div), "full": (5, prelude.floating_full)}


@functools.lru_cache(4096)
def find(name: str, version: int) -> Found | None:
    """`name` is "add" or "prim.dtype". `version` is that of the archive."""
    if name in _FORMER and version < _FORMER[name][0]:
        return Found(_FORMER[name][1], {}, False)
    if name in _SPECIAL:
        return Found(_SPECIAL[name], {}, False)
    if name.startswith("_") and name not in _RENAMED:  # Ours of such a name is something else.
        return None
    ours = _RENAMED.get(name, name)
    function: Any = vars(_C).get(ours) or vars(Tensor).get(ours)
    function = function.fget if isinstance(function, property) else function
    if not isinstance(function, (type(_C.add), type(vars(Tensor)["add"]))):
        return None
    schemas = str(function.__doc__).partition("\n\n")[0].split("\n")
    conversions: dict[int, object] = {}
    for position, parameter in enumerate(re.split(r", (?![^[]*])", schemas[0].partition("*")[0])):
        if parameter.startswith("ScalarType"):
            conversions[position] = prelude.to_dtype
        elif parameter.startswith("str reduction"):
            conversions[position] = prelude.to_reduction
    gives_list = all(schema.endswith("[]") for schema in schemas)
    return Found(Callee("operator", ours), conversions, gives_list)


def is_needless(keyword: str | None, value: ast.expr) -> bool:
    """Whether it is an argument that rushlight's operators lack, with a value that asks nothing."""
    if keyword == "layout":  # A dense tensor's is 0, and a program has no other kind to ask.
        return not isinstance(value, ast.Constant) or not value.value
    is_off = isinstance(value, ast.Constant) and not value.value
    return keyword == "implicit" or (keyword in ("pin_memory", "sparse_grad") and is_off)
