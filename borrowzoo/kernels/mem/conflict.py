"""How far each source's own estimate is from what the other sources predict for it."""

import numpy as np


def conflict(centre: np.ndarray, width: np.ndarray) -> np.ndarray:
    """Each estimate's z-score against the rest, from their standard errors `width`.

    The rest may differ among themselves, by a moment estimate of the variance between them. Their
    weights allow for the estimates' typical spread, or one very precise source would decide all.
    """
    centre = centre - np.median(centre)
    weight = 1 / (width**2 + np.median(centre**2))
    total, pulls, squares, noise, weights, weighted_noise = (
        _sums_of_others(weight * values)
        for values in (1, centre, centre**2, width**2, weight, weight * width**2)
    )
    between = np.zeros(len(centre))
    if len(centre) > 2:
        excess = np.maximum(squares - pulls**2 / total - (noise - weighted_noise / total), 0)
        between = excess / np.maximum(total - weights / total, 1e-12 * total)
    variance = width**2 + between + (weighted_noise + between * weights) / total**2
    return (centre - pulls / total) / np.sqrt(variance)


def _sums_of_others(values: np.ndarray) -> np.ndarray:
    """Subtracting each value from the total would lose the rest beside a far larger one."""
    return np.r_[0, values[:-1].cumsum()] + np.r_[values[:0:-1].cumsum()[::-1], 0]
