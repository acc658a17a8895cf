"""The normal distribution over vectors."""

import math
from collections.abc import Sequence

import rushlight
from rushlight import Tensor, linalg
from rushlight.distributions.distribution import Distribution


class MultivariateNormal(Distribution):
    """Its spread is given by a covariance, its inverse, or its lower Cholesky factor."""

    has_rsample = True

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        given = [x for x in (covariance_matrix, precision_matrix, scale_tril) if x is not None]
        if len(given) != 1 or loc.dim() < 1 or given[0].shape[-2:] != (loc.shape[-1],) * 2:
            raise ValueError("MultivariateNormal: needs vectors, and one kind of matrix that fits")
        try:
            spread = given[0] if precision_matrix is None else linalg.inv(precision_matrix)
            self._factor = linalg.cholesky(spread) if scale_tril is None else scale_tril
        except linalg.LinAlgError:
            raise ValueError("MultivariateNormal: the matrix is not positive definite") from None
        batch = rushlight.broadcast_shapes(loc.shape[:-1], self._factor.shape[:-2])
        self.loc = loc.expand(*batch, -1)
        super().__init__(batch, loc.shape[-1:], validate_args)
        if self._validate_args:
            self._require(~loc.isnan(), "'loc' must not be NaN")
            if scale_tril is None:
                self._require(
                    given[0].isclose(given[0].mT, atol=1e-6), "the matrix must be symmetric"
                )
            self._require(self._factor.triu(1) == 0, "'scale_tril' must be lower triangular")
            self._require(linalg.diagonal(self._factor) > 0, "the diagonal must be positive")

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def scale_tril(self) -> Tensor:
        return self._factor.expand(*self.batch_shape, -1, -1)

    @property
    def covariance_matrix(self) -> Tensor:
        return self.scale_tril @ self.scale_tril.mT

    @property
    def precision_matrix(self) -> Tensor:
        return linalg.inv(self.covariance_matrix)

    @property
    def variance(self) -> Tensor:
        return self.scale_tril.square().sum(-1)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + (self._factor @ noise[..., None])[..., 0]

    def log_prob(self, value: Tensor) -> Tensor:
        if self._validate_args:
            self._check_value(value)
        return -self._whitened_squares((value - self.loc)[..., None]) / 2 - self._log_normalizer()

    def entropy(self) -> Tensor:
        return (self._log_normalizer() + self.event_shape[0] / 2).expand(self.batch_shape)

    def _whitened_squares(self, columns: Tensor) -> Tensor:
        return (linalg.inv(self._factor.tril()) @ columns).square().sum((-2, -1))

    def _log_normalizer(self) -> Tensor:
        return (linalg.diagonal(self._factor).log() + math.log(2 * math.pi) / 2).sum(-1)

    def __repr__(self) -> str:
        return self._describe(loc=self.loc, scale_tril=self.scale_tril)
