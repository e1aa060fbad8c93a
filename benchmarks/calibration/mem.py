"""MEM with a proper prior of theta, and an inclusion prior that does not look at the outcomes."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import borrowzoo as bz
from benchmarks.calibration import Case

SOURCE = np.repeat(np.arange(5), [2, 3, 1, 6, 4])
PLACE = np.array([0.0, 0.1, 0.3, 0.8, 1.0])
PATTERNS = np.array(list(product([0, 1], repeat=4)))


class ByPlace(bz.priors.RBF):
    def relevance(self, features, sources):
        return np.ones(len(features))


def simulate(rng, family, reinforced):
    weights = np.full(16, 1 / 16)
    if reinforced:
        closeness = PATTERNS[1:].sum(axis=1) ** 2 / (PATTERNS[1:] @ PLACE[1:] ** 2)
        weights[1:] = 15 / 16 * closeness / closeness.sum()
    own = {
        "gaussian": rng.normal(1, 2, 5),
        "binomial": rng.beta(2, 3, 5),
        "poisson": rng.gamma(2, 1, 5),
    }
    theta = np.where(np.r_[1, rng.choice(PATTERNS, p=weights)], own[family][0], own[family])[SOURCE]
    draw = {"gaussian": rng.normal, "binomial": partial(rng.binomial, 4), "poisson": rng.poisson}
    data = {"source": SOURCE, "y": draw[family](theta), "trials": 4, "place": PLACE[SOURCE]}
    return pd.DataFrame(data), {"theta": theta[0]}


def case(family, reinforced, prior, **options):
    make_model = partial(
        bz.models.MEM,
        outcome="y",
        source="source",
        primary=0,
        family=family,
        inclusion=ByPlace("place", probability=0.5) if reinforced else bz.priors.Exchangeable(0.5),
        urn=False,
        priors={"theta": prior},
        **options,
    )
    name = f"{'rbf' if reinforced else 'mem'}_{family}"
    return Case(
        name, partial(simulate, family=family, reinforced=reinforced), make_model, None, 1000
    )


CASES = [
    case("gaussian", False, bz.priors.Normal(1, 2), known_sd=1),
    case("binomial", True, bz.priors.Beta(2, 3), trials="trials"),
    case("poisson", False, bz.priors.Gamma(2, 1)),
]
