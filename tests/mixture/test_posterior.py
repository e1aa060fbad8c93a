"""The sampler and the graph, against the generative model written out in NumPy and SciPy."""

from functools import cache
from itertools import product

import arviz as az
import numpy as np
import pytest
import xarray as xr
from pymc.model.transform.conditioning import remove_value_transforms
from scipy import stats
from scipy.special import gammaln, logsumexp

import borrowzoo as bz
from benchmarks.calibration import mixture as generative
from borrowzoo.kernels.mixture import chain, membership, shares, structure

SOURCE = np.array([0, 1, 2, 2, 3])
Y = np.array([-0.6, -0.2, 0.7, 2.1, 1.6])
X, KIND = np.array([-0.9, -0.5, 0.8, 1.1, 1.0]), np.array([0, 0, 1, 2, 2])  # the last has no rows
DATA = generative.table(SOURCE, Y, X, KIND)


def quantities(draws):
    member, theta = draws["membership"], draws["theta"]
    return {
        **{name: draws[name] for name in ["clustered", "regressed", "continuous"]},
        **{name: draws[name] for name in ["centre", "separation", "spread", "variance_df"]},
        **{f"theta {h}": theta[..., h] for h in range(4)},
        "outlier": draws["outlier"][..., 3],
        "square": theta[..., 0] ** 2,
        "contrast": (theta[..., 2] - theta[..., 3]) ** 2,
        "log sigma": np.log(draws["sigma"][..., 2]),
        "slope": draws["beta"][..., 0],
        "level": draws["beta"][..., 1],
        "numeric share": draws["share"][..., 0],
        "categorical share": draws["share"][..., 1],
        "0 with 1": member[..., 0] == member[..., 1],
        "1 with 2": member[..., 1] == member[..., 2],
    }


def weighted(values, logs):
    """An importance-sampling mean and its standard error."""
    weights = np.exp(logs - logs.max())
    weights /= weights.sum()
    mean = weights @ values
    return mean, np.linalg.norm(weights * (values - mean))


@cache
def log_characteristics(member, r):
    """The first sources' x and kind given their clusters and a share, the rest integrated out."""
    member, x, kind = np.array(member), X[: len(member)], KIND[: len(member)]
    covariance = r * (member[:, None] == member) + (1 - r) * np.eye(len(member))
    counts = np.eye(3)[member].T @ np.eye(3)[kind]
    shape = (1 - r) / max(r, 1e-7) / 3
    urns = gammaln(shape + counts).sum(axis=1) - gammaln(3 * shape + counts.sum(axis=1))
    urns -= 3 * gammaln(shape) - gammaln(3 * shape)
    quadratic = x @ np.linalg.solve(covariance, x)
    return -(np.linalg.slogdet(covariance)[1] + quadratic) / 2, urns.sum()


def described(member, share):
    """`log_characteristics` of both kinds for every draw, by looking it up."""
    members, shares = list(product(range(3), repeat=member.shape[1])), np.unique(share)
    logs = np.array([[log_characteristics(one, r) for r in shares] for one in members])
    number = np.ravel_multi_index(member.T, [3] * member.shape[1])
    return logs[number[:, None], np.searchsorted(shares, share), [0, 1]].sum(axis=1)


@pytest.fixture(scope="module")
def prior():
    """Prior draws for five sources, and their log-likelihood of the first four's data."""
    prior = generative.draw_prior(np.random.default_rng(0), 500_000, len(X))
    prior["theta"] = generative.means(prior, X, KIND)
    logs = stats.norm.logpdf(Y, prior["theta"][:, SOURCE], prior["sigma"][:, SOURCE]).sum(axis=1)
    return prior | {"logs": logs + described(prior["membership"][:, :4], prior["share"])}


@pytest.fixture(scope="module")
def reference(prior):
    return {name: weighted(values, prior["logs"]) for name, values in quantities(prior).items()}


@pytest.fixture(scope="module")
def fit():
    return bz.sample(
        generative.model(DATA), draws=10_000, random_seed=1, cores=1, progressbar=False
    )


def assert_agrees(posterior, reference):
    draws = {name: variable.values for name, variable in posterior.data_vars.items()}
    for name, bit in [("clustered", 4), ("regressed", 2), ("continuous", 1)]:
        draws[name] = draws["structure"] & bit > 0
    for name, values in quantities(draws).items():
        mean, error = reference[name]
        own = az.mcse(xr.DataArray(values.astype(float), dims=["chain", "draw"])).item()
        assert values.mean() == pytest.approx(mean, abs=4 * np.hypot(error, own)), name


def test_the_sampler_agrees_with_importance_sampling_from_the_prior(fit, reference):
    assert_agrees(fit["posterior"], reference)


@pytest.mark.parametrize("move", [membership.redraw_pair, membership.redraw_partition])
def test_each_block_move_keeps_the_posterior_without_gibbs_steps_to_hide_it(move, reference):
    model, rng = generative.model(DATA), np.random.default_rng(2)
    sources, priors = model.kernel_inputs()
    state, trace = chain.start(sources, priors, rng), chain.empty_trace(sources, priors, 1, 12_000)
    for draw in range(12_000):
        for update in (move, structure.update_structure, shares.update_shares):
            update(sources, priors, state, rng)
        chain._update_means(sources, priors, state, rng)
        chain._update_variances(sources, priors, state, rng)
        slot = type(trace)(*(part[0, draw : draw + 1] for part in trace))
        chain.advance(sources, priors, state, slot, 0, False, rng)  # no sweep: it only stores
    assert_agrees(model.posterior_from(trace, rng), reference)


def test_a_new_source_joins_a_cluster_by_its_characteristics(fit, prior):
    member, share = prior["membership"], prior["share"]
    options = [
        described(np.column_stack([member[:, :4], np.full(len(member), k)]), share)
        + np.log((member[:, :4] == k).sum(axis=1) + generative.CONCENTRATION)
        for k in range(3)
    ]
    logs = prior["logs"] + described(member, share) - logsumexp(options, axis=0)
    theta = bz.predict(fit, generative.table([4], 0.0, X, KIND), random_seed=0)[..., 0]
    for function in (np.positive, np.cos):
        mean, error = weighted(function(prior["theta"][:, 4]), logs)
        own = az.mcse(function(theta)).item()
        assert function(theta).mean() == pytest.approx(mean, abs=4 * np.hypot(error, own))


def test_the_graph_has_the_generative_density():
    model = generative.model(DATA).build()
    member, weight = np.array([0, 2, 2, 1]), np.array([0.2, 0.3, 0.5])
    chances = np.array([[0.5, 0.3, 0.2], [0.1, 0.1, 0.8], [0.3, 0.4, 0.3]])
    offset, typical = np.array([0.3, -1.0, 0.6]), np.array([[-0.7], [1.2], [0.1]])
    slope, deviation = np.array([0.4, -0.2, 0.1, 0.3]), np.array([0.5, -1.5, 0.2, 1.0])
    variance = np.array([0.8, 1.1, 1.7, 0.6])
    parts = {
        "structure": (7, np.log(0.15)),
        "weight": (weight, stats.dirichlet.logpdf(weight, [0.4] * 3)),
        "membership": (member, np.log(weight[member])),
        "separation": (1.3, stats.lognorm.logpdf(1.3, 0.4)),
        "standard_offset": (offset, stats.norm.logpdf(offset)),
        "centre": (0.9, stats.norm.logpdf(0.9, 0.5)),
        "share_index": ([3, 2], np.log([1 / 14] * 2)),
        "standard_typical": (typical, stats.norm.logpdf(typical)),
        "chances_0": (chances, stats.dirichlet.logpdf(chances.T, [1 / 3] * 3)),
        "inclusion_rate": (0.3, 0),
        "included": ([0, 1], np.log([0.7, 0.3])),
        "slope": (slope, stats.norm.logpdf(slope, 0, 0.5)),
        "spread": (0.4, stats.halfnorm.logpdf(0.4, 0, 0.6)),
        "outlier": ([0, 1, 0, 0], np.log([0.8, 0.2, 0.8, 0.8])),
        "deviation": (deviation, stats.t.logpdf(deviation, 4)),
        "df_index": (1, np.log(1 / 3)),
        "relative_variance": (variance, stats.invgamma.logpdf(variance, 4, scale=3)),
    }
    theta = 0.9 + 1.3 * offset[member] + (slope[1:][KIND[:4]] - slope[1:].mean())
    theta += np.hypot(0.4, [0, 1.2, 0, 0]) * deviation
    expected = sum(np.sum(log) for _, log in parts.values())
    expected += stats.norm.logpdf(X[:4], typical[member, 0] * np.sqrt(0.7), np.sqrt(0.3)).sum()
    expected += np.log(chances[member, KIND[:4]]).sum()
    expected += stats.norm.logpdf(Y, theta[SOURCE], np.sqrt(variance[SOURCE])).sum()

    logp = remove_value_transforms(model).compile_logp(mode="FAST_COMPILE")
    assert logp({name: value for name, (value, _) in parts.items()}) == pytest.approx(expected)


def test_the_log_likelihood_is_each_rows_normal_density(fit):
    draw = fit["posterior"].isel(chain=1, draw=5)
    expected = stats.norm.logpdf(Y, draw["theta"][SOURCE], draw["sigma"][SOURCE])
    np.testing.assert_allclose(fit["log_likelihood"]["outcome"][1, 5], expected)


def test_borrowing_is_the_weight_on_a_shared_cluster(fit, prior):
    together = (prior["membership"][:, 2] == prior["membership"][:, 3]) | (prior["clustered"] == 0)
    tau = prior["tau"][:, 2]
    noise = prior["sigma"][:, 2] ** 2 / 2
    weight = noise / (noise + (4 * tau**2 + prior["deviation"][:, 2] ** 2) / 5)
    pair = bz.estimands.borrowing(fit).loc[(2, 3)]
    assert pair["prior"] == pytest.approx((together / (1 + 2 * tau**2)).mean(), abs=0.003)
    same = bz.estimands.pairwise_probabilities(fit).loc[2, 3]
    for ours, values in [(pair["posterior"], together * weight), (same, together)]:
        mean, error = weighted(values, prior["logs"])
        assert ours == pytest.approx(mean, abs=4 * np.hypot(error, 0.004))
