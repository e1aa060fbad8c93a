from functools import cache

import pandas as pd
import pymc as pm

import borrowzoo as bz
from borrowzoo.tables import Table
from tests.confounding.studies import imputation, propensity, small_tables
from tests.contract import Case

_tables = cache(lambda: small_tables(primary=150, supplement=100))


def _data():
    return _tables()[0].astype({"age_class": str, "stratum": str})


def _one_table():
    table = pd.concat(_tables(), ignore_index=True).astype({"age_class": str})
    return table[["low_weight", "thm", "age_class", "male", "deprivation", "smoking", "non_white"]]


def _with_supplement(make, **design):
    def factory(data, **options):
        return make((data, _tables()[1]), **design, **options)

    return factory


def _modular(data, **options):
    values = Table(data, ["y"], **options).numeric("y")
    with pm.Model() as upstream:
        pm.Normal("z", pm.Normal("phi"), 1, observed=[0.0, 1, 1, 2])
    with pm.Model() as downstream:
        mean = pm.Data("phi", 0.0) + pm.Normal("theta")
        pm.Normal("outcome", mean, 1, observed=pm.Data("y", values))
    return bz.models.Modular(upstream, downstream)


_SHARED = {
    "data": _data,
    "outcome": "low_weight",
    "key": "beta[thm]",
    "estimands": (bz.estimands.odds_ratios,),
    "sampling": {"draws": 150, "tune": 100, "chains": 2},
}
_imputation = _with_supplement(imputation, weights="weight", strata="stratum")

CASES = [
    Case(
        "modular",
        lambda: pd.DataFrame({"y": [4.5, 5.5, 5.0, 6.5, 3.5], "id": range(5)}),
        _modular,
        outcome="y",
        key="theta",
        predicts=False,
        comparable=False,
        estimands=(bz.estimands.monte_carlo_error,),
        sampling={"draws": 100, "tune": 100, "chains": 2, "sampler": bz.samplers.Cut(20)},
    ),
    Case("imputation", make=_imputation, predictor="age_class", **_SHARED),
    Case(
        "propensity",
        make=_with_supplement(propensity, confounders=["smoking", "bmi"], strata="stratum"),
        predictor="age_class",
        **_SHARED,
    ),
    Case(
        "imputation-one-table",
        make=lambda data, **options: imputation((data, None), **options),
        predictor="age_class",
        **_SHARED | {"data": _one_table},
    ),
    Case("naive", make=lambda data, **options: _imputation(data, **options).naive(), **_SHARED),
    Case(
        "feedforward",
        make=lambda data, **options: _imputation(data, **options).feedforward(imputations=30),
        predicts=False,
        comparable=False,
        **_SHARED,
    ),
]
