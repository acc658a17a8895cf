"""What each thing that code can do with a tensor means for a trace.

python/bindings/tracing.h and the library's Python call these methods by name, through `divert`.
Each does the work that it stands for, and records it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import rushlight
from rushlight import _C, Size, Tensor, _legacy
from rushlight.autograd.function import Function, FunctionCtx
from rushlight.jit._trace_graph import Recording
from rushlight.jit._trace_numbers import TracedNumber, leaves, map_leaves, plain, varies

# The rank of their result depends on sizes. See Note [A trace is never silently wrong].
_RANK_SOURCES = {"squeeze", "squeeze_", "cov", "corrcoef"}
_READ_ELEMENTS = {"allclose", "equal", "is_nonzero"}
_HOLE = object()


class Tracer(Recording):
    def __init__(self, inlines_functions: bool = False) -> None:
        super().__init__()
        self.inlines_functions = inlines_functions
        self.training_slots: dict[int, Any] = {}  # By the id of each module, until it is guarded.
        self._shared: list[tuple[Tensor, Tensor, tuple[str, int]]] = []

    def check_complete(self) -> None:
        """Raises if something has happened that the graph does not hold."""
        for tensor, snapshot, (file, line) in self._shared:
            if not _C.allclose(tensor.detach(), snapshot, 0.0, 0.0, True):
                raise RuntimeError(
                    f"trace: the memory that a tensor shares with an array since {file}:{line} "
                    "was written afterwards, which a trace cannot follow"
                )
        if self._failure:
            raise RuntimeError(self._failure)

    def lose_track(self, on_other_thread: bool) -> None:
        if on_other_thread:
            cause = "another thread used a tensor of the traced code"
        else:
            file, line = self.user_line()
            cause = (
                f"{file}:{line} gives a tensor to code that is no operator, as a backward pass, a "
                "gradient hook, a storage, a deep copy and a collective do"
            )
        self._failure = self._failure or f"trace: {cause}, which a trace cannot follow"

    def _refuse(self, what: str) -> NoReturn:
        raise RuntimeError(f"a trace cannot {what}")

    # Calls.

    def operator(
        self,
        full_name: str,
        in_place: bool,
        arguments: list[tuple[str, bool, Any]],
        out: list[Tensor],
        casts: list[tuple[Tensor, _C.dtype]],
        result: Any,
        returns_written: bool,
    ) -> Any:
        """Records a call that has run. Each argument has its name, and whether it takes tensors."""
        name = full_name.partition(".")[0]
        converted = {
            id(t): self.traced(t.to, dtype) for t, dtype in casts if self.dtype(t) != dtype
        }
        inputs = []
        for parameter, takes_tensors, value in arguments:
            if takes_tensors:
                value = map_leaves(lambda leaf: converted.get(id(leaf), leaf), value)
                inputs.append(self.var(list(value) if isinstance(value, tuple) else value))
                continue
            if "dim" in parameter:  # A rank may depend on it.
                value = self.traced(map_leaves, _as_index, value)
            if isinstance(value, tuple | list):
                value = tuple(value)
            is_constant = not any(map(varies, leaves(value)))
            inputs.append(self.recorder.constant(value) if is_constant else self.var(value))
        outputs = self.recorder.operator(full_name, in_place, inputs, self.vars(out))
        if not outputs:
            return result
        if returns_written:
            for tensor, var in zip(leaves(result), outputs, strict=True):
                self.recorder.bind(tensor, var, name in _RANK_SOURCES)
            return result
        if name in _READ_ELEMENTS:
            return self.guard_data(outputs[0], result)
        var = outputs[0] if len(outputs) == 1 else self.recorder.tuple(outputs)
        return self.adopt(var, result, f"the result of {name}", name in _RANK_SOURCES)

    def call(self, forms: list[_C._Function], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Calls the first of a compiled function's forms that the arguments fit."""
        values = plain(args), plain(kwargs)
        function = _C._prepare_call(forms, *values[0], **values[1]).function
        before = leaves(values)
        result = _C._Callable([function])(*values[0], **values[1])
        after = leaves(values)
        if len(before) != len(after) or not all(map(_is_same_leaf, before, after)):
            self._refuse(f"follow the changes that '{function.name}' makes to a list or dict")
        given = [self.var(_with_tuples(value)) for value in (*args, *kwargs.values())]
        var = self.recorder.call(function, given, [""] * len(args) + list(kwargs))
        return self.adopt(var, result, f"the result of {function.name}", is_source=True)

    def apply_function(self, cls: type[Function], args: tuple[Any, ...]) -> Any:
        """Only Python can run the function's own backward, so the trace calls it as it is."""
        if self.inlines_functions:
            takes_context = cls.setup_context is Function.setup_context
            ctx = FunctionCtx(cls, [arg if isinstance(arg, Tensor) else None for arg in args])
            return self.traced(cls.forward, *[ctx] * takes_context, *args)
        inputs = [leaf for leaf in leaves(args) if varies(leaf)]
        template = [
            (arg, False)
            if not any(map(varies, leaves(arg)))
            else (map_leaves(lambda leaf: _HOLE if varies(leaf) else leaf, arg), True)
            for arg in args
        ]

        def apply(*values: Any) -> Any:
            rest = iter(values)

            def fill(leaf: Any) -> Any:
                return next(rest) if leaf is _HOLE else leaf

            return cls.apply(*(map_leaves(fill, arg) if holes else arg for arg, holes in template))

        result = apply(*plain(inputs))
        var = self.recorder.call_python(apply, cls.__name__, self.vars(inputs), result)
        return self.adopt(var, result, f"the result of {cls.__name__}", is_source=True)

    # Subscripts.

    def get_item(self, tensor: Tensor, key: Any) -> Tensor:
        result, items = tensor[key], self._subscripts(key)
        var = self.builtin("tensor.getitem", tensor, *items)
        # The dtype of an index says whether it is a mask, and so how many dimensions it takes.
        is_source = any(isinstance(item, Tensor) for item in items)
        self.recorder.bind(result, var, is_source)
        return result

    def set_item(self, tensor: Tensor, key: Any, value: Any) -> None:
        tensor[key] = value
        value = value if varies(value) or not hasattr(value, "item") else value.item()
        self.builtin("tensor.setitem", tensor, value, *self._subscripts(key))

    def _subscripts(self, key: Any) -> list[Any]:
        return [self._subscript(item) for item in (key if isinstance(key, tuple) else (key,))]

    def _subscript(self, item: Any) -> Any:
        if item is None or varies(item):
            return item
        if item is Ellipsis:
            return "..."
        if isinstance(item, slice):
            return tuple(self._bound(part) for part in (item.start, item.stop, item.step))
        if isinstance(item, list) and all(type(plain(part)) is int for part in item):
            return item or self.traced(_C.empty, 0, dtype=_C.int64)
        if isinstance(item, bool) or hasattr(item, "__len__"):
            return self.from_data(item, None)
        return operator.index(item)

    def _bound(self, part: Any) -> Any:
        if isinstance(part, Tensor):
            return self.item(part)
        return part if part is None or varies(part) else operator.index(part)

    # Geometry, which stays dynamic.

    def size(self, tensor: Tensor, dim: Any = None) -> Any:
        if dim is None:
            return tuple.__new__(Size, [self.size(tensor, d) for d in range(self.rank(tensor))])
        return self._number("tensor.size", tensor.size(dim), tensor, self._bound(dim))

    def stride(self, tensor: Tensor, dim: Any) -> Any:
        if dim is None:
            return tuple(self.stride(tensor, d) for d in range(self.rank(tensor)))
        return self._number("tensor.stride", tensor.stride(dim), tensor, self._bound(dim))

    def storage_offset(self, tensor: Tensor) -> Any:
        return self._number("tensor.storage_offset", tensor.storage_offset(), tensor)

    def numel(self, tensor: Tensor) -> Any:
        return self.traced(_C.numel, tensor)

    def _number(self, builtin: str, value: int, *arguments: Any) -> TracedNumber:
        return TracedNumber(value, self, self.builtin(builtin, *arguments), from_data=False)

    # Properties, which are guarded.

    def rank(self, tensor: Tensor) -> int:
        self.recorder.guard_rank(self.var(tensor))
        return tensor.dim()

    def length(self, tensor: Tensor) -> int:
        length = len(tensor)
        self.freeze(self.size(tensor, 0))
        return length

    def dtype(self, tensor: Tensor) -> Any:
        return self._property(tensor, "dtype")

    def device(self, tensor: Tensor) -> Any:
        return self._property(tensor, "device")

    def element_size(self, tensor: Tensor) -> Any:
        return self.dtype(tensor).itemsize

    def _property(self, tensor: Tensor, name: str) -> Any:
        var = self.builtin(f"tensor.{name}", tensor)
        return self.guard(var, getattr(tensor, name), f"the {name} of a tensor")

    def training(self, module: object, value: bool) -> None:
        if (slot := self.training_slots.pop(id(module), None)) is not None:
            self.guard(self.recorder.get(slot), value, "whether the module is in training mode")

    # Autograd. The library's own questions about it decide how a result is got, but not which.

    def is_grad_enabled(self) -> bool:
        enabled = _C.is_grad_enabled()
        if self.is_asked_by_user():
            self.guard(self.builtin("host.is_grad_enabled"), enabled, "the grad mode")
        return enabled

    def requires_grad(self, tensor: Tensor) -> bool:
        if self.is_asked_by_user():
            var = self.builtin("tensor.requires_grad", tensor)
            self.guard(var, tensor.requires_grad, "whether a tensor requires grad")
        return tensor.requires_grad

    def is_leaf(self, tensor: Tensor) -> bool:
        if self.is_asked_by_user():
            var = self.builtin("tensor.is_leaf", tensor)
            self.guard(var, tensor.is_leaf, "whether a tensor is a leaf")
        return tensor.is_leaf

    def grad_fn(self, tensor: Tensor) -> Any:
        self.is_leaf(tensor)
        return tensor.grad_fn

    def set_requires_grad(self, tensor: Tensor, value: bool) -> Tensor:
        _C._set_requires_grad(tensor, value)
        self.builtin("tensor.requires_grad_", tensor, value)
        return tensor

    def assign_requires_grad(self, tensor: Tensor, value: bool) -> None:
        tensor.requires_grad = value
        self.set_requires_grad(tensor, value)

    def data(self, tensor: Tensor) -> Any:
        return self.adopt(self.builtin("tensor.data", tensor), tensor.data, "a tensor's data")

    def set_data(self, tensor: Tensor, value: Tensor) -> None:
        with rushlight.no_grad():
            self.traced(tensor.set_, value)

    def detach_in_place(self, tensor: Tensor) -> Tensor:
        self.recorder.bind(tensor, self.var(self.traced(tensor.detach)), False)
        return tensor.detach_()

    def grad(self, tensor: Tensor) -> None:
        if tensor.grad is not None:
            self._refuse("read the 'grad' of a tensor")

    def set_grad(self, tensor: Tensor, value: Tensor | None) -> None:
        if value is not None or tensor.grad is not None:
            self._refuse("set the 'grad' of a tensor")

    def base(self, tensor: Tensor) -> NoReturn:
        self._refuse("read the '_base' of a tensor")

    def data_ptr(self, tensor: Tensor) -> int:
        if self.recorder.is_bound(tensor):
            self._refuse("use the address of a tensor")
        return tensor.data_ptr()

    # Elements as Python's values.

    def item(self, tensor: Tensor) -> Any:
        value = tensor.item()
        var = self.recorder.narrow(self.builtin("tensor.item", tensor), value)
        if isinstance(value, bool):
            return self.guard_data(var, value)
        return TracedNumber(value, self, var, from_data=True)

    def to_bool(self, tensor: Tensor) -> Any:
        bool(tensor)  # For its errors, as below.
        return self.traced(_C.is_nonzero, tensor)

    def to_int(self, tensor: Tensor) -> Any:
        int(tensor)
        return self.traced(int, self.item(tensor))

    def to_index(self, tensor: Tensor) -> Any:
        operator.index(tensor)
        return self.to_int(tensor)

    def to_float(self, tensor: Tensor) -> Any:
        float(tensor)
        return self.traced(float, self.item(tensor))

    def to_list(self, tensor: Tensor) -> Any:
        self._guard_elements(tensor)
        return tensor.tolist()

    def describe(self, tensor: Tensor) -> str:
        if not self.is_making_message():
            self._guard_elements(tensor)
        return repr(tensor)

    def lend(self, lend: Callable[[Tensor], Any], tensor: Tensor) -> Any:
        """`lend` gives an array that shares the tensor's memory."""
        array = lend(tensor)
        self._shared.append((tensor, self._guard_elements(tensor), self.user_line()))
        return array

    def _guard_elements(self, tensor: Tensor) -> Tensor:
        snapshot = tensor.detach().clone()
        self.dtype(tensor)
        if _C.equal(snapshot, snapshot):
            self.traced(_C.equal, tensor, snapshot)
        else:  # It has a NaN.
            self.traced(_C.is_same_size, tensor, snapshot)
            self.traced(_C.allclose, tensor, snapshot, 0.0, 0.0, True)
        return snapshot

    # Tensors from Python's values. Each run gets a copy, as the code may write to it.

    def from_data(self, data: Any, dtype: _C.dtype | None) -> Any:
        result = _C._tensor_from_data(plain(data), dtype)
        if not any(map(varies, leaves(data))):
            return self.traced(_C.clone, result)
        var = self.builtin("tensor.from_data", data, dtype)
        return self.adopt(var, result, "a new tensor", is_source=True)

    def borrow(self, tensor: Tensor) -> Any:
        """`tensor` is new, and shares an array's memory."""
        snapshot = tensor.clone()
        self._shared.append((tensor, snapshot, self.user_line()))
        return self.traced(_C.clone, snapshot)

    def construct(self, arguments: tuple[Any, ...]) -> Any:
        Tensor(*arguments)  # For its errors.
        if len(arguments) == 1 and isinstance(arguments[0], Tensor):
            return self.traced(arguments[0].detach)
        return self.traced(_legacy.construct, arguments, _C.get_default_dtype(), "cpu")

    def pin_memory(self, tensor: Tensor) -> Any:
        return self.traced(tensor.pin_memory)


def _as_index(leaf: Any) -> Any:
    return operator.index(leaf) if varies(leaf) else leaf


def _is_same_leaf(a: Any, b: Any) -> bool:
    return a is b or (not isinstance(a, Tensor) and not isinstance(b, Tensor) and a == b)


def _with_tuples(value: Any) -> Any:
    """A tuple suits a list of any type that its items suit."""
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
