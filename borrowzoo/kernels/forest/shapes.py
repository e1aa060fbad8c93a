"""Error mixtures whose shape may differ by source and arm, each with mean zero.

A group is one arm of one source. All groups share the weights w. Group g's atom k is

    a[g, k] - sum_j w[j] a[g, j],   where   a[g, k] = sum_f design[g, f] scale[f] raw[f, k]

and `raw` is standard normal. A scale near 0 makes groups alike, so the data say how far they
differ. The square of a scale, over the variance within a component, has a gamma prior. That keeps
the components from becoming much narrower than the gaps between them.

Centring ties every atom and weight to the components' intercepts. So those are integrated out while
the mixture is updated, and then moved by as much as their conditional mean has moved.
"""

import math
from typing import NamedTuple

import numpy as np

from .inner import inlined_kernel, inner_kernel, lean_kernel
from .variates import GRID_START, GRID_STEP, slice_scale, to_dirichlet

LEAST_RATIO = math.exp(GRID_START + GRID_STEP)  # a new unit must not push a ratio off its table


class Shapes(NamedTuple):
    """Without such a mixture, `raw` has no rows."""

    design: np.ndarray
    raw: np.ndarray
    scale: np.ndarray
    source: np.ndarray  # whose components' SD is each scale's unit
    gamma: np.ndarray  # the shape and rate of each squared ratio's prior
    ratio_prior: np.ndarray  # that prior as `slice_scale` takes it
    intercepts: np.ndarray  # (intercept, group): what one prior SD adds to the group's rows
    terms: np.ndarray  # each intercept's place among the smooth terms


class _Residuals(NamedTuple):
    """What the likelihood needs of the rows, given their labels."""

    counts: np.ndarray
    precisions: np.ndarray
    sums: np.ndarray  # (group, label) residuals about the uncentred atoms
    rows: np.ndarray  # `counts` by group
    totals: np.ndarray  # `sums` by group
    level: np.ndarray  # each group's mean residual, before the intercepts
    information: np.ndarray  # the inverse covariance of `level`


@inner_kernel
def update_shapes(
    shapes: Shapes,
    weights: np.ndarray,
    atoms: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    precisions: np.ndarray,
    units: np.ndarray,
    term_raw: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Update the mixture and the intercepts in `term_raw`. Returns each group's change in mean.

    `counts` and `sums`, which is overwritten, are those of value less mean by (group, label).
    `units` is each source's SD within a component.
    """
    groups, components = counts.shape
    level, information = np.zeros(groups), np.zeros((groups, groups))
    rows, totals, room = np.empty(groups), np.empty(groups), np.empty(groups)
    _fill_atoms(shapes, atoms)
    for g in range(groups):
        for k in range(components):
            sums[g, k] -= counts[g, k] * atoms[g, k]
        rows[g], totals[g] = _total(counts[g]), _total(sums[g])
        level[g] = totals[g] / max(rows[g], 1.0) + _inner(weights, atoms[g])
        for j in range(len(shapes.terms)):
            level[g] += shapes.intercepts[j, g] * term_raw[shapes.terms[j]]
        information[g, g] = precisions[g] * rows[g]
    _integrate_out(shapes.intercepts, information, room)
    residuals = _Residuals(counts, precisions, sums, rows, totals, level, information)
    start, ones = level.copy(), np.ones(components)
    for f in range(len(shapes.raw)):
        _draw_term(shapes, f, units[shapes.source[f]], weights, residuals, ones, room, rng)
    _fill_atoms(shapes, atoms)
    _draw_weights(weights, atoms, residuals, np.empty(components), room, rng)
    for g in range(groups):
        centre = _inner(weights, atoms[g])
        for k in range(components):
            atoms[g, k] -= centre
        start[g], room[g] = level[g] - start[g], 0.0
    for j in range(len(shapes.terms)):
        step = _form(shapes.intercepts[j], information, start)
        term_raw[shapes.terms[j]] += step
        for g in range(groups):
            room[g] += step * shapes.intercepts[j, g]
    return room


@lean_kernel
def _draw_term(
    shapes: Shapes,
    f: int,
    unit: float,
    weights: np.ndarray,
    residuals: _Residuals,
    ones: np.ndarray,
    change: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Each raw atom, then their common shift, which the centring hides, and then their scale."""
    raw, design, scale = shapes.raw[f], shapes.design[:, f], shapes.scale[f]
    every = range(len(raw))
    for k in every:
        pull, information = _along(design, ones, range(k, k + 1), weights, residuals, change)
        variance = 1 / (1 + information * scale**2)
        step = (pull * scale - raw[k]) * variance + math.sqrt(variance) * rng.standard_normal()
        _move(design, ones, range(k, k + 1), step * scale, residuals, change)
        raw[k] += step
    shift = (rng.standard_normal() * math.sqrt(len(raw)) - _total(raw)) / len(raw)
    for g in range(len(change)):
        change[g] = 0.0
    _move(design, ones, every, shift * scale, residuals, change)
    for k in every:
        raw[k] += shift
    # With the raw atoms held still, and then with the atoms held still (Yu and Meng 2011).
    prior = shapes.ratio_prior[f]
    pull, information = _along(design, raw, every, weights, residuals, change)
    likelihood = 0.0, 0.0, (pull + information * scale) * unit, information * unit**2
    held = slice_scale(max(scale / unit, LEAST_RATIO), prior, likelihood, rng)
    _move(design, raw, every, held * unit - scale, residuals, change)
    drawn = slice_scale(held, prior, (float(len(raw)), held**2 * _inner(raw, raw), 0.0, 0.0), rng)
    shapes.scale[f] = drawn * unit
    for k in range(len(raw)):
        raw[k] *= held / drawn


@lean_kernel
def evidence_on_scale(shapes: Shapes, source: int) -> tuple[float, float]:
    """What the atoms' scales say of a source's, as a number of rows and their sum of squares."""
    rows = squares = 0.0
    for f in range(len(shapes.raw)):
        if shapes.source[f] == source:
            rows += 2 * shapes.gamma[f, 0]
            squares += 2 * shapes.gamma[f, 1] * shapes.scale[f] ** 2
    return rows, squares


@inlined_kernel
def _along(
    design: np.ndarray,
    direction: np.ndarray,
    chosen: range,
    weights: np.ndarray,
    residuals: _Residuals,
    change: np.ndarray,
) -> tuple[float, float]:
    """The log-likelihood's slope and curvature as `chosen` atoms move by `design * direction`.

    `change` becomes the slope of the groups' levels.
    """
    pull = information = 0.0
    for g in range(len(design)):
        centre = first = second = cross = 0.0
        for k in chosen:
            centre += weights[k] * direction[k]
            first += residuals.counts[g, k] * direction[k]
            second += residuals.counts[g, k] * direction[k] ** 2
            cross += residuals.sums[g, k] * direction[k]
        average, precision = first / max(residuals.rows[g], 1.0), residuals.precisions[g]
        change[g] = design[g] * (centre - average)
        pull += precision * design[g] * (cross - average * residuals.totals[g])
        information += precision * design[g] ** 2 * (second - average * first)
    pull -= _form(change, residuals.information, residuals.level)
    return pull, information + _form(change, residuals.information, change)


@inlined_kernel
def _move(
    design: np.ndarray,
    direction: np.ndarray,
    chosen: range,
    step: float,
    residuals: _Residuals,
    change: np.ndarray,
) -> None:
    for g in range(len(design)):
        residuals.level[g] += step * change[g]
        for k in chosen:
            loss = step * residuals.counts[g, k] * design[g] * direction[k]
            residuals.sums[g, k] -= loss
            residuals.totals[g] -= loss


@lean_kernel
def _draw_weights(
    weights: np.ndarray,
    atoms: np.ndarray,
    residuals: _Residuals,
    proposal: np.ndarray,
    level: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """The conjugate draw under a flat prior. It moves the centres, and so is only a proposal."""
    for k in range(len(weights)):
        proposal[k] = 1 + _total(residuals.counts[:, k])
    to_dirichlet(proposal, rng)
    old, information = residuals.level, residuals.information
    for g in range(len(level)):
        level[g] = old[g] + _inner(proposal, atoms[g]) - _inner(weights, atoms[g])
    loss = (_form(level, information, level) - _form(old, information, old)) / 2
    if rng.standard_exponential() > loss:
        for k in range(len(weights)):
            weights[k] = proposal[k]
        for g in range(len(level)):
            old[g] = level[g]


@lean_kernel
def _integrate_out(intercepts: np.ndarray, information: np.ndarray, room: np.ndarray) -> None:
    """Add each intercept's variance to the inverse of `information` (Sherman-Morrison)."""
    for j in range(len(intercepts)):
        for g in range(len(room)):
            room[g] = _inner(information[g], intercepts[j])
        divisor = 1 + _inner(room, intercepts[j])
        for g in range(len(room)):
            for h in range(len(room)):
                information[g, h] -= room[g] * room[h] / divisor


@lean_kernel
def _fill_atoms(shapes: Shapes, atoms: np.ndarray) -> None:
    """Uncentred."""
    for g in range(len(atoms)):
        for k in range(atoms.shape[1]):
            atoms[g, k] = 0.0
            for f in range(len(shapes.raw)):
                atoms[g, k] += shapes.design[g, f] * shapes.scale[f] * shapes.raw[f, k]


@lean_kernel
def _form(left: np.ndarray, matrix: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for g in range(len(left)):
        total += left[g] * _inner(matrix[g], right)
    return total


@lean_kernel
def _inner(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for k in range(len(left)):
        total += left[k] * right[k]
    return total


@lean_kernel
def _total(values: np.ndarray) -> float:
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    return total
