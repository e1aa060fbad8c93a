"""Samplers. Each factory names its own; pass another as `bz.sample(..., sampler=)`."""

from typing import Any

from ..factory import Sampler, Settings
from .exact import Exact
from .general import General
from .nuts import NUTS


def __getattr__(name: str) -> Any:
    # The step subclasses PyMC's, and `import borrowzoo` does not wait for PyMC.
    if name == "ForestStep":
        from .forest_step import ForestStep

        return ForestStep
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


from .._exports import export  # noqa: E402

export(globals(), ["confounding", "cut", "forest", "pooling", "mixture", "basket", "mem"])
