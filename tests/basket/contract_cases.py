from functools import partial

import pandas as pd

import borrowzoo as bz
from tests.contract import Case


def table(baskets):
    counts = {"responders": [8, 0, 1, 1, 6, 2, 0, 5], "patients": [19, 10, 26, 8, 14, 7, 0, 12]}
    return pd.DataFrame({"basket": list("abcdefgh"), **counts}).head(baskets)


def case(name, baskets, exact):
    return Case(
        name,
        partial(table, baskets),
        partial(bz.models.BasketMEM, outcome="responders", trials="patients", source="basket"),
        outcome="responders",
        key="theta[d]",
        labels=("basket",),
        named_levels=("d",),
        predictor="basket",
        comparable=False,
        exact=exact,
        estimands=(
            bz.estimands.borrowing,
            bz.estimands.modal_matrix,
            lambda fit: bz.estimands.source_clusters(fit).to_frame(),
            lambda fit: bz.estimands.exceedance(fit, 0.15).to_frame(),
        ),
    )


CASES = [case("basket_exact", 6, True), case("basket_gibbs", 8, False)]
