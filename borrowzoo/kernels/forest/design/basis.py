"""The features of the smooth terms: a line and a few curves for each number, an indicator for each
level and for being missing, and the products of the lines. All are flat beyond the fitted range.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from ...jit import kernel
from .search import count_below, stacked

INTERCEPT, LINE, BEND, WIGGLE, PRODUCT, LEVEL = range(-1, 5)
KNOTS = 33
CURVES = (1.0, 0.6, 0.45, 0.35, 0.3)  # the SD of each curve, from smooth to rough
FEATURE_BUDGET, MAX_PRODUCTS, MAX_LEVELS = 300, 200, 100


@dataclass(frozen=True)
class Basis:
    """Feature j of a covariate is linear between `knots`, where it takes the values `tables[j]`.

    A table's last entry is for a missing value. The intercept comes before these features, and the
    `products` of pairs of them come after.
    """

    knots: list[list[float]]
    covariate: list[int]
    kind: list[int]
    tables: list[list[float]]
    products: list[list[int]]

    @classmethod
    def learn(cls, values: np.ndarray, levels: list[int | None]) -> "Basis":
        """`levels` holds each category's number of levels, and None for a number."""
        curves = min(max(FEATURE_BUDGET // max(len(levels), 1) - 1, 1), len(CURVES))
        basis = cls([], [], [], [], [])
        for index, (column, count) in enumerate(zip(values.T, levels)):
            gaps = np.isnan(column)
            seen = np.sort(column[~gaps])
            knots = _distinct(seen)
            if len(knots) > 2 and count is None:
                knots, features = _curves(seen, curves)
            else:
                features = _indicators(knots[np.searchsorted(knots, seen, "right") - 1], knots)
            features = [(kind, np.append(table, 0.0)) for kind, table in features]
            if 0 < gaps.mean() < 1:
                features.append((LEVEL, 2 * (np.append(np.zeros(len(knots)), 1) - gaps.mean())))
            basis.knots.append(knots.tolist() if features else [])
            for kind, table in features:
                basis.covariate.append(index)
                basis.kind.append(kind)
                basis.tables.append(table.tolist())
        lines = [j for j, kind in enumerate(basis.kind) if kind == LINE]
        if len(lines) * (len(lines) - 1) // 2 <= MAX_PRODUCTS:
            basis.products.extend(map(list, combinations(lines, 2)))
        return basis

    @cached_property
    def kinds(self) -> np.ndarray:
        """The kind of every feature."""
        return np.array([INTERCEPT, *self.kind, *[PRODUCT] * len(self.products)])

    def features_of(self, covariates: list[int]) -> list[int]:
        """The features that depend on these covariates alone, the intercept first."""
        used = np.isin(self.covariate, covariates)
        pairs = [used[pair].all() for pair in self.products]
        return np.flatnonzero(np.array([True, *used, *pairs])).tolist()

    def involve(self, covariate: int) -> np.ndarray:
        """Whether each feature depends on this covariate."""
        own = np.equal(self.covariate, covariate)
        pairs = own[np.array(self.products, int).reshape(-1, 2)]
        return np.concatenate([[False], own, pairs.any(axis=1)])

    def features(self, values: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        """The (feature, row) values."""
        features: np.ndarray = np.ones((len(self.kinds), len(values)), dtype)
        _fill(np.require(values, float, ["C", "W"]), *self._arrays, features[1:])
        self.fill_products(features)
        return features

    def fill_products(self, features: np.ndarray) -> None:
        """Make the products among (feature, row) values agree with the other features."""
        mains = features[1:]
        for row, (first, second) in zip(mains[len(self.kind) :], self.products):
            np.multiply(mains[first], mains[second], out=row)

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        counts = np.array([len(knots) for knots in self.knots], np.int64)
        return stacked(self.knots), counts, np.array(self.covariate, np.int64), stacked(self.tables)


@kernel
def _fill(
    values: np.ndarray,
    knots: np.ndarray,
    counts: np.ndarray,
    covariate: np.ndarray,
    tables: np.ndarray,
    features: np.ndarray,
) -> None:
    cells, within = np.empty(len(values), np.int64), np.empty(len(values))
    for j in range(len(covariate)):
        own, table = covariate[j], tables[j]
        if j == 0 or own != covariate[j - 1]:
            points = knots[own][: counts[own]]
            for i in range(len(values)):
                value = min(max(values[i, own], points[0]), points[-1])
                cell = max(count_below(points, value) - 1, 0)
                gap = points[min(cell + 1, len(points) - 1)] - points[cell]
                cells[i], within[i] = cell, (value - points[cell]) / gap if gap else 0.0
                if np.isnan(values[i, own]):
                    cells[i], within[i] = len(points) - 1, 1.0
        for i in range(len(values)):
            features[j, i] = table[cells[i]] + within[i] * (table[cells[i] + 1] - table[cells[i]])


def _distinct(ordered: np.ndarray) -> np.ndarray:
    """The distinct values, counting those that differ only by rounding as one."""
    gaps = np.diff(ordered, prepend=-np.inf)
    usual = np.quantile(gaps[1:][gaps[1:] > 0], 0.9, method="lower") if gaps[1:].any() else 0
    return ordered[gaps > np.maximum(1e-5 * usual, 1e-14 * np.abs(ordered))]


def _indicators(seen: np.ndarray, levels: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """Centred, and doubled so that an even split has SD 1."""
    if not 2 <= len(levels) <= MAX_LEVELS:
        return []
    tables = [2 * ((levels == level) - np.mean(seen == level)) for level in levels]
    return [(LINE, tables[1])] if len(levels) == 2 else [(LEVEL, table) for table in tables]


def _curves(seen: np.ndarray, count: int) -> tuple[np.ndarray, list[tuple[int, np.ndarray]]]:
    """Knots, and the smoothest functions that are uncorrelated over the sorted values `seen`.

    These are the basis of Demmler and Reinsch (1975), on the covariate's own scale unless it is
    skewed or has outliers, and then on the scale of its normal scores.
    """
    from scipy.linalg import eigh
    from scipy.special import ndtr, ndtri

    standard = (seen - seen.mean()) / seen.std()
    if abs(np.mean(standard**3)) < 1 and np.abs(standard).max() < 5:
        knots = _distinct(seen)
        knots = np.linspace(seen[0], seen[-1], KNOTS) if len(knots) > KNOTS else knots
        scores = (knots - seen.mean()) / seen.std()
    else:
        shares = ndtr(np.linspace(-1, 1, KNOTS) * min(-ndtri(0.5 / len(seen)), 3.0))
        knots = _distinct(np.quantile(seen, shares, method="nearest"))
        knots = np.unique(seen[[0, -1]]) if len(knots) < 2 else knots
        ranks = np.searchsorted(seen, knots, "left") + np.searchsorted(seen, knots, "right")
        scores = ndtri(ranks / (2 * len(seen)))
    seen = seen[:: len(seen) // 5000 + 1]  # enough to weight the knots
    hats = np.array([np.interp(seen, knots, unit) for unit in np.eye(len(knots))])
    line = scores - hats.mean(axis=1) @ scores
    features = [(LINE, line / max(np.std(line @ hats), 0.5))]
    # A little weight on every knot keeps the curves moderate where the data are sparse.
    gram = hats @ hats.T / len(seen) + 0.05 * np.eye(len(knots)) / len(knots)
    gaps = np.diff(scores)[:, None]
    bends = np.diff(np.diff(np.eye(len(knots)), axis=0) / gaps, axis=0)
    _, modes = eigh(bends.T @ (bends / (gaps[1:] + gaps[:-1])), gram)
    for order, (mode, sd) in enumerate(zip(modes.T[2 : 2 + count], CURVES)):
        curve = (mode - hats.mean(axis=1) @ mode) * sd * np.sign(mode[-1])
        features.append((WIGGLE if order else BEND, curve))
    return knots, features
