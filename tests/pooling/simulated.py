"""A small table with every kind of outcome, and crossed and nested groups."""

import numpy as np
import pandas as pd
from scipy import special, stats

import borrowzoo as bz

OPTIONS = {
    "gaussian": {},
    "student_t": {},
    "bernoulli": {},
    "binomial": {"trials": "n"},
    "poisson": {},
    "negative_binomial": {},
}


def table(seed=0, rows=48):
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(np.arange(rows) % 8), rng.integers(3, size=rows)
    x, z = rng.normal(1, 1, (2, rows))
    eta = 0.4 * x + rng.normal(0, 0.8, 8)[g] + rng.normal(0, 0.3, 8)[g] * x
    n = rng.integers(1, 9, rows)
    outcomes = {
        "gaussian": rng.normal(eta, 0.7),
        "student_t": eta + rng.standard_t(4, rows),
        "bernoulli": rng.binomial(1, special.expit(eta)),
        "binomial": rng.binomial(n, special.expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "negative_binomial": rng.poisson(rng.gamma(3, np.exp(eta) / 3)),
    }
    columns = {"x": x, "z": z, "g": g, "h": h, "region": g // 3, "n": n, "se": 1 / np.sqrt(n)}
    return pd.DataFrame(outcomes | columns)


def model(family, terms, data=None, **options):
    data = table() if data is None else data
    return bz.models.PartialPooling(
        data, f"{family} ~ {terms}", family, **OPTIONS[family] | options
    )


def distribution(family, eta, trials, draw):
    """SciPy's distribution of the outcome, under one posterior draw."""
    value = {name: float(draw[name]) for name in ("sigma", "nu", "alpha") if name in draw}
    return {
        "gaussian": lambda: stats.norm(eta, value["sigma"]),
        "student_t": lambda: stats.t(value["nu"], eta, value["sigma"]),
        "bernoulli": lambda: stats.bernoulli(special.expit(eta)),
        "binomial": lambda: stats.binom(trials, special.expit(eta)),
        "poisson": lambda: stats.poisson(np.exp(eta)),
        "negative_binomial": lambda: stats.nbinom(
            value["alpha"], value["alpha"] / (value["alpha"] + np.exp(eta))
        ),
    }[family]()


def log_density(family, y, eta, trials, draw):
    frozen = distribution(family, eta, trials, draw)
    return frozen.logpdf(y) if family in ("gaussian", "student_t") else frozen.logpmf(y)
