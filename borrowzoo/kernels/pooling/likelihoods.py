"""Each family's log-likelihood in the linear predictor η, a `scale` and a `shape`.

A row's log-likelihood is `row_terms`, plus `normaliser` (free of η), plus a constant.
"""

import math
from typing import NamedTuple

import numpy as np

from ..densities import LOG_ROOT_TWO_PI
from ..elementary import exp, inlined, log, log1p, vectorised
from ..jit import kernel

GAUSSIAN, STUDENT_T, BERNOULLI, BINOMIAL, POISSON, NEGATIVE_BINOMIAL = range(6)


class Outcome(NamedTuple):
    """The observed `y`, with each row's `size`: its trials, its standard error, or 1.

    The normaliser is computed once for each of `distinct`, which `counts` rows share.
    """

    family: int
    y: np.ndarray
    size: np.ndarray
    distinct: np.ndarray
    counts: np.ndarray
    which_distinct: np.ndarray


def make_outcome(family: int, y: np.ndarray, size: np.ndarray) -> Outcome:
    """An `Outcome` that owns contiguous floats, so that one compiled signature serves all."""
    y, size = np.array(y, float), np.array(size, float)
    relevant = y if family == NEGATIVE_BINOMIAL else np.zeros_like(y)
    distinct, which, counts = np.unique(relevant, return_inverse=True, return_counts=True)
    return Outcome(family, y, size, distinct, counts, which)


@inlined
def row_terms(
    family: int, y: float, size: float, eta: float, scale: float, shape: float
) -> tuple[float, float, float, float, float]:
    """The value, its derivative in η, the information on η, and derivatives in scale and shape."""
    if family <= STUDENT_T:
        precision = 1 / (scale * size)
        r = (y - eta) * precision
        if family == GAUSSIAN:
            return -0.5 * r * r, r * precision, precision**2, r * r / scale, 0.0
        weight, spread = (shape + 1) / (shape + r * r), log1p(r * r / shape)
        return (
            -0.5 * (shape + 1) * spread,
            weight * r * precision,
            (shape + 1) / (shape + 3) * precision**2,
            weight * r * r / scale,
            0.5 * (weight * r * r / shape - spread),
        )
    if family == POISSON:
        mean = exp(eta)
        return y * eta - mean, y - mean, mean, 0.0, 0.0
    if family == NEGATIVE_BINOMIAL:  # y successes before `shape` failures
        eta, size = eta - log(shape), y + shape
    odds = exp(-abs(eta))
    softplus, larger = (eta if eta > 0 else 0.0) + log1p(odds), 1 / (1 + odds)
    score = y - size * (larger if eta > 0 else odds * larger)
    of_shape = -softplus - score / shape if family == NEGATIVE_BINOMIAL else 0.0
    return y * eta - size * softplus, score, size * odds * larger**2, 0.0, of_shape


@kernel
def normaliser(family: int, y: float, scale: float, shape: float) -> tuple[float, float, float]:
    """The value, and its derivatives in scale and shape."""
    if family == GAUSSIAN:
        return -math.log(scale) - LOG_ROOT_TWO_PI, -1 / scale, 0.0
    if family == STUDENT_T:
        half = shape / 2
        value = math.lgamma(half + 0.5) - math.lgamma(half) - 0.5 * math.log(shape * math.pi)
        of_shape = 0.5 * (_digamma(half + 0.5) - _digamma(half) - 1 / shape)
        return value - math.log(scale), -1 / scale, of_shape
    if family == NEGATIVE_BINOMIAL:
        value = math.lgamma(y + shape) - math.lgamma(shape)
        return value, 0.0, _digamma(y + shape) - _digamma(shape)
    return 0.0, 0.0, 0.0


@vectorised
def total_and_scores(
    outcome: Outcome, eta: np.ndarray, scale: float, shape: float
) -> tuple[float, float, float]:
    """The log-likelihood up to a constant, and its derivatives in scale and shape.

    Overwrites `eta` with the derivatives in it.
    """
    family, y, size = outcome.family, outcome.y, outcome.size
    if family == BERNOULLI:
        return _bernoulli_total(y, eta), 0.0, 0.0
    total = of_scale = of_shape = 0.0
    for i in range(len(y)):
        value, score, _, by_scale, by_shape = row_terms(family, y[i], size[i], eta[i], scale, shape)
        eta[i] = score
        total, of_scale, of_shape = total + value, of_scale + by_scale, of_shape + by_shape
    for j, count in enumerate(outcome.counts):
        value, by_scale, by_shape = normaliser(family, outcome.distinct[j], scale, shape)
        total += count * value
        of_scale += count * by_scale
        of_shape += count * by_shape
    return total, of_scale, of_shape


@kernel
def scores_and_information(
    outcome: Outcome, eta: np.ndarray, scale: float, shape: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's derivative in η, and its information on η."""
    scores, information = np.empty(len(eta)), np.empty(len(eta))
    for i in range(len(eta)):
        terms = row_terms(outcome.family, outcome.y[i], outcome.size[i], eta[i], scale, shape)
        scores[i], information[i] = terms[1], terms[2]
    return scores, information


@kernel
def normalisers(
    outcome: Outcome, scale: np.ndarray, shape: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's constant, and the (distinct, draw) values of `normaliser`."""
    family, y, size = outcome.family, outcome.y, outcome.size
    constants, shared = np.empty(len(y)), np.empty((len(outcome.distinct), len(scale)))
    for i in range(len(y)):
        constants[i] = -math.log(size[i]) if family <= STUDENT_T else -math.lgamma(y[i] + 1)
        if family == BINOMIAL:
            constants[i] += math.lgamma(size[i] + 1) - math.lgamma(size[i] - y[i] + 1)
    for j, value in enumerate(outcome.distinct):
        for draw in range(len(scale)):
            shared[j, draw] = normaliser(family, value, scale[draw], shape[draw])[0]
    return constants, shared


@vectorised
def to_log_likelihood(
    outcome: Outcome,
    first: int,
    eta: np.ndarray,
    scale: np.ndarray,
    shape: np.ndarray,
    normalised: tuple[np.ndarray, np.ndarray],
) -> None:
    """Overwrite the (row, draw) `eta`, of the rows from `first` on, with their log-likelihoods.

    `normalised` is what `normalisers` gives.
    """
    for i in range(first, first + len(eta)):
        family, y, size, row = outcome.family, outcome.y[i], outcome.size[i], eta[i - first]
        constant, shared = normalised[0][i], normalised[1][outcome.which_distinct[i]]
        for d in range(len(row)):
            row[d] = (
                row_terms(family, y, size, row[d], scale[d], shape[d])[0] + constant + shared[d]
            )


@vectorised
def _bernoulli_total(y: np.ndarray, eta: np.ndarray) -> float:
    """A product of 512 factors of at most 2 cannot overflow before its one logarithm."""
    total = 0.0
    for start in range(0, len(y), 512):
        outcomes, block, product = y[start : start + 512], eta[start : start + 512], 1.0
        for i in range(len(block)):
            x = block[i]
            odds = exp(-abs(x))
            product *= 1 + odds
            total += outcomes[i] * x - (x if x > 0 else 0.0)
            block[i] = outcomes[i] - (1.0 if x > 0 else odds) / (1 + odds)
        total -= math.log(product)
    return total


@kernel
def _digamma(x: float) -> float:
    """By recurrence up to 10, then the asymptotic series."""
    shift = 0.0
    while 0 <= x < 10:
        shift -= 1 / x
        x += 1
    s = 1 / (x * x)
    return shift + math.log(x) - 0.5 / x - s * (1 / 12 - s * (1 / 120 - s * (1 / 252 - s / 240)))
