import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy.signal import lfilter

from borrowzoo.kernels.draws.mixing import bulk_ess_and_r_hat, mean_ess


def quantities(chains, draws):
    """Antithetic to sticky, with chains that disagree, ties and heavy tails."""
    noise = np.random.default_rng(draws).normal(size=(20, chains, draws))
    series = [lfilter([1], [1, -rho], noise) for rho in (-0.9, 0, 0.5, 0.99)]
    return np.concatenate([*series, noise + np.arange(chains)[:, None], noise.round(), 1 / noise])


@pytest.mark.parametrize("draws", [4, 5, 7, 8, 13, 50, 501])
@pytest.mark.parametrize("chains", [2, 4])
@pytest.mark.filterwarnings("ignore:.*encountered in scalar")
def test_ess_and_r_hat_are_arvizs(chains, draws):
    values = quantities(chains, draws)
    expected = array_stats.ess(values), array_stats.rhat(values)
    np.testing.assert_allclose(bulk_ess_and_r_hat(values), expected, rtol=1e-9)
    np.testing.assert_allclose(mean_ess(values), array_stats.ess(values, method="mean"), rtol=1e-9)


def test_the_halves_of_one_chain_stand_in_for_chains():
    values = quantities(1, 100)
    expected = array_stats.ess(values), array_stats.rhat(values.reshape(-1, 2, 50))
    np.testing.assert_allclose(bulk_ess_and_r_hat(values), expected, rtol=1e-9)


def test_a_constant_a_missing_value_or_three_draws_give_no_figure():
    values = quantities(2, 10)[:3]
    values[0], values[1, 0, 0] = 1, np.nan
    assert np.isnan(bulk_ess_and_r_hat(values)).tolist() == [[True, True, False]] * 2
    assert np.isnan(bulk_ess_and_r_hat(values[..., :3])).all()


def test_every_draw_of_a_constant_counts():
    assert mean_ess(np.full((1, 4, 1000), 1.1)) == 4000
