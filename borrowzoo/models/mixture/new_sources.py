"""Draws the mean and the SD of sources that a fit has not seen."""

from typing import Any

import numpy as np
import xarray as xr

from ...kernels.mixture.state import CONTINUOUS
from ...record import array
from .characteristics import Coded
from .specification import TAIL_DF


def draw_theta(
    fit: xr.DataTree, state: dict[str, Any], new: Coded, rng: np.random.Generator
) -> np.ndarray:
    """(chain, draw, new source): a cluster given the characteristics, then a mean within it."""
    draws = {name: variable.values for name, variable in fit["posterior"].data_vars.items()}
    cluster = _draw_clusters(draws, fit["constant_data"], state["concentration"], new, rng)
    theta = draws["centre"][..., None] + np.take_along_axis(draws["offset"], cluster, axis=-1)
    if "beta" in draws:
        theta += draws["beta"] @ new.design.T
    tau = np.where(draws["structure"] & CONTINUOUS, draws["spread"], state["tight_spread"])
    return theta + tau[..., None] * rng.standard_t(TAIL_DF, theta.shape)


def draw_sigma(
    fit: xr.DataTree, state: dict[str, Any], count: int, rng: np.random.Generator
) -> np.ndarray:
    """(chain, draw, new source) draws of the SD within a source."""
    posterior = fit["posterior"]
    shape = (*posterior["centre"].shape, count)
    if "variance_df" not in posterior:
        return np.full(shape, state["typical_sd"])
    df = array(fit, "posterior", "variance_df")[..., None]
    return state["typical_sd"] * np.sqrt((df - 2) / rng.chisquare(df, shape))


def _draw_clusters(
    draws: dict[Any, np.ndarray],
    known: Any,
    concentration: float,
    new: Coded,
    rng: np.random.Generator,
) -> np.ndarray:
    numerics, membership = new.numeric.shape[1], draws["membership"]
    levels = np.eye(len(new.frequency))[known["level"].values].sum(axis=1)
    columns = np.column_stack([np.ones(len(levels)), known["numeric"].values, levels])
    clusters = range(draws["offset"].shape[-1])
    totals = np.stack([(membership == cluster) @ columns for cluster in clusters], axis=2)
    size, sums, counts = np.split(totals, [1, 1 + numerics], axis=-1)  # (chain, draw, cluster, ...)
    r = draws.get("share", np.empty((1, 1, 0)))[:, :, None]
    weight = 1 - r + size * r
    gain = (r / weight)[..., :numerics]
    typical, variance = gain * sums, (1 - r[..., :numerics]) * (1 + gain)
    base = np.log(size[..., 0] + concentration) - np.log(variance).sum(axis=-1) / 2
    base -= np.log(weight[..., numerics:]).sum(axis=-1)
    r = r[..., numerics:]
    drawn = np.empty((*membership.shape[:2], len(new.design)), int)
    for source, (numeric, level) in enumerate(zip(new.numeric, new.levels)):
        logs = base - ((numeric - typical) ** 2 / variance).sum(axis=-1) / 2
        logs += np.log(1 - r + r * counts[..., level] / new.frequency[level]).sum(axis=-1)
        drawn[..., source] = (logs + rng.gumbel(size=logs.shape)).argmax(axis=-1)
    return drawn
