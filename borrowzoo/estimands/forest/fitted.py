"""Evaluates a forest fit on any rows, a few draws at a time, so that memory stays bounded."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...arguments import Seed, one_of
from ...kernels.forest.packing import sum_trees
from ...memory import require_memory
from ...record import draws_array, read_state
from ...results import thinned
from ...tables import find_level
from ...tables.labels import key
from .coding import coded, multiplier
from .covariates import Covariates
from .mixture import Mixture
from .rows import Rows, fitted_rows, new_rows

CHUNK = 2**19  # values in hand at a time
WEIGHTS = ("equal", "uniform", "bayesian_bootstrap")


class FittedForest:
    """The draws of a `FusionForest` or `BART`, with the chains laid end to end."""

    def __init__(self, fit: xr.DataTree, state: dict[str, Any]) -> None:
        self.fit, self.state = fit, state
        self.components: dict[str, Any] = state["components"]
        self.study: Any = state.get("study")
        self.sources = len(self.study["sources"]) if self.study else 1
        self.covariates = Covariates.from_state(state["covariates"])
        latent = fit["latent"]
        self.shape = latent.sizes["chain"], latent.sizes["draw"]
        self.latent = {
            name: draws.values.reshape(-1, *draws.shape[2:])
            for name, draws in latent.data_vars.items()
        }

    @classmethod
    def of(cls, fit: xr.DataTree, needs: str, caller: str, draws: int | None) -> "FittedForest":
        """For a `caller` that `needs` any forest model's "components", or a fusion's "study"."""
        return cls(thinned(fit, draws), read_state(fit, needs, caller))

    def rows(self, data: Any, components: list[str], observed: bool | None = None) -> Rows:
        """The fitted rows, or those of `data` with what these components need.

        `observed` is True if arm and source are needed too, and False if they are used when given.
        """
        if data is None:
            return fitted_rows(self.fit, self.covariates)
        if self.state["in_sample_only"]:
            raise NotImplementedError(
                "pymc-bart cannot evaluate its forests on new rows correctly. Leave out the table "
                "to use the fitted rows, or fit with bz.priors.Forest."
            )
        study = None if observed is None else self.study
        wanted = {index for name in components for index in self.components[name]["covariates"]}
        if study:  # the propensity model uses every covariate
            wanted = set(range(len(self.covariates.names)))
        return new_rows(data, self.covariates, sorted(wanted), study, bool(observed))

    def component(self, name: str, rows: Rows, draws: slice) -> np.ndarray:
        """(draw, row) values in the outcome's units, given errors of mean 0."""
        settings, latent = self.components[name], self.latent
        if self.state["in_sample_only"]:
            values = latent[f"{name}_forest"][draws].copy()
        else:
            nodes = np.require(latent[f"{name}_trees"][draws], requirements=["C", "W"])
            leaf_sd = latent[f"{name}_scale"][draws, None] / (2 * np.sqrt(settings["trees"]))
            values = leaf_sd * sum_trees(nodes, settings["trees"], rows.bins)[:, : len(rows)]
        if settings["features"]:
            coefficients = np.zeros((len(values), len(rows.features)))
            coefficients[:, settings["features"]] = latent[f"{name}_terms"][draws]
            values += coefficients @ rows.features
        values *= self.state["spread"]
        if name in self._offsets:
            values += self._offsets[name][draws, None]
        return values

    def mean(self, rows: Rows, draws: slice) -> np.ndarray:
        """(draw, row) mean outcome, or mean log time, in each row's own arm and source."""
        values = self.component("baseline", rows, draws)
        if self.study:
            propensity: Any = None
            if self.study["coding"] == "adaptive":
                by_source = [rows.propensity(self.study, index) for index in range(self.sources)]
                propensity = np.choose(rows.source, by_source)
            b = coded(self.study["coding"], rows.treated, propensity)
            for name in list(self.components)[1:]:
                values += multiplier(name, b, rows.source) * self.component(name, rows, draws)
        return values

    def errors(self, source: int) -> Mixture:
        """A source's errors, in the outcome's units and with mean 0."""
        return self._uncentred(source).centred()

    def target(self, target: Any) -> int:
        """The position of the source that `target` names; the default is the real-world one."""
        sources, has_trial = self.study["sources"], self.study["has_trial"]
        roles = ["rct", "rwd"][not has_trial :][: len(sources)]
        if target is None:
            return len(sources) - 1
        if key(target) in roles and key(target) not in map(key, sources):
            return roles.index(key(target))
        return find_level(sources, target, "target", self.study["columns"]["source"] or "source")

    def collect(self, function: Callable[[slice], np.ndarray], width: int) -> np.ndarray:
        """(chain, draw, ...) results of a `function` that handles `width` values a draw."""
        total, step = self.shape[0] * self.shape[1], max(CHUNK // width, 4)
        first = function(slice(0, step))
        remedy = "Pass average=True, draws= or fewer rows."
        require_memory(total * first[0].nbytes, "The result", remedy)
        result = np.empty((total, *first.shape[1:]), first.dtype)
        result[:step] = first
        for start in range(step, total, step):
            result[start : start + step] = function(slice(start, start + step))
        return self.by_chain(result)

    def by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(*self.shape, *values.shape[1:])

    def labelled(self, name: str, values: np.ndarray, **coords: Any) -> xr.DataArray:
        latent = self.fit["latent"]
        stored = {dim: latent[dim].values for dim in ("chain", "draw")}
        return draws_array(name, values, **coords).assign_coords(stored)

    @cached_property
    def _offsets(self) -> dict[str, np.ndarray]:
        """The sampler leaves a mean in each source's errors; it belongs to m and d."""
        first, last = (self._uncentred(source).mean for source in (0, self.sources - 1))
        return {"baseline": self.state["centre"] + first, "deviation": last - first}

    def _uncentred(self, source: int) -> Mixture:
        def own(name: str) -> np.ndarray:
            return self.latent[name][:, min(source, self.latent[name].shape[1] - 1)]

        scale = own("error_scale")
        if "error_atoms" not in self.latent:
            return Mixture(np.ones((len(scale), 1)), np.zeros((len(scale), 1)), scale)
        return Mixture(own("error_weights"), own("error_atoms") * self.state["spread"], scale)


def row_weights(weights: str, random_seed: Seed) -> Callable[[int, int], np.ndarray]:
    """A function that gives (draw, row) weights, which add up to 1 in each draw."""
    one_of("weights", weights, WEIGHTS)
    rng = np.random.default_rng(random_seed)

    def weigh(draws: int, rows: int) -> np.ndarray:
        if weights != "bayesian_bootstrap":
            return np.broadcast_to(1 / rows, (draws, rows))
        return rng.dirichlet(np.ones(rows), draws)

    return weigh
