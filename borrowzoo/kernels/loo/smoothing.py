"""Leave-one-out scores by Pareto-smoothed importance sampling, for all rows at once.

The estimator is ArviZ's (Vehtari and others 2024, with Zhang and Stephens's 2009 fit of the tail),
which loops over rows in Python and takes longer than most of our fits.
"""

import numpy as np

from ..jit import kernel

_CELLS = 2**18


def leave_one_out(log_likelihood: np.ndarray, tail: int) -> np.ndarray:
    """Three rows: each column's left-out log density, in-sample one, and Pareto k.

    `log_likelihood` is (draw, row), and the `tail` largest importance weights are smoothed.
    """
    draws, rows = log_likelihood.shape
    scores, step = np.empty((3, rows)), max(_CELLS // draws, 8)
    for block in (slice(start, start + step) for start in range(0, rows, step)):
        logs = np.array(log_likelihood[:, block].T, float, order="C")
        logs.partition(tail, axis=1)
        logs[:, :tail].sort(axis=1)
        least, most = logs[:, :1], logs.max(axis=1, keepdims=True)
        log_weights = least - logs
        smoothed, scores[2, block] = _smooth(np.exp(log_weights[:, tail::-1]))
        # Outside the tail, a weight times its likelihood is exp(least).
        with np.errstate(divide="ignore"):
            moved = np.where(smoothed > 0, np.log(smoothed) - log_weights[:, tail - 1 :: -1], 0)
        top = np.maximum(moved.max(axis=1), 0)
        above = (draws - tail) * np.exp(-top) + np.exp(moved - top[:, None]).sum(axis=1)
        below = np.exp(log_weights[:, tail:]).sum(axis=1) + smoothed.sum(axis=1)
        scores[0, block] = least[:, 0] + top + np.log(above / below)
        scores[1, block] = most[:, 0] + np.log(np.exp(logs - most).mean(axis=1))
    return scores


@kernel
def _smooth(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row is a cutoff, then the rising weights above it. Returns those, smoothed, and k."""
    smoothed, shapes = weights[:, 1:].copy(), np.empty(len(weights))
    count = smoothed.shape[1]
    hazards = -np.log1p(-(np.arange(count) + 0.5) / count)
    for row, cutoff in enumerate(weights[:, 0]):
        # A tail that spans more than floats do is as heavy as can be.
        shape, scale = _fit_pareto(smoothed[row] - cutoff) if cutoff > 0 else (np.inf, np.nan)
        shapes[row] = shape
        if np.isfinite(shape):
            smoothed[row] = np.minimum(cutoff + scale * np.expm1(shape * hazards) / shape, 1.0)
    return smoothed, shapes


@kernel
def _fit_pareto(excess: np.ndarray) -> tuple[float, float]:
    """The shape, shrunk towards 1/2, and scale of a generalised Pareto; NaN for tied weights."""
    count = len(excess)
    quartile = excess[int(count / 4 + 0.5) - 1]
    if quartile <= excess[0]:
        return np.nan, np.nan
    points = 30 + int(np.sqrt(count))
    rates = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.array([_mean_log(rate, excess) for rate in rates])
    profile = count * (np.log(-rates / shapes) - shapes - 1)
    support = np.exp(profile - profile.max())
    rate = (support * rates).sum() / support.sum()
    shape = _mean_log(rate, excess)
    return (np.inf if np.isnan(shape) else (count * shape + 5) / (count + 10)), -shape / rate


@kernel
def _mean_log(rate: float, excess: np.ndarray) -> float:
    """The mean of log(1 - rate * excess), with one logarithm for many terms."""
    total, product = 0.0, 1.0
    for value in excess:
        term = 1 - rate * value
        if not 1e-250 < product * term < 1e250:
            total, product = total + np.log(product), 1.0
        product *= term
    return (total + np.log(product)) / len(excess)
