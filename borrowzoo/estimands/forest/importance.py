"""Which covariates a component depends on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...kernels.forest.packing import split_columns
from ...summaries import INTERVAL
from .effects import component_name
from .fitted import FittedForest
from .rows import Rows

PAIRS, BATCHES = 256, 4


def variable_importance(
    fit: xr.DataTree, component: str | None = None, data: Any = None, *, draws: int | None = 250
) -> pd.DataFrame:
    """How much a component changes with each of its covariates.

    A covariate's importance is the SD that the component owes to it, interactions included: the
    root of half the mean squared change when a row takes that covariate from another row (Jansen
    1999). Each draw's is estimated from 256 pairs of rows, to within about 5%.

    Parameters
    ----------
    fit : xarray.DataTree
    component : str, optional
        As for `forest_component`. The default is the treatment effect, or `BART`'s one forest.
    data : DataFrame, optional
        The rows to draw the pairs from. The default is the fitted rows.
    draws : int, optional
        Evenly spaced draws of each chain; None is all.

    Returns
    -------
    pandas.DataFrame
        By covariate, most important first: the posterior mean `importance` in the outcome's units
        or log time, the `lower` and `upper` ends of its 95% interval, and `split_share`, its share
        of the trees' splits. That share misses whatever the smooth terms carry.
    """
    fitted = FittedForest.of(fit, "components", "variable_importance", draws)
    if fitted.state["in_sample_only"]:
        raise NotImplementedError("A pymc-bart fit keeps no trees to measure importance with.")
    name = component_name(fitted, component or ("effect" if fitted.study else "baseline"))
    rows, covariates = fitted.rows(data, [name]), fitted.components[name]["covariates"]
    rng, table = np.random.default_rng(0), np.zeros((len(covariates), 3))
    for row, index in zip(table, covariates):
        importance = np.sqrt(_owed_variance(fitted, name, rows, index, rng))
        row[:] = importance.mean(), *np.quantile(importance, INTERVAL)
    owner = np.array(fitted.covariates.grid.covariate, int)
    splits = np.bincount(
        owner[split_columns(fitted.latent[f"{name}_trees"])], minlength=rows.values.shape[1]
    )
    names = pd.Index([fitted.covariates.names[index] for index in covariates], name="covariate")
    result = pd.DataFrame(table, names, ["importance", "lower", "upper"])
    result["split_share"] = splits[covariates] / max(splits.sum(), 1)
    return result.sort_values("importance", ascending=False, kind="stable")


def _owed_variance(
    fitted: FittedForest, name: str, rows: Rows, index: int, rng: np.random.Generator
) -> np.ndarray:
    """By draw. Only pairs that differ are sampled, so that a rare level is not missed."""
    ordered = rows.values[np.argsort(rows.values[:, index], kind="stable")]
    counts = np.unique(ordered[:, index], return_counts=True)[1]
    unlike, after = np.repeat(len(rows) - counts, counts), np.repeat(counts.cumsum(), counts)
    total = fitted.shape[0] * fitted.shape[1]
    if not unlike.any():
        return np.zeros(total)
    variances, step = [], -(-total // BATCHES)
    for start in range(0, total, step):
        own = rng.choice(len(rows), PAIRS, p=unlike / unlike.sum())
        other = (after[own] + rng.integers(unlike[own])) % len(rows)
        values = ordered[np.tile(own, 2)]
        values[PAIRS:, index] = ordered[other, index]
        both = fitted.component(name, replace(rows, values=values), slice(start, start + step))
        variances.append(np.mean((both[:, :PAIRS] - both[:, PAIRS:]) ** 2, axis=1) / 2)
    return np.concatenate(variances) * unlike.mean() / len(rows)
