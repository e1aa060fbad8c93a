"""Summaries, predictions and log-likelihoods of the confounding models' fits."""

from typing import Any

import numpy as np
import xarray as xr
from scipy.special import log_expit

from ...kernels.confounding import imputation, propensity
from ...reader import Finding, Reader
from ...record import DRAW_DIMS, array
from ...tables import Table
from ..modular.reader import CutReader
from .columns import Columns, Matrices, distinct_rows
from .parameters import positions_of
from .probit import unseen_records
from .score import Layout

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

    def log_probabilities(
        self, positions: np.ndarray, matrices: Matrices, outcome: np.ndarray
    ) -> np.ndarray:
        """The (position, row) log-probability of `outcome`, with the confounders summed out."""
        raise NotImplementedError(
            "A feedforward fit has no joint model to predict from. Fit ConfounderImputation itself."
        )

    def headline(self) -> list[xr.DataArray]:
        return [self.fit["posterior"].dataset["beta"]]

    def notes(self) -> list[str]:
        settings = "; ".join(f"{key}: {value}" for key, value in self.record["description"].items())
        return [f"{self.record['model']}, in log odds. {settings}.", *self.state["caveats"]]

    def convergence(self) -> list[Finding]:
        # The frame's advice, NUTS(target_accept=), would leave the fast sampler.
        fast = "FusedNUTS" if self.record["sampler"].startswith("Fused") else "NUTS"
        return [
            Finding(finding.what, finding.advice.replace(".NUTS", f".{fast}"))
            for finding in super().convergence()
        ]

    def findings(self) -> list[Finding]:
        caveats = [Finding(caveat, is_problem=False) for caveat in self.state["caveats"]]
        return [*(Finding(**finding) for finding in self.state["findings"]), *caveats]

    def measure(self) -> str:
        return "probabilities"

    def predict(self, data: Any, kind: str, rng: np.random.Generator) -> np.ndarray:
        matrices = self._matrices(data)
        risk = self._scores(matrices, np.ones(len(matrices.design)))
        np.exp(risk, out=risk)
        if kind == "outcome":
            for chain in risk:
                chain[:] = rng.random(chain.shape) < chain
        return risk

    def log_likelihood(self, rows: slice) -> np.ndarray:
        outcome = array(self.fit, "observed_data", "outcome")[rows].astype(float)
        return self._scores(Matrices(*(part[rows] for part in self._matrices(None))), outcome)

    def _matrices(self, data: Any) -> Matrices:
        if data is not None:
            columns = Columns(**self.state["columns"])
            return columns.read(Table(data, columns.needed, name="new_data", keep_rows=True))
        stored = self.fit["constant_data"].dataset
        design = stored["design"].values
        extra = stored["extra"].values if "extra" in stored else design[:, :0]
        return Matrices(design, extra, stored["stratum"].values.astype(np.int64))

    def _scores(self, matrices: Matrices, outcome: np.ndarray) -> np.ndarray:
        posterior = self.fit["posterior"]
        positions = positions_of(posterior, self.state["blocks"])
        scores = self.log_probabilities(positions, matrices, outcome)
        return scores.reshape(posterior.sizes["chain"], posterior.sizes["draw"], -1)


class RegressionReader(OddsReader):
    """Reads a fit of one table alone."""

    def log_probabilities(
        self, positions: np.ndarray, matrices: Matrices, outcome: np.ndarray
    ) -> np.ndarray:
        margins = positions @ ((matrices.design - self.state["centre"]).T * (2 * outcome - 1))
        return log_expit(margins, out=margins)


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

    def log_probabilities(
        self, positions: np.ndarray, matrices: Matrices, outcome: np.ndarray
    ) -> np.ndarray:
        records = unseen_records(
            matrices, outcome, np.array(self.state["predictor_centre"]), self.state["direct"]
        )
        first, group = distinct_rows(outcome, records.predictors)
        rows = records.take(first).rows(self.state["confounders"])
        scores = imputation.row_log_likelihoods(positions, rows)
        return scores if len(first) == len(group) else scores.take(group, axis=1)


class PropensityReader(OddsReader):
    """Reads a propensity fit. It scores the outcome given the exposure, as the other readers do."""

    def log_probabilities(
        self, positions: np.ndarray, matrices: Matrices, outcome: np.ndarray
    ) -> np.ndarray:
        stored: Any = self.fit["support"]
        support = propensity.Support(*(stored[name].values[()] for name in SUPPORT_DIMS))
        rows, places = Layout(**self.state["layout"]).primary_rows(matrices, outcome)
        return propensity.row_log_likelihoods(positions, rows, support, places)


class FeedforwardReader(CutReader, OddsReader):
    """Reads a feedforward fit, which is a cut."""
