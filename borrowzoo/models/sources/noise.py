"""Draws new outcomes from (draw, row) arrays of their parameters."""

import numpy as np


def normal(mean: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As `rng.normal`, which takes twice as long over arrays of parameters."""
    outcomes = rng.standard_normal(mean.shape)
    outcomes *= sd
    outcomes += mean
    return outcomes


def binomial(trials: np.ndarray, chance: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As `rng.binomial`, which takes ten times as long over single trials."""
    if (trials == 1).all():
        return (rng.random(chance.shape) < chance).astype(int)
    return rng.binomial(trials.astype(int), chance)
