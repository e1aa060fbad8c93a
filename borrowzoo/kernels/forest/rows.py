"""Passes over rows, written without branches so that LLVM vectorises them.

`leaf` holds each row's leaf as one byte, counted from the left of the tree. A row goes right when
its bin exceeds the cut. Masks beat scattered reads and writes until a tree has many leaves.
"""

from typing import Any

import numpy as np

from .inner import lean_kernel, vector_kernel

LANES = 32  # row counts are padded to a multiple of this, so no pass has a scalar tail
BLOCK = 2048  # rows that stay in the first cache, and that float32 can add up accurately
MASKED_SUMS, MASKED_ADDS = 14, 6
LEAST_REST = 1 / 64  # a smaller share of the weight would lose its digits in a subtraction
ZERO: Any = np.float32(0)


@lean_kernel
def padded(rows: int) -> int:
    """`rows`, rounded up to whole vectors."""
    return (rows + LANES - 1) // LANES * LANES


@lean_kernel
def sum_leaves(
    leaf: np.ndarray, residual: np.ndarray, weight: np.ndarray, whole: np.ndarray, sums: np.ndarray
) -> None:
    """Fill row k of `sums` with leaf k's weighted residual and its weight.

    They add up to `whole`, so the last leaf seldom needs a pass of its own.
    """
    last = len(sums) - 1
    for k in range(last + 1):
        sums[k, 0] = sums[k, 1] = 0.0
    if last > MASKED_SUMS:
        for i in range(len(residual)):
            sums[leaf[i], 0] += weight[i] * residual[i]
            sums[leaf[i], 1] += weight[i]
        return
    _add_sums(leaf, range(last), residual, weight, sums)
    total, mass = whole[0], whole[1]
    for k in range(last):
        total, mass = total - sums[k, 0], mass - sums[k, 1]
    if mass > LEAST_REST * whole[1]:
        sums[last, 0], sums[last, 1] = total, mass
    else:
        _add_sums(leaf, range(last, last + 1), residual, weight, sums)


@lean_kernel
def sum_right(
    leaf: np.ndarray,
    k: int,
    bins: np.ndarray,
    cut: int,
    residual: np.ndarray,
    weight: np.ndarray,
    marks: np.ndarray,
) -> tuple[float, float]:
    """The weighted residual and the weight of the rows of leaf k that would go right.

    `marks` is room for a block of bytes. Comparing bytes apart from the floats is faster.
    """
    whole_total = whole_mass = 0.0
    for start in range(0, len(residual), BLOCK):
        block = slice(start, start + BLOCK)
        labels, column = leaf[block], bins[block]
        for i in range(len(labels)):
            marks[i] = (labels[i] == np.uint8(k)) & (column[i] > np.uint8(cut))
        total, mass = _sum_where(marks, np.uint8(1), residual[block], weight[block])
        whole_total += total
        whole_mass += mass
    return whole_total, whole_mass


@vector_kernel
def add_leaves(leaf: np.ndarray, amounts: np.ndarray, target: np.ndarray) -> None:
    """Add `amounts[leaf]` to `target`."""
    leaves = len(amounts)
    if leaves > MASKED_ADDS:
        for i in range(len(target)):
            target[i] += amounts[leaf[i]]
        return
    # One pass serves three leaves; any further leaf is given the third amount, then corrected.
    first, second, third = amounts[0], amounts[min(1, leaves - 1)], amounts[min(2, leaves - 1)]
    if leaves <= 2:
        for i in range(len(target)):
            target[i] += first if leaf[i] == 0 else second
        return
    for i in range(len(target)):
        target[i] += first if leaf[i] == 0 else (second if leaf[i] == 1 else third)
    for k in range(3, leaves):
        add_to_leaf(leaf, k, amounts[k] - third, target)


@vector_kernel
def add_to_leaf(leaf: np.ndarray, k: int, amount: float, target: np.ndarray) -> None:
    """Add `amount` to `target` in the rows of leaf k."""
    for i in range(len(target)):
        target[i] += np.float32(amount) if leaf[i] == np.uint8(k) else ZERO


@vector_kernel
def split_rows(leaf: np.ndarray, k: int, bins: np.ndarray, cut: int) -> None:
    """Renumber the rows once leaf k has become leaves k and k + 1."""
    for i in range(len(leaf)):
        goes_right = (leaf[i] == np.uint8(k)) & (bins[i] > np.uint8(cut))
        leaf[i] += np.uint8(goes_right | (leaf[i] > np.uint8(k)))


@vector_kernel
def merge_rows(leaf: np.ndarray, k: int) -> None:
    """Renumber the rows once leaves k and k + 1 have become leaf k."""
    for i in range(len(leaf)):
        leaf[i] -= np.uint8(leaf[i] > np.uint8(k))


@lean_kernel
def _add_sums(
    leaf: np.ndarray, chosen: range, residual: np.ndarray, weight: np.ndarray, sums: np.ndarray
) -> None:
    for start in range(0, len(residual), BLOCK):
        block = slice(start, start + BLOCK)
        for k in chosen:
            total, mass = _sum_where(leaf[block], np.uint8(k), residual[block], weight[block])
            sums[k, 0] += total
            sums[k, 1] += mass


@vector_kernel
def _sum_where(
    labels: np.ndarray, label: np.uint8, residual: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    total = mass = ZERO
    for i in range(len(residual)):
        counted = weight[i]  # read first, or LLVM would branch
        counted = counted if labels[i] == label else ZERO
        total += counted * residual[i]
        mass += counted
    return total, mass
