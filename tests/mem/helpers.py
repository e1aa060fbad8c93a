import numpy as np
import pytest

import borrowzoo as bz
from tests.mem import brute_force

SIZE_ARGUMENT = {"gaussian": {}, "binomial": {"trials": "size"}, "poisson": {"person_time": "size"}}


def mem(table, family="gaussian", primary=0, **options):
    return bz.models.MEM(table, "y", "source", primary, family, **SIZE_ARGUMENT[family], **options)


def fit_mem(table, family="gaussian", primary=0, draws=50, **options):
    model = mem(table, family, primary, **options)
    return bz.sample(model, draws=draws, random_seed=0, progressbar=False)


def assert_enumerated(fit, table, family, patterns, prior, published=False):
    mean, sd, weights = brute_force.posterior(table, family, patterns, prior, published)
    row, borrowing = bz.summary(fit).loc["theta"], bz.estimands.borrowing(fit)
    assert row["mean"] == pytest.approx(mean, abs=1e-6 * sd)
    assert row["sd"] == pytest.approx(sd, rel=1e-6)
    np.testing.assert_allclose(borrowing["posterior"], weights @ patterns, atol=1e-6, rtol=0)
    np.testing.assert_allclose(borrowing["prior"], prior @ patterns, atol=1e-6, rtol=0)
    return weights
