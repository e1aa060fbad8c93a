"""Log-densities and log-probabilities of normal mixtures, for many rows and draws.

With many rows, each draw's mixture is tabulated once and interpolated, to about 1e-5.
"""

import math

import numpy as np

from ..densities import LOG_ROOT_TWO_PI
from ..elementary import exp, log, mills_ratio, vectorised
from ..jit import kernel
from .inner import inlined_kernel, lean_kernel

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
    table = np.empty((3, 2, len(lower) // 2))
    for draw in range(len(mean)):
        sd = scale[draw]
        used, lowest, highest = main_components(weights[draw], atoms[draw], sd, shares, centres)
        start, stop = lowest - MARGIN, highest + MARGIN
        points = int((stop - start) / STEP) + 2 if used > 1 else 0
        points = points if points <= table.shape[2] else 0
        mixture = shares[:used], centres[:used]
        _tabulate(mixture, start, points, table)
        _fill(lower, upper, mean[draw], sd, mixture, start, table[:, :, :points], result[draw])
    return result


@lean_kernel
def main_components(
    weights: np.ndarray, atoms: np.ndarray, sd: float, shares: np.ndarray, centres: np.ndarray
) -> tuple[int, float, float]:
    """Copy the components that count, with atoms in SDs. Returns their number and their range."""
    used, lowest, highest = 0, np.inf, -np.inf
    for k in range(len(weights)):
        if weights[k] > NEGLIGIBLE:
            shares[used], centres[used] = weights[k], atoms[k] / sd
            lowest, highest = min(lowest, centres[used]), max(highest, centres[used])
            used += 1
    return used, lowest, highest


@inlined_kernel
def hermite(t: float, first: float, second: float, leaving: float, arriving: float) -> float:
    """The cubic with these values and slopes at 0 and 1."""
    rise = second - first
    return first + t * (rise + (1 - t) * ((1 - t) * (leaving - rise) - t * (arriving - rise)))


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


@vectorised
def _tabulate(
    mixture: tuple[np.ndarray, np.ndarray], start: float, points: int, table: np.ndarray
) -> None:
    """The logs of the density and of both tails, each with its change per step."""
    table[:, :, :points] = 0.0
    density, slope = table[DENSITY, 0], table[DENSITY, 1]
    below, above = table[BELOW, 0], table[ABOVE, 0]
    for share, centre in zip(*mixture):
        for i in range(points):
            z = start + np.int32(i) * STEP - centre
            height = share * exp(-0.5 * z * z - LOG_ROOT_TWO_PI)
            tail = height * mills_ratio(z)
            density[i] += height
            slope[i] -= z * height
            below[i] += tail if z < 0 else share - tail
            above[i] += share - tail if z < 0 else tail
    for i in range(points):
        table[BELOW, 1, i], table[ABOVE, 1, i] = density[i], -density[i]
    for column in range(3):
        values, changes = table[column, 0], table[column, 1]
        for i in range(points):
            # Between distant atoms the sum underflows, and `_exact` must answer.
            changes[i] *= STEP / values[i] if values[i] > 1e-290 else np.nan
            values[i] = log(values[i])


@inlined_kernel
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


@inlined_kernel
def _interpolate(table: np.ndarray, column: int, position: float) -> float:
    if not 0 <= position < table.shape[2] - 1:
        return np.nan
    cell = np.uint32(position)
    after = cell + np.uint32(1)
    values = table[column, 0, cell], table[column, 0, after]
    return hermite(position - cell, *values, table[column, 1, cell], table[column, 1, after])


@lean_kernel
def _exact(mixture: tuple[np.ndarray, np.ndarray], low: float, high: float) -> float:
    shares, centres = mixture
    if len(shares) == 1:
        return log_normal_mass(low - centres[0], high - centres[0])
    largest, total = -np.inf, 0.0
    for k in range(len(shares)):
        term = log_normal_mass(low - centres[k], high - centres[k])
        if term > largest:
            largest, total = term, total * math.exp(largest - term) + shares[k]
        elif term > -np.inf:
            total += shares[k] * math.exp(term - largest)
    return largest + np.log(total)


@lean_kernel
def log_normal_mass(low: float, high: float) -> float:
    if low == high:
        return -0.5 * low * low - LOG_ROOT_TWO_PI
    if -low > high:
        low, high = -high, -low
    if high - low < 1e-6:
        return math.log(high - low) - (low + high) ** 2 / 8 - LOG_ROOT_TWO_PI
    whole = _log_tail(low)
    return whole if high == np.inf else whole + math.log(-math.expm1(_log_tail(high) - whole))


@lean_kernel
def _log_tail(z: float) -> float:
    if z < 35:
        return math.log(0.5 * math.erfc(z * 0.5**0.5))
    return -0.5 * z * z - math.log(z) - LOG_ROOT_TWO_PI + math.log1p(3 / z**4 - 1 / z**2)
