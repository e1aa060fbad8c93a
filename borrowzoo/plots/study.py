"""The figure of a simulation study."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from . import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PANELS = {"bias": "Bias", "rmse": "RMSE", "coverage": "Coverage", "width": "Interval width"}


def operating_characteristics(summary: pd.DataFrame, quantity: str | None) -> Figure:
    """One panel a measure, one row a scenario, one mark a model; `summary` is `Study`'s."""
    scenarios, table = summary.index.names[:-2], pd.DataFrame(summary).reset_index()
    chosen = table.groupby("model")["quantity"].transform("first") if quantity is None else quantity
    table = table[table["quantity"] == chosen]
    if table.empty:
        raise ValueError(f"The study has no quantity {quantity!r}.")
    names = [", ".join(f"{key} {row[key]}" for key in scenarios) for _, row in table.iterrows()]
    rows, labels = pd.factorize(pd.Series(names))
    models = table["model"].unique()
    figure, axes = style.figure(1, 4, size=(11, style.rows_height(len(table))), sharey=True)
    for panel, (measure, title) in zip(axes, _PANELS.items()):
        for number, model in enumerate(models):
            own = (table["model"] == model).to_numpy()
            panel.errorbar(
                table[measure][own],
                rows[own] + 0.7 * ((number + 0.5) / len(models) - 0.5),
                xerr=2 * table[f"{measure}_mcse"][own],
                linestyle="none",
                label=style.text(model),
                **style.series_style(number),
            )
        panel.set_xlabel(title)
    for panel, ideal in [(axes[0], 0), (axes[2], 0.95)]:
        panel.axvline(ideal, color=style.GREY, linestyle=":")
    style.label_rows(axes[0], labels)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right upper", frameon=False)
    quantities = ", ".join(map(style.text, table["quantity"].unique()))
    figure.suptitle(f"{quantities}: estimates ± 2 Monte Carlo errors")
    return figure
