"""Weighted logistic regression: its likelihood, and a sampler for refitting it many times."""

import math
from typing import NamedTuple

import numpy as np

from ..densities import log_density
from ..elementary import exp, log, log_expit, vectorised
from ..jit import kernel
from .blocks import BLOCK, add_gradient, dot, linear_predictor


class Rows(NamedTuple):
    """A 0/1 outcome, its (term, row) design, and each row's weight."""

    outcome: np.ndarray
    design: np.ndarray
    weight: np.ndarray


@vectorised
def bernoulli(eta: np.ndarray, outcome: np.ndarray, weight: np.ndarray) -> float:
    """The weighted log-likelihood of log-odds `eta`, which are replaced by its slopes."""
    total = 0.0
    for i in range(len(eta)):
        sign = 2 * outcome[i] - 1
        margin = sign * eta[i]
        small = exp(-abs(margin))
        total += weight[i] * ((margin if margin < 0 else 0.0) - log(1 + small))
        eta[i] = weight[i] * sign * (1.0 if margin < 0 else small) / (1 + small)
    return total


@kernel
def log_likelihood(position: np.ndarray, rows: Rows) -> tuple[float, np.ndarray]:
    """The weighted log-likelihood and its gradient."""
    total, gradient, scratch = 0.0, np.zeros(len(position)), np.empty(BLOCK)
    for start in range(0, len(rows.outcome), BLOCK):
        eta = scratch[: len(rows.outcome) - start]
        linear_predictor(rows.design, position, start, eta)
        total += bernoulli(eta, rows.outcome[start:], rows.weight[start:])
        add_gradient(rows.design, eta, start, gradient)
    return total, gradient


@vectorised
def to_log_probabilities(log_odds: np.ndarray) -> np.ndarray:
    """Overwrite a contiguous array, and return it."""
    flat = log_odds.reshape(-1)
    for i in range(len(flat)):
        flat[i] = log_expit(flat[i])
    return log_odds


@vectorised
def exponentiate(log_probabilities: np.ndarray) -> np.ndarray:
    """Overwrite a contiguous array, and return it. Rounding leaves no probability above one."""
    flat = log_probabilities.reshape(-1)
    for i in range(len(flat)):
        flat[i] = exp(0.0 if flat[i] > 0 else flat[i])
    return log_probabilities


@kernel
def add_log_prior(position: np.ndarray, priors: np.ndarray, gradient: np.ndarray) -> float:
    """The log-density of one compiled prior a parameter; its gradient is added to `gradient`."""
    total = 0.0
    for j in range(len(position)):
        value, slope = log_density(priors[j], position[j])
        total += value
        gradient[j] += slope
    return total


@vectorised
def information(position: np.ndarray, rows: Rows) -> np.ndarray:
    """Minus the Hessian of the log-likelihood."""
    out, scratch = np.zeros((len(position), len(position))), np.empty((2, BLOCK))
    for start in range(0, len(rows.outcome), BLOCK):
        variance, weight = scratch[0, : len(rows.outcome) - start], rows.weight[start:]
        linear_predictor(rows.design, position, start, variance)
        for i in range(len(variance)):
            small = exp(-abs(variance[i]))
            variance[i] = weight[i] * small / ((1 + small) * (1 + small))
        for term in range(len(position)):
            column, scaled = rows.design[term, start:], scratch[1, : len(variance)]
            for i in range(len(variance)):
                scaled[i] = variance[i] * column[i]
            add_gradient(rows.design, scaled, start, out[term])
    return out


@kernel
def _residual(
    white: np.ndarray, rows: Rows, priors: np.ndarray, mode: np.ndarray, root: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log-posterior less its normal approximation's, that gradient, and the position."""
    position, force = mode.copy(), white.copy()
    for j in range(len(mode)):
        position[j] += dot(root[j], white)
    value, gradient = log_likelihood(position, rows)
    value += add_log_prior(position, priors, gradient)
    for j in range(len(mode)):
        for m in range(len(mode)):
            force[m] += root[j, m] * gradient[j]
    return value + dot(white, white) / 2, force, position


@kernel
def split_hmc(
    rows: Rows,
    priors: np.ndarray,
    mode: np.ndarray,
    root: np.ndarray,
    steps: int,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """One chain of split HMC (Shahbaba and others, 2014), started from N(mode, root rootᵀ).

    That normal's dynamics are solved exactly, and a quarter of their period is integrated in
    `steps`. Draws are nearly independent where the normal is close, and valid wherever it is not.
    """
    out, angle = np.empty((draws, len(mode))), math.pi / 2 / steps
    cosine, sine = math.cos(angle), math.sin(angle)
    white = rng.standard_normal(len(mode))
    value, force, position = _residual(white, rows, priors, mode, root)
    for draw in range(draws):
        momentum, moved = rng.standard_normal(len(mode)), white.copy()
        energy = (dot(white, white) + dot(momentum, momentum)) / 2 - value
        new_value, new_force, proposal = value, force, position
        for _ in range(steps):
            for j in range(len(mode)):
                kicked = momentum[j] + angle / 2 * new_force[j]
                momentum[j] = cosine * kicked - sine * moved[j]
                moved[j] = cosine * moved[j] + sine * kicked
            new_value, new_force, proposal = _residual(moved, rows, priors, mode, root)
            for j in range(len(mode)):
                momentum[j] += angle / 2 * new_force[j]
        new_energy = (dot(moved, moved) + dot(momentum, momentum)) / 2 - new_value
        if math.log(rng.random()) < energy - new_energy:
            white, value, force, position = moved, new_value, new_force, proposal
        for j in range(len(mode)):
            out[draw, j] = position[j]
    return out
