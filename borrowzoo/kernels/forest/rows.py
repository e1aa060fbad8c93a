"""Passes over rows, written without branches so that LLVM vectorises them.

`leaf` holds each row's leaf as one byte, counted from the left of the tree. A row goes right when
its bin exceeds the cut. Masks beat scattered reads and writes until a tree has many leaves.
"""

from typing import Any

import numpy as np

from ..jit import kernel

LANES = 32  # row counts are padded to a multiple of this, so no pass has a scalar tail
BLOCK = 2048  # rows that stay in the first cache, and that float32 can add up accurately
MASKED_SUMS, MASKED_ADDS = 14, 6
ZERO: Any = np.float32(0)

# Without numba's runtime a kernel cannot allocate, and counts no references to its arrays.
lean_kernel = kernel(_nrt=False)
inlined_kernel = kernel(_nrt=False, forceinline=True)  # saves copying tuples of arrays to a callee
vector_kernel = kernel(_nrt=False, fastmath={"reassoc", "contract", "nsz"})


@lean_kernel
def padded(rows: int) -> int:
    """`rows`, rounded up to whole vectors."""
    return (rows + LANES - 1) // LANES * LANES


@vector_kernel
def sum_leaves(
    leaf: np.ndarray, residual: np.ndarray, weight: np.ndarray, sums: np.ndarray
) -> None:
    """Fill row k of `sums` with leaf k's weighted residual and its weight."""
    leaves = len(sums)
    for k in range(leaves):
        sums[k, 0] = sums[k, 1] = 0.0
    if leaves > MASKED_SUMS:
        for i in range(len(residual)):
            sums[leaf[i], 0] += weight[i] * residual[i]
            sums[leaf[i], 1] += weight[i]
        return
    for start in range(0, len(residual), BLOCK):
        block = slice(start, start + BLOCK)
        labels, values, weights = leaf[block], residual[block], weight[block]
        for k in range(leaves):
            total = mass = ZERO
            for i in range(len(values)):
                counted = weights[i]
                counted = counted if labels[i] == np.uint8(k) else ZERO
                total += counted * values[i]
                mass += counted
            sums[k, 0] += total
            sums[k, 1] += mass


@vector_kernel
def sum_right(
    leaf: np.ndarray, k: int, bins: np.ndarray, cut: int, residual: np.ndarray, weight: np.ndarray
) -> tuple[float, float]:
    """The weighted residual and the weight of the rows of leaf k that would go right."""
    whole_total = whole_mass = 0.0
    for start in range(0, len(residual), BLOCK):
        block = slice(start, start + BLOCK)
        labels, column, values, weights = leaf[block], bins[block], residual[block], weight[block]
        total = mass = ZERO
        for i in range(len(values)):
            counted = weights[i]
            counted = counted if (labels[i] == np.uint8(k)) & (column[i] > np.uint8(cut)) else ZERO
            total += counted * values[i]
            mass += counted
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
