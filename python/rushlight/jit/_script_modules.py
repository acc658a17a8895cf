"""Compiles the methods of a tree of modules, and gives the result its Python face."""

import contextlib
import functools
import inspect
import types
import typing
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

from rushlight import _C, Tensor, jit, nn
from rushlight.jit import _module, _script_attributes, _script_prelude
from rushlight.jit._module import is_compiled
from rushlight.jit._script_callees import Bound, Callee
from rushlight.jit._script_host import Description, Host
from rushlight.jit._script_types import is_layer
from rushlight.nn.modules._hooks import every_module
from rushlight.nn.parameter import is_lazy


def script_in_place(module: nn.Module, kind: type) -> None:
    """Compiles an instance of a subclass of ScriptModule, and makes it one of `kind` itself."""
    scripted = ModuleHost(module, {}).script()
    _keep_python_members(module, scripted, ())
    vars(module).clear()
    vars(module).update(vars(scripted))
    object.__setattr__(module, "__class__", kind)


class ModuleHost(Host):
    """Knows the slots and the compiled methods of one tree of modules."""

    def __init__(self, root: nn.Module, ambient: Mapping[str, Any]) -> None:
        super().__init__(ambient)
        if any(is_lazy(tensor) for tensor in (*root.parameters(), *root.buffers())):
            raise RuntimeError("script: a lazy module must be called once before it is scripted")
        self._root = root
        self._cores: dict[int, _C._Module] = {}
        _module.mirror(root, self._cores, _script_attributes.type_of_absent)
        # Scripted modules in the tree are complete, and so are those below them.
        self._eager = [one for one in root.modules() if not is_compiled(one)]
        self._constants = {
            id(one): _script_attributes.add_attributes(one, self._cores[id(one)])
            for one in self._eager
        }
        self._methods: dict[tuple[int, str], list[_C._Function]] = {}
        self._called: dict[tuple[int, str], nn.Module] = {}
        self._wrappers: dict[int, weakref.ref[nn.Module]] = {}
        self._tensor_slots: dict[int, _C._Slot] = {}

    def script(self) -> Any:
        marked: Any = functools.cache(_marked)
        with self.session():
            self._compile_all(marked)
        return self._wrap(marked)

    def _compile_all(self, marked: Any) -> None:
        if _has_forward(self._root):
            self._compile_method(self._root, "forward")
        for module in self._eager:
            for name in marked(type(module), "export"):
                self._compile_method(module, name)
        # What the program does not need can be called by itself too, if it compiles.
        for module in filter(_has_forward, self._eager):
            self._try_method(module, "forward")
        for (_, name), module in list(self._called.items()):
            self._try_method(module, name)

    def _wrap(self, marked: Any) -> Any:
        with_properties: Any = functools.cache(_with_properties)
        made: dict[int, jit.ScriptModule] = {}
        scripted = _module.wrap(self._cores[id(self._root)], self._root, made)
        for module in self._eager:
            wrapper = made[id(self._cores[id(module)])]
            object.__setattr__(wrapper, "__class__", with_properties(type(wrapper), type(module)))
            if ignored := marked(type(module), "ignore"):
                self._wrappers[id(module)] = weakref.ref(wrapper)
                _keep_python_members(module, wrapper, ignored)
        return scripted

    def _try_method(self, module: nn.Module, name: str) -> list[_C._Function]:
        if (id(module), name) not in self._methods:
            with contextlib.suppress(RuntimeError):
                self._compile_method(module, name)
        return self._methods[id(module), name]

    def _compile_method(self, module: nn.Module, name: str) -> None:
        if self._methods.get((id(module), name)):
            return
        self._methods[id(module), name] = []
        method = getattr(module, name)
        function = inspect.unwrap(getattr(method, "__func__", method))
        callee = self._eager_call(module) if name == "forward" else method
        forms, errors = [], []
        for signature in _overloads(function) or [function]:
            try:
                forms.append(self.compile(name, signature, int(inspect.ismethod(method)), callee))
            except RuntimeError as error:  # The children may not suit every overload.
                errors.append(error)
        if not forms:
            raise errors[0]
        self._methods[id(module), name] = forms
        for form in forms:
            self._cores[id(module)].add_method(form)

    def _eager_call(self, module: nn.Module) -> object:
        """What `module(...)` does."""
        if type(module).__call__ is not nn.Module.__call__:
            return module.__call__
        if not module._may_have_hooks:
            return module.forward
        scopes = every_module, module
        if any(one._backward_hooks or one._backward_pre_hooks for one in scopes):
            raise RuntimeError(f"{type(module).__name__} has backward hooks, which scripts lack")
        before, after = (
            tuple(
                (hook, key in getattr(one, f"{table}_with_kwargs"))
                for one in scopes
                for key, hook in getattr(one, table).items()
            )
            for table in ("_forward_pre_hooks", "_forward_hooks")
        )
        hooked = Bound(_script_prelude.call_with_hooks, module, before, after)
        return hooked if before or after else module.forward

    def callee(self, value: Any) -> Callee:
        if is_compiled(value):
            return self._other(self._eager_call(value))
        if not isinstance(value, nn.Module):
            return super().callee(value)
        is_entry = id(value) in self._cores and _has_forward(value)
        forms = self._try_method(value, "forward") if is_entry else []
        return Callee("compiled", functions=forms, other=self.describe(self._eager_call(value)))

    def attribute(self, owner: object, name: str) -> Description | None:
        if not isinstance(owner, nn.Module):
            return super().attribute(owner, name)
        core = self._core(owner)
        if core and name not in self._constants.get(id(owner), ()) and (slot := core.slot(name)):
            return self._describe_slot(slot)
        if core and is_compiled(owner) and (method := _compiled_method(core, name)):
            return self.describe(method)
        if "parametrizations" in owner._modules and nn.utils.parametrize.is_parametrized(
            owner, name
        ):
            return self.describe(Bound(owner.parametrizations[name], getter=True))
        function = getattr(type(owner), name, None)
        is_own = inspect.isfunction(function) and not function.__module__.startswith("rushlight.")
        if is_own and id(owner) in self._constants and not hasattr(function, jit._MARKER):
            self._called[id(owner), name] = owner
        return super().attribute(owner, name)

    def describe(self, value: Any) -> Description:
        if isinstance(value, nn.Module):
            return "object", value, f"an instance of {type(value).__name__}"
        is_method = isinstance(value, types.MethodType) and id(value.__self__) in self._constants
        if is_method and getattr(value, jit._MARKER, None) == "ignore":
            value = _PythonMethod(value.__func__, value.__self__, self._wrappers)
        return super().describe(value)

    def _core(self, module: object) -> _C._Module | None:
        return module._c if is_compiled(module) else self._cores.get(id(module))

    def _describe_slot(self, slot: _C._Slot) -> Description:
        return self.describe(slot.get() if slot.role == "constant" else slot)

    def slot(self, owner: object, name: str) -> Description | None:
        core = self._core(owner)
        if slot := core and core.slot(name):
            return "slot", slot, ""
        member = getattr(type(owner), name, None)
        setter = member.fset if core and isinstance(member, property) else None
        return self.describe(Bound(setter, owner)) if setter else None

    def has_state(self, owner: object) -> bool:
        return isinstance(owner, nn.Module)

    def describe_tensor(self, tensor: Tensor) -> Description:
        if not self._tensor_slots:
            for module in self._root.modules():
                core = self._core(module)
                for slot in core.slots if core else ():
                    if slot.type == "Tensor":
                        self._tensor_slots.setdefault(id(slot.get()), slot)
        found = self._tensor_slots.get(id(tensor))
        return self.describe(found) if found else super().describe_tensor(tensor)


class _PythonMethod(Callee):
    """An ignored method. Its `self` is the scripted module, which holds the state."""

    def __init__(self, function: Any, module: nn.Module, wrappers: Mapping[int, Any]) -> None:
        super().__init__(
            "native", function.__qualname__, result=Host().native_callee(function).result
        )
        self._function, self._module, self._wrappers = function, module, wrappers

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        scripted = self._wrappers[id(self._module)]()
        return self._function(self._module if scripted is None else scripted, *args, **kwargs)


def _has_forward(module: nn.Module) -> bool:
    function = getattr(module.forward, "__func__", module.forward)
    # In a subclass of ScriptModule, an unmarked method stays in Python.
    marker = getattr(
        function, jit._MARKER, None if isinstance(module, jit.ScriptModule) else "export"
    )
    return function is not nn.Module.forward and marker == "export"


def _keep_python_members(module: nn.Module, scripted: nn.Module, methods: Iterable[str]) -> None:
    """Gives the scripted module its ignored methods, and the attributes that have no slot."""
    for name, value in vars(module).items():
        if not hasattr(scripted, name):
            vars(scripted)[name] = value
    for name in methods:
        vars(scripted)[name] = inspect.getattr_static(module, name).__get__(scripted)


def _own_members(kind: type) -> dict[str, Any]:
    bases = [base for base in kind.__mro__ if not is_layer(base)]
    return {name: member for base in bases[::-1] for name, member in vars(base).items()}


def _marked(kind: type, marker: str) -> list[str]:
    members = _own_members(kind)
    return [name for name in members if getattr(members[name], jit._MARKER, None) == marker]


def _with_properties(scripted: type, original: type) -> type:
    """The class of scripted module with the user's properties, which run in Python on its state."""
    properties = {
        name: member
        for name, member in _own_members(original).items()
        if isinstance(member, property) and not hasattr(scripted, name)
    }
    return type(scripted.__name__, (scripted,), properties) if properties else scripted


def _overloads(function: Any) -> list[Any]:
    if not isinstance(function, types.FunctionType):
        return []
    return list(typing.get_overloads(function))


def _compiled_method(core: _C._Module, name: str) -> Callee | None:
    forms = [method for method in core.methods if method.name == name]
    return Callee("compiled", functions=forms) if forms else None
