"""The likelihood of a group's rows with its own effects integrated out, by adaptive quadrature."""

import math
from functools import cache
from itertools import product

import numpy as np

from ..jit import kernel
from .cholesky import colour, factorise
from .likelihoods import BERNOULLI, BINOMIAL, GAUSSIAN, POISSON, Outcome, row_terms
from .sparsity import Pattern, find_pattern

HERMITE_NODES = {1: 15, 2: 9, 3: 5}
SOBOL_NODES = 128
# With this many events, and as many non-events, a lone effect's integrand is all but Gaussian.
MANY_EVENTS, FEW_NODES = 10, 5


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
    events = outcome.y.sum() if outcome.family in (BERNOULLI, BINOMIAL, POISSON) else 0
    if outcome.family != POISSON:
        events = min(events, (outcome.size - outcome.y).sum())
    if outcome.family == GAUSSIAN or size == 0:
        nodes: int | None = 0  # Laplace's approximation is exact
    else:
        nodes = FEW_NODES if size == 1 and events >= MANY_EVENTS else HERMITE_NODES.get(size)
    return _integrate(outcome, eta, columns, slopes, factors, scale, shape, *_rule(size, nodes))


@cache
def _rule(size: int, count: int | None) -> tuple[Pattern | None, np.ndarray, np.ndarray]:
    """A dense pattern, and nodes and log-weights for the standard normal in `size` dimensions.

    There are `count` nodes in each dimension, or quasi-random ones if it is None.
    """
    if count == 0:
        nodes, weights = np.empty((0, size)), np.empty(0)
    elif count:
        points, masses = np.polynomial.hermite_e.hermegauss(count)
        nodes = np.array(list(product(points, repeat=size)))
        weights = np.prod(list(product(masses, repeat=size)), axis=1)
    else:
        from scipy.stats import qmc

        half = qmc.MultivariateNormalQMC(np.zeros(size), rng=0).random(SOBOL_NODES // 2)
        nodes, weights = np.concatenate([half, -half]), np.ones(SOBOL_NODES)
    log_weights = np.log(weights / weights.sum()) + 0.5 * (nodes**2).sum(axis=1)
    return find_pattern(np.empty((0, 0), int), 0, size + 1, np.inf), nodes, log_weights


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
    nodes: np.ndarray,
    log_weights: np.ndarray,
) -> np.ndarray:
    size, width = nodes.shape[1], slopes.shape[1]
    result, loadings, zero = np.empty(len(eta)), np.empty(slopes.shape), np.zeros(size)
    curvature, mode = np.empty(len(pattern.rows)), np.zeros(size)
    for draw in range(len(eta)):
        for i in range(len(slopes)):
            for b in range(width):
                loadings[i, b] = 0.0
                for a in range(b, width):
                    loadings[i, b] += slopes[i, a] * factors[draw, a, b]
        rows = (outcome, eta[draw], columns, loadings, scale[draw], shape[draw])
        # Newton's method from the last draw's mode, halving any step that loses ground.
        best, step, log_root = -np.inf, zero, 0.0
        for _ in range(200):
            height = _expand(rows, mode, step, pattern, curvature)
            if not height >= best:
                step = 0.5 * step
                continue
            best = height
            for j in range(size):
                mode[j] += step[j]
            log_root = factorise(pattern, curvature)
            if -curvature[-1] < 0.01 or outcome.family == GAUSSIAN:
                break
            step = colour(pattern, curvature, zero)
        total = -np.inf if len(nodes) else best - 0.5 * curvature[-1]
        for node in range(len(nodes)):
            step = colour(pattern, curvature, nodes[node])
            height = _expand(rows, mode, step, pattern, curvature[:0])
            total = np.logaddexp(total, log_weights[node] + height)
        result[draw] = total - log_root
        if not math.isfinite(result[draw]):
            mode[:] = 0.0
    return result


@kernel
def _expand(
    rows: tuple, start: np.ndarray, step: np.ndarray, pattern: Pattern, curvature: np.ndarray
) -> float:
    """The log-integrand at start + step; `curvature`, unless empty, gets its Newton system."""
    outcome, eta, columns, loadings, scale, shape = rows
    family, y, size, starts = outcome.family, outcome.y, outcome.size, pattern.starts
    height, wanted = 0.0, len(curvature) > 0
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
        for a in range(columns.shape[1] if wanted else 0):
            j = columns[i, a]
            curvature[starts[j + 1] - 1] += score * loadings[i, a]
            for b in range(a, columns.shape[1]):
                entry = starts[j] + columns[i, b] - j
                curvature[entry] += information * loadings[i, a] * loadings[i, b]
    return height
