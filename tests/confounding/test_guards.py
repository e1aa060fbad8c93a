"""Designs in which a natural implementation is silently wrong."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from tests.confounding.studies import imputation, propensity

QUESTION = {"formula": "y ~ x + c", "exposure": "x", "confounders": ["u", "v"]}


def study(seed, exposure, outcome, rows=9000, surveyed=824):
    """x has no effect. `exposure` and `outcome` are the log odds ratios of u, v and the stratum."""
    rng, total = np.random.default_rng(seed), rows + surveyed
    c, stratum = rng.random((2, total)) < 0.5
    u, v = rng.random((2, total)) < expit(-1 + np.outer([1, 0], stratum))
    causes = np.column_stack([u, v, stratum])
    x = rng.random(total) < expit(-0.7 + 0.3 * c + causes @ exposure)
    y = rng.random(total) < expit(-2.2 + 0.3 * c + causes @ outcome)
    table = pd.DataFrame({"y": y, "x": x, "c": c, "u": u, "v": v, "stratum": stratum})
    return table[:rows], table[rows:]


def z_scores(factories):
    peaks = (factory.compiled_posterior()[2] for factory in factories)
    return np.array([mode[1] / np.linalg.norm(root[1]) for mode, root in peaks])


def assert_standard_normal(z):
    assert abs(z.mean()) < 3 / np.sqrt(len(z))
    assert z.std() < 1 + 3 / np.sqrt(2 * len(z))


def test_an_instrument_and_a_risk_factor_are_not_blended_into_a_confounder():
    studies = (study(seed, [1.5, 0, 0], [0, 1.5, 0]) for seed in range(30))
    assert_standard_normal(z_scores(propensity(tables, **QUESTION) for tables in studies))


@pytest.mark.parametrize("make", [imputation, propensity])
def test_a_stratums_own_effect_is_not_taken_for_a_confounders(make):
    studies = (study(seed, [1.2, 0, 0], [0.7, 0, 0.7]) for seed in range(15))
    assert_standard_normal(z_scores(make(t, strata="stratum", **QUESTION) for t in studies))


def test_heavy_weights_in_one_arm_do_not_narrow_the_interval():
    def alone(seed):
        primary, supplement = study(seed, [0, 0, 0], [0, 0, 1.5], rows=100)
        rare = supplement["x"] & (supplement.index % 7 == 0)
        supplement = supplement.assign(x=rare, weight=1 + 3 * rare)
        return imputation((primary, supplement), weights="weight", **QUESTION).supplement_only()

    assert_standard_normal(z_scores(map(alone, range(60))))


def test_the_published_score_starts_from_the_highest_mode():
    factory = propensity(study(0, [1.5, 0, 0], [0, 1.5, 0]), preset="published", **QUESTION)
    likelihood, _, (mode, _) = factory.compiled_posterior()
    angles = np.linspace(0, np.pi, 12, endpoint=False)
    everywhere = [factory._start(np.array([np.cos(angle), np.sin(angle)])) for angle in angles]
    vars(factory)["starts"] = lambda: everywhere
    assert likelihood(mode)[0] > likelihood(factory.compiled_posterior()[2].mode)[0] - 1


def test_an_empty_cell_of_an_interaction_does_not_break_the_checks():
    for seed in range(12):
        primary, supplement = study(seed, [1, 0, 0], [1, 0, 0], rows=500, surveyed=200)
        tables = primary, supplement[~(supplement["x"] & supplement["c"])]
        findings = imputation(tables, **QUESTION | {"formula": "y ~ x * c"}).state()["findings"]
        assert any("range of 'x:c'" in finding["what"] for finding in findings)
