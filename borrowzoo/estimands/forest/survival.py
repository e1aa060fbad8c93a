"""Survival under each treatment, in the population of one source.

A real-world patient's log time under treatment a is m + d + b(a) tau + b(A) c, where A is the arm
the patient was really in: c is that arm's selection bias, and treatment does not change it. A row
with no real-world arm is a mixture of both, by its propensity.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from ...arguments import Seed
from .coding import coded
from .effects import require_survival
from .fitted import FittedForest, row_weights
from .mixture import Mixture

POOLED_TIMES = 8  # from this many times on, an average is taken over a fine grid in place of rows
GRID_STEP = 1 / 16  # of the errors' scale; this moves a probability by less than 2e-4

type Measure = Callable[[Mixture, np.ndarray, np.ndarray], np.ndarray]


def survival_curves(
    fit: xr.DataTree,
    time: Any,
    target: Any = None,
    data: Any = None,
    *,
    average: bool = False,
    weights: str = "equal",
    confounded: bool = False,
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataArray:
    """Draws of the probability of surviving past `time`, without and with treatment.

    Parameters
    ----------
    fit : xarray.DataTree
    time : float or array-like
        On the time scale, also if the outcome was given as log time.
    target : optional
        The source whose baseline and errors apply: its label, or "rct" or "rwd". The default is
        the real-world source, if there is one.
    data : DataFrame, optional
        Rows with the covariates. The default is all fitted rows, of both sources: pass one
        source's rows to average over its patients. Treatment, source and propensity columns are
        used if they are there.
    average, weights, draws, random_seed
        As for `treatment_effect`.
    confounded : bool
        Count the confounding c(x) as part of the effect, as FusionForests' manual does. This is
        what comparing the real-world arms would show, and is not causal.

    Returns
    -------
    xarray.DataArray
        Dims (chain, draw, row, arm, time), where `arm` is "control" or "treated". An average has
        no row, one time no time, and a `BART` fit no arm.
    """
    fitted = FittedForest.of(fit, "components", "survival_curves", draws)
    question = _Question(fitted, "survival_curves", time, target, data, confounded)
    return question.answer(_survival, average, row_weights(weights, random_seed), contrast=False)


def survival_difference(
    fit: xr.DataTree,
    time: Any,
    target: Any = None,
    data: Any = None,
    *,
    average: bool = False,
    weights: str = "equal",
    confounded: bool = False,
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataArray:
    """Draws of the gain from treatment in the probability of surviving past `time`.

    The arguments are those of `survival_curves`, and so are the dims, without `arm`.
    """
    fitted = FittedForest.of(fit, "study", "survival_difference", draws)
    question = _Question(fitted, "survival_difference", time, target, data, confounded)
    return question.answer(_survival, average, row_weights(weights, random_seed), contrast=True)


def rmst_difference(
    fit: xr.DataTree,
    time: Any,
    target: Any = None,
    data: Any = None,
    *,
    average: bool = False,
    weights: str = "equal",
    confounded: bool = False,
    draws: int | None = None,
    random_seed: Seed = None,
) -> xr.DataArray:
    """Draws of the gain from treatment in mean survival time, restricted to `time`.

    The arguments are those of `survival_curves`, and so are the dims, without `arm`.
    """
    fitted = FittedForest.of(fit, "study", "rmst_difference", draws)
    question = _Question(fitted, "rmst_difference", time, target, data, confounded)
    return question.answer(
        _restricted_mean, average, row_weights(weights, random_seed), contrast=True
    )


@dataclass
class _Question:
    """Rows in a target source. A case is a row with one real-world arm; a row has one or two."""

    fitted: FittedForest
    name: str
    time: Any
    target: Any
    data: Any
    confounded: bool

    def __post_init__(self) -> None:
        fitted, study = self.fitted, self.fitted.study
        require_survival(fitted, self.name)
        self.times = np.atleast_1d(np.asarray(self.time, float))
        if self.times.ndim > 1 or not self.times.size or not (np.abs(self.times) < np.inf).all():
            raise ValueError(f"time must be a finite number, or a list of them, not {self.time!r}.")
        if (self.times < 0).any():
            raise ValueError(f"time must not be negative, but has {self.times.min():g}.")
        self.rows = rows = fitted.rows(self.data, list(fitted.components), observed=False)
        self.source = fitted.target(self.target) if study else 0
        self.errors = fitted.errors(self.source)
        self.mixed = np.zeros(0, int)
        self.share = np.ones(len(rows))
        if not study:
            return
        propensity = rows.propensity(study, self.source)
        self.arms = np.array(
            [coded(study["coding"], np.full(len(rows), a), propensity) for a in (0, 1)]
        )
        if self._has("confounding") and not self.confounded:
            has_arm = rows.may_be_in(self.source) & ~np.isnan(rows.treated)
            self.selection = coded(study["coding"], np.where(has_arm, rows.treated, 0), propensity)
            self.mixed = np.flatnonzero(~has_arm)
            self.share = np.append(np.where(has_arm, 1, 1 - propensity), propensity[self.mixed])

    def answer(
        self,
        measure: Measure,
        average: bool,
        weigh: Callable[[int, int], np.ndarray],
        contrast: bool,
    ) -> xr.DataArray:
        count = len(self.rows)
        is_pooled = average and len(self.times) >= POOLED_TIMES

        def evaluate(draws: slice) -> np.ndarray:
            means, errors = self._means(draws), self.errors[draws]
            if average:
                weights = weigh(len(means), count)
                weights = (np.hstack([weights, weights[:, self.mixed]]) * self.share)[..., None]
                if is_pooled:
                    means, weights = _pooled(means, weights, GRID_STEP * errors.scale.min())
                values = self._measured(measure, errors, means)
                values = (values * weights[..., None]).sum(axis=1)
            else:
                values = self._measured(measure, errors, means) * self.share[:, None, None]
                values[:, self.mixed] += values[:, count:]
                values = values[:, :count]
            return values[..., 1, :] - values[..., 0, :] if contrast else values

        width = 2 * len(self.share) * len(self.times)
        if is_pooled:
            width = min(width, 2 * len(self.share) + 500 * len(self.times))
        values = self.fitted.collect(evaluate, width)
        coords: dict[str, Any] = {} if average else {"row": self.rows.labels}
        if not contrast:
            coords["arm"] = ["control", "treated"][: values.shape[-2]]
        result = self.fitted.labelled(self.name, values, **coords, time=self.times)
        if not self.fitted.study:
            result = result.squeeze("arm", drop=True)
        return result if np.ndim(self.time) else result.squeeze("time")

    def _has(self, component: str) -> bool:
        return self.source == 1 and component in self.fitted.components

    def _means(self, draws: slice) -> np.ndarray:
        """(draw, case, arm) mean log times."""

        def component(name: str) -> np.ndarray:
            return self.fitted.component(name, self.rows, draws)[..., None]

        means = component("baseline")
        if not self.fitted.study:
            return means
        if self._has("deviation"):
            means += component("deviation")
        means = means + self.arms.T * component("effect")
        if not self._has("confounding"):
            return means
        bias = component("confounding")
        means += bias * (self.arms.T if self.confounded else self.selection[:, None])
        return np.hstack([means, means[:, self.mixed] + bias[:, self.mixed]])

    def _measured(self, measure: Measure, errors: Mixture, means: np.ndarray) -> np.ndarray:
        """(draw, case, arm, time) values."""
        times = np.tile(self.times, means[0].size)
        repeated = np.repeat(means.reshape(len(means), -1), len(self.times), axis=1)
        with np.errstate(divide="ignore"):
            return measure(errors, repeated, np.log(times)).reshape(*means.shape, -1)


def _survival(errors: Mixture, means: np.ndarray, log_times: np.ndarray) -> np.ndarray:
    return np.minimum(np.exp(errors.log_probability(log_times, np.inf, means)), 1)


def _restricted_mean(errors: Mixture, means: np.ndarray, log_times: np.ndarray) -> np.ndarray:
    """E min(T, t) = t S(t) + E[T] P(T < t), the last under the errors tilted by exp(error)."""
    tilted, log_moment = errors.tilted()
    below = tilted.log_probability(-np.inf, log_times, means)
    early = np.exp(means + log_moment[:, None] + below)
    return np.exp(log_times) * _survival(errors, means, log_times) + early


def _pooled(means: np.ndarray, weights: np.ndarray, step: float) -> tuple[np.ndarray, np.ndarray]:
    """Share each case's weight between its neighbours on a grid, if that has fewer points."""
    draws, cases, arms = means.shape
    start = means.min()
    points = int((means.max() - start) / step) + 2
    if points >= cases:
        return means, weights
    position = (means - start) / step
    cell = position.astype(int)
    upper = (position - cell) * weights
    index = ((np.arange(draws)[:, None, None] * points + cell) * arms + np.arange(arms)).ravel()
    size = draws * points * arms
    pooled = np.bincount(index, (weights - upper).ravel(), size)
    pooled += np.bincount(index + arms, upper.ravel(), size)
    grid = np.broadcast_to(start + step * np.arange(points)[:, None], (draws, points, arms))
    return grid, pooled.reshape(grid.shape)
