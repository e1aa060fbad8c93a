"""A Student t must not collapse onto tied outcomes."""

import numpy as np
import pandas as pd
import pytest

from borrowzoo.models import PartialPooling
from borrowzoo.priors import HalfNormal
from borrowzoo.reader import Reader
from tests.pooling.hierarchies import quick_fit

RNG = np.random.default_rng(0)
ARM, GROUP, BEFORE = np.arange(300) % 2, np.arange(300) // 10, RNG.integers(20, 80, 300)
SOME = RNG.random(300) < 0.35
COUNTS = SOME * np.ceil(RNG.lognormal(1.2, 1, 300))


def student(y, terms="arm", **options):
    data = pd.DataFrame({"y": y, "arm": ARM, "g": GROUP, "before": BEFORE})
    return PartialPooling(data, f"y ~ {terms}", "student_t", **options)


@pytest.mark.parametrize(
    ("y", "terms"),
    [
        (COUNTS, "arm"),
        (SOME * RNG.lognormal(5, 1, 300), "arm + before"),
        (COUNTS + BEFORE, "arm + before"),
        (COUNTS + 7 * GROUP, "arm + (1 | g)"),
    ],
    ids=["counts", "costs", "no change from baseline", "within groups"],
)
def test_an_outcome_that_is_mostly_ties_is_refused(y, terms):
    with pytest.raises(ValueError, match=r"\d+ of the 300 outcomes are tied.*negative_binomial"):
        student(y, terms)


@pytest.mark.parametrize(("rows", "sd"), [(300, 0.7), (300, 3), (24, 0.7)])
def test_whole_number_scores_give_the_difference_in_means(rows, sd):
    arm = ARM[:rows]
    y = np.random.default_rng(1).normal(3 + 0.2 * arm, sd).round()
    model = PartialPooling(pd.DataFrame({"y": y, "arm": arm}), "y ~ arm", "student_t")
    fit = quick_fit(model, draws=1000)
    effect, se = fit["posterior/beta"].sel(term="arm"), 2 * y.std() / np.sqrt(rows)
    assert fit["posterior/sigma"].min() >= 0.5
    assert float(effect.mean()) == pytest.approx(y[1::2].mean() - y[::2].mean(), abs=0.5 * se)
    assert float(effect.std()) == pytest.approx(se, rel=0.3)
    assert not [finding for finding in Reader.of(fit).findings() if finding.is_problem]


def test_a_rounded_outcome_that_is_predicted_closely_keeps_its_small_sigma():
    model = student(np.round(np.pi * BEFORE), "before")
    assert quick_fit(model)["posterior/sigma"].mean() < 0.35


def test_a_collapse_under_a_given_prior_is_reported():
    y = np.tile([0, 0, 0, 0, 1, 1, -1, -1, 2, -2], 30)
    fit = quick_fit(student(y, priors={"sigma": HalfNormal(1e-4)}), draws=50, tune=100)
    assert "collapsed onto tied" in " ".join(map(str, Reader.of(fit).findings()))
