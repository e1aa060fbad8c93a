"""Spline bases. `ns` and `bs` are those of R's splines package, and `cr` and `cc` those of mgcv.

formulaic keeps what each learns from the fitted table in its `_state`.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from formulaic import FactorValues, transforms
from formulaic.utils.stateful_transforms import stateful_transform

_FEW_STEPS = 100  # with more, it hardly matters that a period is one step short


@stateful_transform
def ns(
    x: Any,
    df: int | None = None,
    knots: Iterable[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    *,
    _state: Any = None,
    **options: Any,
) -> Any:
    """A natural cubic spline: zero at its lower bound, and straight beyond both bounds."""
    from scipy.interpolate import BSpline

    if "constraints" in _state:  # in a fit of format 1, ns was cr
        return transforms.natural_cubic_spline(x, _state=_state, **options)
    if options:
        raise ValueError(f"ns() takes df, knots, lower_bound and upper_bound, not {min(options)}.")
    x = np.asarray(x, float)
    if not _state:
        if df is None and knots is None:
            raise ValueError("Give the spline's size, as in ns(x, 3).")
        _state["knots"] = _all_knots(x, df, 1, knots, lower_bound, upper_bound)
    knots, bounds = np.pad(_state["knots"], 3, mode="edge"), _state["knots"][[0, -1]]
    splines = np.eye(len(knots) - 4)[:, 1:]
    curvatures = BSpline(knots, splines, 3)(bounds, 2)
    natural = BSpline(knots, splines @ np.linalg.qr(curvatures.T, mode="complete").Q[:, 2:], 3)
    inside = x.clip(*bounds)
    basis = natural(inside) + (x - inside)[:, None] * natural(inside, 1)
    return FactorValues(dict(enumerate(basis.T, 1)), kind="numerical", format="{name}[{field}]")


@stateful_transform
def bs(
    x: Any,
    df: int | None = None,
    knots: Iterable[float] | None = None,
    degree: int = 3,
    include_intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    extrapolation: str = "extend",
    *,
    _state: Any = None,
) -> Any:
    """B-splines, whose outer polynomials carry on beyond the bounds."""
    x = np.asarray(x, float)
    if not _state:
        least = degree + include_intercept
        lower_bound, *knots, upper_bound = _all_knots(x, df, least, knots, lower_bound, upper_bound)
    return transforms.basis_spline(
        x,
        None,
        knots,
        degree,
        include_intercept,
        lower_bound,
        upper_bound,
        extrapolation,
        _state=_state,
    )


@stateful_transform
def cr(x: Any, *arguments: Any, _state: Any = None, **options: Any) -> Any:
    """A cubic regression spline, centred since it would otherwise span the intercept."""
    options = {"constraints": "center"} | options
    return transforms.natural_cubic_spline(x, *arguments, _state=_state, **options)


@stateful_transform
def cc(
    x: Any,
    df: int | None = None,
    knots: Iterable[float] | None = None,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    *,
    _state: Any = None,
    **options: Any,
) -> Any:
    """A centred cyclic spline, whose two bounds are the same point of the cycle."""
    if not _state and None in (lower_bound, upper_bound):
        _require_period(np.asarray(x, float), lower_bound, upper_bound)
    options = {"constraints": "center"} | options
    return transforms.cyclic_cubic_spline(
        x, df, knots, lower_bound, upper_bound, _state=_state, **options
    )


def _all_knots(
    x: np.ndarray,
    df: int | None,
    least_df: int,
    knots: Iterable[float] | None,
    lower: float | None,
    upper: float | None,
) -> np.ndarray:
    """The bounds, and between them `knots` or quantiles of all the rows."""
    finite = x[np.isfinite(x)]
    lower = finite.min() if lower is None else lower
    upper = finite.max() if upper is None else upper
    if lower >= upper:
        raise ValueError("A spline needs values that vary, and its lower bound below its upper.")
    if df is None:
        inner = np.sort(np.array([] if knots is None else knots, float).ravel())
        if ((inner <= lower) | (inner >= upper)).any():
            raise ValueError(f"The knots must lie between the bounds, {lower:g} and {upper:g}.")
        return np.r_[lower, inner, upper]
    if knots is not None:
        raise ValueError("Give a spline df or knots, not both.")
    if df < least_df or df % 1:
        raise ValueError(f"This spline's df must be a whole number of at least {least_df}.")
    levels = np.linspace(0, 1, int(df) - least_df + 2)[1:-1]
    inner = np.quantile(x[(lower <= x) & (x <= upper)], levels)
    # Ties may put knots on a bound. R moves them an eighth of the way to the next knot.
    for bound in (lower, upper):
        if (tied := inner == bound).any():
            if tied.all():
                raise ValueError(
                    f"So many values are {bound:g} that every knot would lie there. Place the "
                    "knots yourself, as in knots=[1, 5]."
                )
            others = inner[~tied] - bound
            inner[tied] += others[abs(others).argmin()] / 8
    return np.r_[lower, inner, upper]


def _require_period(x: np.ndarray, lower: float | None, upper: float | None) -> None:
    """Refuse to join the first and last of whole or evenly spaced values, such as months."""
    values = np.unique(x[np.isfinite(x)])
    if len(values) < 2 or lower not in (None, values[0]) or upper not in (None, values[-1]):
        return
    step = np.diff(values).min()
    steps = (values - values[0]) / step
    is_grid = len(values) < len(x) and steps[-1] <= _FEW_STEPS and np.allclose(steps, steps.round())
    if is_grid or not (values % 1).any():
        raise ValueError(
            f"cc() needs the period, or it would take {values[0]:g} and {values[-1]:g} for the "
            "same point of the cycle. State both bounds, one period apart: for months, "
            "cc(month, df=4, lower_bound=0, upper_bound=12)."
        )
