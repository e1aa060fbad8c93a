"""Turns covariates into the ordered columns of small integers that trees split on.

A number becomes its quantile bin. If it is ever missing it gets two columns, with the missing rows
lowest in one and highest in the other, so a split may send them either way or set them apart. A
category gets one column for each of several orderings of its levels, so a split sends a subset of
the levels each way; missing is one more level.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from ...jit import kernel
from ..rows import padded
from .search import count_below, stacked

MAX_BINS = 255
ORDERINGS = 60  # five levels have this many, up to reversal; more levels get a sample


@dataclass(frozen=True)
class Grid:
    """Each covariate's cut points, and for each column its covariate and its bin by cell.

    A covariate's cells are the intervals between its cut points, and then one for missing values.
    """

    cuts: list[list[float]]
    covariate: list[int]
    bin_of_cell: list[list[int]]

    @classmethod
    def learn(cls, values: np.ndarray, levels: list[int | None]) -> "Grid":
        """`levels` holds each category's number of levels, and None for a number."""
        cuts, covariate, tables = [], [], []
        for index, (column, count) in enumerate(zip(values.T, levels)):
            gaps = np.isnan(column)
            has_gaps = bool(gaps.any() and not gaps.all())
            points = _cut_points(column[~gaps]) if count is None else np.arange(count - 1) + 0.5
            orders = (_in_order if count is None else _in_any_order)(len(points) + 1, has_gaps)
            cuts.append(points.tolist())
            covariate += [index] * len(orders)
            tables += orders
        return cls(cuts, covariate, tables)

    @property
    def cut_counts(self) -> np.ndarray:
        """The number of places where each column can be split."""
        return np.array([max(table) for table in self.bin_of_cell], np.int64)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """The arguments of `bin_rows` after the values."""
        counts = np.array([len(points) for points in self.cuts], np.int64)
        covariate, tables = np.array(self.covariate, np.int64), stacked(self.bin_of_cell)
        return stacked(self.cuts), counts, covariate, tables.astype(np.uint8)

    def bins(self, values: np.ndarray) -> np.ndarray:
        """(column, row) bins, with the rows padded to whole vectors."""
        return bin_rows(np.ascontiguousarray(values), *self.arrays)


@kernel
def bin_rows(
    values: np.ndarray,
    cuts: np.ndarray,
    counts: np.ndarray,
    covariate: np.ndarray,
    tables: np.ndarray,
) -> np.ndarray:
    """See `Grid.bins`."""
    if values.shape[1] != len(counts):
        raise ValueError("The covariates have another number of columns than the forest's.")
    bins = np.zeros((len(covariate), padded(len(values))), np.uint8)
    cells = np.empty(len(values), np.int64)
    for column in range(len(covariate)):
        own = covariate[column]
        if column == 0 or own != covariate[column - 1]:
            points = cuts[own][: counts[own]]
            for i in range(len(values)):
                value = values[i, own]
                cells[i] = len(points) + 1 if np.isnan(value) else count_below(points, value)
        for i in range(len(values)):
            bins[column, i] = tables[column, cells[i]]
    return bins


def _cut_points(values: np.ndarray) -> np.ndarray:
    """Midway between distinct values: all of them, or those at quantiles."""
    distinct = np.unique(values)
    midpoints = distinct[:-1] / 2 + distinct[1:] / 2
    if len(midpoints) < MAX_BINS:
        return midpoints
    shares = np.linspace(0, 1, MAX_BINS // 2 + 2)[1:-1]
    # Quantiles of the distinct values keep the detail beside a spike, such as many zeros.
    by_row = np.quantile(values, shares, method="lower")
    by_value = np.quantile(distinct, shares - shares[0] / 2, method="lower")
    chosen = np.searchsorted(distinct, np.append(by_row, by_value))
    return midpoints[np.unique(np.minimum(chosen, len(midpoints) - 1))]


def _in_order(cells: int, has_gaps: bool) -> list[list[int]]:
    lowest = [[*range(1, cells + 1), 0]] if has_gaps else []
    return [*lowest, [*range(cells), cells * has_gaps]]


def _in_any_order(levels: int, has_gaps: bool) -> list[list[int]]:
    cells = levels + has_gaps
    if cells <= 5:
        ranks = np.array([rank for rank in permutations(range(cells)) if rank[0] <= rank[-1]])
        ranks = np.argsort(ranks, axis=1)
    else:
        ranks = np.random.default_rng(cells).random((ORDERINGS, cells)).argsort(axis=1)
    bins = ranks * min(cells, MAX_BINS) // cells
    return np.pad(bins, [(0, 0), (0, 1 - has_gaps)]).tolist()
