"""Samplers. Each factory names its own; pass another as `bz.sample(..., sampler=)`."""

from typing import Any

from ..factory import Sampler, Settings
from .basket import BasketGibbs
from .confounding import FusedNUTS
from .cut import Cut
from .exact import Exact
from .forest import Gibbs
from .general import General
from .mixture import MixtureGibbs
from .nuts import NUTS
from .pooling import IntegratedNUTS, WhitenedNUTS

__all__ = [
    "NUTS",
    "BasketGibbs",
    "Cut",
    "Exact",
    "ForestStep",
    "FusedNUTS",
    "General",
    "Gibbs",
    "IntegratedNUTS",
    "MixtureGibbs",
    "Sampler",
    "Settings",
    "WhitenedNUTS",
]


def __getattr__(name: str) -> Any:
    # The step subclasses PyMC's, and `import borrowzoo` does not wait for PyMC.
    if name == "ForestStep":
        from .forest_step import ForestStep

        return ForestStep
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
