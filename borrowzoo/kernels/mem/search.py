"""Posterior probabilities of single inclusion patterns, and the search for the greatest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit, logsumexp

from .patterns import PatternPrior, patterns_of

EXHAUSTIVE_UP_TO = 14
_FLIPS = 40  # neighbours of a pattern that are weighed in full


@dataclass(frozen=True)
class PatternPosterior:
    """`ratios` is (node, supplement), and `log_node_weights` is `Posterior`'s."""

    prior: PatternPrior
    ratios: np.ndarray
    log_node_weights: np.ndarray

    def log_probability(self, patterns: np.ndarray) -> np.ndarray:
        """Of each row of a boolean (pattern, supplement) array."""
        terms = self.log_node_weights + patterns @ self.ratios.T
        return self.prior.log_prior(patterns) + logsumexp(terms, axis=1)

    def most_probable(self, count: int, exhaustive_up_to: int = EXHAUSTIVE_UP_TO) -> np.ndarray:
        """The best `count` patterns of all, or of those found by climbing from each node's."""
        supplements = self.ratios.shape[1]
        if supplements <= exhaustive_up_to:
            patterns = patterns_of(np.arange(2**supplements), supplements)
            return patterns[np.argsort(-self.log_probability(patterns), kind="stable")[:count]]
        scores: dict[bytes, float] = {}
        climbed: set[bytes] = set()
        pending = self._starts()
        while len(pending):
            scores.update(zip(map(bytes, pending), self.log_probability(pending)))
            # A wider beam than is asked for finds patterns that are two flips from a good one.
            best = sorted(scores, key=lambda pattern: -scores[pattern])[: 2 * count + 10]
            frontier = [pattern for pattern in best if pattern not in climbed]
            climbed.update(frontier)
            found = {
                bytes(near) for at in frontier for near in self._neighbours(_unpacked([at])[0])
            }
            pending = _unpacked(sorted(found - scores.keys()))
        return _unpacked(best[:count])

    @cached_property
    def _prior_log_odds(self) -> np.ndarray:
        return logit(self.prior.inclusion(np.zeros_like(self.ratios[:1]), np.ones(1)).clip(0, 1))

    def _starts(self) -> np.ndarray:
        favoured = [self.prior.inclusion(row[None], np.ones(1)) > 0.5 for row in self.ratios]
        return np.unique([*favoured, np.zeros(self.ratios.shape[1], bool)], axis=0)

    def _neighbours(self, pattern: np.ndarray) -> np.ndarray:
        """Patterns one flip away: the likeliest additions, and the likeliest removals."""
        terms = self.log_node_weights + self.ratios @ pattern
        near = terms > terms.max() - 30
        signs = np.where(pattern, -1, 1)
        gains = logsumexp(terms[near, None] + signs * self.ratios[near], axis=0)
        gains += signs * self._prior_log_odds
        order = np.argsort(-gains)
        flips = np.concatenate([order[pattern[order]][:_FLIPS], order[~pattern[order]][:_FLIPS]])
        return pattern ^ (flips[:, None] == np.arange(len(pattern)))


def _unpacked(patterns: list[bytes]) -> np.ndarray:
    return np.array([np.frombuffer(pattern, bool) for pattern in patterns])
