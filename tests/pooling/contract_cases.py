import numpy as np

import borrowzoo as bz
from tests.contract import Case


def weights():
    data = bz.datasets.simulate_weights(0, countries=6, people=50)[0]
    return data.assign(sex=np.where(data.pop("male"), "man", "woman"))


def herds():
    return bz.datasets.cbpp().astype({"period": int}).assign(herd=lambda d: "h" + d.herd.map(str))


CASES = [
    Case(
        "pooling-gaussian",
        weights,
        lambda data, **options: bz.models.PartialPooling(
            data, "weight ~ height + sex + (height | country)", **options
        ),
        outcome="weight",
        key="beta[height]",
        key_units=1,
        labels=("sex", "country"),
        predictor="sex",
        group="country",
        estimands=(bz.estimands.shrinkage, bz.estimands.intraclass_correlation),
    ),
    Case(
        "pooling-binomial",
        herds,
        lambda data, **options: bz.models.PartialPooling(
            data, "incidence ~ period + (1 | herd)", "binomial", trials="size", **options
        ),
        outcome="incidence",
        key="beta[period]",
        labels=("herd",),
        group="herd",
        estimands=(bz.estimands.group_effects,),
    ),
]
