"""Who borrows from whom in a source mixture.

A source's estimate is partly its own sample mean, and partly what its cluster says. The weight on
the cluster is v / (v + t), for the sample mean's variance v and the deviation's variance t. Source
i borrows from source j by that weight where they share a cluster, and by zero where they do not.
A structure without clusters has all sources in one.
"""

import numpy as np
import xarray as xr

from ...kernels.densities import log_densities
from ...kernels.mixture.chain import prior_mode
from ...kernels.mixture.state import CLUSTERED, CONTINUOUS
from ...record import dataset
from .specification import TAIL_DF, Specification, deviation_scale


def borrowing(
    draws: xr.Dataset, specification: Specification, count: np.ndarray, design: np.ndarray
) -> xr.Dataset:
    """The `prior` and `posterior` mean of the borrowing, and the chance of the `same_cluster`."""
    labels = np.array(draws["source"].values.tolist())
    # Each draw costs the square of the sources, so that hundreds of them use fewer draws.
    step = 1 + draws["theta"].size // 1_000_000
    flat = {
        str(name): variable.values.reshape(-1, *variable.shape[2:])[::step]
        for name, variable in draws.data_vars.items()
    }
    weight = _cluster_weight(flat, specification, count, design).astype(np.float32)
    membership = np.where(flat["structure"][:, None] & CLUSTERED, flat["membership"], 0)
    posterior, together = np.zeros((2, len(labels), len(labels)))
    for cluster in np.unique(membership):
        inside = (membership == cluster).astype(np.float32)
        inside, weights = inside[used := inside.any(axis=1)], weight[used]
        together += inside.T @ inside
        posterior += (inside * weights).T @ inside
    posterior /= len(weight)
    together /= len(weight)
    matrices = {
        "prior": np.repeat(_prior(specification, count)[:, None], len(labels), axis=1),
        "posterior": posterior,
        "same_cluster": together,
    }
    for matrix in matrices.values():
        np.fill_diagonal(matrix, 1)
    dims = ("primary", "source")
    variables = {name: (dims, matrix) for name, matrix in matrices.items()}
    return dataset(variables, dict.fromkeys(dims, labels))


def _cluster_weight(
    draws: dict[str, np.ndarray],
    specification: Specification,
    count: np.ndarray,
    design: np.ndarray,
) -> np.ndarray:
    """(draw, source). Under the t, a source far from its cluster has a wider deviation."""
    deviation = draws["theta"] - draws["centre"][:, None]
    deviation -= np.take_along_axis(draws["offset"], draws["membership"], axis=1)
    if design.size:
        deviation -= draws["beta"] @ design.T
    tau = deviation_scale(draws, specification.tight_spread)
    squared = tau[:, None] ** 2 + draws["outlier"] * specification.outlier_spread**2
    between = (TAIL_DF * squared + deviation**2) / (TAIL_DF + 1)
    noise = draws["sigma"] ** 2 / count
    return noise / (noise + between)


def _prior(specification: Specification, count: np.ndarray) -> np.ndarray:
    """Each source's borrowing from any other before the data, at the typical SD."""
    sizes, size = np.unique(count, return_inverse=True)
    noise = specification.typical_sd**2 / sizes[:, None]
    spreads, chances = _prior_spreads(specification)
    totals = noise + np.r_[specification.tight_spread, spreads] ** 2
    rare, further = specification.outlier_probability, specification.outlier_spread**2
    weights = noise * ((1 - rare) / totals + rare / (totals + further))
    tight, loose = weights[:, 0], weights[:, 1:] @ chances
    concentration, numbers = specification.concentration, np.arange(8)
    together = (concentration + 1) / (specification.clusters * concentration + 1)
    shares = np.exp(specification.log_structure) * np.where(numbers & CLUSTERED, together, 1)
    return (shares @ np.where(numbers[:, None] & CONTINUOUS, loose, tight))[size]


def _prior_spreads(specification: Specification) -> tuple[np.ndarray, np.ndarray]:
    """Values of the spread, and their prior probabilities."""
    prior = specification.priors["spread"]
    if (row := prior.compiled()) is None:
        import pymc as pm

        with pm.Model():
            spreads = pm.draw(prior.create("spread"), 2000, random_seed=0)
        return spreads, np.full(len(spreads), 1 / len(spreads))
    spreads = prior_mode(row, specification.tight_spread) * np.exp(np.linspace(-12, 12, 2401))
    logs = log_densities(row, spreads) + np.log(spreads)
    chances = np.exp(logs - logs.max())
    return spreads, chances / chances.sum()
