"""Compiled sums over inclusion patterns, for `factored.Factored`.

At one point, independent inclusion leaves supplement h in with probability q_h. The sum over
patterns is that model's total, times the mean under q of the tilt

    flat + empty * [k = 0] + k² * sum_j weight_j * prod_{h included} decay_hj.

That mean is bounded, so it needs no logarithms: a component that underflows does not matter.
"""

from typing import NamedTuple

import numpy as np

from ..choice import choose
from ..elementary import exp, log, vectorised
from ..jit import kernel

_TINY = 1e-150  # keeps products clear of subnormal numbers, which are slow


class Tilted(NamedTuple):
    """The prior: independent inclusion, times the tilt."""

    log_in: np.ndarray
    log_out: np.ndarray
    decay: np.ndarray  # (supplement, component)
    weight: np.ndarray
    flat: float
    empty: float


@kernel
def log_sum(ratios: np.ndarray, prior: Tilted) -> np.ndarray:
    """The log of the sum at each point."""
    logs = np.empty(len(ratios))
    shares, moments = _workspace(prior)
    for i in range(len(ratios)):
        logs[i] = _independent(ratios[i], prior, shares)
        logs[i] += np.log(_mean_tilt(shares, prior, moments))
    return logs


@kernel(fastmath={"reassoc", "contract"})
def inclusion(ratios: np.ndarray, mass: np.ndarray, prior: Tilted) -> np.ndarray:
    """Each supplement's share of the sum, averaged over the points."""
    total, decay, weight = np.zeros(ratios.shape[1]), prior.decay, prior.weight
    shares, moments = _workspace(prior)
    for i in range(len(ratios)):
        _independent(ratios[i], prior, shares)
        scale = mass[i] / _mean_tilt(shares, prior, moments)
        zeroth, first, second = weight * moments[0], weight * moments[1], weight * moments[2]
        for h in range(len(total)):
            included = prior.flat * shares[0, h]
            for j in range(len(weight)):
                on = shares[0, h] * decay[h, j]
                p = on / (on + shares[1, h])
                # E[k² | h included] = E[k²] + (1 - p)(2 E[k] + 1 - 2p)
                included += p * (second[j] + (1 - p) * (2 * first[j] + (1 - 2 * p) * zeroth[j]))
            total[h] += scale * included
    return total


@kernel
def draw(ratios: np.ndarray, uniforms: np.ndarray, prior: Tilted) -> np.ndarray:
    """One pattern a point. k² counts ordered pairs of included ones: draw a pair, then the rest."""
    patterns, weight = np.zeros(ratios.shape, np.bool_), prior.weight
    shares, moments = _workspace(prior)
    for i in range(len(ratios)):
        _independent(ratios[i], prior, shares)
        _mean_tilt(shares, prior, moments)
        untilted = np.array([prior.flat, prior.empty * shares[1].prod()])
        j = choose(np.append(weight * moments[2], untilted), uniforms[i, 0])
        if j == len(weight):
            patterns[i] = uniforms[i, 3:] < shares[0]
        elif j < len(weight):
            on = shares[0] * prior.decay[:, j]
            p = on / (on + shares[1])
            patterns[i] = uniforms[i, 3:] < p
            one = choose(p * (1 + p.sum() - p), uniforms[i, 1])
            p[one] = 1
            patterns[i, one] = patterns[i, choose(p, uniforms[i, 2])] = True
    return patterns


@kernel
def _workspace(prior: Tilted) -> tuple[np.ndarray, np.ndarray]:
    return np.empty((2, len(prior.log_in))), np.empty((3, len(prior.weight)))


@vectorised
def _independent(ratios: np.ndarray, prior: Tilted, shares: np.ndarray) -> float:
    """The log total under independent inclusion; fills `shares` with q and 1 - q."""
    total, log_in, log_out, within, without = 0.0, prior.log_in, prior.log_out, shares[0], shares[1]
    for h in range(len(ratios)):
        on, off = log_in[h] + ratios[h], log_out[h]
        gap = abs(on - off)
        lesser = exp(-min(gap, 200.0)) * (gap < 200)
        most = 1 / (1 + lesser)
        within[h] = most if on > off else lesser * most
        without[h] = lesser * most if on > off else most
        total += (on if on > off else off) + log(1 + lesser)
    return total


@kernel(fastmath={"contract"})
def _mean_tilt(shares: np.ndarray, prior: Tilted, moments: np.ndarray) -> float:
    """The mean of the tilt; fills `moments` with each component's for 1, k and k²."""
    decay, weight = prior.decay, prior.weight
    if not (len(weight) or prior.empty):
        return prior.flat
    zeroth, first, second = moments[0], moments[1], moments[2]
    zeroth[:], first[:], second[:] = 1.0, 0.0, 0.0
    none = 1.0
    for h in range(shares.shape[1]):
        q, off, row = shares[0, h], shares[1, h], decay[h]
        none = none * off + _TINY
        for j in range(len(weight)):
            on = q * row[j]
            either = on + off
            second[j] = either * second[j] + on * (2 * first[j] + zeroth[j])
            first[j] = either * first[j] + on * zeroth[j]
            zeroth[j] = either * zeroth[j] + _TINY
    return prior.flat + prior.empty * none + (weight * second).sum()
