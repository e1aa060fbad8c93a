"""The sceptic's regressions. Each gives the treatment's coefficient and its robust error."""

import numpy as np
import pandas as pd
from scipy import optimize, stats


def design_matrix(table):
    """An intercept, then the columns, centred. All but the first are scaled."""
    columns = pd.get_dummies(table, drop_first=True).to_numpy(float)
    columns = columns[:, columns.std(axis=0) > 0]
    scale = np.append(1, columns.std(axis=0)[1:])
    return np.column_stack([np.ones(len(table)), (columns - columns.mean(axis=0)) / scale])


def least_squares(columns, y):
    """With HC1 errors."""
    inverse = np.linalg.pinv(columns)
    residuals = y - columns @ (inverse @ y)
    variance = inverse[1] ** 2 @ residuals**2 * len(y) / (len(y) - columns.shape[1])
    return inverse[1] @ y, np.sqrt(variance)


def lognormal_regression(columns, time, event, is_rounded):
    """With sandwich errors. A rounded event lies within the unit before its time."""
    log_time, event = np.log(time.to_numpy().clip(1e-9)), event.to_numpy() == 1
    log_start = np.log((time.to_numpy() - 1).clip(1e-9))

    def log_likelihoods(p):
        z, start = ((bound - columns @ p[:-1]) / np.exp(p[-1]) for bound in (log_time, log_start))
        if is_rounded:
            seen = np.log((stats.norm.cdf(z) - stats.norm.cdf(start)).clip(1e-300))
        else:
            seen = -(z**2) / 2 - p[-1]
        return np.where(event, seen, stats.norm.logsf(z))

    def scores(p):
        return optimize.approx_fprime(p, log_likelihoods, 1e-6)

    guess = np.r_[np.median(log_time), np.zeros(columns.shape[1])]
    best = optimize.minimize(lambda p: -log_likelihoods(p).mean(), guess).x
    hessian = optimize.approx_fprime(best, lambda p: scores(p).sum(axis=0), 1e-4)
    return best[1], np.linalg.norm(scores(best) @ np.linalg.inv(hessian)[1])
