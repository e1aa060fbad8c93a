"""What `bz.diagnose` and the summary's notes say of a fit and its data."""

import numpy as np
import pandas as pd
import pytest

import borrowzoo as bz
from borrowzoo.models import PartialPooling
from borrowzoo.priors import HalfNormal, Normal
from borrowzoo.reader import Reader
from tests.pooling.hierarchies import default_fit, quick_fit
from tests.pooling.simulated import OPTIONS, model, table

SLEEP = bz.datasets.sleepstudy()


def problems(factory):
    findings = Reader.of(quick_fit(factory, draws=1000)).findings()
    return " ".join(str(finding) for finding in findings if finding.is_problem)


@pytest.mark.parametrize("family", OPTIONS)
def test_a_sound_model_has_no_problem(family):
    assert not problems(model(family, "x + z + (x | g)", table(rows=200)))


@pytest.mark.parametrize(
    ("priors", "message"),
    [
        ({"Days": Normal(0, 2)}, "prior on beta moves beta[Days]"),
        ({"Days": Normal(0, 0.001)}, "says more than the data do about beta[Days]"),
        ({"sd_Subject": HalfNormal(3)}, "prior on sd_Subject"),
    ],
)
def test_a_prior_at_odds_with_the_data_is_named(priors, message):
    assert message in problems(
        PartialPooling(SLEEP, "Reaction ~ Days + (1 | Subject)", priors=priors)
    )


@pytest.mark.parametrize("family", ["bernoulli", "binomial", "poisson", "negative_binomial"])
def test_a_level_without_events_is_named(family):
    data = table(rows=200)
    data.loc[data.h == 2, family] = 0
    assert "predicted perfectly by 'C(h)[T.2]'" in problems(model(family, "x + C(h)", data))


def test_a_group_without_events_is_separated_only_if_it_stands_alone():
    data = table(rows=200)
    data.loc[data.g == 5, "binomial"] = 0
    assert "within 5 of 'g'" in problems(model("binomial", "(1 | g)", data, pooling="none"))
    assert "Separation" not in problems(model("binomial", "(1 | g)", data))


def test_studies_that_disagree_need_a_group_term():
    studies = pd.DataFrame({"s": range(8), "y": np.linspace(-0.5, 1, 8), "se": 0.2})
    assert "estimates vary" in problems(PartialPooling(studies, "y ~ 1", se="se"))
    assert not problems(PartialPooling(studies, "y ~ (1 | s)", se="se"))
    assert not problems(PartialPooling(studies.assign(se=0.6), "y ~ 1", se="se"))


def test_overdispersed_proportions_are_found():
    herds = bz.datasets.cbpp()
    assert "counts vary" in problems(
        PartialPooling(herds, "incidence ~ period", "binomial", "size")
    )


@pytest.mark.parametrize(("pooling", "term"), [("partial", "Days"), ("complete", "Intercept")])
def test_a_term_that_varies_by_group_is_found(pooling, term):
    factory = PartialPooling(SLEEP, "Reaction ~ Days + (1 | Subject)", pooling=pooling)
    assert f"'Subject' differ in '{term}'" in problems(factory)


def test_a_small_arm_with_a_large_spread_is_found():
    arm = np.arange(200) < 30
    noise = np.random.default_rng(0).normal(size=200)
    for spread, is_found in [(3, True), (1, False)]:
        data = pd.DataFrame({"arm": arm, "y": np.where(arm, spread, 1) * noise})
        assert ("say most about 'arm'" in problems(PartialPooling(data, "y ~ arm"))) == is_found


def test_the_summary_shows_the_groups_without_pooling():
    fit, schools = default_fit("eight schools"), bz.datasets.eight_schools()
    own = schools.y - float(fit["posterior/beta"].mean())
    assert f"without pooling, from {own.min():.3g} to {own.max():.3g}." in repr(bz.summary(fit))


def test_a_few_far_rows_with_a_large_spread_are_found():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": np.r_[rng.normal(size=98), 40, 50], "y": rng.normal(size=100)})
    assert not problems(PartialPooling(data, "y ~ x"))
    data.loc[98:, "y"] = [9, -6]
    assert "say most about 'x'" in problems(PartialPooling(data, "y ~ x"))


@pytest.mark.parametrize("family", ["gaussian", "student_t"])
def test_a_group_with_a_large_spread_is_named(family):
    g, noise = np.arange(72) // 12, np.random.default_rng(0).normal(size=72)
    for spread, is_found in [(8, True), (1, False)]:
        data = pd.DataFrame({"g": g, "y": 5 * g + np.where(g == 4, spread, 1) * noise})
        found = problems(PartialPooling(data, "y ~ (1 | g)", family))
        assert ("spread differs between the groups of 'g': that of 4" in found) == is_found


@pytest.mark.parametrize("family", OPTIONS)
def test_a_line_through_a_curve_is_found_and_its_remedies_pass(family):
    data = table(rows=1500 if family == "bernoulli" else 600).assign(
        dose=lambda rows: np.exp(1.5 * rows.x)
    )
    assert "effect of 'dose' is curved" in problems(model(family, "dose + z + (1 | g)", data))
    for remedy in ["log(dose)", "ns(dose, 4)"] if family == "gaussian" else []:
        assert "curved" not in problems(model(family, f"{remedy} + z + (1 | g)", data))
