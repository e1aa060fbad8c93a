"""The intercepts and smooth terms of all components, updated together.

A coefficient is `raw * sd * SIZES[size]`, with `raw` standard normal. Its size is drawn with the
probabilities `shares[group]`, which have a Dirichlet prior: so a group of terms learns how many of
them matter. An intercept has group -1 and always the full size.
"""

import math
from typing import NamedTuple

import numpy as np

from .inner import inner_kernel, lean_kernel, vector_kernel
from .rows import ZERO, padded
from .variates import to_dirichlet

SIZES = np.array([0.0, 0.06, 0.25, 1.0])
JOINT_LIMIT = 150  # the joint draw costs the cube of its size


class Smooth(NamedTuple):
    """Term j is `features[feature[j]]` times the multiplier of `component[j]`."""

    features: np.ndarray
    feature: np.ndarray
    component: np.ndarray
    gram: np.ndarray  # (source, term, term) sums of products
    sd: np.ndarray
    group: np.ndarray
    concentration: np.ndarray
    raw: np.ndarray
    size: np.ndarray
    shares: np.ndarray


@inner_kernel
def update_smooth(
    smooth: Smooth,
    multipliers: np.ndarray,
    score: np.ndarray,
    precisions: np.ndarray,
    mean: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Update the terms and `mean`, given each row's precision-weighted residual in `score`."""
    terms = len(smooth.sd)
    by_component = np.empty(multipliers.shape, np.float32)
    for f in range(len(multipliers)):
        for i in range(len(mean)):
            by_component[f, i] = multipliers[f, i] * score[i]
    gradient, change = np.empty(terms), np.zeros(terms)
    for j in range(terms):
        gradient[j] = _dot(smooth.features[smooth.feature[j]], by_component[smooth.component[j]])
    _draw_singly(smooth, precisions, gradient, change, np.empty(len(SIZES)), rng)
    _draw_jointly(smooth, precisions, gradient, change, rng)
    _draw_shares(smooth, rng)

    moved = np.empty(len(mean))
    for f in range(len(multipliers)):
        moved.fill(0.0)
        for j in range(terms):
            if smooth.component[j] == f and change[j] != 0:
                _add(moved, change[j], smooth.features[smooth.feature[j]])
        for i in range(len(mean)):
            mean[i] += multipliers[f, i] * moved[i]


@lean_kernel
def _draw_singly(
    smooth: Smooth,
    precisions: np.ndarray,
    gradient: np.ndarray,
    change: np.ndarray,
    odds: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Each term's size with its coefficient integrated out, and then the coefficient."""
    for j in range(len(gradient)):
        if smooth.group[j] < 0:
            continue
        old = smooth.raw[j] * _spread(smooth, j)
        information = _information(smooth.gram, precisions, j, j)
        pull, variance = gradient[j] + information * old, smooth.sd[j] ** 2
        largest, total = 0.5 * pull**2 * variance / (1 + information * variance), 0.0
        for size in range(len(SIZES)):
            prior = variance * SIZES[size] ** 2
            shrink = 1 / (1 + information * prior)
            evidence = math.exp(0.5 * pull**2 * prior * shrink - largest) * math.sqrt(shrink)
            total += smooth.shares[smooth.group[j], size] * evidence
            odds[size] = total
        threshold, size = rng.random() * total, 0
        while size < len(SIZES) - 1 and odds[size] <= threshold:
            size += 1
        smooth.size[j] = size
        spread = _spread(smooth, j)
        shrink = 1 / (1 + information * spread**2)
        smooth.raw[j] = pull * spread * shrink + math.sqrt(shrink) * rng.standard_normal()
        change[j] = smooth.raw[j] * spread - old
        if change[j] != 0:
            for source in range(len(precisions)):
                _add(gradient, -change[j] * precisions[source], smooth.gram[source, j])


@inner_kernel
def _draw_jointly(
    smooth: Smooth,
    precisions: np.ndarray,
    gradient: np.ndarray,
    change: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """One Gaussian draw of the terms in use. It moves along the ridges between components."""
    active, count = np.empty(JOINT_LIMIT, np.int64), 0
    for size in range(len(SIZES) - 1, 0, -1):
        for j in range(len(gradient)):
            if smooth.size[j] == size and count < JOINT_LIMIT:
                active[count], count = j, count + 1
    # The data's information on the raw coefficients, and in a last row the log-posterior's slope.
    entries, spread = np.empty((count + 1, count)), np.empty(count)
    for a in range(count):
        j = active[a]
        spread[a] = _spread(smooth, j)
        for b in range(a + 1):
            information = _information(smooth.gram, precisions, j, active[b])
            entries[a, b] = information * spread[a] * spread[b]
        entries[count, a] = gradient[j] * spread[a] - smooth.raw[j]
    factor = np.zeros((count + 1, padded(count)))
    _factorise(entries, factor)
    step = factor[count]
    for a in range(count):
        step[a] += rng.standard_normal()
    for a in range(count - 1, -1, -1):
        step[a] /= factor[a, a]
        _add(step[:a], -step[a], factor[a])
        smooth.raw[active[a]] += step[a]
        change[active[a]] += step[a] * spread[a]


@lean_kernel
def _factorise(entries: np.ndarray, factor: np.ndarray) -> None:
    """Fill a zeroed `factor` with L, where L L' = I + `entries`; a further row v becomes L⁻¹ v.

    It goes by columns, whose entries do not wait for each other, and in whole vectors.
    """
    for b in range(entries.shape[1]):
        pivot = factor[b][: padded(b)]  # still 0 from b on
        diagonal = math.sqrt(1 + max(entries[b, b] - _dot(pivot, pivot), 0.0))
        for a in range(b + 1, len(entries)):
            factor[a, b] = (entries[a, b] - _dot(pivot, factor[a])) / diagonal
        factor[b, b] = diagonal


@lean_kernel
def _draw_shares(smooth: Smooth, rng: np.random.Generator) -> None:
    for group in range(len(smooth.shares)):
        for size in range(len(SIZES)):
            smooth.shares[group, size] = smooth.concentration[group, size]
    for j in range(len(smooth.size)):
        if smooth.group[j] >= 0:
            smooth.shares[smooth.group[j], smooth.size[j]] += 1
    for group in range(len(smooth.shares)):
        to_dirichlet(smooth.shares[group], rng)


@lean_kernel
def _spread(smooth: Smooth, j: int) -> float:
    return smooth.sd[j] * SIZES[smooth.size[j]]


@lean_kernel
def _information(gram: np.ndarray, precisions: np.ndarray, j: int, k: int) -> float:
    total = 0.0
    for source in range(len(precisions)):
        total += precisions[source] * gram[source, j, k]
    return total


@vector_kernel
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = ZERO  # widens only if the arrays are float64
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@vector_kernel
def _add(target: np.ndarray, factor: float, values: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] += factor * values[i]
