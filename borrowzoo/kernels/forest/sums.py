"""Sums over short arrays, for kernels that cannot allocate."""

import numpy as np

from .inner import lean_kernel


@lean_kernel
def form(left: np.ndarray, matrix: np.ndarray, right: np.ndarray) -> float:
    result = 0.0
    for g in range(len(left)):
        result += left[g] * inner(matrix[g], right)
    return result


@lean_kernel
def inner(left: np.ndarray, right: np.ndarray) -> float:
    result = 0.0
    for k in range(len(left)):
        result += left[k] * right[k]
    return result


@lean_kernel
def total(values: np.ndarray) -> float:
    result = 0.0
    for k in range(len(values)):
        result += values[k]
    return result
