"""Quantities of interest, as functions of a fit."""

from .._exports import export

export(globals(), ["confounding", "forest", "pooling", "mixture", "basket", "mem"])
