"""Where the Cholesky factor of a mixed model's cross-products is not zero.

The matrix has a row and a column for each group effect, then for each coefficient, then for the
response. The last two kinds are the dense *tail*. Only the lower triangle is kept, by column.
"""

from itertools import chain
from typing import NamedTuple

import numpy as np


class Pattern(NamedTuple):
    """Column j holds entries `starts[j]:starts[j + 1]`: its diagonal first, the tail last.

    `targets` lists, in the order of elimination, the entry that each product of two entries
    outside the tail is subtracted from.
    """

    starts: np.ndarray
    rows: np.ndarray
    targets: np.ndarray
    tail: int


def find_pattern(columns: np.ndarray, effects: int, tail: int, most: float) -> Pattern | None:
    """The factor's pattern, or None if one factorisation takes over `most` scattered products.

    Each row of `columns` lists, in rising order, effects that some row of the data touches.
    """
    below: list[set[int]] = [set() for _ in range(effects)]
    for first, *others in columns.tolist() if effects else []:
        below[first].update(others)
    lists, products = [], 0
    for column, linked in enumerate(below):
        ordered = sorted(linked)
        if ordered:  # eliminating a column links all its rows; the first of them inherits the rest
            below[ordered[0]].update(ordered[1:])
        products += len(ordered) * (len(ordered) + 1) // 2
        if products > most:
            return None
        lists.append([column, *ordered])
    own = np.array([*map(len, lists), *[0] * tail])
    in_tail = np.append(np.full(effects, tail), np.arange(tail, 0, -1))
    ends = np.cumsum(own + in_tail)
    # Counting back from each column's end gives its tail; the entries before that are then filled.
    rows = np.arange(ends[-1]) - np.repeat(ends - effects - tail, own + in_tail)
    rows[np.repeat(ends - own - in_tail, own) + _count_up(own)] = list(chain.from_iterable(lists))
    starts = np.append(0, ends).astype(np.uint32)
    pattern = Pattern(starts, rows.astype(np.uint32), starts[:0], tail)
    return pattern._replace(targets=_targets(pattern, effects))


def positions(pattern: Pattern, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where the entries (row, column), with row >= column, are stored."""
    size = len(pattern.starts) - 1
    keys = np.repeat(np.arange(size) * size, np.diff(pattern.starts)) + pattern.rows
    return np.searchsorted(keys, columns.astype(np.int64) * size + rows)


def _targets(pattern: Pattern, effects: int) -> np.ndarray:
    starts = pattern.starts.astype(np.int64)
    linked = np.diff(starts)[:effects] - 1 - pattern.tail
    entries = np.repeat(starts[:effects] + 1, linked) + _count_up(linked)
    partners = np.repeat(linked, linked) - _count_up(linked)
    upper = np.repeat(entries, partners)
    lower = upper + _count_up(partners)
    return positions(pattern, pattern.rows[lower], pattern.rows[upper]).astype(np.uint32)


def _count_up(lengths: np.ndarray) -> np.ndarray:
    """0, 1, ..., n - 1 for each n of `lengths`, joined."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def cross_products(
    pattern: Pattern, columns: np.ndarray, slopes: np.ndarray, tail: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """W' diag(weights) W, where row i of W has `slopes[i]` at `columns[i]`, then `tail[i]`."""
    size = len(pattern.rows)
    effects = len(pattern.starts) - 1 - pattern.tail
    values = tail_entries(pattern, (tail.T * weights) @ tail)
    tail_starts = pattern.starts[1 : effects + 1] - pattern.tail
    for a in range(columns.shape[1]):
        weighted = weights * slopes[:, a]
        for b in range(a, columns.shape[1]):
            places = positions(pattern, columns[:, b], columns[:, a])
            values += np.bincount(places, weighted * slopes[:, b], size)
        for c in range(pattern.tail):
            values[tail_starts + c] += np.bincount(columns[:, a], weighted * tail[:, c], effects)
    return values


def tail_entries(pattern: Pattern, corner: np.ndarray) -> np.ndarray:
    """The entries of a matrix that is zero but for the symmetric `corner` in the tail."""
    values, packed = np.zeros(len(pattern.rows)), corner[np.triu_indices(pattern.tail)]
    values[-len(packed) :] = packed
    return values
