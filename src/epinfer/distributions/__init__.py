"""Distributions, each defined once for NumPy, JAX and the generated kernels."""

from epinfer.distributions.base import Continuous, Distribution
from epinfer.distributions.continuous import Beta, HalfNormal, Normal, Uniform
from epinfer.distributions.discrete import (
    BetaBinomial,
    Binomial,
    NegBinomial,
    Poisson,
    RoundedNormal,
)
from epinfer.distributions.durations import Exponential, Gamma, LogNormal, Weibull
from epinfer.distributions.heavy_tailed import Cauchy, HalfCauchy, StudentT
from epinfer.distributions.maths import NUMPY
from epinfer.distributions.prior import Prior

__all__ = ["FAMILIES", "NUMPY", "Continuous", "Distribution", "Prior"]

FAMILIES: dict[str, type[Distribution]] = {
    family.__name__: family
    for family in (
        *(Uniform, Normal, HalfNormal, LogNormal, Beta, Gamma, Exponential),
        *(Weibull, StudentT, Cauchy, HalfCauchy),
        *(Binomial, BetaBinomial, Poisson, NegBinomial, RoundedNormal),
    )
}
