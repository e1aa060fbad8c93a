"""How much more a source's rows vary than binomial or Poisson counts would."""

import numpy as np

_DOUBT = 3  # standard errors by which the rows must exceed the family's variance


def dispersion(counts: np.ndarray, size: np.ndarray, source: np.ndarray, binomial: bool) -> float:
    """The rows' squared residuals within sources over their expectation; 1 unless clearly more.

    Squares are not standardised row by row, as Pearson's are, since one event in a sliver of
    person-time would then outweigh all the rest.
    """
    total = np.maximum(np.bincount(source, size), np.finfo(float).tiny)[source]
    rate = np.bincount(source, counts)[source] / total
    variance = size * rate * (1 - size / total)  # given the source's count
    if binomial:
        variance *= (1 - rate) * total / np.maximum(total - 1, 1)
    squares, expected = ((counts - size * rate) ** 2)[variance > 0].sum(), variance.sum()
    # Two rows of a source have one residual between them, which doubles its weight.
    rows = np.bincount(source)[source]
    spread = np.sqrt((2 * variance**2 * rows / np.maximum(rows - 1, 1) + variance).sum())
    return float(squares / expected) if squares > expected + _DOUBT * spread else 1.0
