import numpy as np
import pytest

import borrowzoo as bz
from tests.forest.contract_cases import fusion, patients
from tests.forest.helpers import sample


@pytest.fixture(scope="module")
def fit():
    return sample(fusion(patients()), draws=50, tune=100)


def test_survival_has_kaplan_meier_curves_only_where_they_exist(fit):
    trial, real_world = bz.plots.survival(fit).axes
    assert (trial.get_title(), len(trial.lines), len(real_world.lines)) == ("RCT", 4, 2)
    assert [text.get_text() for text in trial.get_legend().texts] == ["arm = placebo", "arm = drug"]


def test_a_curve_is_the_mean_survival_of_its_arms_patients(fit):
    times, heights = bz.plots.survival(fit).axes[1].lines[1].get_data()
    own = patients().query("source != 'RCT' and arm == 'drug'")
    curves = bz.estimands.survival_curves(fit, times, data=own, confounded=True).sel(arm="treated")
    np.testing.assert_allclose(heights, curves.mean(["chain", "draw", "row"]), atol=1e-4)


def test_the_points_are_the_rows_posterior_means(fit):
    effect = bz.estimands.treatment_effect(fit).mean(["chain", "draw"]).values
    x, y = bz.plots.effects(fit, along="x1").axes[0].lines[0].get_data()
    np.testing.assert_allclose(y[np.argsort(np.array(x))], effect[patients()["x1"].argsort()])
    assert len(bz.plots.confounding_function(fit, "site").axes[0].lines[0].get_xdata()) == 70
    assert len(bz.plots.error_densities(fit).axes[0].lines) == 2
    labels = bz.plots.projection(fit, "~ x1").axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == ["Intercept", "x1"]
