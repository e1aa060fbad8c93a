"""The PyMC step behind `Gibbs`."""

from typing import Any

import numpy as np
from pymc.step_methods.compound import BlockedStep


class SweepStep(BlockedStep):
    """Owns all of a model's variables. `starter.start()` gives a new chain, which holds them."""

    name = "sweep"

    def __init__(self, vars: list[Any], starter: Any, sweeps: int, **_: Any) -> None:
        self.vars, self.starter, self.sweeps = vars, starter, sweeps
        forests = (len(starter.names),)
        self.stats_dtypes = [
            {"acceptance": np.dtype((float, forests)), "nodes": np.dtype((int, forests))}
        ]
        self.stats_dtypes_shapes = {
            name: (dtype, list(forests)) for name, dtype in self.stats_dtypes[0].items()
        }

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.chain = self.starter.start()

    def step(self, point: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[Any]]:
        values, stats = self.chain.advance(self.sweeps, self.rng)
        return {name: values[name] for name in point}, [stats]
