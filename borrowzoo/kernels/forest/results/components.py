"""A component's values from its forest and its smooth terms, and the trees that use a covariate."""

import numpy as np

from ...jit import kernel
from ..rows import BLOCK, lean_kernel
from ..tree_prior import MAX_NODES


@lean_kernel
def add_component(
    forest: np.ndarray,
    leaf_sd: np.ndarray,
    coefficients: np.ndarray,
    features: np.ndarray,
    offset: np.ndarray,
    factor: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add `factor * (leaf_sd * forest + coefficients @ features + offset)` to (draw, row) `values`.

    `forest` is overwritten. Most coefficients of any one draw are zero.
    """
    for start in range(0, len(factor), BLOCK):
        own = factor[start : start + BLOCK]
        for draw in range(len(values)):
            total, target, sd = forest[draw][start:], values[draw][start:], leaf_sd[draw]
            for i in range(len(own)):
                total[i] *= sd
            for j in range(len(features)):
                coefficient, feature = coefficients[draw, j], features[j][start:]
                if coefficient != 0:
                    for i in range(len(own)):
                        total[i] += coefficient * feature[i]
            shift = offset[draw]
            for i in range(len(own)):
                target[i] += own[i] * (total[i] + shift)


@kernel
def trees_on(draws: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, int]:
    """Each packed forest's trees that split where `columns` is 1, and the most in any forest.

    Zeros follow, which read as trees of one leaf that add nothing.
    """
    kept, most = np.zeros((len(draws), 2 * draws.shape[1]), np.int32), 0
    for draw in range(len(draws)):
        own, at, start, unfinished, wanted, count = kept[draw], 0, 0, 1, 0, 0
        for node in draws[draw]:  # without branches, which the trees' shapes would defeat
            own[at], splits = node, node & 1
            wanted |= splits & columns[min(node >> 9 & 0x3FFFFF, len(columns) - 1)]
            unfinished += 2 * splits - 1
            ends = np.int64(unfinished == 0)
            at = start if ends & ~wanted else at + 1
            start = at if ends else start
            count, wanted, unfinished = count + (ends & wanted), wanted & ~ends, unfinished + ends
        own[at : at + MAX_NODES] = 0
        most = max(most, count)
    return kept, most
