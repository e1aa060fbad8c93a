import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from arviz_stats.base import array_stats

import borrowzoo as bz
from borrowzoo.kernels.draws.leave_one_out import leave_one_out


@pytest.mark.parametrize("spread", [1e-3, 0.3, 3, 30])
def test_left_out_scores_are_arvizs(spread):
    logs = -spread * np.random.default_rng(0).chisquare(1, (1, 1000, 40)) - 700
    left_out, shapes, penalty = array_stats.loo(logs, chain_axis=0, draw_axis=1)
    ours = leave_one_out(logs[0], tail=94)
    np.testing.assert_allclose(ours, [left_out, left_out + penalty, shapes], rtol=1e-8)


def test_weights_that_underflow_give_a_score_and_an_infinite_shape():
    left_out, _, shapes = leave_one_out(-1e4 * np.arange(100.0)[:, None], tail=20)
    assert (left_out.item(), shapes.item()) == (pytest.approx(-99e4 + np.log(100)), np.inf)


def test_a_constant_row_scores_its_constant():
    np.testing.assert_allclose(leave_one_out(np.full((100, 1), -2.0), 20)[:2], -2)


def test_the_table_is_arvizs_and_a_rough_score_is_warned_of():
    data = pd.DataFrame({"source": [0] * 21 + [1] * 9, "y": [*[0, 0.1] * 10, 30, *range(9)]})
    fits = {
        name: bz.sample(bz.models.MEM(data, "y", "source", 0, inclusion=prior), random_seed=0)
        for name, prior in {"alone": bz.priors.Exchangeable(0), "MEM": None}.items()
    }
    with pytest.warns(UserWarning, match="Pareto k.* 1 of 21 rows"):
        ours = bz.compare(fits, round_to="none")
    with pytest.warns(UserWarning, match="Pareto"):
        pd.testing.assert_frame_equal(ours, az.compare(fits, round_to="none"))


def test_a_stored_log_likelihood_is_scored_with_its_own_draws():
    fit = bz.sample(bz.models.MEM(bz.datasets.exam(), "normexam", "school", 1), random_seed=0)
    trimmed = fit.assign(posterior=xr.DataTree(fit["posterior"].to_dataset().isel(draw=slice(500))))
    assert np.ptp(bz.compare({"a": fit, "b": trimmed}, round_to="none")["elpd"]) < 1e-3
