"""How much a `PartialPooling` fit pooled, and how much its groups matter."""

from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..record import DRAW_DIMS, array, draws_array, read_state
from ..summaries import INTERVAL
from ..tables.labels import key, listed

__all__ = ["group_effects", "intraclass_correlation", "shrinkage"]


class PooledDraws:
    """A posterior as arrays whose first axis runs over all chains' draws."""

    def __init__(self, posterior: xr.Dataset, groupings: list[dict[str, Any]]) -> None:
        self.posterior = posterior.transpose(*DRAW_DIMS, ...)
        self.groupings = {grouping["name"]: grouping for grouping in groupings}
        self.count = posterior.sizes["chain"] * posterior.sizes["draw"]

    def by_term(self, variable: str) -> np.ndarray:
        """(draw, element) values of a scalar or a vector."""
        return self.posterior[variable].values.reshape(self.count, -1)

    def by_chain(self, values: np.ndarray) -> np.ndarray:
        """Split the first axis into (chain, draw)."""
        return values.reshape(self.posterior.sizes["chain"], -1, *values.shape[1:])

    @cached_property
    def beta(self) -> np.ndarray:
        return self.by_term("beta") if "beta" in self.posterior else np.empty((self.count, 0))

    @cached_property
    def scale(self) -> np.ndarray:
        """`sigma`, or ones."""
        return self._scalar("sigma")

    @cached_property
    def shape(self) -> np.ndarray:
        """`nu`, `alpha`, or ones."""
        return self._scalar("nu" if "nu" in self.posterior else "alpha")

    def effects(self, name: str) -> np.ndarray:
        """(draw, level, term) deviations from `beta`."""
        width = len(self.groupings[name]["terms"])
        return self.posterior[f"effect_{name}"].values.reshape(self.count, -1, width)

    def covariance_factor(self, name: str) -> np.ndarray:
        """(draw, term, term) lower Cholesky factors of the covariance of a level's effects."""
        grouping = self.groupings[name]
        # The small excess keeps a correlation that rounds to ±1 factorisable.
        matrices = np.tile((1 + 1e-14) * np.eye(len(grouping["terms"])), (self.count, 1, 1))
        if grouping["blocks"]:
            a, b = np.transpose([p for block in grouping["blocks"] for p in combinations(block, 2)])
            matrices[:, a, b] = matrices[:, b, a] = self.by_term(f"corr_{name}")
        return self.by_term(f"sd_{name}")[:, :, None] * np.linalg.cholesky(matrices)

    def _scalar(self, name: str) -> np.ndarray:
        return self.by_term(name)[:, 0].copy() if name in self.posterior else np.ones(self.count)


def group_effects(
    fit: xr.DataTree, group: str | None = None, term: str | None = None, deviations: bool = False
) -> pd.DataFrame:
    """Each group's own coefficient of one term: `beta` plus its effect, on the link scale.

    Parameters
    ----------
    fit : xarray.DataTree
    group, term : str, optional
        The default is the formula's first grouping, and its first term.
    deviations : bool
        Leave `beta` out, and so its uncertainty, which all groups share.

    Returns
    -------
    pandas.DataFrame
        By group: its `rows`, and the posterior `mean` with the `lower` and `upper` ends of its 95%
        interval. `attrs` holds the `term`, its `population` mean and the `outcome`'s scale.
    """
    state, draws = _read(fit, "group_effects", ("partial", "none"))
    grouping, index = _choose(draws, group, term)
    name, term = grouping["name"], grouping["terms"][index]
    # The fixed part, written in the grouping's own terms
    weights = np.linalg.pinv(state["shared_terms"][name])[:, index]
    population = draws.beta @ weights * (not deviations)
    own = population + draws.effects(name)[:, :, index].T
    lower, upper = np.quantile(own, INTERVAL, axis=1)
    rows = np.bincount(array(fit, "constant_data", f"level_{name}"))
    table = pd.DataFrame(
        {"rows": rows, "mean": own.mean(axis=1), "lower": lower, "upper": upper},
        index=pd.Index(fit["posterior"][grouping["dim"]].values, name=name),
    )
    table.attrs = {"term": term, "population": float(population.mean()), "outcome": state["scale"]}
    return table


def shrinkage(fit: xr.DataTree, group: str | None = None, term: str | None = None) -> pd.DataFrame:
    """How far each group is pulled from its own estimate towards the population's.

    Parameters
    ----------
    fit : xarray.DataTree
    group, term : str, optional
        The default is the formula's first grouping, and its first term.

    Returns
    -------
    pandas.DataFrame
        The columns of `group_effects`, and two more. `unpooled` is the estimate from the group's
        rows alone, with the rest of the model at its posterior mean; it is NaN if they are too few.
        `shrinkage` runs from 0, for no pooling, to 1: it is the share of an effect's variance that
        the group's rows leave unresolved, se² / (se² + sd²) for a lone intercept. For families
        other than the Gaussian, both rest on a normal approximation to each group's likelihood.
    """
    _, draws = _read(fit, "shrinkage", ("partial",))
    grouping, index = _choose(draws, group, term)
    name, data, table = (
        grouping["name"],
        fit["constant_data"].dataset,
        group_effects(fit, group, term),
    )
    table.insert(
        1, "unpooled", table.attrs["population"] + data[f"unpooled_{name}"][:, index].values
    )
    information, factors = data[f"information_{name}"].values, draws.covariance_factor(name)
    # Draws at 200 quantiles of the SD stand in for them all.
    ranked = np.argsort(draws.by_term(f"sd_{name}")[:, index])
    shares = []
    for factor in factors[ranked[((np.arange(200) + 0.5) / 200 * draws.count).astype(int)]]:
        precision = np.eye(len(factor)) + factor.T @ information @ factor
        loading = factor[index]
        shares.append(np.linalg.solve(precision, loading) @ loading / (loading @ loading))
    table["shrinkage"] = np.mean(shares, axis=0)
    return table


def intraclass_correlation(fit: xr.DataTree, group: str | None = None) -> xr.DataArray:
    """The share of the variance left by the fixed terms that lies between groups.

    Varying slopes count at their average over the fitted rows. The residual variance is that of
    Gaussian errors; the typical sampling variance under `se=`, which makes this I²; π²/3 on the
    logit scale; and log(1 + 1/mean + 1/alpha) on the log scale. Student t errors may have no
    variance, so their inverse information stands in: sigma² (nu + 3) / (nu + 1).

    Parameters
    ----------
    fit : xarray.DataTree
    group : str, optional
        One grouping's share. The default is that of all groupings together.

    Returns
    -------
    xarray.DataArray
        Dims (chain, draw).
    """
    state, draws = _read(fit, "intraclass_correlation", ("partial",))
    between = {}
    for name in draws.groupings:
        slopes, factor = (
            array(fit, "constant_data", f"slopes_{name}"),
            draws.covariance_factor(name),
        )
        between[name] = np.einsum("dac,ab,dbc->d", factor, slopes.T @ slopes / len(slopes), factor)
    total = sum(between.values())
    part = total if group is None else between[_choose(draws, group, None)[0]["name"]]
    share = part / (total + _residual_variance(fit, state["family"], draws))
    return draws_array("intraclass_correlation", draws.by_chain(share))


def _residual_variance(fit: xr.DataTree, family: str, draws: PooledDraws) -> Any:
    if family in ("bernoulli", "binomial"):
        return np.pi**2 / 3
    if family in ("poisson", "negative_binomial"):
        mean = max(float(fit["observed_data"]["outcome"].mean()), 1e-12)
        return np.log1p(1 / mean + (1 / draws.shape if family == "negative_binomial" else 0))
    weights = array(fit, "constant_data", "size") ** -2.0
    typical = 1 / weights[0]
    if len(weights) > 1:
        typical = (len(weights) - 1) * weights.sum() / (weights.sum() ** 2 - (weights**2).sum())
    tails = (draws.shape + 3) / (draws.shape + 1) if family == "student_t" else 1
    return typical * draws.scale**2 * tails


def _read(
    fit: xr.DataTree, caller: str, poolings: tuple[str, ...]
) -> tuple[dict[str, Any], PooledDraws]:
    state = read_state(fit, "groupings", caller)
    if not state["groupings"] or state["pooling"] not in poolings:
        needed = " or ".join(f'"{pooling}"' for pooling in poolings)
        raise ValueError(f"{caller} needs a formula with a group term, and pooling={needed}.")
    return state, PooledDraws(fit["posterior"].to_dataset(), state["groupings"])


def _choose(draws: PooledDraws, group: str | None, term: str | None) -> tuple[dict[str, Any], int]:
    grouping = list(draws.groupings.values())[_position(group, list(draws.groupings), "group")]
    return grouping, _position(term, grouping["terms"], "term")


def _position(name: str | None, names: list[str], argument: str) -> int:
    """The place in `names` of the one that an argument names; the first if it is None."""
    keys = [key(known).replace("/", "_") for known in names]
    wanted = keys[0] if name is None else key(name).replace("/", "_")
    if wanted not in keys:
        raise ValueError(f"{argument}={name!r} is not in the model, which has {listed(names)}.")
    return keys.index(wanted)
