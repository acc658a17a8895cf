"""Jacobians and Hessians, and their products with vectors, all from backward passes.

`inputs` and a function's result are each a tensor or a tuple of them. With `strict`, an output that
does not depend on an input is an error; otherwise it gives zeros.
"""

from collections.abc import Callable, Sequence
from typing import Any

import rushlight
from rushlight import Tensor, autograd
from rushlight._names import lazy_attributes

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

__getattr__ = lazy_attributes(__name__)


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _like(model: Any, values: Sequence[Any]) -> Any:
    return tuple(values) if isinstance(model, tuple) else values[0]


class _Call:
    """One recorded call of a function."""

    def __init__(
        self, func: Callable[..., Any], inputs: Any, create_graph: bool, strict: bool
    ) -> None:
        self._create_graph, self._strict = create_graph, strict
        self.inputs = [
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in _as_tuple(inputs)
        ]
        self.result = func(*self.inputs)
        self.outputs = _as_tuple(self.result)

    def pull(
        self, outputs: Sequence[Tensor], inputs: Sequence[Tensor], v: Any, again: bool = False
    ) -> list[Tensor]:
        """The vector-Jacobian product. With `again` it can itself be differentiated."""
        seeds = (None,) * len(outputs) if v is None else _as_tuple(v)
        live = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
        grads: Sequence[Any] = [None] * len(inputs)
        if live:
            roots, seeds = zip(*live, strict=True)
            record = again or self._create_graph
            grads = autograd.grad(roots, inputs, seeds, True, record, allow_unused=True)
        if self._strict and (len(live) < len(outputs) or any(grad is None for grad in grads)):
            raise RuntimeError("an output is independent of an input, which strict=True forbids")
        pairs = zip(grads, inputs, strict=True)
        return [rushlight.zeros_like(x) if grad is None else grad for grad, x in pairs]

    def push(self, outputs: Sequence[Tensor], v: Any) -> list[Tensor]:
        """The Jacobian-vector product: `pull` is linear in its seeds, and this its transpose."""
        seeds = tuple(rushlight.zeros_like(y, requires_grad=True) for y in outputs)
        return self.pull(self.pull(outputs, self.inputs, seeds, again=True), seeds, v)

    def gradient(self) -> list[Tensor]:
        if isinstance(self.result, tuple) or self.result.numel() != 1:
            raise RuntimeError("a Hessian needs a function whose result is a single number")
        return self.pull(self.outputs, self.inputs, None, again=True)

    def blocks(self, output: Tensor) -> list[Tensor]:
        """The Jacobian of one output for each input."""
        rows = [self.pull([element], self.inputs, None) for element in output.reshape(-1)]
        return [
            rushlight.stack([row[i] for row in rows]).view((*output.shape, *x.shape))
            for i, x in enumerate(self.inputs)
        ]

    def value(self) -> Any:
        return _like(self.result, [y if self._create_graph else y.detach() for y in self.outputs])


@rushlight.enable_grad()
def vjp(
    func: Callable[..., Any],
    inputs: Any,
    v: Any = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and `v` times its Jacobian."""
    call = _Call(func, inputs, create_graph, strict)
    return call.value(), _like(inputs, call.pull(call.outputs, call.inputs, v))


@rushlight.enable_grad()
def jvp(
    func: Callable[..., Any],
    inputs: Any,
    v: Any = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and its Jacobian times `v`."""
    call = _Call(func, inputs, create_graph, strict)
    return call.value(), _like(call.result, call.push(call.outputs, v))


@rushlight.enable_grad()
def vhp(
    func: Callable[..., Any],
    inputs: Any,
    v: Any = None,
    create_graph: bool = False,
    strict: bool = False,
) -> tuple[Any, Any]:
    """The function's result, and the product of `v` and its Hessian, which is symmetric."""
    call = _Call(func, inputs, create_graph, strict)
    return call.value(), _like(inputs, call.pull(call.gradient(), call.inputs, v))


hvp = vhp


def _check_strategy(strategy: str) -> None:
    if strategy != "reverse-mode":
        raise NotImplementedError(f"the only strategy is 'reverse-mode', not {strategy!r}")


@rushlight.enable_grad()
def jacobian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """A block for each output and input. It takes a pass for each row, even with `vectorize`."""
    _check_strategy(strategy)
    call = _Call(func, inputs, create_graph, strict)
    return _like(call.result, [_like(inputs, call.blocks(y)) for y in call.outputs])


@rushlight.enable_grad()
def hessian(
    func: Callable[..., Any],
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """A block for each pair of inputs. It takes a pass for each row, even with `vectorize`."""
    _check_strategy(outer_jacobian_strategy)
    call = _Call(func, inputs, create_graph, strict)
    return _like(inputs, [_like(inputs, call.blocks(grad)) for grad in call.gradient()])
