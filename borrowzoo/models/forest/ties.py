"""Outcomes that pile up on a few values, which a flexible error mixture would fit as spikes.

A spike is worth more to the likelihood than any covariate or treatment, and so holds them still.
"""

import numpy as np

PILED_SHARE, TIED_SHARE, LEAST_TIES = 0.1, 0.02, 5


def piles_up(values: np.ndarray) -> bool:
    """Whether many rows share one value, as with 0/1 outcomes, counts, scores and many zeros."""
    most = int(np.unique(values, return_counts=True)[1].max())
    return most >= max(LEAST_TIES, PILED_SHARE * len(values))


def are_logs_of_whole_units(values: np.ndarray) -> bool:
    """Whether these look like the logarithms of rounded times, and not like costs or counts."""
    with np.errstate(all="ignore"):
        times = np.exp(np.unique(values) - values.max())
        units = times / np.diff(times, prepend=0).min()
        return len(units) > 2 and units[-1] < 1e5 and np.abs(units - units.round()).max() < 0.01


def rounded_from(times: np.ndarray) -> np.ndarray:
    """The lower bounds of event `times`: one that many share lies after the event time before it.

    Survival at each recorded time is then what Kaplan-Meier estimates, however it was rounded.
    """
    distinct, place, counts = np.unique(times, return_inverse=True, return_counts=True)
    is_tied = counts >= max(LEAST_TIES, TIED_SHARE * len(times))
    return np.where(is_tied, np.append(-np.inf, distinct[:-1]), distinct)[place]
