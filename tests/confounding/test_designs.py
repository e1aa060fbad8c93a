"""Auxiliary columns, strata, weights and risk factors, against full-data regressions."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import borrowzoo as bz
from borrowzoo.models.confounding.two_phase import restoring_weights
from tests.confounding.studies import imputation, peak, propensity, sample, split
from tests.confounding.test_defaults import both, full_data

QUESTION = {"formula": "y ~ x + c", "exposure": "x", "confounders": "u"}


def proxied(rows=30_000, own_effect=0.0):
    """a says much of u, and so does its tertile s. Only `own_effect` takes it to y directly."""
    rng = np.random.default_rng(4)
    c, a, noise = rng.normal(size=(3, rows))
    x, s = rng.random(rows) < 0.45, np.digitize(a, [-0.43, 0.43])
    u = 0.4 * x + 0.2 * c + 2.5 * a + noise > 0.2
    y = rng.random(rows) < expit(-2 + 1.2 * x + 0.3 * c + 2.2 * u + own_effect * a)
    table = pd.DataFrame({"y": y, "x": x, "c": c, "a": a, "u": u, "s": s}).astype(float)
    return table.assign(cell=3 * x + s, code=(s + 1) % 3)


@pytest.mark.parametrize("own_effect", [0.0, 0.6])
def test_an_auxiliary_column_leaves_no_bias(own_effect):
    table = proxied(own_effect=own_effect)
    factory = imputation(split(table, 0.2), **QUESTION, auxiliary="a")
    estimate, error = peak(factory)
    assert estimate == pytest.approx(full_data(table, "xcau")[1], abs=1.5 * error)
    estimate, error = peak(factory, len(factory.probits.primary().design.T))
    assert estimate == pytest.approx(2.2, abs=3 * error)


@pytest.mark.parametrize(
    ("make", "formula", "strata"),
    [
        (imputation, "y ~ x + c", "s"),
        (imputation, "y ~ x + c", "cell"),
        (imputation, "y ~ x + c + code", "code"),
        (propensity, "y ~ x + c + code", "code"),
    ],
    ids=["plain", "by exposure", "a number in the formula", "the same, by score"],
)
def test_strata_that_foretell_the_confounder_leave_no_bias(make, formula, strata):
    table = proxied()
    estimate, error = peak(
        make(split(table, 0.2), **QUESTION | {"formula": formula}, strata=strata)
    )
    assert estimate == pytest.approx(full_data(table, "xcu")[1], abs=1.5 * error)


@both
def test_weights_that_follow_the_confounder_leave_no_bias(make):
    table = proxied()
    primary, others = split(table, 0.4)
    chance = np.where(others["y"], 0.9, np.where(others["a"] > 0, 0.6, 0.3))
    chosen = others.assign(w=1 / chance)[np.random.default_rng(1).random(len(others)) < chance]
    estimate, error = peak(make((primary, chosen), **QUESTION, weights="w"))
    assert estimate == pytest.approx(full_data(table, "xcu")[1], abs=1.5 * error)


def test_a_fit_with_auxiliary_columns_and_strata_scores_and_predicts_its_rows():
    primary, supplement = split(proxied(3000, own_effect=0.6), 0.3)
    factory = imputation((primary, supplement), **QUESTION, auxiliary="a", strata="cell")
    fit = sample(factory, draws=60, tune=80, chains=1)
    assert fit["posterior"]["auxiliary_effect"].sel(auxiliary_term="a").mean() > 0.3
    risk = bz.predict(fit, primary.drop(columns="u")).values.reshape(-1, len(primary))
    np.testing.assert_allclose(bz.predict(fit).values.reshape(risk.shape), risk)
    scores = bz.Reader.of(fit).log_likelihood(slice(None))
    expected = np.log(np.where(primary["y"], risk, 1 - risk)).mean()
    assert scores.mean() == pytest.approx(expected, abs=0.005)


def with_risk_factor(kind, rows=40_000):
    """u confounds x. v moves y a great deal, and has nothing to do with x."""
    rng = np.random.default_rng(2)
    c, u = rng.normal(size=rows), rng.random(rows) < 0.4
    v = {
        "binary": 2.6 * (rng.random(rows) < 0.5) - 1.3,
        "continuous": 1.5 * rng.normal(size=rows),
        "skewed": 1.5 * rng.exponential(size=rows) - 3,
    }[kind]
    x = rng.random(rows) < expit(-1 + 1.4 * u)
    y = rng.random(rows) < expit(-1 + 1.2 * x + 0.3 * c + 0.6 * u + v)
    return pd.DataFrame({"y": y, "x": x, "c": c, "u": u, "v": v}).astype(float)


@pytest.mark.parametrize("kind", ["binary", "continuous", "skewed"])
def test_a_risk_factor_outside_the_score_does_not_attenuate_the_odds_ratio(kind):
    table = with_risk_factor(kind)
    estimate, error = peak(propensity(split(table, 0.15), **QUESTION | {"confounders": ["u", "v"]}))
    assert abs(estimate - full_data(table, "xcuv")[1]) < 2 * error < 0.13


def test_risks_stay_those_of_the_population_beside_such_a_risk_factor():
    primary, supplement = split(with_risk_factor("continuous", 6000), 0.15)
    factory = propensity((primary, supplement), **QUESTION | {"confounders": ["u", "v"]})
    fit = sample(factory, draws=60, tune=80, chains=1)
    risk = bz.predict(fit).values.reshape(-1, len(primary))
    for exposed in (primary["x"] == 0, primary["x"] == 1):
        assert risk[:, exposed].mean() == pytest.approx(primary["y"][exposed].mean(), abs=0.015)
    scores = bz.Reader.of(fit).log_likelihood(slice(None))
    expected = np.log(np.where(primary["y"], risk, 1 - risk)).mean()
    assert scores.mean() == pytest.approx(expected, abs=0.001)


def registry(seed, rows=20_000):
    """A rare outcome, and so few kinds of row that only the cases' are seldom repeated."""
    rng = np.random.default_rng(seed)
    u = rng.random(rows) < 0.35
    x = rng.random(rows) < 0.15 + 0.2 * u
    y = rng.random(rows) < expit(-4.2 + 0.5 * x + u)
    return pd.DataFrame({"y": y, "x": x, "c": rng.integers(0, 600, rows), "u": u}).astype(float)


@both
def test_a_case_control_sample_of_other_people_is_accepted(make):
    others = registry(1)
    chosen = others[(others["y"] == 1) | (others.index % 40 == 0)].reset_index(drop=True)
    tables = registry(0), chosen.assign(w=np.where(chosen["y"], 1, 40))
    assert not make(tables, **QUESTION, weights="w").sources.is_one_table


@both
def test_tables_that_are_declared_disjoint_are_taken_as_such(make):
    table = proxied(900)
    for tables in [(table[:700], table[600:]), (table, table[600:])]:
        if make is propensity or len(tables[0]) == 700:
            with pytest.raises(ValueError, match="disjoint=True"):
                make(tables, **QUESTION)
        assert not make(tables, **QUESTION, disjoint=True).sources.is_one_table
    with pytest.raises(ValueError, match="disjoint must be"):
        make(tables, **QUESTION, disjoint="no")
    with pytest.raises(ValueError, match=r"disjoint=True.*no supplement"):
        make((table, None), **QUESTION, disjoint=True)


def test_a_case_control_table_is_not_biased_by_an_interaction_that_the_formula_misses():
    rng, rows = np.random.default_rng(5), 12_000
    c, x, u = rng.normal(size=rows), rng.random(rows) < 0.5, rng.random(rows) < 0.4
    y = rng.random(rows) < expit(-1.2 - 0.6 * x + 0.2 * c + 3.8 * u - 2.2 * x * u)
    table = pd.DataFrame({"y": y, "x": x, "c": c, "u": u}).astype(float)
    gappy = table.assign(u=table["u"].where(y | (rng.random(rows) < 0.15)))
    factory = imputation((gappy, None), **QUESTION)
    estimate, error = peak(factory)
    assert abs(estimate - full_data(table, "xcu")[1]) < 2 * error < 0.2
    assert "weighted" in factory.state()["caveats"][-1]


def test_the_weights_undo_sampling_by_every_level_of_the_exposure():
    rng, rows = np.random.default_rng(5), 6_000
    x, u = rng.integers(3, size=rows), rng.random(rows) < 0.4
    y = rng.random(rows) < expit(-1 + 2.5 * u - 2 * (x == 2) * u)
    seen = y | (rng.random(rows) < np.where(x == 2, 0.6, 0.15))
    table = pd.DataFrame({"y": y, "x": np.array(list("abc"))[x], "u": np.where(seen, u, np.nan)})
    factory = imputation((table, None), **QUESTION | {"formula": "y ~ x"})
    cell = 3 * y + x
    restored = np.bincount(cell[seen], restoring_weights(factory.sources))
    np.testing.assert_allclose(restored / seen.sum(), np.bincount(cell) / rows)


def test_a_covariate_that_all_but_decides_the_exposure_leaves_no_bias():
    rng, rows = np.random.default_rng(6), 40_000
    x = rng.random(rows) < 0.3
    c, u = rng.normal(size=rows) - 2.8 * x, rng.normal(size=rows) + 0.6 * x
    y = rng.random(rows) < expit(-2 - 0.5 * x + 1.5 * u)
    table = pd.DataFrame({"y": y, "x": x, "c": c, "u": u}).astype(float)
    estimate, error = peak(propensity(split(table, 0.2), **QUESTION))
    assert abs(estimate - full_data(table, "xcu")[1]) < 2 * error < 0.25
