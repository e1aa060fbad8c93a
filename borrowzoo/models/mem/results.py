"""Lays out a MEM's solution as the groups of a fit."""

import numpy as np
import xarray as xr

from ...estimands.mem.stored import integrand_group
from ...factory import Settings
from ...kernels.mem.families import Family, Gaussian
from ...memory import require_memory
from ...progress import progress
from ...record import dataset, draws_dataset
from ...summaries import INTERVAL
from .data import Rows
from .problem import Problem
from .theta_prior import ThetaPrior


def solve(
    problems: list[Problem],
    max_esss: float | None,
    labels: np.ndarray,
    each: bool,
    settings: Settings,
) -> tuple[dict[str, xr.Dataset], np.ndarray]:
    """The groups of exact results, and draws of theta; `each` says every source is a primary."""
    shape = (settings.chains, settings.draws)
    require_memory(
        24 * settings.chains * settings.draws * len(problems), "The draws", "Lower draws."
    )
    theta = np.empty((*shape, len(problems)))
    figures = np.empty((len(problems), 6))
    prior, posterior = np.empty((2, len(problems), len(labels)))
    is_long = len(problems) * len(labels) > 2000
    with progress("Integrating", len(problems), settings.progressbar and is_long) as advance:
        for number, problem in enumerate(problems):
            solved = problem.solve(max_esss)
            theta[..., number] = solved.quantile(settings.rng.random(shape))
            interval = solved.quantile(np.array(INTERVAL))
            figures[number] = *solved.moments(), *interval, solved.esss, solved.tempering
            prior[number] = problem.by_source(solved.prior_inclusion())
            posterior[number] = problem.by_source(solved.inclusion)
            advance(1)
    pick, dims = (slice(None), ("primary",)) if each else (0, ())
    names = ["mean", "sd", "lower", "upper", "esss", "tempering"]
    borrowing = {
        "prior": ((*dims, "source"), prior[pick]),
        "posterior": ((*dims, "source"), posterior[pick]),
        **{name: (dims, values) for name, values in zip(names, figures[pick].T)},
    }
    groups = {"borrowing": dataset(borrowing, dict.fromkeys((*dims, "source"), labels))}
    if not each:
        groups["integrand"] = integrand_group(solved, problem.unit)
    return groups, theta[..., pick]


def draws(
    theta: np.ndarray,
    family: Family,
    primary: int | None,
    prior: ThetaPrior,
    labels: np.ndarray,
    settings: Settings,
) -> dict[str, xr.Dataset]:
    """The posterior, with the SD that was integrated out drawn back in, and the log prior."""
    variables = {"theta": theta}
    if isinstance(family, Gaussian) and family.variances == "shrunk":
        sources = np.arange(len(labels)) if primary is None else np.array(primary)
        variables["sigma"] = family.draw_sigma(sources, theta, settings.rng)
    dims = dict.fromkeys(variables, ("source",)) if primary is None else None
    groups = {"posterior": draws_dataset(variables, dims, {"source": labels})}
    if prior.log_density is not None:
        logs = {"theta": prior.log_density(theta)}
        groups["log_prior"] = draws_dataset(logs, dims, {"source": labels})
    return groups


def data_groups(rows: Rows, family: Family) -> dict[str, xr.Dataset]:
    """The rows of interest, and every source's statistics."""
    constants = {"row_source": ("row", rows.source), "row_size": ("row", rows.size)}
    constants |= {name: ("source", values) for name, values in family.arrays().items()}
    copies = {name: (dim, values.copy()) for name, (dim, values) in constants.items()}
    observed = dataset({"outcome": ("row", rows.values.copy())}, {"row": rows.position})
    return {"observed_data": observed, "constant_data": dataset(copies, {})}
