"""The marginal likelihood of a supplement that does not share the primary's parameter.

Under a vague prior alone, supplements that agree with each other can be explained only by sharing
the primary's theta, and a few of them outvote any primary. So each may instead resemble one of the
other supplements, as in a Pólya urn:

    m_h <- (m_h + sum over the other supplements k of integral L_h(theta) p(theta | k)) / H.

The vaguer the prior is beside the data, the more a chance agreement counts (Lindley's paradox). So
m_h also has a floor, at which perfect agreement gives a lone supplement odds of `MAX_ODDS`.
"""

from typing import Any

import numpy as np

from .posterior import Evidence
from .quadrature import integrate

MAX_ODDS = 7


def default_probability(supplements: Any) -> Any:
    """The prior inclusion probability: 1/2 for one supplement, and under two expected of many."""
    return 2 / (np.maximum(supplements, 1) + 3)


def urn_log_marginals(evidence: Evidence, primaries: np.ndarray) -> np.ndarray:
    """(primary, source) log marginals, with each of these sources in turn as the primary."""
    family, own = evidence.family, evidence.log_marginals
    informed = family.size > 0  # a source with no trials takes no part
    supplements = np.maximum(informed.sum() - informed[primaries, None], 1)
    logs = np.tile(own, (len(primaries), 1))
    if supplements.max() > 1:
        logs += informed * (_log_resemblance(evidence, primaries) - np.log(supplements))
    probability = default_probability(supplements)
    highest = family.log_likelihood(np.array([-1e300]), np.array([1e300]), slice(None))
    information = family.information()
    share = information[primaries, None] / np.maximum(
        information[primaries, None] + information, np.finfo(float).tiny
    )
    with np.errstate(divide="ignore"):
        floor = highest + np.log(probability / (1 - probability) / MAX_ODDS * np.sqrt(share))
    logs = np.maximum(logs, floor)
    logs[np.arange(len(primaries)), primaries] = own[primaries]
    return logs


def _log_resemblance(evidence: Evidence, primaries: np.ndarray) -> np.ndarray:
    """log(1 + the sum over k of the integral of p r_h r_k), where r = L / m and p is the prior.

    The sources' posteriors are added up once, which keeps the cost linear in their number.
    """
    # `ratios` skips the first source, so one is put before them all.
    everyone = evidence.take(np.r_[0, : len(evidence.log_marginals)])

    def log_sum(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        return np.concatenate([_log_row_sums(r) for _, r in everyone.ratios(lower, upper)])

    integral = integrate(everyone.log_prior, *everyone.peaks(), np.zeros_like, log_sum)
    matters = integral.mass > 1e-20
    nodes = integral.nodes[matters]
    half_log_weight = (everyone.log_prior(nodes) + np.log(integral.weights[matters])) / 2
    total = np.zeros((len(primaries), len(evidence.log_marginals)))
    for block, ratios in everyone.ratios(nodes, nodes):
        roots = np.exp(np.clip(ratios + half_log_weight[block, None], -300, 300))
        roots *= evidence.family.size > 0
        others = roots.sum(axis=1, keepdims=True) - roots
        total += np.einsum("nh,nh->h", roots, others) - roots[:, primaries].T @ roots
    return np.log1p(np.maximum(total, 0))


def _log_row_sums(logs: np.ndarray) -> np.ndarray:
    """As SciPy's logsumexp, without its several copies of a block."""
    top = logs.max(axis=1)
    return top + np.log(np.exp(logs - top[:, None]).sum(axis=1))
