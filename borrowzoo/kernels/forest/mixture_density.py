"""Log-densities and log-probabilities of normal mixtures, for many rows and draws.

With many rows, each draw's mixture is tabulated once and interpolated, to about 1e-5.
"""

import math

import numpy as np

from ..densities import LOG_ROOT_TWO_PI
from ..jit import kernel
from .rows import lean_kernel

NEGLIGIBLE = 1e-12
STEP, MARGIN = 0.2, 6.0  # the table's spacing and its reach past the atoms, in component SDs
DENSITY, BELOW, ABOVE = range(3)


@kernel
def log_probabilities(
    lower: np.ndarray,
    upper: np.ndarray,
    mean: np.ndarray,
    weights: np.ndarray,
    atoms: np.ndarray,
    scale: np.ndarray,
) -> np.ndarray:
    """(draw, row) log P(lower < mean + error < upper), or the log-density where bounds are equal.

    `mean` is (draw, row), `weights` and `atoms` are (draw, component), and `scale` is (draw,).
    """
    result = np.empty(mean.shape)
    shares, centres = np.empty(weights.shape[1]), np.empty(weights.shape[1])
    table = np.empty((len(lower) // 2, 3, 2))
    for draw in range(len(mean)):
        used, start, stop, sd = 0, np.inf, -np.inf, scale[draw]
        for k in range(len(shares)):
            if weights[draw, k] > NEGLIGIBLE:
                shares[used], centres[used] = weights[draw, k], atoms[draw, k] / sd
                start, stop = min(start, centres[used] - MARGIN), max(stop, centres[used] + MARGIN)
                used += 1
        points = int((stop - start) / STEP) + 2 if used > 1 else 0
        grid = table[: points if points <= len(table) else 0]
        mixture = shares[:used], centres[:used]
        _tabulate(mixture, start, grid)
        _fill(lower, upper, mean[draw], sd, mixture, start, grid, result[draw])
    return result


@lean_kernel
def _fill(
    lower: np.ndarray,
    upper: np.ndarray,
    mean: np.ndarray,
    sd: float,
    mixture: tuple[np.ndarray, np.ndarray],
    start: float,
    table: np.ndarray,
    result: np.ndarray,
) -> None:
    log_sd, root = math.log(sd), 1 / sd
    for i in range(len(mean)):
        low, high = (lower[i] - mean[i]) * root, (upper[i] - mean[i]) * root
        value = _look_up(table, (low - start) * (1 / STEP), (high - start) * (1 / STEP))
        if not math.isfinite(value):
            value = _exact(mixture, low, high)
        result[i] = value - log_sd if lower[i] == upper[i] else value


@lean_kernel
def _tabulate(mixture: tuple[np.ndarray, np.ndarray], start: float, table: np.ndarray) -> None:
    """The logs of the density and of both tails, each with its change per step."""
    shares, centres = mixture
    for point in range(len(table)):
        density = slope = below = above = 0.0
        for k in range(len(shares)):
            z = start + point * STEP - centres[k]
            height = shares[k] * math.exp(-0.5 * z * z - LOG_ROOT_TWO_PI)
            tail = shares[k] * _tail(abs(z))
            density, slope = density + height, slope - z * height
            below += tail if z < 0 else shares[k] - tail
            above += shares[k] - tail if z < 0 else tail
        for column, (value, change) in enumerate(
            ((density, slope), (below, density), (above, -density))
        ):
            table[point, column, 0], table[point, column, 1] = np.log(value), STEP * change / value


@lean_kernel
def _look_up(table: np.ndarray, low: float, high: float) -> float:
    """From positions in the table. NaN where it cannot answer well."""
    if low == high:
        return _interpolate(table, DENSITY, low)
    if low == -np.inf:
        return _interpolate(table, BELOW, high)
    whole = _interpolate(table, ABOVE, low)
    if high == np.inf:
        return whole
    part = _interpolate(table, ABOVE, high)
    if whole > -0.5:
        whole, part = _interpolate(table, BELOW, high), _interpolate(table, BELOW, low)
    return whole + math.log(-math.expm1(part - whole)) if whole - part > 1e-4 else np.nan


@lean_kernel
def _interpolate(table: np.ndarray, column: int, position: float) -> float:
    """Cubic Hermite interpolation."""
    if not 0 <= position < len(table) - 1:
        return np.nan
    cell = int(position)
    t, first, second = position - cell, table[cell, column, 0], table[cell + 1, column, 0]
    rise = second - first
    bend = (1 - t) * (table[cell, column, 1] - rise) - t * (table[cell + 1, column, 1] - rise)
    return first + t * (rise + (1 - t) * bend)


@lean_kernel
def _exact(mixture: tuple[np.ndarray, np.ndarray], low: float, high: float) -> float:
    shares, centres = mixture
    if len(shares) == 1:
        return _log_normal_mass(low - centres[0], high - centres[0])
    largest, total = -np.inf, 0.0
    for k in range(len(shares)):
        term = _log_normal_mass(low - centres[k], high - centres[k])
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + shares[k]
        elif term > -np.inf:
            total += shares[k] * math.exp(term - largest)
    return largest + np.log(total)


@lean_kernel
def _log_normal_mass(low: float, high: float) -> float:
    if low == high:
        return -0.5 * low * low - LOG_ROOT_TWO_PI
    if -low > high:
        low, high = -high, -low
    if high - low < 1e-6:
        return math.log(high - low) - (low + high) ** 2 / 8 - LOG_ROOT_TWO_PI
    whole = _log_tail(low)
    return whole if high == np.inf else whole + math.log(-math.expm1(_log_tail(high) - whole))


@lean_kernel
def _tail(z: float) -> float:
    return 0.5 * math.erfc(z * 0.5**0.5)


@lean_kernel
def _log_tail(z: float) -> float:
    if z < 35:
        return math.log(_tail(z))
    return -0.5 * z * z - math.log(z) - LOG_ROOT_TWO_PI + math.log1p(3 / z**4 - 1 / z**2)
