"""A component's values from its forest and its smooth terms, and the trees that use a covariate."""

import numpy as np

from ...jit import kernel
from ..rows import BLOCK


@kernel
def add_component(
    forest: np.ndarray,
    leaf_sd: np.ndarray,
    coefficients: np.ndarray,
    features: np.ndarray,
    spread: float,
    offset: np.ndarray,
    factor: np.ndarray,
    values: np.ndarray,
) -> None:
    """Add `factor * (spread * (leaf_sd * forest + coefficients @ features) + offset)` to `values`.

    `values` and `forest`, which is overwritten, are (draw, row).
    Most coefficients of any one draw are zero.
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
                target[i] += own[i] * (spread * total[i] + shift)


@kernel
def tree_starts(draws: np.ndarray) -> np.ndarray:
    """For each node of packed forests, where its tree starts."""
    starts = np.empty(draws.shape, np.int32)
    for draw in range(len(draws)):
        start, unfinished = 0, 1
        for at in range(draws.shape[1]):
            starts[draw, at] = start
            unfinished += 2 * (draws[draw, at] & 1) - 1
            if unfinished == 0:
                start, unfinished = at + 1, 1
    return starts


@kernel
def trees_with(draws: np.ndarray, starts: np.ndarray, nodes: np.ndarray) -> tuple[np.ndarray, int]:
    """Each packed forest's trees that hold any of the rising flat `nodes`, and the most in any.

    Zeros follow, which read as trees of one leaf that add nothing.
    """
    width = draws.shape[1]
    spans, found, done = np.empty((len(nodes), 4), np.int64), 0, 0
    counts, sizes = np.zeros(len(draws), np.int64), np.zeros(len(draws), np.int64)
    for node in nodes:
        if node >= done:
            draw, end = divmod(node, width)
            start = starts[draw, end]
            while end < width and starts[draw, end] == start:
                end += 1
            spans[found, 0], spans[found, 1] = draw, sizes[draw]
            spans[found, 2], spans[found, 3] = start, end
            found, done = found + 1, draw * width + end
            counts[draw], sizes[draw] = counts[draw] + 1, sizes[draw] + end - start
    most = int(counts.max())
    kept = np.zeros((len(draws), sizes.max() + most), np.int32)
    for draw, at, start, end in spans[:found]:
        for i in range(end - start):
            kept[draw, at + i] = draws[draw, start + i]
    return kept, most
