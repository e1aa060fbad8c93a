"""A trial of 60 treated and 30 controls, whose control arm borrows from earlier arms of 100.

The trial succeeds if the treated arm's parameter is the greater with probability 0.975. The earlier
arms all show the same result, which is the hardest crowd to disagree with, or they differ as chance
would have them. Error rates are sums over the trial's possible results, with 4,000 posterior draws
for each, which leaves an error of about 0.003. For means the arms' SDs are observed exactly.
"""

import numpy as np
import pandas as pd
from scipy import stats

import borrowzoo as bz

from .cells import fit, replicate
from .sources import TABLES, population

TREATED, CONTROLS, EARLIER = 60, 30, 100
# The family and the earlier arms' mean.
OUTCOMES = {
    "probability 0.4": ("binomial", 0.4),
    "probability 0.1": ("binomial", 0.1),
    "mean": ("gaussian", 0.0),
    "rate 0.5": ("poisson", 0.5),
    "rate 3": ("poisson", 3.0),
}
DRIFTS = np.linspace(-2, 5, 29) / np.sqrt(CONTROLS)  # in SDs of one patient
EFFECT = 0.5
_LEVELS = (np.arange(200) + 0.5) / 200
METHODS = {"MEM": None, "RBF": bz.priors.RBF("year")}


def _shifted(family, mean, shift):
    """`mean` moved by so many SDs, on the scale that makes the SD constant."""
    if family == "binomial":
        return np.sin(np.clip(np.arcsin(np.sqrt(mean)) + shift / 2, 0, np.pi / 2)) ** 2
    return max(np.sqrt(mean) + shift / 2, 0) ** 2 if family == "poisson" else mean + shift


def _total(family, mean, size):
    """The distribution of an arm's sum."""
    if family == "gaussian":
        return stats.norm(size * mean, np.sqrt(size))
    return stats.binom(size, mean) if family == "binomial" else stats.poisson(size * mean)


def _totals(family, mean, size):
    """The sums that an arm may show under any of the drifts."""
    least = _total(family, _shifted(family, mean, DRIFTS[0]), size).ppf(1e-4)
    most = _total(family, _shifted(family, mean, DRIFTS[-1]), size).isf(1e-4)
    return np.linspace(least, most, 101) if family == "gaussian" else np.arange(least, most + 1)


def _chances(family, mean, size, totals):
    total = _total(family, mean, size)
    chances = total.pdf(totals) if family == "gaussian" else total.pmf(totals)
    return chances / chances.sum()


def _draws(family, totals, sizes, inclusion):
    """Sorted draws of the last arm's parameter."""
    last = len(totals) - 1
    arms = pd.DataFrame({"y": totals, "n": sizes, "sd": 1.0}).rename_axis("year").reset_index()
    arms["arm"], options = arms["year"], {"primary": last, "inclusion": inclusion}
    if family == "gaussian":
        arms["y"] /= arms["n"]
        model = bz.models.MEM.from_summaries(arms, "arm", "y", "sd", "n", **options)
    else:
        options["trials" if family == "binomial" else "person_time"] = "n"
        model = bz.models.MEM(arms, "y", "arm", family=family, **options)
    return np.sort(fit(model, 0, draws=4000, chains=1)["posterior/theta"].values.ravel())


def _treated_quantiles(family, totals):
    """(sum, quantile) of the treated arm's parameter, under a vague prior."""
    totals = totals[:, None]
    if family == "binomial":
        treated = stats.beta(totals + 0.5, TREATED - totals + 0.5)
    elif family == "poisson":
        treated = stats.gamma(totals + 0.5, scale=1 / TREATED)
    else:
        treated = stats.t(TREATED - 1, totals / TREATED, TREATED**-0.5)
    return treated.ppf(_LEVELS)


def _succeeds(control, treated):
    """From sorted draws of the control arm, and rows of the treated arm's quantiles."""
    return np.searchsorted(control, treated).mean(axis=1) > 0.975 * len(control)


def rates_of(cell, seed):
    """Each method's worst type I error and power, for an outcome and a kind of history."""
    (family, mean), count = OUTCOMES[cell[0]], cell[1]
    history = np.full(count, EARLIER * mean)
    if cell[2] == "by chance":
        ranks = np.random.default_rng(count).permutation(count)
        history = _total(family, mean, EARLIER).ppf((ranks + 0.5) / count)
    controls, treated = _totals(family, mean, CONTROLS), _totals(family, mean, TREATED)
    sizes, rates = [EARLIER] * count + [CONTROLS], {}
    quantiles = _treated_quantiles(family, treated)
    for method, inclusion in (METHODS | {"alone": bz.priors.Exchangeable(0)}).items():
        draws = (_draws(family, [*history, total], sizes, inclusion) for total in controls)
        wins = np.array([_succeeds(one, quantiles) for one in draws])
        means = [(_shifted(family, mean, drift),) * 2 for drift in DRIFTS]
        *errors, power = (
            _chances(family, control, CONTROLS, controls)
            @ wins
            @ _chances(family, other, TREATED, treated)
            for control, other in [*means, (mean, _shifted(family, mean, EFFECT))]
        )
        rates[method] = max(errors), power
    alone = rates["alone"][1]
    return [
        {"method": method, "type_1": error, "power": power, "gain": power - alone}
        for method, (error, power) in rates.items()
    ]


def error_rates():
    """By cell and method: the worst type I error over drifts, and the power with no drift."""
    designs = [(count, "identical") for count in (1, 3, 9, 20)]
    designs += [(count, "by chance") for count in (3, 9, 20)]
    found = replicate(rates_of, [(name, *design) for name in OUTCOMES for design in designs], 1)
    found["cell"] = ["{}, {} earlier, {}".format(*cell) for cell in found["cell"]]
    return found.drop(columns="seed").set_index(["cell", "method"])


def _real(cell, seed):
    (name, count, drift), rng = cell, np.random.default_rng([17, seed])
    family, values = TABLES[name][-1], population(name)["y"].to_numpy()
    # The new trial's patients are tilted towards high outcomes, by about `drift` standard errors.
    weights = 1 + np.clip(drift / np.sqrt(CONTROLS) * stats.zscore(values), -0.9, None)
    weights /= weights.sum()
    year = np.repeat(np.arange(count + 1), [EARLIER] * count + [CONTROLS])
    y = np.r_[rng.choice(values, count * EARLIER), rng.choice(values, CONTROLS, p=weights)]
    treated = rng.choice(values, (200, TREATED), p=weights)
    mean, error = treated.mean(axis=1), np.maximum(stats.sem(treated, axis=1), 1e-9)
    quantiles = mean[:, None] + np.outer(error, stats.t.ppf(_LEVELS, TREATED - 1))
    own = y[-CONTROLS:]
    welch = (mean - own.mean()) / np.hypot(error, stats.sem(own)) > 2
    rows, data = [{"method": "alone", "type_1": welch.mean()}], {"y": y, "arm": year, "year": year}
    for method, inclusion in METHODS.items():
        model = bz.models.MEM(pd.DataFrame(data), "y", "arm", count, family, inclusion=inclusion)
        control = np.sort(fit(model, seed, chains=1)["posterior/theta"].values.ravel())
        rows.append({"method": method, "type_1": _succeeds(control, quantiles).mean()})
    return rows


def real_error_rates(names, replicates):
    """The type I error when every arm is drawn from a real table, at the worst of three drifts."""
    cells = [(name, count, drift) for name in names for count in (3, 20) for drift in (1, 2, 3)]
    found = replicate(_real, cells, replicates)
    table = found.groupby(["cell", "method"], sort=False)["type_1"].agg(["mean", "sem"])
    table = table.set_axis(["type_1", "type_1_se"], axis=1).reset_index()
    table["cell"] = ["{}, {} earlier".format(*cell) for cell in table["cell"]]
    return table.sort_values("type_1").groupby(["cell", "method"]).last()
