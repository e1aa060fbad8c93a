"""Lays out a basket trial's matrices as the groups of a fit.

Besides its draws, a fit holds each rate's posterior as a mixture of Betas, in the group `rates`.
"""

from typing import Any

import numpy as np
import xarray as xr

from ...factory import Settings
from ...kernels.basket.matrices import (
    Trial,
    climb,
    enumerate_matrices,
    matrices_numbered,
    pooled_shapes,
    symmetric,
)
from ...record import dataset, draws_dataset
from ...samplers.basket import require_room


def coords(labels: np.ndarray) -> dict[str, Any]:
    """The labels of the baskets, and of their pairs."""
    pairs = [f"{labels[j]} & {labels[h]}" for j, h in zip(*np.triu_indices(len(labels), 1))]
    return {"source": labels, "baskets": pairs}


def posterior(
    trial: Trial, labels: np.ndarray, matrices: np.ndarray, rng: np.random.Generator
) -> xr.Dataset:
    """Draws of the pairs, and of each rate given its row."""
    first, second = np.triu_indices(len(labels), 1)
    variables = {
        "theta": rng.beta(*pooled_shapes(trial, matrices)),
        "pair": matrices[..., first, second].astype(np.int8),
    }
    return draws_dataset(variables, {"theta": ("source",), "pair": ("baskets",)}, coords(labels))


def exact(trial: Trial, labels: np.ndarray, settings: Settings) -> dict[str, xr.Dataset]:
    """The groups that come from weighing every matrix."""
    count, shape = len(labels), (settings.chains, settings.draws)
    require_room(count, settings)
    probability, rows, row_probability = enumerate_matrices(trial)
    drawn = matrices_numbered(settings.rng.choice(len(probability), shape, p=probability), count)
    modal = matrices_numbered(np.array(probability.argmax()), count)
    return {
        "posterior": posterior(trial, labels, drawn, settings.rng),
        "borrowing": _borrowing(trial, labels, row_probability @ rows, modal),
        "rates": _rates(labels, row_probability, *pooled_shapes(trial, rows)),
    }


def sampled(trial: Trial, labels: np.ndarray, pairs: np.ndarray) -> dict[str, xr.Dataset]:
    """The groups that come from (chain, draw, pair) draws."""
    matrices = symmetric(pairs.reshape(-1, pairs.shape[-1]), len(labels))
    alpha, beta = pooled_shapes(trial, matrices)
    return {
        "borrowing": _borrowing(trial, labels, matrices.mean(axis=0), climb(trial, matrices)),
        "rates": _rates(labels, np.array(1 / len(matrices)), alpha.T, beta.T),
    }


def _borrowing(
    trial: Trial, labels: np.ndarray, pairwise: np.ndarray, modal: np.ndarray
) -> xr.Dataset:
    pairwise = np.minimum((pairwise + pairwise.T) / 2, 1)  # sums in another order round otherwise
    np.fill_diagonal(pairwise, 1)
    dims = ("primary", "source")
    arrays = {"prior": trial.exchangeable, "posterior": pairwise, "modal": modal.astype(np.int8)}
    variables = {name: (dims, values.copy()) for name, values in arrays.items()}
    return dataset(variables, dict.fromkeys(dims, labels))


def _rates(labels: np.ndarray, *components: np.ndarray) -> xr.Dataset:
    named = zip(["weight", "alpha", "beta"], np.broadcast_arrays(*components))
    variables = {name: (("source", "component"), values.copy()) for name, values in named}
    return dataset(variables, {"source": labels})
