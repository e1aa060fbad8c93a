"""Passes over the rows of one group, for all draws at once. Draws are the last axis."""

from typing import NamedTuple

import numpy as np

from ..elementary import clip, exp, log, vectorised
from .likelihoods import BERNOULLI, STUDENT_T, row_terms
from .sparsity import Pattern

_LARGEST_LOG_ODDS = 300.0
_FACTORS_A_LOG = 8


class Group(NamedTuple):
    """Row i's predictor is eta[i] + slopes[i] @ u[columns[i]], for the group's own effects u.

    A *run* of rows with the same columns and slopes, and the same Bernoulli outcome, shares the
    work on u.
    """

    family: int
    y: np.ndarray
    size: np.ndarray
    columns: np.ndarray
    slopes: np.ndarray
    eta: np.ndarray
    scale: np.ndarray
    shape: np.ndarray


@vectorised
def add_effects(
    eta: np.ndarray, levels: np.ndarray, slopes: np.ndarray, effects: np.ndarray, first: int
) -> None:
    """Add to the (row, draw) `eta` the (level, term, draw) `effects`, from the `first` draw on."""
    for i in range(len(eta)):
        for term in range(slopes.shape[1]):
            row, slope, effect = eta[i], slopes[i, term], effects[levels[i], term, first:]
            for d in range(len(row)):
                row[d] += slope * effect[d]


@vectorised
def odds_against(group: Group) -> np.ndarray:
    """For a Bernoulli outcome, the (row, draw) odds against what was seen, at u = 0."""
    odds = np.empty((len(group.y) if group.family == BERNOULLI else 0, len(group.scale)))
    for i in range(len(odds)):
        _exponentiate(group.eta[i], 1 - 2 * group.y[i], odds[i])
    return odds


@vectorised
def sum_rows(
    group: Group, odds: np.ndarray, points: np.ndarray, pattern: Pattern, system: np.ndarray
) -> np.ndarray:
    """The (point, draw) sum of `row_terms`, at each u of the (point, effect, draw) `points`.

    `system`, unless empty, gains the rows' part of Newton's equations for the next u. Bernoulli
    and t likelihoods are powers of a product, so a few rows share one logarithm.
    """
    family, count, draws, wanted = group.family, len(group.y), len(group.scale), len(system) > 0
    multiplies = family == BERNOULLI or (family == STUDENT_T and not wanted)
    totals, sums, product = np.zeros((len(points), draws)), np.zeros((2, draws)), np.ones(draws)
    shift, factor = np.empty(draws), np.empty(draws)
    for d in range(draws):
        factor[d] = 1 / (group.shape[d] * group.scale[d] ** 2)
    for point in range(len(points)):
        total, low = totals[point], 0
        while low < count:
            high = _shift_of_run(group, low, points[point], shift)
            if family == BERNOULLI:
                _exponentiate(shift, 1 - 2 * group.y[low], factor)
            for i in range(low, high):
                if family == BERNOULLI:
                    _multiply_odds(odds[i], factor, 2 * group.y[i] - 1, product, sums, wanted)
                elif multiplies:
                    y, weight, eta = group.y[i], 1 / group.size[i] ** 2, group.eta[i]
                    for d in range(draws):
                        product[d] *= 1 + weight * factor[d] * (y - eta[d] - shift[d]) ** 2
                else:
                    _add_row(group, i, shift, total, sums, wanted)
                if multiplies and ((i + 1) % _FACTORS_A_LOG == 0 or i + 1 == count):
                    for d in range(draws):
                        total[d] -= log(product[d] if product[d] < 1e300 else 1e300)
                        product[d] = 1.0
            if wanted:
                _add_to_system(group, low, shift, sums, pattern, system)
                sums[:] = 0.0
            low = high
        for d in range(draws if multiplies and family == STUDENT_T else 0):
            total[d] *= (group.shape[d] + 1) / 2
    return totals


@vectorised
def _shift_of_run(group: Group, low: int, effects: np.ndarray, shift: np.ndarray) -> int:
    """Fill `shift` with what the effects add to row `low`, and return where its run ends."""
    columns, slopes = group.columns, group.slopes
    shift[:] = 0.0
    for a in range(columns.shape[1]):
        effect, slope = effects[columns[low, a]], slopes[low, a]
        for d in range(len(shift)):
            shift[d] += slope * effect[d]
    for i in range(low + 1, len(columns)):
        differs = group.family == BERNOULLI and group.y[i] != group.y[low]
        for a in range(columns.shape[1]):
            differs |= columns[i, a] != columns[low, a] or slopes[i, a] != slopes[low, a]
        if differs:
            return i
    return len(columns)


@vectorised
def _add_row(
    group: Group, i: int, shift: np.ndarray, total: np.ndarray, sums: np.ndarray, wanted: bool
) -> None:
    """Add row i's value to `total`; if `wanted`, its score and information to `sums`."""
    family, y, size, eta = group.family, group.y[i], group.size[i], group.eta[i]
    scale, shape, scores, weights = group.scale, group.shape, sums[0], sums[1]
    if not wanted:
        for d in range(len(eta)):
            total[d] += row_terms(family, y, size, eta[d] + shift[d], scale[d], shape[d])[0]
        return
    for d in range(len(eta)):
        at = eta[d] + shift[d]
        value, score, weight, _, _ = row_terms(family, y, size, at, scale[d], shape[d])
        if family == STUDENT_T:  # the EM weight, which a distant row has little of
            weight = (shape[d] + 1) / (shape[d] * (scale[d] * size) ** 2 + (y - at) ** 2)
        total[d] += value
        scores[d] += score
        weights[d] += weight


@vectorised
def _exponentiate(log_odds: np.ndarray, sign: float, out: np.ndarray) -> None:
    for d in range(len(out)):
        out[d] = exp(clip(sign * log_odds[d], _LARGEST_LOG_ODDS))


@vectorised
def _multiply_odds(
    odds: np.ndarray,
    factor: np.ndarray,
    sign: float,
    product: np.ndarray,
    sums: np.ndarray,
    wanted: bool,
) -> None:
    """`_add_row` for a Bernoulli row: `product` gains one over its likelihood."""
    scores, weights = sums[0], sums[1]
    for d in range(len(odds)):
        product[d] *= 1 + odds[d] * factor[d]
    for d in range(len(odds) if wanted else 0):
        chance = 1 / (1 + odds[d] * factor[d])
        scores[d] += sign * (1 - chance)
        weights[d] += chance * (1 - chance)


@vectorised
def _add_to_system(
    group: Group,
    i: int,
    shift: np.ndarray,
    sums: np.ndarray,
    pattern: Pattern,
    system: np.ndarray,
) -> None:
    scores, weights = sums[0], sums[1]
    for a, column in enumerate(group.columns[i]):
        right, slope = system[pattern.starts[column + 1] - 1], group.slopes[i, a]
        for d in range(len(shift)):
            right[d] += slope * (scores[d] + weights[d] * shift[d])
        place = np.int64(pattern.starts[column])
        for b in range(a, group.columns.shape[1]):
            while pattern.rows[place] != group.columns[i, b]:
                place += 1
            entry, both = system[place], slope * group.slopes[i, b]
            for d in range(len(shift)):
                entry[d] += both * weights[d]
