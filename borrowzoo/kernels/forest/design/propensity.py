"""A logistic model of who is treated."""

import numpy as np

LIMIT = 0.01  # estimates are kept this far from 0 and 1


def fit_propensity(features: np.ndarray, treated: np.ndarray) -> np.ndarray:
    """The posterior mode under N(0, 0.5²) priors; the first (feature, row) is the intercept."""
    from scipy.optimize import minimize
    from scipy.special import expit

    penalty = np.append(0.01, np.full(len(features) - 1, 4.0))

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logit = coefficients @ features
        value = np.logaddexp(0, logit).sum() - treated @ logit + penalty @ coefficients**2 / 2
        return value, features @ (expit(logit) - treated) + penalty * coefficients

    return minimize(loss, np.zeros(len(features)), jac=True, method="L-BFGS-B").x


def propensity(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    """The probability of treatment in each row of (feature, row) values."""
    return np.clip((1 + np.tanh(coefficients @ features / 2)) / 2, LIMIT, 1 - LIMIT)
