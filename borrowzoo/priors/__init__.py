"""Priors: ready-made ones, and the base classes to subclass."""

from .._exports import export
from .base import Prior
from .distributions import (
    Beta,
    Cauchy,
    Exponential,
    Flat,
    Gamma,
    HalfCauchy,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    LogNormal,
    Normal,
    StudentT,
    Uniform,
)

export(globals(), ["confounding", "forest", "pooling", "mixture", "basket", "mem"])
