"""Linear algebra for the smooth terms. BLAS would start threads of its own within each chain's."""

import math

import numpy as np

from .inner import lean_kernel, vector_kernel
from .rows import ZERO, padded


@vector_kernel
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """In float32, unless an array is float64. `right` may be the longer."""
    total = ZERO
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vector_kernel
def triple_dot(first: np.ndarray, second: np.ndarray, third: np.ndarray) -> float:
    """`dot` of the product of the first two with the third."""
    total = ZERO
    for i in range(len(first)):
        total += first[i] * second[i] * third[i]
    return total


@vector_kernel
def multiply(left: np.ndarray, right: np.ndarray, product: np.ndarray) -> None:
    """Fill the start of `product`."""
    for i in range(len(left)):
        product[i] = left[i] * right[i]


@vector_kernel
def add_multiple(target: np.ndarray, factor: float, values: np.ndarray) -> None:
    """Add `factor` times the start of `values` to `target`."""
    for i in range(len(target)):
        target[i] += factor * values[i]


@lean_kernel
def factorise(entries: np.ndarray, factor: np.ndarray) -> None:
    """Fill a zeroed `factor` with L, where L L' = I + `entries`; a further row v becomes L⁻¹ v.

    It goes by columns, whose entries do not wait for each other, and in whole vectors.
    """
    for b in range(entries.shape[1]):
        pivot = factor[b][: padded(b)]  # still 0 from b on
        diagonal = math.sqrt(1 + max(entries[b, b] - dot(pivot, pivot), 0.0))
        for a in range(b + 1, len(entries)):
            factor[a, b] = (entries[a, b] - dot(pivot, factor[a])) / diagonal
        factor[b, b] = diagonal
