"""What the validation studies share: running replicates, scoring cells, and finding the worst."""

import os
import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from loky import cpu_count, get_reusable_executor
from scipy.stats import norm

import borrowzoo as bz

Z = norm.ppf(0.975)


def fit(model, seed, **settings):
    """A default fit on one core, since the replicates already fill the machine."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", bz.ConvergenceWarning)
        return bz.sample(model, cores=1, random_seed=seed, progressbar=False, **settings)


def interval(method, truth, estimate, lower, upper, **labels):
    """One method's answer in one replicate, as `score` takes it."""
    ends = {"estimate": estimate, "lower": lower, "upper": upper}
    return {"method": method, "truth": truth, **ends, **labels}


def wald(method, truth, estimate, se, **labels):
    """`interval` for an estimate with a standard error."""
    return interval(method, truth, estimate, estimate - Z * se, estimate + Z * se, **labels)


def replicate(task, cells, count):
    """The rows that `task(cell, seed)` returns, for `count` seeds in each cell, as one table.

    The environment variable JOBS limits the processes.
    """
    work = [(cell, seed) for cell in cells for seed in range(count)]
    jobs = int(os.environ.get("JOBS", cpu_count()))
    mapped = map if jobs == 1 else get_reusable_executor(jobs).map
    return pd.DataFrame([row for rows in mapped(partial(_labelled, task), work) for row in rows])


def _labelled(task, work):
    cell, seed = work
    return [{"cell": cell, "seed": seed} | row for row in task(cell, seed)]


def score(answers, simple, by=("cell",)):
    """Each method's accuracy in each cell, beside that of the method named `simple`.

    A column that ends in `_se` is the Monte Carlo error of the one before. Rows of one seed, such
    as the people of one replicate, count as one observation in it. Ratios are over `simple`.
    """
    error = answers["estimate"] - answers["truth"]
    each = (
        answers.assign(
            bias=error,
            mse=error**2,
            coverage=answers["truth"].between(answers["lower"], answers["upper"]),
            width=answers["upper"] - answers["lower"],
        )
        .groupby([*by, "method", "seed"], sort=False)[["bias", "mse", "coverage", "width"]]
        .mean()
    )
    rows, ordered = {}, each.sort_index()
    for key, own in each.groupby([*by, "method"], sort=False):
        own, other = own.droplevel([*by, "method"]), ordered.xs((*key[:-1], simple))
        row = rows[key] = {"replicates": len(own), "rmse": np.sqrt(own["mse"].mean())}
        for name in ["bias", "coverage"]:
            row[name], row[f"{name}_se"] = own[name].mean(), own[name].sem()
        for name in ["mse", "width"]:
            ratio = own[name].mean() / other[name].mean()
            spread = (own[name] - ratio * other[name]).sem() / other[name].mean()
            row[f"{name}_ratio"], row[f"{name}_ratio_se"] = ratio, spread
        row["rmse_ratio"] = np.sqrt(row["mse_ratio"])
        row["rmse_ratio_se"] = row["mse_ratio_se"] / (2 * row["rmse_ratio"])
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis([*by, "method"])


def show(title, table):
    """Print a study's cells."""
    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)


@dataclass(frozen=True)
class Target:
    """A bound and its worst cell. It is met if no cell is over two Monte Carlo errors past it."""

    name: str
    bound: str
    cell: str
    value: float
    se: float
    is_met: bool

    def __str__(self):
        figure = f"{self.value:.3g}" + (f" ({self.se:.2g})" if self.se else "")
        verdict = "met" if self.is_met else "**missed**"
        return f"| {self.name} | {self.bound} | {self.cell} | {figure} | {verdict} |"


def worst(name, table, column, *, at_least=None, at_most=None):
    """The `Target` for one column of a table whose rows are cells."""
    sign, bound = (-1, at_least) if at_most is None else (1, at_most)
    values, errors = table[column], table.get(f"{column}_se", 0 * table[column])
    excess = (sign * (values - bound)).fillna(np.inf)
    place = int(np.argmax(excess))
    cell = table.index[place]
    return Target(
        name,
        f"{'≥' if sign < 0 else '≤'} {bound:g}",
        ", ".join(map(str, cell)) if isinstance(cell, tuple) else str(cell),
        values.iloc[place],
        errors.iloc[place],
        bool((excess <= 2 * errors).all()),
    )
