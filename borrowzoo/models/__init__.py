"""Model factories: frozen descriptions that build plain PyMC models."""

from .basket import BasketMEM
from .confounding import ConfounderImputation, PropensityAdjustment
from .forest import BART, FusionForest, forest_variable
from .mem import MEM
from .mixture import SourceMixture
from .modular import Modular
from .pooling import IdentifiabilityWarning, PartialPooling

__all__ = [
    "BART",
    "MEM",
    "BasketMEM",
    "ConfounderImputation",
    "FusionForest",
    "IdentifiabilityWarning",
    "Modular",
    "PartialPooling",
    "PropensityAdjustment",
    "SourceMixture",
    "forest_variable",
]
