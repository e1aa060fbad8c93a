"""Summaries, predictions and log-likelihoods of the confounding models' fits."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...formulas import distinct_rows, require_copies
from ...kernels.confounding import imputation, logistic, propensity
from ...kernels.confounding.score import Support
from ...reader import Finding, Reader
from ...record import DRAW_DIMS, array
from ...tables import Table
from ..modular.reader import CutReader
from .columns import Columns, Matrices
from .layout import Layout
from .parameters import positions_of
from .probit import unseen_records

# From (draw, parameter) positions to the (draw, row) log-probabilities of some outcomes
type Scorer = Callable[[np.ndarray], np.ndarray]

_MAX_CONFLICT = 2.5  # in the supplement's standard errors
SUPPORT_DIMS = {
    "patterns": ("axis", "pattern"),
    "mass": ("pattern",),
    "starts": ("stratum_edge",),
    "shares": ("band", "pattern"),
    "baseline": (),
}


class OddsReader(Reader):
    """A fit whose headline is `beta`. A subclass says how likely an outcome is."""

    rows_at_once = 1024

    def scorer(self, matrices: Matrices, outcome: np.ndarray) -> Scorer:
        """What gives the log-probability of `outcome`, with the confounders summed out."""
        raise NotImplementedError(
            "A feedforward fit has no joint model to predict from. Fit ConfounderImputation itself."
        )

    def headline(self) -> list[xr.DataArray]:
        return [self.fit["posterior"].dataset["beta"]]

    def notes(self) -> list[str]:
        settings = "; ".join(f"{key}: {value}" for key, value in self.record["description"].items())
        return [f"{self.record['model']}, in log odds. {settings}.", *self.state["caveats"]]

    def findings(self) -> list[Finding]:
        caveats = [Finding(caveat, is_problem=False) for caveat in self.state["caveats"]]
        return [*(Finding(**finding) for finding in self.state["findings"]), *caveats]

    def measure(self) -> str:
        return "probabilities"

    def predict(self, data: Any, kind: str, rng: np.random.Generator) -> np.ndarray:
        matrices = self._fitted if data is None else self._read(data)
        score = self.scorer(matrices, np.ones(len(matrices.design)))

        def block(draws: slice, stream: np.random.Generator) -> np.ndarray:
            risk = logistic.exponentiate(score(self._positions[draws]))
            return risk if kind == "mean" else 1.0 * (stream.random(risk.shape) < risk)

        return self.by_draws(block, len(matrices.design), rng)

    def log_likelihood(self, rows: slice) -> np.ndarray:
        outcome = array(self.fit, "observed_data", "outcome")[rows].astype(float)
        score = self.scorer(Matrices(*(part[rows] for part in self._fitted)), outcome)
        return self._by_chain(score(self._positions))

    @cached_property
    def _fitted(self) -> Matrices:
        stored = self.fit["constant_data"].dataset
        design = stored["design"].values
        extra = stored["extra"].values if "extra" in stored else design[:, :0]
        return Matrices(design, extra, stored["stratum"].values.astype(np.int64))

    @cached_property
    def _positions(self) -> np.ndarray:
        return positions_of(self.fit["posterior"], self.state["blocks"])

    def _read(self, data: Any) -> Matrices:
        columns = Columns(**self.state["columns"])
        require_copies(len(data), len(columns.terms + columns.extra_terms))
        return columns.read(Table(data, columns.needed, name="new_data", keep_rows=True))

    def _by_chain(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self.fit["posterior"].sizes["chain"], -1, values.shape[1])


class RegressionReader(OddsReader):
    """Reads a fit of one table alone."""

    rows_at_once = 128  # a block costs little to set up here, and a small one stays in the cache

    def scorer(self, matrices: Matrices, outcome: np.ndarray) -> Scorer:
        signed = (matrices.design - self.state["centre"]).T * (2 * outcome - 1)
        return lambda positions: logistic.to_log_probabilities(positions @ signed)


class ImputationReader(OddsReader):
    """Reads a fit of the joint imputation model."""

    def findings(self) -> list[Finding]:
        """Adds a check of feedback: the primary table informs these effects only by its shape."""
        if not (alone := self.state["alone"]):
            return super().findings()
        joint = self.fit["posterior"].dataset["beta_confounder"].mean(DRAW_DIMS)
        conflict = np.abs(joint.values - alone["estimate"]) / alone["error"]
        if conflict[worst := conflict.argmax()] < _MAX_CONFLICT:
            return super().findings()
        what = (
            f"The primary table pulls the odds ratio of {joint['confounder'].item(worst)!r} to "
            f"{np.exp(joint.item(worst)):.2f}, from the supplement's "
            f"{np.exp(alone['estimate'][worst]):.2f}, though it does not record it."
        )
        advice = (
            "The formula may miss a curve, an interaction, or an auxiliary predictor's own effect "
            "on the outcome: add it, or use feedforward()."
        )
        return [*super().findings(), Finding(what, advice)]

    def scorer(self, matrices: Matrices, outcome: np.ndarray) -> Scorer:
        records = unseen_records(
            matrices, outcome, np.array(self.state["predictor_centre"]), self.state["direct"]
        )
        first, group = distinct_rows(outcome, records.predictors)
        rows = records.take(first).rows(self.state["confounders"])

        def score(positions: np.ndarray) -> np.ndarray:
            scores = imputation.row_log_likelihoods(positions, rows)
            return scores if len(first) == len(group) else scores.take(group, axis=1)

        return score


class PropensityReader(OddsReader):
    """Reads a propensity fit. It scores the outcome given the exposure, as the other readers do."""

    def scorer(self, matrices: Matrices, outcome: np.ndarray) -> Scorer:
        stored: Any = self.fit["support"]
        support = Support(*(stored[name].values[()] for name in SUPPORT_DIMS))
        rows, places = Layout(**self.state["layout"]).primary_rows(matrices, outcome)
        return lambda positions: propensity.row_log_likelihoods(positions, rows, support, places)


class FeedforwardReader(CutReader, OddsReader):
    """Reads a feedforward fit, which is a cut."""

    def first_sampler(self) -> str:
        """The fused one takes the default priors, but not all of a user's."""
        return "FusedNUTS" if self.record["description"]["priors"] == "default" else "NUTS"
