"""Lists of points as compiled code takes them, and a value's place among them."""

from collections.abc import Sequence

import numpy as np

from ..inner import inlined_kernel


def stacked(lists: Sequence[Sequence[float]]) -> np.ndarray:
    """A row for each list, filled up with zeros."""
    matrix = np.zeros((len(lists), max(map(len, lists), default=0)))
    for row, values in zip(matrix, lists):
        row[: len(values)] = values
    return matrix


@inlined_kernel
def count_below(points: np.ndarray, value: float) -> int:
    """How many of the rising `points` are less than `value`. Counting outruns a binary search."""
    count = 0
    for i in range(len(points)):
        count += points[i] < value
    return count
