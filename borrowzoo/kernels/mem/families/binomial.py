"""The likelihood of each source's probability, for successes in trials."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from ...jit import kernel
from .base import Counts


@dataclass(frozen=True)
class Binomial(Counts):
    """Successes in trials under a Beta(`alpha`, `beta`) prior; u is the log-odds."""

    alpha: float
    beta: float

    @cached_property
    def _counts(self) -> tuple[np.ndarray, np.ndarray]:
        successes = np.rint(self.mean * self.size)
        return successes / self.dispersion, (self.size - successes) / self.dispersion

    def log_likelihood(self, lower: np.ndarray, upper: np.ndarray, sources: slice) -> np.ndarray:
        successes, failures = self._counts
        return _binomial(lower, upper, successes[sources], failures[sources])

    def peaks(self) -> tuple[np.ndarray, np.ndarray]:
        successes, failures = (count + 0.5 for count in self._counts)
        return np.log(successes / failures), np.sqrt(1 / successes + 1 / failures)

    def log_prior(self, u: np.ndarray) -> np.ndarray:
        logs = self.alpha * special.log_expit(u) + self.beta * special.log_expit(-u)
        return logs - special.betaln(self.alpha, self.beta)

    def log_marginals(self) -> np.ndarray:
        successes, failures = self._counts
        centre = self.peaks()[0]  # the likelihood is taken relative to its height here
        height = successes * special.log_expit(centre) + failures * special.log_expit(-centre)
        posterior = special.betaln(self.alpha + successes, self.beta + failures)
        return posterior - special.betaln(self.alpha, self.beta) - height

    def draw_alone(self, sources: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        successes, failures = (count[sources] for count in self._counts)
        return rng.beta(self.alpha + successes, self.beta + failures)

    def quantile_alone(self, probability: float) -> np.ndarray:
        successes, failures = self._counts
        return special.betaincinv(self.alpha + successes, self.beta + failures, probability)

    def stabilised(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return 2 * np.arcsin(np.sqrt(theta.clip(0, 1))), np.sqrt(self.dispersion / self.size)

    def value(self, u: np.ndarray) -> np.ndarray:
        return special.expit(u)

    def point(self, theta: np.ndarray) -> np.ndarray:
        return special.logit(theta.clip(0, 1)).clip(-750, 40)

    def log_slope(self, u: np.ndarray) -> np.ndarray:
        return special.log_expit(u) + special.log_expit(-u)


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
