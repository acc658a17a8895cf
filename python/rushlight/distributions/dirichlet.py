"""The Dirichlet distribution."""

from collections.abc import Sequence

import rushlight
from rushlight import Tensor
from rushlight.distributions.distribution import Distribution
from rushlight.distributions.gamma import draw_log_gamma


class Dirichlet(Distribution):
    """Vectors of shares that sum to 1. Its samples have no gradient."""

    def __init__(self, concentration: Tensor, validate_args: bool | None = None) -> None:
        if concentration.dim() < 1:
            raise ValueError("Dirichlet: 'concentration' must have at least one dimension")
        self.concentration, self._total = concentration, concentration.sum(-1)
        super().__init__(concentration.shape[:-1], concentration.shape[-1:], validate_args)
        if self._validate_args:
            self._require(concentration > 0, "'concentration' must be positive")

    @property
    def mean(self) -> Tensor:
        return self.concentration / self._total[..., None]

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.mean) / (self._total[..., None] + 1)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        shapes = self.concentration.detach().double().expand(self._extended_shape(sample_shape))
        shares = draw_log_gamma(shapes).softmax(-1).to(self._total.dtype)
        return shares.clamp_min(rushlight.finfo(shares.dtype).tiny)

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._check_value(value)
            is_share = (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < 1e-6)
            self._require(is_share, "'value' must hold shares that sum to 1")
        return (self.concentration - 1).xlogy(value).sum(-1) - self._log_normalizer()

    def entropy(self) -> Tensor:
        gaps = self.concentration.digamma() - self._total.digamma()[..., None]
        return self._log_normalizer() - ((self.concentration - 1) * gaps).sum(-1)

    def _log_normalizer(self) -> Tensor:
        return self.concentration.lgamma().sum(-1) - self._total.lgamma()

    def __repr__(self) -> str:
        return self._describe(concentration=self.concentration)
