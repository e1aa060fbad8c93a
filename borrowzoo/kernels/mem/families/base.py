"""What every family offers: each source's likelihood, from its sufficient statistics.

A family works in a variable u on the whole line that is free of the outcome's units, and
theta = shift + scale * value(u). The first source is the primary.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np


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
    def quantile_alone(self, probability: float) -> np.ndarray:
        """A quantile of each source's theta, likewise."""

    @abstractmethod
    def value(self, u: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def point(self, theta: np.ndarray) -> np.ndarray:
        """The u at which the parameter is `theta`."""

    @abstractmethod
    def log_slope(self, u: np.ndarray) -> np.ndarray:
        """log of d theta / du."""

    @abstractmethod
    def stabilised(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`theta` on a scale where the standard errors are free of it, and each source's there."""

    def shift_and_scale(self) -> tuple[float, float]:
        return 0.0, 1.0

    def theta(self, u: np.ndarray) -> np.ndarray:
        shift, scale = self.shift_and_scale()
        return shift + scale * self.value(u)

    @abstractmethod
    def information(self) -> np.ndarray:
        """What each source is worth, in observations of the primary."""

    def take(self, sources: np.ndarray) -> Self:
        """These sources alone, in this order."""
        return replace(self, **{name: values[sources] for name, values in self.arrays().items()})

    def merge(self, group: np.ndarray) -> Self:
        """One source for each group, as if its members' rows had been pooled."""
        size = np.bincount(group, self.size)
        return replace(self, size=size, mean=group_means(group, self.mean, self.size))

    def arrays(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields() if isinstance(value, np.ndarray)}

    def scalars(self) -> dict[str, Any]:
        return {name: value for name, value in self._fields() if not isinstance(value, np.ndarray)}

    def _fields(self) -> list[tuple[str, Any]]:
        return [(field.name, getattr(self, field.name)) for field in fields(self)]


@dataclass(frozen=True)
class Counts(Family):
    """A source's log-likelihood is divided by its `dispersion`, as a quasi-likelihood is."""

    dispersion: np.ndarray

    def information(self) -> np.ndarray:
        return self.size * self.dispersion[0] / self.dispersion

    def merge(self, group: np.ndarray) -> Self:
        return replace(
            super().merge(group), dispersion=group_means(group, self.dispersion, self.size)
        )


def group_means(group: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each group's weighted mean, which is exact where its values are equal."""
    first = values[np.unique(group, return_index=True)[1]]
    totals = np.maximum(np.bincount(group, weights), np.finfo(float).tiny)
    return first + np.bincount(group, weights * (values - first[group])) / totals
