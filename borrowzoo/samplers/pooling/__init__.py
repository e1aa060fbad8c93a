"""Samplers for mixed models."""

from .samplers import IntegratedNUTS, WhitenedNUTS

__all__ = ["IntegratedNUTS", "WhitenedNUTS"]
