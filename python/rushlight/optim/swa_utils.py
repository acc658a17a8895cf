"""Averaging a model's weights over training (Izmailov et al., 2018)."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import rushlight
from rushlight import Tensor, nn
from rushlight.nn.modules.batchnorm import _BatchNorm
from rushlight.optim.lr_scheduler._base import CURVES, LRScheduler, linear
from rushlight.optim.optimizer import Optimizer

Average = Callable[[Tensor, Tensor, Any], Tensor]  # Of the mean, a new value and the count so far.
MultiAverage = Callable[[list[Tensor], list[Tensor], Any], None]  # The same for lists, in place.


def get_swa_avg_fn() -> Average:
    """The plain mean."""
    return lambda mean, value, count: mean + (value - mean) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """The exponential moving average."""
    if not 0 <= decay <= 1:
        raise ValueError(f"'decay' {decay} is outside [0, 1]")
    return lambda mean, value, count: decay * mean + (1 - decay) * value


def get_swa_multi_avg_fn() -> MultiAverage:
    """The plain mean, for `multi_avg_fn`."""
    return _in_place(get_swa_avg_fn(), lambda count: 1 / (float(count) + 1))


def get_ema_multi_avg_fn(decay: float = 0.999) -> MultiAverage:
    """The exponential moving average, for `multi_avg_fn`."""
    return _in_place(get_ema_avg_fn(decay), lambda count: 1 - decay)


def _in_place(average: Average, share: Callable[[Any], float]) -> MultiAverage:
    """`average`, which gives a new value the weight `share(count)`, in one pass over floats."""

    @rushlight.no_grad()
    def update(means: list[Tensor], values: list[Tensor], count: Any) -> None:
        weight = share(count)
        for mean, value in zip(means, values, strict=True):
            if mean.is_floating_point() and mean.dtype == value.dtype:
                mean.lerp_(value, weight)
            else:
                mean.copy_(average(mean, value, count))

    return update


def _for_lists(average: Average) -> MultiAverage:
    def update(means: list[Tensor], values: list[Tensor], count: Any) -> None:
        for mean, value in zip(means, values, strict=True):
            mean.copy_(average(mean, value, count))

    return update


class AveragedModel(nn.Module):
    """A copy of `model` whose parameters are the mean of those shown to `update_parameters`.

    Buffers are averaged too with `use_buffers`, and are otherwise the latest ones.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: nn.Module,
        device: rushlight.device | str | None = None,
        avg_fn: Average | None = None,
        multi_avg_fn: MultiAverage | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise ValueError("AveragedModel: 'avg_fn' excludes 'multi_avg_fn'")
        self.module = copy.deepcopy(model).to(device)
        self.register_buffer("n_averaged", rushlight.tensor(0, device=device))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    def update_parameters(self, model: nn.Module) -> None:
        """Adds the present state of `model` to the mean."""
        latest = _for_lists(lambda mean, value, count: value)
        average = self.multi_avg_fn or (
            _for_lists(self.avg_fn) if self.avg_fn else get_swa_multi_avg_fn()
        )
        with rushlight.no_grad():
            for kind, is_averaged in ("parameters", True), ("buffers", self.use_buffers):
                means = list(getattr(self.module, kind)())
                pairs = zip(means, getattr(model, kind)(), strict=True)
                update = average if is_averaged and self.n_averaged else latest
                update(means, [value.to(mean.device) for mean, value in pairs], self.n_averaged)
            self.n_averaged.add_(1)


def update_bn(
    loader: Iterable[Any], model: nn.Module, device: rushlight.device | str | None = None
) -> None:
    """Recomputes the batch norms' statistics from batches, or the first item of each."""
    momenta = {norm: norm.momentum for norm in model.modules() if isinstance(norm, _BatchNorm)}
    was_training = model.training
    for norm in momenta:
        norm.reset_running_stats()
        norm.momentum = None
    try:
        with rushlight.no_grad():
            for batch in loader if momenta else ():
                model.train()((batch[0] if isinstance(batch, list | tuple) else batch).to(device))
    finally:
        for norm, momentum in momenta.items():
            norm.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` in `anneal_epochs`, along a cosine or a line, and stays."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: str = "cos",
        last_epoch: int = -1,
    ) -> None:
        self._require(anneal_strategy in CURVES, f"'anneal_strategy' must be in {list(CURVES)}")
        self._require(anneal_epochs >= 0, f"'anneal_epochs' cannot be {anneal_epochs}")
        rates = self._for_each_group(optimizer, "swa_lr", swa_lr)
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["swa_lr"] = rate
        self.anneal_epochs, self._anneal_strategy = anneal_epochs, anneal_strategy
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        before, now = (self._remaining(self._step_count - back) for back in (2, 1))
        kept = now / before if before else 0.0
        return [linear(g["swa_lr"], g["lr"], kept) for g in self.optimizer.param_groups]

    def _remaining(self, step: int) -> float:
        """How much of the way to `swa_lr` is left."""
        if step >= self.anneal_epochs or self.anneal_epochs == 0:
            return 0.0
        return CURVES[self._anneal_strategy](1, 0, max(step, 0) / self.anneal_epochs)
