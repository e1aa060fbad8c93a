"""Adjustment for any number of confounders, through their part of the propensity score."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ...factory import Sampler, Settings
from ...formulas import distinct_rows
from ...kernels.confounding import propensity
from ...kernels.confounding.laplace import LogLikelihood
from ...kernels.confounding.score import Rows
from ...priors import Prior
from ...record import draws_array
from ...samplers.confounding import FusedNUTS
from .base import KernelModel
from .borrowing import Borrowing
from .columns import spreads
from .layout import BENDS, chosen_rows
from .parameters import LOG_ODDS_RATIO_SD, Block, logistic_scales, outcome_blocks, stratum_block
from .quick_fits import logistic_fit
from .readers import SUPPORT_DIMS, PropensityReader
from .roles import Roles
from .score import Score, unit
from .sources import Sources

if TYPE_CHECKING:
    import pymc as pm

_SPLINE_SDS = {"line": 1.5, "bend 1": 0.25, "bend 2": 0.25}
_BEND_SD = 0.5


class PropensityAdjustment(KernelModel, Borrowing):
    """Adjusts an exposure's effect for any confounders that only a supplement records.

    The confounders U act through one score, Z = `score` · U. It enters a logistic regression of the
    exposure linearly, and that of the outcome through a natural spline. A primary row's likelihood
    is averaged over the supplement's values of Z. Only the exposure's coefficient is adjusted for
    U: those of the measured confounders are not.

    Parameters
    ----------
    data, supplement : DataFrame
        The primary table, and different people for whom `confounders` are known.
    formula : str
        The binary outcome, the exposure and the measured confounders, as in
        `"low_weight ~ thm + C(age_class) + male"`.
    exposure : str
        The formula's binary column whose effect is wanted.
    confounders : list of str
        Binary, categorical or continuous columns of the supplement.
    strata : str, optional
        The column, in both tables, by which the supplement was sampled. A primary row is averaged
        over its own stratum, which also joins both regressions.
    weights : str, optional
        The supplement's sampling weights, in any unit. They weight the average, and its likelihood.
    priors : mapping of name to Prior, optional
        For "intercept" (at the predictors' means), "beta" (or its parts "beta_exposure" and
        "beta_measured"), "stratum_effect", "bend", "imbalance", "spline", "gamma" and "strength",
        the SD of Z, whose sign is arbitrary.
    preset : {None, "published"}
        "published" is the method of Richardson and others (2010). It lets the outcome steer the
        score, takes U to be independent of the measured confounders, has no guard against curves
        that the formula misses, and uses weights in the average alone.
    missing : {"raise", "drop"}
        What to do with rows that lack a value.
    """

    reader = PropensityReader

    def __init__(
        self,
        data: Any,
        supplement: Any,
        formula: str,
        *,
        exposure: str,
        confounders: Iterable[str] | str,
        strata: str | None = None,
        weights: str | None = None,
        priors: Mapping[str, Prior] | None = None,
        preset: str | None = None,
        missing: str = "raise",
    ) -> None:
        roles = Roles(formula, exposure, confounders, strata, weights)
        sources = Sources(data, supplement, roles, missing, allow_gaps=False)
        super().__init__(sources, preset)
        self.score = Score(sources, published=preset == "published")
        self.terms = sources.columns.terms
        self.centre = self.score.layout.centre[: len(self.terms)]
        self._set_parameters(self._blocks(), priors)

    def _blocks(self) -> list[Block]:
        sources, layout = self.sources, self.score.layout
        measured = layout.measured
        bends = [] if layout.straight is None else BENDS
        bend_scale, scale = np.full(len(bends), _BEND_SD), logistic_scales(self.scored.design)
        predictors = [self.terms[index] for index in measured] + self.columns.extra_terms + bends
        extra_scale = LOG_ODDS_RATIO_SD / spreads(self.scored.extra)
        gamma_scale = np.concatenate([scale[measured], extra_scale, bend_scale])
        axes = [f"axis {axis + 1}" for axis in range(len(self.score.pilot))]
        return [
            *outcome_blocks(self.terms, scale, sources.measured),
            stratum_block(sources.stratum_terms[: layout.direct]),
            Block("bend", bend_scale, {"bend_term": bends}),
            Block("imbalance", np.array(layout.imbalance or []), {}),
            Block("spline", np.array([*_SPLINE_SDS.values()]), {"spline_term": [*_SPLINE_SDS]}),
            Block("gamma", gamma_scale, {"predictor": predictors}),
            Block("strength", np.array(LOG_ODDS_RATIO_SD), {}),
            Block("direction", np.ones(len(axes)), {"axis": axes}),
        ]

    def supplement_rows(self) -> Rows:
        """The supplement's distinct rows, in the kernel's form."""
        sample, pattern = self.sources.supplement, self.score.pattern
        rows = self.score.layout.rows(sample, sample.outcome, is_primary=False)
        first, group = distinct_rows(sample.outcome, sample.design, pattern)
        weight = np.ones(len(group)) if self.preset == "published" else sample.effective_weight
        return chosen_rows(rows, first, np.bincount(group, weight), pattern[first])

    def log_likelihood(self) -> LogLikelihood:
        primary, _ = self.score.layout.primary_rows(self.scored, self.scored.outcome)
        tables = {"primary": primary, "supplement": self.supplement_rows()}
        return partial(propensity.log_likelihood, **tables, support=self.score.support)

    def starts(self) -> list[np.ndarray]:
        """The supplement's own estimates, along each direction that may hold a mode."""
        pilot, risk = unit(self.score.pilot), unit(self.score.risk)
        directions = [pilot, risk, pilot + risk, pilot - risk] if len(pilot) > 1 else [pilot]
        return [self._start(unit(direction)) for direction in directions]

    def _start(self, direction: np.ndarray) -> np.ndarray:
        outcome, exposure, values, design, predictors, weight, pattern = self.supplement_rows()
        design, predictors = values[design], values[predictors]
        scores, scale = direction @ self.score.support.patterns[:, pattern], self.parameters.scale
        first, bends = len(design) + 1, np.zeros(len(_SPLINE_SDS) - 1)
        line = logistic_fit(outcome, np.vstack([design, scores]).T, weight, scale[:first])
        scale = scale[first + len(bends) : -len(direction)]
        strength = logistic_fit(exposure, np.vstack([predictors, scores]).T, weight, scale)
        length = np.sqrt(propensity.LENGTH_POWER)
        return np.concatenate([line.mode, bends, strength.mode, length * direction])

    def sampler(self) -> Sampler | None:
        """Smaller steps than usual: where the score is weak, its direction curves round a ring."""
        return super().sampler() and FusedNUTS(target_accept=0.9)

    def build(self) -> pm.Model:
        """The model with the exact average. The supplement enters as a potential.

        `direction`, `strength` and `spline` have a mirror image that gives the same `beta`, so
        chains may disagree on them. With `preset="published"` the direction may have further
        modes, which `pm.sample` can miss; `bz.sample` starts from the highest that it finds.
        """
        from .graphs import propensity_likelihood

        model, variables = self.new_graph()
        model.add_coord("confounder", self.sources.confounder_terms)
        with model:
            propensity_likelihood(variables, self.score, self.scored, self.supplement_rows())
        return model

    def complete(self, fit: xr.DataTree, settings: Settings) -> None:
        super().complete(fit, settings)
        self.add_log_prior(fit)
        posterior = fit["posterior"].to_dataset()
        direction, strength = (posterior[name].values for name in ("direction", "strength"))
        along = direction * (strength / np.linalg.norm(direction, axis=2))[..., None]
        score, names = along @ self.score.whitening.T, self.sources.confounder_terms
        fit["posterior"] = posterior.assign(score=draws_array("score", score, confounder=names))
        arrays = zip(SUPPORT_DIMS.items(), self.score.support)
        fit["support"] = xr.Dataset(
            {name: (dims, np.array(values)) for (name, dims), values in arrays}
        )

    def unadjusted(self) -> list[str]:
        return self.terms[self.sources.measured]

    def tolerated_dependence(self) -> float:
        return 0.1 if self.preset == "published" else 0.25

    def state(self) -> dict[str, Any]:
        return super().state() | {"layout": asdict(self.score.layout)}
