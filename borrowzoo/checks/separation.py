"""Finds coefficients whose likelihood has no maximum, by linear programming.

A direction d separates the rows if x·d is at least 0 in every row with only events, at most 0 in
every row with none, 0 in every other row, and not 0 in all.
"""

from collections.abc import Sequence

import numpy as np

from ..reader import Finding
from ..tables.labels import listed

_ZERO = 1e-6  # in the units of rows that are at most 1
_ROWS_A_ROUND = 200


def separation(
    design: np.ndarray, terms: Sequence[str], events: np.ndarray, trials: np.ndarray | float = 1.0
) -> list[Finding]:
    """A finding if some terms predict some rows' outcomes perfectly.

    Parameters
    ----------
    design : (row, term)
        With its intercept, if the model has one.
    terms : sequence of str
    events, trials : (row,)
        `trials` is infinite for counts that have no upper limit. A row with none is ignored.
    """
    trials = np.broadcast_to(trials, events.shape)
    design, events, trials = design[trials > 0], events[trials > 0], trials[trials > 0]
    if not design.size:
        return []
    is_slope = np.ptp(design, axis=0) > 0
    design = _scaled(design, is_slope)
    side = 1.0 * (events == trials) - (events == 0)
    level, signed = np.linalg.qr(design[side == 0], mode="r"), (design * side[:, None])[side != 0]
    involved, count = np.zeros(len(terms), bool), 0
    while (direction := _direction(signed, level, is_slope)) is not None:
        separated = signed @ direction > _ZERO
        involved |= abs(direction) > _ZERO
        signed, count = signed[~separated], count + separated.sum()
    if not count:
        return []
    if not (involved & is_slope).any():
        what = (
            "Separation: every row has the same outcome, so the prior decides how rare another is."
        )
        return [Finding(what, "Report only the bound that the data give.")]
    names = listed([term for term, named in zip(terms, involved & is_slope) if named])
    what = (
        f"Separation: the outcome of {count:,} row{'s' * int(count > 1)} is predicted perfectly "
        f"by {names}. The data bound such a coefficient on one side only, and the prior decides "
        "its size."
    )
    return [Finding(what, "Report that bound, merge rare levels, or give a prior that you trust.")]


def _scaled(design: np.ndarray, is_slope: np.ndarray) -> np.ndarray:
    """Columns in units of their typical size, then rows of size 1. Neither changes the answer.

    In units of its one extreme value, the rest of a column would pass for zeros.
    """
    rounding = 1e-14 * abs(design).max(axis=0)
    if design[0, ~is_slope].any():  # a distant origin would leave the columns all but equal
        design = design - np.median(design, axis=0) * is_slope
    sizes = (x[x > least] for x, least in zip(abs(design).T, rounding))
    design = design / [np.quantile(x, 0.5, method="lower") if len(x) else np.inf for x in sizes]
    return design / abs(design).max(axis=1, keepdims=True).clip(1e-300)


def _direction(signed: np.ndarray, level: np.ndarray, is_slope: np.ndarray) -> np.ndarray | None:
    """A d of least absolute slopes with `signed` @ d ≥ 0, not all zero, and `level` @ d = 0.

    A few rows usually rule every direction out, so rows join only as they are found violated.
    """
    from scipy.optimize import linprog

    if not len(signed):
        return None
    cost, active = np.tile(is_slope + 1e-6, 2), np.zeros(len(signed), bool)
    equal = np.vstack([signed.sum(axis=0), level])
    while True:
        found = linprog(
            cost,
            np.hstack([-signed[active], signed[active]]),
            np.zeros(active.sum()),
            np.hstack([equal, -equal]),
            len(signed) * np.eye(1, len(equal))[0],
        )
        if not found.success:
            return None
        direction = np.subtract(*found.x.reshape(2, -1))
        direction /= abs(direction).max()
        margins = signed @ direction
        violated = np.flatnonzero((margins < -1e-6 * margins.max()) & ~active)
        if not len(violated):
            return direction if margins.max() > _ZERO else None
        active[violated[np.argsort(margins[violated])[:_ROWS_A_ROUND]]] = True
