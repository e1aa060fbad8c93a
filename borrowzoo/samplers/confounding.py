"""NUTS on a compiled likelihood, in coordinates that make the posterior nearly round."""

from typing import Any

import numpy as np
import xarray as xr

from ..arguments import number_between
from ..factory import Sampler, Settings
from ..kernels.confounding.logistic import add_log_prior
from .nuts import run_nuts

__all__ = ["FusedNUTS"]


class FusedNUTS(Sampler):
    """The confounding models' sampler: NUTS on a fused gradient, whitened at the posterior mode.

    Parameters
    ----------
    target_accept : float
        Higher values take smaller steps, which removes divergences at some cost in time.
    """

    def __init__(self, target_accept: float = 0.8) -> None:
        self.target_accept = number_between("target_accept", target_accept, 0.1, 0.9999)

    def run(self, factory: Any, settings: Settings) -> xr.DataTree:
        if not hasattr(factory, "compiled_posterior"):
            raise TypeError(f"FusedNUTS cannot sample a {type(factory).__name__}.")
        log_likelihood, priors, (mode, root) = factory.compiled_posterior()

        def log_density(white: np.ndarray) -> tuple[float, np.ndarray]:
            position = mode + root @ white
            value, gradient = log_likelihood(position)
            return value + add_log_prior(position, priors, gradient), gradient @ root

        white, stats = run_nuts(
            lambda: log_density, 0 * mode, settings, jitter=2.0, target_accept=self.target_accept
        )
        posterior = factory.parameters.labelled(mode + white @ root.T)
        return xr.DataTree.from_dict({"posterior": posterior, "sample_stats": stats})
