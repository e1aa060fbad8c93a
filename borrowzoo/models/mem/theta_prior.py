"""The prior of theta, in the forms that the quadrature, the graph and the fit need."""

from dataclasses import dataclass

import numpy as np

from ...kernels.mem.families import Binomial, Family, Gaussian, Poisson
from ...kernels.mem.posterior import AnyPrior
from ...kernels.mem.quadrature import Function
from ...priors import Beta, Flat, Gamma, Prior, Uniform
from ...priors.conjugacy import conjugate
from ...priors.distributions import Distribution


@dataclass(frozen=True)
class ThetaPrior:
    """`log_density` is None for a flat prior, and `unconjugated` for the family's own."""

    given: Prior | None
    description: str
    log_density: Function | None
    unconjugated: AnyPrior | None

    @classmethod
    def of(cls, given: Prior | None, family: Family) -> "ThetaPrior":
        if isinstance(family, Binomial | Poisson):
            kind = Beta if isinstance(family, Binomial) else Gamma
            if given is None or conjugate(given, kind):
                own = kind(family.alpha, family.beta)
                return cls(own, repr(own), own.log_density, None)
        if given is None or (isinstance(family, Gaussian) and conjugate(given, Flat)):
            return cls(None, "flat", None, None)
        if isinstance(given, Distribution) and given.compiled() is not None:
            # The others are smooth and have one mode, which the quadrature finds unaided.
            ends = [given.lower, given.upper] if isinstance(given, Uniform) else []
            prior = AnyPrior(given.log_density, np.array(ends))
        else:
            from .graph import compiled_prior

            prior = compiled_prior(given)
        if not isinstance(family, Gaussian):
            prior = prior.normalised(family)
        return cls(given, repr(given), prior.log_density, prior)
