"""The likelihood of outcome and exposure, averaged over the supplement's confounders.

A position holds the outcome's coefficients, the spline's, the exposure's, and the score in polar
form: a signed strength, and a direction. A score of unit variance along that direction enters the
spline, and times the strength it enters the exposure's log-odds. So a weak score passes smoothly
through zero, where Cartesian coefficients would meet a funnel. A prior that is flat in the
strength also avoids their bias, which is to overstate a weak score and so to over-adjust.
"""

import math
from typing import NamedTuple

import numpy as np

from ..elementary import clip, exp, inlined, log, vectorised
from ..jit import kernel
from .blocks import BLOCK, add_gradient, dot, linear_predictor
from .logistic import bernoulli
from .spline import TERMS, curve, score_grid, spline_term

#: Nothing depends on the direction's length. A factor of length ** this keeps it away from zero.
LENGTH_POWER = 12.0
_LARGEST_LOG_ODDS = 170.0  # a product of four such odds is still a float


class Support(NamedTuple):
    """The supplement's distinct confounders, sorted by stratum.

    `patterns` is (axis, pattern), of zero mean and unit covariance under the weights `mass`.
    Stratum s has those from `starts[s]` to `starts[s + 1]`; `shares[b]` weighs them for band b.
    The spline is shifted so that it leaves the average risk alone at the log-odds `baseline`.
    Otherwise the intercept would have to follow it along a curved ridge.
    """

    patterns: np.ndarray
    mass: np.ndarray
    starts: np.ndarray
    shares: np.ndarray
    baseline: float


class Rows(NamedTuple):
    """Outcome and exposure, their (term, row) designs, and each row's weight.

    For the supplement, `place` is each row's pattern. Primary rows are sorted by stratum and band,
    and `place` is the row at which each of those groups starts, then the number of rows.
    """

    outcome: np.ndarray
    exposure: np.ndarray
    design: np.ndarray
    predictors: np.ndarray
    weight: np.ndarray
    place: np.ndarray


class _Parameters(NamedTuple):
    beta: np.ndarray
    spline: np.ndarray
    gamma: np.ndarray
    strength: float
    length: float
    scores: np.ndarray
    heights: np.ndarray  # of the spline, at each score
    pull: np.ndarray  # the derivative of the spline's shift by each height


@kernel
def _unpack(position: np.ndarray, rows: Rows, support: Support) -> _Parameters:
    first = len(rows.design) + TERMS
    last = first + len(rows.predictors)
    beta, spline = position[: first - TERMS].copy(), position[first - TERMS : first]
    direction, count = position[last + 1 :], len(support.mass)
    length = math.sqrt(dot(direction, direction))
    scores, heights, pull = np.empty(count), np.empty(count), np.empty(count)
    linear_predictor(support.patterns, direction, 0, scores)
    cases, others = 0.0, 0.0
    for j in range(count):
        scores[j] /= length
        heights[j] = curve(spline, scores[j])[0]
    for j in range(count):
        odds = exp(support.baseline + heights[j])
        spared = support.mass[j] / (1 + odds)
        cases, others, pull[j] = cases + spared * odds, others + spared, spared * odds / (1 + odds)
    pull /= cases * others
    beta[0] -= math.log(cases / others) - support.baseline
    gamma, strength = position[first:last], position[last]
    return _Parameters(beta, spline, gamma, strength, length, scores, heights, pull)


@kernel
def _node_odds(nodes: np.ndarray, parameters: _Parameters) -> np.ndarray:
    """The factor by which each node multiplies the odds of the outcome and of the exposure."""
    odds = np.empty((2, len(nodes)))
    for node in range(len(nodes)):
        odds[0, node] = exp(clip(curve(parameters.spline, nodes[node])[0], _LARGEST_LOG_ODDS))
        odds[1, node] = exp(clip(parameters.strength * nodes[node], _LARGEST_LOG_ODDS))
    return odds


@kernel
def _node_weights(shares: np.ndarray, first: np.ndarray, basis: np.ndarray, n: int) -> np.ndarray:
    weights = np.zeros(n)
    for j in range(len(first)):
        for m in range(basis.shape[1]):
            weights[first[j] + m] += shares[j] * basis[j, m]
    return weights


@vectorised
def _odds_against(
    design: np.ndarray, coefficients: np.ndarray, observed: np.ndarray, start: int, out: np.ndarray
) -> None:
    """Fill `out` with the odds against what each row observed, at a score of zero."""
    linear_predictor(design, coefficients, start, out)
    observed = observed[start:]
    for i in range(len(out)):
        out[i] = exp(clip((1 - 2 * observed[i]) * out[i], _LARGEST_LOG_ODDS))


@vectorised
def _average(
    rows: Rows,
    start: int,
    stop: int,
    parameters: _Parameters,
    odds: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    by_node: np.ndarray,
) -> float:
    """One group's log-likelihood. `by_node` gets its slopes by each node's two log-odds."""
    # One flat buffer, with constant offsets, shows the compiler that nothing overlaps.
    work, parts = np.empty(5 * BLOCK), np.empty((len(weights), 2 * BLOCK))
    total, by_gamma = 0.0, gradient[len(rows.design) + TERMS :]
    by_node[:] = 0.0
    for low in range(start, stop, BLOCK):
        size = min(BLOCK, stop - low)
        y, x, count = rows.outcome[low:], rows.exposure[low:], rows.weight[low:]
        _odds_against(rows.design, parameters.beta, rows.outcome, low, work[:size])
        _odds_against(rows.predictors, parameters.gamma, rows.exposure, low, work[BLOCK:][:size])
        work[2 * BLOCK :] = 0.0
        for node in range(len(weights)):
            up_y, up_x, weight, part = odds[0, node], odds[1, node], weights[node], parts[node]
            down_y, down_x = 1 / up_y, 1 / up_x
            for i in range(size):
                a = work[i] * (down_y if y[i] > 0 else up_y)
                b = work[BLOCK + i] * (down_x if x[i] > 0 else up_x)
                joint = 1 / ((1 + a) * (1 + b))
                miss_y, miss_x = _missed(joint, a, b), _missed(joint, b, a)
                part[i], part[BLOCK + i] = miss_y, miss_x
                work[2 * BLOCK + i] += weight * joint
                work[3 * BLOCK + i] += weight * miss_y
                work[4 * BLOCK + i] += weight * miss_x
        for i in range(size):
            total += count[i] * log(work[2 * BLOCK + i])
        for i in range(size):
            scale = count[i] / work[2 * BLOCK + i]
            work[i], work[BLOCK + i] = scale * (2 * y[i] - 1), scale * (2 * x[i] - 1)
            work[3 * BLOCK + i] *= work[i]
            work[4 * BLOCK + i] *= work[BLOCK + i]
        add_gradient(rows.design, work[3 * BLOCK :][:size], low, gradient)
        add_gradient(rows.predictors, work[4 * BLOCK :][:size], low, by_gamma)
        for node in range(len(weights)):
            by_node[0, node] += dot(parts[node], work[:size])
            by_node[1, node] += dot(parts[node, BLOCK:], work[BLOCK:][:size])
    return total


@inlined
def _missed(joint: float, own: float, other: float) -> float:
    """joint × own / (1 + own) without a division, in an order that cannot overflow."""
    return joint * (joint * own * (1 + other))


@kernel
def _supplement(
    rows: Rows, parameters: _Parameters, gradient: np.ndarray, by_pattern: np.ndarray
) -> float:
    eta, nu = np.empty(len(rows.place)), np.empty(len(rows.place))
    linear_predictor(rows.design, parameters.beta, 0, eta)
    linear_predictor(rows.predictors, parameters.gamma, 0, nu)
    for i, j in enumerate(rows.place):
        eta[i] += parameters.heights[j]
        nu[i] += parameters.strength * parameters.scores[j]
    total = bernoulli(eta, rows.outcome, rows.weight) + bernoulli(nu, rows.exposure, rows.weight)
    add_gradient(rows.design, eta, 0, gradient)
    add_gradient(rows.predictors, nu, 0, gradient[len(rows.design) + TERMS :])
    for i, j in enumerate(rows.place):
        by_pattern[0, j] += eta[i]
        by_pattern[1, j] += nu[i]
    return total


@kernel
def _add_score_gradient(
    parameters: _Parameters, support: Support, by_pattern: np.ndarray, gradient: np.ndarray
) -> None:
    """Carry the slopes by each pattern's two log-odds back to the spline and the score."""
    scores, by_score, along = parameters.scores, np.empty(len(support.mass)), 0.0
    by_direction = gradient[len(gradient) - len(support.patterns) :]
    gradient[len(gradient) - len(by_direction) - 1] += dot(by_pattern[1], scores)
    for j in range(len(scores)):
        by_height = by_pattern[0, j] - gradient[0] * parameters.pull[j]
        by_score[j] = by_pattern[1, j] * parameters.strength
        for term in range(TERMS):
            height, rise = spline_term(term, scores[j])
            gradient[len(parameters.beta) + term] += by_height * height
            by_score[j] += by_height * parameters.spline[term] * rise
        along += by_score[j] * scores[j]
    for j in range(len(scores)):
        by_score[j] += (LENGTH_POWER - along) * support.mass[j] * scores[j]
        by_score[j] /= parameters.length
    add_gradient(support.patterns, by_score, 0, by_direction)


@kernel
def log_likelihood(
    position: np.ndarray, primary: Rows, supplement: Rows, support: Support
) -> tuple[float, np.ndarray]:
    """The weighted log-likelihood of both tables, with the length's factor; its gradient."""
    parameters, bands = _unpack(position, primary, support), len(support.shares)
    gradient, by_pattern = np.zeros(len(position)), np.zeros((2, len(support.mass)))
    total = _supplement(supplement, parameters, gradient, by_pattern)
    for stratum in range(len(support.starts) - 1):
        low, high = support.starts[stratum], support.starts[stratum + 1]
        scores = parameters.scores[low:high]
        nodes, first, basis = score_grid(scores, parameters.spline, parameters.strength)
        odds, by_node = _node_odds(nodes, parameters), np.empty((2, len(nodes)))
        for band in range(bands):
            group, shares = stratum * bands + band, support.shares[band, low:high]
            start, stop = primary.place[group], primary.place[group + 1]
            weights = _node_weights(shares, first, basis, len(nodes))
            total += _average(primary, start, stop, parameters, odds, weights, gradient, by_node)
            for j in range(len(first)):
                by_outcome, by_exposure = 0.0, 0.0
                for m in range(basis.shape[1]):
                    by_outcome += basis[j, m] * by_node[0, first[j] + m]
                    by_exposure += basis[j, m] * by_node[1, first[j] + m]
                by_pattern[0, low + j] += shares[j] * by_outcome
                by_pattern[1, low + j] += shares[j] * by_exposure
    _add_score_gradient(parameters, support, by_pattern, gradient)
    return total + LENGTH_POWER * math.log(parameters.length), gradient


@vectorised
def row_log_likelihoods(
    positions: np.ndarray, rows: Rows, support: Support, places: np.ndarray
) -> np.ndarray:
    """For each position, log P(outcome | exposure) of the primary rows at `places`."""
    out, found = np.empty((len(positions), len(places))), np.empty(len(rows.outcome))
    bands = len(support.shares)
    for draw in range(len(positions)):
        parameters = _unpack(positions[draw], rows, support)
        for stratum in range(len(support.starts) - 1):
            low, high = support.starts[stratum], support.starts[stratum + 1]
            scores = parameters.scores[low:high]
            nodes, first, basis = score_grid(scores, parameters.spline, parameters.strength)
            odds = _node_odds(nodes, parameters)
            for band in range(bands):
                group = stratum * bands + band
                start, stop = rows.place[group], rows.place[group + 1]
                weights = _node_weights(support.shares[band, low:high], first, basis, len(nodes))
                _conditional(rows, start, parameters, odds, weights, found[start:stop])
        for i, place in enumerate(places):
            out[draw, i] = found[place]
    return out


@vectorised
def _conditional(
    rows: Rows,
    start: int,
    parameters: _Parameters,
    odds: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    size, y, x = len(out), rows.outcome[start:], rows.exposure[start:]
    against_y, against_x, margin = np.empty(size), np.empty(size), np.zeros(size)
    _odds_against(rows.design, parameters.beta, rows.outcome, start, against_y)
    _odds_against(rows.predictors, parameters.gamma, rows.exposure, start, against_x)
    out[:] = 0.0
    for node in range(len(weights)):
        up_y, up_x, weight = odds[0, node], odds[1, node], weights[node]
        down_y, down_x = 1 / up_y, 1 / up_x
        for i in range(size):
            chance = weight / (1 + against_x[i] * (down_x if x[i] > 0 else up_x))
            margin[i] += chance
            out[i] += chance / (1 + against_y[i] * (down_y if y[i] > 0 else up_y))
    for i in range(size):
        out[i] = log(out[i] / margin[i])
