"""Finds residuals whose spread is not the same in all rows, though one `sigma` serves them all."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc, ndtri

from ...reader import Finding
from ...tables.labels import listed
from .layout import Grouping

WIDER = 1.5  # a sandwich variance over the model's, or a group's SD over the other groups'
MUCH_WIDER = 3.0
_LEVEL = 0.005
_PAIRINGS = 10


def spread_by_term(
    design: np.ndarray, terms: Sequence[str], residuals: np.ndarray
) -> list[Finding]:
    """Sandwich variances against the model's."""
    if not (varies := np.ptp(design, axis=0) > 0).any():
        return []
    design = design[:, varies] - design[:, varies].mean(axis=0)
    design /= np.linalg.norm(design, axis=0)
    pulls = design @ np.linalg.pinv(design.T @ design, rtol=1e-12, hermitian=True)
    shares = pulls**2 / np.sum(pulls**2, axis=0)
    # A row of high leverage draws the fit to itself, which hides its error.
    leverages = np.sum(pulls * design, axis=1) + 1 / len(design)
    squares = residuals**2 / (1 - leverages).clip(0.01)
    ratios, level = squares @ shares / np.mean(squares), _LEVEL / varies.sum()
    # A mild excess is judged by ranks, so that a few outliers are not taken for a pattern.
    ranks = (squares.argsort().argsort() + 0.5) / len(squares) - 0.5
    errors = np.linalg.norm(shares - 1 / len(squares), axis=0) / np.sqrt(12)
    unequal = (ratios > WIDER) & (ranks @ shares > -ndtri(level) * errors)
    # Ranks cannot convict a few rows that decide a slope. Their size can (Satterthwaite).
    freedoms = 1 / np.sum(shares**2, axis=0)
    unequal |= (ratios > MUCH_WIDER) & (chdtrc(freedoms, freedoms * ratios) < level)
    if not unequal.any():
        return []
    names = listed(np.array(terms)[varies][unequal].tolist())
    what = (
        f"The residuals are larger in the rows that say most about {names}, whose interval "
        f"should be up to {np.sqrt(ratios[unequal].max()):.1f} times as wide."
    )
    advice = "Transform the outcome or a skewed predictor, or use a family that suits the outcome."
    return [Finding(what, advice)]


def spread_by_group(grouping: Grouping, levels: np.ndarray, residuals: np.ndarray) -> list[Finding]:
    """Each group's residual SD against that of the others."""
    kept = np.bincount(levels)[levels] > len(grouping.terms)
    present, levels = np.unique(levels[kept], return_inverse=True)
    residuals, sizes = residuals[kept], np.bincount(levels)
    if len(present) < 2:
        return []
    deviations = residuals - (np.bincount(levels, residuals) / sizes)[levels]
    totals, freedoms = np.bincount(levels, deviations**2), sizes - 1
    others = (totals.sum() - totals) / (freedoms.sum() - freedoms)
    ratios = np.sqrt(totals / freedoms / others.clip(1e-12 * totals.sum() + 1e-300))
    if ratios.max() < WIDER or not _spreads_differ(levels, residuals):
        return []
    widest = listed([grouping.labels[present[ratios.argmax()]]])
    what = (
        f"The residuals' spread differs between the groups of {grouping.name!r}: that of {widest} "
        f"is {ratios.max():.1f} times the others'. Such a group's own interval is too narrow."
    )
    advice = (
        "Transform the outcome, use a family that suits it, or fit the groups' own estimates "
        "with se=."
    )
    return [Finding(what, advice, bool(ratios.max() > MUCH_WIDER))]


def _spreads_differ(levels: np.ndarray, residuals: np.ndarray) -> bool:
    """Savage's rank test on the gaps within pairs of a group's rows, averaged over pairings.

    Unlike deviations from a small group's mean, the gaps are independent however skewed the rows.
    """
    rng, sizes, statistics = np.random.default_rng(0), np.bincount(levels), []
    pairs = sizes // 2
    group = np.repeat(np.arange(len(sizes)), pairs)
    first = 2 * np.arange(len(group)) + (np.cumsum(sizes % 2) - sizes % 2)[group]
    ordered = np.cumsum(1 / np.arange(len(group), 0, -1)) - 1
    for _ in range(_PAIRINGS):
        shuffled = residuals[np.argsort(levels + rng.random(len(levels)))]
        gaps = abs(shuffled[first] - shuffled[first + 1])
        gaps = np.round(gaps / max(gaps.max(), 1e-300), 12)  # so that rounding breaks no tie
        _, which, counts = np.unique(gaps, return_inverse=True, return_counts=True)
        scores = (np.add.reduceat(ordered, counts.cumsum() - counts) / counts)[which]
        between = np.sum(np.bincount(group, scores) ** 2 / pairs)
        statistics.append(between / max(scores.var(ddof=1), 1e-12))
    # The average varies less than one pairing's statistic, so the true level is far lower.
    return bool(chdtrc(len(sizes) - 1, np.mean(statistics)) < 4 * _LEVEL)
