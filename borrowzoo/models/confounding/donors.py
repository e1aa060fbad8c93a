"""The values of the propensity score that are open to a row with some confounders given."""

import numpy as np
from scipy.special import softmax

from ...formulas import distinct_rows
from ...kernels.confounding.score import Support
from .columns import spreads

_MOST_DONORS = 32
_MATCHING = 0.01  # of a two-valued confounder's range: a bandwidth that asks for equality


def donors(
    given: np.ndarray,
    group: np.ndarray,
    support: Support,
    values: np.ndarray,
    whitening: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's (axis, donor, row) patterns, and their (donor, row) shares.

    A row keeps the confounders that it is `given`. It takes the others from the supplement's
    `values` that are equal or near on those, by the shares of its stratum-and-band `group`.
    """
    centre = support.mass @ values
    if not np.isnan(given).any():
        return ((given - centre) @ whitening).T[:, None].copy(), np.ones((1, len(given)))
    is_binary = np.array([len(np.unique(column)) == 2 for column in values.T])
    bandwidth = spreads(values) * np.where(is_binary, _MATCHING, len(values) ** -0.2)
    first, place = distinct_rows(group, np.isnan(given), np.nan_to_num(given))
    count = min(_MOST_DONORS, np.diff(support.starts).max())
    patterns, shares = (
        np.zeros((len(first), count, whitening.shape[1])),
        np.zeros((len(first), count)),
    )
    for index, row in enumerate(first):
        stratum, band = divmod(group[row], len(support.shares))
        own = slice(*support.starts[stratum : stratum + 2])
        distances = np.nansum(((values[own] - given[row]) / bandwidth) ** 2, axis=1)
        weight = softmax(np.log(support.shares[band, own]) - distances / 2)
        filled = (np.where(np.isnan(given[row]), values[own], given[row]) - centre) @ whitening
        if len(filled) > count:  # evenly spaced quantiles stand for the rest
            order = np.argsort(filled[:, 0])
            picks = np.searchsorted(np.cumsum(weight[order]), (np.arange(count) + 0.5) / count)
            filled, weight = filled[order[picks]], np.full(count, 1 / count)
        patterns[index, : len(filled)], shares[index, : len(filled)] = filled, weight
    return patterns[place].T.copy(), shares[place].T.copy()
