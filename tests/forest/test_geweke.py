"""Geweke's (2004) test: a sweep, then new data given the parameters, must leave the prior as it is.

The prior and the data are simulated here from the model's definition.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import borrowzoo as bz
from borrowzoo.kernels.forest.errors import update_errors
from borrowzoo.kernels.forest.packing import sum_trees
from borrowzoo.kernels.forest.smooth import SIZES
from borrowzoo.models.forest.defaults import ATOM_VARIANCE, STRETCH_SHARES
from borrowzoo.priors.forest.errors import OWN_PARTS
from tests.forest.helpers import ONE_DRAW, assert_mean, forests

SWEEPS, COMPONENTS, ATOM_SCALE, NU = 12_000, 3, 1.0, 8
DATA = pd.DataFrame(
    {
        "source": ["RCT", "RWD"] * 3,
        "A": [0, 0, 1, 1, 0, 1],
        "x": [0, 1, 1, 0, 0, 1],
        "y": np.arange(6.0),
        "status": 1,
    }
)


def make_chain(errors, deviation, data=DATA, components=COMPONENTS, sigma=None):
    model = bz.models.FusionForest(
        data,
        sigma=sigma,
        outcome="y",
        event="status",
        timescale="log",
        treatment="A",
        source="source",
        randomized="RCT",
        covariates=["x"],
        errors=bz.priors.Errors(errors, components, ATOM_SCALE, nu=NU, q=0.5),
        priors=forests(trees=2, scale=bz.priors.Gamma(4, 4), base=0.6),
        coding="centered",
        deviation=deviation,
        standardise=(0, 1),
    )
    if deviation:  # as if by default, which leaves a Dirichlet process its mean in each source
        parts = model.regression.components
        parts[1] = replace(parts[1], has_stated_scale=False)
    starter = model.chain_starter(ONE_DRAW)
    starter.regression.terms.sd[starter.regression.terms.group < 0] = 0.5  # so that it mixes
    return starter, starter.start()


def censor(y, rng):
    """Exact, right-, left- and interval-censored, by limits that do not depend on y."""
    limit = rng.normal(size=len(y))
    lower, upper = y.copy(), y.copy()
    for row in (0, 3):
        lower[row], upper[row] = (limit[row], np.inf) if y[row] > limit[row] else (y[row],) * 2
    lower[1], upper[1] = (-np.inf, limit[1]) if y[1] < limit[1] else (y[1],) * 2
    lower[4], upper[4] = np.floor(y[4]), np.floor(y[4]) + 1
    return lower, upper


def prior_errors(name, rng, size=40_000):
    """(draw, source, component) weights and atoms, and the masses."""

    def sticks(mass):
        taken = rng.beta(1, mass[..., None], (*mass.shape, COMPONENTS))
        taken[..., -1] = 1
        left = np.cumprod(1 - taken, axis=-1)
        return taken * np.concatenate([np.ones_like(left[..., :1]), left[..., :-1]], axis=-1)

    mass = rng.gamma(2, 10, (size, 1 if name == "shared_dp" else 2))
    weights = sticks(mass)
    if "hdp" in name:
        shapes = mass[..., None] * sticks(rng.gamma(2, 10, (size, 1)))
        logs = np.log(rng.gamma(shapes + 1)) - rng.exponential(size=shapes.shape) / shapes
        weights = np.exp(logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True))
    atoms = rng.normal(0, ATOM_SCALE, (size, 2 if name.startswith("source_dp") else 1, COMPONENTS))
    return weights, atoms, mass


def mixture_statistics(weights, atoms, mass):
    means = (weights * atoms).sum(axis=-1)
    return {
        "first weight": weights[..., 0, 0],
        "last source's weight": weights[..., -1, 1],
        "concentration": (weights[..., -1, :] ** 2).sum(axis=-1),
        "overlap": (weights[..., 0, :] * weights[..., -1, :]).sum(axis=-1),
        "mean error squared": means[..., -1] ** 2,
        "gap between sources": (means[..., 0] - means[..., -1]) ** 2,
        "atom squared": atoms[..., -1, 0] ** 2,
        "log mass": np.log(mass[..., -1]),
    }


@pytest.mark.parametrize(
    ("errors", "deviation"),
    [
        *((name, True) for name in OWN_PARTS),
        *((name, False) for name in ("source_hdp_scale", "source_dp", "arm_mixture")),
    ],
)
def test_joint_distribution(errors, deviation):
    rng = np.random.default_rng(0)
    starter, chain = make_chain(errors, deviation)
    _, smooth, state, outcomes = chain.state
    source = starter.regression.source[starter.order]
    b = DATA["A"].to_numpy()[starter.order] - 0.5
    group = 2 * source + (b > 0) if errors.startswith("arm") else source
    groups = 4 if errors.startswith("arm") else 2
    multipliers = {"baseline": 1, "deviation": source, "effect": b, "confounding": b * source}
    history, noise = [], []
    for _ in range(SWEEPS):
        values = chain.advance(1, rng)
        coefficients, mean = smooth.raw * smooth.sd * SIZES[smooth.size], 0
        for f, name in enumerate(starter.names):
            total = sum_trees(values[f"{name}_trees"][None], 2, starter.bins)[0, :6]
            own = smooth.component == f
            terms = coefficients[own] @ starter.features[smooth.feature[own]]
            mean += multipliers[name] * (values[f"{name}_scale"] * total / 8**0.5 + terms)
            values[f"{name} total"] = total[0]
            values[f"{name} splits"] = (values.pop(f"{name}_trees") & 1).sum()
        weights, atoms = (part[source % len(part)] for part in (state.weights, state.atoms))
        location = atoms[np.arange(6), outcomes.label]
        if errors == "arm_mixture":
            sd = (np.sqrt(values["shape_variance"]) * state.scale)[source]
            tilts = np.column_stack([source, b, b * source]) * np.sqrt(values["tilt_variance"])
            weights = values["error_weights"] * np.exp(tilts @ values["tilt_raw"])
            weights /= weights.sum(axis=1, keepdims=True)
            np.testing.assert_allclose(state.weights[group], weights, rtol=1e-8)
            location = sd * (values["shape_raw"][outcomes.label] - weights @ values["shape_raw"])
        elif not deviation:
            centres = (weights * atoms).sum(axis=1)
            location += centres[source == 0][0] - centres
        scale = state.scale[group * len(state.scale) // groups]
        if errors == "arm_mixture":
            scale = scale * np.exp(np.column_stack([b, b * source]) @ values["error_stretch"])
        noise.append((outcomes.value - mean - location) / scale)
        outcomes.value[:] = mean + location + scale * rng.standard_normal(6)
        outcomes.lower[:], outcomes.upper[:] = censor(outcomes.value, rng)
        history.append(values)
    assert np.abs(mean - outcomes.mean).max() < 1e-3
    draws = {name: np.array([values[name] for values in history[200:]]) for name in history[0]}

    for row in np.transpose(noise[200:]):
        assert_mean(row, 0, label="noise")
        assert_mean(row**2, 1, label="noise squared")
    precision = stats.gamma(NU / 2, scale=1 / stats.gamma(NU / 2).median())
    for scale in draws["error_scale"].T:
        assert_mean(scale**-2, precision.mean(), label="precision")
    for name in starter.names:
        assert_mean(draws[f"{name}_scale"], 1, label=f"{name} scale")
        assert_mean(draws[f"{name} total"] ** 2, 2, label=f"{name} leaves")
        assert_mean(draws[f"{name} splits"], 2 * 0.6, label=f"{name} splits")
    for raw in draws["term_raw"].T:
        assert_mean(raw**2, 1, label="term")
    shares = smooth.concentration[0] / smooth.concentration[0].sum()
    for size, share in enumerate(shares):
        assert_mean((draws["term_size"] == size).mean(axis=1), share, label=f"size {size}")
    if errors == "arm_mixture":
        priors = [ATOM_VARIANCE] * 2 + list(starter.regression.tilt_priors.values())
        variances = np.hstack([draws["shape_variance"], draws["tilt_variance"]])
        for prior, variance in zip(priors, variances.T, strict=True):
            below = variance < stats.gamma(prior.alpha, scale=1 / prior.beta).ppf(0.7)
            assert_mean(below, 0.7, label="shape variance")
        for ratio, sds in zip(draws["error_stretch"].T, starter.regression.stretches.values()):
            assert_mean(ratio**2, STRETCH_SHARES @ sds**2, label="stretch")
        for raw in (draws["shape_raw"], *draws["tilt_raw"].transpose(1, 0, 2)):
            assert_mean((raw**2).mean(axis=1), 1, label="atoms")
            assert_mean(raw.sum(axis=1) ** 2, COMPONENTS, label="atoms' sum")
        assert_mean(
            (draws["error_weights"] ** 2).sum(axis=1), 2 / (COMPONENTS + 1), label="weights"
        )
    if "dp" in errors:
        found = mixture_statistics(*(draws[f"error_{n}"] for n in ("weights", "atoms", "mass")))
        for name, prior in mixture_statistics(*prior_errors(errors, rng)).items():
            assert_mean(found[name], prior.mean(), prior.std() / len(prior) ** 0.5, name)
    if "hdp" in errors:
        assert_mean(draws["shared_mass"], 20, label="shared mass")


@pytest.mark.parametrize("errors", ["source_hdp", "source_dp"])
def test_tied_errors_alone_where_the_shift_between_sources_is_large(errors):
    rng = np.random.default_rng(0)
    _, chain = make_chain(errors, False, pd.concat([DATA] * 3), components=20, sigma=0.3)
    *_, state, outcomes = chain.state
    target, squares = np.empty(18), []
    for _ in range(6000):
        update_errors(state, outcomes, np.zeros(0), target, rng)
        centres = (state.weights * state.atoms).sum(axis=1)
        location = state.atoms[-1, outcomes.label[:9]] + centres[0] - centres[1]  # real-world rows
        squares.append(np.mean((outcomes.value[:9] - location) ** 2) / 0.3**2)
        outcomes.value[:] = outcomes.value - target + rng.normal(0, 0.3, 18)
        outcomes.lower[:] = outcomes.upper[:] = outcomes.value
    assert_mean(squares[500:], 1)
