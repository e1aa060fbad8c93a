"""The joint likelihood of the outcome and k binary confounders, summed over those not seen.

A position holds the outcome's coefficients, the k confounders' effects, each confounder's probit
coefficients, and their dependence: atanh of the correlation if k is 2, otherwise a chain's links.
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import clip, exp, log, log_expit, vectorised
from ..jit import kernel
from .bivariate import (
    MAX_NODES,
    SMALLEST_RELIABLE,
    log_quadrant,
    node_count,
    quadrant_slopes,
    quadrants,
)
from .blocks import BLOCK, add_gradient, dot, linear_predictor
from .chain import chain_cells, chain_slopes, log_chain_cell


class Rows(NamedTuple):
    """The rows of a likelihood.

    `design` and `predictors` are (term, row) for the outcome and the probits. `seen` has a bit set
    for each observed confounder, and `value` holds their values. `patterns` is the (2ᵏ, k) table
    of bits. To leave the outcome out, give `design` no terms and `patterns` no columns.
    """

    outcome: np.ndarray
    design: np.ndarray
    predictors: np.ndarray
    weight: np.ndarray
    seen: np.ndarray
    value: np.ndarray
    patterns: np.ndarray


class _Block(NamedTuple):
    """One position's parameters, and what `_weigh` finds for a block of rows."""

    beta: np.ndarray
    offsets: np.ndarray
    gamma: np.ndarray
    dependence: np.ndarray
    eta: np.ndarray
    means: np.ndarray
    hazards: np.ndarray
    fit: np.ndarray  # P(outcome | pattern), or zero for a pattern that contradicts the row
    posterior: np.ndarray  # P(pattern | row)
    inverse: np.ndarray  # 1 / P(row), or zero for a row in the tails
    log_total: np.ndarray


@kernel
def _new_block(position: np.ndarray, rows: Rows) -> _Block:
    (cells, effects), terms, predictors = (
        rows.patterns.shape,
        len(rows.design),
        len(rows.predictors),
    )
    k = round(math.log2(cells))
    first, last = terms + effects, terms + effects + k * predictors
    offsets = np.empty(cells)
    for u in range(cells):
        offsets[u] = dot(rows.patterns[u], position[terms:first])
    return _Block(
        position[:terms],
        offsets,
        position[first:last].reshape(k, predictors),
        position[last:],
        np.empty(BLOCK),
        np.empty((k, BLOCK)),
        np.empty((2, cells, BLOCK)),
        np.empty((cells, BLOCK)),
        np.empty((cells, BLOCK)),
        np.empty(BLOCK),
        np.empty(BLOCK),
    )


@vectorised
def _weigh(rows: Rows, block: _Block, start: int) -> int:
    """Fill `block` for the rows from `start` on, and return how many they are."""
    size = min(BLOCK, len(rows.outcome) - start)
    outcome, seen, value = rows.outcome[start:], rows.seen[start:], rows.value[start:]
    eta, means, total, odds = block.eta[:size], block.means, block.inverse, block.log_total
    linear_predictor(rows.design, block.beta, start, eta)
    for j in range(len(means)):
        linear_predictor(rows.predictors, block.gamma[j], start, means[j, :size])
    floor = 0.0
    if len(means) == 2:
        quadrants(means[0, :size], means[1, :size], block.dependence[0], block.posterior)
        floor = SMALLEST_RELIABLE if node_count(block.dependence[0]) <= MAX_NODES else 2.0
    else:
        chain_cells(means, size, block.dependence, block.posterior, block.hazards)
    floor = floor if np.abs(block.offsets).max() < 100 else 2.0
    for i in range(size):
        odds[i] = exp(clip((1 - 2 * outcome[i]) * eta[i], 500.0))
    total[:], least = 0.0, block.hazards[0, 0]  # the chain has no node 0
    least[:] = 1e-100
    for u in range(len(block.offsets)):
        fit, joint = block.fit[u], block.posterior[u]
        up, down = exp(block.offsets[u]), exp(-block.offsets[u])
        for i in range(size):
            chance = 1 / (1 + odds[i] * (down if outcome[i] > 0 else up))
            fit[i] = chance if u & seen[i] == value[i] else 0.0
        for i in range(size):
            joint[i] *= fit[i]
            total[i] += joint[i]
            least[i] += floor * fit[i]
    for i in range(size):
        block.log_total[i] = log(total[i])
        total[i] = 1 / total[i] if total[i] > least[i] else 0.0
    for u in range(len(block.offsets)):
        joint = block.posterior[u]
        for i in range(size):
            joint[i] *= total[i]
    for i in range(size):
        if total[i] == 0:
            _weigh_in_logs(block, i, 2 * outcome[i] - 1, seen[i], value[i])
    return size


@kernel
def _weigh_in_logs(block: _Block, i: int, sign: float, seen: int, value: int) -> None:
    means, total = block.means[:, i], -np.inf
    for u in range(len(block.offsets)):
        joint = -np.inf
        if u & seen == value:
            joint = log_expit(sign * (block.eta[i] + block.offsets[u]))
            block.fit[u, i] = math.exp(joint)
            if len(means) == 2:
                joint += log_quadrant(u, means[0], means[1], block.dependence[0])[0]
            else:
                joint += log_chain_cell(u, means, block.dependence)
        block.posterior[u, i] = joint
        total = np.logaddexp(total, joint)
    for u in range(len(block.offsets)):
        block.posterior[u, i] = math.exp(block.posterior[u, i] - total)
    block.log_total[i] = total


@vectorised
def _bivariate_slopes(block: _Block, weight: np.ndarray, slopes: np.ndarray) -> float:
    size, fisher, inverse = len(weight), block.dependence[0], block.inverse
    first, second = block.means[0, :size], block.means[1, :size]
    for u in range(4):
        adjoint = block.fit[u]
        for i in range(size):
            adjoint[i] *= weight[i] * inverse[i]
    by_fisher = quadrant_slopes(first, second, fisher, block.fit, slopes)
    for i in range(size):
        if inverse[i] > 0:
            continue
        for u in range(4):
            mass = block.posterior[u, i]
            if mass > 0:
                _, by_first, by_second, by_own = log_quadrant(u, first[i], second[i], fisher)
                slopes[0, i] += mass * by_first
                slopes[1, i] += mass * by_second
                by_fisher += mass * by_own
    return by_fisher


@vectorised
def log_likelihood(position: np.ndarray, rows: Rows) -> tuple[float, np.ndarray]:
    """The weighted log-likelihood and its gradient."""
    block, gradient, total = _new_block(position, rows), np.zeros(len(position)), 0.0
    terms, effects, (k, width) = len(rows.design), rows.patterns.shape[1], block.gamma.shape
    by_gamma, by_dependence = gradient[terms + effects :], gradient[terms + effects + k * width :]
    residual, slopes = np.empty(BLOCK), np.empty((k, BLOCK))
    for start in range(0, len(rows.outcome), BLOCK):
        size = _weigh(rows, block, start)
        weight, outcome = rows.weight[start : start + size], rows.outcome[start:]
        total += dot(block.log_total, weight)
        residual[:] = 0.0
        for u in range(len(block.offsets)):
            mass, fit, by_offset = block.posterior[u], block.fit[u], 0.0
            for i in range(size):
                mass[i] *= weight[i]
                slope = mass[i] * (2 * outcome[i] - 1) * (1 - fit[i])
                residual[i] += slope
                by_offset += slope
            for j in range(effects):
                gradient[terms + j] += by_offset * rows.patterns[u, j]
        add_gradient(rows.design, residual[:size], start, gradient)
        if k == 2:
            by_dependence[0] += _bivariate_slopes(block, weight, slopes)
        else:
            chain_slopes(block.posterior, size, block.hazards, slopes, by_dependence)
        for j in range(k):
            add_gradient(rows.predictors, slopes[j, :size], start, by_gamma[j * width :])
    # An outcome that is left out has been given the probability one half.
    return total + (0.0 if terms else math.log(2) * rows.weight.sum()), gradient


@kernel
def row_log_likelihoods(positions: np.ndarray, rows: Rows) -> np.ndarray:
    """The (position, row) log-likelihoods, without weights."""
    out = np.empty((len(positions), len(rows.outcome)))
    for draw in range(len(positions)):
        block = _new_block(positions[draw], rows)
        for start in range(0, len(rows.outcome), BLOCK):
            for i in range(_weigh(rows, block, start)):
                out[draw, start + i] = block.log_total[i]
    return out


@kernel
def confounder_probabilities(positions: np.ndarray, rows: Rows) -> np.ndarray:
    """The (confounder, row) probabilities of a one, averaged over `positions`."""
    out = np.zeros((round(math.log2(len(rows.patterns))), len(rows.outcome)))
    for draw in range(len(positions)):
        block = _new_block(positions[draw], rows)
        for start in range(0, len(rows.outcome), BLOCK):
            size = _weigh(rows, block, start)
            for u in range(len(rows.patterns)):
                for j in range(len(out)):
                    for i in range(size if u >> j & 1 else 0):
                        out[j, start + i] += block.posterior[u, i] / len(positions)
    return out


@kernel
def impute(
    position: np.ndarray, rows: Rows, counts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Draw a pattern for each of a row's `counts` copies.

    Returns the row, the pattern and the number of copies of each combination that was drawn.
    """
    block, cells = _new_block(position, rows), len(rows.patterns)
    drawn = np.empty((3, np.minimum(counts, cells).sum()), np.int64)
    slots, filled = np.empty(cells, np.int64), 0
    for start in range(0, len(counts), BLOCK):
        for i in range(_weigh(rows, block, start)):
            slots[:] = -1
            for _ in range(counts[start + i]):
                u, left = 0, rng.random() - block.posterior[0, i]
                while left >= 0 and u < cells - 1:
                    u += 1
                    left -= block.posterior[u, i]
                if slots[u] < 0:
                    drawn[0, filled], drawn[1, filled], drawn[2, filled] = start + i, u, 0
                    slots[u], filled = filled, filled + 1
                drawn[2, slots[u]] += 1
    return drawn[0, :filled], drawn[1, :filled], drawn[2, :filled]
