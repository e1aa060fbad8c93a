"""Bad input is refused when the factory is made, with its cause."""

import numpy as np
import pandas as pd
import pytest

import borrowzoo as bz
from borrowzoo.priors import RBF, Exchangeable
from tests.mem.helpers import fit_mem, mem

TABLE = pd.DataFrame({"source": [0, 0, 1, 1], "y": [1, 2, 0, 3], "size": 3, "a": [1, 1, 2, 2]})


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({}, {"primary": 7}, "primary=7 is not a value of column 'source', which has 0, 1"),
        ({}, {"inclusion": RBF("age")}, "no column 'age'"),
        ({"y": [1, np.inf, 0, 3]}, {}, "'y'.*infinite.*row 1"),
        ({"source": [0, None, 1, 1]}, {}, "'source'.*missing.*row 1"),
        ({"y": [1, 2, 4, 3]}, {"family": "binomial"}, "more successes than trials.*row 2"),
        ({"y": [1, 2, -1, 3]}, {"family": "poisson"}, "negative counts.*row 2"),
        ({"y": [1, 2, 0.5, 3]}, {"family": "poisson"}, "whole numbers"),
        ({"size": [1, 0, 1, 1]}, {"family": "poisson"}, "'size'.*positive"),
        ({"a": [1, 1, 2, 3]}, {"inclusion": RBF("a")}, "'a'.*varies within source 1"),
        ({}, {"inclusion": RBF(pd.DataFrame({"a": [1]}))}, "no row for source 1"),
        ({}, {"inclusion": RBF(pd.DataFrame({"a": [1, None]}))}, "'a'.*missing"),
        ({}, {"inclusion": RBF(pd.DataFrame({"a": [1, 2, 3]}, [0, 1, 1]))}, "several rows"),
        ({}, {"inclusion": RBF(parameters="a")}, "'a' varies within no source"),
        ({}, {"inclusion": Exchangeable({5: 0.5})}, "lacks source 1"),
        ({"y": [1, 1, 2, 2]}, {}, "known_sd"),
        ({"y": [1, 1, 2, 3]}, {"preset": "published"}, "Source 0 has one row or constant"),
        ({}, {"preset": "paper"}, "preset must be one of"),
        ({}, {"known_sd": True}, "known_sd must be a finite number"),
        ({}, {"trials": "size"}, "trials needs family='binomial'"),
        ({}, {"priors": {"mu": bz.priors.Normal()}}, "no prior named 'mu'"),
        ({}, {"family": "poisson", "priors": {"theta": bz.priors.Flat()}}, "improper"),
    ],
)
def test_bad_input_is_named(changes, options, message):
    with pytest.raises(ValueError, match=message):
        mem(TABLE.assign(**changes), **options)


def test_too_many_sources_are_refused():
    with pytest.raises(ValueError, match="limited to 2,000 sources"):
        mem(pd.DataFrame({"source": range(2001), "y": 0.0}), primary=None)
    with pytest.raises(ValueError, match=r"up to 100,000 sources, and there are 100,001\. Check"):
        mem(pd.DataFrame({"source": range(100_001), "y": 0.0}))


def test_later_edits_to_the_table_or_a_fit_do_not_reach_the_factory():
    table = TABLE.astype(float)
    model = mem(table)
    first = bz.sample(model, random_seed=0)
    expected = first.copy(deep=True)
    table.loc[:, "y"] = 0.0
    first["observed_data"]["outcome"].values[:] = 9
    first["constant_data"]["mean"].values[:] = 9
    assert bz.sample(model, random_seed=0).equals(expected)


def test_estimands_say_what_they_need():
    with pytest.raises(ValueError, match="pass primary="):
        bz.estimands.top_models(fit_mem(TABLE, primary=None))
