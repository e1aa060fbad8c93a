"""A chain of probits: each binary confounder given the predictors and the confounders before it.

Pattern u has confounder j in bit j. `links` lists, for j = 1, 2, ..., the coefficients of the j
earlier confounders. The probits form a binary tree: node 2ʲ + u is confounder j after pattern u.
"""

import numpy as np

from ..elementary import exp, log_normal_cdf, log_normal_pdf, mills_ratio, vectorised
from ..jit import kernel


@kernel
def _shift(links: np.ndarray, j: int, u: int) -> float:
    total = 0.0
    for earlier in range(j):
        total += links[j * (j - 1) // 2 + earlier] * (u >> earlier & 1)
    return total


@vectorised
def chain_cells(
    means: np.ndarray, rows: int, links: np.ndarray, cells: np.ndarray, hazards: np.ndarray
) -> None:
    """Fill `cells[u, i]` with pattern u's probability, and `hazards` for `chain_slopes`."""
    cells[0] = 1.0
    for j in range(len(means)):
        for u in range(1 << j):
            mean, shift, absent, present = means[j], _shift(links, j, u), cells[u], cells[u + 2**j]
            down, up = hazards[0, 2**j + u], hazards[1, 2**j + u]
            for i in range(rows):
                down[i] = mills_ratio(mean[i] + shift)
            for i in range(rows):
                up[i] = exp(log_normal_pdf(mean[i] + shift))
            for i in range(rows):
                tail, negative = up[i] * down[i], mean[i] + shift < 0
                rare, common = 1 / down[i], up[i] / (1 - tail)
                present[i] = absent[i] * (tail if negative else 1 - tail)
                absent[i] *= 1 - tail if negative else tail
                down[i], up[i] = (common if negative else rare), (rare if negative else common)


@vectorised
def chain_slopes(
    mass: np.ndarray, rows: int, hazards: np.ndarray, slopes: np.ndarray, by_link: np.ndarray
) -> None:
    """Differentiate Σ mass × log cells: by the means into `slopes`, and add that by the links.

    `mass` is summed up the tree in place.
    """
    slopes[:] = 0.0
    for j in range(len(slopes) - 1, -1, -1):
        for u in range(1 << j):
            absent, present, out = mass[u], mass[u + 2**j], slopes[j]
            down, up, total = hazards[0, 2**j + u], hazards[1, 2**j + u], 0.0
            for i in range(rows):
                slope = present[i] * up[i] - absent[i] * down[i]
                out[i] += slope
                total += slope
                absent[i] += present[i]
            for earlier in range(j):
                by_link[j * (j - 1) // 2 + earlier] += total * (u >> earlier & 1)


@kernel
def log_chain_cell(u: int, means: np.ndarray, links: np.ndarray) -> float:
    """Pattern u's log-probability for one row, in any tail."""
    total = 0.0
    for j in range(len(means)):
        total += log_normal_cdf((2 * (u >> j & 1) - 1) * (means[j] + _shift(links, j, u)))
    return total
