"""The likelihood of each source's rate, for events in person-time."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from ...jit import kernel
from .base import Counts


@dataclass(frozen=True)
class Poisson(Counts):
    """Events in person-time under a Gamma(`alpha`, rate `beta`) prior; theta = exp(u) / beta."""

    rows: np.ndarray
    alpha: float
    beta: float

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        return np.rint(
            self.mean * self.size
        ) / self.dispersion, self.size / self.dispersion / self.beta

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
        return standard / (self.beta + (self.size / self.dispersion)[sources])

    def quantile_alone(self, probability: float) -> np.ndarray:
        standard = special.gammaincinv(self.alpha + self._counts[0], probability)
        return standard / (self.beta + self.size / self.dispersion)

    def stabilised(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 2 * np.sqrt(theta), np.sqrt(self.dispersion / self.size)

    def value(self, u: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(u, 300))

    def point(self, theta: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(theta * self.beta, np.finfo(float).tiny))

    def log_slope(self, u: np.ndarray) -> np.ndarray:
        return np.minimum(u, 300) - np.log(self.beta)

    def shift_and_scale(self) -> tuple[float, float]:
        return 0.0, 1 / self.beta

    def information(self) -> np.ndarray:
        return super().information() * self.rows[0] / self.size[0]

    def merge(self, group: np.ndarray) -> Self:
        return replace(super().merge(group), rows=np.bincount(group, self.rows))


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
