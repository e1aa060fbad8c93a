"""The switches and scales of the means, updated with every normal variable summed out.

Given the clusters and the variances, the sources' sample means follow a linear mixed model. Its
likelihood needs only weighted moments of the columns (1, design, sample mean).
"""

import math
from typing import NamedTuple

import numpy as np

from ..choice import choose_by_logs
from ..densities import log_density
from ..jit import kernel
from .state import Priors, Sources, State, spread_of, squared_scale, switches


class Moments(NamedTuple):
    """Precision-weighted moments of the columns (1, design, sample mean)."""

    products: np.ndarray  # the lower triangle
    sums: np.ndarray  # (cluster, column)
    log_variance: float  # summed over sources


@kernel(fastmath={"contract", "reassoc"})
def _moments(
    sources: Sources, priors: Priors, state: State, cluster: np.ndarray, spread: float
) -> Moments:
    design, columns = sources.design, sources.design.shape[1] + 2
    products, sums = np.zeros((columns, columns)), np.zeros((priors.clusters, columns))
    row, log_variance = np.ones(columns), 0.0
    for h, k in enumerate(cluster):
        between = squared_scale(priors, spread, state.outlier[h]) * state.tail[h]
        variance = state.variance[h] / sources.rows[h] + between
        log_variance += math.log(variance)
        precision = 1 / variance
        for i in range(columns - 2):
            row[i + 1] = design[h, i]
        row[-1] = sources.mean[h]
        for i in range(columns):
            weighted = precision * row[i]
            sums[k, i] += weighted
            for j in range(i + 1):
                products[i, j] += weighted * row[j]
    return Moments(products, sums, log_variance)


@kernel
def _log_evidence(
    moments: Moments, separation: float, prior_sd: np.ndarray, factor: np.ndarray
) -> float:
    """The log-likelihood of the sample means, whose coefficients are N(0, `prior_sd`^2).

    Leaves in `factor` the Cholesky factor L of the posterior precision of the coefficients with
    `prior_sd` above zero, and in its next row L' times their posterior mean.
    """
    products, sums, last = moments.products, moments.sums, len(prior_sd)
    size = 0
    for i in range(last + 1):
        if i == last or prior_sd[i]:
            column = 0
            for j in range(i + 1):
                if j == last or prior_sd[j]:
                    factor[size, column] = products[i, j]
                    column += 1
            if i < last:
                factor[size, size] += prior_sd[i] ** -2
            size += 1
    volume = 1.0
    for k in range(len(sums)):
        if separation and sums[k, 0]:
            inflation = 1 + separation**2 * sums[k, 0]
            volume *= inflation
            row = 0
            for i in range(last + 1):
                if i == last or prior_sd[i]:
                    explained, column = sums[k, i] * separation**2 / inflation, 0
                    for j in range(i + 1):
                        if j == last or prior_sd[j]:
                            factor[row, column] -= explained * sums[k, j]
                            column += 1
                    row += 1
    log_determinant, row = moments.log_variance + math.log(volume), 0
    for i in range(last + 1):
        if i == last or prior_sd[i]:
            for column in range(row + 1):
                value = factor[row, column]
                for j in range(column):
                    value -= factor[row, j] * factor[column, j]
                factor[row, column] = value / factor[column, column] if column < row else value
            if i < last:
                # The data only add precision; rounding must not take any away.
                pivot = max(factor[row, row], prior_sd[i] ** -2)
                log_determinant += math.log(pivot * prior_sd[i] ** 2)
                factor[row, row] = math.sqrt(pivot)
            row += 1
    return -0.5 * (log_determinant + factor[size - 1, size - 1])


@kernel
def _propose_scale(
    prior: np.ndarray, scale: float, rng: np.random.Generator
) -> tuple[float, float]:
    """A log-normal step of random width, and the log of its prior and proposal ratio."""
    step = rng.standard_normal() * 2.5 * rng.random() ** 2
    proposal = scale * math.exp(step)
    return proposal, log_density(prior, proposal)[0] - log_density(prior, scale)[0] + step


@kernel(inline="always")
def _set_prior_sd(
    prior_sd: np.ndarray, owner: np.ndarray, included: np.ndarray, beta_sd: float
) -> None:
    for term, characteristic in enumerate(owner):
        prior_sd[term + 1] = beta_sd * included[characteristic]


@kernel
def log_evidence_of(
    sources: Sources, priors: Priors, state: State, cluster: np.ndarray, structure: int
) -> float:
    """The log-likelihood of the sample means under other clusters and another structure."""
    now, terms = state.scalars[0], len(sources.owner)
    clustered, regressed, continuous = switches(structure)
    prior_sd = np.full(terms + 1, priors.centre_sd)
    _set_prior_sd(prior_sd, sources.owner, state.included, regressed * priors.beta_sd)
    moments = _moments(sources, priors, state, cluster, spread_of(priors, now.spread, continuous))
    factor = np.empty((terms + 2, terms + 2))
    return _log_evidence(moments, clustered * now.separation, prior_sd, factor)


@kernel
def update_structure(
    sources: Sources, priors: Priors, state: State, rng: np.random.Generator
) -> None:
    """Update the switches, the scales and the regression's terms; then draw the coefficients.

    A scale or a term whose switch is off goes on moving under its prior.
    """
    now, owner, included = state.scalars[0], sources.owner, state.included
    prior_sd = np.full(len(owner) + 1, priors.centre_sd)
    factor = np.empty((len(owner) + 2, len(owner) + 2))

    tight = _moments(sources, priors, state, state.cluster, priors.tight_spread)
    loose = _moments(sources, priors, state, state.cluster, now.spread)
    evidences, logs = np.empty(8), np.empty(8)
    for index in range(8):
        logs[index] = priors.log_structure[index]
        if logs[index] == -np.inf:
            continue
        clustered, regressed, continuous = switches(index)
        _set_prior_sd(prior_sd, owner, included, regressed * priors.beta_sd)
        moments = loose if continuous else tight
        evidences[index] = _log_evidence(moments, clustered * now.separation, prior_sd, factor)
        logs[index] += evidences[index]
    now.structure = choose_by_logs(logs, rng.random())
    clustered, regressed, continuous = switches(now.structure)
    moments, evidence = loose if continuous else tight, evidences[now.structure]
    beta_sd = regressed * priors.beta_sd
    _set_prior_sd(prior_sd, owner, included, beta_sd)

    spread, log_ratio = _propose_scale(priors.spread, now.spread, rng)
    moved, proposed = moments, evidence
    if continuous:
        moved = _moments(sources, priors, state, state.cluster, spread)
        proposed = _log_evidence(moved, clustered * now.separation, prior_sd, factor)
    if proposed - evidence + log_ratio > -rng.standard_exponential():
        now.spread, moments, evidence = spread, moved, proposed

    separation, log_ratio = _propose_scale(priors.separation, now.separation, rng)
    proposed = _log_evidence(moments, separation, prior_sd, factor) if clustered else evidence
    if proposed - evidence + log_ratio > -rng.standard_exponential():
        now.separation, evidence = separation, proposed

    separation = clustered * now.separation
    for _ in range((len(included) + 2) // 3):
        j = int(rng.random() * len(included))
        others = included.sum() - included[j]
        log_odds = math.log((others + 1) / (len(included) - others))  # a uniform inclusion rate
        included[j] = not included[j]
        _set_prior_sd(prior_sd, owner, included, beta_sd)
        proposed = _log_evidence(moments, separation, prior_sd, factor) if beta_sd else evidence
        log_ratio = log_odds if included[j] else -log_odds
        if proposed - evidence + log_ratio > -rng.standard_exponential():
            evidence = proposed
        else:
            included[j] = not included[j]

    _set_prior_sd(prior_sd, owner, included, beta_sd)
    _log_evidence(moments, separation, prior_sd, factor)
    _draw_coefficients(moments.sums, separation, prior_sd, factor, state, rng)


@kernel
def _draw_coefficients(
    sums: np.ndarray,
    separation: float,
    prior_sd: np.ndarray,
    factor: np.ndarray,
    state: State,
    rng: np.random.Generator,
) -> None:
    """Draw the centre and the slopes from `factor`, and then the clusters' offsets."""
    active = np.flatnonzero(prior_sd)
    drawn = factor[len(active)]
    state.beta[:] = 0
    for i in range(len(active) - 1, -1, -1):
        drawn[i] += rng.standard_normal()
        for j in range(i + 1, len(active)):
            drawn[i] -= factor[j, i] * drawn[j]
        drawn[i] /= factor[i, i]
        if i:
            state.beta[active[i] - 1] = drawn[i]
    state.scalars[0].centre = drawn[0]
    for k in range(len(sums)):
        pull = sums[k, -1]
        for i, column in enumerate(active):
            pull -= sums[k, column] * drawn[i]
        uncertainty = separation**2 / (1 + separation**2 * sums[k, 0])
        state.offset[k] = uncertainty * pull + math.sqrt(uncertainty) * rng.standard_normal()
