"""What a prior on which supplements are included must offer: sums over all 2^H such patterns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class PatternPrior(ABC):
    """A pattern's term at a point is its prior times exp(the sum of its supplements' ratios).

    `ratios` has the shape (point, supplement): the log of a supplement's likelihood at the point
    over its own marginal likelihood.
    """

    @abstractmethod
    def log_sum(self, ratios: np.ndarray) -> np.ndarray:
        """The log of the sum of all patterns' terms, at each point."""

    @abstractmethod
    def inclusion(self, ratios: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Each supplement's inclusion probability, averaged over points of this `mass`."""

    @abstractmethod
    def draw(self, ratios: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """A pattern at each point, from H + 3 uniforms a point."""

    @property
    @abstractmethod
    def statistics(self) -> np.ndarray:
        """(statistic, supplement): a pattern's prior depends only on its totals of these."""

    @abstractmethod
    def log_prior_of(self, totals: np.ndarray) -> np.ndarray:
        """The log prior probability of the patterns with these (statistic, pattern) totals."""

    def log_prior(self, patterns: np.ndarray) -> np.ndarray:
        """The log prior probability of each row of a boolean (pattern, supplement) array."""
        return self.log_prior_of(totals(self.statistics, patterns))


def totals(values: np.ndarray, patterns: np.ndarray) -> np.ndarray:
    """(row, pattern) sums of the (row, supplement) `values` of the included supplements."""
    used = np.flatnonzero(patterns.any(axis=0))  # of many supplements, usually few
    return values.take(used, axis=1) @ patterns.take(used, axis=1).T


def patterns_of(indices: np.ndarray, supplements: int) -> np.ndarray:
    """The boolean (pattern, supplement) array whose bits are `indices`."""
    return (indices[:, None] >> np.arange(supplements) & 1).astype(bool)
