"""Reads a BasketMEM fit."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betainc

from ...estimands.basket import rate_mixtures, source_clusters
from ...reader import Finding, Reader
from ...record import array
from ...summaries import COLUMNS, INTERVAL, row_names
from ...tables import Table
from ...tables.labels import listed
from ..mem.data import row_sizes

PSEUDO_LIKELIHOOD = (
    "BasketMEM weighs its matrices by a pseudo-likelihood that counts the data once a basket, so "
    "the rates are not a joint posterior."
)


class BasketReader(Reader):
    """Gives an exact fit's summary from its mixtures of Betas."""

    @property
    def is_exact(self) -> bool:
        return self.record["sampler"] == "Exact()"

    def headline(self) -> list[xr.DataArray]:
        return [self.fit.children["posterior"].data_vars["theta"]]

    def summary(self) -> pd.DataFrame:
        if not self.is_exact:
            return super().summary()
        (theta,) = self.headline()
        draws = theta.sizes["chain"] * theta.sizes["draw"]  # which are independent
        table = [[*_describe(*mixture), draws, 1] for mixture in zip(*rate_mixtures(self.fit))]
        return pd.DataFrame(table, row_names(theta), COLUMNS, dtype=float)

    def notes(self) -> list[str]:
        clusters = source_clusters(self.fit)
        members = (", ".join(map(str, group.index)) for _, group in clusters.groupby(clusters))
        return [f"Clusters: {' | '.join(members)}", PSEUDO_LIKELIHOOD]

    def convergence(self) -> list[Finding]:
        return [] if self.is_exact else super().convergence()

    def findings(self) -> list[Finding]:
        advice = "Check a design's error rates by simulation, with bz.study."
        findings = [Finding(PSEUDO_LIKELIHOOD, advice, is_problem=False)]
        if empty := self.state["empty"]:
            what = (
                f"Basket {listed(empty)} has no patients. Its rate, pairs and cluster come from "
                "the other baskets alone, and are no evidence about it."
            )
            findings.append(Finding(what, is_problem=False))
        return findings

    def why_not_comparable(self) -> str:
        return PSEUDO_LIKELIHOOD

    def predict(self, data: pd.DataFrame | None, kind: str, rng: np.random.Generator) -> np.ndarray:
        """A row's mean is its basket's rate; its outcome is the responders among its patients."""
        (theta,), settings = self.headline(), self.state["basket"]
        if data is None:
            source, size = (
                array(self.fit, "constant_data", f"row_{n}") for n in ("source", "size")
            )
        else:
            trials = settings["trials"] if kind == "outcome" else None
            table = Table(data, [settings["source"], trials], name="new_data", keep_rows=True)
            source = table.match(settings["source"], theta["source"].values.tolist()).codes
            size = row_sizes(table, "binomial", trials)
        rates = theta.values[..., source]
        return rates if kind == "mean" else rng.binomial(size.astype(int), rates)


def _describe(weight: np.ndarray, alpha: np.ndarray, beta: np.ndarray) -> list[float]:
    """The mean, SD and interval of a mixture of Betas."""
    from scipy.optimize import brentq

    means = alpha / (alpha + beta)
    mean = weight @ means
    variance = weight @ (means * (1 - means) / (alpha + beta + 1) + (means - mean) ** 2)

    def shortfall(rate: float, level: float) -> float:
        return weight @ betainc(alpha, beta, rate) - level

    return [mean, np.sqrt(variance), *(brentq(shortfall, 0, 1, (p,), 1e-15) for p in INTERVAL)]
