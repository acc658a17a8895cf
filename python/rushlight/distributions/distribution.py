"""The base class of distributions."""

from collections.abc import Sequence

import rushlight
from rushlight import Size, Tensor


def broadcast_all(*values: Tensor | float) -> tuple[Tensor, ...]:
    """Parameters as tensors of one shape. Numbers take the dtype and device of the first tensor."""
    model = next((t for t in values if isinstance(t, Tensor)), rushlight.empty(0))
    tensors = [t if isinstance(t, Tensor) else model.new_full((), t) for t in values]
    return rushlight.broadcast_tensors(*tensors)


class Distribution:
    """A batch of distributions over events of one shape.

    A sample has the shape `sample_shape + batch_shape + event_shape`. With `validate_args`, which
    is on by default, a parameter or a value outside its range is a ValueError.
    """

    has_rsample = False
    has_enumerate_support = False
    _validate_args = True

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape = Size(batch_shape)
        self.event_shape = Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        Distribution._validate_args = value

    @property
    def mean(self) -> Tensor:
        raise NotImplementedError

    @property
    def mode(self) -> Tensor:
        raise NotImplementedError

    @property
    def variance(self) -> Tensor:
        raise NotImplementedError

    @property
    def stddev(self) -> Tensor:
        return self.variance.sqrt()

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws values, which have no gradient."""
        with rushlight.no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draws values as a differentiable function of the parameters."""
        raise NotImplementedError(f"{type(self).__name__} has no differentiable samples")

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the density, or of the probability, at `value`."""
        raise NotImplementedError

    def entropy(self) -> Tensor:
        raise NotImplementedError

    def perplexity(self) -> Tensor:
        return self.entropy().exp()

    def _extended_shape(self, sample_shape: Sequence[int] = ()) -> Size:
        return Size((*sample_shape, *self.batch_shape, *self.event_shape))

    def _require(self, holds: Tensor, rule: str) -> None:
        if not holds.all():
            raise ValueError(f"{type(self).__name__}: {rule}")

    def _check_value(self, value: Tensor) -> None:
        if not isinstance(value, Tensor):
            raise ValueError(f"{type(self).__name__}: 'value' must be a Tensor")
        shape = self._extended_shape()
        if any(1 != a != b != 1 for a, b in zip(value.shape[::-1], shape[::-1], strict=False)):
            raise ValueError(
                f"{type(self).__name__}: 'value' {list(value.shape)} does not fit {list(shape)}"
            )

    def _describe(self, **parameters: Tensor) -> str:
        shown = (
            f"{name}: {p.item() if p.numel() == 1 else p.shape}" for name, p in parameters.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class Finite(Distribution):
    """A distribution over the integers below `_num_events`, given by `probs` or by `logits`."""

    has_enumerate_support = True
    _num_events: int
    _param: Tensor
    _is_logits: bool

    @property
    def param_shape(self) -> Size:
        return self._param.shape

    def _choose(self, probs: Tensor | float | None, logits: Tensor | float | None) -> Tensor:
        if (probs is None) == (logits is None):
            raise ValueError(f"{type(self).__name__}: give either 'probs' or 'logits'")
        self._is_logits = probs is None
        given = logits if probs is None else probs
        return (
            given
            if isinstance(given, Tensor)
            else rushlight.tensor(given, dtype=rushlight.get_default_dtype())
        )

    def _inner_probs(self) -> Tensor:
        """The given probabilities, kept off 0 and 1 so that their logarithms are finite."""
        eps = rushlight.finfo(self._param.dtype).eps
        return self._param.clamp(eps, 1 - eps)

    def _support(self, dtype: rushlight.dtype, expand: bool) -> Tensor:
        values = rushlight.arange(self._num_events, dtype=dtype, device=self._param.device)
        values = values.view(-1, *[1] * len(self.batch_shape))
        return values.expand(-1, *self.batch_shape) if expand else values

    def _check_value(self, value: Tensor) -> None:
        super()._check_value(value)
        is_event = (value >= 0) & (value < self._num_events) & (value == value.long())
        self._require(is_event, f"'value' must hold integers from 0 to {self._num_events - 1}")

    def __repr__(self) -> str:
        return self._describe(**{"logits" if self._is_logits else "probs": self._param})
