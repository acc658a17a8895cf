"""The base class of every layer and network."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ParamSpec, Protocol, Self, TypeVar

import rushlight
from rushlight import Tensor
from rushlight.nn.modules._hooks import CallHooks, HookTable, every_module
from rushlight.nn.modules._state import ModuleState
from rushlight.nn.parameter import clear_gradients
from rushlight.utils.hooks import Hook, RemovableHandle

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_RANKS_OF_FORMAT: dict[object, tuple[int, ...]] = {
    rushlight.contiguous_format: (4, 5),
    rushlight.channels_last: (4,),
    rushlight.channels_last_3d: (5,),
}
_CALL_HOOK_TABLES = {name for name, item in vars(CallHooks).items() if isinstance(item, HookTable)}


class _Callable(Protocol[P, R_co]):
    """Lets type checkers give `module(...)` the signature of `forward`."""

    _may_have_hooks: bool

    def _call_with_hooks(self, forward: Any, args: Any, kwargs: Any) -> R_co: ...
    def forward(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...


class Module(ModuleState, CallHooks):
    """A piece of a network: subclass it, assign its parts in `__init__`, and define `forward`.

    Parameters, buffers and modules that are assigned as attributes are registered, so that
    `parameters`, `state_dict`, `to` and `train` reach them.
    """

    training: bool
    call_super_init = False  # Whether `__init__` goes on to the next base class.

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        self._create_registries()
        vars(self)["training"] = True
        if self.call_super_init:
            super().__init__(*args, **kwargs)
        elif args or kwargs:
            raise TypeError(f"{type(self).__name__}.__init__() takes no arguments")

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the module itself and not this, so that its hooks run."""
        raise NotImplementedError(f"{type(self).__name__} does not define forward()")

    def __call__(self: _Callable[P, R_co], /, *args: P.args, **kwargs: P.kwargs) -> R_co:
        if self._may_have_hooks:
            return self._call_with_hooks(self.forward, args, kwargs)
        return self.forward(*args, **kwargs)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _CALL_HOOK_TABLES:
            vars(self)["_may_have_hooks"] = True
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not _CALL_HOOK_TABLES.isdisjoint(state):
            self._may_have_hooks = True

    def train(self, mode: bool = True) -> Self:
        """Puts the module and its descendants in training mode, or takes them out of it."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: 'mode' must be a bool, not {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Turns dropout off and makes norms use their running statistics."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Unfreezes or freezes every parameter."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the parameters' gradients, or fills them with zeros."""
        clear_gradients(self.parameters(), set_to_none)

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Calls `fn` on the module and its descendants, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Converts every tensor. Parameters keep their identity, so optimisers stay valid."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for parameter in self._parameters.values():
            if parameter is not None:
                _convert_in_place(parameter, fn)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._registry("_buffers")[name] = fn(buffer)
        return self

    def to(
        self, *args: Any, memory_format: rushlight.memory_format | None = None, **kwargs: Any
    ) -> Self:
        """Moves and casts the state in place. The arguments are those of `Tensor.to`.

        A dtype applies to floating-point tensors, and a memory format to those of its rank.
        """
        probe = rushlight.empty(0).to(*args, **kwargs)  # Checks and reads every form of them.
        given = (*args, *kwargs.values())
        casts = any(isinstance(item, rushlight.dtype | Tensor) for item in given)
        moves = any(not isinstance(item, rushlight.dtype | bool | None) for item in given)
        if casts and not probe.is_floating_point():
            raise TypeError(f"Module.to: the dtype must be floating-point, not {probe.dtype}")
        device = probe.device if moves else None

        def convert(tensor: Tensor) -> Tensor:
            dtype = probe.dtype if casts and tensor.is_floating_point() else None
            if memory_format and tensor.dim() in _RANKS_OF_FORMAT.get(memory_format, ()):
                return tensor.to(device, dtype, memory_format=memory_format)
            return tensor.to(device, dtype)

        return self._apply(convert)

    def to_empty(self, *, device: rushlight.device | str | None, recurse: bool = True) -> Self:
        """Gives the state new, uninitialised memory on `device`."""
        return self._apply(lambda tensor: rushlight.empty_like(tensor, device=device), recurse)

    def cpu(self) -> Self:
        """Moves the state to the CPU."""
        return self.to("cpu")

    def cuda(self, device: rushlight.device | str | int | None = None) -> Self:
        """Moves the state to a GPU, by default the current one."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def share_memory(self) -> Self:
        """Moves the state into memory that other processes can read and write."""
        return self._apply(Tensor.share_memory_)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Changes nothing: eager mode already fuses. The arguments are `rushlight.compile`'s."""
        rushlight.compile(self, *args, **kwargs)

    def type(self, dst_type: Any) -> Self:
        """Casts all the state, integers included, as `Tensor.type` does."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def float(self) -> Self:
        """Casts the floating-point state to float32."""
        return self.to(rushlight.float32)

    def double(self) -> Self:
        """Casts the floating-point state to float64."""
        return self.to(rushlight.float64)

    def half(self) -> Self:
        """Casts the floating-point state to float16."""
        return self.to(rushlight.float16)

    def bfloat16(self) -> Self:
        """Casts the floating-point state to bfloat16."""
        return self.to(rushlight.bfloat16)

    def extra_repr(self) -> str:
        """Override this to show the module's settings in its `repr`."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = "\n".join([settings, *children] if settings else children)
        return f"{self._get_name()}(\n  " + body.replace("\n", "\n  ") + "\n)"


def _convert_in_place(parameter: Tensor, convert: Callable[[Tensor], Tensor]) -> None:
    with rushlight.no_grad():
        data, gradient = convert(parameter), parameter.grad
        gradient = None if gradient is None else convert(gradient)
        if data is not parameter:
            parameter.grad, parameter.data = None, data
        parameter.grad = gradient


def _hooks_of_every_module() -> CallHooks:
    CallHooks._may_have_hooks = True
    return every_module


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_forward_pre_hook` for all modules."""
    return _hooks_of_every_module().register_forward_pre_hook(hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Module.register_forward_hook` for all modules."""
    return _hooks_of_every_module().register_forward_hook(
        hook, with_kwargs=with_kwargs, always_call=always_call
    )


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_pre_hook` for all modules."""
    return _hooks_of_every_module().register_full_backward_pre_hook(hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """`Module.register_full_backward_hook` for all modules."""
    return _hooks_of_every_module().register_full_backward_hook(hook)
