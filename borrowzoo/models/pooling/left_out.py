"""Scores each group as if it were new, for leave-one-group-out comparison."""

import numpy as np

from ...estimands.pooling import PooledDraws
from ...kernels.pooling.left_out import integrate_group
from ...kernels.pooling.likelihoods import Outcome, add_normalisers, make_outcome
from .layout import Rows

VALUES_AT_ONCE = 2**22


def score_groups(
    rows: Rows,
    outcome: Outcome,
    draws: PooledDraws,
    levels: np.ndarray,
    kept: dict[str, np.ndarray],
    own: dict[str, tuple[np.ndarray, np.ndarray]],
) -> np.ndarray:
    """(draw, group) log-density of each group of `levels`.

    `kept` holds the effects to condition on, and `own` the mean and covariance factor of those to
    integrate out.
    """
    count, ends = len(draws.beta), np.cumsum([0, *(mean.shape[1] for mean, _ in own.values())])
    means, factors = np.zeros((count, ends[-1])), np.zeros((count, ends[-1], ends[-1]))
    for (mean, factor), start, end in zip(own.values(), ends, ends[1:]):
        means[:, start:end], factors[:, start:end, start:end] = mean, factor
    groups = np.split(np.argsort(levels, kind="stable"), np.cumsum(np.bincount(levels))[:-1])
    scores = np.empty((count, len(groups)))
    for group, members in enumerate(groups):
        part = rows.take(members)
        observed = make_outcome(outcome.family, outcome.y[members], outcome.size[members])
        columns, slopes = part.effect_design(list(own))
        step = max(1, VALUES_AT_ONCE // len(members))
        for some in (slice(start, start + step) for start in range(0, count, step)):
            eta = part.predictor(draws.beta[some], {name: kept[name][some] for name in kept})
            if means.any():
                eta += means[some] @ slopes.T
            parameters = draws.scale[some], draws.shape[some]
            integral = integrate_group(observed, eta, columns, slopes, factors[some], *parameters)
            eta[:] = 0
            add_normalisers(observed, eta, *parameters)
            scores[some, group] = integral + eta.sum(axis=1)
    return scores
