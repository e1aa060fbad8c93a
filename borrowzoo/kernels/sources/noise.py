"""Draws (draw, row) outcomes from (draw, source) parameters, and each row's `source` and `size`."""

import numpy as np

from ..jit import kernel

_TINY, _LEAST_EXCESS = 1e-100, 1e-9


def normal(
    mean: np.ndarray, sd: np.ndarray, source: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each outcome is the mean of `size` values."""
    outcomes = rng.standard_normal((len(mean), len(source)))
    _rescale(outcomes, mean, sd * np.ones_like(mean), source, 1 / np.sqrt(size))
    return outcomes


def binomial(
    chance: np.ndarray,
    source: np.ndarray,
    size: np.ndarray,
    rng: np.random.Generator,
    dispersion: np.ndarray,
) -> np.ndarray:
    """Successes in `size` trials, with `dispersion` times the variance as far as they allow."""
    chance = chance.take(source, axis=1)
    if (size == 1).all():  # where NumPy's binomial takes ten times as long
        return (rng.random(chance.shape) < chance).astype(int)
    if (excess := dispersion[source] - 1).any():
        total = np.maximum((size - 1) / np.maximum(excess, _LEAST_EXCESS) - 1, 1e-3)
        chance = rng.beta(total * chance + _TINY, total * (1 - chance) + _TINY)
    return rng.binomial(size.astype(int), chance)


def poisson(
    rate: np.ndarray,
    source: np.ndarray,
    size: np.ndarray,
    rng: np.random.Generator,
    dispersion: np.ndarray,
) -> np.ndarray:
    """Events in `size` person-time, whose variance is `dispersion` times their mean."""
    mean = rate.take(source, axis=1) * size
    if (excess := dispersion[source] - 1).any():
        excess = np.maximum(excess, _LEAST_EXCESS)
        mean = rng.gamma(mean / excess, excess)
    return rng.poisson(mean)


@kernel
def _rescale(
    standard: np.ndarray, mean: np.ndarray, sd: np.ndarray, source: np.ndarray, scale: np.ndarray
) -> None:
    for draw in range(len(standard)):
        for row, h in enumerate(source):
            standard[draw, row] = mean[draw, h] + sd[draw, h] * scale[row] * standard[draw, row]
