"""Small tables and factories that the tests share."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import borrowzoo as bz

FORMULA = "low_weight ~ thm + C(age_class) + male + deprivation"
BINARY = ["smoking", "non_white", "lone_parent", "alcohol", "degree", "heavy"]
NULL_STUDY = {"formula": "died ~ treated + age", "exposure": "treated", "confounders": "nodes"}


def small_tables(seed=0, primary=600, supplement=300, **options):
    """Like the birthweight study, with an outcome common enough for few rows."""
    sizes = {"primary": 4 * primary, "supplement": 4 * supplement}
    tables, _ = bz.datasets.simulate_birthweight(seed, **sizes, confounders=6, **options)
    first, second = (t[(t["low_weight"] == 1) | (t.index % 4 == 0)] for t in tables[:2])
    second = second.assign(degree=second["education"] == "degree", heavy=second["bmi"] > 26)
    return first.reset_index(drop=True), second.reset_index(drop=True)


def null_study(curve, dependence, rows=100_000):
    """No true effect. Age drives exposure, and may have a curved effect or drive the confounder."""
    rng = np.random.default_rng(0)
    age = rng.normal(size=rows)
    nodes = rng.random(rows) < expit(dependence * age)
    treated = rng.random(rows) < expit(-4 + 5 * nodes - 2.5 * age)
    died = rng.random(rows) < expit(-1.2 + 0.1 * age + curve * age**2 + 1.3 * nodes)
    table = pd.DataFrame({"died": died, "treated": treated, "age": age, "nodes": nodes})
    return table[rows // 20 :], table[: rows // 20]


def cohort(rows, missed=lambda table: 0.0):
    """u confounds x, which has no effect on y. `missed` adds to the log-odds of y."""
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=rows), rng.random(rows) < 0.5
    u = rng.random(rows) < expit(-0.5 + 1.2 * a + 0.5 * b)
    x = rng.random(rows) < expit(-2 + 2.5 * u - a + 0.5 * b)
    table = pd.DataFrame({"x": x, "a": a, "b": b, "u": u}).astype(float)
    risk = expit(-1.5 + 0.1 * a + 0.3 * b + 1.4 * u + missed(table))
    return table.assign(y=1.0 * (rng.random(rows) < risk))


def split(table, share):
    return table[round(share * len(table)) :], table[: round(share * len(table))]


def peak(factory, index=1):
    """A parameter's posterior mode and standard error; by default the exposure's."""
    mode, root = factory.compiled_posterior()[2]
    return mode[index], np.linalg.norm(root[index])


def imputation(tables=None, **options):
    return _make(bz.models.ConfounderImputation, tables, options)


def propensity(tables=None, **options):
    return _make(bz.models.PropensityAdjustment, tables, options)


def _make(factory, tables, options):
    defaults = {"formula": FORMULA, "exposure": "thm", "confounders": BINARY[:2]}
    return factory(*(tables or small_tables())[:2], **defaults | options)


def sample(factory, **options):
    defaults = {"draws": 200, "tune": 150, "chains": 2, "cores": 1, "random_seed": 1}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bz.ConvergenceWarning)
        return bz.sample(factory, progressbar=False, **defaults | options)
