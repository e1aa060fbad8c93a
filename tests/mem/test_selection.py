"""iMEM, dMEM and the cap on borrowing, against the same steps done by hand."""

import numpy as np
import pytest

import borrowzoo as bz
from borrowzoo.priors import RBF, ClusteredSources, Exchangeable, Selection, TopSources
from tests.mem import brute_force as brute
from tests.mem.helpers import assert_enumerated, fit_mem

MODELS = [("gaussian", None), ("gaussian", "published"), ("binomial", None), ("poisson", None)]


def by_hand(table, family, preset, clustered):
    """The groups of supplements, scored by separate two-source fits."""
    scores = [
        brute.pattern_moments(table, family, np.outer([0, 1], np.arange(1, 19) == h), bool(preset))[
            0
        ]
        for h in range(1, 19)
    ]
    scores = 1 / (1 + np.exp(-np.diff(scores).ravel()))
    ranked, ordered = 1 + np.argsort(-scores), np.sort(scores)[::-1]
    if not clustered:
        return ranked[:4, None]
    squares = [k * ordered[:k].var() + (18 - k) * ordered[k:].var() for k in range(1, 18)]
    return np.array_split(ranked[: 1 + np.argmin(squares)], 4)


@pytest.mark.parametrize(("family", "preset"), MODELS[1:])
@pytest.mark.parametrize("select", [TopSources(4), ClusteredSources(4)], ids=repr)
@pytest.mark.parametrize("reinforced", [False, True])
def test_selection_is_a_mem_of_the_chosen_rows(family, preset, select, reinforced):
    table = brute.random_table(np.random.default_rng(4), family, 18)
    groups = by_hand(table, family, preset, isinstance(select, ClusteredSources))
    unit = {0: 0} | {member: n for n, group in enumerate(groups, 1) for member in group}
    pooled = table.assign(source=table["source"].map(unit)).dropna()
    patterns, chance = brute.all_patterns(4), brute.default_probability(4, preset)
    prior, inclusion = brute.independent_prior(patterns, chance), None
    if reinforced:
        far, relevances = brute.characteristic_terms(
            table, brute.estimates(table, family), ["a", "b"]
        )
        far = [[distances[group - 1].mean() for group in groups] for distances in far]
        prior = brute.rbf_prior(patterns, far, relevances, chance)
        inclusion = RBF(["a", "b"], threshold=0)
    pooled.attrs["highest rate"] = brute.estimates(table, "poisson").max()
    fit = fit_mem(table, family, select=select, inclusion=inclusion, preset=preset)
    mean, sd, weights = brute.posterior(pooled, family, patterns, prior, bool(preset))
    np.testing.assert_allclose(bz.summary(fit).iloc[0, :2], [mean, sd], rtol=1e-6)
    expected = np.r_[0, weights @ patterns][[unit.get(h, 0) for h in range(1, 19)]]
    np.testing.assert_allclose(bz.estimands.borrowing(fit)["posterior"], expected, atol=1e-6)
    assert bz.estimands.model_weight(fit, groups[0]) == pytest.approx(weights[8], abs=1e-6)
    assert np.isfinite(bz.predict(fit, table, "outcome")).all()
    diagnosis = bz.diagnose(fit, quiet=True)
    assert "too narrow" in repr(diagnosis)
    assert not diagnosis.ok


def test_the_selection_hook_reaches_the_posterior():
    class Nobody(Selection):
        def choose(self, scores):
            return []

    table = brute.random_table(np.random.default_rng(4), "gaussian", 5)
    alone = bz.summary(fit_mem(table, inclusion=Exchangeable(0)))
    np.testing.assert_allclose(bz.summary(fit_mem(table, select=Nobody())), alone, rtol=1e-7)


@pytest.mark.parametrize(("family", "preset"), MODELS)
def test_the_cap_tempers_the_prior_just_enough(family, preset):
    table, patterns = brute.random_table(np.random.default_rng(4), family, 6), brute.all_patterns(6)
    options = {"inclusion": RBF("a", threshold=0), "preset": preset}
    free = bz.estimands.esss(fit_mem(table, family, **options))
    assert bz.estimands.esss(fit_mem(table, family, max_esss=2 * free, **options)) == free
    fit = fit_mem(table, family, max_esss=free / 3, **options)
    assert free / 3 * (1 - 1e-6) < bz.estimands.esss(fit) <= free / 3
    terms = brute.characteristic_terms(table, brute.estimates(table, family), ["a"])
    factor = np.exp(float(fit["borrowing"]["tempering"]))
    prior = brute.rbf_prior(patterns, *terms, brute.default_probability(6, preset))
    prior *= factor ** patterns.sum(axis=1)
    weights = assert_enumerated(fit, table, family, patterns, prior / prior.sum(), bool(preset))
    assert bz.estimands.top_models(fit)["posterior"][0] == pytest.approx(weights.max(), abs=1e-6)


def test_a_cap_of_zero_borrows_nothing_and_one_out_of_reach_is_refused():
    table = brute.random_table(np.random.default_rng(4), "gaussian", 3)
    assert bz.estimands.esss(fit_mem(table, max_esss=0)) == 0
    with pytest.raises(ValueError, match=r"max_esss=1.*certain"):
        fit_mem(table, max_esss=1, inclusion=Exchangeable(1))
