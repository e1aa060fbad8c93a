"""The layout of a figure with one row a source."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def dot_plot(
    labels: Any, points: dict[str, np.ndarray], ends: Any, colour: str
) -> tuple[Figure, Axes]:
    """In each row a filled and a hollow point, over a line of this `colour` between two `ends`."""
    from matplotlib.collections import LineCollection

    figure, axes = style.figure(size=(7, style.rows_height(len(labels)) + 0.4))
    rows, size = np.arange(len(labels)), 6 if len(labels) <= 70 else 2.5
    for number, (name, values) in enumerate(points.items()):
        marks = style.series_style(number) | {"fillstyle": "none" if number else "full"}
        axes.plot(values, rows, linestyle="none", markersize=size, label=name, **marks)
    # One broken line, since hlines makes an object of each.
    broken = np.column_stack([*ends, np.full(len(rows), np.nan)]).ravel()
    line = np.column_stack([broken, rows.repeat(3)])
    axes.add_collection(LineCollection([line], colors=colour, linewidths=size / 5, zorder=1))
    axes.autoscale_view()
    style.label_rows(axes, labels)
    figure.legend(frameon=False, loc="outside upper center", ncols=2)
    return figure, axes
