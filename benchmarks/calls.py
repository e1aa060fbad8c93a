"""Times every public call, at two sizes and on awkward shapes: `python -m benchmarks.calls`.

Each model and size runs in a process of its own, at default settings, with warm caches. With
models' names as arguments, every call's time is printed too.
"""

import io
import json
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import borrowzoo as bz
from benchmarks.harness import best_time, report, run
from borrowzoo import estimands, models, plots

NEW_ROWS, NEW_DRAWS = 100_000, 50


def grouped(rows, groups):
    """Very unequal groups, and a category with 30 levels."""
    rng = np.random.default_rng(0)
    shares = rng.lognormal(0, 1.5, groups)
    group = np.r_[np.arange(groups), rng.choice(groups, rows - groups, p=shares / shares.sum())]
    level, x = rng.normal(size=groups), rng.normal(size=rows)
    y = level[group] + 0.5 * x + rng.normal(size=rows)
    trait = (level + rng.normal(size=groups))[group]
    kind = pd.Series(rng.integers(30, size=rows)).map("kind {}".format)
    return pd.DataFrame({"g": group, "y": y, "z": y > 1, "x": x, "trait": trait, "kind": kind})


def wide(rows):
    """A hundred covariates, one with 30 levels, and three rows in four censored."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 99))
    arm, trial = rng.integers(2, size=rows), rng.random(rows) < 0.3
    y = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] + arm * (0.3 + 0.3 * x[:, 3]) + rng.normal(size=rows)
    seen = rng.normal(-1.1, 1, rows)
    table = pd.DataFrame(x).add_prefix("x")
    table["kind"] = pd.Series(rng.integers(30, size=rows)).map("kind {}".format)
    outcome = {"y": y, "time": np.exp(np.minimum(y, seen)), "event": y < seen}
    return table.assign(**outcome, arm=arm, trial=trial), list(table)


def mem(scale):
    data = grouped(2000 * scale, 100 * scale)
    make = partial(models.MEM, data, "y", "g", 1, inclusion=bz.priors.RBF("trait"))
    calls = [estimands.borrowing, estimands.esss, estimands.top_models]
    return make, data, [*calls, plots.posterior, plots.inclusion]


def mixture(scale):
    data = grouped(500 * scale, 25 * scale)
    calls = [estimands.borrowing, estimands.source_clusters, estimands.characteristic_roles]
    make = partial(models.SourceMixture, data, "y", "g", ["trait"])
    return make, data, [*calls, plots.source_estimates, plots.borrowing_map]


def basket(scale):
    data = grouped(200 * scale, 12)
    calls = [estimands.modal_matrix, partial(estimands.exceedance, null_rate=0.2)]
    return partial(models.BasketMEM, data, "z", source="g"), data, [*calls, plots.borrowing_map]


def pooling(scale, formula="y ~ x + kind + (x | g)", family="gaussian"):
    data = grouped(1000 * scale, 30 * scale)
    calls = [estimands.shrinkage, estimands.group_effects, estimands.intraclass_correlation]
    make = partial(models.PartialPooling, data, formula, family)
    return make, data, [*calls, plots.shrinkage, plots.group_effects]


def confounding(scale, factory=models.ConfounderImputation):
    tables, _ = bz.datasets.simulate_birthweight(5, primary=2000 * scale, supplement=500)
    formula = "low_weight ~ thm + C(age_class) + male + deprivation"
    columns = {"exposure": "thm", "confounders": ["smoking", "non_white"], "weights": "weight"}
    make = partial(factory, *tables[:2], formula, **columns)
    calls = [estimands.odds_ratios, plots.odds_ratios, plots.overlap]
    if factory is models.ConfounderImputation:
        calls.append(estimands.confounder_probabilities)
    return make, tables.primary, calls


def bart(scale):
    data, covariates = wide(300 * scale)
    return (
        partial(models.BART, data, outcome="y", covariates=covariates),
        data,
        [estimands.variable_importance],
    )


def fusion(scale):
    data, covariates = wide(300 * scale)
    columns = {"outcome": "time", "event": "event", "treatment": "arm", "source": "trial"}
    make = partial(models.FusionForest, data, **columns, randomized=True, covariates=covariates)
    at_one = [estimands.survival_curves, estimands.survival_difference, estimands.rmst_difference]
    calls = [
        estimands.treatment_effect,
        estimands.acceleration_factor,
        estimands.error_density,
        estimands.variable_importance,
        partial(estimands.projection, formula="~ x1 + x3"),
        *(partial(estimand, time=1.0) for estimand in at_one),
    ]
    figures = [plots.survival, plots.effects, plots.confounding_function, plots.error_densities]
    return make, data, [*calls, *figures]


WORKLOADS = {
    "MEM": mem,
    "SourceMixture": mixture,
    "BasketMEM": basket,
    "Gaussian pooling": pooling,
    "Bernoulli pooling": partial(pooling, formula="z ~ x + kind + (1 | g)", family="bernoulli"),
    "Imputation": confounding,
    "Propensity": partial(confounding, factory=models.PropensityAdjustment),
    "BART": bart,
    "FusionForest": fusion,
}


def seconds(function, *arguments, **options):
    """The second of two timings if the first was short, since that one loads the kernels."""

    def once():
        start = time.perf_counter()
        result = function(*arguments, **options)
        if hasattr(result, "savefig"):
            result.savefig(io.BytesIO())
        return time.perf_counter() - start

    first = once()
    return min(first, once()) if first < 20 else first


def measure(name, scale):
    warnings.simplefilter("ignore")
    make, data, calls = WORKLOADS[name](scale)
    times, fits = {"factory": seconds(make)}, []
    for label in ["first fit", "fit"] if scale == 1 else ["fit"]:
        fits.clear()
        sample = partial(bz.sample, make(), random_seed=0, progressbar=False)
        times[label] = best_time(lambda sample=sample: fits.append(sample()), 1)
    (fit,) = fits
    steps = {"summary": bz.summary, "diagnose": partial(bz.diagnose, quiet=True)}
    steps["predict"] = partial(bz.predict, new_data=data)
    for call in calls:
        function = getattr(call, "func", call)
        steps[f"{function.__module__.split('.')[1]}.{function.__name__}"] = call
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "fit.nc")
        steps |= {"save": partial(bz.save, path=path), "load": lambda fit: bz.load(path)}
        if not bz.Reader.of(fit).why_not_comparable():
            bare = fit.drop_nodes("log_likelihood", errors="ignore")
            steps["log_likelihood"] = lambda fit: bz.log_likelihood(bare)
            steps["compare"] = lambda fit: bz.compare({"a": fit, "b": fit})
        after = {label: seconds(step, fit) for label, step in steps.items()}
    if scale == 1:
        new = data.sample(NEW_ROWS, replace=True, random_state=0)
        times["new rows"] = seconds(bz.predict, fit, new, draws=NEW_DRAWS)
    return {"times": times, "after": after}


def imports():
    def load(module):
        return best_time(lambda: subprocess.run([sys.executable, "-c", f"import {module}"]), 5)

    ours, theirs = load("borrowzoo"), load("pymc")
    detail = f"{ours:.2f} s against {theirs:.2f} s"
    report(
        "`import borrowzoo` less `import pymc`, seconds", ours - theirs, at_most=0.5, detail=detail
    )


def main(names):
    imports()
    for name in names or WORKLOADS:
        small, large = (run(sys.executable, "-m", __spec__.name, "--one", name, n) for n in (1, 10))
        shares = {
            f"{step} {spent:.2f} s, fit {size['times']['fit']:.2f} s": spent
            / max(size["times"]["fit"] / 4, 1)
            for size in (small, large)
            for step, spent in size["after"].items()
        }
        worst = max(shares, key=shares.get)
        report(
            f"{name}: slowest later step over its allowance", shares[worst], at_most=1, detail=worst
        )
        totals = [size["times"]["fit"] + sum(size["after"].values()) for size in (small, large)]
        memory = large["peak_mb"] / small["peak_mb"]
        detail = f"memory {memory:.1f}×, to {large['peak_mb']:,.0f} MB"
        report(
            f"{name}: time at ten times the rows", totals[1] / totals[0], at_most=12, detail=detail
        )
        if names:
            print(
                pd.DataFrame([size["times"] | size["after"] for size in (small, large)]).T.round(2)
            )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        print(json.dumps(measure(sys.argv[2], int(sys.argv[3]))))
    else:
        main(sys.argv[1:])
