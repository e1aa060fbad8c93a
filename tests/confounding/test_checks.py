"""Each check of the assumptions speaks up when it should, and not otherwise."""

import numpy as np
import pytest

import borrowzoo as bz
from tests.confounding.studies import NULL_STUDY, imputation, null_study, propensity, sample

RANDOM, _ = bz.datasets.simulate_birthweight(0, stratified=False, confounders=6)
STRATIFIED, _ = bz.datasets.simulate_birthweight(0)


def problems(factory):
    return " ".join(f["what"] for f in factory.state()["findings"] if f["is_problem"])


def with_supplement(change):
    return RANDOM.primary, change(RANDOM.supplement)


def test_sound_studies_seldom_raise_an_alarm():
    studies = (bz.datasets.simulate_birthweight(seed)[0] for seed in range(25))
    assert sum(bool(problems(imputation(tables, weights="weight"))) for tables in studies) <= 2


@pytest.mark.parametrize("design", [{"weights": "weight"}, {"strata": "stratum"}])
def test_a_sampling_design_is_noticed_until_it_is_declared(design):
    assert "not be exchangeable: they differ on 'deprivation'" in problems(propensity(STRATIFIED))
    assert not problems(propensity(STRATIFIED, **design))


def test_a_differently_defined_outcome_is_noticed():
    tables = with_supplement(lambda t: t.assign(low_weight=t["low_weight"] | (t.index % 20 == 0)))
    assert "the outcome's rate" in problems(imputation(tables))


def test_a_supplement_that_covers_part_of_the_range_is_noticed():
    tables = with_supplement(lambda t: t[t["deprivation"].abs() < 1])
    assert "outside the supplement's range of 'deprivation'" in problems(imputation(tables))


def test_a_group_in_which_no_one_is_exposed_is_reported_by_diagnose():
    tables = with_supplement(lambda t: t.assign(thm=t["thm"] * (t["education"] != "basic")))
    fit = sample(propensity(tables, confounders="education"), draws=10, tune=10)
    report = repr(bz.diagnose(fit, quiet=True))
    assert "supplement rows with education = basic is exposed" in report


def test_a_continuous_confounder_that_decides_exposure_is_noticed():
    tables = with_supplement(lambda t: t.assign(bmi=t["bmi"] + 12 * t["thm"]))
    assert "all but certain or impossible" in problems(propensity(tables, confounders="bmi"))


def test_strong_dependence_on_the_measured_confounders_troubles_only_the_propensity_method():
    noise = np.random.default_rng(0).normal(0, 0.5, len(RANDOM.supplement))
    tables = with_supplement(lambda t: t.assign(smoking=t["deprivation"] + noise > 0))
    assert "depend strongly" in problems(propensity(tables))
    assert "'smoking'" in problems(propensity(tables))
    assert not problems(imputation(tables))


@pytest.mark.parametrize("curve", [0.0, 0.3])
def test_feedback_from_a_missed_curve_is_noticed(curve):
    fit = sample(imputation(null_study(curve, 0.0, rows=10_000), **NULL_STUDY), draws=30, tune=40)
    assert ("pulls the odds ratio of 'nodes'" in repr(bz.diagnose(fit, quiet=True))) == bool(curve)
