import numpy as np

import borrowzoo as bz
from tests.contract import Case

SMALL = {
    name: bz.priors.Forest(trees=8) for name in ("baseline", "deviation", "effect", "confounding")
}


def patients():
    data, _ = bz.datasets.smooth_design(0, trial=50, real_world=70)
    data["site"] = np.random.default_rng(0).choice(["north", "south", "west"], len(data))
    data["arm"] = np.where(data["A"] == 1, "drug", "placebo")
    data.loc[[5, 60], "x2"] = np.nan
    return data[["source", "arm", "time", "upper", "status", "x1", "x2", "site"]]


def fusion(data, **options):
    return bz.models.FusionForest(
        data,
        outcome="time",
        event="status",
        upper="upper",
        treatment="arm",
        treated="drug",
        source="source",
        randomized="RCT",
        covariates=["x1", "x2", "site"],
        priors=SMALL,
        **options,
    )


def measurements():
    data = patients()[["x1", "x2", "site"]]
    return data.assign(y=np.sin(2 * data["x1"]) + np.random.default_rng(1).normal(size=len(data)))


def bart(data, **options):
    return bz.models.BART(data, outcome="y", covariates=["x1", "x2", "site"], trees=10, **options)


CASES = [
    Case(
        "fusion_forest",
        patients,
        fusion,
        outcome="time",
        key="ate[RCT]",
        key_units=0,
        in_outcome_units=("upper",),
        labels=("source", "arm", "site"),
        named_levels=("RCT", "drug"),
        predictor="site",
        estimands=(
            lambda fit: bz.estimands.treatment_effect(fit, patients().head(4)),
            lambda fit: bz.estimands.rmst_difference(fit, time=2, average=True, draws=20),
            lambda fit: bz.estimands.projection(fit, "~ x1 + site"),
            bz.estimands.variable_importance,
        ),
    ),
    Case(
        "bart",
        measurements,
        bart,
        outcome="y",
        key="sigma",
        key_units=1,
        labels=("site",),
        predictor="site",
    ),
]
