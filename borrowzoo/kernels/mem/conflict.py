"""How far each source's own estimate is from what the other sources predict for it."""

import numpy as np


def conflict(centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Each estimate's z-score against the rest, from their standard errors `width`.

    The rest are pooled by precision, and may differ among themselves by DerSimonian and Laird's
    moment estimate of the variance between them.
    """
    precision, centre = width**-2.0, centre - np.median(centre)
    total, pulls, squares, weights = (
        _sums_of_others(values)
        for values in (precision, precision * centre, precision * centre**2, precision**2)
    )
    between = np.zeros(len(centre))
    if len(centre) > 2:
        excess = np.maximum(squares - pulls**2 / total - (len(centre) - 2), 0)
        between = excess / np.maximum(total - weights / total, 1e-12 * total)
    variance = width**2 + 1 / total + between * (1 + weights / total**2)
    return (centre - pulls / total) / np.sqrt(variance)


def _sums_of_others(values: np.ndarray) -> np.ndarray:
    """Subtracting each value from the total would lose the rest beside a far larger one."""
    return np.r_[0, values[:-1].cumsum()] + np.r_[values[:0:-1].cumsum()[::-1], 0]
