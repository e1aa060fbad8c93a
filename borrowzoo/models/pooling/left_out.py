"""Scores each group as if it were new, for leave-one-group-out comparison."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from ...blocks import in_blocks
from ...estimands.pooling.draws import PooledDraws
from ...kernels.pooling.groups import Group
from ...kernels.pooling.left_out import Integrand
from ...kernels.pooling.likelihoods import GAUSSIAN, Outcome, normalisers
from ...kernels.pooling.quadrature import choose_rule
from ...kernels.pooling.sparsity import Pattern, find_pattern
from .rows import Rows

_VALUES_AT_ONCE, _LEAST_DRAWS = 2**18, 256
_BLOCKS = 50


class LeftOutGroups:
    """The groups of `levels`, each with effects of its own to integrate out.

    Parameters
    ----------
    kept : dict
        The (level, term, draw) effects to condition on.
    own : dict
        For each other grouping, the (draw, term) mean of a level's effects, and their (draw, term,
        term) covariance factor.
    """

    def __init__(
        self,
        rows: Rows,
        outcome: Outcome,
        draws: PooledDraws,
        levels: np.ndarray,
        kept: dict[str, np.ndarray],
        own: dict[str, tuple[np.ndarray, np.ndarray]],
    ) -> None:
        self.outcome, self.draws, self.kept = outcome, draws, kept
        self.constants, self.shared = normalisers(outcome, draws.scale, draws.shape)
        self.means: dict[str, np.ndarray] = {}
        self.precisions: dict[str, np.ndarray] = {}
        slopes = dict(rows.slopes)
        # The innermost grouping comes first, so that eliminating it fills nothing in.
        for name in sorted(own, key=lambda name: -rows.levels[name].max()):
            mean, factor = own[name]
            # In this basis a precision is well conditioned, however far a slope's origin is.
            basis = factor.mean(axis=0)
            slopes[name], root = slopes[name] @ basis, np.linalg.solve(factor, basis)
            self.precisions[name] = np.moveaxis(root.mT @ root, 0, -1).copy()
            if mean.any():
                self.means[name] = np.linalg.solve(basis, mean.T)
        self.rows = replace(rows, slopes=slopes)
        order = np.lexsort([outcome.y, *(rows.levels[name] for name in own), levels])
        self.members = np.split(order, np.cumsum(np.bincount(levels))[:-1])

    def log_likelihood(self) -> np.ndarray:
        """The (draw, group) log-density of each group's rows."""
        count = len(self.members)
        return in_blocks(
            lambda part: np.array([self._score(members) for members in self.members[part]]),
            count,
            -(-count // _BLOCKS),
            what=f"The log-likelihood for {count:,} groups",
            remedy="Keep fewer draws, as in fit.isel(draw=slice(None, None, 4)).",
        ).T

    def _score(self, members: np.ndarray) -> np.ndarray:
        rows, draws, family = self.rows.take(members), self.draws, self.outcome.family
        y, size = self.outcome.y[members], self.outcome.size[members]
        distinct, counts = np.unique(self.outcome.which_distinct[members], return_counts=True)
        scores = self.constants[members].sum() + counts @ self.shared[distinct]
        if family == GAUSSIAN and all((each == each[0]).all() for each in rows.levels.values()):
            rows, y, size = _compressed(rows, y, size)
        columns, slopes = rows.effect_design(list(self.precisions))
        pattern = _pattern_of(frozenset(map(tuple, columns.tolist())))
        effects = len(pattern.starts) - 2
        rule = choose_rule(family, y, size, draws.shape.min(), effects)
        values = len(y) + len(pattern.rows) + len(rule.nodes) * effects
        step = max(_LEAST_DRAWS, _VALUES_AT_ONCE // values)
        for some in (slice(start, start + step) for start in range(0, draws.count, step)):
            eta = rows.predictor(draws.beta, self.kept, some)
            for name, mean in self.means.items():
                eta += rows.slopes[name] @ mean[:, some]
            parameters = draws.scale[some], draws.shape[some]
            group = Group(family, y, size, columns, slopes, eta, *parameters)
            precision = self._precision(pattern, columns, some, eta.shape[1])
            scores[some] += Integrand(group, pattern, precision).log_integral(rule)
        return scores

    def _precision(
        self, pattern: Pattern, columns: np.ndarray, some: slice, count: int
    ) -> np.ndarray:
        """The (entry, draw) prior precision of a group's own effects."""
        entries, term = np.zeros((len(pattern.rows), count)), 0
        for precision in self.precisions.values():
            for b in range(len(precision)):
                diagonals = pattern.starts[np.unique(columns[:, term + b])]
                for a in range(b, len(precision)):
                    entries[diagonals + (a - b)] = precision[a, b, some]
            term += len(precision)
        return entries


@lru_cache(maxsize=16)
def _pattern_of(rows: frozenset[tuple[int, ...]]) -> Pattern:
    columns = np.array(list(rows), int)
    return find_pattern(columns, columns.max(initial=-1) + 1, 1, np.inf)  # type: ignore[return-value]


def _compressed(rows: Rows, y: np.ndarray, size: np.ndarray) -> tuple[Rows, np.ndarray, np.ndarray]:
    """A few Gaussian rows with the sums of squares of many, which share all their groups."""
    parts = [(y - rows.offset)[:, None], rows.design, *rows.slopes.values()]
    if len(y) <= sum(part.shape[1] for part in parts):
        return rows, y, size
    triangle = np.linalg.qr(np.hstack(parts) / size[:, None], mode="r")
    ends = np.cumsum([part.shape[1] for part in parts[:-1]])
    y, design, *slopes = (part.copy() for part in np.hsplit(triangle, ends))
    levels = {name: each[: len(y)] for name, each in rows.levels.items()}
    few = Rows(design, np.zeros(len(y)), levels, dict(zip(rows.slopes, slopes)))
    return few, y[:, 0], np.ones(len(y))
