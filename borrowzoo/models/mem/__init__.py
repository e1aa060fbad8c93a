"""Multisource exchangeability models."""

from .factory import MEM

__all__ = ["MEM"]
