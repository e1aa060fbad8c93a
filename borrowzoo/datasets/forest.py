"""Trials with confounded real-world companions, whose true effects are known."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from ..arguments import Seed, whole_number
from .bundled import read_table

__all__ = ["breast_fusion", "smooth_design", "step_design"]

BREAST_COVARIATES = ["age", "meno", "size", "grade", "nodes", "pgr", "er"]


def breast_fusion(random_seed: Seed = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Real breast cancer patients with simulated relapse-free times, as in FusionForests.

    The 686 trial rows are re-randomised. The 2,982 real-world rows keep their real treatment, which
    is confounded by chemotherapy and the year of surgery. The data say nothing about any real
    treatment.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator
        Draws the trial's arms, and all event and censoring times.

    Returns
    -------
    data : pandas.DataFrame
        `id`, `source` ("RCT" or "RWD"), `S` (1 in the trial), the treatment `A`, `time` in years,
        `status` (1 for an event), and `age`, `meno`, `size`, `grade`, `nodes`, `pgr` and `er`.
    truth : pandas.DataFrame
        `id`, `source`, the effect `tau` on log time, the uncensored `logT`, and the hidden `chemo`
        and `year`.
    """
    rng, real = np.random.default_rng(random_seed), read_table("breast")
    in_trial, rows = real["source"] == "RCT", len(real)
    treated = real["hormon"].mask(in_trial, rng.integers(2, size=rows))
    year = real["year"].mask(in_trial, rng.integers(1984, 1990, rows)).astype(int)
    pgr = np.log1p(real["pgr"])
    # The coefficients and the scale are those of a Weibull fit to the trial's real outcomes.
    baseline = 1.87493 + 0.00533 * real["age"] - 0.13865 * real["meno"] - 0.08223 * real["size"]
    baseline += -0.06885 * real["grade"] - 0.47227 * np.log1p(real["nodes"]) + 0.14531 * pgr
    baseline += -0.02251 * np.log1p(real["er"]) - 0.25 * (real["age"] < 40)
    tau = 0.29022 + 0.25 * (pgr - pgr.mean()) / pgr.std() - 0.20 * real["grade"]
    hidden = 0.30 * (real["chemo"] - 1) + 0.04 * (year - 1986.5)
    log_time = baseline + treated * tau + hidden - 0.70385 * rng.gumbel(size=rows)
    follow_up = np.empty(rows)
    for own in (in_trial, ~in_trial):
        follow_up[own] = _draw_follow_up(real[own], rng) / 365.25
    keys = pd.DataFrame({"id": np.arange(1, rows + 1), "source": real["source"]})
    time = np.exp(log_time)
    outcomes = {"time": np.minimum(time, follow_up), "status": (time <= follow_up).astype(int)}
    data = keys.assign(S=in_trial.astype(int), A=treated, **outcomes).join(real[BREAST_COVARIATES])
    return data, keys.assign(tau=tau, logT=log_time, chemo=real["chemo"], year=year)


def smooth_design(
    random_seed: Seed = 0, trial: int = 150, real_world: int = 350
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The FusionForests paper's simulation, with tau = 1/2 + x1 - x2² / 2.

    Log time is 2 x1 - x2 x3 + x4² / 2 + A tau, for ten AR(0.3) normal covariates. The trial has
    normal errors of SD 0.75, and 35% exponential censoring. Real-world rows are treated with
    probability expit(x1), and gain x4 - x5 / 2, a hidden N(0.84 A, 1) and a standardised Gumbel
    error; they are seen only at visits on their times' first to eighth deciles.

    Parameters
    ----------
    random_seed : int or numpy.random.Generator
    trial, real_world : int
        The number of rows of each source.

    Returns
    -------
    data : pandas.DataFrame
        `source` ("RCT" or "RWD"), `A`, `time`, `upper`, `status`, and `x1` to `x10`.
    truth : pandas.DataFrame
        `source`, the effect `tau` on log time, and the uncensored `logT`.
    """
    return _design(lambda x: 0.5 + x[0] - x[1] ** 2 / 2, random_seed, trial, real_world)


def step_design(
    random_seed: Seed = 0, trial: int = 150, real_world: int = 350
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`smooth_design` with tau = 1.5 [x1 > 0 and x3 < 1/2] - [x2 > 0.7]."""

    def effect(x: np.ndarray) -> np.ndarray:
        return 1.5 * ((x[0] > 0) & (x[2] < 0.5)) - (x[1] > 0.7)

    return _design(effect, random_seed, trial, real_world)


def _design(
    effect: Callable[[np.ndarray], np.ndarray], random_seed: Seed, trial: int, real_world: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    from scipy.optimize import brentq

    rng = np.random.default_rng(random_seed)
    rows = whole_number("trial", trial) + whole_number("real_world", real_world)
    in_trial = np.arange(rows) < trial
    x = rng.standard_normal((10, rows))
    for j in range(1, 10):
        x[j] = 0.3 * x[j - 1] + np.sqrt(1 - 0.3**2) * x[j]
    treated = (rng.random(rows) < np.where(in_trial, 0.5, 1 / (1 + np.exp(-x[0])))).astype(int)
    gumbel = (np.euler_gamma - rng.gumbel(size=rows)) * np.sqrt(6) / np.pi
    elsewhere = x[3] - x[4] / 2 + rng.normal(0.84 * treated) + gumbel
    log_time = 2 * x[0] - x[1] * x[2] + x[3] ** 2 / 2 + treated * effect(x)
    log_time += np.where(in_trial, rng.normal(0, 0.75, rows), elsewhere)
    time = np.exp(log_time)

    own = time[in_trial]
    log_rate = brentq(lambda guess: np.mean(np.exp(-np.exp(guess) * own)) - 0.65, -50, 50)
    dropout = rng.exponential(np.exp(-log_rate), rows)
    visits = np.array([0, *np.quantile(time[~in_trial], np.arange(1, 9) / 10), np.nan])
    next_visit = np.searchsorted(visits[:-1], time)
    source = np.where(in_trial, "RCT", "RWD")
    columns = {
        "source": source,
        "A": treated,
        "time": np.where(in_trial, np.minimum(time, dropout), visits[next_visit - 1]),
        "upper": np.where(in_trial, np.nan, visits[next_visit]),
        "status": (in_trial & (time <= dropout)).astype(int),
    }
    data = pd.DataFrame(columns | {f"x{j + 1}": column for j, column in enumerate(x)})
    return data, pd.DataFrame({"source": source, "tau": effect(x), "logT": log_time})


def _draw_follow_up(patients: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Days from the reverse Kaplan-Meier curve, which takes censoring as the event."""
    days, group = np.unique(patients["days"], return_inverse=True)
    at_risk = np.bincount(group)[::-1].cumsum()[::-1]
    still_followed = np.cumprod(1 - np.bincount(group, 1 - patients["event"]) / at_risk)
    return days[np.searchsorted(1 - still_followed[:-1], rng.random(len(patients)))]
