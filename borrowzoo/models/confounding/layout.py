"""Turns a table's matrices into the rows of the propensity model's kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...formulas import distinct_rows
from ...kernels.confounding.score import Rows
from ...kernels.confounding.spline import spline_basis
from .columns import Matrices
from .sources import Sample

BENDS = ["(bend 1)", "(bend 2)"]


@dataclass(frozen=True)
class Layout:
    """What `Score` learned of the predictors. `Layout(**state)` restores it.

    `propensity` and `expected_score` are coefficients of the centred predictors. `straight` is the
    part of the bends that is linear in the measured confounders, or None to have no bends.
    The last `direct` predictors, the strata, join the outcome too. `imbalance` is that term's SD.
    """

    measured: list[int]
    centre: Any
    exposed: tuple[int, float]
    propensity: Any
    straight: Any
    expected_score: Any
    edges: Any
    strata: int
    direct: int = 0
    imbalance: float = 0.0

    def rows(
        self, matrices: Matrices | Sample, outcome: np.ndarray, is_primary: bool = True
    ) -> Rows:
        """Every row, with a weight of one, and its stratum-and-band group as its `place`."""
        values = np.vstack([matrices.design.T, matrices.extra.T]) - np.c_[self.centre]
        terms, width = matrices.design.shape[1], len(values)
        design = [*range(terms), *range(width - self.direct, width)]
        predictors = [*self.measured, *range(terms, width)]
        band = np.searchsorted(self.edges, self.expected_score @ values[predictors])
        exposure = 1.0 * (matrices.design[:, self.exposed[0]] >= self.exposed[1])
        guards = []
        if self.straight is not None:
            curved = bends(self.propensity @ values[predictors])
            guards += list((curved - values[self.measured].T @ self.straight).T)
            predictors += range(width, width + len(guards))
        if self.imbalance:
            guards.append(is_primary * (exposure - 0.5))
        design += range(width, width + len(guards))
        group = matrices.stratum * (len(self.edges) + 1) + band
        listed = np.array(design), np.array(predictors)
        return Rows(outcome, exposure, np.vstack([values, *guards]), *listed, outcome**0, group)

    def arrays(self, sample: Sample) -> tuple[np.ndarray, ...]:
        """Each row's exposure, outcome design, exposure design, and stratum-and-band group."""
        rows = self.rows(sample, sample.outcome)
        return rows.exposure, rows.values[rows.design].T, rows.values[rows.predictors].T, rows.place

    def primary_rows(
        self, matrices: Matrices | Sample, outcome: np.ndarray
    ) -> tuple[Rows, np.ndarray]:
        """The distinct rows sorted by group, and where each of the table's rows went."""
        rows = self.rows(matrices, outcome)
        first, merged = distinct_rows(outcome, matrices.design, rows.place)
        order = np.argsort(rows.place[first], kind="stable")
        first, counts = first[order], np.bincount(merged)[order].astype(float)
        groups = np.arange(self.strata * (len(self.edges) + 1) + 1)
        starts = np.searchsorted(rows.place[first], groups)
        return chosen_rows(rows, first, counts, starts), np.argsort(order)[merged]


def chosen_rows(rows: Rows, chosen: np.ndarray, weight: np.ndarray, place: np.ndarray) -> Rows:
    """Some of `rows`, with new weights and places."""
    values = rows.values.take(chosen, axis=1)
    return Rows(
        rows.outcome[chosen],
        rows.exposure[chosen],
        values,
        rows.design,
        rows.predictors,
        weight,
        place,
    )


def bends(scaled_propensity: np.ndarray) -> np.ndarray:
    """The (row, bend) spline terms that are not linear."""
    return spline_basis(scaled_propensity)[:, 1:]
