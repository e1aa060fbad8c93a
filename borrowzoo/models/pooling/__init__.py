"""Partial pooling: regression with lme4's group terms."""

from .factory import PartialPooling
from .identifiability import IdentifiabilityWarning

__all__ = ["IdentifiabilityWarning", "PartialPooling"]
