"""The likelihood of outcome and exposure, averaged over the supplement's confounders."""

import math
from collections.abc import Callable

import numpy as np

from ..elementary import clip, exp, inlined, log, vectorised
from ..jit import kernel
from .blocks import BLOCK, add_gradient, dot, fetch, linear_predictor
from .logistic import bernoulli
from .marginal import Projection, coefficients, linearise, pull_back
from .score import (
    LARGEST_LOG_ODDS,
    Parameters,
    Rows,
    Support,
    node_odds,
    node_weights,
    odds_against,
    unpack,
)
from .spline import TERMS, curve, score_grid, spline_term

#: Nothing depends on the direction's length. A factor of length ** this keeps it away from zero.
LENGTH_POWER = 12.0


@vectorised
def _average(
    rows: Rows,
    start: int,
    stop: int,
    parameters: Parameters,
    odds: np.ndarray,
    weights: np.ndarray,
    gradient: np.ndarray,
    by_node: np.ndarray,
    given_exposure: bool,
) -> float:
    """One group's log-likelihood. `by_node` gets its slopes by each node's two log-odds."""
    # One flat buffer, with constant offsets, shows the compiler that nothing overlaps.
    work, parts = np.empty(7 * BLOCK), np.empty((len(weights), 3 * BLOCK))
    total, by_gamma = 0.0, gradient[len(rows.design) + TERMS :]
    by_node[:] = 0.0
    for low in range(start, stop, BLOCK):
        size = min(BLOCK, stop - low)
        y, x, count = rows.outcome[low:], rows.exposure[low:], rows.weight[low:]
        odds_against(rows, parameters, low, work[:size], work[BLOCK:][:size])
        fetch(y, BLOCK, BLOCK)
        work[2 * BLOCK : (7 if given_exposure else 5) * BLOCK] = 0.0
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
            for i in range(size if given_exposure else 0):
                b = work[BLOCK + i] * (down_x if x[i] > 0 else up_x)
                chance = 1 / (1 + b)
                part[2 * BLOCK + i] = chance * (chance * b)
                work[5 * BLOCK + i] += weight * chance
                work[6 * BLOCK + i] += weight * part[2 * BLOCK + i]
        fetch(x, BLOCK, BLOCK)
        for i in range(size):
            total += count[i] * log(work[2 * BLOCK + i])
        fetch(count, BLOCK, BLOCK)
        for i in range(size):
            scale = count[i] / work[2 * BLOCK + i]
            work[i], work[BLOCK + i] = scale * (2 * y[i] - 1), scale * (2 * x[i] - 1)
            work[3 * BLOCK + i] *= work[i]
            work[4 * BLOCK + i] *= work[BLOCK + i]
        for i in range(size if given_exposure else 0):  # divide by the exposure's probability
            total -= count[i] * log(work[5 * BLOCK + i])
            work[5 * BLOCK + i] = count[i] * (1 - 2 * x[i]) / work[5 * BLOCK + i]
            work[4 * BLOCK + i] += work[5 * BLOCK + i] * work[6 * BLOCK + i]
        add_gradient(rows.values, work[3 * BLOCK :][:size], low, gradient, rows.design)
        add_gradient(rows.values, work[4 * BLOCK :][:size], low, by_gamma, rows.predictors)
        for node in range(len(weights)):
            by_node[0, node] += dot(parts[node], work[:size])
            by_node[1, node] += dot(parts[node, BLOCK:], work[BLOCK:][:size])
            if given_exposure:
                by_node[1, node] += dot(parts[node, 2 * BLOCK :], work[5 * BLOCK :][:size])
    return total


@inlined
def _missed(joint: float, own: float, other: float) -> float:
    """joint × own / (1 + own) without a division, in an order that cannot overflow."""
    return joint * (joint * own * (1 + other))


@kernel
def _supplement(
    rows: Rows, parameters: Parameters, gradient: np.ndarray, by_pattern: np.ndarray
) -> float:
    eta, nu = np.empty(len(rows.place)), np.empty(len(rows.place))
    linear_predictor(rows.values, parameters.beta, 0, eta, rows.design)
    linear_predictor(rows.values, parameters.gamma, 0, nu, rows.predictors)
    for i, j in enumerate(rows.place):
        eta[i] += parameters.heights[j]
        nu[i] += parameters.strength * parameters.scores[j]
    total = bernoulli(eta, rows.outcome, rows.weight) + bernoulli(nu, rows.exposure, rows.weight)
    add_gradient(rows.values, eta, 0, gradient, rows.design)
    add_gradient(rows.values, nu, 0, gradient[len(rows.design) + TERMS :], rows.predictors)
    for i, j in enumerate(rows.place):
        by_pattern[0, j] += eta[i]
        by_pattern[1, j] += nu[i]
    return total


@kernel
def _add_score_gradient(
    parameters: Parameters, support: Support, by_pattern: np.ndarray, gradient: np.ndarray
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
    position: np.ndarray, primary: Rows, supplement: Rows, support: Support, given_exposure: bool
) -> tuple[float, np.ndarray]:
    """The weighted log-likelihood of both tables, with the length's factor; its gradient.

    With `given_exposure`, a primary row counts for its outcome alone.
    """
    parameters, bands = unpack(position, primary, support), len(support.shares)
    gradient, by_pattern = np.zeros(len(position)), np.zeros((2, len(support.mass)))
    total = _supplement(supplement, parameters, gradient, by_pattern)
    for stratum in range(len(support.starts) - 1):
        low, high = support.starts[stratum], support.starts[stratum + 1]
        scores = parameters.scores[low:high]
        nodes, first, basis = score_grid(scores, parameters.spline, parameters.strength)
        odds, by_node = node_odds(nodes, parameters), np.empty((2, len(nodes)))
        for band in range(bands):
            group, shares = stratum * bands + band, support.shares[band, low:high]
            start, stop = primary.place[group], primary.place[group + 1]
            if start == stop:
                continue
            weights = node_weights(shares, first, basis, len(nodes))
            total += _average(
                primary, start, stop, parameters, odds, weights, gradient, by_node, given_exposure
            )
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
        parameters = unpack(positions[draw], rows, support)
        for stratum in range(len(support.starts) - 1):
            low, high = support.starts[stratum], support.starts[stratum + 1]
            scores = parameters.scores[low:high]
            nodes, first, basis = score_grid(scores, parameters.spline, parameters.strength)
            odds = node_odds(nodes, parameters)
            for band in range(bands):
                group = stratum * bands + band
                start, stop = rows.place[group], rows.place[group + 1]
                if start == stop:
                    continue
                weights = node_weights(support.shares[band, low:high], first, basis, len(nodes))
                _conditional(rows, start, parameters, odds, weights, found[start:stop])
        for i, place in enumerate(places):
            out[draw, i] = found[place]
    return out


@kernel
def projected_log_likelihood(
    position: np.ndarray, anchors: Rows, supplement: Rows, support: Support, projection: Projection
) -> tuple[float, np.ndarray]:
    """`log_likelihood`, with the projection's in place of the primary rows'."""
    outcome, exposure, values, design, predictors, _, place = anchors
    places, weight = np.arange(len(outcome)), np.empty(len(outcome))
    found = row_log_likelihoods(position.reshape(1, -1), anchors, support, places)[0]
    intercept = linearise(found, projection, weight)
    weighted = Rows(outcome, exposure, values, design, predictors, weight, place)
    total, gradient = log_likelihood(position, weighted, supplement, support, np.bool_(True))
    return intercept + total, gradient


def implied(
    position: np.ndarray, anchors: Rows, supplement: Rows, support: Support, projection: Projection
) -> tuple[np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """The unadjusted coefficients, and what carries a gradient by them back to `position`."""
    found = row_log_likelihoods(position[None], anchors, support, np.arange(len(anchors.outcome)))[
        0
    ]
    silent, direction = (
        supplement._replace(weight=0 * supplement.weight),
        position[-len(support.patterns) :],
    )

    def carry(gradient: np.ndarray) -> np.ndarray:
        weighted = anchors._replace(weight=pull_back(gradient, found, projection))
        carried = log_likelihood(position, weighted, silent, support, True)[1]
        carried[-len(direction) :] -= LENGTH_POWER * direction / (direction @ direction)
        return carried

    return coefficients(found, projection), carry


@vectorised
def own_log_likelihoods(
    positions: np.ndarray, rows: Rows, support: Support, patterns: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """`row_log_likelihoods` for rows with their own (axis, donor, row) `patterns` and `shares`."""
    size, y, x = len(rows.outcome), rows.outcome, rows.exposure
    out, work = np.empty((len(positions), size)), np.empty((5, size))
    against_y, against_x, scores, joint, margin = work[0], work[1], work[2], work[3], work[4]
    for draw in range(len(positions)):
        parameters = unpack(positions[draw], rows, support)
        direction = positions[draw, positions.shape[1] - len(patterns) :] / parameters.length
        odds_against(rows, parameters, 0, against_y, against_x)
        joint[:], margin[:] = 0.0, 0.0
        for donor in range(len(shares)):
            scores[:] = 0.0
            for axis in range(len(patterns)):
                for i in range(size):
                    scores[i] += direction[axis] * patterns[axis, donor, i]
            for i in range(size):
                height, tilt = (
                    curve(parameters.spline, scores[i])[0],
                    parameters.strength * scores[i],
                )
                chance = shares[donor, i] / (1 + against_x[i] * _odds((1 - 2 * x[i]) * tilt))
                margin[i] += chance
                joint[i] += chance / (1 + against_y[i] * _odds((1 - 2 * y[i]) * height))
        for i in range(size):
            out[draw, i] = log(joint[i] / margin[i])
    return out


@inlined
def _odds(log_odds: float) -> float:
    return exp(clip(log_odds, LARGEST_LOG_ODDS))


@vectorised
def _conditional(
    rows: Rows,
    start: int,
    parameters: Parameters,
    odds: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
) -> None:
    size, y, x = len(out), rows.outcome[start:], rows.exposure[start:]
    against_y, against_x, margin = np.empty(size), np.empty(size), np.zeros(size)
    odds_against(rows, parameters, start, against_y, against_x)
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
