"""The imputation model, with a bivariate probit on two tables and a chain of three on one.

The data come from the whole model, of which the default's likelihood leaves out a little.
"""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import borrowzoo as bz
from benchmarks.calibration import Case

PRIMARY, SUPPLEMENT, SD = 200, 100, 0.5
PRIORS = dict.fromkeys(["intercept", "beta", "gamma", "dependence"], bz.priors.Normal(0, SD))


def simulate(rng, count):
    rows, names = PRIMARY + SUPPLEMENT, [f"u{j}" for j in range(count)]
    table = pd.DataFrame({"x": np.arange(rows) % 2, "c": np.sin(np.arange(rows))})
    table[["y", *names]] = rng.integers(2, size=(rows, 1 + count))  # the predictors ignore these
    design = make_model(table).probits.everyone().predictors
    beta, gamma = rng.normal(0, SD, 3 + count), rng.normal(0, SD, (count, design.shape[1]))
    links, noise = np.tril(rng.normal(0, SD, (count, count)), -1), rng.normal(size=(rows, count))
    hidden = np.zeros((rows, count))
    if count == 2:
        rho = np.tanh(links[1, 0])
        hidden += design @ gamma.T + noise @ [[1, rho], [0, np.sqrt(1 - rho**2)]] > 0
    else:
        for j in range(count):
            hidden[:, j] = design @ gamma[j] + hidden @ links[j] + noise[:, j] > 0
    table["y"] = rng.random(rows) < expit(np.hstack([design[:, :3], hidden]) @ beta)
    table[names] = hidden
    table.loc[rows - 20 :, "u0"] = np.nan
    if count > 2:  # measured by outcome
        table.loc[rng.random(rows) > np.where(table["y"], 0.5, 0.2), names] = np.nan
    truth = {f"beta[{term}]": value for term, value in zip(["x", "c", *names], beta[1:])}
    truth |= {"intercept": beta[0], "gamma[u1, x]": gamma[1, 1], "dependence[u0, u1]": links[1, 0]}
    return table, truth


def make_model(table):
    names = [column for column in table if column.startswith("u")]
    return bz.models.ConfounderImputation(
        *([table] if len(names) > 2 else [table[:PRIMARY], table[PRIMARY:]]),
        formula="y ~ x + c",
        exposure="x",
        confounders=names,
        priors=PRIORS,
    )


SAMPLING = {"draws": 150, "tune": 80, "chains": 1}
CASES = [
    Case(name, partial(simulate, count=count), make_model, replicates=200, sampling=SAMPLING)
    for name, count in {"imputation, bivariate": 2, "imputation, chain": 3}.items()
]
