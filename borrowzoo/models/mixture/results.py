"""Lays out a source mixture's draws as the groups of a fit."""

from typing import Any

import numpy as np
import xarray as xr

from ...kernels.densities import log_densities
from ...kernels.mixture.state import Priors, State
from ...record import draws_dataset
from .specification import Specification

DIMS = {
    "theta": ("source",),
    "sigma": ("source",),
    "membership": ("source",),
    "outlier": ("source",),
    "offset": ("cluster",),
    "share": ("characteristic",),
    "included": ("characteristic",),
    "slope": ("term",),
    "beta": ("term",),
}


def posterior(
    trace: State, shift: float, priors: Priors, coords: dict[str, Any], rng: np.random.Generator
) -> xr.Dataset:
    """The kernels' trace, whose outcomes were lowered by `shift`, under the graph's names."""
    scalars = trace.scalars[..., 0]
    variables = {
        "theta": trace.theta + shift,
        "sigma": np.sqrt(trace.variance),
        "membership": trace.cluster,
        "outlier": trace.outlier.astype(np.int8),
        "offset": trace.offset,
        "centre": scalars["centre"] + shift,
        **{name: scalars[name].copy() for name in ("structure", "separation", "spread")},
    }
    if len(priors.variance_dfs):
        variables["variance_df"] = priors.variance_dfs[scalars["df_index"]]
    if trace.beta.size:
        unused = rng.normal(0, priors.beta_sd, trace.beta.shape)  # where the prior is all there is
        variables |= {
            "share": trace.share,
            "included": trace.included.astype(np.int8),
            "slope": np.where(trace.beta == 0, unused, trace.beta),
            "beta": trace.beta,
        }
    return draws_dataset(variables, DIMS, coords)


def log_prior(draws: xr.Dataset, specification: Specification) -> xr.Dataset:
    """The log-densities of the four priors that users can replace, which must be compiled."""
    logs = {}
    for name, prior in specification.priors.items():
        if name in draws:
            values = draws[name].values
            logs[name] = log_densities(prior.compiled(), values.ravel()).reshape(values.shape)
    return draws_dataset(logs, DIMS, {str(dim): draws[dim].values for dim in draws.dims})
