"""Regions in which operators choose their own floating-point precision."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, Self

from rushlight import _C, Tensor

__all__ = [
    "autocast", "custom_bwd", "custom_fwd", "get_autocast_cpu_dtype", "get_autocast_dtype",
    "get_autocast_gpu_dtype", "is_autocast_available", "is_autocast_cpu_enabled",
    "is_autocast_enabled",
]  # fmt: skip

_DEFAULT_DTYPES = {"cpu": _C.bfloat16, "cuda": _C.float16}


class _Outer(threading.local):
    """The modes that this thread's open blocks will restore."""

    def __init__(self) -> None:
        self.dtypes: list[_C.dtype | None] = []


_outer = _Outer()


class autocast(contextlib.ContextDecorator):
    """In this block or function, products and convolutions on a type of device run in 16 bits.

    Losses, and what else needs the range, run in float32. `dtype` defaults to bfloat16 on the CPU
    and float16 on the GPU. Casts are never cached, whatever `cache_enabled` allows.
    """

    device: str

    def __init__(
        self,
        device_type: str,
        dtype: _C.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        self.device = device_type.partition(":")[0]
        if not is_autocast_available(self.device):
            raise RuntimeError(
                f"autocast: 'device_type' must be 'cpu' or 'cuda', not {device_type!r}"
            )
        self.fast_dtype = dtype or get_autocast_dtype(self.device)
        if enabled and self.fast_dtype not in (_C.float16, _C.bfloat16, _C.float32):
            raise ValueError(f"autocast: cannot compute in {self.fast_dtype}")
        self._enabled = enabled

    def __enter__(self) -> Self:
        _outer.dtypes.append(_C._autocast(self.device))
        _C._set_autocast(self.device, self.fast_dtype if self._enabled else None)
        return self

    def __exit__(self, *exception: object) -> None:
        _C._set_autocast(self.device, _outer.dtypes.pop())


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` knows this type of device."""
    return device_type in _DEFAULT_DTYPES


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether this thread is inside `autocast` for the type of device."""
    return _C._autocast(device_type) is not None


def get_autocast_dtype(device_type: str) -> _C.dtype:
    """The dtype of the enclosing `autocast`, or else the default one."""
    return _C._autocast(device_type) or _DEFAULT_DTYPES[device_type]


get_autocast_cpu_dtype = functools.partial(get_autocast_dtype, "cpu")
get_autocast_gpu_dtype = functools.partial(get_autocast_dtype, "cuda")
is_autocast_cpu_enabled = functools.partial(is_autocast_enabled, "cpu")


def capture_autocast() -> Callable[[], contextlib.AbstractContextManager[None]]:
    """Makes context managers that bring back this thread's present modes."""
    modes = {device: _C._autocast(device) for device in _DEFAULT_DTYPES}

    @contextlib.contextmanager
    def restored() -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for device, dtype in modes.items():
                stack.enter_context(autocast(device, dtype, dtype is not None))
            yield

    return restored


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: _C.dtype | None = None
) -> Any:
    """Decorates the `forward` of a Function, for `custom_bwd`.

    Under autocast, `cast_inputs` casts its floating-point tensors and runs it with autocast off.
    """
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    def convert(value: Any) -> Any:
        if isinstance(value, Tensor):
            stays = not value.is_floating_point() or value.dtype == _C.float64
            return (
                value if stays or value.device.type != device_type else value.to(dtype=cast_inputs)
            )
        if type(value) in (tuple, list):
            return type(value)(map(convert, value))
        return {key: convert(item) for key, item in value.items()} if type(value) is dict else value

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = is_autocast_enabled(device_type)
        if enabled and cast_inputs is not None:
            enabled, args, kwargs = False, convert(args), convert(kwargs)
        with autocast(device_type, enabled=enabled) as ctx._autocast:
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorates the `backward` of a Function, so that it runs in the mode of its `custom_fwd`."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any) -> Any:
        with ctx._autocast:
            return bwd(ctx, *grads)

    return backward
