"""Designs beyond Simulation I. Each returns columns source, y, x1, x2, ... and the true means.

Only `loose_clusters` and `outlier` were used to choose SourceMixture's defaults.
"""

import numpy as np
import pandas as pd

import borrowzoo as bz


def _table(rng, means, characteristics, sd=1.0, sizes=(4, 20)):
    source = np.repeat(np.arange(len(means)), rng.integers(*sizes, len(means)))
    y = rng.normal(means[source], np.broadcast_to(sd, len(means))[source])
    columns = {f"x{number}": x[source] for number, x in enumerate(characteristics, 1)}
    truth = {f"theta[{label}]": mean for label, mean in enumerate(means)}
    return pd.DataFrame({"source": source, "y": y, **columns}), truth


def three_clusters(rng):
    """18 sources in unequal clusters, whose means do not follow the order of x1."""
    cluster = np.repeat([0, 1, 2], [9, 6, 3])
    x = [rng.normal(cluster, 0.15), rng.normal(size=18)]
    return _table(rng, np.array([0, 1.2, -0.7])[cluster], x)


def category(rng):
    """16 sources in two clusters, and a category that is right for nine in ten."""
    cluster = np.arange(16) % 2
    label = np.array(["a", "b"])[cluster ^ (rng.random(16) < 0.1)]
    return _table(rng, 0.8 * cluster, [label, rng.normal(size=16)])


def curve(rng):
    """25 sources along a curve in a skewed characteristic."""
    x = rng.exponential(size=25)
    return _table(rng, np.sqrt(x) + rng.normal(0, 0.2, 25), [x, rng.normal(size=25)])


def far_apart(rng):
    """12 sources whose means differ by five standard errors, and useless characteristics."""
    return _table(rng, rng.normal(0, 1.5, 12), rng.normal(size=(4, 12)))


def unequal_sds(rng):
    """15 sources on a line, with SDs from a third to three, and 2 to 40 rows."""
    x = rng.normal(size=(2, 15))
    sd = np.exp(rng.uniform(-1.1, 1.1, 15))
    return _table(rng, 0.4 * x[0] + rng.normal(0, 0.3, 15), x, sd, (2, 41))


def outlier(rng, distance=1.5, sources=12):
    """The sources share a mean, but for one, which alone is scored. It is so many SDs away."""
    means = distance * (np.arange(sources) == 0)
    data, truth = _table(rng, means, rng.normal(size=(2, sources)))
    return data, {"theta[0]": truth["theta[0]"]}


def loose_clusters(rng):
    """12 sources in two distant clusters, within which they differ by about a standard error."""
    return _table(rng, rng.normal(5 * (np.arange(12) % 2), 0.35), rng.normal(size=(1, 12)))


def schools(rng):
    """8 pupils from each of 30 London schools; the truth is the mean of all their pupils."""
    pupils = bz.datasets.exam().groupby("school").filter(lambda school: len(school) >= 40)
    pupils = pupils[pupils["school"].isin(rng.choice(pupils["school"].unique(), 30, False))]
    by_school = pupils.groupby("school")
    names = {"school": "source", "normexam": "y", "schavg": "x1", "schgend": "x2"}
    data = by_school.sample(8, replace=True, random_state=rng)[list(names)].rename(columns=names)
    return data, {f"theta[{name}]": mean for name, mean in by_school["normexam"].mean().items()}


_ALL = [three_clusters, category, curve, far_apart, unequal_sds, loose_clusters, schools]
DESIGNS = {design.__name__: design for design in _ALL}
