"""Figures, as functions of a fit."""

from .confounding import odds_ratios, overlap
from .forest import confounding_function, effects, error_densities, projection, survival
from .mem import borrowing_map, inclusion, posterior
from .mixture import source_estimates
from .pooling import group_effects, shrinkage

__all__ = [
    "borrowing_map",
    "confounding_function",
    "effects",
    "error_densities",
    "group_effects",
    "inclusion",
    "odds_ratios",
    "overlap",
    "posterior",
    "projection",
    "shrinkage",
    "source_estimates",
    "survival",
]
