"""Covariates as a forest model sees them: bins for the trees, and features for the smooth terms.

All take a (row, covariate) matrix of floats, with NaN for a missing value and 0, 1, ... for the
levels of a category. Each has plain lists as its fields, so `asdict` gives its JSON state.
"""

from .basis import Basis
from .grid import Grid

__all__ = ["Basis", "Grid"]
