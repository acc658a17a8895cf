"""Reverse-mode differentiation."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._names import lazy_attributes
from rushlight.autograd.function import Function
from rushlight.autograd.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled

__all__ = [
    "Function", "Variable", "backward", "enable_grad", "grad", "inference_mode", "no_grad",
    "set_grad_enabled",
]  # fmt: skip

if TYPE_CHECKING:
    from rushlight.autograd import functional as functional, graph as graph
    from rushlight.autograd._gradcheck import (
        GradcheckError as GradcheckError,
        gradcheck as gradcheck,
        gradgradcheck as gradgradcheck,
    )
    from rushlight.autograd.anomaly_mode import (
        detect_anomaly as detect_anomaly,
        is_anomaly_enabled as is_anomaly_enabled,
        set_detect_anomaly as set_detect_anomaly,
    )
else:
    __getattr__ = lazy_attributes(
        __name__,
        _gradcheck="GradcheckError gradcheck gradgradcheck",
        anomaly_mode="detect_anomaly is_anomaly_enabled set_detect_anomaly",
    )


Tensors = Tensor | Iterable[Tensor]
Gradients = Tensor | Iterable[Tensor | None] | None


class _EveryTensor(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor)


class Variable(metaclass=_EveryTensor):
    """The old way to make a leaf: it shares the storage of `data`, but not its history."""

    def __new__(cls, data: Tensor, requires_grad: bool = False) -> Tensor:  # type: ignore[misc]
        if not isinstance(data, Tensor):
            raise TypeError(f"Variable: 'data' must be a Tensor, not {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)


def _as_tuple(tensors: Gradients, name: str, allow_none: bool = False) -> tuple[Any, ...]:
    items = () if tensors is None else (tensors,) if isinstance(tensors, Tensor) else tuple(tensors)
    for item in items:
        if not isinstance(item, Tensor) and not (allow_none and item is None):
            raise TypeError(f"'{name}' must hold Tensors, not {type(item).__name__}")
    return items


def backward(
    tensors: Tensors,
    grad_tensors: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    *,
    inputs: Tensors | None = None,
) -> None:
    """Adds the gradients of `tensors` to the `grad` of each leaf, or of `inputs`."""
    targets = _as_tuple(inputs, "inputs")
    if inputs is not None and not targets:
        raise RuntimeError("backward: 'inputs' must not be empty")
    grads = _as_tuple(grad_tensors, "grad_tensors", allow_none=True)
    _C._backward(_as_tuple(tensors, "tensors"), grads, targets, retain_graph, create_graph)


def grad(
    outputs: Tensors,
    inputs: Tensors,
    grad_outputs: Gradients = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradients of `outputs` with respect to `inputs`.

    That of an unused input is an error; or None with `allow_unused`; or zeros with
    `materialize_grads`.
    """
    if not only_inputs or is_grads_batched:
        raise NotImplementedError(
            "grad: only_inputs=False and is_grads_batched=True are not supported"
        )
    if materialize_grads and allow_unused is False:
        raise ValueError("grad: materialize_grads=True contradicts allow_unused=False")
    targets = _as_tuple(inputs, "inputs")
    seeds = _as_tuple(grad_outputs, "grad_outputs", allow_none=True)
    grads = _C._grad(_as_tuple(outputs, "outputs"), seeds, targets, retain_graph, create_graph)
    for index, gradient in enumerate(grads):
        if gradient is None and materialize_grads:
            grads[index] = _C.zeros_like(targets[index], requires_grad=create_graph)
        elif gradient is None and not allow_unused:
            raise RuntimeError(
                f"grad: input {index} appears to not have been used in the graph. "
                "Set allow_unused=True if this is the desired behavior."
            )
    return tuple(grads)
