"""Draws from a finite distribution."""

import math

import numpy as np

from .jit import kernel


@kernel(inline="always")
def choose(weights: np.ndarray, uniform: float) -> int:
    """An index drawn in proportion to `weights`."""
    remaining = uniform * weights.sum()
    for index in range(len(weights) - 1):
        remaining -= weights[index]
        if remaining < 0:
            return index
    return len(weights) - 1


@kernel
def choose_by_logs(logs: np.ndarray, uniform: float) -> int:
    """An index drawn in proportion to exp(`logs`), which are overwritten."""
    top = logs.max()
    for index in range(len(logs)):
        logs[index] = math.exp(logs[index] - top)
    return choose(logs, uniform)
