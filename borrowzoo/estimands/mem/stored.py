"""A MEM's integrand as arrays in a fit, and back."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ...kernels.mem.families import FAMILIES, Family
from ...kernels.mem.patterns import Enumerated, Factored, PatternPrior
from ...kernels.mem.posterior import Evidence, Posterior
from ...kernels.mem.search import PatternPosterior
from ...record import array, dataset, read_state


def integrand_group(posterior: Posterior, unit: np.ndarray) -> xr.Dataset:
    """What `Integrand.of` needs beside the fit's data."""
    matters = posterior.integral.mass > 1e-20
    arrays = {
        "unit": ("source", unit.copy()),
        "log_marginal": ("member", posterior.evidence.log_marginals.copy()),
        "point": ("node", posterior.integral.nodes[matters]),
        "log_weight": ("node", posterior.log_node_weights()[matters]),
    }
    prior = posterior.patterns
    if isinstance(prior, Enumerated):
        return dataset(arrays | {"table": ("pattern", prior.table.copy())}, {})
    factors = {
        "probability": ("supplement", prior.probability.copy()),
        "distance": (("feature", "supplement"), prior.distance.copy()),
        "strength": ((), prior.strength),
    }
    return dataset(arrays | factors, {})


def labels_digest(labels: np.ndarray) -> int:
    """Tells whether a fit still has the sources it was made with, in their order."""
    return zlib.crc32(repr(labels.tolist()).encode())


def stored_family(fit: xr.DataTree, caller: str) -> Family:
    """The statistics of all the fit's sources."""
    state = read_state(fit, "mem", caller)
    if labels_digest(array(fit, "borrowing", "source")) != state["labels"]:
        raise ValueError(f"{caller} needs the fit with all its sources, in their first order.")
    constants = fit["constant_data"].data_vars
    arrays = {str(name): v.values for name, v in constants.items() if v.dims == ("source",)}
    return FAMILIES[state["mem"]["family"]](**arrays, **state["family"])


@dataclass(frozen=True)
class Integrand:
    """One primary's problem. `unit` is each source's place in `evidence`, or -1 if left out."""

    everyone: Family
    unit: np.ndarray
    evidence: Evidence
    patterns: PatternPrior
    group: dict[Any, np.ndarray]

    @classmethod
    def of(cls, fit: xr.DataTree, caller: str) -> "Integrand":
        family = stored_family(fit, caller)
        if "integrand" not in fit.children:
            raise ValueError(f"{caller} needs a fit of one primary: pass primary= to MEM.")
        group = {
            name: variable.values for name, variable in fit.children["integrand"].variables.items()
        }
        unit = group["unit"]
        kept = np.flatnonzero(unit >= 0)
        # Tempering multiplies each likelihood ratio, just as a smaller marginal would.
        marginals = group["log_marginal"] - float(array(fit, "borrowing", "tempering"))
        evidence = Evidence(family.take(kept).merge(unit[kept]), marginals)
        if "table" in group:
            return cls(family, unit, evidence, Enumerated(group["table"]), group)
        strength = float(group["strength"])
        patterns = Factored(group["probability"], group["distance"], strength)
        return cls(family, unit, evidence, patterns, group)

    def pattern_posterior(self) -> PatternPosterior:
        points = self.group["point"]
        ratios = np.concatenate([block for _, block in self.evidence.ratios(points, points)])
        return PatternPosterior(self.patterns, ratios, self.group["log_weight"])

    def draw_thetas(self, theta: np.ndarray, sources: np.ndarray) -> np.ndarray:
        """(draw, source): the primary's `theta` where a source is included, or else its own."""
        family, unit = self.evidence.family, self.unit[sources]
        units, left_out = np.arange(len(family.size)), np.flatnonzero(self.unit < 0)
        place = np.where(unit >= 0, unit, len(units) + np.searchsorted(left_out, sources))
        points, thetas = family.point(theta), np.empty((len(theta), len(sources)))
        for block, ratios in self.evidence.ratios(points, points):
            # Seeded by theta's own bits, so that these belong to the draw as if they were stored.
            streams = [np.random.default_rng(bits) for bits in theta[block].view(np.uint64)]
            own = np.array([family.draw_alone(units, rng) for rng in streams])
            if len(left_out):
                own = np.hstack([own, [self.everyone.draw_alone(left_out, rng) for rng in streams]])
            patterns = self.patterns.draw(
                ratios, np.array([rng.random(len(units) + 2) for rng in streams])
            )
            included = np.pad(patterns, [(0, 0), (1, 1)], constant_values=(True, False))[:, unit]
            thetas[block] = np.where(included, theta[block, None], own[:, place])
        return thetas
