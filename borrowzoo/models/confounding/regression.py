"""The two analyses that borrow nothing: the primary table alone, and the supplement alone."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ...arguments import one_of
from ...factory import Settings
from ...kernels.confounding import logistic
from ...kernels.confounding.laplace import LogLikelihood
from ...priors import Prior
from ...tables.labels import listed
from .base import Compiled, OutcomeModel
from .columns import Columns, by_term, centre_of, distinct_rows
from .parameters import Parameters, logistic_scales, outcome_blocks
from .readers import RegressionReader
from .sources import Sample, Sources

if TYPE_CHECKING:
    import pymc as pm


class _Regression(Compiled, OutcomeModel):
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
        blocks = outcome_blocks(self.terms, logistic_scales(sample.design), sources.measured)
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


class Borrowing(OutcomeModel):
    """A model of both tables, which also offers the analyses of each alone."""

    def naive(self) -> Naive:
        """The factory for the primary table alone, with no adjustment for `confounders`."""
        sources = self.sources
        return Naive(sources, sources.primary, sources.columns, self.priors, self.preset)

    def supplement_only(self, missing: str = "raise") -> SupplementOnly:
        """The factory for the supplement alone, adjusted for `confounders`.

        Parameters
        ----------
        missing : {"raise", "drop"}
            What to do with rows that lack a confounder.
        """
        sources = self.sources
        sample = sources.supplement
        gaps = np.isnan(sources.confounders).any(axis=1)
        positions = listed(sample.rows[gaps].tolist())
        if gaps.any() and (one_of("missing", missing, ["raise", "drop"]) == "raise" or gaps.all()):
            raise ValueError(
                f"The supplement lacks a confounder at the positions {positions}. "
                'A regression needs whole rows: pass missing="drop" to use only those.'
            )
        sample = sample._replace(design=np.column_stack([sample.design, sources.confounders]))
        sample = Sample(*(values[~gaps] for values in sample))
        weight = np.ones(len(sample.rows)) if self.preset == "published" else sample.weight
        sample = sample._replace(weight=weight / weight.mean())
        columns = replace(sources.columns, appended=sources.confounder_levels)
        return SupplementOnly(sources, sample, columns, self.priors, self.preset)

    def state(self) -> dict[str, Any]:
        from .checks import check_assumptions

        return super().state() | check_assumptions(self.sources, self.tolerated_dependence())

    def tolerated_dependence(self) -> float:
        """The R² of a confounder on the measured ones, past which this model is not reliable."""
        return np.inf
