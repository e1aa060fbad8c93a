"""The step that samples forests inside any PyMC model."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence
from pymc.util import get_value_vars_from_user_vars
from pytensor.graph import ancestors, graph_replace

from ..kernels.forest.backfit import Trees, backfit, stumps
from ..kernels.forest.packing import pack, sum_trees, unpack
from ..priors.forest.variable import SumTrees, TreesRV, tree_prior_of


@dataclass
class _Forest:
    """One forest's working state in a chain."""

    trees: Trees
    bins: np.ndarray
    total: np.ndarray
    drift: float = 0.0


class ForestStep(BlockedStep):
    """Bayesian backfitting for the forests of `bz.models.forest_variable`.

    `pm.sample` assigns it by itself. Given the other variables, the model's log-density must be
    quadratic in each row of each forest: so it is for a normal likelihood whose mean is any sum of
    multiplier * forest terms plus anything else, with any scales. The step reads the multipliers
    and precisions from the graph, and raises a ValueError if the log-density is of another kind.

    Parameters
    ----------
    vars : list, optional
        The `{name}_trees` variables to update. The default is all of the model's.
    model : pymc.Model, optional
    """

    name = "forest"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {"tree_acceptance": (float, [])}

    def __init__(self, vars: Any = None, *, model: pm.Model | None = None, **_: Any) -> None:
        model = pm.modelcontext(model)
        chosen = [rv for rv in model.free_RVs if self.competence(rv)] if vars is None else vars
        self.vars = get_value_vars_from_user_vars(chosen, model)
        variables = [model.values_to_rvs[value] for value in self.vars]
        if not variables or not all(map(self.competence, variables)):
            raise ValueError("ForestStep samples the trees of bz.models.forest_variable only.")
        self.priors = [tree_prior_of(variable) for variable in variables]
        log_density = model.logp()
        sums = [_sums_of(value, log_density) for value in self.vars]
        totals = [pt.dvector(f"{value.name} total") for value in self.vars]
        replacements = {copy: total for copies, total in zip(sums, totals) for copy in copies}
        log_density = graph_replace(log_density, replacements)
        self.input_names = [value.name for value in model.value_vars]
        options = {"point_fn": False, "on_unused_input": "ignore"}
        inputs = [*model.value_vars, *totals]
        self.derivatives = [
            model.compile_fn(self._outputs(log_density, total), inputs=inputs, **options)
            for total in totals
        ]
        self.layouts = [
            model.compile_fn(copies[0].owner.inputs[1:], inputs=[], mode="FAST_COMPILE", **options)
            for copies in sums
        ]
        self.forests: list[_Forest] = []
        self._probe(model.initial_point())

    @staticmethod
    def competence(var: Any, has_grad: bool = False) -> Competence:
        is_forest = var.owner is not None and isinstance(var.owner.op, TreesRV)
        return Competence.IDEAL if is_forest else Competence.INCOMPATIBLE

    def setup_chain(self, rng: np.random.Generator, tune: int, draws: int) -> None:
        super().setup_chain(rng, tune, draws)
        self.forests = []

    def step(self, point: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[Any]]:
        self.forests = self.forests or self._load(point)
        point, rates = dict(point), []
        for index, (value, forest) in enumerate(zip(self.vars, self.forests)):
            score, curvature = self._evaluate(index, point)
            before = forest.total.copy()
            rows = forest.bins, score, curvature, forest.total
            rate, forest.drift = backfit(
                forest.trees, self.priors[index], *rows, forest.drift, self.rng
            )
            self._require_quadratic(index, point, score, curvature, forest.total - before)
            point[value.name] = np.zeros_like(point[value.name])
            pack(forest.trees, point[value.name])
            rates.append(rate)
        return point, [{"tree_acceptance": np.mean(rates)}]

    @staticmethod
    def _outputs(log_density: Any, total: Any) -> list[Any]:
        """What `_evaluate` gives: each row's score and curvature."""
        score = pt.grad(log_density, total)
        return [score, -pt.grad(score.sum(), total, disconnected_inputs="ignore")]

    def _load(self, point: dict[str, np.ndarray]) -> list[_Forest]:
        forests = []
        for value, layout in zip(self.vars, self.layouts):
            count, bins, rows = layout()
            nodes, trees = np.array(point[value.name]), stumps(int(count), int(rows))
            unpack(nodes, bins, trees)
            total = sum_trees(nodes[None], int(count), bins)[0, :rows]
            forests.append(_Forest(trees, bins, total.astype(float)))
        return forests

    def _evaluate(self, index: int, point: dict[str, np.ndarray]) -> list[np.ndarray]:
        values = (point[name] for name in self.input_names)
        derivatives = self.derivatives[index](*values, *(forest.total for forest in self.forests))
        return [np.array(derivative) for derivative in derivatives]

    def _probe(self, point: dict[str, np.ndarray]) -> None:
        """Refuse an unsuitable model now, and not inside a worker process."""
        self.forests = self._load(point)
        for index, forest in enumerate(self.forests):
            score, curvature = self._evaluate(index, point)
            change = 30 * np.cos(np.arange(len(score)))
            forest.total += change
            self._require_quadratic(index, point, score, curvature, change)
        self.forests = []

    def _require_quadratic(
        self, index: int, point: Any, score: np.ndarray, curvature: np.ndarray, change: np.ndarray
    ) -> None:
        expected, found = score - curvature * change, self._evaluate(index, point)[0]
        tolerance = 1e-6 * (np.abs(score) + np.abs(curvature) * (1 + np.abs(change)))
        is_normal = (curvature > 0) | ((curvature == 0) & (np.abs(score) < 1e-12))
        if not ((np.abs(found - expected) <= tolerance) & is_normal).all():
            raise ValueError(
                f"ForestStep cannot sample {self.vars[index].name}: the likelihood is not normal "
                "in each row of that forest. For censored outcomes and mixture errors, use "
                "bz.sample on FusionForest or BART; for other likelihoods, priors.PymcBartForest."
            )


def _sums_of(value: Any, log_density: Any) -> list[Any]:
    """Every place where a forest is evaluated; deriving the log-density may have copied it."""
    nodes = (variable.owner for variable in ancestors([log_density]) if variable.owner)
    sums = [node.out for node in nodes if isinstance(node.op, SumTrees) and node.inputs[0] is value]
    if not sums:
        raise ValueError(f"The model's likelihood does not use {value.name}. Remove that forest.")
    return sums


STEP_METHODS.append(ForestStep)
