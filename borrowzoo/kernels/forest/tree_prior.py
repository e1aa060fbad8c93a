"""The prior on one tree, of Chipman, George and McCulloch (1998).

A tree is its nodes in preorder: LEAF, or the rule `column << 8 | cut`. A node splits with a
probability set by its depth, if its ancestors leave it any cut. Its column is drawn by weight from
those with a cut left, and its cut evenly from those left. A leaf may hold no rows.
"""

import math
from typing import NamedTuple

import numpy as np

from .inner import inlined_kernel, lean_kernel

LEAF = -1
MAX_LEAVES = 256
MAX_NODES = 2 * MAX_LEAVES - 1
TREE_TOO_LARGE = "A tree needs more than 256 leaves. Use more trees, so that each can be smaller."


class TreePrior(NamedTuple):
    """Split probabilities by depth; each column's cuts and cumulative weight; the move rates."""

    split: np.ndarray
    cuts: np.ndarray
    cumulative: np.ndarray
    usable: int  # columns with both a cut and a weight
    grow: float
    prune: float


@inlined_kernel
def link(rules: np.ndarray, parent: np.ndarray, node: int) -> int:
    """Set `parent[node]` from the nodes before it. It is -1 for the root, and past the end."""
    above = node - 1
    if node > 0 and rules[above] == LEAF:
        while parent[above] != above - 1:  # a right child ends its parent's subtree too
            above = parent[above]
        above = parent[above]
    parent[node] = above
    return above


@inlined_kernel
def depth_of(parent: np.ndarray, node: int) -> int:
    depth = 0
    while node > 0:
        node, depth = parent[node], depth + 1
    return depth


@inlined_kernel
def cuts_left(
    prior: TreePrior, rules: np.ndarray, parent: np.ndarray, node: int, column: int
) -> tuple[int, int]:
    """The half-open range of a column's cuts that the node's ancestors leave."""
    low, high = 0, prior.cuts[column]
    while node > 0:
        above = parent[node]
        if rules[above] >> 8 == column:
            cut = rules[above] & 255
            if node == above + 1:
                high = min(high, cut)
            else:
                low = max(low, cut + 1)
        node = above
    return low, high


@inlined_kernel
def open_weight(
    prior: TreePrior, rules: np.ndarray, parent: np.ndarray, node: int, column: int
) -> float:
    """A column's weight, or 0 if it has no cut left."""
    low, high = cuts_left(prior, rules, parent, node, column)
    return prior.cumulative[column + 1] - prior.cumulative[column] if low < high else 0.0


@lean_kernel
def total_open_weight(
    prior: TreePrior, rules: np.ndarray, parent: np.ndarray, node: int, except_for: int
) -> float:
    total = 0.0
    for column in range(len(prior.cuts)):
        if column != except_for:
            total += open_weight(prior, rules, parent, node, column)
    return total


@inlined_kernel
def draw_rule(
    prior: TreePrior, rules: np.ndarray, parent: np.ndarray, node: int, rng: np.random.Generator
) -> int:
    """A rule for the node from its prior, or LEAF if it has no cut left."""
    position, column, beyond = rng.random(), 0, len(prior.cuts)
    while beyond - column > 1:
        middle = (column + beyond) // 2
        below = position < prior.cumulative[middle]
        column, beyond = (column, middle) if below else (middle, beyond)
    low, high = cuts_left(prior, rules, parent, node, column)
    if low >= high:
        position, column = rng.random() * total_open_weight(prior, rules, parent, node, -1), -1
        for other in range(len(prior.cuts)):
            weight = open_weight(prior, rules, parent, node, other)
            if weight > 0 and position >= 0:
                position, column = position - weight, other
        if column < 0:
            return LEAF
        low, high = cuts_left(prior, rules, parent, node, column)
    return column << 8 | low + int(rng.random() * (high - low))


@inlined_kernel
def children_stop(
    prior: TreePrior, rules: np.ndarray, parent: np.ndarray, node: int, rule: int
) -> float:
    """The probability that neither child splits, were the node given `rule`; 0 if it cannot be."""
    column, cut, depth = rule >> 8, rule & 255, depth_of(parent, node)
    low, high = cuts_left(prior, rules, parent, node, column)
    if not low <= cut < high:
        return 0.0
    stop = 1 - prior.split[depth + 1]
    # Each ancestor can use up one column at most.
    if prior.usable > depth + 1 or total_open_weight(prior, rules, parent, node, column) > 0:
        return stop * stop
    return (stop if cut > low else 1.0) * (stop if cut + 1 < high else 1.0)


@lean_kernel
def draw_tree(
    prior: TreePrior, rules: np.ndarray, parent: np.ndarray, rng: np.random.Generator
) -> int:
    """Fill `rules` with a tree from the prior. Returns its number of nodes."""
    node = 0
    while link(rules, parent, node) >= 0 or node == 0:
        if node == MAX_NODES:
            raise ValueError(TREE_TOO_LARGE)
        splits = rng.random() < prior.split[min(depth_of(parent, node), MAX_LEAVES)]
        rules[node] = draw_rule(prior, rules, parent, node, rng) if splits else LEAF
        node += 1
    return node


@lean_kernel
def tree_log_prior(prior: TreePrior, rules: np.ndarray, parent: np.ndarray) -> float:
    """The log probability of the tree that fills `rules`."""
    total = 0.0
    for node in range(len(rules)):
        link(rules, parent, node)
        split = prior.split[depth_of(parent, node)]
        available = total_open_weight(prior, rules, parent, node, -1)
        if rules[node] == LEAF:
            total += math.log1p(-split) if available > 0 else 0.0
            continue
        column, cut = rules[node] >> 8, rules[node] & 255
        if column >= len(prior.cuts):
            return -np.inf
        low, high = cuts_left(prior, rules, parent, node, column)
        if not low <= cut < high:
            return -np.inf
        weight = open_weight(prior, rules, parent, node, column)
        total += math.log(split * weight / available / (high - low))
    return total
