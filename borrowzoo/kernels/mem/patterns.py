"""Priors on which supplements are included, and sums over all 2^H such patterns.

Each method takes `ratios`, of shape (point, supplement): the log of a supplement's likelihood at a
point over its own marginal likelihood. A pattern's term is its prior times exp(its ratios' sum).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from . import sums

_STEP = 0.45  # of the trapezoid rule for 1/x; its relative error is below 1e-7


@dataclass(frozen=True)
class Factored:
    """Independent inclusion, reinforced by distances if there are any: linear in H.

    With k included, a share `strength` of the prior is reweighted by sum_l k² / sum_h s_h d_lh,
    keeping the empty pattern's probability. `distance` is d, already divided by each
    characteristic's relevance. Since 1/x is the integral of exp(-tx) over t, that is a mixture over
    (l, t) of independent inclusions, weighted by k².
    """

    probability: np.ndarray
    distance: np.ndarray
    strength: float

    @classmethod
    def independent(cls, probability: np.ndarray) -> "Factored":
        return cls(probability, np.empty((0, len(probability))), 0.0)

    def log_sum(self, ratios: np.ndarray) -> np.ndarray:
        """The log of the sum of all patterns' terms, at each point."""
        return sums.log_sum(ratios, *self._mixture)

    def inclusion(self, ratios: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Each supplement's inclusion probability, averaged over points of this `mass`."""
        return sums.inclusion(ratios, mass, *self._mixture)

    def draw(self, ratios: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """A pattern at each point, from H + 3 uniforms a point."""
        return sums.draw(ratios, uniforms, *self._mixture)

    def log_prior(self, patterns: np.ndarray) -> np.ndarray:
        """The log prior probability of each row of a boolean (pattern, supplement) array."""
        count = patterns.sum(axis=1)
        with np.errstate(divide="ignore", invalid="ignore"):
            closeness = count**2 * (1 / (patterns @ self.distance.T)).sum(axis=1)
            tilt = np.where(count > 0, 1 - self.strength + self.scale * closeness, 1)
            return np.where(patterns, *self.log_odds).sum(axis=1) + np.log(tilt)

    @cached_property
    def log_odds(self) -> tuple[np.ndarray, np.ndarray]:
        """log P(included) and log P(left out)."""
        with np.errstate(divide="ignore"):
            return np.log(self.probability), np.log1p(-self.probability)

    @cached_property
    def scale(self) -> float:
        """The factor that gives the reweighted patterns their share of the prior."""
        if not self.strength:
            return 0.0
        neutral = np.zeros((1, len(self.probability)))
        mean = np.exp(sums.log_sum(neutral, *self.log_odds, *self.components, 0.0, 0.0)[0])
        return self.strength * -np.expm1(self.log_odds[1].sum()) / mean

    @cached_property
    def components(self) -> tuple[np.ndarray, np.ndarray]:
        """exp(-t d) by (supplement, component), and each component's weight in the rule."""
        decays, weights = [np.empty((len(self.probability), 0))], [np.empty(0)]
        for distance in self.distance:
            # log t = w - exp(-w) + constant, which shortens the slow tail towards t = 0.
            span = np.log(20 * distance.sum() / distance.min())
            w = np.arange(-2.7, span + 2 + _STEP, _STEP)
            t = np.exp(w - np.exp(-w) - 2) / distance.sum()
            decays.append(np.exp(-np.minimum(np.outer(distance, t), 130)))
            weights.append(_STEP * t * (1 + np.exp(-w)))
        return np.hstack(decays), np.concatenate(weights)

    @cached_property
    def _mixture(self) -> tuple:
        decay, weight = self.components
        return *self.log_odds, decay, self.scale * weight, 1 - self.strength, self.strength


@dataclass(frozen=True)
class Enumerated:
    """Any prior, as a table of log probabilities; bit h of a pattern's index is supplement h."""

    table: np.ndarray

    def log_sum(self, ratios: np.ndarray) -> np.ndarray:
        return np.array([logsumexp(self._terms(row)) for row in ratios])

    def inclusion(self, ratios: np.ndarray, mass: np.ndarray) -> np.ndarray:
        weights = np.zeros(len(self.table))
        for row, share in zip(ratios, mass):
            weights += share * softmax(self._terms(row))
        return np.array([weights.reshape(-1, 2, 2**h)[:, 1].sum() for h in range(ratios.shape[1])])

    def draw(self, ratios: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        chosen = [sums.choose(softmax(self._terms(row)), u[0]) for row, u in zip(ratios, uniforms)]
        return patterns_of(np.array(chosen), ratios.shape[1])

    def log_prior(self, patterns: np.ndarray) -> np.ndarray:
        return self.table[patterns @ (1 << np.arange(patterns.shape[1]))]

    def _terms(self, ratios: np.ndarray) -> np.ndarray:
        return self.table + sums.subset_sums(ratios)


type PatternPrior = Factored | Enumerated


def patterns_of(indices: np.ndarray, supplements: int) -> np.ndarray:
    """The boolean (pattern, supplement) array whose bits are `indices`."""
    return (indices[:, None] >> np.arange(supplements) & 1).astype(bool)
