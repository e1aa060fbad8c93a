"""`build()` tells the truth, and a user's prior of theta reaches both it and the quadrature."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, stats

import borrowzoo as bz
from borrowzoo.models.mem.graph import compiled_prior
from borrowzoo.priors import RBF, Exchangeable, ModelWeights
from tests.mem import brute_force as brute
from tests.mem.helpers import fit_mem, mem


class AtMostTwo(ModelWeights):
    def log_weights(self, patterns, sources):
        return np.where(patterns.sum(axis=1) <= 2, 0.3 * patterns[:, 0], -np.inf)


class Laplace(bz.priors.Normal):
    def create(self, name, **shape):
        return pm.Laplace(name, self.mu, self.sigma, **shape)


def log_density(model):
    graph = model.build()
    (theta,) = graph.free_RVs
    unconstrained = pm.model.transform.conditioning.remove_value_transforms(graph)
    function = unconstrained.compile_logp(mode="FAST_COMPILE")
    return lambda value: float(function({theta.name: np.array(value)}))


@pytest.mark.parametrize(
    ("family", "options"),
    [
        ("gaussian", {"inclusion": RBF(["a", "b"], threshold=0, weight=0.7)}),
        ("gaussian", {"preset": "published", "max_esss": 2}),
        ("gaussian", {"priors": {"theta": Laplace(2.5, 0.3)}}),
        ("gaussian", {"select": bz.priors.ClusteredSources(2)}),
        ("binomial", {"inclusion": RBF("a", threshold=0)}),
        ("binomial", {"inclusion": Exchangeable({1: 0, 2: 1, 3: 0.2, 4: 0.5})}),
        ("poisson", {"inclusion": AtMostTwo()}),
        ("poisson", {"priors": {"theta": bz.priors.LogNormal(-2, 0.5)}}),
    ],
)
def test_the_graphs_log_density_is_the_exact_one_up_to_a_constant(family, options):
    model = mem(brute.random_table(np.random.default_rng(5), family, 4), family, **options)
    exact = model._problems[0].solve(options.get("max_esss"))
    integral, sources = exact.integral, exact.evidence.family
    chosen = np.flatnonzero(integral.mass > 1e-5)[::7]
    u = integral.nodes[chosen]
    logs = np.log(integral.density.ravel()[chosen]) - sources.log_slope(u)
    assert np.ptp(np.vectorize(log_density(model))(sources.theta(u)) - logs) < 1e-7


def test_the_graph_of_each_source_in_turn_adds_their_densities():
    table = brute.random_table(np.random.default_rng(5), "gaussian", 2)
    each, points = log_density(mem(table, primary=None)), np.array([[3, 2.5, 3.2], [2.7, 3, 3.6]])
    separate = [log_density(mem(table, primary=primary)) for primary in range(3)]
    gaps = [each(point) - sum(f(x) for f, x in zip(separate, point)) for point in points]
    assert gaps[0] == pytest.approx(gaps[1])


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_nuts_on_the_graph_agrees(family):
    model = mem(brute.random_table(np.random.default_rng(7), family, 3), family, inclusion=RBF("a"))
    exact = bz.sample(model)
    fit = bz.sample(model, draws=3000, sampler=bz.samplers.NUTS(), random_seed=0, progressbar=False)
    truth, row = bz.summary(exact).iloc[0], bz.summary(fit).iloc[0]
    assert row["mean"] == pytest.approx(truth["mean"], abs=4 * truth["sd"] / np.sqrt(row["ess"]))
    assert row["sd"] == pytest.approx(truth["sd"], rel=5 / np.sqrt(row["ess"]))
    assert row["mean"] == pytest.approx(float(fit["posterior"]["theta"].mean()))
    assert bz.estimands.esss(fit) == bz.estimands.esss(exact)
    assert "log_likelihood" in fit.children


@pytest.mark.parametrize(
    ("prior", "reference"),
    [
        (bz.priors.Beta(2, 9), stats.beta(2, 9)),
        (bz.priors.Uniform(0.1, 0.17), stats.uniform(0.1, 0.07)),
        (bz.priors.Normal(0, 0.2), stats.truncnorm(0, 5, scale=0.2)),
        (Laplace(0.5, 0.01), stats.laplace(0.5, 0.01)),
    ],
)
def test_any_prior_of_theta_is_also_a_lone_sources_own(prior, reference):
    table = brute.random_table(np.random.default_rng(5), "binomial", 1)
    y, size = table.groupby("source")[["y", "size"]].sum().values.T

    def integral(sources, power=0):
        def integrand(p):
            return p**power * reference.pdf(p) * stats.binom.pmf(y, size, p)[sources].prod()

        return integrate.quad(integrand, 0, 1, points=[0.1, 0.17, 0.5], epsabs=0)[0]

    apart, together = integral([0]) * integral([1]), integral([0, 1])
    mean = (integral([0], 1) * integral([1]) + integral([0, 1], 1)) / (apart + together)
    fit = fit_mem(table, "binomial", priors={"theta": prior}, urn=False)
    assert bz.summary(fit)["mean"].item() == pytest.approx(mean, rel=1e-6)
    included = bz.estimands.borrowing(fit)["posterior"].item()
    assert included == pytest.approx(together / (apart + together), rel=1e-6)


def test_an_edited_build_decides_what_was_borrowed():
    class Pinned(bz.models.MEM):
        def build(self):
            with super().build() as model:
                pm.Potential("pin", pm.logp(pm.Normal.dist(2, 1e-4), model["theta"]))
            return model

    model = Pinned(pd.DataFrame({"source": [0, 1], "y": [0, 0.5]}), "y", "source", 0, known_sd=1)
    fit = bz.sample(model, chains=2, cores=1, random_seed=0, progressbar=False)
    odds = stats.norm.pdf(1.5)
    assert bz.estimands.esss(fit) == pytest.approx(odds / (1 + odds), rel=1e-3)
    assert bz.estimands.model_weight(fit, [1]) == pytest.approx(odds / (1 + odds), rel=1e-3)


def test_a_spike_in_the_prior_is_found():
    class SpikeAndSlab(bz.priors.Prior):
        def create(self, name, **shape):
            return pm.NormalMixture(name, [0.5, 0.5], [0.123, 0.123], [1e-5, 2], **shape)

    data = pd.DataFrame({"source": [0], "y": 1.123})
    fit = fit_mem(data, known_sd=1, priors={"theta": SpikeAndSlab()})
    spike, slab = stats.norm.pdf(1, scale=[1, np.sqrt(5)])
    assert bz.summary(fit)["mean"].item() == pytest.approx(0.123 + 0.8 * slab / (spike + slab))
    narrow = fit_mem(data, known_sd=1, priors={"theta": bz.priors.Uniform(0.3, 0.301)})
    assert bz.summary(narrow)["mean"].item() == pytest.approx(0.3005)


def test_threads_may_share_a_users_prior():
    class Laplace(bz.priors.Prior):
        def create(self, name, **shape):
            return pm.Laplace(name, 0, 1, **shape)

    log_density, before = compiled_prior(Laplace()).log_density, sys.getswitchinterval()
    points = np.arange(4000.0)[:, None]
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            np.testing.assert_allclose(list(pool.map(log_density, points)), -points - np.log(2))
    finally:
        sys.setswitchinterval(before)
