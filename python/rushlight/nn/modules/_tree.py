"""The part of `Module` that registers parameters, buffers and children, and walks over them."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, cast

from rushlight import Tensor
from rushlight.nn.modules._members import Members
from rushlight.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

_REGISTRIES = ("_parameters", "_buffers", "_modules")


class ModuleTree:
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Module | None]
    _non_persistent_buffers_set: set[str]

    def _create_registries(self) -> None:
        for registry in _REGISTRIES:
            self._set_registry(registry, Members())
        vars(self)["_non_persistent_buffers_set"] = set()

    def _set_registry(self, registry: str, members: Any) -> None:
        if isinstance(old := vars(self).get(registry), Members):
            old.detach(self)
        vars(self)[registry] = members
        self._registry(registry)

    def _registry(self, registry: str) -> Members[Any]:
        """The registry, tied to this module even if it came with another module's `__dict__`."""
        members = vars(self)[registry]
        if not isinstance(members, Members):
            members = vars(self)[registry] = Members(members)
        members.attach(self)
        return members

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None reserves the name without adding to the state dict."""
        self._check_member("_parameters", name, param, Parameter)
        if param is not None and not param.is_leaf:
            raise ValueError(f"parameter '{name}' has a history; it must be a leaf tensor")
        self._registry("_parameters")[name] = param

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds state that is not trained. The state dict holds it if it is `persistent`."""
        self._check_member("_buffers", name, tensor, Tensor)
        self._registry("_buffers")[name] = tensor
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Adds a child."""
        self._check_member("_modules", name, module, ModuleTree)
        self._registry("_modules")[name] = module

    def register_module(self, name: str, module: Module | None) -> None:
        """Another name for `add_module`."""
        self.add_module(name, module)

    def _check_member(self, registry: str, name: str, value: object, kind: type) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, not {type(name).__name__}")
        if not name or "." in name:
            raise KeyError(f"a member's name cannot be empty or contain '.', but got {name!r}")
        self._check_assignment(name, value, kind)
        if name not in vars(self)[registry] and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")

    def _check_assignment(self, name: str, value: object, kind: type) -> None:
        if "_modules" not in vars(self):
            raise AttributeError(f"cannot assign '{name}' before Module.__init__() is called")
        if value is not None and not isinstance(value, kind):
            wanted = "Module" if kind is ModuleTree else kind.__name__
            raise TypeError(f"'{name}' must be a {wanted} or None, not {type(value).__name__}")

    def __getattr__(self, name: str) -> Any:
        # Members are mirrored in `__dict__`, so this finds one only when it is called by name, as
        # in a subclass's `super().__getattr__(name)`, or when a property of that name fails.
        for registry in _REGISTRIES:
            if name in (members := vars(self).get(registry, ())):
                return members[name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        if isinstance(value, Parameter) or name in attributes.get("_parameters", ()):
            self._release(name, value, Parameter, keep="_parameters")
            self.register_parameter(name, value)
        elif isinstance(value, ModuleTree) or name in attributes.get("_modules", ()):
            self._release(name, value, ModuleTree, keep="_modules")
            self._registry("_modules")[name] = value
        elif isinstance(value, Buffer):
            self._release(name, value, Tensor, keep="_buffers")
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        elif name in _REGISTRIES:
            self._set_registry(name, value)
        else:
            super().__setattr__(name, value)

    def _release(self, name: str, value: object, kind: type, keep: str) -> None:
        """Checks `value`, then frees `name` from any use outside the registry `keep`."""
        self._check_assignment(name, value, kind)
        attributes = vars(self)
        used = name in attributes or name in self._parameters or name in self._buffers
        if (used or name in self._modules) and name not in attributes[keep]:
            ModuleTree.__delattr__(self, name)

    def __delattr__(self, name: str) -> None:
        for registry in _REGISTRIES:
            if name in vars(self).get(registry, ()):
                del self._registry(registry)[name]
                self._non_persistent_buffers_set.discard(name)
                return
        super().__delattr__(name)

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name[0].isdigit()]

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self).copy()
        for registry in _REGISTRIES:
            for name in state[registry]:
                state.pop(name, None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"_non_persistent_buffers_set": set(), **state})
        for registry in _REGISTRIES:
            self._registry(registry)

    def get_submodule(self, target: str) -> Module:
        """The descendant with the dotted path `target`; "" is the module itself."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, ModuleTree):
                raise AttributeError(f"'{name}' in '{target}' is not a Module")
        return cast("Module", module)

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Replaces the descendant at `target`. Unless `strict`, the last name may be new."""
        if not target or not isinstance(module, ModuleTree):
            raise ValueError("set_submodule: needs a path that is not empty, and a Module")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with the dotted path `target`."""
        path, _, name = target.rpartition(".")
        parameter = getattr(self.get_submodule(path), name)
        if not isinstance(parameter, Parameter):
            raise AttributeError(f"'{target}' is not a Parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor | None:
        """The buffer with the dotted path `target`."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"'{target}' is not a buffer")
        return buffers[name]

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Each direct child once, with its name."""
        seen = set()
        for name, child in self._modules.items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def named_modules(
        self: Any, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """The module and its descendants, parents first, except those in `memo`."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                path = f"{prefix}.{name}" if prefix else name
                yield from child.named_modules(memo, path, remove_duplicate)

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted paths."""
        return self._named_tensors("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted paths."""
        return self._named_tensors("_buffers", prefix, recurse, remove_duplicate)

    def _named_tensors(
        self, registry: str, prefix: str, recurse: bool, unique: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(None, prefix, unique) if recurse else [(prefix, self)]
        for path, module in owners:
            for name, tensor in module.__dict__[registry].items():
                if tensor is not None and not (unique and tensor in seen):
                    seen.add(tensor)
                    yield f"{path}.{name}" if path else name, tensor

    def children(self) -> Iterator[Module]:
        """Each direct child once."""
        return (child for _, child in self.named_children())

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """The module and its descendants, parents first."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))
