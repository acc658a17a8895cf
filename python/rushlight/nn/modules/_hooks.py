"""The part of `Module` that runs hooks around `forward` and its backward pass."""

import contextlib
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

import rushlight
from rushlight.nn.modules._backward_hooks import BackwardHooks, watch_last_node
from rushlight.utils.hooks import Hook, RemovableHandle, Table, add_hook


class HookTable:
    """An attribute whose table is made on first use.

    Whoever reads it may add a hook without our knowledge, so from then on the module's calls look
    for hooks. All other calls get away with testing one flag.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, module: object, owner: type) -> Table:
        table: Table = OrderedDict()
        if module is not None:
            vars(module).update({self._name: table, "_may_have_hooks": True})
        return table


class CallHooks:
    _may_have_hooks = False
    _forward_pre_hooks = HookTable()
    _forward_pre_hooks_with_kwargs = HookTable()
    _forward_hooks = HookTable()
    _forward_hooks_with_kwargs = HookTable()
    _forward_hooks_always_called = HookTable()
    _backward_pre_hooks = HookTable()
    _backward_hooks = HookTable()
    _backward_hooks_on_last_node = HookTable()

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args)` before `forward`; it may return new arguments.

        With `with_kwargs` it is `hook(module, args, kwargs)`, and may return both.
        """
        options = [(self._forward_pre_hooks_with_kwargs, with_kwargs)]
        return add_hook(self._forward_pre_hooks, hook, prepend, options)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Calls `hook(module, args, output)` after `forward`; it may return a new output.

        With `with_kwargs` it is `hook(module, args, kwargs, output)`. With `always_call` it also
        runs when the call raises.
        """
        options = [
            (self._forward_hooks_with_kwargs, with_kwargs),
            (self._forward_hooks_always_called, always_call),
        ]
        return add_hook(self._forward_hooks, hook, prepend, options)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_output)` before the backward pass; it may return new ones."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_input, grad_output)`; it may return a new `grad_input`.

        `grad_input` has one item for each positional argument of `forward`.
        """
        return add_hook(self._backward_hooks, hook, prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older kind of backward hook, which allows a change to the output in place.

        `grad_input` and `grad_output` are those of the last operator that `forward` calls.
        """
        options = [(self._backward_hooks_on_last_node, True)]
        return add_hook(self._backward_hooks, hook, options=options)

    def _call_with_hooks(
        self, forward: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Any:
        after = _ForwardHooks(self)
        output = None
        try:
            args, kwargs = self._run_pre_hooks(args, kwargs)
            backward = self._backward_hooks_for_call()
            if backward:
                args = backward.watch_inputs(args)
            output = forward(*args, **kwargs)
            output = after.run(args, kwargs, output)
        except Exception:
            after.run_after_failure(args, kwargs, output)
            raise
        for key, hook in self._backward_hooks.items():
            if key in self._backward_hooks_on_last_node:
                watch_last_node(self, output, hook)
        return backward.watch_output(output) if backward else output

    def _run_pre_hooks(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        for scope in (every_module, self):
            for key, hook in list(scope._forward_pre_hooks.items()):
                if key not in scope._forward_pre_hooks_with_kwargs:
                    if (result := hook(self, args)) is not None:
                        args = result if isinstance(result, tuple) else (result,)
                elif (result := hook(self, args, kwargs)) is not None:
                    if not (isinstance(result, tuple) and len(result) == 2):
                        raise RuntimeError("a pre-hook with kwargs must return (args, kwargs)")
                    args, kwargs = result
        return args, kwargs

    def _backward_hooks_for_call(self) -> BackwardHooks | None:
        before = [*every_module._backward_pre_hooks.values(), *self._backward_pre_hooks.values()]
        older = self._backward_hooks_on_last_node
        after = [*every_module._backward_hooks.values()]
        after += [hook for key, hook in self._backward_hooks.items() if key not in older]
        wanted = (before or after) and rushlight.is_grad_enabled()
        return BackwardHooks(self, before, after) if wanted else None


every_module = CallHooks()  # Holds the hooks that apply to all modules.


class _ForwardHooks:
    """The forward hooks of one call. Each runs once at most."""

    def __init__(self, module: CallHooks) -> None:
        self._module = module
        self._started: set[int] = set()

    def run(self, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> Any:
        for scope in (every_module, self._module):
            for key, hook in list(scope._forward_hooks.items()):
                output = self._run_one(scope, key, hook, (args, kwargs, output))
        return output

    def run_after_failure(self, args: tuple[Any, ...], kwargs: dict[str, Any], output: Any) -> None:
        for scope in (every_module, self._module):
            for key, hook in list(scope._forward_hooks.items()):
                if key in scope._forward_hooks_always_called and key not in self._started:
                    with contextlib.suppress(Exception):  # The first error is the one to report.
                        self._run_one(scope, key, hook, (args, kwargs, output))

    def _run_one(self, scope: CallHooks, key: int, hook: Hook, call: tuple[Any, Any, Any]) -> Any:
        self._started.add(key)
        args, _, output = call
        arguments = call if key in scope._forward_hooks_with_kwargs else (args, output)
        result = hook(self._module, *arguments)
        return output if result is None else result
