"""The two analyses that borrow nothing: the primary table alone, and the supplement alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from ...factory import Settings
from ...formulas import distinct_rows
from ...kernels.confounding import logistic
from ...kernels.confounding.laplace import LogLikelihood
from ...priors import Prior
from .base import KernelModel, OutcomeModel
from .columns import Columns, by_term, centre_of
from .parameters import Parameters, outcome_blocks
from .quick_fits import yielding
from .readers import RegressionReader
from .sources import Sample, Sources

if TYPE_CHECKING:
    import pymc as pm


class _Regression(KernelModel, OutcomeModel):
    reader = RegressionReader

    def __init__(
        self,
        sources: Sources,
        sample: Sample,
        columns: Columns,
        priors: Mapping[str, Prior],
        preset: str | None,
    ) -> None:
        self.sources, self.preset = sources, preset
        self.columns = replace(columns, extra={}, strata=None)
        self.scored = sample._replace(extra=sample.extra[:, :0])
        self.terms, self.centre = columns.terms, centre_of(sample.design)
        scale = yielding(sample.outcome, sample.design - self.centre, sample.effective_weight)
        blocks = outcome_blocks(self.terms, scale, sources.measured)
        self.parameters = Parameters(blocks, priors)
        self.priors = self.parameters.priors

    def log_likelihood(self) -> LogLikelihood:
        outcome, design = self.scored.outcome, self.scored.design
        first, group = distinct_rows(outcome, design)
        weight = np.bincount(group, self.scored.effective_weight)
        rows = logistic.Rows(outcome[first], by_term(design[first] - self.centre), weight)
        return partial(logistic.log_likelihood, rows=rows)

    def build(self) -> pm.Model:
        from .graphs import weighted_outcome

        model, variables = self.new_graph()
        with model:
            log_odds = (self.scored.design - self.centre) @ variables["outcome"]
            weighted_outcome(log_odds, self.scored.outcome, self.scored.effective_weight)
        return model

    def complete(self, fit: xr.DataTree, settings: Settings) -> None:
        super().complete(fit, settings)
        self.add_log_prior(fit)


class Naive(_Regression):
    """Logistic regression on the primary table, ignoring the confounders that it lacks."""

    def unadjusted(self) -> list[str]:
        return self.terms[1:]


class SupplementOnly(_Regression):
    """Logistic regression on the supplement alone, with every confounder."""
