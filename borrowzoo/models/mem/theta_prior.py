"""The prior of theta, in the forms that the quadrature, the graph and the fit need."""

from dataclasses import dataclass

from ...kernels.mem.families import Binomial, Family, Gaussian, Poisson
from ...kernels.mem.posterior import normalised
from ...kernels.mem.quadrature import Function
from ...priors import Beta, Flat, Gamma, Prior
from ...priors.distributions import Distribution
from .data import conjugate


@dataclass(frozen=True)
class ThetaPrior:
    """`log_density` is None for a flat prior, and `unconjugated` for the family's own."""

    given: Prior | None
    description: str
    log_density: Function | None
    unconjugated: Function | None

    @classmethod
    def of(cls, given: Prior | None, family: Family) -> "ThetaPrior":
        if isinstance(family, Binomial | Poisson):
            kind = Beta if isinstance(family, Binomial) else Gamma
            if given is None or conjugate(given, kind):
                own = kind(family.alpha, family.beta)
                return cls(own, repr(own), own.log_density, None)
        if given is None:
            return cls(None, "flat", None, None)
        if isinstance(given, Distribution) and given.compiled() is not None:
            log_density: Function = given.log_density
        else:
            from .graph import compiled_log_density

            log_density = compiled_log_density(given)
        if not isinstance(family, Gaussian):
            log_density = normalised(log_density, family)
        return cls(given, repr(given), None if conjugate(given, Flat) else log_density, log_density)
