"""`cholesky` for a stack of small systems with one pattern, whose last axis is the draws."""

from itertools import pairwise

import numpy as np

from ..elementary import vectorised
from .sparsity import Pattern


def factorise(pattern: Pattern, values: np.ndarray) -> np.ndarray:
    """Overwrite the (entry, draw) `values`, whose tail is c alone, and return log |L|."""
    starts, targets = pattern.starts.tolist(), iter(pattern.targets)
    for first, end in pairwise(starts[:-1]):
        values[first] **= 0.5
        values[first + 1 : end] /= values[first]
        for a in range(first + 1, end):
            for b in range(a, end - 1):
                values[next(targets)] -= values[a] * values[b]
            values[starts[pattern.rows[a] + 1] - 1] -= values[a] * values[end - 1]
    return np.log(values[starts[:-2]]).sum(axis=0)


@vectorised
def solve(pattern: Pattern, factor: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The (point, unknown, draw) P⁻¹c + L⁻ᵀz, for each z of the (point, unknown) `noise`."""
    starts, draws = pattern.starts, factor.shape[1]
    solution = np.empty((len(noise), noise.shape[1], draws))
    for point in range(len(noise)):
        for column in range(noise.shape[1] - 1, -1, -1):
            first, last = np.int64(starts[column]), np.int64(starts[column + 1]) - 1
            own, z = solution[point, column], noise[point, column]
            for d in range(draws):
                own[d] = z + factor[last, d]
            for a in range(first + 1, last):
                later = solution[point, pattern.rows[a]]
                for d in range(draws):
                    own[d] -= factor[a, d] * later[d]
            for d in range(draws):
                own[d] /= factor[first, d]
    return solution


@vectorised
def squared_distance(pattern: Pattern, factor: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The (point, draw) (u - P⁻¹c)'P(u - P⁻¹c), for each u of the (point, unknown, draw) points."""
    starts, draws = pattern.starts, factor.shape[1]
    total, white = np.zeros((len(points), draws)), np.empty(draws)
    for point in range(len(points)):
        for column in range(points.shape[1]):
            last = np.int64(starts[column + 1]) - 1
            for d in range(draws):
                white[d] = -factor[last, d]
            for a in range(np.int64(starts[column]), last):
                coordinate = points[point, pattern.rows[a]]
                for d in range(draws):
                    white[d] += factor[a, d] * coordinate[d]
            for d in range(draws):
                total[point, d] += white[d] * white[d]
    return total
