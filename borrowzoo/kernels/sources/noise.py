"""Draws (draw, row) outcomes from (draw, source) parameters, and each row's `source` and `size`."""

import numpy as np

from ..jit import kernel


def normal(
    mean: np.ndarray, sd: np.ndarray, source: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each outcome is the mean of `size` values."""
    outcomes = rng.standard_normal((len(mean), len(source)))
    _rescale(outcomes, mean, sd * np.ones_like(mean), source, 1 / np.sqrt(size))
    return outcomes


def binomial(
    chance: np.ndarray, source: np.ndarray, size: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Successes in `size` trials."""
    chance = chance.take(source, axis=1)
    if (size == 1).all():  # where NumPy's binomial takes ten times as long
        return (rng.random(chance.shape) < chance).astype(int)
    return rng.binomial(size.astype(int), chance)


@kernel
def _rescale(
    standard: np.ndarray, mean: np.ndarray, sd: np.ndarray, source: np.ndarray, scale: np.ndarray
) -> None:
    for draw in range(len(standard)):
        for row, h in enumerate(source):
            standard[draw, row] = mean[draw, h] + sd[draw, h] * scale[row] * standard[draw, row]
