"""Priors of the forest models."""

from .errors import Errors
from .trees import Forest, PymcBartForest

__all__ = ["Errors", "Forest", "PymcBartForest"]
