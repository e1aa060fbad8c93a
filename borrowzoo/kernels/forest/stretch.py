"""How much wider the components of one arm's error mixture are than the other's.

Group g's components have its source's SD times exp(design[g] @ log_ratio). Each log ratio's prior
mixes a narrow normal with a wide one, so the arms are alike unless the data object.
"""

import math
from typing import NamedTuple

import numpy as np

from .inner import lean_kernel

STEPS = (0.5, 0.15, 0.05, 0.15)  # of the proposals, for the wide prior, the data and the narrow one


class Stretch(NamedTuple):
    """Under other error models there are no log ratios."""

    design: np.ndarray
    log_ratio: np.ndarray
    shares: np.ndarray  # of the narrow and the wide normal
    sds: np.ndarray  # (log ratio, normal)


@lean_kernel
def log_stretch(stretch: Stretch, group: int) -> float:
    total = 0.0
    for j in range(len(stretch.log_ratio)):
        total += stretch.design[group, j] * stretch.log_ratio[j]
    return total


@lean_kernel
def update_stretch(
    stretch: Stretch, rows: np.ndarray, squares: np.ndarray, rng: np.random.Generator
) -> None:
    """Metropolis steps. `squares`, each group's sum of squared errors in SDs, is kept current."""
    for j in range(len(stretch.log_ratio)):
        for size in STEPS:
            old, step = stretch.log_ratio[j], rng.standard_normal() * size
            step *= min(stretch.sds[j, 1] / STEPS[0], 1.0)
            gain = _log_prior(stretch, j, old + step) - _log_prior(stretch, j, old)
            for g in range(len(rows)):
                change = stretch.design[g, j] * step
                gain -= rows[g] * change + squares[g] * math.expm1(-2 * change) / 2
            if rng.standard_exponential() > -gain:
                stretch.log_ratio[j] += step
                for g in range(len(rows)):
                    squares[g] *= math.exp(-2 * stretch.design[g, j] * step)


@lean_kernel
def _log_prior(stretch: Stretch, j: int, value: float) -> float:
    total = -np.inf
    for share, sd in zip(stretch.shares, stretch.sds[j]):
        total = np.logaddexp(total, math.log(share / sd) - (value / sd) ** 2 / 2)
    return total
