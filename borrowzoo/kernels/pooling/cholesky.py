"""The sparse Cholesky factor of [[P, c], [c', d]], its solves and its derivative.

With P = LL', `factorise` leaves L, then (L⁻¹c)' in the last row and d - c'P⁻¹c in the last entry.
Indices are unsigned, which spares numba's test for negative ones and lets the loops vectorise.
"""

import math

import numpy as np

from ..elementary import vectorised
from .sparsity import Pattern

# Every effect's column updates the whole corner where the tail meets itself, which is most of the
# work if there are many coefficients. That is done last, along so many columns at a time.
_PANEL = 128


@vectorised
def factorise(pattern: Pattern, values: np.ndarray) -> float:
    """Overwrite `values` with the factor, and return log |L|."""
    starts, rows, targets, tail = pattern
    effects, log_determinant, target = len(starts) - 1 - tail, 0.0, 0
    for column in range(len(starts) - 2):
        first, end = np.int64(starts[column]), np.int64(starts[column + 1])
        split = np.maximum(end - tail, first + 1)
        pivot = np.sqrt(values[np.uint64(first)])
        values[np.uint64(first)] = pivot
        log_determinant += math.log(pivot)
        inverse = 1 / pivot
        for a in range(first + 1, end):
            values[np.uint64(a)] *= inverse
        for a in range(first + 1, split if column < effects else end):
            multiplier = values[np.uint64(a)]
            for b in range(a, split):
                values[targets[np.uint64(target)]] -= multiplier * values[np.uint64(b)]
                target += 1
            shift = np.int64(starts[rows[np.uint64(a)] + 1]) - end
            for b in range(np.maximum(a, split), end):
                values[np.uint64(b + shift)] -= multiplier * values[np.uint64(b)]
        if column == effects - 1:
            _update_corner(pattern, values)
    return log_determinant


@vectorised
def pull_back(pattern: Pattern, factor: np.ndarray, gradient: np.ndarray) -> None:
    """Turn the gradient of f in the factor's entries into that of f - log |L| in the matrix's.

    This is `factorise` run backwards.
    """
    starts, rows, targets, tail = pattern
    effects, target = len(starts) - 1 - tail, len(targets)
    for column in range(len(starts) - 3, -1, -1):
        if column == effects - 1:
            _pull_back_corner(pattern, factor, gradient)
        first, end = np.int64(starts[column]), np.int64(starts[column + 1])
        split = np.maximum(end - tail, first + 1)
        for a in range((split if column < effects else end) - 1, first, -1):
            multiplier, total = factor[np.uint64(a)], 0.0
            shift = np.int64(starts[rows[np.uint64(a)] + 1]) - end
            for b in range(np.maximum(a, split), end):
                received = gradient[np.uint64(b + shift)]
                total += received * factor[np.uint64(b)]
                gradient[np.uint64(b)] -= received * multiplier
            for b in range(split - 1, a - 1, -1):
                target -= 1
                received = gradient[targets[np.uint64(target)]]
                total += received * factor[np.uint64(b)]
                gradient[np.uint64(b)] -= received * multiplier
            gradient[np.uint64(a)] -= total
        inverse = 1 / factor[np.uint64(first)]
        of_pivot = gradient[np.uint64(first)] - inverse
        for a in range(first + 1, end):
            gradient[np.uint64(a)] *= inverse
            of_pivot -= gradient[np.uint64(a)] * factor[np.uint64(a)]
        gradient[np.uint64(first)] = 0.5 * of_pivot * inverse


@vectorised
def _update_corner(pattern: Pattern, values: np.ndarray) -> None:
    """Subtract from the corner the outer product of each effect's tail."""
    starts, tail = pattern.starts, pattern.tail
    effects, panel = len(starts) - 1 - tail, np.empty((tail, _PANEL))
    for low in range(0, effects, _PANEL):
        count = _gather_tails(pattern, values, low, panel)
        for a in range(tail):
            for b in range(a, tail):
                total = 0.0
                for j in range(count):
                    total += panel[a, j] * panel[b, j]
                values[np.uint64(starts[effects + a] + b - a)] -= total


@vectorised
def _pull_back_corner(pattern: Pattern, factor: np.ndarray, gradient: np.ndarray) -> None:
    """`_update_corner` run backwards. Taking four rows at a time spares stores."""
    starts, tail = pattern.starts, pattern.tail
    effects, padded = len(starts) - 1 - tail, (tail + 3) // 4 * 4
    corner, panel, total = np.zeros((tail, padded)), np.zeros((padded, _PANEL)), np.empty(_PANEL)
    for a in range(tail):
        for b in range(a, tail):
            corner[a, b] += gradient[np.uint64(starts[effects + a] + b - a)]
            corner[b, a] += gradient[np.uint64(starts[effects + a] + b - a)]
    for low in range(0, effects, _PANEL):
        count = _gather_tails(pattern, factor, low, panel)
        for a in range(tail):
            total[:] = 0.0
            for b in range(0, padded, 4):
                p, q, r, s = corner[a, b], corner[a, b + 1], corner[a, b + 2], corner[a, b + 3]
                for j in range(count):
                    pair = p * panel[b, j] + q * panel[b + 1, j]
                    total[j] += pair + r * panel[b + 2, j] + s * panel[b + 3, j]
            for j in range(count):
                gradient[np.uint64(starts[np.uint64(low + j + 1)] - tail + a)] -= total[j]


@vectorised
def _gather_tails(pattern: Pattern, values: np.ndarray, low: int, panel: np.ndarray) -> int:
    """Copy the effects' tails, from `low` on, into the columns of `panel`; return how many."""
    starts, tail = pattern.starts, pattern.tail
    count = min(_PANEL, len(starts) - 1 - tail - low)
    for a in range(tail):
        for j in range(count):
            panel[a, j] = values[np.uint64(starts[np.uint64(low + j + 1)] - tail + a)]
    return count


@vectorised
def colour(pattern: Pattern, factor: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """P⁻¹c + L⁻ᵀ noise, which is Normal(P⁻¹c, P⁻¹) if the noise is white, followed by a -1."""
    starts, rows = pattern.starts, pattern.rows
    solution = np.empty(len(noise) + 1)
    solution[-1] = -1.0
    for column in range(len(noise) - 1, -1, -1):
        rest = noise[column]
        for a in range(starts[column] + 1, starts[column + 1]):
            rest -= factor[np.uint64(a)] * solution[rows[np.uint64(a)]]
        solution[column] = rest / factor[starts[column]]
    return solution


@vectorised
def pull_back_colour(
    pattern: Pattern, factor: np.ndarray, solution: np.ndarray, gradient: np.ndarray
) -> np.ndarray:
    """Turn a gradient in `colour`'s solution into one in its noise; return that in the factor."""
    starts, rows = pattern.starts, pattern.rows
    of_factor = np.zeros(len(factor))
    for column in range(len(solution) - 1):
        of_noise = gradient[column] / factor[starts[column]]
        for a in range(starts[column], starts[column + 1]):
            row = rows[np.uint64(a)]
            gradient[row] -= factor[np.uint64(a)] * of_noise
            of_factor[np.uint64(a)] = -solution[row] * of_noise
        gradient[column] = of_noise
    return of_factor
