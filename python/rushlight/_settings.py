"""Small functions and switches that scripts use in passing."""

import importlib
from collections.abc import Callable
from types import ModuleType
from typing import Any

from rushlight import _C
from rushlight._names import lacking, pytorch_name

_determinism = {"mode": False, "warn_only": False}


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """Asks for repeatable results. On the CPU they always are, for a given thread count."""
    if not isinstance(mode, bool):
        raise TypeError(f"use_deterministic_algorithms: 'mode' must be a bool, not {mode!r}")
    _determinism.update(mode=mode, warn_only=warn_only)


def are_deterministic_algorithms_enabled() -> bool:
    """What `use_deterministic_algorithms` was last told."""
    return _determinism["mode"]


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """What `use_deterministic_algorithms` was last told."""
    return _determinism["warn_only"]


def set_float32_matmul_precision(precision: str) -> None:
    """Lets a GPU's products use TF32 if "high" or "medium". The CPU's are always "highest"."""
    if precision not in ("highest", "high", "medium"):
        raise ValueError(f"the precision must be 'highest', 'high' or 'medium', not {precision!r}")
    _C._cuda_settings().matmul_allow_tf32 = precision != "highest"


def get_float32_matmul_precision() -> str:
    """Gives "high" if a GPU's products may use TF32, and otherwise "highest"."""
    return "high" if _C._cuda_settings().matmul_allow_tf32 else "highest"


def get_default_device() -> _C.device:
    """The device of a tensor that is made without one: the CPU."""
    return _C.device("cpu")


def set_default_device(device: Any) -> None:
    """Accepts the CPU and None. Tensors elsewhere are made with `device=`."""
    if device is not None and _C.device(device).type != "cpu":
        raise NotImplementedError(f"set_default_device: pass device='{device}' to each factory")


def get_device_module(device: Any = None) -> ModuleType:
    """`rushlight.cpu` or `rushlight.cuda`; by default the latter, if there is a GPU."""
    default = "cuda" if _C._cuda_device_count() else "cpu"
    return importlib.import_module(
        f"rushlight.{_C.device(default if device is None else device).type}"
    )


def set_flush_denormal(mode: bool) -> bool:
    """Whether that mode now holds. Convolutions and products always flush, and the rest never."""
    return not mode


def get_num_interop_threads() -> int:
    """1: an operator runs on the thread that calls it, helped by `get_num_threads` in all."""
    return 1


def set_num_interop_threads(count: int, /) -> None:
    """Accepts a limit on the threads that run operators side by side. There is only the caller."""
    if count < 1:
        raise RuntimeError(f"set_num_interop_threads: the count must be positive, not {count}")


def is_storage(obj: object) -> bool:
    """Whether `obj` is a typed or an untyped storage."""
    from rushlight.storage import TypedStorage, UntypedStorage

    return isinstance(obj, TypedStorage | UntypedStorage)


def typename(obj: Any) -> str:
    """A tensor's legacy type, or the full name of a class, a function or an object's class."""
    if isinstance(obj, _C.Tensor):
        return obj.type()
    named = obj if hasattr(obj, "__qualname__") else type(obj)
    return f"{pytorch_name(named.__module__)}.{named.__qualname__}".removeprefix("builtins.")


def _assert(condition: object, message: str) -> None:
    """An `assert` that `python -O` keeps."""
    if not condition:
        raise AssertionError(message)


def _assert_async(tensor: _C.Tensor, assert_msg: str = "a tensor's value is zero") -> None:
    """Raises RuntimeError unless the tensor's one value is true. It does wait for a GPU."""
    _check(bool(tensor), lambda: assert_msg)


def _check(cond: bool, message: Callable[[], str] | None = None) -> None:
    """Raises RuntimeError, with the text that `message` returns, unless `cond` holds."""
    if not cond:
        raise RuntimeError("a check failed" if message is None else message())


class UnsupportedComplexDType:
    """A dtype that libraries list in their tables. No tensor has it, and operators refuse it."""

    is_floating_point, is_complex = False, True

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"torch.{self._name}"

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(lacking(repr(self)) if name != "_name" else name)


complex64 = cfloat = UnsupportedComplexDType("complex64")
complex128 = cdouble = UnsupportedComplexDType("complex128")
