"""The likelihoods of the parameter that sources may share."""

from .base import Counts, Family
from .binomial import Binomial
from .gaussian import Gaussian
from .poisson import Poisson

__all__ = ["FAMILIES", "Binomial", "Counts", "Family", "Gaussian", "Poisson"]

FAMILIES: dict[str, type[Family]] = {"gaussian": Gaussian, "binomial": Binomial, "poisson": Poisson}
