"""MEM and RBF by enumeration, straight from their definitions; shares no code with the package."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy import integrate, special, stats


def random_table(rng, family, supplements):
    """Sources 0 (the primary) to `supplements`, with two characteristics."""
    sizes = rng.integers(3, 25, supplements + 1)
    level = (
        rng.normal(size=len(sizes)) * rng.choice([0.1, 0.5, 1.5]) * (rng.random(len(sizes)) < 0.7)
    )
    source = np.repeat(np.arange(len(sizes)), sizes)
    table = pd.DataFrame({"source": source, "size": rng.integers(1, 6, len(source))})
    table["a"] = (level + 0.3 * rng.normal(size=len(sizes)))[source]
    table["b"] = 40 * rng.normal(size=len(sizes))[source]
    table["y"] = {
        "gaussian": rng.normal(3 + level[source], rng.uniform(0.3, 2, len(sizes))[source]),
        "binomial": rng.binomial(table["size"], special.expit(level[source] - 2)),
        "poisson": rng.poisson(table["size"] * np.exp(level[source] - 2)),
    }[family]
    return table


def all_patterns(supplements):
    return np.array(list(product([0, 1], repeat=supplements)), float).reshape(2**supplements, -1)


def independent_prior(patterns, probability):
    return np.where(patterns, probability, 1 - probability).prod(axis=1)


def rbf_prior(patterns, distances, relevances, probability, weight=1.0):
    flat = independent_prior(patterns, probability)
    some = patterns[1:]
    closeness = sum(r * some.sum(axis=1) ** 2 / (some @ d) for d, r in zip(distances, relevances))
    weights = closeness * flat[1:]
    return (1 - weight) * flat + weight * np.r_[flat[0], (1 - flat[0]) * weights / weights.sum()]


def characteristic_terms(table, estimates, columns, floor=1e-3):
    """Distances and relevances under the default scaling and no threshold."""
    values = table.groupby("source")[columns].first()
    values = (values - values.min()) / (values.max() - values.min())
    distances = [np.maximum((values[c] - values[c][0]) ** 2, floor).to_numpy()[1:] for c in columns]
    shares = values.std() / values.std().sum()
    return distances, [shares[c] * abs(np.corrcoef(values[c], estimates)[0, 1]) for c in columns]


def estimates(table, family):
    sums = table.groupby("source")
    return (
        sums["y"].mean() if family == "gaussian" else sums["y"].sum() / sums["size"].sum()
    ).values


def default_probability(supplements, published=False):
    return 0.5 if published else 2 / (supplements + 3)


def urn_marginals(together, alone, highest, worth):
    """From the (h, k) integrals of two likelihoods and the prior; the primary comes first."""
    supplements = len(alone) - 1
    like_others = [
        sum(together[h, k] / alone[k] for k in range(1, len(alone)) if k != h)
        for h in range(len(alone))
    ]
    floor = 2 / (supplements + 1) / 7 * highest * np.sqrt(worth[0] / (worth[0] + worth))
    return np.maximum((alone + like_others) / supplements, floor)


def prior_variances(groups, pooled):
    """The pooled variance, within each source's 99% bound, and at least its own if they differ."""
    own, n = groups["y"].var(), groups.size()
    varies = own > 0
    kurtosis = groups["y"].filter(lambda y: y.var() > 0).groupby(groups.obj["source"])
    kurtosis = kurtosis.agg(partial(stats.kurtosis, fisher=False))
    own, df = own[varies], np.minimum(n - 1, 2 * n / (kurtosis.clip(3) - 1))[varies]
    bartlett = df.sum() * np.log(df @ own / df.sum()) - df @ np.log(own)
    bartlett /= 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * max(len(df) - 1, 1))
    least = own * (stats.chi2.sf(bartlett, len(df) - 1) < 0.01)
    target = np.minimum(np.maximum(pooled, least), own * df / stats.chi2.ppf(0.005, df))
    return target.reindex(n.index, fill_value=pooled).values


def pattern_moments(table, family, patterns, published, urn=False):
    """Each pattern's log marginal likelihood, and theta's mean and variance under it."""
    inside = np.column_stack([np.ones(len(patterns)), patterns])
    groups = table.groupby("source")
    y, size = groups["y"].sum().values, groups["size"].sum().values
    if family == "binomial":
        a, b = 0.5 + inside @ y, 0.5 + inside @ (size - y)
        own = special.betaln(0.5 + y, 0.5 + size - y) - special.betaln(0.5, 0.5)
        if urn:
            z = size - y
            pairs = special.beta(0.5 + np.add.outer(y, y), 0.5 + np.add.outer(z, z)) / np.pi
            own = np.log(urn_marginals(pairs, np.exp(own), (y / size) ** y * (z / size) ** z, size))
        return special.betaln(a, b) + (1 - inside) @ own, *stats.beta(a, b).stats()
    if family == "poisson":
        rate = 0.5 / table.attrs.get("highest rate", (y / size).max())

        def marginal(events, time):
            prior = 0.5 * np.log(rate) - special.gammaln(0.5)
            return prior + special.gammaln(0.5 + events) - (0.5 + events) * np.log(rate + time)

        own = marginal(y, size)
        if urn:
            pairs = np.exp(marginal(np.add.outer(y, y), np.add.outer(size, size)))
            own = np.log(urn_marginals(pairs, np.exp(own), (y / size) ** y * np.exp(-y), size))
        logs = marginal(inside @ y, inside @ size) + (1 - inside) @ own
        return logs, *stats.gamma(0.5 + inside @ y, scale=1 / (rate + inside @ size)).stats()
    n, mean, variance = (groups["y"].agg(name).fillna(0).values for name in ["size", "mean", "var"])
    if published:
        precision = inside @ (n / variance)
        centre = inside @ (mean * n / variance) / precision
        squares = inside @ (mean**2 * n / variance) - centre**2 * precision
        logs = -(squares + inside @ np.log(2 * np.pi * variance / n) + np.log(precision)) / 2
        return logs, centre, 1 / precision
    pooled = (n - 1) @ variance / (n - 1)[variance > 0].sum()
    target = prior_variances(groups, pooled)
    variance = np.where(variance > 0, variance, pooled)
    error = np.sqrt((4 * target + (n - 1) * variance) / (n * (n + 3)))
    likelihood = stats.t(n + 3, mean, error)
    steps = np.linspace(-12, 12, 1501)
    grid = mean[0] + np.sqrt(pooled) * np.sinh(steps)
    density = np.exp(inside @ likelihood.logpdf(grid[:, None]).T) * np.cosh(steps)
    total, first, second = (integrate.trapezoid(density * grid**k) for k in range(3))
    own = np.full(len(n), pooled**-0.5)
    if urn:
        curves = likelihood.pdf(grid[:, None])
        pairs = curves.T * np.cosh(steps) @ curves * (steps[1] - steps[0])
        own = urn_marginals(pairs, own, likelihood.pdf(mean), error**-2)
    logs = np.log(total) + (1 - inside) @ np.log(own)
    return logs, first / total, second / total - (first / total) ** 2


def posterior(table, family, patterns, prior, published=False):
    """Mean, SD and the patterns' weights."""
    logs, means, variances = pattern_moments(table, family, patterns, published, not published)
    weights = prior * np.exp(logs - logs[prior > 0].max())
    weights /= weights.sum()
    mean = weights @ means
    return mean, np.sqrt(weights @ (variances + (means - mean) ** 2)), weights
