"""Random choices among other transforms."""

import bisect
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import rushlight
from rushlight.vision.transforms._draws import uniform
from rushlight.vision.transforms._fixed import Compose, Transform

__all__ = ["RandomApply", "RandomChoice", "RandomOrder"]


@dataclass(eq=False)
class _Chooser(Transform):
    transforms: Sequence[Callable[..., Any]]

    def _choose(self) -> Sequence[Callable[..., Any]]:
        raise NotImplementedError

    def forward(self, img: Any) -> Any:
        return Compose(self._choose())(img)


@dataclass(eq=False)
class RandomApply(_Chooser):
    """Applies all of `transforms` with probability `p`, and otherwise none."""

    p: float = 0.5

    def _choose(self) -> Sequence[Callable[..., Any]]:
        return self.transforms if uniform() < self.p else []


@dataclass(eq=False)
class RandomChoice(_Chooser):
    """Applies one of `transforms`, chosen evenly or with the weights `p`."""

    p: Sequence[float] | None = None

    def _choose(self) -> Sequence[Callable[..., Any]]:
        totals = list(itertools.accumulate(self.p or [1] * len(self.transforms)))
        return [self.transforms[bisect.bisect(totals, uniform(0, totals[-1]))]]


@dataclass(eq=False)
class RandomOrder(_Chooser):
    """Applies all of `transforms`, in a random order."""

    def _choose(self) -> Sequence[Callable[..., Any]]:
        return [self.transforms[i] for i in rushlight.randperm(len(self.transforms)).tolist()]
