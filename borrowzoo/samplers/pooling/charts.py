"""Chooses the coordinates in which NUTS sees the variance parameters."""

from collections.abc import Callable

import numpy as np

from ...kernels import densities
from ...kernels.pooling.variances import Chart, Variances

type Density = Callable[[Chart, np.ndarray], tuple[float, np.ndarray]]

FAR = 1e6  # a knee this many times a value leaves its log transform as it is


def starting_chart(variances: Variances, guesses: np.ndarray) -> Chart:
    """Logs and logits, centred on `guesses`."""
    return _chart(variances, guesses, FAR * guesses)


def mode_of(density: Density, chart: Chart) -> Chart:
    """`chart` with its centre moved to the mode."""
    from scipy.optimize import minimize

    if not len(chart.centre):
        return chart

    def loss(position: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = density(chart, position)
        return (-value, -gradient) if np.isfinite(value) else (np.inf, np.zeros_like(position))

    # BFGS stops on the gradient alone, and backs off from a step that lands out of range.
    with np.errstate(all="ignore"):
        found = minimize(loss, 0 * chart.centre, jac=True, method="BFGS", options={"gtol": 0.01})
    return chart._replace(centre=chart.centre + found.x)


def chart_around(density: Density, variances: Variances, mode: np.ndarray, rows: int) -> Chart:
    """Coordinates in which the posterior is close to a standard normal.

    On the log scale, an SD that may be zero has a long left tail and then a cliff, which is steeper
    the more groups there are, and off which NUTS diverges. So the scale turns linear at a knee:
    near the mode for many groups, and further out for few, whose right tail is long.
    """
    free = len(variances.priors)
    reach = np.full(len(mode), FAR)
    reach[variances.scale] = 1 + 20 / rows
    for (_, levels, width), slots in zip(variances.groupings, variances.slots):
        reach[slots.diagonal()[:width]] = 1 + 20 / levels
    chart = _chart(variances, mode[:free], (reach * mode)[:free])
    steps = 1e-3 * np.eye(free)
    differences = [density(chart, -step)[1] - density(chart, step)[1] for step in steps]
    curvature = np.reshape(differences, (free, free)) / 2e-3
    strengths, directions = np.linalg.eigh((curvature + curvature.T) / 2)
    return chart._replace(axes=directions / np.sqrt(np.maximum(strengths, 1)) @ directions.T)


def _chart(variances: Variances, values: np.ndarray, knees: np.ndarray) -> Chart:
    ranges = np.column_stack([0 * knees, np.full(len(knees), np.inf), knees])
    centre = np.empty(len(values))
    for i, (kind, *parameters) in enumerate(variances.priors):
        if kind in (densities.UNIFORM, densities.BETA):
            lower, upper = ranges[i, :2] = parameters[:2] if kind == densities.UNIFORM else (0, 1)
            share = np.clip((values[i] - lower) / (upper - lower), 1e-9, 1 - 1e-9)
            centre[i] = np.log(share / (1 - share))
        else:
            centre[i] = np.log(np.expm1(values[i] / knees[i]))
    return Chart(centre, np.eye(len(values)), ranges)
