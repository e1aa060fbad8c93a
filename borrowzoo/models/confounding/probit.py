"""The probit model of binary confounders, as arrays that the imputation kernel takes."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ...formulas import distinct_rows
from ...kernels.confounding.imputation import confounder_probabilities
from ...kernels.confounding.patterns import Rows
from .columns import Matrices, by_term, centre_of, spreads
from .parameters import Block, positions_of
from .sources import Sample, Sources

MAX_CONFOUNDERS = 6
_PROBABILITY_DRAWS = 500
_INTERCEPT_SD, _SLOPE_SD, _DEPENDENCE_SD = 2.0, 1.5, 1.0


class Records(NamedTuple):
    """The fields of the kernel's `Rows`, but a row at a time and before equal rows are merged."""

    outcome: np.ndarray
    design: np.ndarray
    predictors: np.ndarray
    weight: np.ndarray
    seen: np.ndarray
    value: np.ndarray

    def joined(self, other: "Records") -> "Records":
        """These rows, then the other's."""
        return Records(*map(np.concatenate, zip(self, other)))

    def without_outcome(self) -> "Records":
        """The same rows for the probits alone."""
        return self._replace(outcome=0 * self.outcome, design=self.design[:, :0])

    def take(self, rows: np.ndarray) -> "Records":
        """The given rows."""
        return Records(*(values[rows] for values in self))

    def rows(self, confounders: int) -> Rows:
        """The kernel's form."""
        bits = patterns(confounders)[:, : confounders if self.design.shape[1] else 0].copy()
        outcome, design, predictors, weight, seen, value = self
        return Rows(outcome, by_term(design), by_term(predictors), weight, seen, value, bits)

    def merged(self) -> "Records":
        """One of each set of equal rows, with their total weight."""
        first, group = distinct_rows(
            self.outcome, self.design, self.predictors, self.seen, self.value
        )
        return self.take(first)._replace(weight=np.bincount(group, self.weight))


def patterns(confounders: int) -> np.ndarray:
    """The (pattern, confounder) table of 0.0 and 1.0."""
    return 1.0 * (np.arange(2**confounders)[:, None] >> np.arange(confounders) & 1)


def unseen_records(
    matrices: Matrices | Sample, outcome: np.ndarray, centre: np.ndarray, direct: int
) -> Records:
    """Rows without confounders. The last `direct` predictors also join the outcome's design."""
    predictors = np.column_stack([matrices.design, matrices.extra]) - centre
    design = np.delete(predictors, slice(matrices.design.shape[1], len(centre) - direct), axis=1)
    none = np.zeros(len(outcome), np.int64)
    return Records(outcome, design, predictors, np.ones(len(outcome)), none, none)


class Probits:
    """Both tables' records, and the probits' parameters.

    With `published`, a sampling weight divides the latent variance and leaves the likelihood
    unweighted. With `on_outcome`, the outcome is the last predictor.
    """

    def __init__(self, sources: Sources, published: bool, on_outcome: bool = False) -> None:
        _require_binary(sources, published)
        self.sources, self.published, self.on_outcome = sources, published, on_outcome
        self.stratum_terms = [] if published else sources.stratum_terms
        self.count = len(sources.confounder_terms)
        predictors = np.column_stack([sources.primary.design, sources.primary.extra])
        self.centre = centre_of(predictors)
        labels = sources.columns.terms + sources.columns.extra_terms + ["(outcome)"] * on_outcome
        slopes = _SLOPE_SD / np.append(spreads(predictors[:, 1:]), [1.0] * on_outcome)
        scale = np.tile(np.append(_INTERCEPT_SD, slopes), (self.count, 1))
        names = sources.confounder_terms
        pairs = sorted(combinations(range(self.count), 2), key=lambda pair: pair[::-1])
        pair_labels = [f"{names[earlier]}, {names[later]}" for earlier, later in pairs]
        self.blocks = [
            Block("gamma", scale, {"confounder": names, "predictor": labels}),
            Block("dependence", np.full(len(pairs), _DEPENDENCE_SD), {"pair": pair_labels}),
        ]

    def primary(self) -> Records:
        """The primary table's rows."""
        return self._records(self.sources.primary)

    def supplement(self) -> Records:
        """The supplement's rows, with the sampling design."""
        sample, values = self.sources.supplement, self.sources.confounders
        bits = 2 ** np.arange(self.count)
        records = self._records(sample)._replace(
            seen=~np.isnan(values) @ bits, value=(values == 1) @ bits
        )
        if self.published:
            return records._replace(predictors=records.predictors * np.sqrt(sample.weight)[:, None])
        return records._replace(weight=sample.effective_weight)

    def complete(self, fit: xr.DataTree, primary: Records, names: list[str]) -> None:
        """Add the correlation, and the primary rows' probabilities under the draws of `names`."""
        if self.count == 2:
            fit["posterior"]["rho"] = np.tanh(
                fit["posterior"]["dependence"].isel(pair=0, drop=True)
            )
        positions = positions_of(fit["posterior"], names)
        spaced = positions[:: -(-len(positions) // _PROBABILITY_DRAWS)].copy()
        first, group = distinct_rows(primary.outcome, primary.predictors)
        found = confounder_probabilities(spaced, primary.take(first).rows(self.count)).T[group]
        coords = {"row": self.sources.primary.rows, "confounder": self.sources.confounder_terms}
        fit["imputed"] = xr.Dataset({"probability": (tuple(coords), found)}, coords)

    def state(self) -> dict[str, Any]:
        """What a reader needs to rebuild the records."""
        return {
            "predictor_centre": self.centre,
            "confounders": self.count,
            "direct": len(self.stratum_terms),
        }

    def _records(self, sample: Sample) -> Records:
        records = unseen_records(sample, sample.outcome, self.centre, len(self.stratum_terms))
        if not self.on_outcome:
            return records
        return records._replace(predictors=np.column_stack([records.predictors, sample.outcome]))


def _require_binary(sources: Sources, published: bool) -> None:
    remedy = "Use bz.models.PropensityAdjustment, which takes any number and kind of confounders."
    for index, (name, levels) in enumerate(sources.confounder_levels.items()):
        values = sources.confounders[:, index]
        distinct = np.unique(values[~np.isnan(values)])
        if levels is not None and len(levels) > 2:
            raise ValueError(
                f"The confounder {name!r} has {len(levels)} levels, but imputation needs binary "
                f"ones. {remedy}"
            )
        if len(distinct) > 2:
            raise ValueError(
                f"The confounder {name!r} is continuous, with {len(distinct):,} values, but "
                f"imputation needs binary ones. {remedy}"
            )
        if distinct.tolist() != [0, 1]:
            raise ValueError(
                f"The confounder {name!r} has the values {distinct[0]:g} and {distinct[1]:g}, but "
                "imputation needs binary ones. Recode it as 0 and 1."
            )
    count = len(sources.confounder_levels)
    if count > MAX_CONFOUNDERS:
        raise ValueError(
            f"Imputation takes at most {MAX_CONFOUNDERS} confounders, not {count}. {remedy}"
        )
    if published and count > 2:
        raise ValueError(
            f'preset="published" is a bivariate probit, so it cannot take {count} confounders. '
            "Leave preset unset."
        )
