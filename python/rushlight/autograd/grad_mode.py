"""Context managers and decorators that set whether this thread records a graph."""

import functools
import threading
from collections.abc import Callable, Generator
from typing import Any, ParamSpec, Self, TypeVar, overload

from rushlight import _C

_P = ParamSpec("_P")
_R = TypeVar("_R")
_GENERATOR_FLAG = 0x20  # inspect.CO_GENERATOR, without the time that importing inspect takes.


class _Outer(threading.local):
    """The modes that this thread's open blocks will restore."""

    def __init__(self) -> None:
        self.modes: list[bool] = []
        self.inference: list[bool] = [False]


_outer = _Outer()


class _GradMode:
    mode: bool

    def __enter__(self) -> None:
        _outer.modes.append(_C._set_grad_enabled(self.mode))

    def __exit__(self, *exception: object) -> None:
        _C._set_grad_enabled(_outer.modes.pop())

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        def run(step: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            with self:
                return step(*args, **kwargs)

        def call(*args: Any, **kwargs: Any) -> Any:
            return run(function, *args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The mode holds while the generator runs, but not between its items.
            generator: Any = function(*args, **kwargs)
            step, sent = generator.send, None
            while True:
                try:
                    item = run(step, sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    step, sent = generator.send, (yield item)
                except BaseException as thrown:
                    step, sent = generator.throw, thrown

        flags = getattr(getattr(function, "__code__", None), "co_flags", 0)
        wrapper: Any = generate if flags & _GENERATOR_FLAG else call
        return functools.wraps(function)(wrapper)


class _FixedMode(_GradMode):
    @overload
    def __new__(cls) -> Self: ...
    @overload
    def __new__(cls, function: Callable[..., Any]) -> Any: ...
    def __new__(cls, function: Callable[..., Any] | None = None) -> Any:
        instance = super().__new__(cls)
        return instance if function is None else instance(function)  # A bare `@no_grad`.


class no_grad(_FixedMode):
    """Turns recording off, for a block or a function."""

    mode = False


class enable_grad(_FixedMode):
    """Turns recording on, for a block or a function."""

    mode = True


class set_grad_enabled(_GradMode):
    """Sets the mode at once. As a context manager or decorator, it sets it for that scope only."""

    def __init__(self, mode: bool) -> None:
        self.mode = mode
        self._previous: bool | None = _C._set_grad_enabled(mode)

    def _undo(self) -> None:
        if self._previous is not None:
            _C._set_grad_enabled(self._previous)
            self._previous = None

    def __enter__(self) -> None:
        self._undo()
        super().__enter__()

    def __call__(self, function: Callable[_P, _R]) -> Callable[_P, _R]:
        self._undo()
        return super().__call__(function)


class inference_mode(_GradMode):
    """`no_grad`, under the name for code that never trains. It marks the tensors that it makes."""

    @overload
    def __new__(cls, mode: bool = True) -> Self: ...
    @overload
    def __new__(cls, mode: Callable[..., Any]) -> Any: ...
    def __new__(cls, mode: bool | Callable[..., Any] = True) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)  # A bare `@inference_mode`.

    def __init__(self, mode: bool = True) -> None:
        self.mode = not mode

    def __enter__(self) -> None:
        _outer.inference.append(not self.mode)
        _C._set_inference_mode(not self.mode)
        super().__enter__()

    def __exit__(self, *exception: object) -> None:
        _outer.inference.pop()
        _C._set_inference_mode(_outer.inference[-1])
        super().__exit__()


def is_inference(input: _C.Tensor) -> bool:
    """Whether its memory was made in `inference_mode`. Autograd accepts it all the same."""
    if not isinstance(input, _C.Tensor):
        raise TypeError(f"is_inference: 'input' must be a Tensor, not {type(input).__name__}")
    return _C._is_inference(input)


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return _outer.inference[-1]
