"""Simulation-based calibration: each module here lists one method's `CASES`."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    """A generative model under fixed, proper priors.

    `simulate(rng)` draws parameters from those priors and data from the parameters, sharing no code
    with the sampler. It returns `(data, truth)`; the keys of `truth` are names of posterior
    elements, such as "beta[x]", or of what `derived(fit)` returns: (chain, draw) arrays by name.
    """

    name: str
    simulate: Callable
    make_model: Callable
    derived: Callable | None = None
    replicates: int = 300
    sampling: dict = field(default_factory=lambda: {"draws": 500, "tune": 300, "chains": 1})
