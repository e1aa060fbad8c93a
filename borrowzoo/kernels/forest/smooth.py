"""The intercepts and smooth terms of all components, updated together.

A coefficient is `raw * sd * SIZES[size]`, with `raw` standard normal. Its size is drawn with the
probabilities `shares[group]`, which have a Dirichlet prior: so a group of terms learns how many of
them matter. An intercept has group -1 and always the full size.
"""

import math
from typing import NamedTuple

import numpy as np

from .inner import inner_kernel, lean_kernel
from .linear import add_multiple, dot, factorise, multiply, triple_dot
from .rows import BLOCK, padded
from .variates import to_dirichlet

SIZES = np.array([0.0, 0.06, 0.25, 1.0])
JOINT_LIMIT = 150  # the joint draw costs the cube of its size


class Smooth(NamedTuple):
    """Term j is `features[feature[j]]` times the multiplier of `component[j]`."""

    features: np.ndarray
    factors: np.ndarray  # two features whose product each feature is; 0 is the constant
    feature: np.ndarray
    component: np.ndarray
    by_feature: np.ndarray  # the terms, with those that share a feature together
    gram: np.ndarray  # (error scale, term, term) sums of products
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
    gradient, change = np.zeros(len(smooth.sd)), np.zeros(len(smooth.sd))
    weighted = np.empty((len(multipliers), BLOCK), np.float32)
    _find_gradient(smooth, multipliers, score, weighted, gradient)
    _draw_singly(smooth, precisions, gradient, change, np.empty(len(SIZES)), rng)
    _draw_jointly(smooth, precisions, gradient, change, rng)
    _draw_shares(smooth, rng)
    _move_mean(smooth, multipliers, change, np.empty(BLOCK), mean)


@lean_kernel
def _find_gradient(
    smooth: Smooth,
    multipliers: np.ndarray,
    score: np.ndarray,
    weighted: np.ndarray,
    gradient: np.ndarray,
) -> None:
    """By blocks of rows, in whose cache a shared feature or the factors of a product remain."""
    for start in range(0, len(score), BLOCK):
        block = slice(start, start + BLOCK)
        for f in range(len(multipliers)):
            multiply(multipliers[f][block], score[block], weighted[f])
        for j in smooth.by_feature:
            feature = smooth.feature[j]
            first, second = smooth.factors[feature, 0], smooth.factors[feature, 1]
            values, own = smooth.features[first][block], weighted[smooth.component[j]]
            if second:
                gradient[j] += triple_dot(values, smooth.features[second][block], own)
            else:
                gradient[j] += dot(values, own)


@lean_kernel
def _move_mean(
    smooth: Smooth, multipliers: np.ndarray, change: np.ndarray, room: np.ndarray, mean: np.ndarray
) -> None:
    for start in range(0, len(mean), BLOCK):
        block = slice(start, start + BLOCK)
        own = mean[block]
        moved = room[: len(own)]
        for f in range(len(multipliers)):
            for i in range(len(own)):
                moved[i] = 0.0
            for j in range(len(change)):
                if smooth.component[j] == f and change[j] != 0:
                    add_multiple(moved, change[j], smooth.features[smooth.feature[j]][block])
            multiplier = multipliers[f][block]
            for i in range(len(own)):
                own[i] += multiplier[i] * moved[i]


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
        for source in range(len(precisions)):
            if change[j] != 0 and smooth.gram[source, j, j] > 0:
                add_multiple(gradient, -change[j] * precisions[source], smooth.gram[source, j])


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
    factorise(entries, factor)
    step = factor[count]
    for a in range(count):
        step[a] += rng.standard_normal()
    for a in range(count - 1, -1, -1):
        step[a] /= factor[a, a]
        add_multiple(step[:a], -step[a], factor[a])
        smooth.raw[active[a]] += step[a]
        change[active[a]] += step[a] * spread[a]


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
