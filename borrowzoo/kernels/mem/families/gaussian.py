"""The likelihood of each source's mean, for normal outcomes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from ...elementary import log1p
from ...jit import kernel
from .base import Family, group_means

VARIANCE_PRIOR_SIZE = 4  # observations at the prior variance


@dataclass(frozen=True)
class Gaussian(Family):
    """Normal outcomes. A mean has the flat prior of height `flat_density`.

    `variances` says how to take `variance`: "shrunk" gives each source's an inverse-gamma prior at
    `prior_variance` and integrates it out; "estimated" and "known" plug it in.
    """

    variance: np.ndarray
    prior_variance: np.ndarray
    variances: str
    pooled_sd: float
    flat_density: float

    @cached_property
    def freedom(self) -> np.ndarray:
        """The degrees of freedom of each source's Student-t likelihood."""
        shrunk = self.variances == "shrunk"
        return self.size - 1 + (VARIANCE_PRIOR_SIZE if shrunk else np.inf)

    @cached_property
    def relative_variance(self) -> np.ndarray:
        """Each source's variance in units of the pooled one, after any shrinking."""
        ratio = self.variance / self.pooled_sd**2
        if self.variances != "shrunk":
            return ratio
        prior = VARIANCE_PRIOR_SIZE * self.prior_variance / self.pooled_sd**2
        return (prior + (self.size - 1) * ratio) / self.freedom

    @cached_property
    def _shapes(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        centre = (self.mean - self.mean[0]) / self.pooled_sd
        width = np.sqrt(self.relative_variance / self.size)
        height = -np.log(width * np.sqrt(2 * np.pi))
        if self.variances == "shrunk":
            half = self.freedom / 2
            height += np.log(special.poch(half, 0.5) / np.sqrt(half))
        return centre, width, height

    def log_likelihood(self, lower: np.ndarray, upper: np.ndarray, sources: slice) -> np.ndarray:
        centre, width, height = (values[sources] for values in self._shapes)
        squares = _squared_gaps(lower, upper, centre, 1 / width)
        if self.variances != "shrunk":
            return height - squares / 2
        return _student_t(squares, height, self.freedom[sources])

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shapes[:2]

    def log_prior(self, u: np.ndarray) -> np.ndarray:
        return np.full(u.shape, np.log(self.flat_density * self.pooled_sd))

    def log_marginals(self) -> np.ndarray:
        return self.log_prior(self.size)

    def draw_alone(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        standard = rng.standard_t(np.minimum(self.freedom[sources], 1e15))
        return self.mean[sources] + self.pooled_sd * self.peaks()[1][sources] * standard

    def quantile_alone(self, probability: float) -> np.ndarray:
        standard = special.stdtrit(np.minimum(self.freedom, 1e15), probability)
        return self.mean + self.pooled_sd * self.peaks()[1] * standard

    def stabilised(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.point(theta), self.peaks()[1]

    def value(self, u: np.ndarray) -> np.ndarray:
        return u

    def point(self, theta: np.ndarray) -> np.ndarray:
        return (theta - self.mean[0]) / self.pooled_sd

    def log_slope(self, u: np.ndarray) -> np.ndarray:
        return np.full(u.shape, np.log(self.pooled_sd))

    def shift_and_scale(self) -> tuple[float, float]:
        return self.mean[0], self.pooled_sd

    def information(self) -> np.ndarray:
        return self.size * self.relative_variance[0] / self.relative_variance

    def merge(self, group: np.ndarray) -> Self:
        size = np.bincount(group, self.size)
        merged = replace(self, prior_variance=group_means(group, self.prior_variance, self.size))
        if self.variances == "known":
            precision = self.size / self.variance
            mean = group_means(group, self.mean, precision)
            return replace(
                merged, size=size, mean=mean, variance=size / np.bincount(group, precision)
            )
        mean = group_means(group, self.mean, self.size)
        squares = (self.size - 1) * self.variance + self.size * (self.mean - mean[group]) ** 2
        variance = np.bincount(group, squares) / np.maximum(size - 1, 1)
        alone = np.bincount(group) == 1  # a one-row summary keeps the SD it was given
        variance[alone] = np.bincount(group, self.variance)[alone]
        return replace(merged, size=size, mean=mean, variance=variance)

    def draw_sigma(
        self, sources: np.ndarray, theta: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """The SD of each source's rows given its `theta`, or the value that was plugged in."""
        if self.variances != "shrunk":
            return np.sqrt(self.variance[sources])
        chi_squares = rng.chisquare(self.freedom[sources] + 1, theta.shape)
        gaps = (theta - self.mean[sources]) / self.pooled_sd
        squares = (self.freedom * self.relative_variance)[sources] + self.size[sources] * gaps**2
        return self.pooled_sd * np.sqrt(squares / chi_squares)


@kernel
def _squared_gaps(
    lower: np.ndarray, upper: np.ndarray, centre: np.ndarray, per_width: np.ndarray
) -> np.ndarray:
    squares = np.empty((len(lower), len(centre)))
    for i in range(len(lower)):
        low, high, row = lower[i], upper[i], squares[i]
        for h in range(len(centre)):
            row[h] = (max(low - centre[h], centre[h] - high, 0.0) * per_width[h]) ** 2
    return squares


@kernel
def _student_t(squares: np.ndarray, height: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Turns `squares` into log-densities, in place."""
    for i in range(len(squares)):
        row = squares[i]
        for h in range(len(height)):
            x = min(row[h] / freedom[h], 1e300)
            row[h] = height[h] - (freedom[h] + 1) / 2 * log1p(x)
    return squares
