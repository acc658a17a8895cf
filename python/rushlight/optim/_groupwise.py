"""What the optimisers that treat each parameter on its own share."""

from collections.abc import Callable, Iterable
from typing import Any

import rushlight
from rushlight import _C, Tensor
from rushlight.optim.optimizer import Group, Optimizer

State = dict[str, Tensor]

_NON_NEGATIVE = (
    "lr weight_decay momentum alpha rho lr_decay momentum_decay initial_accumulator_value".split()
)


def _batches(params: list[Any]) -> Iterable[list[Any]]:
    """Lists that one call can update: each on one device, with no parameter twice."""
    if not _C._cuda_is_initialized() and len(set(params)) == len(params):
        return [params]
    parts: dict[tuple[_C.device, int], list[Any]] = {}
    repeats: dict[Tensor, int] = {}
    for param in params:
        repeats[param] = repeats.get(param, 0) + 1
        parts.setdefault((param.device, repeats[param]), []).append(param)
    return parts.values()


class GroupwiseOptimizer(Optimizer):
    """An optimiser that updates one group after the other, and each device by device.

    The options `foreach` and `fused` choose between implementations of the same arithmetic, and
    so every value of them gets the one there is.
    """

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with rushlight.enable_grad():
                loss = closure()
        for group in self.param_groups:
            if params := [param for param in group["params"] if param.grad is not None]:
                for part in _batches(params):
                    self._update(group, part)
        return loss

    def _update(self, group: Group, params: list[Any]) -> None:
        raise NotImplementedError

    def _check_group(self, group: Group) -> None:
        for name in _NON_NEGATIVE:
            if name in self.defaults:
                self._require(group, name, group[name] >= 0)
        if isinstance(self.defaults.get("eps"), int | float):
            self._require(group, "eps", group["eps"] >= 0)
        if "betas" in self.defaults:
            betas = group["betas"]
            self._require(group, "betas", len(betas) == 2 and all(0 <= beta < 1 for beta in betas))
        for name in ("capturable", "differentiable"):
            if group.get(name):
                raise NotImplementedError(f"{type(self).__name__}: {name}=True is not supported")

    def _require(self, group: Group, name: str, is_valid: bool) -> None:
        if not is_valid:
            raise ValueError(f"{type(self).__name__}: '{name}' cannot be {group[name]}")

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for entry in self.state.values():
            if "step" in entry:  # Older checkpoints hold a Python number.
                entry["step"] = scalar_state(float(entry["step"]))


class ComposedOptimizer(GroupwiseOptimizer):
    """An optimiser whose update is a few tensor operations for each parameter."""

    def _update(self, group: Group, params: list[Any]) -> None:
        with rushlight.no_grad():
            for param in params:
                state = self.state[param]
                if not state:
                    state.update(step=scalar_state(0.0), **self._start(param, group))
                grad = self._decayed(param, -param.grad if group["maximize"] else param.grad, group)
                self._advance(param, grad, state, group, float(state["step"].add_(1)))

    def _decayed(self, param: Tensor, grad: Tensor, group: Group) -> Tensor:
        """Applies weight decay, to the parameter or to the gradient that it returns."""
        decay = group.get("weight_decay", 0)
        if decay and not group.get("decoupled_weight_decay"):
            return grad.add(param, alpha=decay)
        if decay:
            param.mul_(1 - float(group["lr"]) * decay)
        return grad

    def _start(self, param: Tensor, group: Group) -> State:
        """A parameter's first state, apart from its step count."""
        raise NotImplementedError

    def _advance(
        self, param: Tensor, grad: Tensor, state: State, group: Group, step: float
    ) -> None:
        """Takes step number `step`, from 1. `grad` has its sign and any weight decay already."""
        raise NotImplementedError


def options_in(arguments: dict[str, Any]) -> Group:
    """The defaults of an optimiser, from the `locals()` of its constructor."""
    return {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}


def zeros_for(param: Tensor, *names: str) -> State:
    return {name: rushlight.zeros_like(param) for name in names}


def average_square(mean: Tensor, value: Tensor, decay: float) -> Tensor:
    """Moves the running `mean` towards the square of `value`, and returns it."""
    return mean.mul_(decay).addcmul_(value, value, value=1 - decay)


def scalar_state(value: float) -> Tensor:
    return rushlight.tensor(value, dtype=rushlight.float32)
