"""Reads the tables that ship in `tables/`, each beside a note of its source and licence."""

from importlib.resources import files
from typing import Any

import pandas as pd


def read_table(name: str, **options: Any) -> pd.DataFrame:
    """The bundled `<name>.csv`; `options` go to `pandas.read_csv`."""
    with (files(__package__) / "tables" / f"{name}.csv").open("rb") as file:
        return pd.read_csv(file, **options)
