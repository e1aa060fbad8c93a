"""Reads a SourceMixture fit."""

import numpy as np
import pandas as pd
import xarray as xr

from ...estimands.mixture import occupied_clusters, structure_probabilities
from ...reader import Finding, Reader
from ...record import array
from ...tables import Labels, Table
from ...tables.labels import listed
from . import new_sources
from .characteristics import Characteristic, Coded, code, encoding

FEW_DF = 10
MARKED_SKEW = 0.05


class MixtureReader(Reader):
    """The headline is every source's `theta`."""

    def headline(self) -> list[xr.DataArray]:
        return [self.fit.children["posterior"].data_vars["theta"]]

    def notes(self) -> list[str]:
        likely = structure_probabilities(self.fit).sort_values(ascending=False)
        shares = (f"{name} {share:.0%}" for name, share in likely.items() if share >= 0.05)
        return [f"SourceMixture: {', '.join(shares)}"]

    def findings(self) -> list[Finding]:
        findings = []
        if (df := self.state["pooled_df"]) is not None and df < FEW_DF:
            what = f"The SD within sources rests on only {df} degrees of freedom."
            findings.append(Finding(what, "If you know it, pass known_sd or typical_sd."))
        if wild := self.state["wild"]:
            what = f"Source {listed(wild)} has over ten times the usual SD."
            findings.append(Finding(what, "Check its units.", is_problem=False))
        if constant := self.state["mixture"]["constant"]:
            what = f"Every source has the same {listed(constant)}, which was left out."
            findings.append(Finding(what, is_problem=False))
        if self.state["skew"] > MARKED_SKEW:
            what = (
                "The outcome is skewed within sources. Intervals hold on average over the sources, "
                "but are too narrow for the most variable ones."
            )
            findings.append(Finding(what, "A transformed outcome may do better.", is_problem=False))
        room = self.fit["posterior"].sizes["cluster"]
        if room > 1 and (occupied_clusters(self.fit) == room).mean() > 0.5:
            what = f"All {room} clusters are in use, and there may be more."
            findings.append(Finding(what, "Raise clusters.", is_problem=False))
        return findings

    def measure(self) -> str:
        return "densities"

    def log_likelihood(self, rows: slice) -> np.ndarray:
        source = array(self.fit, "constant_data", "row_source")[rows]
        sigma = array(self.fit, "posterior", "sigma").take(source, axis=-1)
        logs = array(self.fit, "posterior", "theta").take(source, axis=-1)
        logs -= array(self.fit, "observed_data", "outcome")[rows]
        logs /= sigma
        logs *= logs
        logs += np.log(2 * np.pi * sigma**2)
        return np.multiply(logs, -0.5, out=logs)

    def predict(self, data: pd.DataFrame | None, kind: str, rng: np.random.Generator) -> np.ndarray:
        """A row's mean is its source's theta. A new source's rows must hold its characteristics."""
        theta, sigma = array(self.fit, "posterior", "theta"), array(self.fit, "posterior", "sigma")
        if data is None:
            source = array(self.fit, "constant_data", "row_source")
        else:
            column, seen = self.state["source"], theta.shape[-1]
            table = Table(data, [column], name="new_data", keep_rows=True)
            labels = array(self.fit, "posterior", "source").tolist()
            source, labels = table.match(column, labels, allow_new=True)
            if (is_new := source >= seen).any():
                new = self._code(data[is_new], Labels(source[is_new] - seen, labels[seen:]))
                new_theta = new_sources.draw_theta(self.fit, self.state, new, rng)
                new_sigma = new_sources.draw_sigma(self.fit, self.state, len(new.design), rng)
                theta, sigma = np.dstack([theta, new_theta]), np.dstack([sigma, new_sigma])
        if kind == "mean":
            return theta[..., source]
        return rng.normal(theta[..., source], sigma[..., source])

    def _code(self, rows: pd.DataFrame, sources: Labels) -> Coded:
        learned = [Characteristic(**one) for one in self.state["characteristics"]]
        names = [one.name for one in learned]
        name = f"new_data, for the new source {listed(sources.levels, 3)},"
        table = Table(rows, names, name=name, keep_rows=True)
        frame = encoding(learned).apply(table)
        first = frame.iloc[np.unique(sources.codes, return_index=True)[1]]
        for column in names:
            varies = frame[column].to_numpy() != first[column].to_numpy()[sources.codes]
            table.refuse(column, varies, "varies within a source", "Give each source one value.")
        return code(learned, first)
