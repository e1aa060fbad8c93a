from functools import partial

import numpy as np

import borrowzoo as bz
from tests.contract import Case


def table():
    rows, _ = bz.datasets.simulate_characteristics(3, (0.9, 0.5))
    region = np.array(["north", "south", "west"])[rows["source"] % 3]
    return rows.assign(source=np.array(list("abcdefghijk"))[rows["source"]], region=region)


CASES = [
    Case(
        "source_mixture",
        table,
        partial(
            bz.models.SourceMixture,
            outcome="y",
            source="source",
            characteristics=["x1", "region", "x2"],
        ),
        outcome="y",
        key="theta[a]",
        key_units=1,
        labels=("source", "region"),
        named_levels=("a",),
        group="source",
        estimands=(bz.estimands.borrowing, bz.estimands.characteristic_roles),
    )
]
