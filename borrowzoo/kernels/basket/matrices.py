"""The weight of a symmetric exchangeability matrix, and the enumeration of all of them.

Row j of a matrix names the baskets that basket j pools with, itself included. The matrix's weight
is its prior times, for each row, the binomial marginal likelihood of all the baskets when those of
the row share a rate and the rest have their own.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln


class Trial(NamedTuple):
    """The baskets' counts, and the priors."""

    successes: np.ndarray
    failures: np.ndarray
    alpha: float  # of the Beta prior of a rate
    beta: float
    exchangeable: np.ndarray  # (basket, basket) prior probabilities, with 1 on the diagonal


class Enumeration(NamedTuple):
    """Every matrix, numbered by the binary digits of its upper triangle."""

    probability: np.ndarray  # by matrix
    rows: np.ndarray  # (row pattern, basket): every vector of zeros and ones
    row_probability: np.ndarray  # (basket, row pattern)


def pooled_shapes(trial: Trial, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Beta posterior of a rate that the baskets marked along the last axis share."""
    return (
        trial.alpha + np.einsum("...b,b", rows, trial.successes),
        trial.beta + np.einsum("...b,b", rows, trial.failures),
    )


def log_own(trial: Trial) -> np.ndarray:
    """Each basket's log marginal likelihood by itself, without the binomial coefficient."""
    alpha, beta = trial.alpha, trial.beta
    return betaln(alpha + trial.successes, beta + trial.failures) - betaln(alpha, beta)


def log_row_weight(trial: Trial, rows: np.ndarray, exchangeable: np.ndarray) -> np.ndarray:
    """A row's part in a matrix's log weight, up to a constant; it has half of each pair's prior."""
    with np.errstate(divide="ignore"):
        prior = np.where(rows, np.log(exchangeable), np.log1p(-exchangeable)).sum(axis=-1)
    own = np.einsum("...b,b", rows, log_own(trial))
    return betaln(*pooled_shapes(trial, rows)) - own + prior / 2


def enumerate_matrices(trial: Trial) -> Enumeration:
    """The exact posterior. Time and memory grow as 2 to the number of pairs."""
    count = len(trial.successes)
    rows = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    weights = log_row_weight(trial, rows, trial.exchangeable[:, None])
    patterns = [_row_patterns(count, basket) for basket in range(count)]
    logs = sum(weights[basket, pattern] for basket, pattern in enumerate(patterns))
    probability = np.exp(logs - np.max(logs))
    probability /= probability.sum()
    by_row = [np.bincount(pattern, probability, len(rows)) for pattern in patterns]
    return Enumeration(probability, rows, np.array(by_row))


def matrices_numbered(numbers: np.ndarray, count: int) -> np.ndarray:
    """The (..., basket, basket) matrices that have these numbers."""
    return symmetric((numbers[..., None] >> np.arange(count * (count - 1) // 2)) % 2, count)


def symmetric(pairs: np.ndarray, count: int) -> np.ndarray:
    """Boolean matrices with a true diagonal, from their upper triangles along the last axis."""
    first, second = np.triu_indices(count, 1)
    matrices = np.ones((*pairs.shape[:-1], count, count), bool)
    matrices[..., first, second] = matrices[..., second, first] = pairs
    return matrices


def climb(trial: Trial, matrices: np.ndarray, starts: int = 20) -> np.ndarray:
    """The heaviest matrix that flipping single pairs reaches from the heaviest of `matrices`."""
    weights = log_row_weight(trial, matrices, trial.exchangeable).sum(axis=-1)
    best = matrices[np.unique(-weights, return_index=True)[1][:starts]]
    flips = np.eye(best.shape[-1], dtype=bool)
    while True:
        rows = log_row_weight(trial, best, trial.exchangeable)
        flipped = log_row_weight(trial, best[:, :, None] ^ flips, trial.exchangeable[:, None])
        gain = flipped - rows[..., None]
        gain = (gain + gain.swapaxes(1, 2)).reshape(len(best), -1)
        rising = np.flatnonzero(gain.max(axis=1) > 1e-9 * (1 + np.abs(rows).max()))
        if not len(rising):
            return best[rows.sum(axis=-1).argmax()]
        first, second = np.divmod(gain[rising].argmax(axis=1), len(flips))
        best[rising, first, second] = best[rising, second, first] = ~best[rising, first, second]


def _row_patterns(count: int, basket: int) -> np.ndarray:
    """The number of this basket's row pattern in every matrix."""
    patterns = np.array([1 << basket], np.uint8)
    for pair in zip(*np.triu_indices(count, 1)):
        other = 1 << int(sum(pair) - basket) if basket in pair else 0
        patterns = np.concatenate([patterns, patterns + other])
    return patterns
