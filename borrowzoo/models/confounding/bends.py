"""Shrunken curves in the probits' continuous predictors.

A probit that is linear in a skewed predictor, or that misses a curve, misjudges how the confounder
goes with the exposure. So each such predictor gets a line and a parabola in its rank. Ranks are
bounded, which leaves nothing to extrapolate wildly.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .columns import Columns
from .quick_fits import least_squares

_LEAST_VALUES = 5
_QUANTILES = np.linspace(0.01, 0.99, 25)
_SD, _COLUMNS_AT_FULL_SD = 0.3, 3


@dataclass(frozen=True)
class Bends:
    """Every field is JSON: `Bends(**state)` restores it.

    Each of the predictors' `columns` has `ranks`, from -1 to 1, at its `knots`. `straight` is the
    part of the bends that is linear in the predictors, which is left to their own coefficients.
    """

    columns: Any = ()
    knots: Any = ()
    ranks: Any = ()
    straight: Any = None

    @classmethod
    def learn(cls, predictors: np.ndarray, columns: Columns) -> Self:
        """For the centred `predictors`. A column that has a spline or a polynomial gets none."""
        sources = [tuple(columns.design["term_columns"][index]) for index in columns.order]
        sources += [(term,) for term in columns.extra_terms]
        uses, chosen, knots, ranks = Counter(sources), [], [], []
        for index, source in enumerate(sources):
            if len(source) != 1 or uses[source] > 1:
                continue
            values, counts = np.unique(predictors[:, index], return_counts=True)
            if len(values) >= _LEAST_VALUES:
                below = np.cumsum(counts)
                places = np.unique(np.searchsorted(below, _QUANTILES * below[-1]))
                chosen.append(index)
                knots.append(values[places])
                ranks.append((2 * below - counts)[places] / below[-1] - 1)
        if not chosen:
            return cls()
        bends = cls(chosen, knots, ranks)
        straight, _ = least_squares(bends._curves(predictors), predictors, np.ones(len(predictors)))
        return replace(bends, straight=straight)

    @property
    def scale(self) -> np.ndarray:
        """The prior SDs. However many the bends, they add up to no more than a few would."""
        count = len(self.columns)
        return np.full(2 * count, _SD / np.sqrt(max(1, count / _COLUMNS_AT_FULL_SD)))

    def terms(self, labels: list[str]) -> list[str]:
        """The bends' labels, from the predictors'."""
        return [f"{labels[index]} (bend {degree})" for index in self.columns for degree in (1, 2)]

    def of(self, predictors: np.ndarray) -> np.ndarray:
        """The (row, bend) values."""
        if not self.columns:
            return predictors[:, :0]
        # Unlike a matrix product, this rounds equal rows alike, so that they can still be merged.
        return self._curves(predictors) - np.einsum("ij,jk->ik", predictors, self.straight)

    def _curves(self, predictors: np.ndarray) -> np.ndarray:
        """Legendre's polynomials of the ranks, with unit variance."""
        curves = []
        for index, knots, ranks in zip(self.columns, self.knots, self.ranks):
            rank = np.interp(predictors[:, index], knots, ranks)
            curves += [np.sqrt(3) * rank, np.sqrt(5) * (3 * rank**2 - 1) / 2]
        return np.column_stack(curves)
