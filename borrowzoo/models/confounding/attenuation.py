"""How far a log odds ratio given the score falls short of that given all the confounders.

An odds ratio is not collapsible: leaving out a risk factor shrinks it, even if the exposure is
balanced on that factor. The ratio of the two slopes is the mean variance p(1 - p) of the outcome
with the factor, over that without it.
"""

import numpy as np
from scipy.special import expit

from ...kernels.confounding.spline import spline_basis
from .parameters import logistic_scales
from .quick_fits import logistic_fit, yielding
from .sources import Sample

LINE_SD, BEND_SD = 1.5, 0.25


def attenuation(
    supplement: Sample, design: np.ndarray, exposure: np.ndarray, axes: np.ndarray
) -> tuple[float, float]:
    """The ratio, and its standard error as a share of it.

    `axes` are the rows' whitened confounders, of which the first is the score.
    """
    outcome, weight, others = supplement.outcome, supplement.effective_weight, axes.shape[1] - 1
    usual = np.hstack([logistic_scales(design), LINE_SD, BEND_SD, BEND_SD, [LINE_SD] * others])
    whole = np.hstack([design, spline_basis(axes[:, 0]), axes[:, 1:]])
    scale = yielding(outcome, whole, weight, usual)
    # Both arms count alike, since the slope is their difference.
    share = weight * np.abs(exposure - np.average(exposure, weights=weight))
    variances = []
    for width in (len(scale) - others, len(scale)):
        columns = whole[:, :width]
        mode, root = logistic_fit(outcome, columns, weight, scale[:width])
        variance = expit(columns @ mode) * expit(-columns @ mode)
        # As in an adjusted R², each parameter explains a little by chance.
        spent = weight * variance @ ((columns @ root) ** 2).sum(axis=1)
        variances.append(share @ variance / max(weight.sum() - spent, 1))
    ratio = min(variances[1] / variances[0], 1.0)
    rows = share.sum() ** 2 / (share**2 / weight).sum()
    return float(ratio), float(2 * np.sqrt((1 - ratio) / rows))
