"""SourceMixture's speed: `python -m benchmarks.mixture`.

For its accuracy add `simulation`, `designs`, or the path of the table that `benchmarks.daynamica`
describes; and then, if you like, a seed.
"""

import json
import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd

import borrowzoo as bz
from benchmarks import daynamica
from benchmarks.harness import best_time, report, run
from benchmarks.mixture_designs import DESIGNS

CORRELATIONS = {
    ".99 .7 .5": (0.99, 0.7, 0.5),
    ".7 .7 .7": (0.7, 0.7, 0.7),
    ".7 .3 .1": (0.7, 0.3, 0.1),
    ".3 .3 .1": (0.3, 0.3, 0.1),
}
SHORT = {"draws": 600, "tune": 200, "chains": 1, "thin": 2}


def characteristics(data):
    return [column for column in data if column.startswith("x")]


def mixture(data):
    return bz.models.SourceMixture(data, "y", "source", characteristics(data))


def rbf(data, primary=None, preset=None, **options):
    inclusion = bz.priors.RBF(characteristics(data), **options)
    return bz.models.MEM(data, "y", "source", primary, inclusion=inclusion, preset=preset)


def none(data, primary=None):
    return bz.models.MEM(data, "y", "source", primary, inclusion=bz.priors.Exchangeable(0))


def compare(simulate, models, replicates, seed, **scenarios):
    """Error over that of the model "none", and coverage."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*did not converge")  # the chains are short on purpose
        study = bz.study(
            simulate, models, replicates, random_seed=seed, scenarios=scenarios, sampling=SHORT
        )
    if (failed := study.replicates["error"].dropna()).size:
        raise RuntimeError(failed.iloc[0])
    return study, daynamica.error_and_coverage(study)


def simulation_one(rng, correlations):
    data, _ = bz.datasets.simulate_characteristics(rng, CORRELATIONS[correlations])
    return data, {"theta": 0.0, "theta[0]": 0.0}


def simulation(seed):
    models = {
        "none": partial(none, primary=0),
        "published RBF": partial(rbf, primary=0, preset="published", threshold=0, min_distance=0),
        "RBF": partial(rbf, primary=0),
        "SourceMixture": mixture,
    }
    study, table = compare(simulation_one, models, 1000, seed, correlations=list(CORRELATIONS))
    fits = study.replicates.set_index(["correlations", "replicate", "model"]).sort_index()
    for name in CORRELATIONS:
        squares = (fits.loc[name, "mean"] ** 2).unstack()[list(models)]
        ours, theirs = squares["SourceMixture"], squares["published RBF"]
        ratio = ours.mean() / theirs.mean()
        error = (ours - ratio * theirs).sem() / theirs.mean()
        errors = ", ".join(f"{model} {value:.4f}" for model, value in squares.mean().items())
        target = 0.5 if name.startswith(".99") else 1
        label = f"Simulation I, {name}: error over published RBF's"
        report(label, ratio, at_most=target, detail=f"± {error:.3f}; {errors}")
        coverage = table.loc[name, "coverage"]
        others = ", ".join(f"{model} {value:.3f}" for model, value in coverage.iloc[:3].items())
        label = f"Simulation I, {name}: coverage"
        report(label, coverage["SourceMixture"], at_least=0.9, detail=others)


def designs(seed):
    models = {"none": none, "RBF": rbf, "SourceMixture": mixture}
    _, table = compare(
        lambda rng, design: DESIGNS[design](rng), models, 100, seed, design=list(DESIGNS)
    )
    print(table.unstack(sort=False).round(3))


def people(path, seed):
    simulate = partial(daynamica.simulate, rows=daynamica.read(path))
    models = {"none": none, "RBF": rbf, "SourceMixture": mixture}
    _, table = compare(simulate, models, 4, seed, emotion=daynamica.EMOTIONS, values=[5, 10])
    print(table.unstack(sort=False).round(3))
    (error, coverage), theirs = (
        table.xs(model, level="model").mean() for model in ["SourceMixture", "RBF"]
    )
    label = "Daynamica: error over no borrowing"
    report(label, error, at_most=0.9, detail=f"RBF {theirs['error']:.3f}")
    report("Daynamica: coverage", coverage, at_least=0.9, detail=f"RBF {theirs['coverage']:.3f}")


def time_fit(sources):
    """Simulation I with any number of sources, at default settings, from the table to the fit."""
    rng = np.random.default_rng(0)
    means, r = np.arange(sources) % 2, np.array(CORRELATIONS[".99 .7 .5"])
    x = np.outer(2 * means - 1, r) + rng.normal(size=(sources, 3)) * np.sqrt(1 - r**2)
    source = np.repeat(np.arange(sources), rng.integers(5, 16, sources))
    data = pd.DataFrame(x[source], columns=["x1", "x2", "x3"])
    data = data.assign(source=source, y=rng.normal(means[source]))
    fit = partial(bz.sample, random_seed=0, progressbar=False)
    fit(mixture(data[source < 11]))  # loads the kernels
    start = time.process_time()
    seconds = best_time(lambda: fit(mixture(data)), repeats=1)
    print(json.dumps({"seconds": seconds, "cpu": time.process_time() - start}))


def speed():
    timings = {}
    for sources, target in [(11, 1), (100, None), (300, None), (1000, 10), (3000, None)]:
        timings[sources] = timing = run(sys.executable, "-m", __spec__.name, "time", sources)
        detail = f"{timing['cpu']:.2f} CPU seconds, {timing['peak_mb']:.0f} MB"
        label = f"SourceMixture, {sources:,} sources: seconds"
        report(label, timing["seconds"], at_most=target, detail=detail)
    growth = timings[3000]["cpu"] / timings[300]["cpu"]
    report("SourceMixture: cost of 3,000 sources over 300", growth, at_most=12)


def main(what="speed", number=1):
    actions = {"time": time_fit, "simulation": simulation, "designs": designs}
    if what == "speed":
        speed()
    else:
        actions.get(what, partial(people, what))(int(number))


if __name__ == "__main__":
    main(*sys.argv[1:])
