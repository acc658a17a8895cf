"""The part of `Module` that writes and reads state dicts."""

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

import rushlight
from rushlight import Tensor
from rushlight.nn.modules._hooks import HookTable
from rushlight.nn.modules._tree import ModuleTree
from rushlight.nn.parameter import Parameter
from rushlight.utils.hooks import Hook, RemovableHandle, add_hook

_EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """The keys on which a module and a state dict disagree."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not (self.missing_keys or self.unexpected_keys):
            return "<All keys matched successfully>"
        return (
            f"IncompatibleKeys(missing_keys={self.missing_keys}, "
            f"unexpected_keys={self.unexpected_keys})"
        )


def _by_child(state: dict[str, Any], prefix: str) -> dict[str, dict[str, Any]]:
    """The entries under `prefix`, by the child that their key names next."""
    parts: dict[str, dict[str, Any]] = {}
    for key, value in state.items():
        name, dot, _ = key[len(prefix) :].partition(".")
        if dot and key.startswith(prefix):
            parts.setdefault(name, {})[key] = value
    return parts


class ModuleState(ModuleTree):
    # Saved in the state dict's `_metadata`. A subclass raises it when its keys change, and
    # converts older state in `_load_from_state_dict`.
    _version = 1

    _state_dict_pre_hooks = HookTable()
    _state_dict_hooks = HookTable()
    _load_state_dict_pre_hooks = HookTable()
    _load_state_dict_pre_hooks_with_module = HookTable()
    _load_state_dict_post_hooks = HookTable()

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, prefix, keep_vars)` before the module's state is collected."""
        return add_hook(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, state_dict, prefix, local_metadata)`, which may edit the dict."""
        return add_hook(self._state_dict_hooks, hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook` with the module and the arguments of `_load_from_state_dict`."""
        return self._register_load_state_dict_pre_hook(hook, with_module=True)

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        options = [(self._load_state_dict_pre_hooks_with_module, with_module)]
        return add_hook(self._load_state_dict_pre_hooks, hook, options=options)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, incompatible_keys)`, which may edit the lists, after loading."""
        return add_hook(self._load_state_dict_post_hooks, hook)

    def get_extra_state(self) -> Any:
        """Override this and `set_extra_state` to keep an object in the state dict."""
        raise NotImplementedError(f"{type(self).__name__} has no extra state")

    def set_extra_state(self, state: Any) -> None:
        """Receives what `get_extra_state` returned."""
        raise NotImplementedError(f"{type(self).__name__} has no extra state")

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """The parameters and persistent buffers by dotted path, detached unless `keep_vars`."""
        if destination is None:
            destination = OrderedDict()
            destination._metadata = OrderedDict()
        metadata = {"version": self._version}
        if hasattr(destination, "_metadata"):
            destination._metadata[prefix[:-1]] = metadata

        if "_state_dict_pre_hooks" in self.__dict__:
            for hook in list(self._state_dict_pre_hooks.values()):
                hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(
                    destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars
                )
        if "_state_dict_hooks" in self.__dict__:
            for hook in list(self._state_dict_hooks.values()):
                if (replacement := hook(self, destination, prefix, metadata)) is not None:
                    destination = replacement
        return destination  # type: ignore[no-any-return]

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        """Adds the module's own state, without its children's."""
        for name, tensor in self._parameters.items():
            if tensor is not None:
                destination[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, buffer in self._buffers.items():
            if buffer is not None and name not in self._non_persistent_buffers_set:
                destination[prefix + name] = buffer if keep_vars else buffer.detach()
        if type(self).get_extra_state is not ModuleState.get_extra_state:
            destination[prefix + _EXTRA_STATE] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> IncompatibleKeys:
        """Copies the values in, or with `assign` adopts the given tensors themselves.

        A wrong shape is an error. With `strict`, so is a missing or an unexpected key.
        """
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"load_state_dict: needs a mapping, not {type(state_dict).__name__}")
        metadata = getattr(state_dict, "_metadata", None) or {}
        keys = IncompatibleKeys([], [])
        errors: list[str] = []

        def load(module: ModuleState, state: dict[str, Any], prefix: str) -> None:
            local = {**metadata.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
            module._load_from_state_dict(state, prefix, local, True, *keys, errors)
            parts = _by_child(state, prefix) if module._modules else {}
            for name, child in module._modules.items():
                if child is not None:
                    load(child, parts.get(name.partition(".")[0], {}), f"{prefix}{name}.")
            for hook in module._hooks_in("_load_state_dict_post_hooks").values():
                hook(module, keys)

        load(self, dict(state_dict), "")
        for kind, names in zip(("Missing", "Unexpected"), keys, strict=True):
            if strict and names:
                errors.append(f"{kind} key(s) in state_dict: {', '.join(map(repr, names))}")
        if errors:
            heading = f"load_state_dict: the state does not fit {type(self).__name__}:"
            raise RuntimeError("\n  ".join([heading, *errors]))
        return keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Loads the module's own state. `state_dict` is a copy, which an override may edit."""
        findings = missing_keys, unexpected_keys, error_msgs
        for number, hook in self._hooks_in("_load_state_dict_pre_hooks").items():
            module = [self] if number in self._load_state_dict_pre_hooks_with_module else []
            hook(*module, state_dict, prefix, local_metadata, strict, *findings)

        own: dict[str, Any] = self._own_state()
        assign = local_metadata.get("assign_to_params_buffers", False)
        for name, tensor in own.items():
            key = prefix + name
            if key in state_dict and (problem := self._load(name, tensor, state_dict[key], assign)):
                error_msgs.append(f"{key}: {problem}")
        if type(self).set_extra_state is not ModuleState.set_extra_state:
            own[_EXTRA_STATE] = None
            if prefix + _EXTRA_STATE in state_dict:
                self.set_extra_state(state_dict[prefix + _EXTRA_STATE])

        if strict:
            missing_keys += [prefix + name for name in own if prefix + name not in state_dict]
            for key in state_dict:
                name, dot, _ = key[len(prefix) :].partition(".")
                known = self._modules.get(name) is not None if dot else name in own
                if key.startswith(prefix) and not known:
                    unexpected_keys.append(key)

    def _load(self, name: str, current: Tensor, value: object, assign: bool) -> str | None:
        """Loads one tensor, or says why it cannot."""
        if not isinstance(value, Tensor):
            return f"expected a tensor, not {type(value).__name__}"
        if current.dim() == 0 and value.shape == (1,):  # Old files have no 0-d tensors.
            value = value[0]
        if value.shape != current.shape:
            return f"size mismatch: the state is {list(value.shape)}, not {list(current.shape)}"
        if not assign:
            with rushlight.no_grad():
                current.copy_(value)
        elif isinstance(current, Parameter):
            adopted = value if isinstance(value, Parameter) else Parameter(value, False)
            setattr(self, name, adopted.requires_grad_(current.requires_grad))
        else:
            setattr(self, name, value)
        return None

    def _own_state(self) -> dict[str, Tensor]:
        own: dict[str, Tensor] = {}
        hidden = self._non_persistent_buffers_set
        for registry in self._parameters, self._buffers:
            for name, tensor in registry.items():
                if tensor is not None and name not in hidden:
                    own[name] = tensor
        return own

    def _hooks_in(self, table: str) -> dict[int, Hook]:
        """A snapshot of a table, taken without creating it (see `HookTable`)."""
        return dict(self.__dict__[table]) if table in self.__dict__ else {}
