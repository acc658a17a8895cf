"""The base class of optimisers: parameter groups, state dicts and hooks."""

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from rushlight import Tensor
from rushlight.nn.parameter import clear_gradients
from rushlight.utils.hooks import Hook, RemovableHandle, Table, add_hook

Group = dict[str, Any]
ParamsT = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]

required: Any = object()  # As a default, it means that every group must give the option.


class Optimizer:
    """Updates parameters from their gradients.

    `params` holds tensors, (name, tensor) pairs, or dicts that give their "params" options of
    their own. A subclass passes its options as `defaults`, and overrides `step`.
    """

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimiser needs an iterable of tensors or dicts, not one tensor")
        items: list[Any] = list(_in_order(params))
        if not items:
            raise ValueError("an optimiser needs at least one parameter")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in vars(cls):
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def add_param_group(self, param_group: Group) -> None:
        """Adds parameters. Options that the group leaves out come from `defaults`."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a parameter group must be a dict, not {type(param_group).__name__}")
        given = param_group["params"]
        items = [given] if isinstance(given, Tensor) else list(_in_order(given))
        names = [item[0] for item in items if isinstance(item, tuple)]
        params = [item[1] if isinstance(item, tuple) else item for item in items]
        if names and len(names) != len(params):
            raise ValueError("either all of a group's parameters have names, or none has")
        taken = {id(param) for group in self.param_groups for param in group["params"]}
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"an optimiser updates tensors, not {type(param).__name__}")
            if not param.is_leaf:
                raise ValueError("cannot optimise a tensor that is not a leaf")
            if id(param) in taken:
                raise ValueError("a parameter was given to more than one of the optimiser's groups")
        if len(set(params)) < len(params):
            warnings.warn("a parameter group has duplicates, which get a step each", stacklevel=3)

        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"a parameter group lacks the required option '{name}'")
        self._check_group(param_group)
        self.param_groups.append(param_group)

    def _check_group(self, group: Group) -> None:
        """Override this to raise ValueError for options that make no sense."""

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the parameters' gradients, or fills them with zeros."""
        for group in self.param_groups:
            clear_gradients(group["params"], set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters that have gradients, after calling `closure` for the loss."""
        raise NotImplementedError(f"{type(self).__name__} does not define step()")

    @staticmethod
    def _group_tensors_by_device_and_dtype(
        lists: list[list[Any]], with_indices: bool = False
    ) -> dict[Any, tuple[list[list[Any]], list[int]]]:
        """Splits parallel lists by the first one's tensors, for subclasses that use `_foreach`."""
        places = defaultdict(list)
        for place, tensor in enumerate(lists[0]):
            places[tensor.device, tensor.dtype].append(place)
        return {
            key: ([[items[i] for i in own if items] for items in lists], own * with_indices)
            for key, own in places.items()
        }

    @functools.cached_property
    def _hooks(self) -> defaultdict[str, Table]:
        return defaultdict(OrderedDict)

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)` before `step`; it may return new ones."""
        return add_hook(self._hooks["before step"], hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(optimizer, args, kwargs)` after `step`."""
        return add_hook(self._hooks["after step"], hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer)` before `state_dict`."""
        return add_hook(self._hooks["before saving"], hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(optimizer, state_dict)` after `state_dict`; it may return a new one."""
        return add_hook(self._hooks["after saving"], hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Calls `hook(optimizer, state_dict)` before loading it; it may return a new one."""
        return add_hook(self._hooks["before loading"], hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Calls `hook(optimizer)` after `load_state_dict`."""
        return add_hook(self._hooks["after loading"], hook, prepend)

    def _run_hooks(self, moment: str) -> None:
        for hook in list(self._hooks.get(moment, {}).values()):
            hook(self)

    def _edited(self, moment: str, state_dict: dict[str, Any]) -> dict[str, Any]:
        for hook in list(self._hooks.get(moment, {}).values()):
            if (replacement := hook(self, state_dict)) is not None:
                state_dict = replacement
        return state_dict

    def state_dict(self) -> dict[str, Any]:
        """The groups' options and the parameters' state, with parameters given by position."""
        self._run_hooks("before saving")
        params = (param for group in self.param_groups for param in group["params"])
        positions = {id(param): position for position, param in enumerate(params)}
        packed = {
            "state": {positions.get(id(key), key): value for key, value in self.state.items()},
            "param_groups": [
                {**group, "params": [positions[id(param)] for param in group["params"]]}
                for group in self.param_groups
            ],
        }
        return self._edited("after saving", packed)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Takes a copy of what `state_dict` returned for an optimiser with the same groups."""
        state_dict = self._edited("before loading", dict(state_dict))
        saved_groups = copy.deepcopy(state_dict["param_groups"])
        ours, theirs = ([len(g["params"]) for g in gs] for gs in (self.param_groups, saved_groups))
        if ours != theirs:
            raise ValueError(f"the saved groups have {theirs} parameters, but ours have {ours}")
        params: dict[int, Tensor] = {}
        groups = []
        for group, saved in zip(self.param_groups, saved_groups, strict=True):
            params.update(zip(saved["params"], group["params"], strict=True))
            groups.append({**group, **saved, "params": group["params"]})
            self._check_group(groups[-1])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = _copy_for(params[key], value) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})
        self._run_hooks("after loading")

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_hooks"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {number}")
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return "\n".join([*lines, ")"])


def _in_order(params: Iterable[Any]) -> Iterable[Any]:
    if isinstance(params, set):
        raise TypeError("saved state refers to parameters by position, so they cannot be a set")
    return params


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked_step(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        # When an override calls its base's step, the outer call has already run the hooks.
        if not self._hooks or type(self).step is not hooked_step:
            return step(self, *args, **kwargs)
        args = (self, *args)
        for hook in list(self._hooks["before step"].values()):
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        result = step(*args, **kwargs)
        for hook in list(self._hooks["after step"].values()):
            hook(self, args, kwargs)
        return result

    return hooked_step


def _copy_for(param: Tensor, value: Any, name: object = None) -> Any:
    """Copies saved state to the parameter's device and dtype. A step count stays as it is."""
    if isinstance(value, Tensor):
        if name == "step":
            return value.detach().clone()
        dtype = param.dtype if value.is_floating_point() else value.dtype
        return value.detach().to(param.device, dtype, copy=True)
    if isinstance(value, dict):
        return {key: _copy_for(param, item, key) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_copy_for(param, item) for item in value)
    return value
