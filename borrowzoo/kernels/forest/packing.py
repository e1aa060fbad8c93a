"""A forest as one int32 vector: its trees' nodes in preorder, one after another, then zeros.

A split is `rule << 1 | 1`. A leaf is the bits of its float32 value, with the lowest cleared.
"""

import numpy as np

from ..densities import LOG_ROOT_TWO_PI
from ..jit import kernel
from .backfit import Trees
from .rows import BLOCK, add_leaves, lean_kernel, split_rows
from .tree_prior import LEAF, MAX_LEAVES, MAX_NODES, TreePrior, draw_tree, tree_log_prior

FOREST_TOO_LARGE = "The trees have outgrown their variable. Use more trees, or a higher power."
DAMAGED = "These are not the packed trees of this forest."


@lean_kernel
def pack(trees: Trees, nodes: np.ndarray) -> int:
    """Write the trees to the start of `nodes`. Returns how many nodes they have."""
    at = 0
    for t in range(len(trees.leaves)):
        at = _pack_tree(trees.rules[t][: 2 * trees.leaves[t] - 1], trees.values[t], nodes, at)
    return at


@kernel
def unpack(nodes: np.ndarray, bins: np.ndarray, trees: Trees) -> None:
    """Read packed trees into `trees`, and find each row's leaves."""
    at = 0
    for t in range(len(trees.leaves)):
        size = _unpack_tree(nodes, at, trees.rules[t], trees.values[t])
        _route(trees.rules[t][:size], bins, 0, trees.leaf[t])
        at, trees.leaves[t] = at + size, (size + 1) // 2


@kernel
def sum_trees(draws: np.ndarray, trees: int, bins: np.ndarray) -> np.ndarray:
    """(draw, row) sums of packed forests, from (column, row) bins padded to whole vectors."""
    totals = np.zeros((len(draws), bins.shape[1]), np.float32)
    rules, values = np.empty(MAX_NODES, np.int32), np.empty(MAX_LEAVES, np.float32)
    leaf = np.empty(BLOCK, np.uint8)
    for start in range(0, bins.shape[1], BLOCK):
        for draw in range(len(draws)):
            total = totals[draw][start : start + BLOCK]
            _add_forest(draws[draw], trees, bins, start, rules, values, leaf[: len(total)], total)
    return totals


@kernel
def draw_forest(prior: TreePrior, trees: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Packed trees from the prior, with standard normal leaves."""
    nodes, at = np.zeros(size, np.int32), 0
    rules, values = np.empty(MAX_NODES, np.int32), np.empty(MAX_LEAVES, np.float32)
    parent = np.empty(MAX_NODES + 1, np.int64)
    for _ in range(trees):
        count = draw_tree(prior, rules, parent, rng)
        for k in range((count + 1) // 2):
            values[k] = rng.standard_normal()
        at = _pack_tree(rules[:count], values, nodes, at)
    return nodes


@kernel
def forest_log_prior(draws: np.ndarray, trees: int, prior: TreePrior) -> np.ndarray:
    """The log prior of the shapes and leaves of each packed forest."""
    totals = np.zeros(len(draws))
    rules, values = np.empty(MAX_NODES, np.int32), np.empty(MAX_LEAVES, np.float32)
    parent = np.empty(MAX_NODES, np.int64)
    for draw in range(len(draws)):
        at = 0
        for _ in range(trees):
            size = _unpack_tree(draws[draw], at, rules, values)
            totals[draw] += tree_log_prior(prior, rules[:size], parent)
            for k in range((size + 1) // 2):
                totals[draw] -= 0.5 * values[k] ** 2 + LOG_ROOT_TWO_PI
            at += size
    return totals


def split_columns(nodes: np.ndarray) -> np.ndarray:
    """The column of every split among packed `nodes` of any shape."""
    return nodes[nodes & 1 == 1] >> 9


@lean_kernel
def _pack_tree(rules: np.ndarray, values: np.ndarray, nodes: np.ndarray, at: int) -> int:
    if at + len(rules) > len(nodes):
        raise ValueError(FOREST_TOO_LARGE)
    k = 0
    for rule in rules:
        nodes[at] = np.float32(values[k]).view(np.int32) & ~1 if rule == LEAF else rule << 1 | 1
        at, k = at + 1, k + (rule == LEAF)
    return at


@lean_kernel
def _unpack_tree(nodes: np.ndarray, at: int, rules: np.ndarray, values: np.ndarray) -> int:
    """Read the tree that starts at `at`. Returns its number of nodes."""
    splits = leaves = 0
    while leaves <= splits:
        size = splits + leaves
        if splits == MAX_LEAVES or at + size >= len(nodes):
            raise ValueError(DAMAGED)
        node = nodes[at + size]
        if node & 1:
            rules[size], splits = node >> 1 & 0x3FFFFFFF, splits + 1
        else:
            rules[size], values[leaves] = LEAF, np.int32(node).view(np.float32)
            leaves += 1
    return splits + leaves


@lean_kernel
def _route(rules: np.ndarray, bins: np.ndarray, start: int, leaf: np.ndarray) -> None:
    """Find the leaves of the rows from `start` on, by regrowing the tree in preorder."""
    for i in range(len(leaf)):
        leaf[i] = 0
    k = 0
    for rule in rules:
        if rule == LEAF:
            k += 1
        elif rule >> 8 >= len(bins):
            raise ValueError(DAMAGED)
        else:
            split_rows(leaf, k, bins[rule >> 8][start:], rule & 255)


@lean_kernel
def _add_forest(
    nodes: np.ndarray,
    trees: int,
    bins: np.ndarray,
    start: int,
    rules: np.ndarray,
    values: np.ndarray,
    leaf: np.ndarray,
    total: np.ndarray,
) -> None:
    at = 0
    for _ in range(trees):
        size = _unpack_tree(nodes, at, rules, values)
        _route(rules[:size], bins, start, leaf)
        add_leaves(leaf, values[: (size + 1) // 2], total)
        at += size
