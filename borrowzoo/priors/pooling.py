"""The prior on correlations between a group's effects."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..arguments import positive_number
from .base import Prior

__all__ = ["LKJ"]


@dataclass(frozen=True, repr=False)
class LKJ(Prior):
    """The LKJ prior on a correlation matrix: uniform at `eta=1`, nearer the identity above that.

    To use another prior on correlations, subclass `Prior`. Its `create(name, shape=(k, k))` must
    return the matrix's lower Cholesky factor, as this one does.
    """

    eta: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "eta", positive_number("LKJ's eta", self.eta))

    def create(self, name: str, **shape: Any) -> Any:
        import pymc as pm
        import pytensor.tensor as pt

        # pm.LKJCorr draws with a scan, which is slow to compile.
        size = shape["shape"][0]
        shapes = self.partial_shapes(size)
        partials = 2 * pm.Beta(name, shapes, shapes) - 1
        below = np.tril_indices(size, -1)
        log_left = pt.zeros((size, size))[below].set(0.5 * pt.log1p(-(partials**2)))
        lengths = pt.exp(log_left @ np.triu(np.ones((size, size)), 1))
        return pt.as_tensor(np.eye(size))[below].set(partials) * lengths

    def partial_shapes(self, size: int) -> np.ndarray:
        """b, row by row, where (1 + ρ) / 2 is Beta(b, b) for each canonical partial correlation."""
        return self.eta + (size - 2 - np.tril_indices(size, -1)[1]) / 2

    def log_density(self, correlations: np.ndarray) -> np.ndarray:
        """The log-density of each matrix in a stack."""
        from scipy.special import betaln

        shapes = self.partial_shapes(correlations.shape[-1])
        log_volume = np.sum((2 * shapes - 1) * np.log(2) + betaln(shapes, shapes))
        return (self.eta - 1) * np.linalg.slogdet(correlations)[1] - log_volume
