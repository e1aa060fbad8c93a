import io

import numpy as np
import pandas as pd

import borrowzoo as bz
from tests.pooling.hierarchies import default_fit, quick_fit


def plotted(figure):
    """The first series of points, by subject."""
    (axes,) = figure.axes
    assert axes.get_xlabel().startswith("Coefficient of Days (Reaction)")
    subjects = [int(label.get_text().split()[0]) for label in axes.get_yticklabels()]
    return pd.Series(axes.lines[1].get_xdata(), subjects).sort_index()


def test_figures_show_each_subjects_values_under_the_users_names():
    fit = default_fit("sleepstudy")
    effects = fit["posterior"]["effect_Subject"].sel(Subject_term="Days").mean(["chain", "draw"])
    np.testing.assert_allclose(plotted(bz.plots.group_effects(fit, term="Days")), effects)
    unpooled = bz.estimands.shrinkage(fit, term="Days")["unpooled"]
    np.testing.assert_allclose(plotted(bz.plots.shrinkage(fit, term="Days")), unpooled)


def test_many_long_labels_with_dollar_signs_render():
    data = bz.datasets.simulate_weights(0, countries=200, people=900)[0]
    data["country"] = r"$\oops$ a long name, far longer than any axis can hold, " + data["country"]
    model = bz.models.PartialPooling(data, "weight ~ height + (1 | country)")
    figure = bz.plots.shrinkage(quick_fit(model, draws=20, tune=40))
    figure.savefig(io.BytesIO())
    assert len(figure.axes[0].get_yticklabels()) <= 40
