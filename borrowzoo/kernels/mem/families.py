"""Each source's likelihood for the shared parameter, from its sufficient statistics.

A family works in a variable u on the whole line that is free of the outcome's units, and
theta = shift + scale * value(u). The first source is the primary.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from ..jit import kernel

VARIANCE_PRIOR_SIZE = 4  # observations at the pooled variance


@dataclass(frozen=True)
class Family(ABC):
    """`size` is each source's rows, trials or person-time; `mean` is its outcome per unit."""

    size: np.ndarray
    mean: np.ndarray

    @abstractmethod
    def log_likelihood(self, lower: np.ndarray, upper: np.ndarray, sources: slice) -> np.ndarray:
        """(interval, source): the greatest log-likelihood on each interval of u."""

    @abstractmethod
    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        """Roughly where in u each likelihood peaks, and how wide it is."""

    @abstractmethod
    def log_prior(self, u: np.ndarray) -> np.ndarray:
        """The family's own prior, as a density in u."""

    @abstractmethod
    def log_marginals(self) -> np.ndarray:
        """The integral of each likelihood under that prior."""

    @abstractmethod
    def draw_alone(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """A draw of theta for each of these sources, from its own data and that prior."""

    @abstractmethod
    def value(self, u: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def point(self, theta: np.ndarray) -> np.ndarray:
        """The u at which the parameter is `theta`."""

    @abstractmethod
    def log_slope(self, u: np.ndarray) -> np.ndarray:
        """log of d theta / du."""

    def shift_and_scale(self) -> tuple[float, float]:
        return 0.0, 1.0

    def theta(self, u: np.ndarray) -> np.ndarray:
        shift, scale = self.shift_and_scale()
        return shift + scale * self.value(u)

    def information(self) -> np.ndarray:
        """What each source is worth, in observations of the primary."""
        return self.size

    def take(self, sources: np.ndarray) -> Self:
        """These sources alone, in this order."""
        return replace(self, **{name: values[sources] for name, values in self.arrays().items()})

    def merge(self, group: np.ndarray) -> Self:
        """One source for each group, as if its members' rows had been pooled."""
        size = np.bincount(group, self.size)
        return replace(self, size=size, mean=_group_means(group, self.mean, self.size))

    def arrays(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields() if isinstance(value, np.ndarray)}

    def scalars(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields() if not isinstance(value, np.ndarray)}

    def _fields(self) -> list[tuple[str, Any]]:
        return [(field.name, getattr(self, field.name)) for field in fields(self)]


@dataclass(frozen=True)
class Gaussian(Family):
    """Normal outcomes. A mean has the flat prior of height `flat_density`.

    `variances` says how to take `variance`: "shrunk" gives each source's an inverse-gamma prior at
    `pooled_sd` and integrates it out; "estimated" and "known" plug it in.
    """

    variance: np.ndarray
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
        return (VARIANCE_PRIOR_SIZE + (self.size - 1) * ratio) / self.freedom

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
        squares = _squared_gaps(lower, upper, centre, width)
        if self.variances != "shrunk":
            return height - squares / 2
        freedom = self.freedom[sources]
        return height - (freedom + 1) / 2 * np.log1p(squares / freedom)

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        return self._shapes[:2]

    def log_prior(self, u: np.ndarray) -> np.ndarray:
        return np.full(u.shape, np.log(self.flat_density * self.pooled_sd))

    def log_marginals(self) -> np.ndarray:
        return self.log_prior(self.size)

    def draw_alone(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        standard = rng.standard_t(np.minimum(self.freedom[sources], 1e15))
        return self.mean[sources] + self.pooled_sd * self.peaks()[1][sources] * standard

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
        if self.variances == "known":
            precision = self.size / self.variance
            mean = _group_means(group, self.mean, precision)
            return replace(
                self, size=size, mean=mean, variance=size / np.bincount(group, precision)
            )
        mean = _group_means(group, self.mean, self.size)
        squares = (self.size - 1) * self.variance + self.size * (self.mean - mean[group]) ** 2
        variance = np.bincount(group, squares) / np.maximum(size - 1, 1)
        alone = np.bincount(group) == 1  # a one-row summary keeps the SD it was given
        variance[alone] = np.bincount(group, self.variance)[alone]
        return replace(self, size=size, mean=mean, variance=variance)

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


@dataclass(frozen=True)
class Binomial(Family):
    """Successes in trials under a Beta(`alpha`, `beta`) prior; u is the log-odds."""

    alpha: float
    beta: float

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        successes = np.rint(self.mean * self.size)
        return successes, self.size - successes

    def log_likelihood(self, lower: np.ndarray, upper: np.ndarray, sources: slice) -> np.ndarray:
        successes, failures = self._counts
        return _binomial(lower, upper, successes[sources], failures[sources])

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        successes, failures = (count + 0.5 for count in self._counts)
        return np.log(successes / failures), np.sqrt(1 / successes + 1 / failures)

    def log_prior(self, u: np.ndarray) -> np.ndarray:
        kernel = self.alpha * special.log_expit(u) + self.beta * special.log_expit(-u)
        return kernel - special.betaln(self.alpha, self.beta)

    def log_marginals(self) -> np.ndarray:
        successes, failures = self._counts
        centre = self.peaks()[0]  # the likelihood is taken relative to its height here
        height = successes * special.log_expit(centre) + failures * special.log_expit(-centre)
        posterior = special.betaln(self.alpha + successes, self.beta + failures)
        return posterior - special.betaln(self.alpha, self.beta) - height

    def draw_alone(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        successes, failures = (count[sources] for count in self._counts)
        return rng.beta(self.alpha + successes, self.beta + failures)

    def value(self, u: np.ndarray) -> np.ndarray:
        return special.expit(u)

    def point(self, theta: np.ndarray) -> np.ndarray:
        return special.logit(theta.clip(0, 1)).clip(-750, 40)

    def log_slope(self, u: np.ndarray) -> np.ndarray:
        return special.log_expit(u) + special.log_expit(-u)


@dataclass(frozen=True)
class Poisson(Family):
    """Events in person-time under a Gamma(`alpha`, rate `beta`) prior; theta = exp(u) / beta."""

    rows: np.ndarray
    alpha: float
    beta: float

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.rint(self.mean * self.size), self.size / self.beta

    def log_likelihood(self, lower: np.ndarray, upper: np.ndarray, sources: slice) -> np.ndarray:
        events, time = self._counts
        return _poisson(lower, upper, events[sources], time[sources])

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        events, time = self._counts
        return np.log((events + 0.5) / time), 1 / np.sqrt(events + 0.5)

    def log_prior(self, u: np.ndarray) -> np.ndarray:
        return self.alpha * u - self.value(u) - special.gammaln(self.alpha)

    def log_marginals(self) -> np.ndarray:
        events, time = self._counts
        height = events * self.peaks()[0] - (events + 0.5)
        shape = self.alpha + events
        return (
            special.gammaln(shape) - shape * np.log1p(time) - special.gammaln(self.alpha) - height
        )

    def draw_alone(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        standard = rng.standard_gamma(self.alpha + self._counts[0][sources])
        return standard / (self.beta + self.size[sources])

    def value(self, u: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(u, 300))

    def point(self, theta: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(theta * self.beta, np.finfo(float).tiny))

    def log_slope(self, u: np.ndarray) -> np.ndarray:
        return np.minimum(u, 300) - np.log(self.beta)

    def shift_and_scale(self) -> tuple[float, float]:
        return 0.0, 1 / self.beta

    def information(self) -> np.ndarray:
        return self.size * self.rows[0] / self.size[0]

    def merge(self, group: np.ndarray) -> Self:
        return replace(super().merge(group), rows=np.bincount(group, self.rows))


FAMILIES: dict[str, type[Family]] = {"gaussian": Gaussian, "binomial": Binomial, "poisson": Poisson}


def _group_means(group: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    first = values[np.unique(group, return_index=True)[1]]
    totals = np.maximum(np.bincount(group, weights), np.finfo(float).tiny)
    return first + np.bincount(group, weights * (values - first[group])) / totals


@kernel
def _squared_gaps(
    lower: np.ndarray, upper: np.ndarray, centre: np.ndarray, width: np.ndarray
) -> np.ndarray:
    squares = np.empty((len(lower), len(centre)))
    for i in range(len(lower)):
        for h in range(len(centre)):
            squares[i, h] = (max(lower[i] - centre[h], centre[h] - upper[i], 0.0) / width[h]) ** 2
    return squares


@kernel
def _binomial(
    lower: np.ndarray, upper: np.ndarray, successes: np.ndarray, failures: np.ndarray
) -> np.ndarray:
    """Taken relative to a point near the peak, so that a billion trials lose no digits."""
    logs = np.zeros((len(lower), len(successes)))
    for h in range(len(successes)):
        y, z = successes[h], failures[h]
        if y + z == 0:
            continue
        mode, centre = np.log(y / z), np.log((y + 0.5) / (z + 0.5))
        p, q = (y + 0.5) / (y + z + 1), (z + 0.5) / (y + z + 1)
        for i in range(len(lower)):
            gap = min(max(mode, lower[i]), upper[i]) - centre
            logs[i, h] = -y * _log_blend(q, p, -gap) - z * _log_blend(p, q, gap)
    return logs


@kernel(inline="always")
def _log_blend(p: float, q: float, x: float) -> float:
    """log(p exp(x) + q), where p + q = 1."""
    if abs(x) < 1:
        return np.log1p(p * np.expm1(x))
    return x + np.log(p + q * np.exp(-x)) if x > 0 else np.log(p * np.exp(x) + q)


@kernel
def _poisson(
    lower: np.ndarray, upper: np.ndarray, events: np.ndarray, time: np.ndarray
) -> np.ndarray:
    logs = np.empty((len(lower), len(events)))
    for h in range(len(events)):
        mode, centre = np.log(events[h] / time[h]), np.log((events[h] + 0.5) / time[h])
        for i in range(len(lower)):
            gap = min(max(mode, lower[i]), upper[i], centre + 300) - centre
            logs[i, h] = events[h] * gap - (events[h] + 0.5) * np.expm1(gap)
    return logs
