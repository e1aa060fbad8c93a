"""One primary source with its supplements, selected and given their prior: ready to solve."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...kernels.mem.patterns import PatternPrior
from ...kernels.mem.posterior import Evidence, Posterior
from ...kernels.mem.urn import default_probability, urn_log_marginals
from ...priors.mem import ModelWeights, Selection, Sources


@dataclass(frozen=True)
class Problem:
    """`unit` gives each source's place in `evidence`: 0 is the primary, and -1 is not selected."""

    primary: int
    unit: np.ndarray
    evidence: Evidence
    patterns: PatternPrior
    notes: list[str]

    def solve(self, max_esss: float | None) -> Posterior:
        # On copies, or every primary's problem would keep the large arrays that solving caches.
        evidence = replace(self.evidence, family=replace(self.evidence.family))
        posterior = Posterior.solve(evidence, replace(self.patterns))
        return posterior if max_esss is None else posterior.capped(max_esss)

    def by_source(self, probabilities: np.ndarray) -> np.ndarray:
        """The units' inclusion probabilities, spread over all sources."""
        return np.concatenate([[1], probabilities, [0]])[self.unit]


def pose(
    primary: int,
    everyone: Evidence,
    sources: Sources,
    inclusion: ModelWeights,
    select: Selection | None,
    published: bool,
) -> Problem:
    """The problem of source number `primary`; `everyone` and `sources` are in the labels' order."""
    order = np.r_[primary, :primary, primary + 1 : len(sources.labels)]
    evidence, unit = everyone.take(order), np.arange(len(order))
    if select is not None and len(order) > 1:
        unit = _selected(evidence, select)
        kept = np.flatnonzero(unit >= 0)
        evidence = Evidence.of(evidence.family.take(kept).merge(unit[kept]), evidence.prior)
    probability = default_probability(np.count_nonzero(evidence.family.size[1:]))
    seen = _reordered(sources, order, 0.5 if published else float(probability))
    patterns = inclusion.pattern_prior(seen, np.maximum(unit[1:] - 1, -1))
    return Problem(primary, unit[np.argsort(order)], evidence, patterns, inclusion.notes(seen))


def with_urn(problems: list[Problem], everyone: Evidence, selected: bool) -> list[Problem]:
    """These problems under the urn. Unless their supplements were `selected`, they share one."""
    if selected:
        logs = [urn_log_marginals(problem.evidence, np.array([0]))[0] for problem in problems]
    else:
        shared = urn_log_marginals(everyone, np.array([problem.primary for problem in problems]))
        logs = [row[np.argsort(problem.unit)] for row, problem in zip(shared, problems)]
    return [
        replace(problem, evidence=replace(problem.evidence, log_marginals=row))
        for row, problem in zip(logs, problems)
    ]


def _selected(evidence: Evidence, select: Selection) -> np.ndarray:
    scores = evidence.pairwise_inclusion()
    # Ties fall to the statistics, and not to the labels, so that renaming changes nothing.
    family = evidence.family
    ranked = np.lexsort((family.mean[1:], -family.size[1:], -scores.round(12)))
    unit = np.full(len(scores) + 1, -1)
    unit[0] = 0
    for number, group in enumerate(select.choose(scores[ranked]), 1):
        members = 1 + ranked[np.atleast_1d(group)]
        if not len(members) or (unit[members] >= 0).any():
            raise ValueError(f"{type(select).__name__}.choose gave an empty or overlapping group.")
        unit[members] = number
    return unit


def _reordered(sources: Sources, order: np.ndarray, probability: float) -> Sources:
    def taken(columns: dict[Any, Any]) -> dict[Any, Any]:
        return {name: values[..., order] for name, values in columns.items()}

    return replace(
        sources,
        labels=[sources.labels[h] for h in order],
        estimates=sources.estimates[order],
        sizes=sources.sizes[order],
        characteristics=taken(sources.characteristics),
        parameters=taken(sources.parameters),
        default_probability=probability,
    )
