"""Every option and hook of the inclusion priors, against its definition."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import borrowzoo as bz
from borrowzoo.priors import RBF, Exchangeable, ModelWeights
from tests.mem import brute_force as brute
from tests.mem.helpers import assert_enumerated, fit_mem, mem

PATTERNS = brute.all_patterns(6)
CHANCE = brute.default_probability(6)
FLAT = brute.independent_prior(PATTERNS, CHANCE)


@pytest.fixture
def table():
    rng = np.random.default_rng(4)
    table = brute.random_table(rng, "gaussian", 6)
    table["kind"] = np.array(list("pqpqrrp"))[table["source"]]
    return table.assign(z=table["y"] + rng.normal(size=len(table)), w=rng.random(len(table)))


def check(table, inclusion, distances, relevances):
    prior = brute.rbf_prior(PATTERNS, np.maximum(distances, 1e-3), relevances, CHANCE)
    assert_enumerated(fit_mem(table, inclusion=inclusion), table, "gaussian", PATTERNS, prior)


def unit_range(frame):
    return (frame - frame.min()) / (frame.max() - frame.min())


@pytest.mark.parametrize("scaling", ["sd_ratio", "inverse_variance"])
@pytest.mark.parametrize("correlation", ["pearson", "spearman"])
@pytest.mark.parametrize("normalise", [True, False])
def test_scalings_correlations_and_normalisation(table, scaling, correlation, normalise):
    means = table.groupby("source")[["a", "b", "y"]].mean()
    values = unit_range(means[["a", "b"]]) if normalise else means[["a", "b"]]
    scale = values.std() / values.std().sum() if scaling == "sd_ratio" else 1 / values.var()
    relevances = scale * values.corrwith(means["y"], method=correlation).abs()
    prior = RBF(["a", "b"], None, 0, scaling=scaling, correlation=correlation, normalise=normalise)
    check(table, prior, ((values - values.iloc[0]) ** 2).values[1:].T, relevances)


@pytest.mark.parametrize("divergence", ["jeffreys", "hellinger", "bhattacharyya"])
def test_divergences_equal_their_integrals(table, divergence):
    values = unit_range(table[["z", "w"]])
    groups, x = values.groupby(table["source"]), np.linspace(-4, 5, 20001)[:, None]
    distances = []
    for column in values:
        logs = stats.norm.logpdf(x, groups[column].mean(), groups[column].std())
        own, others = logs[:, :1], logs[:, 1:]
        overlap = integrate.trapezoid(np.exp((own + others) / 2), x, axis=0)
        jeffreys = integrate.trapezoid((np.exp(own) - np.exp(others)) * (own - others), x, axis=0)
        by_name = {"hellinger": np.sqrt(1 - overlap), "bhattacharyya": -np.log(overlap)}
        distances.append(by_name.get(divergence, jeffreys))
    relevances = values.std() * groups.mean().corrwith(table.groupby("source")["y"].mean()).abs()
    check(
        table, RBF(parameters=["z", "w"], threshold=0, divergence=divergence), distances, relevances
    )


def test_collapsed_parameters_and_a_table_by_source_act_as_characteristics(table):
    means = table.groupby("source")[["z", "w"]].mean()
    terms = brute.characteristic_terms(
        means.reset_index(), brute.estimates(table, "gaussian"), ["z", "w"]
    )
    check(table, RBF(parameters=["z", "w"], threshold=0, divergence="mean"), *terms)
    means.loc[99] = np.nan  # a source that the data do not have
    check(table, RBF(means.iloc[::-1], threshold=0), *terms)
    check(table, RBF(means.reset_index(), threshold=0), *terms)


def test_categories_match_or_differ_and_two_of_them_equal_a_dummy(table):
    check(
        table.assign(y=table["y"] + (table["kind"] == "p")), RBF("kind"), [[1, 0, 1, 1, 1, 0]], [1]
    )
    table["dummy"] = table["kind"] == "p"
    table["two"] = np.where(table["dummy"], "p", "other")
    terms = brute.characteristic_terms(
        table.astype({"dummy": float}), brute.estimates(table, "gaussian"), ["a", "dummy"]
    )
    check(table, RBF(["a", "two"], threshold=0), *terms)


def test_the_threshold_drops_weak_features_and_the_fit_says_when_none_is_left(table):
    means = table.groupby("source")[["a", "b", "y"]].mean()
    weak, strong = means.corr()["y"].abs()[["a", "b"]]
    assert strong > weak
    only_b = brute.characteristic_terms(table, means["y"], ["b"])
    check(table.assign(same=2.0), RBF(["a", "b", "same"], threshold=(strong + weak) / 2), *only_b)
    fit = fit_mem(table, inclusion=RBF(["a", "b"], threshold=strong + 1e-6))
    assert_enumerated(fit, table, "gaussian", PATTERNS, FLAT)
    assert "flat inclusion prior" in repr(bz.summary(fit))


def test_a_tie_is_an_error_only_without_a_floor(table):
    with pytest.raises(ValueError, match=r"Source 2, 6 ties .* 'kind'.*min_distance"):
        mem(
            table.assign(kind=table["kind"] == "p"),
            inclusion=RBF("kind", threshold=0, min_distance=0),
        )


def test_distances_that_span_twenty_orders_of_magnitude(table):
    distances = 10.0 ** np.array([-14, -8, -3, 0, 2, 6])

    class Far(RBF):
        def distance(self, feature):
            return distances

    fit = fit_mem(table, inclusion=Far("a", threshold=0, min_distance=0))
    assert_enumerated(
        fit, table, "gaussian", PATTERNS, brute.rbf_prior(PATTERNS, [distances], [1], CHANCE)
    )


@pytest.mark.parametrize("probability", [0, 1])
def test_certain_inclusion_overrules_reinforcement(table, probability):
    fit = fit_mem(table, inclusion=RBF("a", threshold=0, probability=probability))
    assert_enumerated(
        fit, table, "gaussian", PATTERNS, brute.independent_prior(PATTERNS, probability)
    )
    assert (bz.estimands.borrowing(fit) == probability).all(axis=None)


def test_the_relevance_hook_reaches_the_posterior(table):
    class Fixed(RBF):
        def relevance(self, features, sources):
            return [1, 9]

    distances, _ = brute.characteristic_terms(table, brute.estimates(table, "gaussian"), ["a", "b"])
    check(table, Fixed(["a", "b"]), distances, [1, 9])


def test_the_probability_hook_reaches_the_posterior(table):
    class SameKind(Exchangeable):
        def inclusion_probability(self, sources):
            kind = sources.characteristics["kind"]
            return np.where(kind[1:] == kind[0], 0.9, 0.2)

    prior = brute.independent_prior(PATTERNS, np.array([0.2, 0.9, 0.2, 0.2, 0.2, 0.9]))
    fit = fit_mem(table, inclusion=SameKind(characteristics="kind"))
    assert_enumerated(fit, table, "gaussian", PATTERNS, prior)


@pytest.mark.parametrize("base", [ModelWeights, Exchangeable, RBF])
def test_overriding_log_weights_switches_to_enumeration(table, base):
    class NotBoth(base):
        def log_weights(self, patterns, sources):
            inherited = 0 if base is ModelWeights else super().log_weights(patterns, sources)
            return inherited + np.where(patterns[:, 0] & patterns[:, 2], -np.inf, patterns[:, 1])

    prior = np.exp(PATTERNS[:, 1]) * (1 - PATTERNS[:, 0] * PATTERNS[:, 2])
    if base is RBF:
        terms = brute.characteristic_terms(table, brute.estimates(table, "gaussian"), ["b"])
        prior *= brute.rbf_prior(PATTERNS, *terms, CHANCE)
    elif base is Exchangeable:
        prior *= FLAT
    inclusion = NotBoth(characteristics="b")
    fit = fit_mem(table, inclusion=inclusion)
    weights = assert_enumerated(fit, table, "gaussian", PATTERNS, prior / prior.sum())
    assert bz.estimands.top_models(fit)["posterior"][0] == pytest.approx(weights.max())
    thetas = bz.predict(fit, pd.DataFrame({"source": [0, 1, 3]})).values
    assert not (np.ptp(thetas, axis=-1) == 0).any()
    with pytest.raises(ValueError, match="limited to 20"):
        mem(brute.random_table(np.random.default_rng(0), "gaussian", 21), inclusion=inclusion)


def test_a_name_is_no_characteristic_and_a_source_column_is_found_in_any_case(table):
    means = table.groupby("source")["z"].mean()
    expected = bz.summary(fit_mem(table, inclusion=RBF(means)))
    listing = pd.DataFrame({"Source": means.index, "z": means.values, "name": list("abcdefg")})
    fit = fit_mem(table, inclusion=RBF(listing.iloc[::-1].reset_index(drop=True)))
    np.testing.assert_allclose(bz.summary(fit), expected)
