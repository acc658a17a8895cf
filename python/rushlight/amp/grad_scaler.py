"""Loss scaling, which keeps small float16 gradients from rounding to zero."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rushlight import _C, Tensor, no_grad

if TYPE_CHECKING:
    from rushlight.optim import Optimizer

_LARGEST_SCALE = 3.4028234663852886e38  # Of float32.


class GradScaler:
    """Scales the loss up and the gradients back down, and skips the steps in which they overflow.

    Each iteration calls `scale(loss).backward()`, `step(optimizer)` and `update()`. The scale
    shrinks after an overflow, and grows after `growth_interval` iterations without one. It is a
    Python number, so one scaler serves tensors on any `device`.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and not 0 < backoff_factor < 1 < growth_factor:
            raise ValueError(
                f"GradScaler: 'backoff_factor' ({backoff_factor}) must be between 0 and 1, "
                f"and 'growth_factor' ({growth_factor}) above 1"
            )
        self._enabled = enabled
        self._scale = float(init_scale)
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._growth_tracker = 0
        # By the id of each optimiser that this iteration has seen.
        self._overflowed: dict[int, bool] = {}
        self._stepped: set[int] = set()

    def scale(self, outputs: Any) -> Any:
        """A tensor times the scale, or a list or tuple of such."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, list | tuple):
            return type(outputs)(map(self.scale, outputs))
        if not isinstance(outputs, Tensor):
            raise ValueError(f"scale: 'outputs' must be tensors, not {type(outputs).__name__}")
        return outputs * outputs.new_full((), self._scale, dtype=_C.float32)

    @no_grad()
    def unscale_(self, optimizer: Optimizer) -> None:
        """Divides the optimiser's gradients by the scale. Call it before clipping them."""
        if not self._enabled:
            return
        if id(optimizer) in self._overflowed:
            raise RuntimeError("unscale_() or step() has already been called since update()")
        parameters = dict.fromkeys(p for group in optimizer.param_groups for p in group["params"])
        grads = [grad for p in parameters if (grad := p.grad) is not None]
        if _C.float16 in [grad.dtype for grad in grads]:
            raise ValueError("unscale_: float16 gradients cannot be unscaled; keep float32 weights")
        are_finite, others = _C._scale_gradients(grads, 1 / self._scale)
        self._overflowed[id(optimizer)] = not (_scale_each(others, 1 / self._scale) and are_finite)

    def step(self, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        """Unscales the gradients, and takes the optimiser's step if they are all finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if args or "closure" in kwargs:
            raise RuntimeError("step: a closure cannot be used with an enabled GradScaler")
        if id(optimizer) in self._stepped:
            raise RuntimeError("step: it has already been called; update() must come first")
        if id(optimizer) not in self._overflowed:
            self.unscale_(optimizer)
        self._stepped.add(id(optimizer))
        return None if self._overflowed[id(optimizer)] else optimizer.step(**kwargs)

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """Ends the iteration, and adapts the scale or sets it to `new_scale`."""
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = float(new_scale)
        elif not self._overflowed:
            raise RuntimeError("update: no step() or unscale_() has checked the gradients")
        elif any(self._overflowed.values()):
            self._scale *= self._backoff_factor
            self._growth_tracker = 0
        else:
            self._growth_tracker = (self._growth_tracker + 1) % self._growth_interval
            if self._growth_tracker == 0 and self._scale * self._growth_factor <= _LARGEST_SCALE:
                self._scale *= self._growth_factor
        self._overflowed.clear()
        self._stepped.clear()

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._scale if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale and its settings; empty if the scaler is off."""
        return {key: getattr(self, name) for key, name in _STATE.items() if self._enabled}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("load_state_dict: the state is empty, as its scaler was disabled")
        vars(self).update({name: state_dict[key] for key, name in _STATE.items()})


def _scale_each(grads: list[Tensor], factor: float) -> bool:
    """Whether they are then all finite."""
    if not grads:
        return True
    sums = [grad.mul_(factor).sum().to(grads[0].device) for grad in grads]
    # A finite sum has only finite terms, but finite terms may have an infinite sum.
    return bool(_C.stack(sums).isfinite().all()) or all(grad.isfinite().all() for grad in grads)


_STATE = {
    "scale": "_scale",
    "growth_factor": "_growth_factor",
    "backoff_factor": "_backoff_factor",
    "growth_interval": "_growth_interval",
    "_growth_tracker": "_growth_tracker",
}
