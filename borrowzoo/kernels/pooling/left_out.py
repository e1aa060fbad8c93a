"""The likelihood of a group's rows with its own effects integrated out, by adaptive quadrature."""

import math
from functools import cache

import numpy as np

from ..jit import kernel
from .cholesky import colour, factorise
from .likelihoods import GAUSSIAN, STUDENT_T, Outcome, row_terms
from .quadrature import Rule, choose_rule
from .sparsity import Pattern, find_pattern


def integrate_group(
    outcome: Outcome,
    eta: np.ndarray,
    columns: np.ndarray,
    slopes: np.ndarray,
    factors: np.ndarray,
    scale: np.ndarray,
    shape: np.ndarray,
) -> np.ndarray:
    """For each draw, the log of the mean over standard normal v of exp(the sum of `row_terms`).

    Row i's predictor is eta[draw, i] + slopes[i] @ factors[draw] @ v[columns[i]].
    """
    size = int(columns.max(initial=-1)) + 1
    pattern, rule = _dense_pattern(size), choose_rule(outcome, size)
    return _integrate(outcome, eta, columns, slopes, factors, scale, shape, pattern, rule)


@cache
def _dense_pattern(size: int) -> Pattern | None:
    return find_pattern(np.empty((0, 0), int), 0, size + 1, np.inf)


@kernel
def _integrate(
    outcome: Outcome,
    eta: np.ndarray,
    columns: np.ndarray,
    slopes: np.ndarray,
    factors: np.ndarray,
    scale: np.ndarray,
    shape: np.ndarray,
    pattern: Pattern,
    rule: Rule,
) -> np.ndarray:
    size, width = rule.nodes.shape[1], slopes.shape[1]
    result, loadings, zero = np.empty(len(eta)), np.empty(slopes.shape), np.zeros(size)
    curvature, mode = np.empty(len(pattern.rows)), np.zeros(size)
    for draw in range(len(eta)):
        for i in range(len(slopes)):
            for b in range(width):
                loadings[i, b] = 0.0
                for a in range(b, width):
                    loadings[i, b] += slopes[i, a] * factors[draw, a, b]
        data = (outcome.y, outcome.size, eta[draw], columns, loadings, scale[draw], shape[draw])
        rows, step = (outcome.family, data), zero
        if outcome.family == STUDENT_T:  # its tails are too flat to lead a search to the data
            _expand((np.int64(GAUSSIAN), data), zero, zero, pattern, curvature)
            factorise(pattern, curvature)
            mode[:], step = 0.0, colour(pattern, curvature, zero)
        best, log_root = _climb(rows, mode, step, pattern, curvature)
        if len(rule.prior_nodes):
            result[draw] = _sample_mixture(rows, mode, pattern, curvature, log_root, rule)
            continue
        total = -np.inf if len(rule.nodes) else best - 0.5 * curvature[-1]
        for node in range(len(rule.nodes)):
            step = colour(pattern, curvature, rule.nodes[node])
            height = _expand(rows, mode, step, pattern, curvature[:0])
            total = np.logaddexp(total, rule.log_weights[node] + height)
        result[draw] = total - log_root
        if not math.isfinite(result[draw]):
            mode[:] = 0.0
    return result


@kernel
def _climb(
    rows: tuple, mode: np.ndarray, step: np.ndarray, pattern: Pattern, curvature: np.ndarray
) -> tuple[float, float]:
    """Move `mode` by `step`, then by Newton steps, halving any that loses ground.

    Leaves the factor in `curvature`, and returns the height and the factor's log-determinant.
    """
    best, log_root = -np.inf, 0.0
    for _ in range(200):
        height = _expand(rows, mode, step, pattern, curvature)
        if not height >= best:
            step = 0.5 * step
            continue
        best = height
        for j in range(len(mode)):
            mode[j] += step[j]
        log_root = factorise(pattern, curvature)
        if -curvature[-1] < 0.01 or rows[0] == GAUSSIAN:
            break
        step = colour(pattern, curvature, np.zeros(len(mode)))
    return best, log_root


@kernel
def _sample_mixture(
    rows: tuple, mode: np.ndarray, pattern: Pattern, factor: np.ndarray, log_root: float, rule: Rule
) -> float:
    """The log-integral by importance sampling; densities are relative to (2π)^(-size / 2)."""
    size, count, total = len(mode), len(rule.nodes), -np.inf
    freedom, power = size + 1, size + 0.5
    peak = log_root + math.lgamma(power) - math.lgamma(freedom / 2)
    peak -= size / 2 * math.log(freedom / 2)
    for node in range(2 * count):
        step = colour(pattern, factor, rule.nodes[node % count])
        if node >= count:
            for j in range(size):
                step[j] = rule.prior_nodes[node - count, j] - mode[j]
        from_mode = from_zero = 0.0
        for j in range(size):
            white = 0.0
            for entry in range(pattern.starts[j], pattern.starts[j + 1]):
                white += factor[entry] * step[pattern.rows[entry]]
            from_mode, from_zero = from_mode + white**2, from_zero + (mode[j] + step[j]) ** 2
        proposal = np.logaddexp(peak - power * math.log1p(from_mode / freedom), -0.5 * from_zero)
        total = np.logaddexp(total, _expand(rows, mode, step, pattern, factor[:0]) - proposal)
    return total - math.log(count)


@kernel
def _expand(
    rows: tuple, start: np.ndarray, step: np.ndarray, pattern: Pattern, curvature: np.ndarray
) -> float:
    """The log-integrand at start + step; `curvature`, unless empty, gets its Newton system."""
    family, (y, size, eta, columns, loadings, scale, shape) = rows
    starts, height, wanted = pattern.starts, 0.0, len(curvature) > 0
    curvature[:] = 0.0
    for j in range(len(start)):
        height -= 0.5 * (start[j] + step[j]) ** 2
        if wanted:
            curvature[starts[j]], curvature[starts[j + 1] - 1] = 1.0, -start[j] - step[j]
    for i in range(len(eta)):
        predictor = eta[i]
        for a in range(columns.shape[1]):
            predictor += loadings[i, a] * (start[columns[i, a]] + step[columns[i, a]])
        value, score, information, _, _ = row_terms(family, y[i], size[i], predictor, scale, shape)
        height += value
        if family == STUDENT_T and wanted:  # the EM weight, which a distant row has little of
            information = (shape + 1) / (shape * (scale * size[i]) ** 2 + (y[i] - predictor) ** 2)
        for a in range(columns.shape[1] if wanted else 0):
            j = columns[i, a]
            curvature[starts[j + 1] - 1] += score * loadings[i, a]
            for b in range(a, columns.shape[1]):
                entry = starts[j] + columns[i, b] - j
                curvature[entry] += information * loadings[i, a] * loadings[i, b]
    return height
