"""Summaries, predictions and log-likelihoods of a forest fit."""

from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np
import xarray as xr

from ...blocks import block_streams
from ...estimands.forest.fitted import FittedForest
from ...estimands.forest.mixture import Mixture
from ...reader import Finding, Reader
from ...record import array

UNCONFOUNDED = "assumes no hidden confounding: the covariates must hold every confounder."


class ForestReader(Reader):
    """Reads the fits of `FusionForest` and `BART`."""

    rows_at_once = 4096

    @cached_property
    def fitted(self) -> FittedForest:
        return FittedForest(self.fit, self.state)

    def headline(self) -> list[xr.DataArray]:
        posterior = self.fit["posterior"].to_dataset()
        return [posterior[name] for name in ("ate", "sigma") if name in posterior]

    def notes(self) -> list[str]:
        notes = [f"{name}: {value}" for name, value in self.record["description"].items()]
        sizes = self.fit["posterior"].sizes
        notes.append(f"draws: {sizes['chain']} chains of {sizes['draw']:,}")
        if "acceptance" in self.fit["sample_stats"]:
            rates = self.fit["sample_stats"]["acceptance"].mean(["chain", "draw"]).to_series()
            listed = ", ".join(f"{name} {rate:.2f}" for name, rate in rates.items())
            notes.append(f"acceptance rates of tree moves: {listed}")
        if self.state["is_survival"]:
            notes.append("These quantities are on the scale of log time.")
        return notes + self._assumptions()

    def findings(self) -> list[Finding]:
        findings = [Finding(line, is_problem=False) for line in self._assumptions()]
        data = self.fit["constant_data"]
        if (censored := float(np.isinf(data["upper"]).mean())) > 0.9:
            what = f"{censored:.0%} of the rows are right-censored."
            advice = "Effects on log time then lean on the error model; compare survival instead."
            findings.append(Finding(what, advice, is_problem=False))
        findings += [
            Finding(f"{arm} has no events.", "The effect's size then rests on the priors.")
            for arm in self._arms_without_events()
        ]
        if "study" in self.state and not self.state["study"]["has_trial"]:
            extreme = float((np.abs(data["propensity"] - 0.5) > 0.45).mean())
            if extreme > 0.1:
                what = f"{extreme:.0%} of the rows have a propensity below 0.05 or above 0.95."
                advice = "Their effects are extrapolated; average over the other rows."
                findings.append(Finding(what, advice, is_problem=False))
        return findings

    def predict(self, data: Any, kind: str, rng: np.random.Generator) -> np.ndarray:
        fitted, is_logged = self.fitted, self.state["is_logged"]
        rows = fitted.rows(data, list(fitted.components), observed=True)
        mean, streams = fitted.mean(rows), block_streams(rng)
        members = [np.flatnonzero(rows.source == source) for source in range(fitted.sources)]
        shifts = np.column_stack([mixture.log_mean_exp for mixture in self._errors])

        def predict_draws(draws: slice) -> np.ndarray:
            values = mean(draws)
            if kind == "outcome":
                stream = streams(draws)
                for own, mixture in zip(members, self._errors):
                    values[:, own] += mixture[draws].draw(len(own), stream)
            elif is_logged:
                values += shifts[draws].take(rows.source, axis=1)
            return np.exp(values, out=values) if is_logged else values

        return fitted.collect(predict_draws, len(rows))

    def measure(self) -> str | None:
        data = self.fit["constant_data"]
        exact = int((data["lower"] == data["upper"]).sum())
        if exact in (0, data.sizes["row"]):
            return "densities" if exact else "probabilities"
        return f"densities of {exact:,} rows and probabilities of the others"

    def log_likelihood(self, rows: slice) -> np.ndarray:
        fitted, some = self.fitted, self.fitted.rows(None, [])[rows]
        some = some[np.argsort(some.source, kind="stable")]
        restore, mean = np.argsort(some.positions), fitted.mean(some)
        lower, upper = (
            array(self.fit, "constant_data", end)[some.positions] for end in ("lower", "upper")
        )
        jacobian = np.where(lower == upper, lower, 0) if self.state["is_logged"] else 0
        edges = np.searchsorted(some.source, range(fitted.sources + 1))

        def score_draws(draws: slice) -> np.ndarray:
            scores = mean(draws)
            for own, mixture in zip(starmap(slice, pairwise(edges)), self._errors):
                scores[:, own] = mixture[draws].log_probability(
                    lower[own], upper[own], scores[:, own]
                )
            scores -= jacobian
            return scores.astype(np.float32).take(restore, axis=1)  # halves a saved fit

        return fitted.collect(score_draws, len(some))

    @cached_property
    def _errors(self) -> list[Mixture]:
        return [self.fitted.errors(source) for source in range(self.fitted.sources)]

    def _arms_without_events(self) -> list[str]:
        study, data = self.state.get("study"), self.fit["constant_data"].to_dataset()
        if not study:
            return []
        rows = data[["source_index", "treated", "upper"]].to_dataframe()
        earliest = rows.groupby(["source_index", "treated"])["upper"].min()
        return [
            f"The {'treated' if treated else 'control'} arm of {study['sources'][source]!r}"
            for source, treated in earliest.index[np.isinf(earliest)]
        ]

    def _assumptions(self) -> list[str]:
        lines, study = [], self.state.get("study")
        if study and not study["has_trial"]:
            lines.append(f"With real-world data alone, this analysis {UNCONFOUNDED}")
        elif study and len(study["sources"]) > 1 and "confounding" not in self.state["components"]:
            lines.append(f"With its confounding forest off, this analysis {UNCONFOUNDED}")
        elif study and study["columns"]["source"] is None:
            lines.append("All rows are taken to be randomised; if not, pass randomized=None.")
        if study and len(study["sources"]) > 1 and "deviation" not in self.state["components"]:
            shared = (
                "their control arms" if study["coding"] == "binary" else "a coded treatment of 0"
            )
            lines.append(f"With the deviation off, the sources share one baseline at {shared}.")
        if self.state["in_sample_only"]:
            lines.append("pymc-bart drew this fit: random_seed does not repeat it.")
        return lines
