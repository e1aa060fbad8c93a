"""Tables for exchangeability models, and the three simulations of the RBF paper.

Each simulation has eleven sources, labelled 0 to 10. Source 0 is the primary, with 10 rows; the
others have 5 to 15. Sources 0 to 5 have mean 0, and 6 to 10 have mean 1. The truth maps `theta`
and each `theta[source]` to those means.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..arguments import Seed, number_between, one_of
from .bundled import read_table

__all__ = [
    "cenic",
    "exam",
    "simulate_characteristics",
    "simulate_parameters",
    "simulate_selection_bias",
]

type Simulated = tuple[pd.DataFrame, dict[str, float]]

_MEANS = np.repeat([0.0, 1.0], [6, 5])


def exam() -> pd.DataFrame:
    """Exam scores (`normexam`) of 4,059 pupils in 65 London schools, from mlmRev.

    `schavg`, `schgend`, `vr` and `type` describe the school; `standLRT`, `intake` and `sex` the
    pupil. Goldstein et al. (1993); GPL (>= 2).
    """
    return read_table("exam")


def cenic() -> pd.DataFrame:
    """`mean`, `sd` and `n` of the CENIC trial's treatment arm ("primary") and three supplements.

    Kaizer, Koopmeiners and Hobbs (2018).
    """
    return read_table("cenic")


def simulate_characteristics(
    random_seed: Seed = None, correlations: Sequence[float] = (0.99, 0.7, 0.5)
) -> Simulated:
    """Simulation I: outcomes `y` with SD 1, and source characteristics `x1`, `x2`, ...

    Each characteristic has exactly its entry of `correlations` with the sources' true means.
    """
    rng = np.random.default_rng(random_seed)
    source = _draw_sources(rng)
    return _with_characteristics(rng, source, rng.normal(_MEANS[source]), correlations)


def simulate_parameters(
    random_seed: Seed = None,
    correlations: Sequence[float] | np.ndarray = (0.99, 0.7, 0.5),
    noise: str = "normal",
) -> Simulated:
    """Simulation II: auxiliary measurements `x1`, `x2`, ... on the same rows as `y`.

    `y` has variance 1 over all rows. That takes a within-source variance of 1 - p(1 - p), with p
    the share of exchangeable rows; the paper prints p(1 - p).

    Parameters
    ----------
    random_seed : int or numpy.random.Generator, optional
    correlations : sequence or matrix
        Each measurement's correlation with `y`, given which they are independent; or the whole
        correlation matrix, `y` first.
    noise : {"normal", "exponential"}
        The shape of the part of a measurement that `y` does not explain.
    """
    one_of("noise", noise, ["normal", "exponential"])
    rng = np.random.default_rng(random_seed)
    matrix = np.asarray(correlations, float)
    if matrix.ndim == 1:
        matrix = np.outer([1, *matrix], [1, *matrix])
        np.fill_diagonal(matrix, 1)
    source = _draw_sources(rng)
    y = rng.normal(_MEANS[source], np.sqrt(1 - _MEANS[source].var()))
    draw = rng.standard_normal if noise == "normal" else rng.standard_exponential
    values = np.column_stack([y, draw((len(y), len(matrix) - 1))]) @ np.linalg.cholesky(matrix).T
    return _simulated(source, y, values[:, 1:].T)


def simulate_selection_bias(
    random_seed: Seed = None,
    correlations: Sequence[float] = (0.99, 0.7, 0.5),
    primary: str = "positive",
    supplements: str = "whole",
) -> Simulated:
    """Simulation III: as Simulation I, but only some outcomes are seen. The truth is unchanged.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator, optional
    correlations : sequence
    primary : {"positive", "negative"}
        The sign of the primary's outcomes that are seen.
    supplements : {"whole", "truncated", "shifted"}
        Seen whole; or each above its own threshold from U(-1, 1); or likewise with thresholds
        from U(0, 2) for the sources of mean 1.
    """
    from scipy.special import ndtr, ndtri

    one_of("primary", primary, ["positive", "negative"])
    one_of("supplements", supplements, ["whole", "truncated", "shifted"])
    rng = np.random.default_rng(random_seed)
    source = _draw_sources(rng)
    thresholds = rng.uniform(-1, 1, len(_MEANS)) + (supplements == "shifted") * _MEANS
    if supplements == "whole":
        thresholds[:] = -np.inf
    thresholds[0] = 0
    seen = ndtr(_MEANS - thresholds)[source]
    y = _MEANS[source] - ndtri(seen * (1 - rng.random(len(source))))
    if primary == "negative":
        y[source == 0] *= -1
    return _with_characteristics(rng, source, y, correlations)


def _draw_sources(rng: np.random.Generator) -> np.ndarray:
    return np.repeat(np.arange(len(_MEANS)), [10, *rng.integers(5, 16, len(_MEANS) - 1)])


def _with_characteristics(
    rng: np.random.Generator, source: np.ndarray, y: np.ndarray, correlations: Sequence[float]
) -> Simulated:
    signal = (_MEANS - _MEANS.mean()) / _MEANS.std()
    columns = []
    for r in (number_between("A correlation", r, -1, 1) for r in correlations):
        noise = rng.normal(size=len(signal))
        noise -= noise.mean() + signal * (noise @ signal) / len(signal)
        columns.append((r * signal + np.sqrt(1 - r**2) * noise / noise.std())[source])
    return _simulated(source, y, np.array(columns))


def _simulated(source: np.ndarray, y: np.ndarray, auxiliary: np.ndarray) -> Simulated:
    columns = {f"x{index}": values for index, values in enumerate(auxiliary, 1)}
    truth = {f"theta[{label}]": mean for label, mean in enumerate(_MEANS.tolist())}
    return pd.DataFrame({"source": source, "y": y, **columns}), {"theta": 0.0, **truth}
