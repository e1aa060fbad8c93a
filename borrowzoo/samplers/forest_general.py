"""Samples a forest model's graph whatever has been added to it."""

from typing import Any

import numpy as np
import pytensor.tensor as pt

from ..kernels.forest.backfit import Trees, backfit
from ..kernels.forest.packing import pack
from ..kernels.forest.rows import add_leaves
from .forest_step import ForestStep

PROBE = 0.5  # in prior SDs of a leaf: the step over which curvature is measured


class MetropolisForestStep(ForestStep):
    """Updates one tree at a time under any differentiable log-density.

    Each tree takes its usual update under a normal approximation, which is made without that tree.
    The update is reversible, so accepting it on the approximation's error makes it exact.
    """

    def step(self, point: dict[str, np.ndarray]) -> tuple[dict[str, np.ndarray], list[Any]]:
        self.forests = self.forests or self._load(point)
        point, moves = dict(point), []
        for index, (value, forest) in enumerate(zip(self.vars, self.forests)):
            current = self._evaluate(index, point)[0]
            for t in range(len(forest.trees.leaves)):
                tree = Trees(*(part[t : t + 1] for part in forest.trees))
                current, moved = self._update_tree(index, point, tree, current)
                moves.append(moved)
            point[value.name] = np.zeros_like(point[value.name])
            pack(forest.trees, point[value.name])
        return point, [{"tree_acceptance": np.mean(moves)}]

    def _update_tree(self, index: int, point: Any, tree: Trees, current: Any) -> tuple[Any, float]:
        """Returns the log-density afterwards, and whether the tree's shape changed."""
        forest, saved = self.forests[index], [part.copy() for part in tree]
        old = _values(tree, len(forest.total))
        rest = forest.total - old
        forest.total = rest + PROBE
        further = self._evaluate(index, point)[1]
        forest.total = rest
        score = self._evaluate(index, point)[1]
        curvature = np.abs(score - further) / PROBE + 1e-4
        moved, _ = backfit(
            tree,
            self.priors[index],
            forest.bins,
            score - curvature * old,
            curvature,
            old.copy(),
            0.0,
            self.rng,
        )
        new = _values(tree, len(rest))
        forest.total = rest + new
        proposed = self._evaluate(index, point)[0]
        expected = (new - old) @ (score - curvature * (new + old) / 2)
        if self.rng.standard_exponential() > expected - (proposed - current):
            return proposed, moved
        for part, before in zip(tree, saved):
            part[:] = before
        forest.total = rest + old
        return current, 0.0

    @staticmethod
    def _outputs(log_density: Any, total: Any) -> list[Any]:
        return [log_density, pt.grad(log_density, total)]

    def _probe(self, point: dict[str, np.ndarray]) -> None:
        """No model is unsuitable."""


def _values(tree: Trees, rows: int) -> np.ndarray:
    values = np.zeros(tree.leaf.shape[1], np.float32)
    add_leaves(tree.leaf[0], tree.values[0][: tree.leaves[0]], values)
    return values[:rows].astype(float)
