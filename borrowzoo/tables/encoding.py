"""Predictor columns as a model learned them, to be applied to any later table."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from .labels import Label
from .table import Table


@dataclass(frozen=True)
class Encoding:
    """Each predictor's levels, or None if it is numeric. `levels` is its whole JSON state."""

    levels: dict[str, list[Label] | None]

    @classmethod
    def learn(
        cls, table: Table, columns: Iterable[Any], categorical: Iterable[Any] = ()
    ) -> "Encoding":
        """Find each column's kind; those in `categorical` are categories whatever they hold."""
        forced = set(categorical)
        return cls(
            {
                column: None
                if column not in forced and table.is_numeric(column)
                else table.labels(column).levels
                for column in columns
            }
        )

    def apply(self, table: Table) -> pd.DataFrame:
        """Floats and pandas categoricals with the learned levels. An unseen level is an error."""
        columns = {
            column: table.numeric(column)
            if levels is None
            else pd.Categorical.from_codes(table.match(column, levels).codes, levels)
            for column, levels in self.levels.items()
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))
