"""Checks that any regression's reader can add to its `findings`."""

from .influence import prior_influence
from .separation import separation

__all__ = ["prior_influence", "separation"]
