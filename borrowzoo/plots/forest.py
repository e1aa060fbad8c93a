"""Figures of a forest fit. Lines are posterior means, and bands are 95% intervals."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..estimands import forest as estimands
from ..estimands.forest.effects import component_name, require_survival
from ..estimands.forest.fitted import FittedForest
from ..record import DRAW_DIMS
from ..summaries import INTERVAL
from ..tables import find_level
from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

__all__ = ["confounding_function", "effects", "error_densities", "projection", "survival"]

DRAWS, ROWS = 100, 2000  # of each chain, and of the table: enough for the eye


def survival(fit: xr.DataTree) -> Figure:
    """Each arm's fitted survival over its Kaplan-Meier curve, in a panel for each source.

    The curves are of the patients in that arm, so real-world ones are confounded, as their data
    are. A source with left- or interval-censored rows has no Kaplan-Meier curve.
    """
    from scipy import stats

    fitted = FittedForest.of(fit, "study", "plots.survival", DRAWS)
    require_survival(fitted, "plots.survival")
    study, rows, table = fitted.study, fitted.rows(None, []), _table(fitted)
    lower, upper = (
        np.exp(fit["constant_data"].dataset[name].values) for name in ("lower", "upper")
    )
    size = (4.5 * fitted.sources + 1, 4)
    figure, panels = style.figure(1, fitted.sources, size=size, sharey=True, squeeze=False)
    for source, axes in enumerate(panels[0]):
        label, members = study["sources"][source], rows.source == source
        bounds = np.append(lower[members], upper[members])
        times = np.linspace(0, np.quantile(bounds[np.isfinite(bounds)], 0.95), 60)
        for arm in np.unique(rows.treated[members]).astype(int):
            own, colour = members & (rows.treated == arm), style.COLOURS[arm]
            patients = None if fitted.state["in_sample_only"] else _some(table[own])
            curves = _arm_curves(fit, times, label, patients, own).isel(arm=arm)
            name = style.text(f"{study['columns']['treatment']} = {study['arms'][arm]}")
            _band(axes, times, curves, color=colour, label=name, linestyle=["-", "--"][arm])
            if ((lower == upper) | np.isinf(upper))[members].all():
                observed = stats.CensoredData.right_censored(lower[own], np.isinf(upper[own]))
                steps = np.linspace(0, min(times[-1], lower[own].max()), 600)
                heights = stats.ecdf(observed).sf.evaluate(steps)
                axes.step(steps, heights, color=colour, where="post", linewidth=0.7)
        time = f"{'' if fitted.state['is_logged'] else 'exp of '}{fitted.state['outcome']}"
        axes.set(title=style.text(label), xlabel=style.text(time), ylim=(0, 1.01))
        axes.legend(frameon=False)
    panels[0, 0].set_ylabel("Survival (thin steps: Kaplan-Meier)")
    return figure


def effects(fit: xr.DataTree, along: Any = None) -> Figure:
    """The treatment effect of each fitted row: sorted, or `along` a covariate."""
    return _by_row(FittedForest.of(fit, "study", "plots.effects", DRAWS), "effect", along)


def confounding_function(fit: xr.DataTree, along: Any = None) -> Figure:
    """The bias c(x) of the real-world contrast in each real-world row: sorted, or `along` one."""
    fitted = FittedForest.of(fit, "study", "plots.confounding_function", DRAWS)
    return _by_row(fitted, component_name(fitted, "confounding"), along)


def error_densities(fit: xr.DataTree) -> Figure:
    """The density of the errors in each source."""
    fitted = FittedForest.of(fit, "components", "plots.error_densities", None)
    density = estimands.error_density(fit, draws=DRAWS)
    figure, axes = style.figure(size=(7, 4))
    for source in range(fitted.sources):
        own = density.isel(source=source, missing_dims="ignore")
        name = style.text(own["source"].item()) if fitted.study else "Errors"
        look = {"color": style.COLOURS[source], "linestyle": ["-", "--"][source]}
        _band(axes, own["error"].values, own, label=name, **look)
    axes.set(xlabel=f"Error in {_units(fitted)}", ylabel="Density")
    axes.legend(frameon=False)
    return figure


def projection(fit: xr.DataTree, formula: str, data: Any = None, **options: Any) -> Figure:
    """The coefficients of `bz.estimands.projection`, which takes the same arguments."""
    fitted = FittedForest.of(fit, "study", "plots.projection", None)
    draws = estimands.projection(fit, formula, data, **options)
    mean, low, high = _interval(draws)
    figure, axes = style.figure(size=(7, style.rows_height(len(mean))))
    axes.axvline(0, color=style.GREY, linewidth=0.8)
    axes.hlines(range(len(mean)), low, high, color=style.COLOURS[0])
    axes.plot(mean, range(len(mean)), "o", color=style.COLOURS[0])
    style.label_rows(axes, draws["term"].values)
    is_factor = (draws.attrs["target"], draws.attrs["af_scale"]) == ("af", "multiplicative")
    what = "acceleration factor" if is_factor else f"effect on {_units(fitted)}"
    axes.set_xlabel(f"Coefficient in the {what}")
    return figure


def _by_row(fitted: FittedForest, name: str, along: Any) -> Figure:
    rows, table = fitted.rows(None, []), _table(fitted)
    shown = _some(table[(rows.source == 1) | (name == "effect")])
    if fitted.state["in_sample_only"]:
        draws = estimands.forest_component(fitted.fit, name)[..., shown.index]
    else:
        draws = estimands.forest_component(fitted.fit, name, shown)
    mean, low, high = _interval(draws)
    figure, axes = style.figure(size=(7, 4))
    if along is None:
        place, label = 100 * mean.argsort().argsort() / len(mean), "Rows, sorted (percent)"
    else:
        names = fitted.covariates.names
        column = shown[names[find_level(names, along, "along", "covariates")]]
        place, label = column, style.text(column.name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(column))
            place, levels = column.cat.codes.where(column.notna()) + jitter, column.cat.categories
            ticks = range(0, len(levels), -(-len(levels) // style.MAX_TICKS))
            axes.set_xticks(ticks, [style.text(levels[tick], 20) for tick in ticks], rotation=90)
    axes.vlines(place, low, high, color=style.COLOURS[5], alpha=min(0.1 + 50 / len(mean), 1))
    axes.plot(place, mean, ".", color=style.COLOURS[0], markersize=3)
    axes.axhline(0, color=style.GREY, linewidth=0.8)
    what = "Effect on" if name == "effect" else "Bias of the real-world contrast in"
    axes.set(xlabel=label, ylabel=f"{what} {_units(fitted)}")
    return figure


def _arm_curves(
    fit: xr.DataTree, times: np.ndarray, source: Any, patients: Any, own: np.ndarray
) -> xr.DataArray:
    """Of a table of `patients`, or for a fit that takes no table, of its `own` fitted rows."""
    options: dict[str, Any] = {"confounded": True, "draws": DRAWS}
    if patients is None:
        return estimands.survival_curves(fit, times, source, **options)[:, :, own].mean("row")
    return estimands.survival_curves(fit, times, source, patients, average=True, **options)


def _table(fitted: FittedForest) -> pd.DataFrame:
    """The fitted rows' covariates, and their propensities if those were given."""
    rows = fitted.rows(None, [])
    table = fitted.covariates.frame(rows.values)
    if (column := fitted.study["columns"]["propensity"]) is not None:
        table[column] = rows.given_propensity
    return table


def _some(table: pd.DataFrame) -> pd.DataFrame:
    return table.sample(min(len(table), ROWS), random_state=0)


def _interval(draws: xr.DataArray) -> tuple[np.ndarray, ...]:
    return draws.mean(DRAW_DIMS).values, *draws.quantile(INTERVAL, DRAW_DIMS).values


def _band(axes: Axes, x: np.ndarray, draws: xr.DataArray, **look: Any) -> None:
    mean, low, high = _interval(draws)
    axes.fill_between(x, low, high, color=look["color"], alpha=0.2, linewidth=0)
    axes.plot(x, mean, **look)


def _units(fitted: FittedForest) -> str:
    return style.text(f"{'log ' * fitted.state['is_logged']}{fitted.state['outcome']}")
