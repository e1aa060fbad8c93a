"""Finds the rows that repeat, without sorting them."""

import numpy as np
import pandas as pd


def distinct_rows(*arrays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each distinct combination of values, and each row's combination."""
    group = np.zeros(len(arrays[0]), np.int64)
    for column in (column for array in arrays for column in np.atleast_2d(array.T)):
        codes, values = pd.factorize(column)
        group, combinations = pd.factorize(group * len(values) + codes)
        if len(combinations) == len(group):
            break
    # Combinations are numbered in order of appearance.
    return np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1)), group


def sorted_distinct(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique(codes, axis=0, return_inverse=True)`, which is slow on a long table."""
    first, group = distinct_rows(codes)
    distinct, place = np.unique(codes[first], axis=0, return_inverse=True)
    return distinct, place[group]
