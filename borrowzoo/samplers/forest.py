"""The sampler of the forest models."""

from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from ..factory import Sampler, Settings
from ..memory import require_memory
from ..record import draws_dataset
from .general import run_steps

__all__ = ["Gibbs"]


class Gibbs(Sampler):
    """Updates every variable of a `FusionForest` or `BART` in compiled sweeps, under `pm.sample`.

    A draw, in warm-up too, is `thin` sweeps: by default 6, falling to 1 above 10,000 rows. For a
    forest in a model of your own, see `ForestStep`.
    """

    def run(self, factory: Any, settings: Settings) -> xr.DataTree:
        from pymc.model.transform.conditioning import remove_value_transforms

        from .sweep_step import SweepStep

        if not hasattr(factory, "chain_starter"):
            raise TypeError(
                f"Gibbs samples FusionForest and BART, not a {type(factory).__name__}. A PyMC "
                "model that holds a forest needs no sampler=."
            )
        starter = factory.chain_starter()
        size = 2 * settings.chains * settings.draws * starter.bytes_per_draw
        require_memory(size, "The draws of the trees", "Lower draws, and raise thin instead.")
        starter.start()  # compiles once, and not in every worker
        model = remove_value_transforms(factory.build())
        sweeps = settings.thin or starter.default_thin
        step = SweepStep(model.value_vars, starter, sweeps, model=model)
        recorder = _Recorder(starter.tree_variables)
        # PyMC's trace would hold the trees' padding, and their warm-up too.
        traced = min(model.free_RVs, key=lambda variable: variable.name in starter.tree_variables)
        options = {"step": step, "callback": recorder, "var_names": [traced.name]}
        run_steps(model, settings, settings.draws, **options)
        draws = {name: recorder.stacked(name, settings) for name in list(recorder.values)}
        acceptance = {"acceptance": draws.pop("acceptance")}
        dims = {
            name: tuple(f"{name}_dim_{axis}" for axis in range(values.ndim - 2))
            for name, values in draws.items()
        }
        stats = draws_dataset(acceptance, {"acceptance": ("forest",)}, {"forest": starter.names})
        return xr.DataTree.from_dict(
            {"posterior": draws_dataset(draws, dims), "sample_stats": stats}
        )


class _Recorder:
    """Keeps each draw after warm-up, its trees without their padding."""

    def __init__(self, tree_variables: list[str]) -> None:
        self.tree_variables = tree_variables
        self.values: dict[str, list[tuple[int, np.ndarray]]] = defaultdict(list)

    def __call__(self, trace: Any, draw: Any) -> None:
        if draw.tuning:
            return
        stats = draw.stats[0]
        kept = draw.point | {"acceptance": stats["acceptance"]}
        for name, used in zip(self.tree_variables, stats["nodes"]):
            kept[name] = kept[name][:used].copy()
        for name, value in kept.items():
            self.values[name].append((draw.chain, value))

    def stacked(self, name: str, settings: Settings) -> np.ndarray:
        values = [value for _, value in sorted(self.values.pop(name), key=lambda pair: pair[0])]
        if name in self.tree_variables:
            whole = np.zeros((len(values), max(map(len, values))), np.int32)
            for row, nodes in zip(whole, values):
                row[: len(nodes)] = nodes
        else:
            whole = np.array(values)
        return whole.reshape(settings.chains, settings.draws, *whole.shape[1:])
