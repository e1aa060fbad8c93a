"""Finding and changing the nodes of one tree, with its leaves' sums and rows kept in step.

Leaves are counted from the left. A twig is a node whose children are both leaves.
"""

from typing import NamedTuple

import numpy as np

from .inner import inlined_kernel
from .rows import add_to_leaf, merge_rows, split_rows
from .tree_prior import LEAF


class Tree(NamedTuple):
    """One tree's rules, its leaves' values, and each row's leaf."""

    rules: np.ndarray
    values: np.ndarray
    leaf: np.ndarray


class Work(NamedTuple):
    """The rows as a forest sees them, and room for one tree's update."""

    bins: np.ndarray
    residual: np.ndarray
    weight: np.ndarray
    whole: np.ndarray  # the weighted residual and the weight of all rows
    sums: np.ndarray  # each leaf's weighted partial residual, and its weight
    amounts: np.ndarray
    parent: np.ndarray
    marks: np.ndarray


@inlined_kernel
def is_twig(rules: np.ndarray, node: int) -> bool:
    return rules[node] != LEAF and rules[node + 1] == LEAF and rules[node + 2] == LEAF


@inlined_kernel
def find_leaf(rules: np.ndarray, k: int) -> int:
    """The node of leaf k."""
    node = seen = -1
    while seen < k:
        node += 1
        seen += rules[node] == LEAF
    return node


@inlined_kernel
def find_twig(rules: np.ndarray, rank: int) -> tuple[int, int]:
    """The node of the twig with this rank, and its left leaf."""
    node = k = 0
    while True:
        if is_twig(rules, node):
            if rank == 0:
                return node, k
            rank -= 1
        k += rules[node] == LEAF
        node += 1


@inlined_kernel
def twig_sums(sums: np.ndarray, k: int) -> tuple[tuple[float, float], tuple[float, float]]:
    """The sums of the twig whose left leaf is k, and those of its right leaf."""
    right = sums[k + 1, 0], sums[k + 1, 1]
    return (sums[k, 0] + right[0], sums[k, 1] + right[1]), right


@inlined_kernel
def split_leaf(
    tree: Tree, leaves: int, node: int, k: int, rule: int, right: tuple[float, float], work: Work
) -> None:
    """Both children take the leaf's value, so the residual stands."""
    rules, values, sums = tree.rules, tree.values, work.sums
    for later in range(2 * leaves - 2, node, -1):
        rules[later + 2] = rules[later]
    rules[node], rules[node + 1], rules[node + 2] = rule, LEAF, LEAF
    for later in range(leaves, k, -1):
        values[later] = values[later - 1]
        sums[later, 0], sums[later, 1] = sums[later - 1, 0], sums[later - 1, 1]
    sums[k, 0], sums[k, 1] = sums[k, 0] - right[0], max(sums[k, 1] - right[1], 0.0)
    sums[k + 1, 0], sums[k + 1, 1] = right
    split_rows(tree.leaf, k, work.bins[rule >> 8], rule & 255)


@inlined_kernel
def merge_twig(tree: Tree, leaves: int, node: int, k: int, work: Work) -> None:
    """The new leaf takes its left child's value."""
    rules, values, sums = tree.rules, tree.values, work.sums
    add_to_leaf(tree.leaf, k + 1, values[k + 1] - values[k], work.residual)
    merge_rows(tree.leaf, k)
    rules[node] = LEAF
    for later in range(node + 1, 2 * leaves - 3):
        rules[later] = rules[later + 2]
    sums[k, 0], sums[k, 1] = twig_sums(sums, k)[0]
    for later in range(k + 1, leaves - 1):
        values[later] = values[later + 1]
        sums[later, 0], sums[later, 1] = sums[later + 1, 0], sums[later + 1, 1]
