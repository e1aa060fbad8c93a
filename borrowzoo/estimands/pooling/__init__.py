"""Functions of a `PartialPooling` fit."""

from .groups import group_effects, intraclass_correlation, shrinkage

__all__ = ["group_effects", "intraclass_correlation", "shrinkage"]
