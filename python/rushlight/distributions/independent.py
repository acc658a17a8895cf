"""Treating some of a batch's dimensions as those of one event."""

from collections.abc import Sequence

from rushlight import Tensor
from rushlight.distributions.distribution import Distribution


class Independent(Distribution):
    """`base_distribution`, with its last `reinterpreted_batch_ndims` batch dimensions joined."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        shape = base_distribution.batch_shape
        if not 0 <= (kept := len(shape) - reinterpreted_batch_ndims) <= len(shape):
            raise ValueError(
                f"Independent: {list(shape)} lacks {reinterpreted_batch_ndims} dimensions"
            )
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.has_rsample = base_distribution.has_rsample
        super().__init__(shape[:kept], shape[kept:] + base_distribution.event_shape, validate_args)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._joined(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._joined(self.base_dist.entropy())

    def _joined(self, terms: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return terms.sum(list(range(-count, 0))) if count else terms

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"
