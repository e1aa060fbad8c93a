"""A `Regression` laid out for the compiled sampler, and its state under the graph's names."""

import numba
import numpy as np

from ...kernels.forest import errors as error_kernels
from ...kernels.forest.backfit import stumps
from ...kernels.forest.gibbs import Chain, Forests, run_sweeps
from ...kernels.forest.smooth import SIZES, Smooth
from ...kernels.forest.variates import GRID_POINTS
from ...memory import require_memory
from ...priors import Prior
from ...priors.forest.errors import scale_table
from .regression import Regression

GRAM_ROWS = 4096


class ChainStarter:
    """Holds what all chains share. Real-world rows come first, so their forests can stop early."""

    def __init__(self, regression: Regression) -> None:
        self.regression, components = regression, regression.components
        self.names = [component.name for component in components]
        self.tree_variables = [f"{name}_trees" for name in self.names]
        self.order = np.argsort(-regression.source, kind="stable")
        self.first_tree = np.cumsum([0, *(component.prior.trees for component in components)])
        rows, terms = len(self.order), len(regression.terms.sd)
        size = rows * int(self.first_tree[-1]) + 8 * regression.sources * terms**2
        require_memory(size, "Each chain's working arrays", "Use fewer trees or covariates.")
        self.bytes_per_draw = 20 * int(self.first_tree[-1]) + 16 * terms
        self.bytes_per_draw += 32 * regression.errors.components * regression.errors.is_mixture

        # Sweeps over few rows are cheap, and their error scales mix slowly.
        self.default_thin = min(max(20_000 // rows, 1), 6)

        values, covariates = regression.values[self.order], regression.covariates
        ends = np.cumsum(np.bincount(regression.source)[::-1])[::-1]
        self.spans = np.column_stack([np.append(ends[1:], 0), ends])
        self.multipliers = np.array([component.multiplier[self.order] for component in components])
        self.bins = covariates.grid.bins(values)
        self.features = covariates.basis.features(values if terms else values[:0], np.float32)
        self.gram = np.array([self._gram(start, stop) for start, stop in self.spans])
        sigma, spread = regression.sigma, regression.outcome.spread
        self.scale_prior: np.ndarray
        self.scale_prior, self.initial_scale = (
            scale_table(sigma, spread)
            if isinstance(sigma, Prior)
            else (np.zeros(0), sigma / spread)
        )

    def start(self) -> "RunningChain":
        """A chain at the null model: stumps of value 0, and normal errors."""
        lower, upper = (bound[self.order] for bound in self.regression.outcome.standardised())
        labels, mean = np.zeros(len(lower), np.int64), np.zeros(len(lower))
        value = np.clip(0, lower, upper)
        outcomes = error_kernels.Outcomes(lower, upper, value, labels, mean, self.spans)
        chain = Chain(self._forests(), self._smooth(), self._errors(), outcomes)
        return RunningChain(chain, self.regression)

    def _gram(self, start: int, stop: int) -> np.ndarray:
        terms = self.regression.terms
        gram = np.zeros((len(terms.sd), len(terms.sd)))
        for first in range(start, stop if len(gram) else start, GRAM_ROWS):
            rows = slice(first, min(first + GRAM_ROWS, stop))
            design = self.features[terms.feature, rows] * self.multipliers[terms.component, rows]
            gram += design @ design.T
        return gram

    def _forests(self) -> Forests:
        components, rows = self.regression.components, len(self.order)
        tables = [component.trees for component in components]
        capacities = [part.prior.capacity(part.trees, rows) for part in components]
        learned = [component.scale_table for component in components]
        return Forests(
            trees=stumps(self.first_tree[-1], rows),
            first_tree=self.first_tree,
            first_node=np.cumsum([0, *capacities]),
            bins=self.bins,
            multipliers=self.multipliers,
            reach=np.array([len(np.trim_zeros(row, "b")) for row in self.multipliers]),
            split=np.array([table.split for table in tables]),
            cuts=np.array([table.cuts for table in tables]),
            cumulative=np.array([table.cumulative for table in tables]),
            usable=np.array([table.usable for table in tables]),
            move_rates=np.array([(table.grow, table.prune) for table in tables]),
            scale_prior=np.array([np.zeros(GRID_POINTS) if t is None else t for t in learned]),
            learns_scale=np.array([table is not None for table in learned]),
            scale=np.array([component.initial_scale for component in components]),
            total=np.zeros(self.multipliers.shape),
            drift=np.zeros(len(components)),
        )

    def _smooth(self) -> Smooth:
        terms = self.regression.terms
        return Smooth(
            features=self.features,
            gram=self.gram,
            **vars(terms),
            raw=np.zeros(len(terms.sd)),
            size=np.where(terms.group < 0, len(SIZES) - 1, 0),
            shares=terms.concentration / terms.concentration.sum(axis=1, keepdims=True),
        )

    def _errors(self) -> error_kernels.Errors:
        errors, sources = self.regression.errors, self.regression.sources
        components, mass = errors.components if errors.is_mixture else 1, float(errors.initial_mass)
        sticks = (mass / (1 + mass)) ** np.arange(components)
        sticks /= sticks.sum()
        return error_kernels.Errors(
            scale=np.full(errors.copies("scale", sources), self.initial_scale),
            atoms=np.zeros((errors.copies("atoms", sources), components)),
            weights=np.tile(sticks, (errors.copies("weights", sources), 1)),
            mass=np.full(errors.copies("weights", sources), mass),
            shared_weights=sticks,
            shared_mass=np.array([mass]),
            scale_prior=self.scale_prior,
            atom_scale=float(errors.atom_scale),
            hierarchical=errors.is_hierarchical,
            tied=self.regression.is_tied,
        )


class RunningChain:
    """One chain's state."""

    def __init__(self, state: Chain, regression: Regression) -> None:
        self.state, self.spread = state, regression.outcome.spread
        self.names = [component.name for component in regression.components]
        self.optional = np.flatnonzero(state.smooth.group >= 0)
        # Finding the types of so many arrays at every call would cost a fifth of a small sweep.
        arguments = state, 1, np.zeros(0, np.int32), np.random.default_rng(0)
        self.run_sweeps = run_sweeps.compile(tuple(map(numba.typeof, arguments)))

    def advance(self, sweeps: int, rng: np.random.Generator) -> tuple[dict, dict]:
        """Run `sweeps`. Returns copies of the graph's variables, and the sampler's statistics."""
        forests, smooth, errors, _ = self.state
        nodes = np.zeros(forests.first_node[-1], np.int32)
        acceptance, used = self.run_sweeps(self.state, sweeps, nodes, rng)
        values = {
            "term_raw": smooth.raw.copy(),
            "term_size": smooth.size[self.optional],
            "term_shares": smooth.shares.copy(),
            "error_scale": errors.scale * self.spread,
            "error_atoms": errors.atoms.copy(),
            "error_weights": errors.weights.copy(),
            "error_mass": errors.mass.copy(),
            "shared_weights": errors.shared_weights.copy(),
            "shared_mass": np.array(errors.shared_mass[0]),
        }
        for f, name in enumerate(self.names):
            values[f"{name}_trees"] = nodes[forests.first_node[f] : forests.first_node[f + 1]]
            values[f"{name}_scale"] = np.array(forests.scale[f])
        return values, {"acceptance": acceptance, "nodes": used}
