import numpy as np
import pandas as pd
import pytest

import borrowzoo as bz


def test_exam_has_its_published_size_and_school_level_columns():
    exam = bz.datasets.exam()
    assert (len(exam), exam["school"].nunique()) == (4059, 65)
    assert (exam.groupby("school")[["schavg", "schgend", "vr", "type"]].nunique() == 1).all(
        axis=None
    )


def test_characteristics_have_exactly_their_correlations():
    data, truth = bz.datasets.simulate_characteristics(0, [0.99, -0.3])
    sources = data.groupby("source")
    means = pd.Series([truth[f"theta[{source}]"] for source in range(11)])
    np.testing.assert_allclose(sources[["x1", "x2"]].first().corrwith(means), [0.99, -0.3])
    assert sources.size()[0] == 10


@pytest.mark.parametrize("noise", ["normal", "exponential"])
def test_parameters_have_unit_variance_and_their_correlations(noise):
    rows = pd.concat(bz.datasets.simulate_parameters(seed, noise=noise)[0] for seed in range(200))
    error = 4 / np.sqrt(len(rows))
    assert rows["y"].std() == pytest.approx(1, abs=error)
    np.testing.assert_allclose(rows.corr()["y"][["x1", "x2", "x3"]], [0.99, 0.7, 0.5], atol=error)


@pytest.mark.parametrize(("primary", "sign"), [("positive", 1), ("negative", -1)])
def test_selection_truncates_the_primary(primary, sign):
    options = {"primary": primary, "supplements": "shifted"}
    rows = pd.concat(bz.datasets.simulate_selection_bias(seed, **options)[0] for seed in range(200))
    seen = sign * rows["y"][rows["source"] == 0]
    assert seen.min() > 0
    assert seen.mean() == pytest.approx(np.sqrt(2 / np.pi), abs=4 * 0.61 / np.sqrt(2000))
    assert rows["y"][rows["source"] > 5].min() > 0
