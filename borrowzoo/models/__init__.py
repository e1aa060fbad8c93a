"""Model factories: frozen descriptions that build plain PyMC models."""

from .._exports import export

export(globals(), ["confounding", "forest", "modular", "pooling", "mixture", "basket", "mem"])
