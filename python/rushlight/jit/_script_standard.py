"""What stands for the functions and methods of Python and of rushlight in a script."""

import builtins
import collections
import contextlib
import functools
import math
import typing
import warnings
from typing import Any

import rushlight
from rushlight import _C, Tensor, jit, nn
from rushlight.jit import _script_prelude as prelude
from rushlight.jit._script_callees import Bound, Callee, builtin, intrinsic, operator as table
from rushlight.nn.modules.container import _Keyed

_FLOATS = (_C.float16, _C.bfloat16, _C.float32, _C.float64)
_INTEGERS = (_C.uint8, _C.int8, _C.int16, _C.int32, _C.int64)


def _by_name(names: str, source: object, suffix: str = "") -> dict[Any, object]:
    return {getattr(builtins, name): getattr(source, name + suffix) for name in names.split()}


FUNCTIONS: dict[Any, object] = {
    **_by_name("bin chr divmod hex oct ord", builtin),
    **_by_name("all any bool callable getattr hasattr isinstance len list range", intrinsic),
    **_by_name("repr setattr slice str super tuple type", intrinsic),
    **_by_name("abs dict enumerate filter float format hash int map max min", prelude, "_"),
    **_by_name("pow print reversed round sorted sum zip", prelude, "_"),
    collections.OrderedDict: prelude.dict_,
    contextlib.nullcontext: intrinsic.no_context,
    math.isclose: prelude.is_close,
    typing.cast: prelude.cast,
    warnings.warn: prelude.warn,
    rushlight.as_tensor: prelude.as_tensor,
    rushlight.device: prelude.device,
    rushlight.enable_grad: Bound(intrinsic.grad_mode, True),
    rushlight.finfo: Bound(
        prelude.finfo, {dtype: rushlight.finfo(dtype) for dtype in _FLOATS}, _C.get_default_dtype
    ),
    rushlight.get_default_dtype: builtin.get_default_dtype,
    rushlight.iinfo: Bound(
        prelude.finfo, {dtype: rushlight.iinfo(dtype) for dtype in _INTEGERS}, _C.get_default_dtype
    ),
    rushlight.inference_mode: prelude.inference_mode,
    rushlight.is_grad_enabled: builtin.is_grad_enabled,
    rushlight.is_tensor: prelude.is_tensor,
    rushlight.manual_seed: builtin.manual_seed,
    rushlight.no_grad: Bound(intrinsic.grad_mode, False),
    rushlight.promote_types: builtin.promote_types,
    rushlight.set_grad_enabled: intrinsic.grad_mode,
    rushlight.Size: prelude.size_,
    nn.init._skipping.get: Bound(prelude.give, False),
    _C._autocast: builtin.autocast,
    _C._backward: builtin.backward,
    _C._grad: builtin.gradients,
    _C._tracer: Bound(prelude.give, None),
    _C._tensor_from_data: builtin.from_data,
    jit._unwrap_optional: prelude.unwrap_optional,
    jit.annotate: intrinsic.annotate,
    jit.fork: intrinsic.fork,
    jit.is_scripting: Bound(prelude.give, True),
    jit.is_tracing: Bound(prelude.give, False),
    jit.isinstance: intrinsic.has_type,
    jit.wait: builtin.wait,
    # These run while the script is compiled.
    **dict.fromkeys(
        (
            issubclass, functools.partial, _Keyed.items, _Keyed.keys,
            _Keyed.values, nn.Module.buffers, nn.Module.children, nn.Module.modules,
            nn.Module.named_buffers, nn.Module.named_children, nn.Module.named_modules,
            nn.Module.named_parameters, nn.Module.parameters,
        ),
        Callee("pure"),
    ),
}  # fmt: skip

# Each lacks its first argument, `self`.
MEMBERS: dict[tuple[type, str], Bound] = {
    (list, "sort"): Bound(prelude.sort),
    **{
        (str, name): Bound(getattr(prelude, name))
        for name in ("expandtabs", "join", "partition", "rpartition", "split", "rsplit")
    },
    (str, "splitlines"): Bound(prelude.split_lines),
    (jit.Future, "wait"): Bound(builtin.wait),
    (Tensor, "is_cuda"): Bound(builtin.is_cuda, getter=True),
    (Tensor, "itemsize"): Bound(builtin.element_size, getter=True),
    (Tensor, "ndim"): Bound(builtin.dim, getter=True),
    (Tensor, "ndimension"): Bound(builtin.dim),
    (Tensor, "nelement"): Bound(table.numel),
    (Tensor, "requires_grad_"): Bound(prelude.requires_grad_),
    (Tensor, "size"): Bound(prelude.size),
    (Tensor, "stride"): Bound(prelude.stride),
    (Tensor, "type"): Bound(prelude.type_),
}
