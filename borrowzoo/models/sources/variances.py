"""The variance that each source's own is shrunk towards."""

import numpy as np
from scipy.special import chdtrc, chdtri

_LEVEL = 0.01


def variance_df(values: np.ndarray, source: np.ndarray) -> np.ndarray:
    """What each source's sample variance is worth: less than n - 1 where a few rows make it."""
    count = np.bincount(source)
    residuals = values - (np.bincount(source, values) / count)[source]
    squares = (residuals / (np.abs(residuals).max() or 1)) ** 2
    second, fourth = np.bincount(source, squares) / count, np.bincount(source, squares**2) / count
    kurtosis = fourth / np.maximum(second**2, 1e-300)
    return np.minimum(count - 1, 2 * count / np.maximum(kurtosis - 1, 2))


def prior_variances(
    variance: np.ndarray, df: np.ndarray, pooled: float, usual: np.ndarray
) -> np.ndarray:
    """The `pooled` variance, as far as each source's own rows allow it.

    It is at most the upper end of the 99% interval of a source's variance, so that a quiet source
    stays quiet. Where the `usual` sources clearly differ in variance it is at least the source's
    own, so that the most variable ones do not get intervals that are too narrow.
    """
    known = (variance > 0) & (df > 0)
    own, df = variance[known], df[known]
    least = own if _differ(own[usual[known]], df[usual[known]]) else 0
    targets = np.full(len(variance), pooled)
    targets[known] = np.clip(pooled, least, own * df / chdtri(df, 1 - _LEVEL / 2))
    return targets


def _differ(variance: np.ndarray, df: np.ndarray) -> bool:
    """Bartlett's test."""
    if len(df) < 2:
        return False
    statistic = df @ np.log(np.average(variance, weights=df) / variance)
    correction = 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (len(df) - 1))
    return bool(chdtrc(len(df) - 1, max(statistic, 0) / correction) < _LEVEL)
