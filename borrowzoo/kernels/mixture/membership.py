"""Which sources share a cluster.

The sources' means, and the clusters' weights, offsets and typical characteristics, are summed out.
Besides Gibbs steps for one source, blocks of sources are placed afresh one after another and
accepted by Metropolis-Hastings, which splits and merges clusters that Gibbs steps would never leave.
"""

import math
from typing import NamedTuple

import numpy as np

from ..jit import kernel
from .choice import choose, choose_by_logs
from .state import Priors, Sources, State

# Columns of a cluster's totals. The numeric characteristics follow, and then the levels' counts.
SIZE, PRECISION, PULL, NUMERIC = range(4)
GIBBS, DRAW, RETRACE = range(3)


class Setting(NamedTuple):
    """What the placing of sources is conditional on."""

    residual: np.ndarray  # each sample mean, less the centre and the regression
    noise: np.ndarray  # its variance about its cluster's offset
    between: float  # the offsets' variance
    share: np.ndarray


@kernel
def update_clusters(
    sources: Sources, priors: Priors, state: State, rng: np.random.Generator
) -> None:
    """Draw each source's cluster given the others'."""
    now = state.scalars[0]
    setting = _setting(sources, priors, state, now.clustered, now.continuous, state.share)
    everyone, labels = np.arange(len(state.cluster)), np.arange(priors.clusters)
    _place(sources, priors, setting, everyone, labels, state.cluster, np.int64(GIBBS), rng)


@kernel
def redraw_pair(sources: Sources, priors: Priors, state: State, rng: np.random.Generator) -> None:
    """Propose to divide the members of two clusters anew; either may be, or become, empty."""
    if priors.clusters == 1:
        return
    now, cluster = state.scalars[0], state.cluster
    # A pair's chance depends on its total size alone, which the move does not change.
    labels = np.full(2, np.int64(cluster[int(rng.random() * len(cluster))]))
    labels[1] = (labels[0] + 1 + int(rng.random() * (priors.clusters - 1))) % priors.clusters
    setting = _setting(sources, priors, state, now.clustered, now.continuous, state.share)
    _redraw(sources, priors, setting, setting, labels, cluster, rng)


@kernel
def redraw_partition(
    sources: Sources, priors: Priors, state: State, rng: np.random.Generator
) -> None:
    """Propose a whole new partition, with the two switches and some shares from their priors."""
    now, share = state.scalars[0], state.share.copy()
    switches = choose_by_logs(priors.log_structure[:, now.regressed].flatten(), rng.random())
    clustered, continuous = np.int8(switches // 2), np.int8(switches % 2)
    chosen, every = int(rng.random() * len(share)), rng.random() < 0.3
    for j in range(len(share)):
        if every or j == chosen:
            share[j] = priors.shares[choose_by_logs(priors.log_share.copy(), rng.random())]
    old = _setting(sources, priors, state, now.clustered, now.continuous, state.share)
    new = _setting(sources, priors, state, clustered, continuous, share)
    if _redraw(sources, priors, old, new, np.arange(priors.clusters), state.cluster, rng):
        now.clustered, now.continuous = clustered, continuous
        for j in range(len(share)):
            state.share[j] = share[j]


@kernel
def _setting(
    sources: Sources,
    priors: Priors,
    state: State,
    clustered: int,
    continuous: int,
    share: np.ndarray,
) -> Setting:
    now = state.scalars[0]
    spread = now.spread if continuous else priors.tight_spread
    residual, noise = np.empty(len(state.theta)), np.empty(len(state.theta))
    for h in range(len(residual)):
        residual[h] = sources.mean[h] - now.centre
        for term in range(len(state.beta)):
            residual[h] -= sources.design[h, term] * state.beta[term]
        noise[h] = state.variance[h] / sources.count[h] + spread**2 * state.tail[h]
    return Setting(residual, noise, clustered * now.separation**2, share)


@kernel
def _redraw(
    sources: Sources,
    priors: Priors,
    old: Setting,
    new: Setting,
    labels: np.ndarray,
    cluster: np.ndarray,
    rng: np.random.Generator,
) -> bool:
    """Place the members of the clusters `labels` afresh, in random order, if that is accepted."""
    order, members = np.zeros(len(cluster), np.int64), 0
    for h in range(len(cluster)):
        for label in labels:
            if cluster[h] == label:
                slot = int(rng.random() * (members + 1))
                order[members] = order[slot]
                order[slot] = h
                members += 1
    order, proposal = order[:members], cluster.copy()
    log_ratio = _place(sources, priors, new, order, labels, proposal, np.int64(DRAW), rng)
    log_ratio -= _place(sources, priors, old, order, labels, cluster, np.int64(RETRACE), rng)
    if not log_ratio > -rng.standard_exponential():
        return False
    for h in order:
        cluster[h] = proposal[h]
    return True


@kernel(fastmath={"arcp", "contract", "reassoc"})
def _place(
    sources: Sources,
    priors: Priors,
    setting: Setting,
    order: np.ndarray,
    labels: np.ndarray,
    cluster: np.ndarray,
    mode: int,
    rng: np.random.Generator,
) -> float:
    """Put each source of `order` in one of the clusters `labels`.

    GIBBS moves each with the others in place. DRAW fills the clusters from empty, and RETRACE
    follows the path by which DRAW would have reached `cluster`; both return the log of the
    posterior density over the path's probability, up to a constant.
    """
    numeric, levels, frequency = sources.numeric, sources.levels, sources.frequency
    residual, noise, between, share = setting
    numerics = numeric.shape[1]
    counts = NUMERIC + numerics
    totals = np.zeros((priors.clusters, counts + len(frequency)))

    def count(h: int, sign: float) -> None:
        k = cluster[h]
        totals[k, SIZE] += sign
        kept = 1.0 if totals[k, SIZE] else 0.0  # leaves no rounding error in an emptied cluster
        totals[k, PRECISION] = kept * (totals[k, PRECISION] + sign / noise[h])
        totals[k, PULL] = kept * (totals[k, PULL] + sign * residual[h] / noise[h])
        for j in range(numerics):
            totals[k, NUMERIC + j] += sign * numeric[h, j]
        for j in range(levels.shape[1]):
            totals[k, counts + levels[h, j]] += sign

    if mode == GIBBS:
        for h in order:
            count(h, 1.0)
    # A proposal opens clusters more readily than the prior does.
    openness = priors.concentration if mode == GIBBS else 0.5 / len(labels)
    weight, distance, log_weight = np.empty(len(labels)), np.empty(len(labels)), 0.0
    for h in order:
        if mode == GIBBS:
            count(h, -1.0)
        empty, nearest = -1, np.inf
        for slot in range(len(labels)):
            k = labels[slot]
            size = totals[k, SIZE]
            if not size:
                if empty >= 0:  # empty clusters are all alike
                    continue
                empty = slot
            uncertainty = between / (1 + between * totals[k, PRECISION])
            volume = noise[h] + uncertainty
            squared = (residual[h] - uncertainty * totals[k, PULL]) ** 2 / volume
            for j in range(numerics):
                r = share[j]
                gain = r / (1 - r + size * r)
                variance = (1 - r) * (1 + gain)
                squared += (numeric[h, j] - gain * totals[k, NUMERIC + j]) ** 2 / variance
                volume *= variance
            chance = (size + openness) / math.sqrt(volume)
            for j in range(levels.shape[1]):
                r, level = share[numerics + j], levels[h, j]
                chance *= 1 - r + r * totals[k, counts + level] / frequency[level]
                chance /= 1 - r + r * size
            weight[slot], distance[slot], nearest = chance, squared, min(nearest, squared)
        total = 0.0
        for slot in range(len(labels)):
            if totals[labels[slot], SIZE] or slot == empty:
                weight[slot] *= math.exp(0.5 * (nearest - distance[slot]))
            else:
                weight[slot] = weight[empty]
            total += weight[slot]
        if mode != RETRACE:
            cluster[h] = labels[choose(weight, rng.random())]
        if mode != GIBBS:
            size = totals[cluster[h], SIZE]
            log_weight += math.log(total * (size + priors.concentration) / (size + openness))
            log_weight -= 0.5 * nearest
        count(h, 1.0)
    return log_weight
