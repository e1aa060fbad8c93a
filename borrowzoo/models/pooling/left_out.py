"""Scores each group as if it were new, for leave-one-group-out comparison."""

import numpy as np

from ...estimands.pooling import PooledDraws
from ...kernels.pooling.left_out import integrate_group
from ...kernels.pooling.likelihoods import GAUSSIAN, Outcome, make_outcome, normalisers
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
        constants, shared = normalisers(observed, draws.scale, draws.shape)
        scores[:, group] = constants.sum() + shared @ observed.counts
        if outcome.family == GAUSSIAN and all(np.ptp(each) == 0 for each in part.levels.values()):
            part, observed = _compressed(part, observed)
        columns, slopes = part.effect_design(list(own))
        step = max(1, VALUES_AT_ONCE // len(observed.y))
        for some in (slice(start, start + step) for start in range(0, count, step)):
            eta = part.predictor(draws.beta[some], {name: kept[name][some] for name in kept})
            if means.any():
                eta += means[some] @ slopes.T
            parameters = draws.scale[some], draws.shape[some]
            scores[some, group] += integrate_group(
                observed, eta, columns, slopes, factors[some], *parameters
            )
    return scores


def _compressed(rows: Rows, outcome: Outcome) -> tuple[Rows, Outcome]:
    """A few rows with the sums of squares of many, which share all their groups."""
    parts = [(outcome.y - rows.offset)[:, None], rows.design, *rows.slopes.values()]
    triangle = np.linalg.qr(np.hstack(parts) / outcome.size[:, None], mode="r")
    y, design, *slopes = np.hsplit(triangle, np.cumsum([part.shape[1] for part in parts[:-1]]))
    levels = {name: each[: len(y)] for name, each in rows.levels.items()}
    few = Rows(design, np.zeros(len(y)), levels, dict(zip(rows.slopes, slopes)))
    return few, make_outcome(GAUSSIAN, y[:, 0], np.ones(len(y)))
