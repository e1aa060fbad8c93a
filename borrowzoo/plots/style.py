"""What all figures share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X"]
GREY = "#777777"
MAX_TICKS = 40


def figure(
    rows: int = 1, columns: int = 1, *, size: tuple[float, float], **options: Any
) -> tuple[Figure, Any]:
    """A figure and its axes. pyplot lets go of it, so a notebook shows it once, when returned."""
    import matplotlib.pyplot as plt

    made, axes = plt.subplots(rows, columns, figsize=size, layout="constrained", **options)
    plt.close(made)
    for panel in np.ravel(axes):
        panel.spines[["top", "right"]].set_visible(False)
    return made, axes


def text(label: Any, width: int = 40) -> str:
    """A user's label as plain text of at most `width` characters, which keeps both its ends."""
    label = str(label)
    if len(label) > width:
        label = f"{label[: width // 2]}…{label[-(width // 2 - 1) :]}"
    # Dollar signs would start mathematics, and a legend hides what starts with an underscore.
    return "\u200b" * label.startswith("_") + label.replace("$", r"\$")


def series_style(number: int) -> dict[str, str]:
    """The colour and marker of the `number`-th series."""
    return {"color": COLOURS[number % len(COLOURS)], "marker": MARKERS[number % len(MARKERS)]}


def label_rows(axes: Axes, labels: Any) -> None:
    """Name rows 0, 1, ... from the top; of many, name evenly spaced ones."""
    labels = list(labels)
    shown = range(0, len(labels), -(-len(labels) // MAX_TICKS))
    axes.set_yticks(shown, [text(labels[row]) for row in shown])
    axes.set_ylim(len(labels) - 0.5, -0.5)


def rows_height(count: int) -> float:
    """The height in inches of a figure with `count` labelled rows."""
    return 1.6 + 0.22 * min(count, MAX_TICKS)
