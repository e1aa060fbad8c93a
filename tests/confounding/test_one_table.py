"""One table with gaps in the confounders, and tables that hold the same people."""

import numpy as np
import pandas as pd
import pytest

import borrowzoo as bz
from tests.confounding.studies import cohort, imputation, peak, propensity, sample, split
from tests.confounding.test_defaults import QUESTION, full_data

TABLE = cohort(1200)
SEEN = TABLE.index % 3 == 0
GAPPY = TABLE.assign(u=TABLE["u"].where(SEEN))
DISCRETE = {**QUESTION, "formula": "y ~ x + b"}


def one_table(table, **options):
    return bz.models.ConfounderImputation(table, **QUESTION | options)


def two_phase(table):
    """Exposed cases are the likeliest to be measured, which inflates the complete rows' ratio."""
    chance = np.where(
        table["y"] * table["x"], 0.6, np.where(table["y"] * (table["a"] > 1), 0.4, 0.1)
    )
    return table.assign(u=table["u"].where(np.random.default_rng(9).random(len(table)) < chance))


def test_a_two_phase_design_gives_the_full_data_answer():
    table = cohort(20_000, lambda t: 0.3 * t.a**2)
    gappy, full = two_phase(table), full_data(table)[1]
    assert full_data(gappy.dropna())[1] > full + 1
    joint = one_table(gappy)
    for factory in (joint, joint.feedforward(imputations=40)):
        summary = bz.summary(sample(factory))
        assert summary["mean"]["beta[x]"] == pytest.approx(full, abs=2 * summary["sd"]["beta[x]"])
        assert "seem chosen by outcome" in repr(summary)
    assert peak(joint.naive())[0] == pytest.approx(full_data(table, ["x", "a", "b"])[1], abs=0.005)


def test_what_sampling_by_outcome_would_bias_is_refused():
    refused = [
        lambda: one_table(GAPPY).supplement_only(),
        lambda: one_table(GAPPY).feedforward(with_outcome=False),
        lambda: bz.models.PropensityAdjustment(GAPPY, **QUESTION),
        lambda: propensity((GAPPY, GAPPY), **QUESTION),
        lambda: propensity((TABLE.drop(columns="u"), TABLE[SEEN]), **QUESTION),
    ]
    for call in refused:
        with pytest.raises(ValueError, match="ConfounderImputation"):
            call()
    with pytest.raises(ValueError, match="needs no weights"):
        one_table(GAPPY.assign(w=2.0), weights="w")
    with pytest.raises(ValueError, match="stratify by the rest"):
        one_table(GAPPY.assign(cell=2 * GAPPY["y"] + GAPPY["x"]), strata="cell")
    with pytest.raises(TypeError, match="needs a formula"):
        bz.models.ConfounderImputation(GAPPY, "y ~ x", exposure="x", confounders="u")


def test_a_table_without_gaps_gives_the_plain_regression():
    for factory in (one_table(TABLE), one_table(TABLE).supplement_only()):
        assert peak(factory)[0] == pytest.approx(full_data(TABLE)[1], abs=0.01)


def test_the_fit_keeps_what_was_measured():
    fit = sample(one_table(GAPPY), draws=20, tune=30)
    probability = bz.estimands.confounder_probabilities(fit)["u"]
    np.testing.assert_allclose(probability[SEEN], TABLE["u"][SEEN], atol=1e-9)
    assert probability[~SEEN].between(0, 1, "neither").all()
    np.testing.assert_allclose(bz.predict(fit), bz.predict(fit, GAPPY))
    assert "by the complete rows alone" in repr(bz.summary(fit))


def shuffled(table):
    return table.sample(frac=1, random_state=0, ignore_index=True)


NAMED = TABLE.assign(person=[f"p{row}" for row in TABLE.index])


@pytest.mark.parametrize(
    ("tables", "question"),
    [
        ((GAPPY, GAPPY), QUESTION),
        ((GAPPY[~SEEN], TABLE[SEEN]), QUESTION),
        ((TABLE.drop(columns="u"), shuffled(TABLE[SEEN])), QUESTION),
        ((TABLE.drop(columns=["u", "a"]), TABLE[SEEN]), DISCRETE),
        ((NAMED.drop(columns=["u", "a"]), shuffled(NAMED[SEEN])), DISCRETE),
        ((GAPPY.drop(columns="a"), shuffled(GAPPY)), DISCRETE),
        ((GAPPY.drop(columns="a"), shuffled(TABLE[SEEN])), DISCRETE),
    ],
    ids=["twice", "split", "values", "index", "identifier", "shuffled", "measured rows"],
)
def test_people_count_once(tables, question):
    expected = peak(one_table(GAPPY, **question))
    assert peak(imputation(tables, **question)) == pytest.approx(expected, abs=0.004)


@pytest.mark.parametrize("make", [imputation, propensity])
@pytest.mark.parametrize("change", [lambda table: table, shuffled], ids=["index", "values"])
def test_tables_that_share_some_people_are_refused(make, change):
    with pytest.raises(ValueError, match=r"400 rows, 100 are also in data.*count twice"):
        make((TABLE[:900], change(TABLE[800:])), **QUESTION)


@pytest.mark.parametrize("digits", [0, 1, 2, 3])
@pytest.mark.parametrize(
    "order", [shuffled, lambda t: t.sort_values(["y", "x", "b", "a"], ignore_index=True)]
)
def test_different_people_with_equal_values_are_not_taken_for_the_same(digits, order):
    table = cohort(9000).round(digits)
    for share in (0.01, 0.1, 0.5):
        tables = [order(part).reset_index() for part in split(table, share)]
        assert not imputation(tables, **QUESTION).sources.is_one_table
        narrow = tables[0], tables[1][tables[1]["a"].abs() < 0.8]
        assert not imputation(narrow, **QUESTION).sources.is_one_table


def test_an_untidy_table_gives_the_same_answer():
    words = GAPPY["u"].map({0: " no", 1: "Yes"}).fillna("")
    untidy = pd.concat([GAPPY.assign(u=words), pd.DataFrame(index=[0])]).rename(columns={"u": "U "})
    assert peak(one_table(untidy)) == pytest.approx(peak(one_table(GAPPY)))
