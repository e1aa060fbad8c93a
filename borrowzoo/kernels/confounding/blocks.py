"""Linear algebra on a block of rows, small enough to stay in the processor's cache.

Designs are stored as (term, row), so that every loop runs along contiguous memory.
"""

import numpy as np

from ..elementary import vectorised

BLOCK = 256


@vectorised
def linear_predictor(
    design: np.ndarray, coefficients: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Fill `out` with the linear predictor of the rows from `start` on."""
    out[:] = 0.0
    for term in range(len(design)):
        column, coefficient = design[term, start : start + len(out)], coefficients[term]
        for i in range(len(out)):
            out[i] += coefficient * column[i]


@vectorised
def add_gradient(design: np.ndarray, slopes: np.ndarray, start: int, gradient: np.ndarray) -> None:
    """Add to `gradient` what follows from the `slopes` with respect to the linear predictor."""
    for term in range(len(design)):
        gradient[term] += dot(design[term, start : start + len(slopes)], slopes)


@vectorised
def dot(left: np.ndarray, right: np.ndarray) -> float:
    """The inner product, over the length of `right`."""
    total = 0.0
    for i in range(len(right)):
        total += left[i] * right[i]
    return total
