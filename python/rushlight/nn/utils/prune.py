"""Masking a module's weights.

A pruned `weight` becomes the parameter `weight_orig` times the buffer `weight_mask`, computed
before each call. Pruning again works on what is left. An `amount` is a count if it is an int, and
otherwise a fraction.
"""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import rushlight
from rushlight import Tensor
from rushlight._names import lazy_attributes
from rushlight.nn.modules.module import Module

__getattr__ = lazy_attributes(__name__)


class BasePruningMethod:
    """A way to choose a mask, and the hook that applies it. Define `compute_mask`.

    `PRUNING_TYPE` says what that sees once a tensor has been pruned before: the elements that are
    left ("unstructured"), the slices along `dim` that are left ("structured"), or all ("global").
    """

    PRUNING_TYPE = "global"
    _tensor_name: str
    dim: int

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """`default_mask`, with zeros where `t` is to be pruned."""
        raise NotImplementedError

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> Self:
        """Prunes a parameter, judged by its own values or by `importance_scores`."""
        method, weight = cls(*args, **kwargs), getattr(module, name)
        method._tensor_name, is_first = name, _hook_key(module, name) is None
        mask = rushlight.ones_like(weight) if is_first else getattr(module, f"{name}_mask")
        if not is_first:
            weight = method.apply_mask(module)
        mask = method._narrow(weight if importance_scores is None else importance_scores, mask)
        if is_first:
            module.register_parameter(f"{name}_orig", weight)
            delattr(module, name)
            module.register_forward_pre_hook(method)
        module.register_buffer(f"{name}_mask", mask)
        method(module, ())
        return method

    def prune(self, t: Tensor, default_mask: Tensor | None = None) -> Tensor:
        """A pruned copy of a tensor."""
        return t * self._narrow(t, rushlight.ones_like(t) if default_mask is None else default_mask)

    def _narrow(self, scores: Tensor, mask: Tensor) -> Tensor:
        if scores.shape != mask.shape:
            raise ValueError(f"prune: scores {list(scores.shape)} do not fit {list(mask.shape)}")
        left: Any = ...
        if self.PRUNING_TYPE == "unstructured" and not mask.all():
            left = mask != 0
        elif self.PRUNING_TYPE == "structured":
            left = (slice(None),) * (self.dim % mask.dim()) + (
                _slices(mask, self.dim).any(1).bool(),
            )
        narrowed = mask.clone()
        narrowed[left] = self.compute_mask(scores.detach()[left], mask[left]).to(mask.dtype)
        return narrowed

    def apply_mask(self, module: Module) -> Tensor:
        weight, mask = (getattr(module, self._tensor_name + x) for x in ("_orig", "_mask"))
        return rushlight.mul(weight, mask.to(weight.dtype))

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))


def _slices(tensor: Tensor, dim: int) -> Tensor:
    if tensor.dim() < 2:
        raise ValueError("prune: structured pruning needs two or more dimensions")
    return tensor.movedim(dim, 0).flatten(1)


def _lowest(scores: Tensor, amount: float) -> Tensor:
    """True for the `amount` of elements with the lowest scores."""
    total = scores.numel()
    if not 0 <= amount <= (total if isinstance(amount, int) else 1):
        raise ValueError(f"prune: 'amount' {amount} is no fraction, nor a count up to {total}")
    count = amount if isinstance(amount, int) else round(amount * total)
    chosen = scores.new_zeros(total, dtype=rushlight.bool)
    chosen[scores.flatten().topk(count, largest=False)[1]] = True
    return chosen.view(scores.shape)


class Identity(BasePruningMethod):
    """Prunes nothing."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class CustomFromMask(BasePruningMethod):
    """Prunes where `mask` is zero."""

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask * self.mask.view_as(default_mask)


class L1Unstructured(BasePruningMethod):
    """Prunes the smallest elements."""

    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: float) -> None:
        self.amount = amount

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask.masked_fill(_lowest(t.abs(), self.amount), 0)


class RandomUnstructured(L1Unstructured):
    """Prunes random elements."""

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return super().compute_mask(rushlight.rand_like(t), default_mask)


class LnStructured(BasePruningMethod):
    """Prunes the slices along `dim` that have the smallest `n`-norm."""

    PRUNING_TYPE = "structured"

    def __init__(self, amount: float, n: float, dim: int = -1) -> None:
        self.amount, self.n, self.dim = amount, n, dim

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        chosen = _lowest(_slices(t, self.dim).norm(self.n, 1), self.amount)
        return default_mask.index_fill(self.dim, chosen.nonzero()[:, 0], 0)


class RandomStructured(LnStructured):
    """Prunes random slices along `dim`."""

    def __init__(self, amount: float, dim: int = -1) -> None:
        super().__init__(amount, 1, dim)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return super().compute_mask(rushlight.rand_like(t), default_mask)


def _function_for(method: type[BasePruningMethod]) -> Any:
    def prune(module: Module, name: str, *args: Any, **kwargs: Any) -> Module:
        method.apply(module, name, *args, **kwargs)
        return module

    prune.__doc__ = f"Prunes the parameter `name` with `{method.__name__}`, and returns the module."
    return prune


identity, custom_from_mask = map(_function_for, (Identity, CustomFromMask))
l1_unstructured, random_unstructured = map(_function_for, (L1Unstructured, RandomUnstructured))
ln_structured, random_structured = map(_function_for, (LnStructured, RandomStructured))


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: Mapping[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prunes several parameters as if they were one."""
    if pruning_method.PRUNING_TYPE != "unstructured":
        raise TypeError(f"global_unstructured: {pruning_method.__name__} is not unstructured")
    places = list(parameters)
    scores = [(importance_scores or {}).get(place, getattr(*place)) for place in places]
    masks = [
        getattr(module, f"{name}_mask", rushlight.ones_like(score))
        for (module, name), score in zip(places, scores, strict=True)
    ]
    joined = (rushlight.cat([part.flatten() for part in parts]) for parts in (scores, masks))
    pieces = pruning_method(**kwargs)._narrow(*joined).split([mask.numel() for mask in masks])
    for (module, name), piece in zip(places, pieces, strict=True):
        CustomFromMask.apply(module, name, piece)


def _hook_key(module: Module, name: str) -> int | None:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key
    return None


def remove(module: Module, name: str) -> Module:
    """Makes the pruning permanent: `name` is the original parameter again, with its zeros."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"prune.remove: '{name}' of {type(module).__name__} is not pruned")
    weight = getattr(module, f"{name}_orig")
    weight.data = module._forward_pre_hooks.pop(key).apply_mask(module).detach()
    for suffix in ("", "_orig", "_mask"):
        delattr(module, name + suffix)
    module.register_parameter(name, weight)
    return module


def is_pruned(module: Module) -> bool:
    """Whether the module or a descendant has a mask."""
    hooks = (
        hook for part in module.modules() for hook in part._hooks_in("_forward_pre_hooks").values()
    )
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
