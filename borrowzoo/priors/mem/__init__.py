"""Which supplements a MEM includes: priors on the patterns, and selections made beforehand."""

from .rbf import RBF, Feature
from .selection import ClusteredSources, Selection, TopSources
from .weights import Exchangeable, ModelWeights, Sources

__all__ = [
    "RBF",
    "ClusteredSources",
    "Exchangeable",
    "Feature",
    "ModelWeights",
    "Selection",
    "Sources",
    "TopSources",
]
