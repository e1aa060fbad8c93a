"""Small real tables, and simulators that also return the truth."""

from .._exports import export

export(globals(), ["confounding", "forest", "pooling", "mixture", "basket", "mem"])
