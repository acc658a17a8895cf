"""Answers the compiler's questions about an archive's objects, and compiles their methods."""

from __future__ import annotations

import types
from typing import Any

from rushlight import _C, Tensor
from rushlight.jit import _script_prelude, _script_source
from rushlight.jit._script_callees import Bound, Callee, Callees, intrinsic
from rushlight.jit._script_host import Description, Host
from rushlight.jit._script_types import Written
from rushlight.jit._torchscript import _prelude
from rushlight.jit._torchscript._code import Class, Code, EnumMember, Function
from rushlight.jit._torchscript._objects import Instance
from rushlight.jit._torchscript._rewrite import Cost, Lacking
from rushlight.serialization._unpickler import CheckpointError

# A call is compiled by expanding it, so a little code can stand for a great deal.
_FREE_NODES = 1 << 19
_NODES_PER_BODY = 30
_NODES_PER_BYTE = 100  # Of the pickle, as the modules of one class share their code.


class ArchiveHost(Host):
    def __init__(self, code: Code, root: object, pickle_bytes: int) -> None:
        super().__init__()
        if not isinstance(root, Instance) or root.kind.base != "Module":
            raise ValueError("it holds no module")
        self._code, self._root = code, root
        self._instances: list[Instance] = []
        root.build(self._instances)
        self._budget = _FREE_NODES + _NODES_PER_BYTE * pickle_bytes
        self._methods: dict[tuple[Instance, str], _C._Function | RuntimeError] = {}
        self._constants: dict[int, _C._Slot] = {}
        self._lacking: set[str] = set()

    def compile_all(self) -> _C._Module:
        """Raises unless the root's `forward` compiles. Other methods that do not are left out."""
        for instance in self._instances:
            for name in instance.kind.methods:
                if name.startswith("forward") or (instance is self._root and name[0] != "_"):
                    self._compile(instance, name)
        failure = self._methods.get((self._root, "forward"))
        if isinstance(failure, RuntimeError):
            raise CheckpointError(str(failure))
        return self._root.core

    def problems(self) -> list[str]:
        """What the loaded module cannot do."""
        found = [
            f"the method '{name}' is left out: {method}"
            for (instance, name), method in self._methods.items()
            if instance is self._root and isinstance(method, RuntimeError)
        ]
        if lacking := ", ".join(sorted(self._lacking)):
            found.append(f"the branches that need these will raise if they are taken: {lacking}")
        return found

    def _compile(self, instance: Instance, name: str) -> None:
        kind, method = instance.kind, instance.kind.methods[name]
        before, after = (
            tuple((kind.methods[hook], False) for hook in kind.values.get(table, ()))
            for table in ("__forward_pre_hooks__", "__forward_hooks__")
        )
        if any(method is hook for hook, _ in before + after):
            return
        try:
            self._methods[instance, name] = function = self.compile(
                name, method.source, 1, Bound(method, instance)
            )
            if name == "forward" and (before or after):  # The archive's own calls spell them out.
                hooked = Bound(_script_prelude.call_with_hooks, instance, before, after)
                function = self.compile(name, method.source, 1, hooked)
        except RuntimeError as error:
            if self._budget < 0:
                raise CheckpointError("its code expands to far more than it holds") from None
            self._methods[instance, name] = error
            return
        # PyTorch names the forms of an overloaded method "forward__0" and so on.
        instance.core.add_method(function)
        if name.startswith("forward__"):
            instance.core.add_method(function.renamed("forward"))

    def describe(self, value: Any) -> Description:
        if isinstance(value, Instance):
            return "object", value, value.kind.name
        return super().describe(value)

    def describe_tensor(self, tensor: Tensor) -> Description:
        """Code may write to a constant, so each has a slot."""
        if id(tensor) not in self._constants:
            name = f"_constant_{len(self._constants)}"
            self._constants[id(tensor)] = self._root.core.add_slot(name, "attribute", None, tensor)
        return self.describe(self._constants[id(tensor)])

    def callee(self, value: Any) -> Callee:
        if isinstance(value, Function):
            return self._other(value.source)
        if isinstance(value, Class) and value.record_type:
            return self._other(Bound(intrinsic.record, Written(value.record_type)))
        if isinstance(value, Lacking):
            if not value.is_conditional:
                raise RuntimeError(f"rushlight lacks {value.name}")
            self._lacking.add(value.name)
            return Callee("unused", f"rushlight lacks {value.name}")
        if isinstance(value, types.FunctionType) and value.__module__ == _prelude.__name__:
            return Callee("prelude", syntax=_script_source.parse(value).syntax)
        callee = super().callee(value)
        if callee.kind in ("native", "pure"):
            raise RuntimeError("the code of an archive cannot call Python")
        return callee

    def special(self, class_name: str, name: str) -> None:
        """PyTorch spells out the calls of such methods."""

    def member(self, class_name: str, name: str) -> Description | None:
        kind = self._code.plain_classes.get(class_name)
        if kind is None:
            return None if name.startswith("__") else super().member(class_name, name)
        if name in kind.annotations:
            place = list(kind.annotations).index(name)
            return self.describe(Bound(_prelude.attribute, place, getter=True))
        return self.describe(Bound(kind.methods[name])) if name in kind.methods else None

    def attribute(self, owner: object, name: str) -> Description | None:
        if isinstance(owner, Cost):
            self._budget -= _NODES_PER_BODY + owner.nodes
            if self._budget < 0:
                raise RuntimeError("the budget is spent")
            return self.describe(None)
        if isinstance(owner, Instance):
            return self._attribute_of(owner, name)
        if isinstance(owner, EnumMember):
            return self.describe(getattr(owner, name)) if name in ("name", "value") else None
        # Only the library's own code can name these.
        is_namespace = isinstance(owner, types.ModuleType | Callees | super)
        return super().attribute(owner, name) if is_namespace else None

    def _attribute_of(self, instance: Instance, name: str) -> Description | None:
        instance.build(self._instances)  # It may be an item of a list, or a constant.
        if slot := instance.core.slot(name):
            return self.describe(slot)
        if name in instance.attributes:
            return self.describe(instance.attributes[name])
        if isinstance(compiled := self._methods.get((instance, name)), _C._Function):
            return self.describe(Callee("compiled", functions=[compiled]))
        method = instance.kind.methods.get(name)
        return self.describe(Bound(method, instance)) if method else None

    def contents(self, container: Any) -> Description:
        return super().contents(
            container.modules() if isinstance(container, Instance) else container
        )

    def apply(self, name: str, *arguments: object) -> Description:
        if name == "getitem" and isinstance(arguments[0], Instance):
            arguments = arguments[0].modules(), arguments[1]
        return super().apply(name, *arguments)

    def slot(self, owner: object, name: str) -> Description | None:
        slot = owner.core.slot(name) if isinstance(owner, Instance) else None
        return self.describe(slot) if slot else None
