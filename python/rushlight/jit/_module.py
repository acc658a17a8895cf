"""Python's face of compiled functions and modules. Their state lives in the C++ module's slots."""

from __future__ import annotations

import copy
import functools
import io
from collections.abc import Callable, Iterator, MutableMapping
from typing import IO, Any, NoReturn, TypeGuard

from rushlight import _C, Tensor
from rushlight._files import FilePath
from rushlight.nn import Module, ModuleDict, ModuleList, Parameter, Sequential

_CONTAINERS = (Sequential, ModuleList, ModuleDict)


class Graph(str):
    """The text of a graph."""

    def __repr__(self) -> str:
        return str(self)


class ScriptFunction:
    """A compiled function or method. Of several forms, a call runs the first that it fits."""

    def __init__(self, *forms: _C._Function) -> None:
        self._c, self._forms = forms[0], forms
        self._call = _C._Callable(forms)
        self.name = self.__name__ = self._c.name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<ScriptFunction {self.schema}>"

    def __deepcopy__(self, memo: dict[int, Any]) -> ScriptFunction:
        return self

    @property
    def schema(self) -> str:
        """The parameters and the result, with their types."""
        return self._c.signature

    @property
    def code(self) -> str:
        """The graph, written like Python."""
        return self._c.code

    @property
    def graph(self) -> Graph:
        """The graph as it was compiled."""
        return Graph(self._c.graph)

    @property
    def inlined_graph(self) -> Graph:
        """The graph with each call replaced by the function's nodes."""
        return Graph(self._c.after_pass("inline_calls").graph)

    def graph_for(self, /, *args: Any, **kwargs: Any) -> Graph:
        """Calls the function, and gives the graph that ran: simplified and fused."""
        self(*args, **kwargs)
        return Graph(self._c.executed_graph)

    def save(self, f: FilePath | IO[bytes], _extra_files: dict[str, Any] | None = None) -> None:
        """As `jit.save`."""
        from rushlight.jit._files import save

        save(self, f, _extra_files)


class _TensorSlots(MutableMapping[str, Any]):
    """Parameters or buffers, read from their slots each time, as a program may set them."""

    def __init__(self, slots: list[_C._Slot], kind: type[Tensor]) -> None:
        self._slots = {slot.name: slot for slot in slots}
        self._kind = kind
        # A tensor keeps its class and identity while it is held.
        self._objects = dict(self.items())

    def __getitem__(self, name: str) -> Tensor | None:
        return self._slots[name].get_as(self._kind)

    def __setitem__(self, name: str, tensor: Tensor | None) -> None:
        if name not in self._slots:
            _refuse_change(name)
        self._slots[name].set(tensor)
        self._objects[name] = tensor

    def __delitem__(self, name: str) -> None:
        _refuse_change(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)


def _refuse_change(name: str) -> NoReturn:
    raise RuntimeError(f"cannot add, remove or replace '{name}' in a module that is compiled")


class ScriptModule(Module):
    """A compiled module, as `jit.script`, `jit.trace` and `jit.load` give it.

    It trains, moves and saves its state like any other module, but its structure is fixed.
    An instance of a subclass is compiled when its `__init__` ends; `jit.script_method` marks the
    methods to compile.
    """

    _c: _C._Module
    _is_child = False  # Its parent's program calls it, without passing through Python.

    def __new__(cls: Any, *args: Any, **kwargs: Any) -> Any:
        return object.__new__(_unfinished(cls))

    def _registry(self, registry: str) -> Any:
        if registry == "_modules":
            _refuse_change("a submodule")
        return vars(self)[registry]

    def register_forward_hook(self, *args: Any, **kwargs: Any) -> Any:
        self._check_hook()
        return super().register_forward_hook(*args, **kwargs)

    def register_forward_pre_hook(self, *args: Any, **kwargs: Any) -> Any:
        self._check_hook()
        return super().register_forward_pre_hook(*args, **kwargs)

    def _check_hook(self) -> None:
        if self._is_child:
            raise RuntimeError(
                "a compiled module would never run its child's hook; register it before scripting"
            )

    @property
    def training(self) -> bool:
        slot = self._c.slot("training")
        return slot is not None and bool(slot.get())

    @training.setter
    def training(self, mode: bool) -> None:
        if (slot := self._c.slot("training")) is not None:
            slot.set(mode)
        elif mode:
            raise RuntimeError("a frozen module cannot be put in training mode")

    @property
    def original_name(self) -> str:
        """The class that the module was made from."""
        return self._c.type_name

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        # A compiled `forward` stands in the instance's `__dict__`, and hides this.
        advice = "; the children of a traced module have none, so trace this one by itself"
        raise NotImplementedError(
            f"this {self.original_name} has no compiled forward(){advice * self._is_child}"
        )

    def __getattr__(self, name: str) -> Any:
        if (core := vars(self).get("_c")) is not None:
            if name in ("code", "graph", "inlined_graph", "graph_for") and "forward" in vars(self):
                return getattr(self.forward, name)
            if (slot := core.slot(name)) is not None and slot.role in ("attribute", "constant"):
                return slot.get()
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if (slot := self._c.slot(name)) is not None and slot.role in ("attribute", "constant"):
            slot.set(value)
        else:
            super().__setattr__(name, value)

    def save(self, f: FilePath | IO[bytes], _extra_files: dict[str, Any] | None = None) -> None:
        """As `jit.save`."""
        from rushlight.jit._files import save

        save(self, f, _extra_files)

    def save_to_buffer(self, _extra_files: dict[str, Any] | None = None) -> bytes:
        """The bytes that `save` would write."""
        self.save(buffer := io.BytesIO(), _extra_files)
        return buffer.getvalue()

    def extra_repr(self) -> str:
        return f"original_name={self.original_name}"

    def __copy__(self) -> ScriptModule:
        return wrap(self._c)

    def __deepcopy__(self, memo: dict[int, Any]) -> ScriptModule:
        made = wrap(self._c.copy(lambda value: copy.deepcopy(value, memo)))
        pairs = list(zip(self.modules(), made.modules(), strict=True))
        memo.update((id(old), new) for old, new in pairs)
        for old, new in pairs:  # What is in Python alone: a subclass, hooks, ignored methods.
            object.__setattr__(new, "__class__", type(old))
            for name in vars(old).keys() - vars(new).keys():
                vars(new)[name] = copy.deepcopy(vars(old)[name], memo)
        return made

    def __reduce__(self) -> tuple[Any, ...]:
        from rushlight.jit._files import load

        return load, (io.BytesIO(self.save_to_buffer()),)


class _Unfinished(ScriptModule):
    """While its `__init__` runs, a ScriptModule is an ordinary module."""

    training = True
    _registry = Module._registry
    __setattr__ = Module.__setattr__


@functools.lru_cache(256)
def _unfinished(kind: Any) -> Any:
    def initialise(self: Module, /, *args: Any, **kwargs: Any) -> None:
        from rushlight.jit._script_modules import script_in_place

        kind.__init__(self, *args, **kwargs)
        script_in_place(self, kind)

    bases = (_Unfinished,) if kind is ScriptModule else (kind, _Unfinished)
    return type(kind)(kind.__name__, bases, {"__init__": initialise})


def is_compiled(module: object) -> TypeGuard[ScriptModule]:
    """Whether it is a ScriptModule whose `__init__` has ended."""
    return isinstance(module, ScriptModule) and not isinstance(module, _Unfinished)


class _ScriptContainer(ScriptModule):
    """A compiled Sequential, ModuleList or ModuleDict."""

    def _get_name(self) -> str:
        return ScriptModule.__name__

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        is_dict = self.original_name == ModuleDict.__name__
        return iter(self._modules if is_dict else self._modules.values())

    def __getitem__(self, key: int | slice | str) -> Any:
        if isinstance(key, str):
            return self._modules[key]
        found: Any = list(self._modules.values())[key]
        return Sequential(*found) if isinstance(key, slice) else found

    def keys(self) -> Any:
        return self._modules.keys()

    def values(self) -> Any:
        return self._modules.values()

    def items(self) -> Any:
        return self._modules.items()


RecursiveScriptModule = ScriptModule


def wrap(
    core: _C._Module, original: Module | None = None, made: dict[int, ScriptModule] | None = None
) -> ScriptModule:
    """The ScriptModule for a complete core. `original` is the module that it was made from."""
    if is_compiled(original) and original._c is core:
        return original
    made = {} if made is None else made
    if id(core) in made:
        return made[id(core)]
    children = core.children
    is_container = (
        isinstance(original, _CONTAINERS)
        or any(core.type_name == kind.__name__ for kind in _CONTAINERS)
        or (bool(children) and children[0][0] == "0")
    )
    module = made[id(core)] = object.__new__(_ScriptContainer if is_container else ScriptModule)
    slots: dict[str, list[_C._Slot]] = {"parameter": [], "buffer": []}
    transient = set()
    for slot in core.slots:
        if (role := slot.role) == "transient_buffer":
            transient.add(slot.name)
        slots.get(role.removeprefix("transient_"), []).append(slot)
    forms: dict[str, list[_C._Function]] = {}
    for method in core.methods:
        forms.setdefault(method.name, []).append(method)
    originals = {} if original is None else original._modules
    modules = {name: wrap(child, originals.get(name), made) for name, child in children}
    for child in modules.values():
        vars(child)["_is_child"] = True
    members = {**modules, **{name: ScriptFunction(*found) for name, found in forms.items()}}
    # A file's names must not hide what a module needs to work.
    vars(module).update(
        {
            name: member
            for name, member in members.items()
            if name == "forward" or not hasattr(ScriptModule, name)
        },
        _c=core,
        _parameters=_TensorSlots(slots["parameter"], Parameter),
        _buffers=_TensorSlots(slots["buffer"], Tensor),
        _modules=modules,
        _non_persistent_buffers_set=transient,
    )
    return module


def mirror(
    module: Module,
    cores: dict[int, _C._Module],
    type_of_absent: Callable[[Module, str], str | None] = lambda module, name: None,
) -> _C._Module:
    """A core that shares the module's tensors, and has no methods yet.

    `cores` learns the core of each module in the tree, by the module's id. `type_of_absent` may
    give the type of a buffer that is None.
    """
    if id(module) in cores:
        return cores[id(module)]
    is_new = not is_compiled(module)
    core = cores[id(module)] = _C._Module(type(module).__name__) if is_new else module._c
    if is_new:
        core.add_slot("training", "attribute", None, module.training)
        for name, parameter in module._parameters.items():
            core.add_slot(name, "parameter", None, parameter)
        for name, buffer in module._buffers.items():
            is_transient = name in module._non_persistent_buffers_set
            type_text = type_of_absent(module, name) if buffer is None else None
            core.add_slot(name, "transient_buffer" if is_transient else "buffer", type_text, buffer)
    for name, child in module._modules.items():
        if child is not None:
            child_core = mirror(child, cores, type_of_absent)
            if is_new:
                core.add_child(name, child_core)
    return core
