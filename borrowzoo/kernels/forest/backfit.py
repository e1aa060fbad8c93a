"""A forest in the sampler's hands, and one sweep of Bayesian backfitting over it."""

from typing import NamedTuple

import numpy as np

from .edits import Tree, Work
from .inner import inner_kernel, lean_kernel, vector_kernel
from .moves import update_tree
from .rows import BLOCK, add_leaves, padded
from .tree_prior import LEAF, MAX_LEAVES, MAX_NODES, TreePrior

# Each sweep's float32 rounding is about 1e-7 of its largest residual. Once those residuals add up
# to this, the sum of the trees is recomputed.
DRIFT_LIMIT = 1e4


class Trees(NamedTuple):
    """Arrays with one row a tree: rules, leaf values, number of leaves, and each row's leaf."""

    rules: np.ndarray
    values: np.ndarray
    leaves: np.ndarray
    leaf: np.ndarray


def stumps(trees: int, rows: int) -> Trees:
    """Trees that are each one leaf of value 0."""
    return Trees(
        np.full((trees, MAX_NODES), LEAF, np.int32),
        np.zeros((trees, MAX_LEAVES), np.float32),
        np.ones(trees, np.int64),
        np.zeros((trees, padded(rows)), np.uint8),
    )


@inner_kernel
def backfit(
    trees: Trees,
    prior: TreePrior,
    bins: np.ndarray,
    score: np.ndarray,
    curvature: np.ndarray,
    total: np.ndarray,
    drift: float,
    rng: np.random.Generator,
) -> tuple[float, float]:
    """Update each tree in turn, and `total`, their sum in each row. Leaves are N(0, 1) a priori.

    The log-likelihood of adding `change` to the total is score * change - curvature * change² / 2.
    Only the first `len(score)` rows are visited. Returns the share of trees that moved, and the
    `drift` to pass to the next sweep.
    """
    rows, visited = len(score), padded(len(score))
    residual, weight = np.zeros(visited, np.float32), np.zeros(visited, np.float32)
    drift += _take_residuals(score, curvature, residual, weight, total)
    whole, sums = np.empty(2), np.empty((MAX_LEAVES, 2))
    whole[0], whole[1] = _sum_rows(residual, weight)
    amounts, parent = np.empty(MAX_LEAVES, np.float32), np.empty(MAX_NODES, np.int64)
    work = Work(bins, residual, weight, whole, sums, amounts, parent, np.empty(BLOCK, np.uint8))
    moved = _update_trees(trees, prior, work, rng)
    if drift > DRIFT_LIMIT:
        exact = np.zeros(visited, np.float32)
        for t in range(len(trees.leaves)):
            add_leaves(trees.leaf[t], trees.values[t][: trees.leaves[t]], exact)
        for i in range(rows):
            total[i] = exact[i]
        return moved, 0.0
    for i in range(rows):
        total[i] -= residual[i]
    return moved, drift


@lean_kernel
def _take_residuals(
    score: np.ndarray,
    curvature: np.ndarray,
    residual: np.ndarray,
    weight: np.ndarray,
    total: np.ndarray,
) -> float:
    """Fill `residual` and `weight`, and add the residual to `total`. Returns the largest, or 1."""
    largest = 1.0
    for i in range(len(score)):
        if curvature[i] > 1e-30:
            residual[i], weight[i] = score[i] / curvature[i], curvature[i]
        total[i] += residual[i]
        largest = max(largest, abs(residual[i]))
    return largest


@vector_kernel
def _sum_rows(residual: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    total = mass = 0.0
    for i in range(len(residual)):
        total += np.float64(weight[i]) * residual[i]
        mass += weight[i]
    return total, mass


@lean_kernel
def _update_trees(trees: Trees, prior: TreePrior, work: Work, rng: np.random.Generator) -> float:
    moves = 0
    for t in range(len(trees.leaves)):
        tree = Tree(trees.rules[t], trees.values[t], trees.leaf[t][: len(work.residual)])
        trees.leaves[t], moved = update_tree(tree, trees.leaves[t], prior, work, rng)
        moves += moved
    return moves / len(trees.leaves)
