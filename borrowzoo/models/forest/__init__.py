"""Sums of forests: the fusion of a trial with real-world data, and plain BART."""

from .bart import BART
from .fusion import FusionForest
from .variable import forest_variable

__all__ = ["BART", "FusionForest", "forest_variable"]
