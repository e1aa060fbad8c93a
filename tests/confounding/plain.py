"""The confounding models as one would first write them in PyMC, sharing no code with borrowzoo."""

from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from pytensor.compile import Mode
from scipy import stats
from scipy.special import expit, logit

UNCOMPILED = Mode("py", None)


def birthweight_design(table):
    ages = pd.get_dummies(table["age_class"], drop_first=True)
    columns = [np.ones(len(table)), table["thm"], ages, table["male"], table["deprivation"]]
    return np.column_stack(columns).astype(float)


def maximum_likelihood(design, outcome):
    beta = np.zeros(design.shape[1])
    for _ in range(12):
        risk = expit(design @ beta)
        beta += np.linalg.solve(
            design.T * (risk * (1 - risk)) @ design, design.T @ (outcome - risk)
        )
    return beta


def log_cdf(z):
    return pm.logcdf(pm.Normal.dist(), z)


def log_bernoulli(observed, log_odds):
    return observed * log_odds - pt.softplus(log_odds)


def quadrants_by_owens_t(a, b, rho):
    """The quickest plain form, which loses its accuracy in the tails."""
    root, p, q = pt.sqrt(1 - rho**2), pm.math.invprobit(a), pm.math.invprobit(b)
    both = (p + q) / 2 - pt.switch(a * b < 0, 0.5, 0.0)
    both -= pt.owens_t(a, (b - rho * a) / (a * root)) + pt.owens_t(b, (a - rho * b) / (b * root))
    cells = {(0, 0): 1 - p - q + both, (1, 0): p - both, (0, 1): q - both, (1, 1): both}
    return {u: pt.log(pt.maximum(cell, 1e-300)) for u, cell in cells.items()}


def quadrants_by_quadrature(a, b, rho):
    """log ∫ φ(x) Φ((b - ρx) / √(1 - ρ²)) dx below a, by brute force: right in any tail."""
    edges = np.concatenate([[0], np.geomspace(1e-4, 1, 12), np.arange(1.5, 130, 0.5)])
    nodes, weights = np.polynomial.legendre.leggauss(10)
    halves = np.diff(edges)[:, None] / 2
    depth, weights = (edges[:-1, None] + halves * (nodes + 1)).ravel(), (halves * weights).ravel()

    def orthant(a, b, rho):
        x = a[:, None] - depth
        conditional = log_cdf((b[:, None] - rho * x) / pt.sqrt(1 - rho**2))
        return pt.logsumexp(pm.logp(pm.Normal.dist(), x) + conditional + np.log(weights), axis=1)

    signs = product([-1, 1], repeat=2)
    return {(int(s > 0), int(t > 0)): orthant(s * a, t * b, s * t * rho) for s, t in signs}


def imputation(outcome, design, predictors, confounders, weight, quadrants):
    """Rows of both tables; `confounders` is NaN where unknown. Priors are N(0, 2.5²)."""
    count = confounders.shape[1]
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 2.5, shape=design.shape[1] + count)
        gamma = pm.Normal("gamma", 0, 2.5, shape=(count, predictors.shape[1]))
        means = gamma @ predictors.T
        if count > 1:
            dependence = pm.Normal("dependence", 0, 2.5, shape=count * (count - 1) // 2)
        if count == 2:
            cells = quadrants(means[0], means[1], pt.tanh(dependence[0]))
        else:
            cells = dict.fromkeys(product([0, 1], repeat=count), 0)
            for u, j in product(list(cells), range(count)):
                shift = sum(dependence[j * (j - 1) // 2 + i] * u[i] for i in range(j))
                cells[u] += log_cdf((2 * u[j] - 1) * (means[j] + shift))
        measured, terms = design @ beta[:-count], []
        for u, cell in cells.items():
            possible = ((confounders == u) | np.isnan(confounders)).all(axis=1)
            fit = log_bernoulli(outcome, measured + beta[-count:] @ np.array(u, float))
            terms.append(cell + fit + np.where(possible, 0, -np.inf))
        pm.Potential("rows", (pt.logsumexp(pt.stack(terms), axis=0) * weight).sum())
    return model


def natural_spline(s):
    """Hastie and Tibshirani's basis, made orthonormal under a standard normal."""

    def raw(s, where):
        knots = [-1.645, -0.385, 0.385, 1.645]
        cubes = [where.maximum(s - knot, 0) ** 3 for knot in knots]
        d = [(cubes[k] - cubes[3]) / (knots[3] - knots[k]) for k in range(3)]
        return where.stack([where.ones_like(s), s, d[0] - d[2], d[1] - d[2]], axis=1)

    grid = np.linspace(-9, 9, 18001)
    _, triangle = np.linalg.qr(raw(grid, np) * np.sqrt(stats.norm.pdf(grid) / 1000)[:, None])
    return raw(s, pt) @ (np.linalg.inv(triangle) * np.sign(np.diag(triangle)))[:, 1:]


def propensity(primary, supplement, own, patterns, mass, shares, weight):
    """Each table is (outcome, exposure, design, predictors). Priors are N(0, 2.5²) or tighter.

    `patterns` are values of the confounders with the overall `mass`. A supplement row has the
    pattern `own`, and a primary row has each with its row of `shares`.
    """
    with pm.Model() as model:
        beta = pm.Normal("beta", 0, 2.5, shape=primary[2].shape[1])
        spline = pm.Normal("spline", 0, [1.5, 0.25, 0.25])
        gamma = pm.Normal("gamma", 0, 2.5, shape=primary[3].shape[1])
        strength = pm.Normal("strength", 0, 2.5)
        direction = pm.Normal("direction", shape=patterns.shape[1])
        pm.Potential("length", 6 * pt.log(direction @ direction))
        raw = (patterns - mass @ patterns) @ direction
        scaled = raw / pt.sqrt(mass @ raw**2)
        z, curve = strength * scaled, natural_spline(scaled) @ spline
        baseline = logit(primary[0].mean())
        risk, rest = (mass @ pt.sigmoid(sign * (baseline + curve)) for sign in (1, -1))
        curve -= pt.log(risk / rest) - baseline
        y, x, design, predictors = primary
        joint = log_bernoulli(y[:, None], (design @ beta)[:, None] + curve)
        joint += log_bernoulli(x[:, None], (predictors @ gamma)[:, None] + z)
        with np.errstate(divide="ignore"):
            pm.Potential("primary", pt.logsumexp(joint + np.log(shares), axis=1).sum())
        y, x, design, predictors = supplement
        rows = log_bernoulli(y, design @ beta + curve[own])
        rows += log_bernoulli(x, predictors @ gamma + z[own])
        pm.Potential("supplement", (rows * weight).sum())
    return model
