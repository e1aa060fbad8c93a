"""One tree's update: a Metropolis move on its shape, leaves integrated out, then all its leaves.

Everything is in units of the leaves' prior SD. A leaf whose rows have weight W and weighted
partial residual T has the posterior N(T / (1 + W), 1 / (1 + W)). Growing makes a twig, pruning
removes one, and changing gives one a new rule.
"""

import math

import numpy as np

from .edits import Tree, Work, find_leaf, find_twig, is_twig, merge_twig, split_leaf, twig_sums
from .inner import inlined_kernel
from .rows import add_leaves, sum_leaves, sum_right
from .tree_prior import (
    LEAF,
    MAX_LEAVES,
    TREE_TOO_LARGE,
    TreePrior,
    children_stop,
    depth_of,
    draw_rule,
    link,
)

NUDGE = 6  # half of the changes keep the column, and move the cut by up to this many places


@inlined_kernel
def update_tree(
    tree: Tree, leaves: int, prior: TreePrior, work: Work, rng: np.random.Generator
) -> tuple[int, bool]:
    """Update a tree and the residual. Returns its number of leaves, and whether it moved."""
    sums, values = work.sums, tree.values
    sum_leaves(tree.leaf, work.residual, work.weight, work.whole, sums[:leaves])
    for k in range(leaves):
        sums[k, 0] += sums[k, 1] * values[k]
    twigs = np.int64(0)
    for node in range(2 * leaves - 1):
        link(tree.rules, work.parent, node)
        twigs += is_twig(tree.rules, node)

    move = rng.random()
    if leaves == 1 or move < prior.grow:
        moved = _grow(tree, leaves, twigs, prior, work, rng)
        leaves += moved
    else:
        node, k = find_twig(tree.rules, int(rng.random() * twigs))
        if move < prior.grow + prior.prune:
            moved = _prune(tree, leaves, twigs, node, k, prior, work, rng)
            leaves -= moved
        else:
            moved = _change(tree, leaves, node, k, prior, work, rng)

    work.whole[0] = 0.0
    for k in range(leaves):
        variance = 1 / (1 + sums[k, 1])
        drawn = np.float32(sums[k, 0] * variance + math.sqrt(variance) * rng.standard_normal())
        work.amounts[k], values[k] = values[k] - drawn, drawn
        work.whole[0] += sums[k, 0] - sums[k, 1] * drawn
    add_leaves(tree.leaf, work.amounts[:leaves], work.residual)
    return leaves, moved


@inlined_kernel
def _grow(
    tree: Tree, leaves: int, twigs: int, prior: TreePrior, work: Work, rng: np.random.Generator
) -> bool:
    rules, parent = tree.rules, work.parent
    k = int(rng.random() * leaves)
    node = find_leaf(rules, k)
    rule = draw_rule(prior, rules, parent, node, rng)
    if rule == LEAF:
        return False
    whole, right = (work.sums[k, 0], work.sums[k, 1]), _right_of(tree, k, rule, work)
    twigs_after = twigs + 1 - (node > 0 and is_twig(rules, parent[node]))
    odds = _growth_odds(prior, rules, parent, node, rule, leaves, twigs_after)
    if not rng.standard_exponential() > -_log_odds(odds, whole, right):
        return False
    if leaves == MAX_LEAVES:
        raise ValueError(TREE_TOO_LARGE)
    split_leaf(tree, leaves, node, k, rule, right, work)
    return True


@inlined_kernel
def _prune(
    tree: Tree,
    leaves: int,
    twigs: int,
    node: int,
    k: int,
    prior: TreePrior,
    work: Work,
    rng: np.random.Generator,
) -> bool:
    (whole, right), rule = twig_sums(work.sums, k), np.int64(tree.rules[node])
    odds = _growth_odds(prior, tree.rules, work.parent, node, rule, leaves - 1, twigs)
    if not rng.standard_exponential() > _log_odds(odds, whole, right):
        return False
    merge_twig(tree, leaves, node, k, work)
    return True


@inlined_kernel
def _change(
    tree: Tree,
    leaves: int,
    node: int,
    k: int,
    prior: TreePrior,
    work: Work,
    rng: np.random.Generator,
) -> bool:
    rules, parent = tree.rules, work.parent
    old = np.int64(rules[node])
    if rng.random() < 0.5:
        rule = draw_rule(prior, rules, parent, node, rng)
    else:
        step = int(rng.random() * 2 * NUDGE) - NUDGE
        rule = old + step + (step >= 0)
        if rule >> 8 != old >> 8:
            return False
    stop = children_stop(prior, rules, parent, node, rule)
    if stop == 0 or rule == old:
        return False
    whole, old_right = twig_sums(work.sums, k)
    first, second = _right_of(tree, k, rule, work), _right_of(tree, k + 1, rule, work)
    right = first[0] + second[0], first[1] + second[1]
    before = _log_odds(children_stop(prior, rules, parent, node, old), whole, old_right)
    if not rng.standard_exponential() > before - _log_odds(stop, whole, right):
        return False
    merge_twig(tree, leaves, node, k, work)
    split_leaf(tree, leaves - 1, node, k, rule, right, work)
    return True


@inlined_kernel
def _growth_odds(
    prior: TreePrior,
    rules: np.ndarray,
    parent: np.ndarray,
    node: int,
    rule: int,
    leaves_before: int,
    twigs_after: int,
) -> float:
    """Prior ratio times proposal ratio; the rule's own probability cancels between the two."""
    split = prior.split[depth_of(parent, node)]
    forward = (prior.grow if leaves_before > 1 else 1.0) / leaves_before
    backward = prior.prune / twigs_after
    stop = children_stop(prior, rules, parent, node, rule)
    return split * stop * backward / ((1 - split) * forward)


@inlined_kernel
def _log_odds(odds: float, whole: tuple[float, float], right: tuple[float, float]) -> float:
    """The log of `odds` times the Bayes factor for two leaves against one."""
    left = whole[0] - right[0], max(whole[1] - right[1], 0.0)
    fit = left[0] ** 2 / (1 + left[1]) + right[0] ** 2 / (1 + right[1])
    shrinkage = (1 + whole[1]) / ((1 + left[1]) * (1 + right[1]))
    return 0.5 * (fit - whole[0] ** 2 / (1 + whole[1]) + math.log(odds * odds * shrinkage))


@inlined_kernel
def _right_of(tree: Tree, k: int, rule: int, work: Work) -> tuple[float, float]:
    bins, cut = work.bins[rule >> 8], rule & 255
    total, mass = sum_right(tree.leaf, k, bins, cut, work.residual, work.weight, work.marks)
    return total + mass * tree.values[k], mass
