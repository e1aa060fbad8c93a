"""Posterior probabilities of single inclusion patterns, and the search for the greatest."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from .patterns import PatternPrior, patterns_of, totals

EXHAUSTIVE_UP_TO = 14
_CELLS = 2**18  # of any temporary array


@dataclass(frozen=True)
class PatternPosterior:
    """`ratios` is (node, supplement), and `log_node_weights` is `Posterior.log_weights`."""

    prior: PatternPrior
    ratios: np.ndarray
    log_node_weights: np.ndarray

    def log_probability(self, patterns: np.ndarray) -> np.ndarray:
        """Of each row of a boolean (pattern, supplement) array."""
        blocks = np.array_split(patterns, 1 + len(patterns) // 64)
        return np.concatenate(
            [self.prior.log_prior(some) + logsumexp(self._terms(some), axis=1) for some in blocks]
        )

    def most_probable(self, count: int, exhaustive_up_to: int = EXHAUSTIVE_UP_TO) -> np.ndarray:
        """The best `count` patterns of all, or of those found by climbing from each node's."""
        supplements = self.ratios.shape[1]
        if supplements <= exhaustive_up_to:
            patterns = patterns_of(np.arange(2**supplements), supplements)
            return patterns[np.argsort(-self.log_probability(patterns), kind="stable")[:count]]
        width = 2 * count + 10  # a wider beam finds patterns that are two flips from a good one
        scores = self._scored(self._starts())
        climbed: set[bytes] = set()
        while True:
            beam = sorted(scores, key=lambda pattern: -scores[pattern])[:width]
            scores = {pattern: scores[pattern] for pattern in beam}
            frontier = [pattern for pattern in beam if pattern not in climbed][:64]
            if not frontier:
                return self._unpacked(beam[:count])
            climbed.update(frontier)
            floor = scores[beam[-1]] if len(beam) == width else -np.inf
            found = self._best_neighbours(self._unpacked(frontier), width, floor, set(beam))
            scores |= self._scored(found)

    def _terms(self, patterns: np.ndarray) -> np.ndarray:
        """(pattern, node) logs of the terms that add up to a pattern's posterior over its prior."""
        return self.log_node_weights + totals(self.ratios, patterns).T

    def _starts(self) -> list[bytes]:
        favoured = (self.prior.inclusion(row[None], np.ones(1)) > 0.5 for row in self.ratios)
        return sorted({_packed(np.zeros(self.ratios.shape[1], bool)), *map(_packed, favoured)})

    def _best_neighbours(
        self, patterns: np.ndarray, most: int, floor: float, known: set[bytes]
    ) -> list[bytes]:
        """The likeliest new patterns that are one flip from these, and may score above `floor`."""
        scores = np.hstack(list(self._flipped(patterns))).ravel()
        hopeful = np.flatnonzero(scores >= floor)
        found: dict[bytes, None] = {}
        for flat in hopeful[np.argsort(-scores[hopeful], kind="stable")]:
            parent, flip = divmod(flat, patterns.shape[1])
            pattern = patterns[parent].copy()
            pattern[flip] ^= True
            if (packed := _packed(pattern)) not in known:
                found[packed] = None
            if len(found) == most:
                break
        return list(found)

    def _flipped(self, patterns: np.ndarray) -> Iterator[np.ndarray]:
        """Blocks of (pattern, supplement) log probabilities after a flip, good enough to rank."""
        terms = self._terms(patterns)
        top = terms.max(axis=1, keepdims=True)
        near = np.flatnonzero((terms > top - 30).any(axis=0))
        weights = np.exp(np.maximum(terms[:, near] - top, -300))
        statistics = self.prior.statistics
        before = totals(statistics, patterns)[..., None]
        step = 1 + _CELLS // max(len(near), before.size)
        for block in (slice(start, start + step) for start in range(0, patterns.shape[1], step)):
            included = patterns[:, block]
            factors = np.exp(self.ratios[near, block].clip(-250, 250))
            evidence = weights @ factors
            if included.any():
                evidence = np.where(included, weights @ (1 / factors), evidence)
            after = before + np.where(included, -1, 1) * statistics[:, None, block]
            prior = self.prior.log_prior_of(after.reshape(len(after), -1))
            yield top + np.log(evidence) + prior.reshape(evidence.shape)

    def _scored(self, packed: list[bytes]) -> dict[bytes, float]:
        return dict(zip(packed, self.log_probability(self._unpacked(packed))))

    def _unpacked(self, packed: Iterable[bytes]) -> np.ndarray:
        supplements = self.ratios.shape[1]
        rows = np.frombuffer(b"".join(packed), np.uint8).reshape(-1, -(-supplements // 8))
        return np.unpackbits(rows, axis=1, count=supplements).view(bool)


def _packed(pattern: np.ndarray) -> bytes:
    return np.packbits(pattern).tobytes()
