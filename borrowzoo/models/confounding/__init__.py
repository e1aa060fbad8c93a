"""Adjustment for confounders that only a small supplementary table records."""

from .imputation import ConfounderImputation
from .propensity import PropensityAdjustment

__all__ = ["ConfounderImputation", "PropensityAdjustment"]
