"""Who a fit borrowed from, and how much."""

from .borrowing import borrowing, esss, model_weight, top_models

__all__ = ["borrowing", "esss", "model_weight", "top_models"]
