"""Point estimates, for checks and for what is fixed before sampling."""

import numpy as np
from scipy.special import chdtrc, ndtri

from ...kernels.confounding import logistic
from ...kernels.confounding.laplace import Laplace, logistic_laplace, normal_priors
from .columns import by_term, spreads
from .parameters import logistic_scales

_VAGUE = 100  # times the usual SD: a prior that only keeps the mode finite
_CLEAR = 3  # standard errors
_ROOM = 3  # prior SDs for each unit of a coefficient that is clear of its error


def yielding(
    outcome: np.ndarray, design: np.ndarray, weight: np.ndarray, scale: np.ndarray | None = None
) -> np.ndarray:
    """The prior SDs `scale`, or the usual ones, widened where the data show a larger coefficient.

    A normal prior pulls the harder the further off the data are, and a heavy tail would leave a
    separated coefficient without a mean. Separation widens nothing, since its error is huge.
    """
    scale = logistic_scales(design) if scale is None else scale
    mode, root = logistic_fit(outcome, design, weight, _VAGUE * scale)
    clear = np.sqrt(np.maximum(mode**2 - _CLEAR**2 * (root**2).sum(axis=1), 0))
    return np.maximum(scale, _ROOM * clear)


def credence(estimate: np.ndarray, root: np.ndarray, clear: float = _CLEAR) -> float:
    """Rises from 0 to 1 as Wald's test gains its last standard error on the way to `clear`.

    `root` is a root of the estimate's covariance.
    """
    wald = estimate @ np.linalg.solve(root @ root.T, estimate)
    return float(np.clip(-ndtri(chdtrc(len(estimate), wald) / 2) - (clear - 1), 0, 1))


def logistic_fit(
    outcome: np.ndarray, design: np.ndarray, weight: np.ndarray, scale: np.ndarray | None = None
) -> Laplace:
    """A logistic regression on a centred design with an intercept, under normal priors."""
    scale = yielding(outcome, design, weight) if scale is None else scale
    rows = logistic.Rows(np.ascontiguousarray(outcome), by_term(design), weight)
    return logistic_laplace(rows, normal_priors(scale), 0 * scale, scale)


def least_squares(
    values: np.ndarray, design: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weighted regression's coefficients, and its residual sum of squares."""
    root, units = np.sqrt(weight), spreads(design)
    scaled, target = design * root[:, None] / units, (values.T * root).T
    coefficients = np.linalg.lstsq(scaled, target)[0]
    return (coefficients.T / units).T, float(((target - scaled @ coefficients) ** 2).sum())
