"""Point estimates, for checks and for what is fixed before sampling."""

import numpy as np

from ...kernels.confounding import logistic
from ...kernels.confounding.laplace import Laplace, logistic_laplace, normal_priors
from .columns import by_term, spreads
from .parameters import logistic_scales


def logistic_fit(
    outcome: np.ndarray, design: np.ndarray, weight: np.ndarray, scale: np.ndarray | None = None
) -> Laplace:
    """A logistic regression on a centred design with an intercept, under normal priors."""
    rows = logistic.Rows(outcome, by_term(design), weight)
    scale = logistic_scales(design) if scale is None else scale
    return logistic_laplace(rows, normal_priors(scale), 0 * scale, scale)


def least_squares(
    values: np.ndarray, design: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weighted regression's coefficients, and its residual sum of squares."""
    root, units = np.sqrt(weight), spreads(design)
    scaled, target = design * root[:, None] / units, (values.T * root).T
    coefficients = np.linalg.lstsq(scaled, target)[0]
    return (coefficients.T / units).T, float(((target - scaled @ coefficients) ** 2).sum())
