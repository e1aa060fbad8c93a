"""A basket trial."""

import pandas as pd

from .bundled import read_table

__all__ = ["vemurafenib"]


def vemurafenib() -> pd.DataFrame:
    """`responders` among the evaluable `patients` of each `basket` of the vemurafenib trial.

    Six cancers other than melanoma with a BRAF V600 mutation. Hyman et al. (2015).
    """
    table = read_table("vemurafenib")
    return table.assign(basket=pd.Categorical(table["basket"], table["basket"]))
