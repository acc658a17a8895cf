"""The beta distribution, from which mixup draws its shares."""

from collections.abc import Sequence

import rushlight
from rushlight import Tensor
from rushlight.distributions.distribution import Distribution, broadcast_all
from rushlight.distributions.gamma import draw_log_gamma


class Beta(Distribution):
    """Values in (0, 1), drawn towards 1 by `concentration1` and towards 0 by `concentration0`.

    Its samples have no gradient.
    """

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.concentration1, self.concentration0 = broadcast_all(concentration1, concentration0)
        self._total = self.concentration1 + self.concentration0
        super().__init__(self._total.shape, validate_args=validate_args)
        if self._validate_args:
            holds = (self.concentration1 > 0) & (self.concentration0 > 0) & self._total.isfinite()
            self._require(holds, "the concentrations must be positive and finite")

    @property
    def mean(self) -> Tensor:
        return self.concentration1 / self._total

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self._total + 1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        ones, zeros = (
            draw_log_gamma(c.detach().double().expand(self._extended_shape(sample_shape)))
            for c in (self.concentration1, self.concentration0)
        )
        limits = rushlight.finfo(self._total.dtype)
        return (ones - zeros).sigmoid().to(self._total.dtype).clamp(limits.tiny, 1 - limits.eps / 2)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._check_value(value)
            self._require((value >= 0) & (value <= 1), "'value' must be from 0 to 1")
        a, b = self.concentration1, self.concentration0
        return (a - 1).xlogy(value) + (b - 1).xlogy(1 - value) - self._log_normalizer()

    def entropy(self) -> Tensor:
        a, b, total = self.concentration1, self.concentration0, self._total
        parts = (a - 1) * a.digamma() + (b - 1) * b.digamma()
        return self._log_normalizer() - parts + (total - 2) * total.digamma()

    def _log_normalizer(self) -> Tensor:
        return self.concentration1.lgamma() + self.concentration0.lgamma() - self._total.lgamma()

    def __repr__(self) -> str:
        return self._describe(
            concentration1=self.concentration1, concentration0=self.concentration0
        )
