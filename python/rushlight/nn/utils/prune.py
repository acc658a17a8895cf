"""Masking a module's weights.

A pruned `weight` becomes the parameter `weight_orig` times the buffer `weight_mask`, computed
before each call. Pruning again works on what is left. An `amount` is a count if it is an int, and
otherwise a fraction.
"""

import numbers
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
        method._tensor_name, is_first = name, name not in _hook_keys(module)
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

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """A pruned copy of a tensor."""
        scores = t if importance_scores is None else importance_scores
        mask = rushlight.ones_like(t) if default_mask is None else default_mask
        _check_fit(scores, t)
        return t * self.compute_mask(scores.detach(), mask)

    def _narrow(self, scores: Tensor, mask: Tensor) -> Tensor:
        _check_fit(scores, mask)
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


def _check_fit(given: Tensor, pruned: Tensor) -> None:
    if given.shape != pruned.shape:
        raise ValueError(
            f"prune: {list(given.shape)} does not fit a tensor of {list(pruned.shape)}"
        )


def _slices(tensor: Tensor, dim: int) -> Tensor:
    if tensor.dim() < 2:
        raise ValueError("prune: structured pruning needs two or more dimensions")
    return tensor.movedim(dim, 0).flatten(1)


def _lowest(scores: Tensor, amount: float) -> Tensor:
    """True for the `amount` of elements with the lowest scores."""
    total, is_count = scores.numel(), isinstance(amount, numbers.Integral)
    if not 0 <= amount <= (total if is_count else 1):
        raise ValueError(f"prune: 'amount' {amount} is no fraction, nor a count up to {total}")
    count = int(amount) if is_count else round(amount * total)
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
        _check_fit(self.mask, default_mask)
        return default_mask * self.mask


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


def identity(module: Module, name: str) -> Module:
    """Prunes the parameter `name` with `Identity`."""
    Identity.apply(module, name)
    return module


def custom_from_mask(module: Module, name: str, mask: Tensor) -> Module:
    """Prunes the parameter `name` with `CustomFromMask`."""
    CustomFromMask.apply(module, name, mask)
    return module


def l1_unstructured(
    module: Module, name: str, amount: float, importance_scores: Tensor | None = None
) -> Module:
    """Prunes the parameter `name` with `L1Unstructured`."""
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_unstructured(module: Module, name: str, amount: float) -> Module:
    """Prunes the parameter `name` with `RandomUnstructured`."""
    RandomUnstructured.apply(module, name, amount)
    return module


def ln_structured(
    module: Module,
    name: str,
    amount: float,
    n: float,
    dim: int,
    importance_scores: Tensor | None = None,
) -> Module:
    """Prunes the parameter `name` with `LnStructured`."""
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def random_structured(module: Module, name: str, amount: float, dim: int) -> Module:
    """Prunes the parameter `name` with `RandomStructured`."""
    RandomStructured.apply(module, name, amount, dim)
    return module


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
        CustomFromMask.apply(module, name, piece.view_as(getattr(module, name)))


def _hook_keys(module: Module) -> dict[str, int]:
    """By the name of the tensor that each masks."""
    hooks = module._hooks_in("_forward_pre_hooks").items()
    return {x._tensor_name: key for key, x in hooks if isinstance(x, BasePruningMethod)}


def remove(module: Module, name: str) -> Module:
    """Makes the pruning permanent: `name` is the original parameter again, with its zeros."""
    if (key := _hook_keys(module).get(name)) is None:
        raise ValueError(f"prune.remove: '{name}' of {type(module).__name__} is not pruned")
    weight = getattr(module, f"{name}_orig")
    weight.data = module._forward_pre_hooks.pop(key).apply_mask(module).detach()
    for suffix in ("", "_orig", "_mask"):
        delattr(module, name + suffix)
    module.register_parameter(name, weight)
    return module


def is_pruned(module: Module) -> bool:
    """Whether the module or a descendant has a mask."""
    return any(map(_hook_keys, module.modules()))
