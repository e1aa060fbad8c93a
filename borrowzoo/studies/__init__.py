"""Simulation studies: the bias, coverage and error rates of any model."""

from .result import Study
from .run import study

__all__ = ["Study", "study"]
