"""Each check of the assumptions speaks up when it should, and not otherwise."""

import re

import numpy as np
import pytest

import borrowzoo as bz
from tests.confounding.studies import (
    NULL_STUDY,
    imputation,
    null_study,
    propensity,
    sample,
    small_tables,
)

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
def test_the_published_methods_feedback_from_a_missed_curve_is_noticed(curve):
    factory = imputation(null_study(curve, 0.0, rows=10_000), preset="published", **NULL_STUDY)
    fit = sample(factory, draws=30, tune=40)
    assert ("pulls the odds ratio of 'nodes'" in repr(bz.diagnose(fit, quiet=True))) == bool(curve)


def test_a_covariate_that_is_coded_the_other_way_is_noticed():
    tables, _ = bz.datasets.simulate_birthweight(0, supplement=5000, stratified=False)
    flipped = tables.supplement.assign(deprivation=-tables.supplement["deprivation"])
    assert "association with them differs" in problems(imputation((tables.primary, flipped)))


def model_problems(factory):
    findings = bz.Reader.of(sample(factory, draws=500)).findings()
    return " ".join(finding.what for finding in findings if finding.is_problem)


@pytest.mark.parametrize("make", [imputation, propensity])
def test_separation_is_noticed_in_either_table(make):
    primary, supplement = small_tables()
    assert not model_problems(make())
    spared = supplement.assign(low_weight=supplement["low_weight"] * (1 - supplement["non_white"]))
    found = model_problems(make((primary, spared)))
    assert "In the supplement: Separation" in found
    assert "by 'non_white'" in found
    tables = [
        t.assign(rare=(t.index % 40 == 0) & (t["low_weight"] == 0)) for t in (primary, supplement)
    ]
    assert "perfectly by 'rare'" in model_problems(make(tables, formula="low_weight ~ thm + rare"))


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (imputation, "beta_confounder"),
        (propensity, "strength"),
        (lambda **options: imputation(**options).naive(), "beta_exposure"),
        (lambda **options: imputation(**options).feedforward(imputations=100), "beta_confounder"),
    ],
)
def test_a_prior_that_decides_the_answer_is_noticed(make, name):
    assert f"The prior on {name}" in model_problems(make(priors={name: bz.priors.Normal(0, 0.03)}))


@pytest.mark.parametrize("make", [imputation, propensity])
def test_the_summary_gives_each_tables_own_answer(make):
    factory = make()
    line = bz.summary(sample(factory, draws=5, tune=5)).attrs["notes"][1]
    assert line.startswith("Without borrowing, beta[thm] is")
    printed = np.array(re.findall(r"(\S+) \((\S+), (\S+)\) by", line), float)
    for found, alone in zip(printed, [factory.naive(), factory.supplement_only()], strict=True):
        row = bz.summary(sample(alone, draws=2000)).loc["beta[thm]"]
        np.testing.assert_allclose(found, row[["mean", "lower", "upper"]], atol=0.25 * row["sd"])
