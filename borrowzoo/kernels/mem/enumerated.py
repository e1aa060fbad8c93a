"""Any prior on inclusion patterns, as a table of them all.

A pattern is a pair of half patterns, over the first and the last supplements. So the table is a
matrix, and summing out either half at many points is one matrix product.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logsumexp, softmax

from .patterns import PatternPrior, patterns_of

_UNDERFLOW = 1e-140  # a smaller factor is raised to this, so that no product is subnormal


@dataclass(frozen=True)
class Enumerated(PatternPrior):
    """`table` holds log probabilities; bit h of a pattern's index is supplement h."""

    table: np.ndarray

    def log_sum(self, ratios: np.ndarray) -> np.ndarray:
        first, last = _half_sums(ratios)
        return logsumexp(self._by_last.log_terms(last, first), axis=1)

    def inclusion(self, ratios: np.ndarray, mass: np.ndarray) -> np.ndarray:
        first, last = _half_sums(ratios)
        halves = [self._by_first.log_terms(first, last), self._by_last.log_terms(last, first)]
        return np.concatenate(
            [mass @ softmax(logs, axis=1) @ _all(logs.shape[1]) for logs in halves]
        )

    def draw(self, ratios: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        first, last = _half_sums(ratios)
        row, unused = _choose(self._by_last.log_terms(last, first), uniforms[:, 0])
        column = _choose(self._by_last.logs[row] + first, unused)[0]
        return patterns_of(row * first.shape[1] + column, ratios.shape[1])

    @property
    def statistics(self) -> np.ndarray:
        return 2.0 ** np.arange(_bits(len(self.table)))[None]

    def log_prior_of(self, totals: np.ndarray) -> np.ndarray:
        return self.table[totals[0].astype(int)]

    @cached_property
    def _by_last(self) -> "_Matrix":
        return _Matrix.of(self.table.reshape(-1, 2 ** (_bits(len(self.table)) // 2)))

    @cached_property
    def _by_first(self) -> "_Matrix":
        return _Matrix.of(self._by_last.logs.T)


@dataclass(frozen=True)
class _Matrix:
    """Log priors by (kept half, other half), and their exponentials over each row's `top`."""

    logs: np.ndarray
    top: np.ndarray
    scaled: np.ndarray

    @classmethod
    def of(cls, logs: np.ndarray) -> "_Matrix":
        return cls(logs, *_scaled(logs))

    def log_terms(self, kept: np.ndarray, other: np.ndarray) -> np.ndarray:
        """(point, kept half) log terms with the other half summed out, from each one's ratios."""
        top, scaled = _scaled(other)
        bounds = kept + self.top + top[:, None]
        terms = bounds + np.log(scaled @ self.scaled.T)
        # Where the prior and the data favour far different patterns, the raised factors show.
        for point in np.flatnonzero(terms.max(axis=1) < bounds.max(axis=1) - 250):
            terms[point] = kept[point] + logsumexp(self.logs + other[point], axis=1)
        return terms


def _scaled(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's greatest value, and the row's exponentials over that value's."""
    top = logs.max(axis=1)
    with np.errstate(invalid="ignore"):  # a row may be ruled out altogether
        return top, np.fmax(np.exp(logs - top[:, None]), _UNDERFLOW)


def _half_sums(ratios: np.ndarray) -> list[np.ndarray]:
    """(point, half pattern) sums of the ratios, for the first supplements and for the last."""
    return [part @ _all(2 ** part.shape[1]).T for part in np.hsplit(ratios, [ratios.shape[1] // 2])]


def _all(count: int) -> np.ndarray:
    return patterns_of(np.arange(count), _bits(count))


def _bits(count: int) -> int:
    return count.bit_length() - 1


def _choose(logs: np.ndarray, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An index in each row, in proportion to exp(`logs`), and where in its share the uniform is."""
    weights, rows = softmax(logs, axis=1), np.arange(len(logs))
    ends = np.cumsum(weights, axis=1)
    target = np.minimum(uniforms, 1 - 1e-15) * ends[:, -1]
    chosen = (ends <= target[:, None]).sum(axis=1)
    return chosen, np.maximum(1 - (ends[rows, chosen] - target) / weights[rows, chosen], 0)
