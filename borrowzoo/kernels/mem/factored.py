"""The priors on inclusion patterns whose sums take time linear in the supplements."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from . import sums
from .patterns import PatternPrior

_STEP = 0.45  # of the trapezoid rule for 1/x; its relative error is below 1e-7


@dataclass(frozen=True)
class Factored(PatternPrior):
    """Independent inclusion, reinforced by distances if there are any.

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
        return sums.log_sum(ratios, self.tilted)

    def inclusion(self, ratios: np.ndarray, mass: np.ndarray) -> np.ndarray:
        return sums.inclusion(ratios, mass, self.tilted)

    def draw(self, ratios: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        return sums.draw(ratios, uniforms, self.tilted)

    @cached_property
    def statistics(self) -> np.ndarray:
        """One; the log odds, if finite; whether they are +inf, less whether -inf; the distances."""
        log_odds = self.tilted.log_in - self.tilted.log_out
        forced = (self.probability == 1).astype(float) - (self.probability == 0)
        return np.vstack(
            [np.ones(len(forced)), np.where(forced, 0, log_odds), forced, self.distance]
        )

    def log_prior_of(self, totals: np.ndarray) -> np.ndarray:
        (count, log_odds, forced), distances = totals[:3], totals[3:]
        certain = self.probability == 1
        with np.errstate(divide="ignore", invalid="ignore"):
            closeness = count**2 * (1 / distances).sum(axis=0)
            tilt = np.where(count > 0, 1 - self.strength + self._scale * closeness, 1)
            logs = self.tilted.log_out[~certain].sum() + log_odds + np.log(tilt)
        return np.where(forced == certain.sum(), logs, -np.inf)

    @cached_property
    def tilted(self) -> sums.Tilted:
        """This prior as the compiled sums take it."""
        weight = self._scale * self._closeness.weight
        return self._closeness._replace(weight=weight, flat=1 - self.strength, empty=self.strength)

    @cached_property
    def _scale(self) -> float:
        """The factor that gives the reweighted patterns their share of the prior."""
        if not self.strength:
            return 0.0
        mean = np.exp(sums.log_sum(np.zeros((1, len(self.probability))), self._closeness)[0])
        return self.strength * -np.expm1(self._closeness.log_out.sum()) / mean

    @cached_property
    def _closeness(self) -> sums.Tilted:
        """Independent inclusion times sum_l k² / sum_h s_h d_lh, with one component a node t."""
        decays, weights = [np.empty((len(self.probability), 0))], [np.empty(0)]
        for distance in self.distance:
            # log t = w - exp(-w) + constant, which shortens the slow tail towards t = 0.
            span = np.log(20 * distance.sum() / distance.min())
            w = np.arange(-2.7, span + 2 + _STEP, _STEP)
            t = np.exp(w - np.exp(-w) - 2) / distance.sum()
            decays.append(np.exp(-np.minimum(np.outer(distance, t), 130)))
            weights.append(_STEP * t * (1 + np.exp(-w)))
        with np.errstate(divide="ignore"):
            log_in, log_out = np.log(self.probability), np.log1p(-self.probability)
        return sums.Tilted(log_in, log_out, np.hstack(decays), np.concatenate(weights), 0.0, 0.0)
