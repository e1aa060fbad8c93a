"""Leave-one-out scores by Pareto-smoothed importance sampling, for many rows at once.

The estimator is ArviZ's (Vehtari and others 2024, with Zhang and Stephens's 2009 fit of the tail),
which loops over rows in Python and takes longer than most of our fits.
"""

import math

import numpy as np

from ..elementary import exp, vectorised
from ..jit import kernel

_ROWS = 16  # whose draws stay in the cache


def leave_one_out(log_likelihood: np.ndarray, tail: int) -> np.ndarray:
    """Three rows: each column's left-out log density, in-sample one, and Pareto k.

    `log_likelihood` is (draw, row), and the `tail` largest importance weights are smoothed.
    """
    scores = np.empty((log_likelihood.shape[1], 3))
    for start in range(0, len(scores), _ROWS):
        logs = np.array(log_likelihood[:, start : start + _ROWS].T, float, order="C")
        logs.partition(tail, axis=1)
        logs[:, :tail].sort(axis=1)
        _score(logs, logs.max(axis=1), tail, scores[start : start + _ROWS])
    return scores.T


@kernel
def _score(logs: np.ndarray, highest: np.ndarray, tail: int, scores: np.ndarray) -> None:
    """Each row of `logs` starts with its `tail` + 1 least values, in order."""
    draws = logs.shape[1]
    weights, excess, hazards = np.empty(tail), np.empty(tail), np.empty(tail)
    for i in range(tail):
        hazards[i] = -math.log1p(-(i + 0.5) / tail)
    for row in range(len(logs)):
        own, least = logs[row], logs[row, 0]
        cutoff = exp(least - own[tail])
        for i in range(tail):
            weights[i] = exp(least - own[tail - 1 - i])
            excess[i] = weights[i] - cutoff
        # A tail that spans more than floats do is as heavy as can be.
        shape, scale = _fit_pareto(excess) if cutoff > 1e-300 else (np.inf, np.nan)
        # Outside the tail, a weight times its likelihood is exp(least).
        above, below = float(draws - tail), _sum_of_exps(own[tail:], least, -1.0)
        for i in range(tail):
            smoothed = weights[i]
            if math.isfinite(shape):
                smoothed = min(cutoff + scale * math.expm1(shape * hazards[i]) / shape, 1.0)
            above, below = above + smoothed / weights[i], below + smoothed
        scores[row, 0] = least + math.log(above / below)
        scores[row, 1] = highest[row] + math.log(_sum_of_exps(own, highest[row], 1.0) / draws)
        scores[row, 2] = shape


@vectorised
def _sum_of_exps(values: np.ndarray, centre: float, sign: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += exp(sign * (values[i] - centre))
    return total


@kernel
def _fit_pareto(excess: np.ndarray) -> tuple[float, float]:
    """The shape, shrunk towards 1/2, and scale of a generalised Pareto; NaN for tied weights."""
    count = len(excess)
    quartile = excess[int(count / 4 + 0.5) - 1]
    if not quartile > excess[0]:
        return np.nan, np.nan
    rates = np.empty(30 + int(math.sqrt(count)))
    for j in range(len(rates)):
        rates[j] = 1 / excess[-1] + (1 - math.sqrt(len(rates) / (j + 0.5))) / (3 * quartile)
    profile, top = _mean_logs(rates, excess), -np.inf
    for j in range(len(rates)):
        profile[j] = count * (np.log(-rates[j] / profile[j]) - profile[j] - 1)
        top = max(top, profile[j])
    rate = total = 0.0
    for j in range(len(rates)):
        support = math.exp(profile[j] - top)
        rate, total = rate + support * rates[j], total + support
    rates[0] = rate = rate / total
    shape = _mean_logs(rates[:1], excess)[0]
    return (np.inf if np.isnan(shape) else (count * shape + 5) / (count + 10)), -shape / rate


@kernel
def _mean_logs(rates: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """For each of the rising `rates`, the mean of log(1 - rate * excess).

    One logarithm serves as many terms as can be multiplied safely; none is below exp(-8).
    """
    largest = np.log(1 - rates[0] * excess[-1])
    run = int(600 / min(largest, 600.0)) if largest > 8 else 75
    means, products = np.zeros(len(rates)), np.empty(len(rates))
    for start in range(0, len(excess), run):
        products[:] = 1.0
        for value in excess[start : start + run]:
            for j in range(len(rates)):
                products[j] *= 1 - rates[j] * value
        for j in range(len(rates)):
            means[j] += np.log(products[j]) / len(excess)
    return means
