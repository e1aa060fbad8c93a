"""Bad input is refused when the factory is made, with its cause."""

import numpy as np
import pandas as pd
import pytest

import borrowzoo as bz
from tests.confounding.studies import BINARY, FORMULA, imputation, propensity, sample, small_tables

PRIMARY, SUPPLEMENT = small_tables()
both = pytest.mark.parametrize("make", [imputation, propensity])


def changed(primary=None, **supplement):
    return PRIMARY.assign(**primary or {}), SUPPLEMENT.assign(**supplement)


def relabelled(table, column, old, new):
    return table[column].astype(str).replace(old, new)


@both
@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        (changed({"low_weight": PRIMARY.index % 3}), {}, "'low_weight' of data must be binary"),
        (changed(low_weight=SUPPLEMENT["bmi"]), {}, "'low_weight' of supplement must be binary"),
        (changed({"low_weight": 0}), {}, "'low_weight' has the same value in every row"),
        (
            changed(age_class=relabelled(SUPPLEMENT, "age_class", "30-34", "30 to 34")),
            {},
            "'age_class' differ.*only data has '30-34' and only supplement has '30 to 34'",
        ),
        (
            changed(stratum=relabelled(SUPPLEMENT, "stratum", "diverse", "advantaged")),
            {"strata": "stratum"},
            "'stratum' differ.*only data has 'diverse'",
        ),
        (
            (PRIMARY.drop(columns="stratum"), SUPPLEMENT),
            {"strata": "stratum"},
            "data has no column",
        ),
        (None, {"confounders": ["smoking", "diet"]}, "supplement has no column 'diet'"),
        (changed(smoking=1), {}, "'smoking' is constant"),
        (changed(smoking="never"), {}, "'smoking' is constant"),
        (changed(thm=1), {}, "'thm' is constant in the supplement"),
        (changed(weight=SUPPLEMENT.index), {"weights": "weight"}, "'weight'.*positive.*row 0"),
        (changed(weight=-1.0), {"weights": "weight"}, "'weight'.*positive"),
        (changed(weight=np.inf), {"weights": "weight"}, "'weight'.*infinite"),
        (None, {"confounders": []}, "at least one column"),
        (None, {"confounders": ["smoking", "smoking"]}, "'smoking' is named in confounders and"),
        (None, {"formula": FORMULA + " + smoking"}, "'smoking' is named in the formula and again"),
        (None, {"exposure": "water"}, "exposure='water' is not on the right"),
        (None, {"formula": "~ thm"}, "needs an outcome"),
        (None, {"formula": FORMULA + " - 1"}, "needs its intercept"),
        (None, {"formula": FORMULA + " + I(1 - male)"}, "follows from the terms before it"),
        (None, {"priors": {"stratum_effect": bz.priors.Normal()}}, "no prior named"),
        (
            changed({"phase": PRIMARY["low_weight"]}, phase=SUPPLEMENT["low_weight"]),
            {"strata": "phase"},
            "'phase' follow the outcome.*weights=",
        ),
        (changed(non_white=1 - SUPPLEMENT["smoking"]), {}, "'non_white' is a twin of 'smoking'"),
        (changed(smoking=SUPPLEMENT["male"]), {}, "'smoking' is a twin of 'male'"),
        (
            changed(smoking=SUPPLEMENT["age_class"].isin(["30-34", "under 25"])),
            {},
            "'smoking' is collinear with .*under 25.*30-34",
        ),
        (None, {"preset": "slides"}, "preset must be one of"),
        (None, {"priors": {"slope": bz.priors.Normal()}}, "no prior named 'slope'"),
    ],
)
def test_bad_input_is_named(make, tables, options, message):
    with pytest.raises(ValueError, match=message):
        make(tables, **options)


@pytest.mark.parametrize(
    ("confounders", "message"),
    [
        (["smoking", "bmi"], "'bmi' is continuous.*PropensityAdjustment"),
        (["education"], "'education' has 3 levels.*PropensityAdjustment"),
        ([*BINARY, "seventh"], "at most 6.*PropensityAdjustment"),
        (["coded"], "values 1 and 2.*Recode"),
    ],
)
def test_imputation_sends_other_confounders_to_the_propensity_method(confounders, message):
    tables = changed(seventh=SUPPLEMENT.index % 2, coded=SUPPLEMENT["smoking"] + 1)
    with pytest.raises(ValueError, match=message):
        imputation(tables, confounders=confounders)
    assert "PropensityAdjustment" in repr(propensity(tables, confounders=confounders))


def test_the_propensity_method_sends_other_exposures_to_imputation():
    with pytest.raises(ValueError, match=r"binary exposure.*ConfounderImputation"):
        propensity(exposure="deprivation")
    with pytest.raises(ValueError, match=r"follow the exposure.*weights="):
        propensity(strata="thm")
    assert "stratum_effect" not in imputation(strata="thm").parameters.names
    assert imputation(exposure="age_class").terms[1:4] == [
        f"C(age_class)[T.{level}]" for level in ["under 25", "30-34", "35 and over"]
    ]


def test_twins_are_found_where_no_row_is_whole():
    odd = SUPPLEMENT.index % 2 == 1
    tables = changed(
        again=SUPPLEMENT["smoking"].where(odd), non_white=SUPPLEMENT["non_white"].mask(odd)
    )
    with pytest.raises(ValueError, match="'again' is a twin of 'smoking'"):
        imputation(tables, confounders=["smoking", "non_white", "again"])


def test_gaps_in_a_confounder_are_summed_over_or_dropped_on_request():
    tables = changed(smoking=SUPPLEMENT["smoking"].mask(SUPPLEMENT.index == 5))
    with pytest.raises(ValueError, match=r"'smoking'.*missing.*row 5"):
        propensity(tables)
    with pytest.raises(ValueError, match=r"positions 5.*drop"):
        imputation(tables).supplement_only()
    assert len(imputation(tables).supplement_only("drop").scored.rows) == len(SUPPLEMENT) - 1


@both
def test_codings_units_and_row_order_change_no_density(make):
    def recode(table):
        exposure = np.where(table["thm"], "over 60", "below 60")
        return table.assign(thm=exposure, deprivation=1e6 * table["deprivation"] + 5e6)[::-1]

    primary, supplement = recode(PRIMARY), recode(SUPPLEMENT)
    supplement["smoking"] = np.where(supplement["smoking"], "smoker", "never")
    supplement["weight"] *= 1e4
    before, after = make(weights="weight"), make((primary, supplement), weights="weight")
    heights = [f.log_likelihood()(f.compiled_posterior()[2].mode)[0] for f in (before, after)]
    assert heights[0] == pytest.approx(heights[1], abs=1e-4)
    assert after.terms[1] == "thm[T.over 60]"


@pytest.mark.parametrize(
    "make",
    [
        imputation,
        propensity,
        lambda tables: imputation(tables).supplement_only(),
        lambda tables: imputation(tables).feedforward(imputations=100),
    ],
)
def test_separation_in_a_small_supplement_gives_finite_estimates(make):
    few = SUPPLEMENT.sort_values("low_weight").iloc[np.r_[:26, -4:0]]
    few = few.assign(smoking=few["low_weight"], non_white=few["thm"] * few["male"])
    table = bz.summary(sample(make((PRIMARY, few))))
    assert table[["lower", "upper"]].abs().max().max() < 20
    assert table["r_hat"].max() < 1.2


@both
@pytest.mark.parametrize("formula", ["low_weight ~ thm", "low_weight ~ male * thm"])
def test_a_formula_may_have_no_measured_confounder_or_an_interaction(make, formula):
    fit = sample(make(formula=formula), draws=30, tune=50)
    risk = bz.predict(fit, PRIMARY).mean(["chain", "draw"]).to_series()
    pooled = pd.concat([PRIMARY, SUPPLEMENT]).groupby("thm")["low_weight"].mean()
    np.testing.assert_allclose(risk.groupby(PRIMARY["thm"]).mean(), pooled, atol=0.025)
    assert "male:thm" not in bz.estimands.odds_ratios(fit).attrs["unadjusted"]
