"""SourceMixture under fixed priors. The generative model is written here anew, in plain NumPy."""

from functools import partial

import numpy as np
import pandas as pd

import borrowzoo as bz
from benchmarks.calibration import Case

CLUSTERS, CONCENTRATION, TIGHT_SPREAD, VARIANCE_DFS, LEVELS = 3, 0.4, 0.1, [4, 8, 30], 3
OUTLIER_PROBABILITY, OUTLIER_SPREAD = 0.2, 1.2
STRUCTURES = {  # weight; and whether it is clustered, regressed and continuous
    "common mean": (0.1, 0, 0, 0),
    "random means": (0.1, 0, 0, 1),
    "regression": (0.2, 0, 1, 1),
    "tight clusters": (0.3, 1, 0, 0),
    "loose clusters": (0.15, 1, 0, 1),
    "clusters and regression": (0.15, 1, 1, 1),
}
model = partial(
    bz.models.SourceMixture,
    outcome="y",
    source="source",
    characteristics=["kind", "x"],
    structures={name: row[0] for name, row in STRUCTURES.items()},
    clusters=CLUSTERS,
    concentration=CONCENTRATION,
    tight_spread=TIGHT_SPREAD,
    outlier_probability=OUTLIER_PROBABILITY,
    outlier_spread=OUTLIER_SPREAD,
    typical_sd=1,
    variance_df=VARIANCE_DFS,
    standardise=False,
    priors={
        "centre": bz.priors.Normal(0.5, 1),
        "slope": bz.priors.Normal(0, 0.5),
        "separation": bz.priors.LogNormal(0, 0.4),
        "spread": bz.priors.HalfNormal(0.6),
    },
)


def draw_prior(rng, draws, sources):
    """Everything that does not depend on the characteristics, with a leading axis of draws."""
    table = np.array(list(STRUCTURES.values()))
    clustered, regressed, continuous = rng.choice(table[:, 1:], draws, p=table[:, 0]).T[..., None]
    weights = rng.dirichlet([CONCENTRATION] * CLUSTERS, draws)
    member = (rng.random((draws, sources, 1)) > weights.cumsum(axis=1)[:, None, :-1]).sum(axis=2)
    own = np.arange(draws)[:, None], member
    shares = [0.25, 0.5, 0.7, 0.85, 0.93, 0.97, 0.99]
    share = rng.choice(shares, (draws, 2)) * rng.integers(2, size=(draws, 2))
    r = share[:, 1, None, None]
    shape = np.broadcast_to((1 - r) / np.maximum(r, 0.01) / LEVELS, (draws, CLUSTERS, LEVELS))
    logs = np.log(rng.gamma(shape + 1)) - rng.exponential(size=shape.shape) / shape
    chances = np.where(r > 0, np.exp(logs - logs.max(axis=2, keepdims=True)), 1)
    included = rng.random((draws, 2)) < rng.random((draws, 1))
    centre, separation = rng.normal(0.5, 1, (draws, 1)), rng.lognormal(0, 0.4, (draws, 1))
    spread, df = abs(rng.normal(0, 0.6, (draws, 1))), rng.choice(VARIANCE_DFS, (draws, 1))
    offset = clustered * separation * rng.normal(size=(draws, CLUSTERS))
    outlier = rng.random((draws, sources)) < OUTLIER_PROBABILITY
    tau = np.hypot(np.where(continuous, spread, TIGHT_SPREAD), outlier * OUTLIER_SPREAD)
    deviation = tau * rng.standard_t(4, (draws, sources))
    return {
        "clustered": clustered[:, 0],
        "regressed": regressed[:, 0],
        "continuous": continuous[:, 0],
        "membership": member,
        "share": share,
        "x_mean": rng.normal(0, np.sqrt(share[:, :1]), (draws, CLUSTERS))[own],
        "chances": (chances / chances.sum(axis=2, keepdims=True))[own],
        "beta": rng.normal(0, 0.5, (draws, 1 + LEVELS)) * regressed * included[:, [0, 1, 1, 1]],
        "centre": centre[:, 0],
        "separation": separation[:, 0],
        "spread": spread[:, 0],
        "variance_df": df[:, 0],
        "sigma": np.sqrt((df - 2) / rng.chisquare(df, (draws, sources))),
        "outlier": outlier,
        "tau": tau,
        "deviation": deviation,
        "rest": centre + offset[own] + deviation,
    }


def means(prior, x, kind):
    return prior["rest"] + prior["beta"] @ np.column_stack([x, np.eye(LEVELS)[kind] - 1 / LEVELS]).T


def table(source, y, x, kind):
    labels = np.array(list("abc"))[kind]
    return pd.DataFrame({"source": source, "y": y, "x": x[source], "kind": labels[source]})


def simulate(rng, counts=(1, 2, 3, 4, 5, 6, 8, 8)):
    kind = []
    while len(set(kind)) < LEVELS:  # a condition on the data alone leaves the posterior as it is
        prior = {name: values[0] for name, values in draw_prior(rng, 1, len(counts)).items()}
        kind = np.array([rng.choice(LEVELS, p=chances) for chances in prior["chances"]])
    x = rng.normal(prior["x_mean"], np.sqrt(1 - prior["share"][0]))
    theta, source = means(prior, x, kind), np.repeat(np.arange(len(counts)), counts)
    truth = {name: prior[name] for name in ["centre", "separation", "spread", "variance_df"]}
    truth |= {f"theta[{h}]": theta[h] for h in (0, 3, 7)}
    truth |= {
        "sigma[7]": prior["sigma"][7],
        "beta[x]": prior["beta"][0],
        "share[x]": prior["share"][0],
        "share[kind]": prior["share"][1],
        "structure": 4 * prior["clustered"] + 2 * prior["regressed"] + prior["continuous"],
        "contrast": theta[6] - theta[7],
    }
    return table(source, rng.normal(theta[source], prior["sigma"][source]), x, kind), truth


def derived(fit):
    theta = fit["posterior"]["theta"].values
    return {"contrast": theta[..., 6] - theta[..., 7]}


CASES = [Case("SourceMixture", simulate, model, derived, replicates=1000)]
