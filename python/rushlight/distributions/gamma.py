"""The gamma distribution."""

from collections.abc import Sequence

import rushlight
from rushlight import Tensor
from rushlight.distributions.distribution import Distribution, broadcast_all


def draw_log_gamma(shape: Tensor) -> Tensor:
    """Logarithms of gamma variates, by Marsaglia and Tsang's method. Small ones would underflow."""
    if not ((shape > 0) & shape.isfinite()).all():  # No draw would ever be accepted.
        raise ValueError("a concentration must be positive and finite")
    d = shape + 2 / 3
    result, is_open = rushlight.empty_like(d), rushlight.ones_like(d, dtype=rushlight.bool)
    while is_open.any():
        noise = rushlight.randn_like(d)
        v = (1 + noise / (9 * d).sqrt()) ** 3
        fits = is_open & (rushlight.rand_like(d).log() < noise**2 / 2 + d * (1 - v + v.log()))
        result, is_open = rushlight.where(fits, (d * v).log(), result), is_open & ~fits
    return result + (-rushlight.rand_like(d)).log1p() / shape


class Gamma(Distribution):
    """Positive values with the mean `concentration / rate`. Its samples have no gradient."""

    def __init__(
        self, concentration: Tensor | float, rate: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.concentration, self.rate = broadcast_all(concentration, rate)
        super().__init__(self.rate.shape, validate_args=validate_args)
        if self._validate_args:
            self._require((self.concentration > 0) & (self.rate > 0), "both must be positive")

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shapes = self.concentration.detach().double().expand(self._extended_shape(sample_shape))
        values = (draw_log_gamma(shapes).exp() / self.rate.detach()).to(self.rate.dtype)
        return values.clamp_min(rushlight.finfo(values.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._check_value(value)
            self._require(value >= 0, "'value' must not be negative")
        shape, rate = self.concentration, self.rate
        return shape.xlogy(rate) + (shape - 1).xlogy(value) - rate * value - shape.lgamma()

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape - self.rate.log() + shape.lgamma() + (1 - shape) * shape.digamma()

    def __repr__(self) -> str:
        return self._describe(concentration=self.concentration, rate=self.rate)
