import io

import numpy as np
import pytest

import borrowzoo as bz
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
