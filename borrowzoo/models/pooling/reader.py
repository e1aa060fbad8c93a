"""Reads a `PartialPooling` fit."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from ...estimands.pooling import PooledDraws
from ...kernels.pooling.likelihoods import Outcome, make_outcome, to_log_likelihood
from ...reader import Finding, Reader
from ...record import draws_array
from ...tables import Table
from ...tables.labels import key, listed
from .families import FAMILIES, read_size, size_columns
from .formula import MixedFormula
from .layout import Grouping, Layout, Rows
from .left_out import score_groups

FEW_GROUPS = 5
OVERDISPERSED = 1.5
VALUES_AT_ONCE = 2**18


class PoolingReader(Reader):
    """Summaries, predictions and log-likelihoods, from the fit alone."""

    def __init__(self, fit: xr.DataTree) -> None:
        super().__init__(fit)
        self.family, self.pooling = FAMILIES[self.state["family"]], self.state["pooling"]
        self.layout = Layout.from_state(self.state)
        self.groupings = [] if self.pooling == "complete" else self.layout.groupings
        self.draws = PooledDraws(fit["posterior"].to_dataset(), self.state["groupings"])

    @cached_property
    def rows(self) -> Rows:
        """The fitted rows."""
        data, names = (
            self.fit["constant_data"].dataset,
            [each.name for each in self.layout.groupings],
        )
        return Rows(
            data["design"].values,
            data["offset"].values,
            {name: data[f"level_{name}"].values for name in names},
            {name: data[f"slopes_{name}"].values for name in names},
        )

    @cached_property
    def outcome(self) -> Outcome:
        y, size = self.fit["observed_data/outcome"], self.fit["constant_data/size"]
        return make_outcome(self.family.code, np.asarray(y), np.asarray(size))

    def headline(self) -> list[xr.DataArray]:
        """Everything but the groups' effects, unless they are all there is."""
        variables = self.fit["posterior"].data_vars
        hidden = (
            ("shift_", "effect_") if "beta" in variables or self.pooling != "none" else "shift_"
        )
        return [value for name, value in variables.items() if not str(name).startswith(hidden)]

    def notes(self) -> list[str]:
        shown = self.record["description"]
        parts = [shown["formula"], shown["family"], f"{shown['rows']:,} rows"]
        if "groups" in shown:
            parts += [f"groups: {shown['groups']}", f"pooling: {self.pooling}"]
        return ["; ".join(parts) + ".", *self.state["confusions"]]

    def findings(self) -> list[Finding]:
        findings = [Finding(message) for message in self.state["confusions"]]
        for grouping in self.groupings if self.pooling == "partial" else []:
            if (count := len(grouping.members)) < FEW_GROUPS:
                what = f"With {count} groups, sd_{grouping.name} depends much on its prior."
                findings.append(Finding(what, "Try another, and compare.", is_problem=False))
        if self.state["family"] in ("poisson", "binomial") and (excess := self._overdispersion()):
            what = f"The counts vary {excess:.1f} times as much as the model allows."
            advice = "Add a group term with one level a row"
            advice += ', or use family="negative_binomial".' if self.family.link == "log" else "."
            findings.append(Finding(what, advice))
        return findings

    def predict(self, data: Any, kind: str, rng: np.random.Generator) -> np.ndarray:
        rows, size = (self.rows, self.outcome.size) if data is None else self._read(data, kind)
        effects = {each.name: self._effects_for(each, rows, rng) for each in self.groupings}
        values = rows.predictor(self.draws.beta, effects)
        scale, shape = self.draws.scale[:, None], self.draws.shape[:, None]
        step = max(1, VALUES_AT_ONCE // len(size))
        for part in (slice(start, start + step) for start in range(0, len(values), step)):
            if kind == "mean":
                values[part] = self.family.mean(values[part], size)
            else:
                values[part] = self.family.draw(rng, values[part], size, scale[part], shape[part])
        whole = kind == "outcome" and not self.family.is_continuous
        return self.draws.by_chain(values.astype(int) if whole else values)

    def measure(self) -> str:
        return "densities" if self.family.is_continuous else "probabilities"

    def log_likelihood(self, rows: slice) -> np.ndarray:
        """Of each row given its groups' effects: it scores a new row of a known group."""
        effects = {each.name: self.draws.effects(each.name) for each in self.groupings}
        values = self.rows.take(np.arange(rows.start, rows.stop)).predictor(
            self.draws.beta, effects
        )
        outcome = make_outcome(self.family.code, self.outcome.y[rows], self.outcome.size[rows])
        to_log_likelihood(outcome, values, self.draws.scale, self.draws.shape)
        return self.draws.by_chain(values)

    def group_log_likelihood(self, by: str) -> xr.DataArray:
        """The effects of groupings nested in `by` are its own too; all others stay as drawn."""
        known = {key(grouping.name): grouping for grouping in self.layout.groupings}
        if (left_out := known.get(key(str(by).replace("/", "_")))) is None:
            names = listed([grouping.name for grouping in known.values()]) or "none"
            raise ValueError(
                f"by={by!r} is not a grouping of {self.state['formula']!r}, which has {names}. "
                f'To ignore the groups, keep (1 | {by}) in the formula and pass pooling="complete".'
            )
        levels = self.rows.levels[left_out.name]
        own = {
            each.name: self._new_group_distribution(each)
            for each in self.groupings
            if self.rows.is_nested(each.name, left_out.name)
        }
        kept = {g.name: self.draws.effects(g.name) for g in self.groupings if g.name not in own}
        scores = score_groups(self.rows, self.outcome, self.draws, levels, kept, own)
        labelled = draws_array("outcome", self.draws.by_chain(scores), group=left_out.labels)
        posterior = self.fit["posterior"]
        return labelled.assign_coords(chain=posterior["chain"], draw=posterior["draw"])

    def _read(self, data: Any, kind: str) -> tuple[Rows, np.ndarray]:
        """A mean needs no standard errors, and without its trials a binomial mean is the rate."""
        layout = replace(self.layout, groupings=self.groupings)
        formula = MixedFormula(self.state["formula"])
        trials, se = self.state["trials"], self.state["se"]
        sizes = size_columns(formula, trials, se)
        absent = [column for column in sizes if key(column) not in map(key, data.columns)]
        if kind == "mean" and (se or absent):
            sizes = []
        elif absent:
            raise ValueError(
                f'new_data has no column {absent[0]!r}, from which kind="outcome" takes each '
                f"row's {'standard error' if se else 'number of trials'}."
            )
        table = Table(data, [*layout.columns, *sizes], name="new_data", keep_rows=True)
        size = read_size(formula, table, trials, se) if sizes else np.ones(len(table))
        return layout.rows(table), size

    def _effects_for(self, grouping: Grouping, rows: Rows, rng: np.random.Generator) -> np.ndarray:
        """The fitted effects, followed by one new draw for each unseen group in `rows`."""
        effects = self.draws.effects(grouping.name)
        count, fitted, width = effects.shape
        if (unseen := rows.levels[grouping.name].max() + 1 - fitted) <= 0:
            return effects
        mean, factor = self._new_group_distribution(grouping)
        new = mean[:, None] + rng.standard_normal((count, unseen, width)) @ factor.mT
        return np.concatenate([effects, new], axis=1)

    def _new_group_distribution(self, grouping: Grouping) -> tuple[np.ndarray, np.ndarray]:
        """For each draw, the mean and the covariance factor of a new group's effects."""
        if self.pooling == "partial":
            factor = self.draws.covariance_factor(grouping.name)
            return np.zeros(factor.shape[:2]), factor
        priors = [self.state["unpooled_priors"].get(n) for n in grouping.element_names("effect")]
        if None in priors:
            raise ValueError(
                f'With pooling="none", a new group of {grouping.name!r} needs a Normal prior on '
                'the effects. Use one, or pooling="partial".'
            )
        mu, sigma = np.transpose(priors)
        shift = self.draws.by_term(f"shift_{grouping.name}")
        return mu - shift, np.tile(np.diag(sigma), (len(shift), 1, 1))

    def _overdispersion(self) -> float | None:
        """Pearson's statistic over that of replicates, if it is large and beyond nearly all."""
        some = np.linspace(0, len(self.draws.beta) - 1, 100).astype(int)
        effects = {each.name: self.draws.effects(each.name)[some] for each in self.groupings}
        eta, size = self.rows.predictor(self.draws.beta[some], effects), self.outcome.size
        mean = self.family.mean(eta, size)
        variance = mean if self.family.link == "log" else mean * self.family.mean(-eta, size**0)
        replicates = self.family.draw(np.random.default_rng(0), eta, size, 1.0, 1.0)
        observed, expected = (
            ((y - mean) ** 2 / (variance + 1e-12)).sum(axis=1) for y in (self.outcome.y, replicates)
        )
        ratio = np.median(observed) / np.median(expected)
        return ratio if ratio > OVERDISPERSED and (observed > expected).all() else None
