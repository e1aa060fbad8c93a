"""Quantities of a `FusionForest` or `BART` fit, on its own rows or on new ones."""

from .effects import acceleration_factor, error_density, forest_component, treatment_effect
from .importance import variable_importance
from .projection import projection
from .survival import rmst_difference, survival_curves, survival_difference

__all__ = [
    "acceleration_factor",
    "error_density",
    "forest_component",
    "projection",
    "rmst_difference",
    "survival_curves",
    "survival_difference",
    "treatment_effect",
    "variable_importance",
]
