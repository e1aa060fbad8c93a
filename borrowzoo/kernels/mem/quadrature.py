"""Adaptive quadrature of a density on the line that may have narrow, distant peaks.

The line is cut into panels, each with a Chebyshev interpolant of the density. The first mesh
resolves every factor of the density near its own peak, so the *log* density is smooth on it. A
product of many factors can still be far narrower than any one of them, which shows as steep steps
between nodes; such panels are halved like those whose interpolant has not converged.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev

from ..jit import kernel

type Function = Callable[[np.ndarray], np.ndarray]

TOLERANCE = 1e-9
MAX_PANELS = 200_000
_ORDER = 16
_NODES = -np.cos(np.pi * np.arange(_ORDER + 1) / _ORDER)
_GAPS = np.diff(_NODES)
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_NODES, _ORDER))
_TO_INTEGRAL = chebyshev.chebint(_TO_SERIES, lbnd=-1)
_WEIGHTS = _TO_INTEGRAL.sum(axis=0)
_TAIL = 8.0 ** np.arange(1, 14)
_FLOOR = -1e250  # stands in for log 0, so that differences stay numbers


@dataclass(frozen=True)
class Integral:
    """A density on sorted panels: `density` is normalised, and `log_total` is what it took."""

    lower: np.ndarray
    upper: np.ndarray
    density: np.ndarray
    log_total: float

    @property
    def nodes(self) -> np.ndarray:
        return _nodes(self.lower, self.upper).ravel()

    @property
    def weights(self) -> np.ndarray:
        """The rule's weight at each node."""
        return np.outer((self.upper - self.lower) / 2, _WEIGHTS).ravel()

    @property
    def mass(self) -> np.ndarray:
        """Each node's share of the probability."""
        return self.weights * self.density.ravel()

    def quantile(self, probabilities: np.ndarray) -> np.ndarray:
        """The inverse distribution function, which makes exact draws of uniform ones."""
        half = (self.upper - self.lower) / 2
        scaled = self.density * half[:, None]
        integrals = scaled @ _TO_INTEGRAL.T
        at_nodes = integrals @ chebyshev.chebvander(_NODES, _ORDER + 1).T
        panel, x = _invert(
            scaled @ _TO_SERIES.T, integrals, at_nodes, _NODES, probabilities.ravel()
        )
        return (self.lower[panel] + half[panel] * (x + 1)).reshape(probabilities.shape)


def integrate(
    log_base: Function,
    centres: np.ndarray,
    widths: np.ndarray,
    value: Function = lambda u: u,
    log_factor: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda lower, upper: 0 * lower,
) -> Integral:
    """Integrate exp(log_base + log_factor), and the first two moments of `value` with it.

    `log_base` is cheap. `log_factor(lower, upper)` is dear: it is an upper bound on each interval,
    and exact where the ends coincide. `centres` and `widths` locate the peaks of the functions
    that the two are made of.
    """
    edges = _first_mesh(centres, widths)
    lower, upper = edges[:-1], edges[1:]
    logs = _floored(log_base(_nodes(lower, upper)))
    error = _ceilings(logs) + log_factor(lower, upper) + np.log(upper - lower)
    known = np.zeros(len(lower), bool)
    wanted = error >= error.max() - 12
    while wanted.any():
        split, fresh = wanted & known, wanted & ~known
        middle = (lower[split] + upper[split]) / 2
        new_lower = np.concatenate([lower[fresh], lower[split], middle])
        new_upper = np.concatenate([upper[fresh], middle, upper[split]])
        nodes = _nodes(new_lower, new_upper)
        points = nodes.ravel()
        new_logs = _floored(log_base(nodes) + log_factor(points, points).reshape(nodes.shape))
        new_error = _errors(new_logs, new_lower, new_upper, _TO_SERIES[-2:])
        lower, upper, logs, error, known = (
            np.concatenate([old[~wanted], new])
            for old, new in [
                (lower, new_lower),
                (upper, new_upper),
                (logs, new_logs),
                (error, new_error),
                (known, np.ones(len(new_lower), bool)),
            ]
        )
        if len(lower) > MAX_PANELS:
            raise FloatingPointError("The posterior is too rough to integrate. Check the prior.")
        integral = _normalised(lower[known], upper[known], logs[known])
        reach = _log_leverage(value(integral.nodes), integral.mass, value(lower), value(upper))
        wanted = error + reach > integral.log_total + np.log(TOLERANCE)
    outermost = (integral.lower == edges[0]) | (integral.upper == edges[-1])
    escapes = integral.mass.reshape(integral.density.shape)[outermost].sum() > TOLERANCE
    if integral.log_total < _FLOOR / 2 or escapes:
        raise ValueError("The prior of theta is improper, or has no mass where the data are.")
    return integral


def _nodes(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
    return lower[:, None] + (upper - lower)[:, None] * ((_NODES + 1) / 2)


def _floored(logs: np.ndarray) -> np.ndarray:
    return np.fmax(logs, _FLOOR)


def _normalised(lower: np.ndarray, upper: np.ndarray, logs: np.ndarray) -> Integral:
    order = np.argsort(lower)
    lower, upper, top = lower[order], upper[order], logs.max()
    density = np.exp(logs[order] - top)
    total = (upper - lower) / 2 @ density @ _WEIGHTS
    return Integral(lower, upper, density / total, top + np.log(total))


def _first_mesh(centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    start, stop = (centres - 4 * widths).min(), (centres + 4 * widths).max()
    tail = (stop - start) / 16 * _TAIL
    return np.concatenate([start - tail[::-1], _resolve(start, stop, centres, widths), stop + tail])


@kernel
def _resolve(start: float, stop: float, centres: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """Edges of panels that are at most six widths long at each centre, and grow away from it."""
    edges, ends = [start], [stop]
    while ends:
        lower, upper = edges[-1], ends[-1]
        length, coarse = upper - lower, False
        if length > 1e-13 * abs(upper):
            for h in range(len(centres)):
                if length > 6 * widths[h] and lower - length / 4 < centres[h] < upper + length / 4:
                    coarse = True
                    break
        if coarse:
            ends.append((lower + upper) / 2)
        else:
            edges.append(ends.pop())
    return np.array(edges)


@kernel
def _ceilings(logs: np.ndarray) -> np.ndarray:
    """How high each panel's log density may rise: near a peak it is below the chords beside it."""
    ceilings = np.empty(len(logs))
    for panel, row in enumerate(logs):
        ceilings[panel] = row.max()
        for i in range(_ORDER):
            from_left = from_right = np.inf
            if i > 0:
                from_left = row[i] + (row[i] - row[i - 1]) * _GAPS[i] / _GAPS[i - 1]
            if i < _ORDER - 1:
                from_right = row[i + 1] + (row[i + 1] - row[i + 2]) * _GAPS[i] / _GAPS[i + 1]
            if min(from_left, from_right) < 1e200:  # else the support ends here
                ceilings[panel] = max(ceilings[panel], min(from_left, from_right))
    return ceilings


@kernel
def _errors(logs: np.ndarray, lower: np.ndarray, upper: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The log of each panel's error, from the `last` terms of its series."""
    errors = _ceilings(logs)
    for panel in range(len(logs)):
        top, length = logs[panel].max(), upper[panel] - lower[panel]
        heights = np.exp(logs[panel] - top)
        residue = abs((last[0] * heights).sum()) + abs((last[1] * heights).sum())
        # Halving cannot remove the rounding of the logarithms, or of the nodes themselves.
        rounding = 1e-15 * (abs(top) + 10 * abs(upper[panel]) / length)
        at_rounding = residue < rounding and errors[panel] - top < 30
        at_resolution = length < max(1e-14 * abs(upper[panel]), 1e-100)
        errors[panel] += -np.inf if at_rounding or at_resolution else np.log(residue * length)
    return errors


@kernel
def _log_leverage(
    values: np.ndarray, mass: np.ndarray, at_lower: np.ndarray, at_upper: np.ndarray
) -> np.ndarray:
    """log(1 + z²) at each panel's far end: how much more its mass matters to the variance."""
    mean = (mass * values).sum()
    sd = max(np.sqrt((mass * (values - mean) ** 2).sum()), 1e-100)
    return 2 * np.log(
        sd + np.maximum(np.abs(at_lower - mean), np.abs(at_upper - mean))
    ) - 2 * np.log(sd)


@kernel(inline="always")
def _series(coefficients: np.ndarray, x: float) -> float:
    current = previous = 0.0
    for k in range(len(coefficients) - 1, 0, -1):
        current, previous = coefficients[k] + 2 * x * current - previous, current
    return coefficients[0] + x * current - previous


@kernel
def _invert(
    densities: np.ndarray,
    integrals: np.ndarray,
    at_nodes: np.ndarray,
    nodes: np.ndarray,
    probabilities: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The panel of each quantile and its place in [-1, 1], by Newton's method in a bracket."""
    ends = np.cumsum(at_nodes[:, -1])
    panels = np.minimum(np.searchsorted(ends, probabilities * ends[-1]), len(ends) - 1)
    places = np.empty(len(probabilities))
    for draw, panel in enumerate(panels):
        below = at_nodes[panel]
        target = probabilities[draw] * ends[-1] - (ends[panel] - below[-1])
        i = 1
        while i < len(nodes) - 1 and below[i] < target:
            i += 1
        low, high = nodes[i - 1], nodes[i]
        x = low + (high - low) * (target - below[i - 1]) / (below[i] - below[i - 1])
        for _ in range(50):
            if not low <= x <= high:
                x = (low + high) / 2
            excess = _series(integrals[panel], x) - target
            low, high = (low, x) if excess > 0 else (x, high)
            step = excess / _series(densities[panel], x)
            x -= step
            if abs(step) < 1e-5:  # the error is now about its square
                break
        places[draw] = x if low <= x <= high else (low + high) / 2
    return panels, places
