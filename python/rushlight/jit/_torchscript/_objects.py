"""The objects in an archive's pickles, and the modules that they become."""

from __future__ import annotations

from typing import Any

from rushlight import _C, Tensor, nn
from rushlight.jit._torchscript._code import Class, Code
from rushlight.serialization._unpickler import CheckpointError, Unpickler

_MAX_DEPTH = 100
_MAX_MODULES = 1_000_000  # With a shared one counted wherever it is used.
_TENSOR_PARTS = ("collections.OrderedDict", "torch._utils._rebuild_tensor_v2", "torch.device")


def _first(value: Any, *type_tag: object) -> Any:
    return value


_TAGGERS = dict.fromkeys(
    "build_boollist build_doublelist build_intlist build_tensorlist restore_type_tag".split(),
    _first,
)


class Instance:
    """An object of one of the archive's classes."""

    def __init__(self, kind: Class) -> None:
        self.kind = kind
        self.attributes: dict[str, Any] = {}  # Until there is a core; then those without a slot.
        self.core = _C._Module(kind.name)
        self._size: int | None = None  # Of its tree. It is 0 while that is being built.

    def build(self, found: list[Instance], depth: int = 0) -> int:
        """Fills the core, and those below it. `found` gets each new instance, children first."""
        if self._size == 0 or depth > _MAX_DEPTH:
            raise CheckpointError("its modules are nested too deeply, or hold themselves")
        if self._size is not None:
            return self._size
        self._size, size = 0, 1
        for name, value in list(self.attributes.items()):
            if isinstance(value, Instance):
                size += value.build(found, depth + 1)
                self.core.add_child(name, value.core)
            elif name != "_is_full_backward_hook" and (text := self.kind.type_of(name)):
                self._add_slot(name, text, self.attributes.pop(name))
        if size > _MAX_MODULES:
            raise CheckpointError(f"it describes more than {_MAX_MODULES} modules")
        self._size = size
        found.append(self)
        return size

    def modules(self) -> dict[str, Instance] | tuple[Instance, ...]:
        """Those of a ModuleDict by name, and of any other container by position."""
        found = {name: one for name, one in self.attributes.items() if isinstance(one, Instance)}
        return found if self.kind.name == "ModuleDict" else tuple(found.values())

    def _add_slot(self, name: str, type_text: str, value: Any) -> None:
        role = "attribute"
        if value is None or isinstance(value, Tensor):
            if name in self.kind.values.get("__parameters__", ()):
                role = "parameter"
            elif name in self.kind.values.get("__buffers__", ()):
                role = "buffer"
        if role == "parameter" and value is not None:
            value.__class__ = nn.Parameter  # An RNN also keeps this very object in a list.
        self.core.add_slot(name, role, type_text, value)


class _Cells(tuple[list[Any], ...]):
    """See Note [Objects are tuples of cells]."""

    kind: Class

    @classmethod
    def of(cls, kind: Class) -> _Cells:
        cells = cls([] for _ in kind.annotations)
        cells.kind = kind
        return cells


class ObjectUnpickler(Unpickler):
    """Allows tensors, plain data, and the archive's own classes, of which nothing is run."""

    def __init__(self, code: Code) -> None:
        super().__init__()
        self._code = code

    def _find(self, saved_module: str, name: str) -> Any:
        full_name = f"{saved_module}.{name}"
        if full_name.startswith("__torch__.torch.classes."):
            raise CheckpointError(f"it holds an object of PyTorch's C++ class {full_name[:200]}")
        if full_name.startswith("__torch__."):
            return self._code.find(full_name)
        if saved_module == "torch.jit._pickle" and name in _TAGGERS:
            return _TAGGERS[name]
        if full_name in _TENSOR_PARTS or (saved_module == "torch" and name.endswith("Storage")):
            return super()._find(saved_module, name)
        raise CheckpointError(f"{full_name[:200]} is not allowed in a TorchScript archive")

    def _call(self, function: Any, arguments: Any) -> Any:
        if function is _first:
            return _first(*arguments)
        if not isinstance(function, Class):
            return super()._call(function, arguments)
        for member in function.members.values():
            if type(arguments) in (int, float, str) and member.value == arguments:
                return member
        raise CheckpointError(f"it calls {function.name}, which is not allowed")

    def _create(self, kind: Any, arguments: tuple[Any, ...], keywords: Any = None) -> Any:
        if not isinstance(kind, Class):
            raise CheckpointError("it creates an object of a class that is not its own")
        self._spend(8 * len(kind.annotations))
        return _Cells.of(kind) if kind.base is None and kind.record_type else Instance(kind)

    def _set_state(self, target: Any, state: Any) -> None:
        if isinstance(target, Instance | _Cells) and "__setstate__" in target.kind.methods:
            raise CheckpointError(
                f"{target.kind.name} is restored by its own __setstate__, as quantized and MKL-DNN "
                "layers are, and loading runs no code from a file"
            )
        if not isinstance(target, Instance | _Cells) or type(state) is not dict:
            raise ValueError("a state is not the attributes of an object")
        self._weighed(state)
        if isinstance(target, Instance):
            target.attributes = dict(state)
            return
        for cell, name in zip(target, target.kind.annotations, strict=True):
            cell[:] = [state[name]]

    def load(self, *args: Any) -> Any:
        return self._weighed(super().load(*args))

    def _weighed(self, value: Any, depth: int = 0) -> Any:
        """A dict's values count too, as a slot gets a copy of all of it."""
        if isinstance(value, dict):
            super()._weighed(list(value.values()), depth)
        return super()._weighed(value, depth)
