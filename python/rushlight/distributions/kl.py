"""The Kullback-Leibler divergence between distributions."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from rushlight import _C, Tensor
from rushlight.distributions.bernoulli import Bernoulli
from rushlight.distributions.categorical import Categorical
from rushlight.distributions.distribution import Distribution
from rushlight.distributions.independent import Independent
from rushlight.distributions.multivariate_normal import MultivariateNormal
from rushlight.distributions.normal import Normal

Rule = Callable[[Any, Any], Tensor]

_rules: dict[tuple[type, type], Rule] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[Rule], Rule]:
    """Decorates the function that gives the divergence for two classes and their subclasses."""

    def register(rule: Rule) -> Rule:
        _rules[type_p, type_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of log(p / q) under `p`, for each member of the batch."""
    for types in itertools.product(type(p).__mro__, type(q).__mro__):
        if types in _rules:
            return _rules[types](p, q)
    raise NotImplementedError(
        f"kl_divergence: no rule for {type(p).__name__} and {type(q).__name__}"
    )


def _terms(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """p * log(p / q), with its limits where a probability is zero."""
    return _C.where(
        p == 0, 0, _C.where(q == 0, math.inf, p * _C.where((p == 0) | (q == 0), 0, log_ratio))
    )


@register_kl(Normal, Normal)
def _between_normals(p: Normal, q: Normal) -> Tensor:
    ratio = p.scale / q.scale
    return 0.5 * (ratio.square() + ((p.loc - q.loc) / q.scale).square() - 1) - ratio.log()


@register_kl(Categorical, Categorical)
def _between_dice(p: Categorical, q: Categorical) -> Tensor:
    return _terms(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Bernoulli, Bernoulli)
def _between_coins(p: Bernoulli, q: Bernoulli) -> Tensor:
    ones = _terms(p.probs, q.probs, _C.log_sigmoid(p.logits) - _C.log_sigmoid(q.logits))
    zeros = _terms(1 - p.probs, 1 - q.probs, _C.log_sigmoid(-p.logits) - _C.log_sigmoid(-q.logits))
    return ones + zeros


@register_kl(Independent, Independent)
def _between_products(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("kl_divergence: the two join different numbers of dimensions")
    return p._joined(kl_divergence(p.base_dist, q.base_dist))


@register_kl(MultivariateNormal, MultivariateNormal)
def _between_normal_vectors(p: MultivariateNormal, q: MultivariateNormal) -> Tensor:
    return q._whitened_squares(p.scale_tril) / 2 - q.log_prob(p.loc) - p.entropy()
