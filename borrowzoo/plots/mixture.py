"""A figure of every source's estimate, before and after borrowing."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ..record import array, read_record
from ..summaries import INTERVAL
from . import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["source_estimates"]


def source_estimates(fit: xr.DataTree) -> Figure:
    """Each source's posterior mean and 95% interval, beside the estimate from its own rows.

    For a `SourceMixture` or a `BasketMEM`. Sources are ordered by their posterior means.
    """
    record = read_record(fit)
    state = record["state"]
    if not {"mixture", "basket"} & set(state):
        raise TypeError(f"plots.source_estimates does not apply to a {record['model']} fit.")
    labels, source = array(fit, "posterior", "source"), array(fit, "constant_data", "row_source")
    sizes = array(fit, "constant_data", "row_size") if "basket" in state else None
    totals, counts = (
        np.bincount(source, w) for w in (array(fit, "observed_data", "outcome"), sizes)
    )
    own = totals / np.where(counts > 0, counts, np.nan)
    theta = array(fit, "posterior", "theta").reshape(-1, len(labels))
    order = np.argsort(-theta.mean(axis=0))

    figure, axes = style.figure(size=(7, style.rows_height(len(labels)) + 0.4))
    rows, size = np.arange(len(labels)), 6 if len(labels) <= 70 else 2.5
    ends = np.quantile(theta, INTERVAL, axis=0)[:, order]
    axes.hlines(rows, *ends, color=style.COLOURS[0], linewidth=size / 4)
    series = {"With borrowing (95% interval)": theta.mean(axis=0), "Own rows alone": own}
    for number, (name, values) in enumerate(series.items()):
        marks = style.series_style(number) | {"fillstyle": "none" if number else "full"}
        axes.plot(values[order], rows, linestyle="none", markersize=size, label=name, **marks)
    style.label_rows(axes, labels[order])
    meaning, settings = ("Rate", "basket") if "basket" in state else ("Mean", "mixture")
    axes.set_xlabel(f"{meaning} of {style.text(state[settings]['outcome'])}")
    axes.set_ylabel(style.text(state["source"]))
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure
