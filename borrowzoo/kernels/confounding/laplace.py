"""A posterior's mode and curvature, by Newton's method."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..densities import NORMAL
from . import logistic

type LogLikelihood = Callable[[np.ndarray], tuple[float, np.ndarray]]

_DIFFERENCE = 1e-5
# Small, since a far row's curvature fades only as it is fitted, and can hide a long way to go
_GAIN = 1e-6


class Laplace(NamedTuple):
    """The normal approximation N(mode, root rootᵀ)."""

    mode: np.ndarray
    root: np.ndarray


def normal_priors(scale: np.ndarray) -> np.ndarray:
    """The compiled form of centred normal priors with these SDs."""
    return np.column_stack([np.full(len(scale), NORMAL), 0 * scale, scale, 0 * scale])


def laplace(
    log_likelihood: LogLikelihood,
    priors: np.ndarray,
    start: np.ndarray,
    scale: np.ndarray,
    information: Callable[[np.ndarray], np.ndarray] | None = None,
    gain: float = _GAIN,
) -> Laplace:
    """Climb to the nearest mode.

    `scale` is each parameter's plausible size: no step is longer than half of it, and no direction
    is taken to be wider. Without `information`, the gradient is differenced. The climb ends when
    a step promises less than `gain`.
    """

    def log_posterior(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = log_likelihood(position)
        return value + logistic.add_log_prior(position, priors, gradient), gradient

    def precision(position: np.ndarray, gradient: np.ndarray) -> np.ndarray:
        steps = _DIFFERENCE * scale
        if information is None:
            moved = [log_posterior(position + step)[1] for step in np.diag(steps)]
            return (gradient - np.array(moved)) / steps[:, None]
        fall = np.zeros((2, len(position)))
        logistic.add_log_prior(position, priors, fall[0])
        logistic.add_log_prior(position + steps, priors, fall[1])
        return information(position) + np.diag((fall[0] - fall[1]) / steps)

    position = np.array(start, float)
    value, gradient = log_posterior(position)
    for _ in range(100):
        scaled = precision(position, gradient) * np.outer(scale, scale)
        curvatures, directions = np.linalg.eigh((scaled + scaled.T) / 2)
        root = scale[:, None] * directions / np.sqrt(np.maximum(np.abs(curvatures), 1))
        step = root @ (root.T @ gradient)
        if step @ gradient < gain:
            return Laplace(position + step, root)
        step /= max(1, 2 * np.abs(step / scale).max())
        for _ in range(30):
            higher, slope = log_posterior(position + step)
            if higher > value:
                break
            step /= 2
        else:
            break
        position, value, gradient = position + step, higher, slope
    return Laplace(position, root)


def logistic_laplace(
    rows: logistic.Rows,
    priors: np.ndarray,
    start: np.ndarray,
    scale: np.ndarray,
    gain: float = _GAIN,
) -> Laplace:
    """`laplace` for a logistic regression."""
    likelihood = partial(logistic.log_likelihood, rows=rows)
    return laplace(likelihood, priors, start, scale, partial(logistic.information, rows=rows), gain)
