"""Functions that every fit answers, through its reader."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .arguments import Seed, one_of, require_memory, whole_number
from .reader import Reader
from .record import DRAW_DIMS, array, dataset, read_record
from .summaries import Summary
from .tables import as_frame


def summary(fit: xr.DataTree) -> pd.DataFrame:
    """Summarise a fit's headline quantities.

    Returns
    -------
    pandas.DataFrame
        One row a quantity: posterior `mean` and `sd`, the `lower` and `upper` ends of the
        equal-tailed 95% interval, bulk `ess` and `r_hat`. The model's settings and caveats are
        printed beneath, and kept in `attrs["notes"]`.
    """
    reader = Reader.of(fit)
    table = Summary(reader.table)
    table.attrs["notes"] = reader.notes()
    return table


def predict(
    fit: xr.DataTree,
    new_data: Any = None,
    kind: str = "mean",
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataArray:
    """Draw predictions for the rows of a table.

    Parameters
    ----------
    fit : xarray.DataTree
    new_data : DataFrame, optional
        Holds the model's predictors. The default is the rows that were fitted.
    kind : {"mean", "outcome"}
        The expected outcome, or a new outcome with its noise.
    draws : int, optional
        Use this many evenly spaced draws of each chain. The default is all.
    random_seed : int or numpy.random.Generator, optional

    Returns
    -------
    xarray.DataArray
        Dims (chain, draw, row); `row` is the position in the table.
    """
    one_of("kind", kind, ["mean", "outcome"])
    fit = thinned(fit, draws)
    if new_data is not None:
        new_data = as_frame(new_data, "new_data")
        _require_rows(fit, len(new_data), "The predictions", "Pass draws=, or fewer rows.")
    elif "observed_data" in fit.children:
        _require_rows(fit, _row_count(fit), "The predictions", "Pass draws=.")
    # A stream of its own: with the seed that made the fit, the noise would be tied to the draws.
    rng = np.random.default_rng([1, int(np.random.default_rng(random_seed).integers(2**63))])
    values = Reader.of(fit).predict(new_data, kind, rng)
    rows = array(fit, "observed_data", "row") if new_data is None else np.arange(len(new_data))
    return _by_row(fit, kind, values, rows)[kind]


def posterior_predictive(fit: xr.DataTree, random_seed: Seed = None) -> xr.DataTree:
    """A copy of `fit` with a `posterior_predictive` group, for ArviZ's predictive checks."""
    outcome = predict(fit, kind="outcome", random_seed=random_seed)
    return fit.assign(posterior_predictive=xr.DataTree(outcome.to_dataset()))


def log_likelihood(fit: xr.DataTree) -> xr.DataTree:
    """`fit` with its `log_likelihood` group, which `bz.sample` leaves out past 200 MB."""
    reader = Reader.of(fit)
    if reason := reader.why_not_comparable():
        raise ValueError(reason)
    if "log_likelihood" in fit.children:
        return fit
    group = compute_log_likelihood(reader, limit=np.inf)
    if group is None:
        raise ValueError(f"A {reader.record['model']} fit has no log-likelihood.")
    return fit.assign(log_likelihood=xr.DataTree(group))


def compute_log_likelihood(reader: Reader, limit: float) -> xr.Dataset | None:
    """The `log_likelihood` group, if the reader offers one of at most `limit` bytes."""
    fit = reader.fit
    if "observed_data" not in fit.children or _size(fit, _row_count(fit)) > limit:
        return None
    remedy = "Keep fewer draws, as in fit.isel(draw=slice(None, None, 4))."
    _require_rows(fit, _row_count(fit), "The log-likelihood", remedy)
    values = reader.log_likelihood()
    if values is None:
        return None
    return _by_row(fit, "outcome", values, array(fit, "observed_data", "row"))


def thinned(fit: xr.DataTree, draws: int | None) -> xr.DataTree:
    """`fit` with at most `draws` evenly spaced draws of each chain."""
    read_record(fit)
    stored = fit["posterior"].sizes["draw"]
    if draws is None or whole_number("draws", draws) >= stored:
        return fit
    return fit.isel(draw=np.arange(draws) * stored // draws, missing_dims="ignore")


def _by_row(fit: xr.DataTree, name: str, values: np.ndarray, rows: np.ndarray) -> xr.Dataset:
    coords = {dim: array(fit, "posterior", dim) for dim in DRAW_DIMS} | {"row": rows}
    return dataset({name: (tuple(coords), values)}, coords)


def _row_count(fit: xr.DataTree) -> int:
    return fit["observed_data"].sizes.get("row", 0)


def _size(fit: xr.DataTree, rows: int) -> int:
    sizes = fit["posterior"].sizes
    return 8 * sizes["chain"] * sizes["draw"] * rows


def _require_rows(fit: xr.DataTree, rows: int, what: str, remedy: str) -> None:
    require_memory(_size(fit, rows), f"{what} for {rows:,} rows", remedy)
