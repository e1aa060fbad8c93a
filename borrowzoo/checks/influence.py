"""Finds priors that move the answer, from the draws alone.

Raise a prior to a power a. At a = 1, the derivative in a of any posterior mean is the posterior
covariance with the log-prior (power-scaling). For a normal posterior and a standardised quantity z,
-cov(z², log-prior) is the prior's share of the precision, and the prior has moved the mean by
cov(z, log-prior) / (1 - share) SDs.
"""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from ..reader import Finding
from ..record import DRAW_DIMS
from ..summaries import row_names

LARGE_SHIFT = 0.5  # in posterior SDs
CONFLICT = 1.5  # a smaller shift is what an informative prior is for, and is only a note
LARGE_SHARE = 0.7
_BATCHES = 20
_MONTE_CARLO_ERRORS = 4


def prior_influence(quantities: list[xr.DataArray], log_prior: xr.Dataset) -> list[Finding]:
    """A finding for each prior that moves or decides some of the `quantities`.

    Parameters
    ----------
    quantities : list of xarray.DataArray
        Named draws, as `Reader.headline` gives them.
    log_prior : xarray.Dataset
        The log-density at the same draws of each prior to check. Further dims are summed.
    """
    if not quantities or (count := _by_draw(quantities[0]).shape[0]) < 5 * _BATCHES:
        return []
    names = pd.Index([name for each in quantities for name in row_names(each)])
    values = np.hstack([_by_draw(each) for each in quantities])
    names, values = names[varies := np.ptp(values, axis=0) > 0], values[:, varies]
    # Normal scores, since the mean of an SD with few groups is at the mercy of its tail.
    z = ndtri((values.argsort(axis=0).argsort(axis=0) + 0.5) / count)
    findings = []
    for prior, densities in log_prior.data_vars.items():
        density = _by_draw(densities).sum(axis=1, keepdims=True)
        density = density - density.mean()
        (pull, is_pulled), (share, is_shared) = _mean(z * density), _mean((1 - z**2) * density)
        shift = abs(pull) / (1 - share.clip(0, LARGE_SHARE))
        decided = is_shared & (share > LARGE_SHARE)
        moved = is_pulled & (shift > LARGE_SHIFT) & ~decided
        effects = []
        if decided.any():
            effects.append(f"says more than the data do about {_strongest(names, share, decided)}")
        if moved.any():
            by = f"by roughly {shift[moved].max():.1f} posterior SDs"
            effects.append(f"moves {_strongest(names, shift, moved)} {by}")
        if effects:
            what = f"The prior on {prior} {', and '.join(effects)}."
            advice = "Unless you mean it to, try a wider one, and compare."
            is_problem = decided.any() or shift[moved].max() > CONFLICT
            findings.append(Finding(what, advice, bool(is_problem)))
    return findings


def _by_draw(draws: xr.DataArray) -> np.ndarray:
    values = draws.transpose(*DRAW_DIMS, ...).values
    return values.reshape(values.shape[0] * values.shape[1], -1)


def _mean(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, and whether it is clear of its Monte Carlo error, by batch means."""
    batches = np.array([batch.mean(axis=0) for batch in np.array_split(values, _BATCHES)])
    mean, error = values.mean(axis=0), batches.std(axis=0, ddof=1) / np.sqrt(_BATCHES)
    return mean, abs(mean) > _MONTE_CARLO_ERRORS * error


def _strongest(names: pd.Index, strength: np.ndarray, chosen: np.ndarray) -> str:
    ranked = names[chosen][np.argsort(-strength[chosen])]
    return ", ".join(ranked[:3]) + (f" and {len(ranked) - 3} more" if len(ranked) > 3 else "")
