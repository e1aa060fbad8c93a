"""One model for the means of many sources, whether they cluster or vary continuously."""

from .factory import SourceMixture

__all__ = ["SourceMixture"]
