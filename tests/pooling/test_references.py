"""Published hierarchies, at default settings."""

import numpy as np
import pandas as pd
import pytest

import borrowzoo as bz
from tests.pooling.hierarchies import HIERARCHIES, default_fit, quick_fit


def assert_matches_lme4(fit, hierarchy):
    summary = bz.summary(fit)
    for term, (estimate, se) in hierarchy.coefficients.items():
        assert summary.loc[f"beta[{term}]", "mean"] == pytest.approx(estimate, abs=0.3 * se)
        assert 0.9 < summary.loc[f"beta[{term}]", "sd"] / se < 1.3
    for name, estimate in hierarchy.variances.items():
        row = summary.loc[name]
        assert row["mean"] == pytest.approx(estimate, abs=0.6 * row["sd"])


@pytest.mark.parametrize("name", [name for name in HIERARCHIES if name != "Chem97"])
def test_converges_by_default_and_matches_lme4(name):
    fit = default_fit(name)
    assert bz.diagnose(fit, quiet=True).ok
    assert not fit["sample_stats"]["diverging"].any()
    assert_matches_lme4(fit, HIERARCHIES[name])


def test_chem97_matches_lme4():
    assert_matches_lme4(quick_fit(HIERARCHIES["Chem97"].model()), HIERARCHIES["Chem97"])


def test_eight_schools_matches_posteriordb():
    fit = default_fit("eight schools")
    summary = bz.summary(fit)
    for name, expected in {"beta[Intercept]": 4.41, "sd_school": 3.60}.items():
        error = np.hypot(summary.loc[name, "sd"] / np.sqrt(summary.loc[name, "ess"]), 0.03)
        assert summary.loc[name, "mean"] == pytest.approx(expected, abs=4 * error)
    assert bz.estimands.group_effects(fit).loc["A", "mean"] == pytest.approx(6.15, abs=0.45)


def test_a_new_study_matches_rbest():
    fit = default_fit("ankylosing spondylitis")
    rate = bz.predict(fit, pd.DataFrame({"study": ["next"], "patients": [1]}), random_seed=0)
    assert float(fit["posterior"]["sd_study"].mean()) == pytest.approx(0.387, abs=0.02)
    assert float(rate.mean()) == pytest.approx(0.255, abs=0.007)
    assert float(rate.std()) == pytest.approx(0.086, abs=0.008)


def test_a_distant_origin_changes_neither_convergence_nor_slopes():
    data = bz.datasets.sleepstudy().assign(Days=lambda data: data.Days + 2000)
    model = bz.models.PartialPooling(data, HIERARCHIES["sleepstudy"].formula)
    far, near = bz.summary(quick_fit(model)), bz.summary(default_fit("sleepstudy"))
    for name in ["beta[Days]", "sd_Subject[Days]", "sigma"]:
        assert far.loc[name, "ess"] > 300
        error = near.loc[name, "sd"] / np.sqrt(300)
        assert far.loc[name, "mean"] == pytest.approx(near.loc[name, "mean"], abs=4 * error)
