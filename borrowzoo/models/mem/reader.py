"""Reads a MEM fit."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import gammaln, xlog1py, xlogy

from ...estimands.mem.stored import Integrand, stored_family
from ...kernels.mem.families import Binomial, Family, Gaussian
from ...reader import Finding, Reader
from ...record import array
from ...summaries import COLUMNS, row_names
from ...tables import Table
from ...tables.labels import key
from .data import row_sizes

MARGINAL = (
    "Each source was the primary in turn, so the thetas are marginal posteriors and not a joint "
    "one. For contrasts between sources, use SourceMixture."
)


class MEMReader(Reader):
    """Gives an exact fit's summary from its quadrature."""

    @cached_property
    def family(self) -> Family:
        return stored_family(self.fit, "This function")

    @property
    def is_exact(self) -> bool:
        return "sample_stats" not in self.fit.children

    def headline(self) -> list[xr.DataArray]:
        return [self.fit.children["posterior"].data_vars["theta"]]

    def summary(self) -> pd.DataFrame:
        if not self.is_exact:
            return super().summary()
        (theta,), exact = self.headline(), self.fit.children["borrowing"].variables
        figures = np.column_stack([exact[name].values for name in COLUMNS[:4]])
        if "primary" in exact:  # by label, since the user may have selected sources
            figures = figures[
                pd.Index(exact["primary"].values).get_indexer(theta["source"].values.ravel())
            ]
        table = np.ones((len(figures), len(COLUMNS)))
        table[:, :4] = figures
        table[:, 4] = theta.sizes["chain"] * theta.sizes["draw"]  # the draws are independent
        return pd.DataFrame(table, row_names(theta), COLUMNS)

    def notes(self) -> list[str]:
        notes = [f"MEM, preset {self.state['mem']['preset']}", *self.state["notes"]]
        if self.state["primary"] is None:
            return [*notes, MARGINAL]
        size = array(self.fit, "borrowing", "esss")
        return [*notes, f"Effective supplemental sample size: {size:,.1f}"]

    def convergence(self) -> list[Finding]:
        return [] if self.is_exact else super().convergence()

    def findings(self) -> list[Finding]:
        findings = [Finding(note, is_problem=False) for note in self.state["notes"]]
        if self.state["mem"]["select"]:
            what = (
                f"The selection {self.state['mem']['select']} chose supplements for agreeing with "
                "the primary's own noise, which makes the intervals too narrow."
            )
            findings.append(Finding(what, "Fit without select=, or use SourceMixture."))
        if (factor := float(np.exp(array(self.fit, "borrowing", "tempering").min()))) < 1:
            what = f"To respect max_esss, prior odds were multiplied by as little as {factor:.3g}."
            findings.append(Finding(what, is_problem=False))
        if self.state["primary"] is None:
            findings.append(Finding(MARGINAL, is_problem=False))
        return findings

    def why_not_comparable(self) -> str | None:
        return MARGINAL if self.state["primary"] is None else None

    def measure(self) -> str:
        return "densities" if isinstance(self.family, Gaussian) else "probabilities"

    def log_likelihood(self, rows: slice) -> np.ndarray:
        values = array(self.fit, "observed_data", "outcome")[rows]
        size = array(self.fit, "constant_data", "row_size")[rows]
        theta = array(self.fit, "posterior", "theta")[..., None]
        if isinstance(self.family, Gaussian):
            sigma = self._own_sigma()
            logs = (values - theta) / sigma
            logs *= logs
            logs *= -0.5 * size
            logs -= np.log(sigma)
            return np.add(logs, 0.5 * np.log(size / (2 * np.pi)), out=logs)
        if isinstance(self.family, Binomial):
            ways = gammaln(size + 1) - gammaln(values + 1) - gammaln(size - values + 1)
            return ways + xlogy(values, theta) + xlog1py(size - values, -theta)
        return xlogy(values, theta * size) - theta * size - gammaln(values + 1)

    def predict(self, data: Any, kind: str, rng: np.random.Generator) -> np.ndarray:
        """A row's mean is its source's theta; its outcome is for its trials or person-time."""
        family = self.family
        source, size = self._new_rows(data, kind)
        wanted, column = np.unique(source, return_inverse=True)
        theta = self._thetas(wanted)
        if kind == "mean":
            return theta.take(column, axis=-1)
        if isinstance(family, Gaussian):
            sigma = family.draw_sigma(wanted, theta, rng)
            return rng.normal(theta[..., column], sigma[..., column] / np.sqrt(size))
        if isinstance(family, Binomial):
            return rng.binomial(size.astype(int), theta[..., column])
        return rng.poisson(theta[..., column] * size)

    def _new_rows(self, data: pd.DataFrame | None, kind: str) -> tuple[np.ndarray, np.ndarray]:
        if data is None:
            return array(self.fit, "constant_data", "row_source"), array(
                self.fit, "constant_data", "row_size"
            )
        settings, primary = self.state["mem"], self.state["primary"]
        source, size = settings["source"], settings["size"] if kind == "outcome" else None
        if primary is not None and key(source) not in map(key, data.columns):
            table = Table(data, [size], name="new_data", keep_rows=True)
            return np.full(len(table), primary), row_sizes(table, settings["family"], size)
        table = Table(data, [source, size], name="new_data", keep_rows=True)
        codes = table.match(source, array(self.fit, "borrowing", "source").tolist()).codes
        return codes, row_sizes(table, settings["family"], size)

    def _thetas(self, sources: np.ndarray) -> np.ndarray:
        """Draws for these sources. A supplement has theta where it is included, or else its own."""
        theta = array(self.fit, "posterior", "theta")
        if self.state["primary"] is None:
            return theta[..., sources]
        if (sources == self.state["primary"]).all():
            return theta[..., None]
        if not self.state["conjugate"]:
            raise ValueError(
                "Under this prior of theta, a fit predicts for its primary alone. Keep only the "
                "primary's rows, or fit without primary=."
            )
        thetas = Integrand.of(self.fit, "predict").draw_thetas(theta.ravel(), sources)
        return thetas.reshape(*theta.shape, -1)

    def _own_sigma(self) -> np.ndarray:
        """The primary's SD: its draws, with an axis for rows, or the value that was plugged in."""
        posterior = self.fit.children["posterior"].variables
        if "sigma" in posterior:
            return posterior["sigma"].values[..., None]
        return np.sqrt(self.family.arrays()["variance"][self.state["primary"]])
