"""A subclass's `build` reaches the posterior, and all that is read from it."""

import numpy as np
import pymc as pm
import pytest

import borrowzoo as bz
from tests.pooling.hierarchies import quick_fit
from tests.pooling.simulated import OPTIONS, table

DATA = table()


class Tied(bz.models.PartialPooling):
    """Ties the slope to a new variable, which is itself known to be near -1."""

    def build(self):
        with super().build() as model:
            size = pm.Normal("effect_size", -1, 0.02)
            pm.Normal("tie", model["beta"][1] - size, 0.02, observed=0)
        return model


@pytest.mark.parametrize("family", OPTIONS)
def test_an_added_variable_moves_the_answers_and_is_kept(family, tmp_path):
    factory = Tied(DATA, f"{family} ~ x + (1 | g)", family, **OPTIONS[family])
    bz.save(quick_fit(factory, draws=100, chains=1), tmp_path / "fit.nc")
    fit = bz.load(tmp_path / "fit.nc")
    means = bz.summary(fit)["mean"]
    np.testing.assert_allclose(means[["beta[x]", "effect_size"]], -1, atol=0.3)
    assert (bz.predict(fit, DATA.assign(x=DATA.x + 1)) < bz.predict(fit)).all()
    assert np.isfinite(bz.estimands.shrinkage(fit)["mean"]).all()
    assert bz.diagnose(fit, quiet=True).findings


def test_a_variable_that_is_held_fixed_is_used_at_that_value():
    class Known(bz.models.PartialPooling):
        def build(self):
            return pm.do(super().build(), {"sigma": 30.0})

    fit = quick_fit(Known(DATA, "gaussian ~ x"), draws=100, chains=1)
    noise = bz.predict(fit, kind="outcome", random_seed=0) - bz.predict(fit)
    assert float(noise.std()) == pytest.approx(30, rel=0.05)
    assert bz.summary(fit).loc["beta[x]", "sd"] > 1
