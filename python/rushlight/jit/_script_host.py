"""Answers the compiler's questions about Python's objects.

src/rushlight/script/host.h lists the questions. An answer is None, or what `describe` gives.
"""

import ast
import builtins
import contextlib
import enum
import functools
import inspect
import numbers
import operator
import types
import typing
from collections.abc import Hashable, Iterable, Iterator, Mapping, MappingView
from typing import Any

import rushlight
from rushlight import _C, Tensor, autograd, jit
from rushlight.autograd.grad_mode import _GradMode
from rushlight.jit import _classes, _script_classes, _script_prelude, _script_source, _script_types
from rushlight.jit._script_callees import Bound, Callee, intrinsic
from rushlight.jit._script_source import ANNOTATION, DEFAULT, Source
from rushlight.jit._script_standard import FUNCTIONS, MEMBERS

Description = tuple[str, Any, str]  # The kind of term, its value or items, and a text.

MISSING = object()
_CONSTANTS = {bool, int, float, str, types.NoneType, _C.dtype, _C.device, _C.memory_format}
_OPERATORS = (type(_C.add), type(vars(Tensor)["add"]))
_NAMED = {types.FunctionType, types.ModuleType, *_OPERATORS}
_OWN = (Callee, Source, _script_types.Written)
_DESCRIPTORS = (types.GetSetDescriptorType, types.MemberDescriptorType)


class Host:
    """For one call of `jit.script`. `ambient` has more names for annotations that are strings."""

    def __init__(self, ambient: Mapping[str, Any] | None = None) -> None:
        self._ambient = ambient or {}
        self._compiler: _C._Compiler | None = None
        self._example_types: dict[tuple[object, str], str] = {}

    def learn_from(self, function: Any, examples: Iterable[tuple[Any, ...]]) -> None:
        """Takes the types of a function's unannotated parameters from examples of its arguments."""
        plain = inspect.unwrap(getattr(function, "__func__", function))
        for example in examples:
            for name, value in inspect.signature(function).bind(*example).arguments.items():
                seen = self._example_types.get((plain, name), "Never")
                self._example_types[plain, name] = f"{seen} | {_script_types.type_of(value)}"

    def example_type(self, function: object, name: str) -> Description | None:
        return self._answer(self._example_types.get((function, name), MISSING))

    def compile(self, name: str, signature: object, bound: int, callee: object) -> _C._Function:
        """A function that calls `callee`, with the parameters of `signature` less `bound` many."""
        with self.session() as compiler:
            return compiler.compile(name, self.describe(signature), bound, self.describe(callee))

    @contextlib.contextmanager
    def session(self) -> Iterator[_C._Compiler]:
        """The functions that are compiled in it share the compiler's memory of the answers."""
        outer, self._compiler = self._compiler, self._compiler or _C._Compiler(self)
        try:
            yield self._compiler
        finally:  # What it keeps is hidden from the cycle collector.
            self._compiler = outer

    def describe(self, value: Any) -> Description:
        """The value in the form from which the binding makes a term."""
        if type(value) in _CONSTANTS:
            return "constant", value, ""
        if type(value) in _NAMED:
            return "object", value, f"'{value.__name__}'"
        if isinstance(value, _OWN):
            return "object", value, _name_of(value)
        if isinstance(value, _C._Slot):
            return "slot", value, ""
        if isinstance(value, Tensor):
            return self.describe_tensor(value)
        if isinstance(value, Bound):
            return self._items("getter" if value.getter else "method", value.items)
        if isinstance(value, types.MethodType):
            return self._items("method", (value.__func__, value.__self__))
        if isinstance(value, functools.partial):
            parts = _script_prelude.partial, value.func, value.args, value.keywords
            return self._items("method", parts)
        if isinstance(value, enum.Enum):
            text = _script_classes.enum_text(type(value))
            items = _classes.items_of(value, _classes.remember(type(value)), ())
            return (
                (*self._items("tuple", items)[:2], text) if text else ("object", value, str(value))
            )
        if _script_types.is_record(type(value)):
            return *self._items("tuple", value)[:2], self._record_text(type(value))
        if isinstance(value, tuple | set | frozenset | MappingView):
            return self._items("tuple", value)
        if isinstance(value, list):
            return self._items("list", value)
        if isinstance(value, dict):
            return self._items("dict", [part for entry in value.items() for part in entry])
        if isinstance(value, range | slice):
            return self._items(type(value).__name__, (value.start, value.stop, value.step))
        if isinstance(value, _GradMode):
            return self._items("context", [value.mode])
        if isinstance(value, numbers.Real):  # Such as NumPy's.
            return (
                "constant",
                int(value) if isinstance(value, numbers.Integral) else float(value),
                "",
            )
        if value is ...:
            return "ellipsis", (), ""
        return "object", value, _name_of(value)

    def describe_tensor(self, tensor: Tensor) -> Description:
        raise RuntimeError(
            "a script cannot use a tensor from outside of it; "
            "pass it as an argument, or make it a module's buffer"
        )

    def _items(self, kind: str, values: Any) -> Description:
        return kind, [self.describe(value) for value in values], ""

    def _answer(self, value: object) -> Description | None:
        return None if value is MISSING else self.describe(value)

    def callee(self, value: Any) -> Callee:
        if isinstance(value, Callee):
            return value
        if isinstance(value, Source):
            return Callee("user" if value.checked else "library", syntax=value.syntax)
        if isinstance(value, Hashable) and (substitute := FUNCTIONS.get(value)):
            return substitute if isinstance(substitute, Callee) else self._other(substitute)
        if isinstance(value, _OPERATORS):
            return Callee("operator", value.__name__)
        if isinstance(value, types.FunctionType):
            return self._function_callee(value)
        if isinstance(value, jit.ScriptFunction):
            return Callee("compiled", functions=value._forms)
        if isinstance(value, _C._Function):
            return Callee("compiled", functions=[value])
        if isinstance(value, types.BuiltinFunctionType) and value.__module__ == "math":
            return Callee("builtin", f"math.{value.__name__}")
        if isinstance(value, types.MethodDescriptorType):
            return self._other(self._member(value.__objclass__, value.__name__))
        if isinstance(value, type):
            return self._class_callee(value)
        if isinstance(
            method := inspect.getattr_static(type(value), "__call__", None), types.FunctionType
        ):
            return self._other(Bound(method, value))
        raise RuntimeError(f"a script cannot call {_name_of(value)}")

    def _other(self, callee: object) -> Callee:
        return Callee("other", other=self.describe(callee))

    def _function_callee(self, function: types.FunctionType) -> Callee:
        marker = vars(function).get(jit._MARKER)
        if marker == "unused":
            message = f"'{function.__qualname__}' is marked as unused, so a script cannot call it"
            return Callee("unused", message)
        if marker == "ignore":
            return self.native_callee(function)
        if "_tuple_new" in function.__globals__:
            return self._other(_record_constructor(function))
        if function is vars(autograd.Function)["apply"].__func__:
            raise RuntimeError("a script cannot call an autograd.Function, unless it is ignored")
        if function.__code__.co_flags & (inspect.CO_GENERATOR | inspect.CO_COROUTINE):
            raise RuntimeError(f"the generator '{function.__qualname__}' cannot be scripted")
        home = function.__globals__.get("__name__", "")
        is_unchecked = home.startswith("rushlight.") or typing.get_overloads(function)
        kind = "library" if is_unchecked else "user"
        if home == _script_prelude.__name__:
            kind = "prelude"
        return Callee(kind, syntax=_script_source.parse(function).syntax)

    def native_callee(self, function: Any) -> Callee:
        declared = self._annotation(function, "return")
        result = None if declared is MISSING else _script_types.type_text(declared) or "Any"
        return Callee("native", function.__qualname__, result=result or "Never")

    def _class_callee(self, kind: type) -> Callee:
        if issubclass(kind, BaseException):
            bases = [base for base in kind.__mro__[:-1] if issubclass(base, BaseException)]
            return Callee("exception", " ".join(map(_classes.remember, bases)))
        if _script_types.is_record(kind):
            return self._other(Bound(kind.__new__, kind))
        if issubclass(kind, enum.Enum):
            is_usual = _script_classes.enum_text(kind) and "_missing_" not in vars(kind)
            return (
                self._other(Bound(_script_prelude.member_with, kind))
                if is_usual
                else Callee("pure")
            )
        if kind is rushlight.autocast:
            return self._other(_script_prelude.autocast)
        if issubclass(kind, rushlight.autocast) and kind.__module__.startswith("rushlight."):
            return self._other(Bound(_script_prelude.autocast_on, kind.device))
        if (kind.__module__, kind.__name__) == ("rushlight.profiler", "record_function"):
            return self._other(_script_prelude.record_function)
        if _script_classes.is_plain(kind):
            return Callee("compiled", functions=[_script_classes.constructor(kind)])
        raise RuntimeError(f"a script cannot make an instance of {_name_of(kind)}")

    def variable(self, function: Source | types.FunctionType, name: str) -> Description | None:
        if isinstance(function, Source):
            if function.origin is None or name in function.namespace:
                return self._answer(function.namespace.get(name, MISSING))
            function = function.origin
        if name[0] == DEFAULT:
            return self.describe(_script_source.default_of(function, name[1:]))
        if name[0] == ANNOTATION:
            return "object", self._annotation(function, name[1:]), "an annotation"
        if name in function.__code__.co_freevars:
            return self._answer(_script_source.free_variables(function).get(name, MISSING))
        if name in function.__code__.co_varnames + function.__code__.co_cellvars:
            return None
        return self._answer(function.__globals__.get(name, vars(builtins).get(name, MISSING)))

    def _annotation(self, function: types.FunctionType, name: str) -> object:
        annotation = function.__annotations__.get(name, MISSING)
        if annotation is MISSING:
            annotation = _script_source.commented(function).get(name, MISSING)
        if annotation is MISSING:
            return MISSING
        names = _script_source.free_variables(function), function.__globals__, self._ambient
        return _script_types.resolve(annotation, *names)

    def attribute(self, owner: object, name: str) -> Description | None:
        if isinstance(owner, super):
            instance, order = owner.__self__, owner.__self_class__.__mro__  # type: ignore[attr-defined]
            order = order[order.index(owner.__thisclass__) + 1 :]  # type: ignore[attr-defined]
        else:
            instance, order = owner, type(owner).__mro__
        member = next((vars(base)[name] for base in order if name in vars(base)), None)
        if isinstance(member, property) and self.has_state(instance):
            return self.describe(Bound(member.fget, instance, getter=True))
        return self._answer(getattr(owner, name, MISSING))

    def has_state(self, owner: object) -> bool:
        """Whether the object's properties may change while the program runs."""
        return False

    def slot(self, owner: object, name: str) -> Description | None:
        found = getattr(owner, name, None)
        return self.describe(found) if isinstance(found, _C._Slot) else None

    def class_of(self, name: str) -> Description:
        return self.describe(_script_types.CLASSES.get(name) or _classes.find(name) or tuple)

    def member(self, class_name: str, name: str) -> Description | None:
        return self._answer(self._member(self.class_of(class_name)[1], name))

    def _member(self, kind: type, name: str) -> object:
        if (kind, name) in MEMBERS:
            return MEMBERS[kind, name]
        if reader := _script_classes.reader(kind, name):
            return reader
        member = inspect.getattr_static(kind, name, MISSING)
        if isinstance(member, staticmethod | classmethod):
            return Bound(_script_prelude.unbound, getattr(kind, name), getter=True)
        if isinstance(member, property):
            is_compilable = isinstance(member.fget, (types.FunctionType, *_OPERATORS))
            return Bound(member.fget if is_compilable else Callee("builtin", name), getter=True)
        if isinstance(member, types.MethodDescriptorType):
            return Bound(Callee("builtin", name))
        if isinstance(member, _DESCRIPTORS):
            return Bound(Callee("builtin", name), getter=True)
        return Bound(member) if callable(member) else member

    def special(self, class_name: str, name: str) -> Description | None:
        return self._answer(_script_classes.special(self.class_of(class_name)[1], name) or MISSING)

    def setter(self, class_name: str, name: str) -> Description | None:
        return self._answer(_script_classes.writer(self.class_of(class_name)[1], name) or MISSING)

    def context(self, value: object) -> Description | None:
        if not isinstance(value, rushlight.autocast):
            return None
        return self._items("context", (value.device, value.fast_dtype if value._enabled else None))

    def type_text(self, annotation: object) -> Description | None:
        return self._answer(_script_types.type_text(annotation) or MISSING)

    def record_text(self, kind: type) -> Description:
        return self.describe(self._record_text(kind))

    def _record_text(self, kind: object) -> str:
        if isinstance(kind, _script_types.Written):
            return kind.text
        return _script_types.record_text(kind, "Any")

    def contents(self, container: Any) -> Description:
        if hasattr(container, "keys"):
            return self.describe(dict(container.items()))
        if isinstance(container, Iterator):
            raise RuntimeError(f"a script cannot use up {_name_of(container)}")
        return self.describe(tuple(container))

    def prelude(self, name: str) -> Description:
        return self.describe(getattr(_script_prelude, name))

    def call(self, function: Any, args: Any, kwargs: Any) -> Description:
        result = function(*args, **kwargs)
        return self.describe(tuple(result) if isinstance(result, Iterator) else result)

    def is_subclass(self, class_name: str, classes: Any) -> Description:
        if class_name == "Tensor" and _script_types.names_kind_of_tensor(classes):
            raise RuntimeError(f"a script cannot tell {classes} from other tensors")
        return self.describe(issubclass(self.class_of(class_name)[1], classes))

    def apply(self, name: str, *arguments: object) -> Description:
        return self.describe((getattr(operator, name, None) or vars(builtins)[name])(*arguments))


def _name_of(value: object) -> str:
    name = getattr(value, "__name__", None) if callable(value) else None
    return f"'{name}'" if isinstance(name, str) else f"an instance of {type(value).__name__}"


@functools.lru_cache(256)
def _record_constructor(new: types.FunctionType) -> Source:
    """The `__new__` of a named tuple has no source."""
    names = new.__code__.co_varnames[: new.__code__.co_argcount]
    given = new.__defaults__ or ()
    defaults = dict(zip(names[len(names) - len(given) :], given, strict=True))
    header = ", ".join(f"{name}={name}" if name in defaults else name for name in names)
    tree: Any = ast.parse(f"def __new__({header}): return _record({', '.join(names)})")
    return Source(tree.body[0], defaults | {"_record": intrinsic.record}, "<named tuple>")
