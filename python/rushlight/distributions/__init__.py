"""Probability distributions, to sample from and to score samples with."""

from rushlight.distributions.bernoulli import Bernoulli as Bernoulli
from rushlight.distributions.beta import Beta as Beta
from rushlight.distributions.categorical import Categorical as Categorical
from rushlight.distributions.dirichlet import Dirichlet as Dirichlet
from rushlight.distributions.distribution import Distribution as Distribution
from rushlight.distributions.gamma import Gamma as Gamma
from rushlight.distributions.independent import Independent as Independent
from rushlight.distributions.kl import kl_divergence as kl_divergence, register_kl as register_kl
from rushlight.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from rushlight.distributions.normal import Normal as Normal
from rushlight.distributions.uniform import Uniform as Uniform
