from functools import partial

import numpy as np

import borrowzoo as bz
from tests.contract import Case
from tests.mem.brute_force import random_table


def table(family):
    rows = random_table(np.random.default_rng(4), family, 4)
    return rows.assign(source=np.array(list("abcde"))[rows["source"]])


def case(name, family, key="theta", options=None, **fields):
    make = partial(bz.models.MEM, outcome="y", source="source", family=family, **options)
    estimands = (bz.estimands.borrowing, *([bz.estimands.top_models] if key == "theta" else []))
    common = {"labels": ("source",), "named_levels": ("a",), "predictor": "source", "exact": True}
    return Case(
        name, partial(table, family), make, "y", key, estimands=estimands, **common, **fields
    )


RBF = {"primary": "a", "inclusion": bz.priors.RBF(["a", "b"])}
CASES = [
    case("mem_rbf", "gaussian", options=RBF, key_units=1, proper=False),
    case("mem_binomial", "binomial", options={"primary": "a", "trials": "size"}),
    case("mem_each", "poisson", "theta[a]", options={"person_time": "size"}, comparable=False),
]
