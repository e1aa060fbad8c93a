"""Compares fits by cross-validation, after checking that the comparison is fair."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .reader import Reader
from .results import log_likelihood


def compare(fits: Mapping[str, xr.DataTree], by: str | None = None, **options: Any) -> pd.DataFrame:
    """Rank fits of the same outcomes by expected log predictive density.

    Parameters
    ----------
    fits : mapping of name to fit
    by : str, optional
        Leave out one group of this column at a time, in place of one row.
    **options
        Passed to `arviz.compare`.

    Raises
    ------
    ValueError
        If the fits saw different outcomes, or one is not a joint posterior, as a cut is not.
    """
    import arviz as az

    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise ValueError('Give at least two named fits, as in compare({"a": fit_a, "b": fit_b}).')
    readers = {name: Reader.of(fit) for name, fit in fits.items()}
    for name, reader in readers.items():
        if reason := reader.why_not_comparable():
            raise ValueError(f"Cannot compare {name!r}. {reason}")
    _require_same_outcomes(readers)
    if by is None:
        scored = {name: log_likelihood(fit) for name, fit in fits.items()}
    else:
        scored = {name: _by_group(reader, by) for name, reader in readers.items()}
    return az.compare(scored, **options)


def _require_same_outcomes(readers: Mapping[str, Reader]) -> None:
    (first, reference), *others = readers.items()
    expected = _outcomes(first, reference)
    for name, reader in others:
        outcomes = _outcomes(name, reader)
        if outcomes.shape != expected.shape:
            raise ValueError(
                f"{first!r} was fitted to {expected.size} outcomes and {name!r} to "
                f"{outcomes.size}. Fit both to the same rows."
            )
        if not np.array_equal(outcomes, expected, equal_nan=True):
            raise ValueError(
                f"{first!r} and {name!r} were fitted to different outcomes. Use the same rows, in "
                "the same order and units."
            )
        if None not in (measures := {reference.measure(), reader.measure()}) and len(measures) > 1:
            raise ValueError(
                f"{first!r} scores {reference.measure()} and {name!r} scores {reader.measure()}: "
                "their log-likelihoods are not on one scale."
            )


def _outcomes(name: str, reader: Reader) -> np.ndarray:
    observed = reader.fit.children.get("observed_data", xr.DataTree()).data_vars
    if "outcome" in observed:
        return observed["outcome"].values
    if len(observed) != 1:
        raise ValueError(f"{name!r} has {len(observed)} observed variables; comparing needs one.")
    return next(iter(observed.values())).values


def _by_group(reader: Reader, by: str) -> xr.DataTree:
    scores = reader.group_log_likelihood(by).to_dataset(name="outcome")
    posterior = reader.fit["posterior"].to_dataset()
    return xr.DataTree.from_dict({"posterior": posterior, "log_likelihood": scores})
