"""Backward hooks on modules, as a pair of identity nodes around each call."""

import weakref
from collections.abc import Callable
from typing import Any

from rushlight import Tensor
from rushlight.autograd import Function
from rushlight.utils.hooks import Hook

Gradients = tuple[Tensor | None, ...]


class BackwardHooks:
    """Runs hooks when the gradients of one call's outputs, and then of its inputs, are known."""

    def __init__(self, module: object, before: list[Hook], after: list[Hook]) -> None:
        self._module, self._before, self._after = module, before, after
        self._grad_output: Gradients | None = None
        self._grad_input_if_unwatched: Gradients | None = None

    def watch_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not any(map(_has_gradient, args)):
            self._grad_input_if_unwatched = (None,) * len(args)
        return _watch(args, self._on_input_gradients)

    def watch_output(self, output: Any) -> Any:
        if isinstance(output, tuple):
            watched = _watch(output, self._on_output_gradients)
            return type(output)(*watched) if hasattr(output, "_fields") else watched
        if not isinstance(output, Tensor):
            raise TypeError(
                f"backward hooks need {type(self._module).__name__} to return a tensor or a "
                f"tuple, not a {type(output).__name__}"
            )
        return _watch((output,), self._on_output_gradients)[0]

    def _on_output_gradients(self, gradients: Gradients) -> Gradients:
        self._grad_output = gradients = self._run(self._before, gradients)
        if self._grad_input_if_unwatched is not None:
            self._on_input_gradients(self._grad_input_if_unwatched)
        return gradients

    def _on_input_gradients(self, gradients: Gradients) -> Gradients:
        grad_output, self._grad_output = self._grad_output, None
        if grad_output is None:  # A second derivative, which did not come through the outputs.
            return gradients
        return self._run(self._after, gradients, grad_output)

    def _run(self, hooks: list[Hook], gradients: Gradients, *others: Gradients) -> Gradients:
        for hook in hooks:
            if (result := hook(self._module, gradients, *others)) is not None:
                if len(result) != len(gradients):
                    raise RuntimeError(
                        f"a backward hook returned {len(result)} gradients, not {len(gradients)}"
                    )
                gradients = tuple(result)
        return gradients


def watch_last_node(module: object, output: Any, hook: Hook) -> None:
    """Hooks the node that made `output`, or the first tensor in it."""
    while isinstance(output, tuple | list | dict) and output:
        output = next(iter(output.values() if isinstance(output, dict) else output))
    if isinstance(output, Tensor) and output.grad_fn is not None:
        owner = weakref.ref(module)  # A module that keeps its results must not be kept by them.

        def call(grad_input: Gradients, grad_output: Gradients) -> Any:
            if (alive := owner()) is None:
                raise RuntimeError("a module with a backward hook was deleted before backward")
            return hook(alive, grad_input, grad_output)

        output.grad_fn.register_hook(call)


class _Identity(Function):
    @staticmethod
    def forward(ctx: Any, callback: Callable[[Gradients], Gradients], *tensors: Tensor) -> Any:
        ctx.set_materialize_grads(False)
        ctx.callback = callback
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> Any:
        return None, *ctx.callback(gradients)


def _has_gradient(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad


def _watch(values: tuple[Any, ...], callback: Callable[[Gradients], Gradients]) -> tuple[Any, ...]:
    """Returns `values` such that `callback` sees their gradients, None where there is none."""
    count = len(values)
    positions = [i for i, value in enumerate(values) if _has_gradient(value)]
    if not positions:
        return values

    def on_backward(gradients: Gradients) -> Gradients:
        spread = callback(_replace((None,) * count, positions, gradients))
        return tuple(spread[i] for i in positions)

    watched = _Identity.apply(on_backward, *(values[i] for i in positions))
    return _replace(values, positions, watched)


def _replace(values: tuple[Any, ...], positions: list[int], new: Any) -> tuple[Any, ...]:
    replacements = dict(zip(positions, new, strict=True))
    return tuple(replacements.get(i, value) for i, value in enumerate(values))
