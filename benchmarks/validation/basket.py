"""`BasketMEM`: is a lone inactive basket carried by the active ones? And real sources as baskets.

A basket is declared active if its rate is probably above 0.15. The threshold for that holds the
chance of any false declaration to 10% when no basket is active.
"""

from functools import partial

import numpy as np
import pandas as pd

import borrowzoo as bz

from . import sources
from .cells import fit, replicate, show, worst

NULL = 0.15
# Baskets, patients in each, the active rate, and replicates.
DESIGNS = [(5, 20, 0.4, 2000), (3, 20, 0.4, 1000), (5, 60, 0.29, 1000), (10, 20, 0.4, 400)]


def _trial(design, inactive, seed):
    (baskets, patients, active), rng = design, np.random.default_rng([23, inactive, seed])
    responders = rng.binomial(patients, np.where(np.arange(baskets) < inactive, NULL, active))
    data = pd.DataFrame({"basket": range(baskets), "r": responders, "n": patients})
    rows = []
    for method, exchangeable in [("BasketMEM", None), ("alone", 0)]:
        model = bz.models.BasketMEM(data, "r", "n", "basket", exchangeable=exchangeable)
        result = fit(model, seed, draws=300, tune=50, chains=1)
        above = bz.estimands.exceedance(result, NULL).round(9).to_numpy()
        rows.append({"method": method, "above": above})
    return rows


def _error_rates(*design, replicates):
    found = replicate(partial(_trial, design), [design[0], 1], replicates)
    for method, trials in found.groupby("method"):
        none, one = (np.stack(trials["above"][trials["cell"] == n]) for n in (design[0], 1))
        declared = one > np.quantile(none.max(axis=1), 0.9, method="higher")
        rates = pd.DataFrame({"inactive": declared[:, 0], "power": declared[:, 1:].mean(axis=1)})
        figures = pd.concat([rates.mean(), rates.sem().add_suffix("_se")]).sort_index()
        yield ("{} baskets of {}".format(*design), method), figures


def _basket(data, family):
    return bz.models.BasketMEM(data, "y", source="source")


def validate():
    rows = dict(row for *design, n in DESIGNS for row in _error_rates(*design, replicates=n))
    table = pd.DataFrame(rows).T
    show("BasketMEM: one inactive basket", table)
    table = table.xs("BasketMEM", level=1)
    yield worst("BasketMEM: the inactive basket declared active", table, "inactive", at_most=0.15)
    yield worst("BasketMEM: power for the rest", table.head(1), "power", at_least=0.85)

    real = [name for name in sources.TABLES if sources.family_of(name) == "binomial"]
    table = sources.subsampled("BasketMEM: real tables", {"BasketMEM": _basket}, real, {6: 100})
    yield worst("BasketMEM: coverage", table, "coverage", at_least=0.9)
    yield worst("BasketMEM: error over no borrowing", table, "mse_ratio", at_most=1.2)
