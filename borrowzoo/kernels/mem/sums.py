"""Compiled sums over inclusion patterns, for `patterns.Factored`.

At one point, independent inclusion leaves supplement h in with probability q_h. The sum over
patterns is that model's total, times the mean under q of

    flat + empty * [k = 0] + k² * sum_j weight_j * prod_{h included} decay_hj.

That mean is bounded, so it needs no logarithms: a component that underflows does not matter.
"""

import numpy as np

from ..jit import kernel

_TINY = 1e-150  # keeps products clear of subnormal numbers, which are slow


@kernel
def log_sum(
    ratios: np.ndarray,
    log_in: np.ndarray,
    log_out: np.ndarray,
    decay: np.ndarray,
    weight: np.ndarray,
    flat: float,
    empty: float,
) -> np.ndarray:
    """The log of the sum at each point."""
    logs = np.empty(len(ratios))
    shares, moments = np.empty((2, len(log_in))), np.empty((3, len(weight)))
    for i in range(len(ratios)):
        logs[i] = _independent(ratios[i], log_in, log_out, shares)
        logs[i] += np.log(_mean_tilt(shares, decay, weight, flat, empty, moments))
    return logs


@kernel(fastmath={"reassoc", "contract"})
def inclusion(
    ratios: np.ndarray,
    mass: np.ndarray,
    log_in: np.ndarray,
    log_out: np.ndarray,
    decay: np.ndarray,
    weight: np.ndarray,
    flat: float,
    empty: float,
) -> np.ndarray:
    """Each supplement's share of the sum, averaged over the points."""
    total = np.zeros(len(log_in))
    shares, moments = np.empty((2, len(log_in))), np.empty((3, len(weight)))
    for i in range(len(ratios)):
        _independent(ratios[i], log_in, log_out, shares)
        scale = mass[i] / _mean_tilt(shares, decay, weight, flat, empty, moments)
        zeroth, first, second = weight * moments[0], weight * moments[1], weight * moments[2]
        for h in range(len(log_in)):
            included = flat * shares[0, h]
            for j in range(len(weight)):
                on = shares[0, h] * decay[h, j]
                p = on / (on + shares[1, h])
                # E[k² | h included] = E[k²] + (1 - p)(2 E[k] + 1 - 2p)
                included += p * (second[j] + (1 - p) * (2 * first[j] + (1 - 2 * p) * zeroth[j]))
            total[h] += scale * included
    return total


@kernel
def draw(
    ratios: np.ndarray,
    uniforms: np.ndarray,
    log_in: np.ndarray,
    log_out: np.ndarray,
    decay: np.ndarray,
    weight: np.ndarray,
    flat: float,
    empty: float,
) -> np.ndarray:
    """One pattern a point. k² counts ordered pairs of included ones: draw a pair, then the rest."""
    patterns = np.zeros(ratios.shape, np.bool_)
    shares, moments = np.empty((2, len(log_in))), np.empty((3, len(weight)))
    for i in range(len(ratios)):
        _independent(ratios[i], log_in, log_out, shares)
        _mean_tilt(shares, decay, weight, flat, empty, moments)
        parts = np.append(weight * moments[2], np.array([flat, empty * shares[1].prod()]))
        j = choose(parts, uniforms[i, 0])
        if j == len(weight):
            patterns[i] = uniforms[i, 3:] < shares[0]
        elif j < len(weight):
            on = shares[0] * decay[:, j]
            p = on / (on + shares[1])
            patterns[i] = uniforms[i, 3:] < p
            one = choose(p * (1 + p.sum() - p), uniforms[i, 1])
            p[one] = 1
            patterns[i, one] = patterns[i, choose(p, uniforms[i, 2])] = True
    return patterns


@kernel
def choose(weights: np.ndarray, uniform: float) -> int:
    """An index with probability proportional to its weight."""
    ends = np.cumsum(weights)
    return min(int(np.searchsorted(ends, uniform * ends[-1], side="right")), len(ends) - 1)


@kernel
def subset_sums(values: np.ndarray) -> np.ndarray:
    """The sum of every subset; bit h of its index says whether it holds `values[h]`."""
    totals = np.zeros(1 << len(values))
    for h in range(len(values)):
        for subset in range(1 << h):
            totals[subset + (1 << h)] = totals[subset] + values[h]
    return totals


@kernel
def _independent(
    ratios: np.ndarray, log_in: np.ndarray, log_out: np.ndarray, shares: np.ndarray
) -> float:
    """The log total under independent inclusion; fills `shares` with q and 1 - q."""
    total, product = 0.0, 1.0
    for h in range(len(ratios)):
        on, off = log_in[h] + ratios[h], log_out[h]
        lesser = np.exp(-abs(on - off)) if abs(on - off) < 200 else 0.0
        most = 1 / (1 + lesser)
        shares[0, h], shares[1, h] = (most, lesser * most) if on > off else (lesser * most, most)
        total += max(on, off)
        product *= 1 + lesser
        if product > 1e300:
            total, product = total + np.log(product), 1.0
    return total + np.log(product)


@kernel(fastmath={"contract"})
def _mean_tilt(
    shares: np.ndarray,
    decay: np.ndarray,
    weight: np.ndarray,
    flat: float,
    empty: float,
    moments: np.ndarray,
) -> float:
    """The module docstring's mean; fills `moments` with each component's for 1, k and k²."""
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
    return flat + empty * none + (weight * second).sum()
