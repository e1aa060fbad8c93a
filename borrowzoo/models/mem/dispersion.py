"""How much more each source's rows vary than binomial or Poisson counts would."""

import numpy as np
from scipy.special import chdtrc

_LEVEL = 0.01  # of the test that rows exceed the family's variance
_PRIOR_DF = 8  # what the other sources' dispersion is worth to each, and 1 to the pooled value


def dispersion(
    counts: np.ndarray, size: np.ndarray, source: np.ndarray, binomial: bool
) -> np.ndarray:
    """Each source's squared residuals over their expectation, shrunk towards the pooled ratio.

    It is 1 unless that source, or the sources together, clearly exceed it. Squares are not
    standardised row by row, as Pearson's are, since one event in a sliver of person-time would
    then outweigh all the rest.
    """

    def sums(values: np.ndarray) -> np.ndarray:
        return np.maximum(np.bincount(source, values), 1e-100)

    total, rows = sums(size)[source], np.bincount(source)
    rate = np.bincount(source, counts)[source] / total
    variance = size * rate * (1 - size / total)  # given the source's count
    # A row of n trials can vary n times as much at most, so yes/no rows say nothing.
    most = np.maximum(sums(size**2) / sums(size), 1) if binomial else np.full(len(rows), np.inf)
    if binomial:
        variance *= (1 - rate) * total / np.maximum(total - 1, 1)
    expected = sums(variance)
    ratio = sums((counts - size * rate) ** 2) / expected
    # The degrees of freedom of a chi-square with the ratio's variance under the family.
    df = 2 * expected**2 / (2 * sums(variance**2) * rows / np.maximum(rows - 1, 1) + expected)
    df *= (most > 1) & (expected > 1e-9)
    if not df.any():
        return np.ones(len(rows))
    pooled = df @ ratio / df.sum()
    is_general = _is_excessive(pooled, df.sum())
    usual = pooled ** (df.sum() / (df.sum() + _PRIOR_DF)) if is_general else 1
    shrunk = (_PRIOR_DF * usual + df * ratio) / (_PRIOR_DF + df)
    return np.where(is_general | _is_excessive(ratio, df, len(rows)), shrunk.clip(1, most), 1)


def _is_excessive(ratio: np.ndarray, df: np.ndarray, tests: int = 1) -> np.ndarray:
    return (df > 0) & (chdtrc(df, df * ratio) < _LEVEL / tests)
