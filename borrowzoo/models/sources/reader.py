"""What the readers of these models share."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...reader import Finding, Reader
from ...record import array
from ...summaries import COLUMNS, row_names
from ...tables import Table
from .rows import row_sizes


class SourceReader(Reader):
    """The headline is `theta`. An exact fit is summarised without its draws."""

    @property
    def is_exact(self) -> bool:
        return self.record["sampler"] == "Exact()"

    @property
    def theta(self) -> xr.DataArray:
        return self.fit.children["posterior"].data_vars["theta"]

    def headline(self) -> list[xr.DataArray]:
        return [self.theta]

    def convergence(self) -> list[Finding]:
        return [] if self.is_exact else super().convergence()

    def exact_summary(self, figures: np.ndarray) -> pd.DataFrame:
        """The summary of independent draws, from each theta's mean, SD and interval."""
        table = np.ones((len(figures), len(COLUMNS)))
        table[:, :4], table[:, 4] = figures, self.theta.sizes["chain"] * self.theta.sizes["draw"]
        return pd.DataFrame(table, row_names(self.theta), COLUMNS)

    def draws(self, name: str) -> np.ndarray:
        """A posterior variable, with the chains end to end."""
        values = array(self.fit, "posterior", name)
        return values.reshape(-1, *values.shape[2:])

    def rows(self, data: pd.DataFrame | None, family: str, size: Any) -> tuple[np.ndarray, ...]:
        """The source and size of each row of `data`, whose column is `size`, or each fitted row."""
        if data is None:
            return tuple(array(self.fit, "constant_data", f"row_{n}") for n in ("source", "size"))
        table = Table(data, [self.state["source"], size], name="new_data", keep_rows=True)
        labels = array(self.fit, "borrowing", "source").tolist()
        return table.match(self.state["source"], labels).codes, row_sizes(table, family, size)
