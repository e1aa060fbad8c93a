import io

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import stats

import borrowzoo as bz
from borrowzoo.plots.density import density as estimate
from tests.mem import brute_force as brute
from tests.mem.helpers import fit_mem

LABELS = np.array([r"$\nocommand$ " + "long " * 20, "_b", "c", "d"])


@pytest.fixture(scope="module")
def each():
    table = brute.random_table(np.random.default_rng(0), "gaussian", 3)
    return fit_mem(table.assign(source=LABELS[table["source"]]), primary=None, draws=1000)


def test_the_posteriors_are_densities_with_the_summarys_mean(each):
    figure = bz.plots.posterior({"_$": each}, source="c")
    figure.savefig(io.BytesIO())
    (axes,) = figure.axes
    x, density = axes.lines[1].get_data()
    assert np.trapezoid(x * density, x) == pytest.approx(
        bz.summary(each)["mean"]["theta[c]"], abs=0.03
    )
    assert len(axes.get_legend().get_texts()) == 2


def test_inclusion_and_the_map_show_the_borrowing_table(each):
    expected = bz.estimands.borrowing(each)["posterior"]
    rows, matrix = bz.plots.inclusion(each, primary="c"), bz.plots.borrowing_map(each)
    for figure in (rows, matrix):
        figure.savefig(io.BytesIO())
    np.testing.assert_allclose(rows.axes[0].lines[0].get_xdata(), sorted(expected["c"])[::-1])
    shown = [label.get_text() for label in matrix.axes[0].get_yticklabels()]
    assert (
        matrix.axes[0].images[0].get_array()[shown.index("c"), shown.index("d")]
        == expected["c", "d"]
    )


@pytest.mark.parametrize(
    "parts", [[stats.t(4)], [stats.norm(0, 1), stats.norm(2, 0.05)], [stats.beta(1, 9)]]
)
def test_the_density_estimate_is_as_near_the_truth_as_arvizs(parts):
    rng = np.random.default_rng(0)
    draws = np.concatenate([part.rvs(4000 // len(parts), rng) for part in parts])
    ours, theirs = (
        np.trapezoid(abs(heights - np.mean([part.pdf(grid) for part in parts], axis=0)), grid)
        for grid, heights, *_ in (estimate(draws), array_stats.kde(draws))
    )
    assert ours < 1.1 * theirs
