"""Two PyMC models, joined so that information flows only from the first to the second."""

from .factory import Modular

__all__ = ["Modular"]
