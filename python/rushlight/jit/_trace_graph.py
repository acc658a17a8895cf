"""The graph of a trace, in terms of Python's values and source lines."""

from __future__ import annotations

import dis
import linecache
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType
from typing import Any

import rushlight
from rushlight import _C, Tensor
from rushlight.autograd import grad_mode
from rushlight.jit._classes import remember
from rushlight.jit._trace_numbers import TracedNumber, plain, rebuilt

_PACKAGE = os.path.dirname(rushlight.__file__) + os.sep
# Their lines would tell a user nothing.
_PLUMBING = tuple(
    _PACKAGE + start.replace("/", os.sep)
    for start in ("_", "autograd/", "jit/", "onnx/", "nn/modules/_", "nn/modules/module.py")
)
_MAX_CALLERS = 32


class TracerWarning(Warning):
    """A trace is valid for fewer inputs than its code, or leaves something out."""


class Recording:
    """Its methods run with the trace paused: call them through `divert`."""

    def __init__(self) -> None:
        self.recorder = _C._Recorder()
        self._failure: str | None = None
        self._entry: FrameType | None = None
        self._locations: dict[tuple[int, CodeType, int], int] = {}
        self._grad_enabled = _C.is_grad_enabled()
        self._open_modes = len(grad_mode._outer.modes)
        self._frozen: set[int] = set()
        self.warnings: dict[tuple[str, str, int], None] = {}

    def run(self, function: Callable[[], Any]) -> Any:
        """Traces the call."""
        self._entry = sys._getframe()
        self.recorder.begin(self, TracedNumber)
        try:
            return function()
        finally:
            self.recorder.end()
            self._entry = None

    def divert(self, method: str, *args: Any) -> Any:
        """Calls a method on behalf of the traced code."""
        was_paused = self.recorder.pause(True)
        try:
            self._locate()
            return getattr(self, method)(*args)
        except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
            self.note_error(str(error))
            raise
        finally:
            self.recorder.pause(was_paused)

    def note_error(self, message: str) -> None:
        """If the code goes on, no guard can tell whether other inputs would take its path."""
        file, line = self.user_line()
        self._failure = self._failure or (
            f"trace: the code caught an error of {file}:{line}, which a trace cannot follow: "
            f"{message}"
        )

    def traced(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Calls `function` as the traced code would."""
        self.recorder.pause(False)
        try:
            return function(*args, **kwargs)
        finally:
            self.recorder.pause(True)

    def untraced(self, function: Callable[..., Any], *args: Any) -> Any:
        return function(*args)

    # Where the traced code is.

    def _frames(self) -> Iterator[FrameType]:
        """Those of the traced code, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._entry:
            if not frame.f_code.co_filename.startswith(_PLUMBING):
                yield frame
            frame = frame.f_back

    def _locate(self) -> None:
        location = 0
        for frame in reversed(list(self._frames())[:_MAX_CALLERS]):
            code, number = frame.f_code, frame.f_lineno or 0
            if (key := (location, code, number)) not in self._locations:
                text = linecache.getline(code.co_filename, number, frame.f_globals).strip()
                self._locations[key] = self.recorder.add_location(
                    location, code.co_filename, code.co_name, number, text
                )
            location = self._locations[key]
        enabled = _C.is_grad_enabled()
        is_set = len(grad_mode._outer.modes) > self._open_modes or enabled != self._grad_enabled
        self.recorder.move_to(location, enabled if is_set else None)

    def is_asked_by_user(self) -> bool:
        """Whether the hook that calls this was reached from outside of the library."""
        frame: Any = sys._getframe(1)
        while frame.f_code is not Recording.divert.__code__:
            frame = frame.f_back
        return not frame.f_back.f_code.co_filename.startswith(_PACKAGE)

    def is_making_message(self) -> bool:
        """Whether the current statement raises or keeps no value, as `print` and `_assert` do."""
        frame = next(self._frames(), None)
        if frame is None:
            return False
        ahead = (i.opname for i in dis.get_instructions(frame.f_code) if i.offset > frame.f_lasti)
        ends = ("POP_", "RAISE_", "STORE_", "RETURN_", "YIELD_", "JUMP_")
        return next((op for op in ahead if op.startswith(ends)), "") in ("POP_TOP", "RAISE_VARARGS")

    def user_line(self) -> tuple[str, int]:
        frames = list(self._frames())
        users = [frame for frame in frames if not frame.f_code.co_filename.startswith(_PACKAGE)]
        frame = next(iter(users + frames), self._entry)
        return (frame.f_code.co_filename, frame.f_lineno) if frame else ("<trace>", 0)

    def warn(self, message: str) -> None:
        """The warning is given once the trace is complete."""
        self.warnings[message, *self.user_line()] = None

    def give_warnings(self) -> None:
        for message, file, line in self.warnings:
            warnings.warn_explicit(message, TracerWarning, file, line)

    # From Python's values to variables.

    def owns(self, value: object) -> bool:
        return type(value) is TracedNumber and value._recording is self

    def var(self, value: Any) -> int:
        recorder = self.recorder
        if isinstance(value, Tensor):
            return recorder.tensor(value)
        if type(value) is TracedNumber:
            return value._var if self.owns(value) else recorder.constant(value._value)
        if isinstance(value, dict):
            return recorder.dict([self.var(part) for entry in value.items() for part in entry])
        if isinstance(value, list):
            return recorder.list(self.vars(value))
        if isinstance(value, tuple):
            if not hasattr(value, "_fields"):
                return recorder.tuple(self.vars(value))
            remember(type(value))
            return recorder.tuple(self.vars(value), rebuilt(value, [None] * len(value)))
        if isinstance(value, numbers.Real) and not isinstance(value, bool):  # NumPy's, too.
            value = int(value) if isinstance(value, numbers.Integral) else float(value)
        return recorder.constant(value)

    def vars(self, values: Sequence[Any]) -> list[int]:
        return [self.var(value) for value in values]

    def builtin(self, name: str, *arguments: Any) -> int:
        return self.recorder.builtin(name, self.vars(arguments))

    # And back.

    def adopt(self, var: int, value: Any, what: str, is_source: bool = False) -> Any:
        """What the traced code gets for `value`, the variable's value in this run.

        Tensors and numbers go on to vary. All else is guarded, and `what` names it for the error.
        """
        recorder = self.recorder
        var = recorder.narrow(var, value)
        if isinstance(value, Tensor):
            # An operator may return its argument in this run and a copy in the next, and an input
            # may be a parameter only by chance. So each variable gets an object of its own.
            tensor = _alias(value) if is_source or recorder.is_known(value) else value
            recorder.bind(tensor, var, is_source)
            return tensor
        if type(value) in (int, float):
            return TracedNumber(value, self, var, from_data=False)
        if isinstance(value, dict):
            self.guard(recorder.builtin("dict.keys", [var]), list(value), f"the keys of {what}")
            parts = [recorder.builtin("dict.getitem", [var, self.var(key)]) for key in value]
            items = list(value.values())
        elif isinstance(value, tuple | list):
            if not recorder.is_tuple(var):
                self.guard(recorder.builtin("len", [var]), len(value), f"the length of {what}")
            parts, items = list(recorder.unpack(var, len(value))), list(value)
        else:
            return value if value is None else self.guard(var, value, what)
        pairs = zip(parts, items, strict=True)
        return rebuilt(value, [self.adopt(part, item, what, is_source) for part, item in pairs])

    def guard(self, var: int, value: Any, what: str) -> Any:
        self.recorder.guard(var, self.recorder.constant(value), what)
        return value

    def guard_data(self, var: int, value: Any) -> Any:
        self.warn(
            "The traced code reads the elements of a tensor as Python values, so the trace will "
            "raise for inputs that give others. jit.script keeps such control flow."
        )
        return self.guard(var, value, "the elements of a tensor")

    # Numbers.

    def freeze(self, number: TracedNumber) -> None:
        if number._var not in self._frozen:
            self._frozen.add(number._var)
            self._guard_number(number._var, number._value, number._from_data, "a size or number")

    def compute(self, name: str, value: Any, operands: Sequence[Any]) -> Any:
        from_data = any(self.owns(operand) and operand._from_data for operand in operands)
        arguments = self.vars(operands)
        if name == "number.pow" and isinstance(value, float) and type(plain(operands[0])) is int:
            arguments[0] = self.recorder.builtin("number.float", arguments[:1])
        value = value.item() if hasattr(value, "item") else value  # NumPy made it.
        var = self.recorder.builtin(name, arguments)
        if isinstance(value, bool):
            return self._guard_number(var, value, from_data, "a comparison of sizes or numbers")
        return TracedNumber(value, self, self.recorder.narrow(var, value), from_data)

    def choose(self, name: str, function: Callable[..., Any], *operands: Any) -> Any:
        """`min` or `max`, with no guard on which operand it is."""
        value = function(plain(operands))
        return self.compute(name, value, operands) if any(map(self.owns, operands)) else value

    def _guard_number(self, var: int, value: Any, from_data: bool, what: str) -> Any:
        return self.guard_data(var, value) if from_data else self.guard(var, value, what)


def _alias(tensor: Tensor) -> Tensor:
    if not tensor.requires_grad:
        return tensor.detach()
    with rushlight.enable_grad():
        return tensor[...]
