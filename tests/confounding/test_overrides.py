"""An overridden `build` reaches the posterior, or is refused with the reason."""

import numpy as np
import pymc as pm
import pytest

import borrowzoo as bz
from borrowzoo.models.confounding.feedforward import Feedforward
from tests.confounding.studies import cohort, imputation, sample, split
from tests.confounding.test_cut import assert_moments, downstream, upstream
from tests.confounding.test_defaults import QUESTION

TABLES = split(cohort(400), 0.4)


def pinned(base):
    class Pinned(base):
        def build(self):
            with super().build() as model:
                pm.Potential("pin", pm.logp(pm.Normal.dist(2, 0.01), model["beta"][1]))
            return model

    return Pinned


@pytest.mark.parametrize("base", [bz.models.ConfounderImputation, bz.models.PropensityAdjustment])
def test_an_edit_reaches_every_answer(base):
    factory = pinned(base)(*TABLES, **QUESTION)
    fit = sample(factory, draws=50, tune=100)
    assert bz.estimands.odds_ratios(fit)["odds_ratio"]["x"] == pytest.approx(np.exp(2), rel=0.01)
    low, high = (bz.predict(fit, TABLES[1].assign(x=x)) for x in (0, 1))
    np.testing.assert_allclose(np.log(high / (1 - high) / low * (1 - low)), 2, atol=0.06)
    assert np.isfinite(fit["log_likelihood"]["outcome"]).all()
    bz.diagnose(fit, quiet=True)
    for derived in {"naive", "supplement_only", "feedforward"} & set(dir(base)):
        with pytest.raises(TypeError, match=rf"changes build\(\), but {derived}\(\) is another"):
            getattr(factory, derived)()


def test_an_edit_reaches_the_second_stage_of_feedforward():
    fit = sample(pinned(Feedforward)(imputation(TABLES, **QUESTION), True, 4), draws=50)
    assert bz.summary(fit)["mean"]["beta[x]"] == pytest.approx(2, abs=0.02)


def test_each_edit_of_a_cut_reaches_its_own_stage():
    class Edited(bz.models.Modular):
        def build(self):
            with super().build() as model:
                pm.Normal("more", model["phi"], 1, observed=np.full(5, 3.0))
                pm.Deterministic("double", 2 * model["phi"])
                total = pm.Deterministic("total", model["double"] / 2 + model["theta"])
                pm.Potential("pull", -5 * total**2)
            return model

    model = Edited(upstream(), downstream(name="offset"), link={"offset": "phi"})
    fit = sample(model, draws=500, sampler=bz.samplers.Cut(60))
    table = bz.summary(fit)
    assert_moments(table.loc["phi"], 1.9, np.sqrt(0.1))
    # Given phi, theta is N((45 - 19 phi) / 20, 1 / 20).
    assert_moments(table.loc["theta"], (45 - 19 * 1.9) / 20, np.sqrt(0.05 + 0.95**2 * 0.1))
    assert {"double", "phi"} == set(fit["first_stage"].data_vars)
