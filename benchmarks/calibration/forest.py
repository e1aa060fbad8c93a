"""The forest models on two binary covariates, where a tree is easy to draw from its definition."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats

import borrowzoo as bz
from benchmarks.calibration import Case
from borrowzoo.models.forest.defaults import (
    ATOM_VARIANCE,
    STRETCH_SDS,
    STRETCH_SHARES,
    TILT_VARIANCES,
)

ROWS, TREES, BASE, POWER, COMPONENTS = 32, 3, 0.8, 1.0, 4
X = np.array([np.arange(ROWS) % 2, np.arange(ROWS) // 2 % 2])
TREATED, REAL_WORLD = np.arange(ROWS) // 4 % 2, np.arange(ROWS) // 16
NAMES = ("baseline", "deviation", "effect", "confounding")
FOREST = bz.priors.Forest(TREES, bz.priors.Gamma(4, 4), BASE, POWER, smooth=False)
MEDIAN_SCALE = stats.gamma(4, scale=1 / 4).median()
SIGMA = bz.priors.LogNormal(-0.5, 0.3)
SAMPLING = {"draws": 300, "tune": 100, "chains": 1, "thin": 10}


def tree(rng, columns=(0, 1)):
    if not columns or rng.random() > BASE / (3 - len(columns)) ** POWER:
        return np.full(ROWS, rng.normal())
    column = rng.choice(columns)
    rest = tuple(other for other in columns if other != column)
    return np.where(X[column], tree(rng, rest), tree(rng, rest))


def forest(rng):
    scale = rng.gamma(4, 1 / 4)
    return scale, scale / (2 * np.sqrt(TREES)) * sum(tree(rng) for _ in range(TREES))


def table(log_time, rng):
    limit = rng.normal(0.7, 1, ROWS)
    outcome = {"time": np.exp(np.minimum(log_time, limit)), "status": log_time <= limit}
    source = np.where(REAL_WORLD, "RWD", "RCT")
    return pd.DataFrame({"x1": X[0], "x2": X[1], "A": TREATED, "source": source, **outcome})


def simulate_fusion(rng):
    (_, m), (_, d), (scale, tau), (_, c) = (forest(rng) for _ in NAMES)
    taken = np.append(rng.beta(1, rng.gamma(2, 10), COMPONENTS - 1), 1)
    shared = taken * np.append(1, np.cumprod(1 - taken)[:-1])
    atoms, errors, truth = rng.normal(0, 0.5, COMPONENTS), np.empty(ROWS), {}
    for index, name in enumerate(["RCT", "RWD"]):
        weights = rng.dirichlet(np.maximum(rng.gamma(2, 10) * shared, 1e-300))
        sd, own = rng.lognormal(-0.5, 0.3), index == REAL_WORLD
        errors[own] = rng.normal(rng.choice(atoms, own.sum(), p=weights), sd)
        truth[f"sigma[{name}]"] = np.sqrt(sd**2 + weights @ (atoms - weights @ atoms) ** 2)
    log_time = m + REAL_WORLD * d + (TREATED - 0.5) * (tau + REAL_WORLD * c) + errors
    truth |= {"ate[RCT]": tau[:16].mean(), "effect_scale": scale, "first c": c[0]}
    return table(log_time, rng), truth


def simulate_arms(rng):
    """Errors that differ in shape by source and arm. A stated scale sizes its term of the tilts."""
    (_, m), (_, d), (scale, tau), (_, c) = (forest(rng) for _ in NAMES)
    sds, weights = rng.lognormal(-0.5, 0.3, 2), rng.dirichlet(np.ones(COMPONENTS))
    shapes, rates = np.array([TILT_VARIANCES[name] for name in NAMES[1:]]).T
    spreads = np.sqrt(rng.gamma(shapes, 1 / rates)) * MEDIAN_SCALE
    factors = np.array([np.ones(ROWS), REAL_WORLD, TREATED - 0.5, (TREATED - 0.5) * REAL_WORLD])
    weights = weights * np.exp(factors[1:].T * spreads @ rng.normal(size=(3, COMPONENTS)))
    weights /= weights.sum(axis=1, keepdims=True)
    ratios = np.sqrt(rng.gamma(ATOM_VARIANCE.alpha, 1 / ATOM_VARIANCE.beta, 2))
    atoms = np.outer((ratios * sds)[REAL_WORLD], rng.normal(size=COMPONENTS))
    atoms -= np.vecdot(atoms, weights)[:, None]
    labels = [rng.choice(COMPONENTS, p=own) for own in weights]
    ratios = rng.normal(0, rng.choice(STRETCH_SDS, 2, p=STRETCH_SHARES) * MEDIAN_SCALE)
    within = sds[REAL_WORLD] * np.exp(ratios @ factors[2:])
    errors = rng.normal(atoms[np.arange(ROWS), labels], within)
    variances = (within**2 + np.vecdot(atoms**2, weights)).reshape(2, -1).mean(axis=1)
    truth = dict(zip(["sigma[RCT]", "sigma[RWD]"], np.sqrt(variances)))
    truth |= {"ate[RCT]": tau[:16].mean(), "effect_scale": scale, "first c": c[0]}
    return table((factors * [m, d, tau, c]).sum(axis=0) + errors, rng), truth


def simulate_bart(rng):
    (scale, m), sigma = forest(rng), rng.lognormal(-0.5, 0.3)
    return table(rng.normal(m, sigma), rng), {
        "sigma": sigma,
        "baseline_scale": scale,
        "first m": m[0],
    }


def first_row(component, fit):
    return {f"first {component}": bz.estimands.forest_component(fit, component).values[..., 0]}


COMMON = {"outcome": "time", "event": "status", "covariates": ["x1", "x2"], "standardise": (0, 1)}
fusion = partial(
    bz.models.FusionForest,
    treatment="A",
    source="source",
    randomized="RCT",
    coding="centered",
    errors=bz.priors.Errors(components=COMPONENTS),
    priors=dict.fromkeys(NAMES, FOREST) | {"sigma": SIGMA},
    **COMMON,
)
published = partial(fusion, preset="published")
bart = partial(
    bz.models.BART, family="survival", priors={"baseline": FOREST, "sigma": SIGMA}, **COMMON
)

CASES = [
    Case("fusion_forest", simulate_arms, fusion, partial(first_row, "c"), 150, SAMPLING),
    Case("fusion_published", simulate_fusion, published, partial(first_row, "c"), 150, SAMPLING),
    Case("bart", simulate_bart, bart, partial(first_row, "m"), 200, SAMPLING),
]
