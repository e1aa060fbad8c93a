"""The default priors, which scale with the data, and the user's replacements."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...kernels import densities
from ...kernels.pooling.likelihoods import Outcome
from ...priors.base import Prior, checked_priors, overrides
from ...priors.distributions import (
    Distribution,
    Exponential,
    Gamma,
    HalfStudentT,
    LogNormal,
    Normal,
    Uniform,
)
from ...priors.pooling import LKJ
from .families import Family
from .identifiability import correlations
from .layout import INTERCEPT, Grouping, Layout
from .rows import Rows

WIDTH = 2.5  # of a coefficient's prior, in SDs of the outcome per SD of the predictor
INTERCEPT_PRIOR = f"beta[{INTERCEPT}]"
SHAPE_PRIORS: dict[str, Prior] = {"nu": Gamma(2, 0.1), "alpha": LogNormal(1, 2)}
SHAPE_GUESS = 5.0
OUTLYING = 25  # interquartile ranges
WHOLE_LINE = (densities.FLAT, densities.NORMAL, densities.STUDENT_T)


@dataclass(frozen=True)
class Priors:
    """Every prior of a model, under the name of its element, such as `sd_G[x]`.

    Attributes
    ----------
    centres : dict
        For `beta` and each grouping's `sd_G`, the values of its terms at which the intercept's
        priors apply. They are the means by default, which makes the priors indifferent to a
        predictor's origin, and zero once the user gives such a prior.
    guesses : dict
        A value of the right order for each SD, scale and shape.
    """

    by_name: dict[str, Prior]
    centres: dict[str, np.ndarray]
    guesses: dict[str, float]

    def __getitem__(self, name: str) -> Prior:
        return self.by_name[name]

    def uncentring(self, variable: str, terms: list[str]) -> np.ndarray:
        """M such that coefficients at the centre, @ M, are coefficients at the origin."""
        return np.eye(len(terms)) - np.outer(
            self.centres[variable], [t == INTERCEPT for t in terms]
        )

    @property
    def are_ready_made(self) -> bool:
        """Whether every log-density is known without PyMC."""
        return all(map(is_ready_made, self.by_name.values()))

    def describe(self) -> dict[str, str]:
        described = {name: repr(prior) for name, prior in self.by_name.items()}
        for variable in (name for name, centres in self.centres.items() if centres.any()):
            for name in {f"{variable}[{INTERCEPT}]", variable.replace("sd_", "corr_", 1)}:
                if name in described:
                    described[name] += " at the predictors' means"
        return described


def is_ready_made(prior: Prior) -> bool:
    if isinstance(prior, LKJ):
        return not overrides(prior, LKJ, "create")
    return isinstance(prior, Distribution) and prior.compiled() is not None


def choose_priors(
    layout: Layout,
    rows: Rows,
    outcome: Outcome,
    family: Family,
    has_sigma: bool,
    pooling: str,
    given: Mapping[str, Prior] | None,
    published: bool,
) -> Priors:
    """The defaults with `given` in their place. `beta` stands for every `beta[term]`, and so on."""
    terms, has_intercept = layout.fixed.terms, INTERCEPT in layout.fixed.terms
    centre, spread = centre_and_spread(family, outcome, rows.offset, has_sigma)
    # Without an intercept, the other terms must also reach the outcome's level.
    reach = spread if has_intercept else np.hypot(spread, centre)
    widths = WIDTH * reach * _per_unit(rows.design) * _collinearity(rows.design)
    defaults: dict[str, Prior] = {f"beta[{t}]": Normal(0, width) for t, width in zip(terms, widths)}
    if has_intercept:
        defaults[INTERCEPT_PRIOR] = Normal(centre, WIDTH * spread)
    groupings = layout.groupings if pooling != "complete" else []
    names = [*defaults, *(name for each in groupings for name in _prior_names(each, pooling))]
    names += [name for name in (has_sigma and "sigma", family.shape_name) if name]
    chosen = (_published(names) if published else {}) | _expanded(given, names)

    is_centred = has_intercept and INTERCEPT_PRIOR not in chosen
    centres = {"beta": rows.design.mean(axis=0) * [is_centred and t != INTERCEPT for t in terms]}
    guesses = {}
    for grouping in groupings:
        slopes = rows.slopes[grouping.name]
        own_centres = slopes.mean(axis=0) * _centred_slopes(grouping, pooling, chosen)
        centres[f"sd_{grouping.name}"] = own_centres
        units = reach * _group_units(slopes - own_centres, grouping.terms)
        for name, unit in zip(_prior_names(grouping, pooling), units):
            if pooling == "none":
                defaults[name] = Normal(0, WIDTH * unit)
            else:
                defaults[name], guesses[name] = HalfStudentT(3, unit), unit / 2
        defaults |= {name: LKJ() for name in _prior_names(grouping, pooling)[len(units) :]}
    if has_sigma:
        defaults["sigma"], guesses["sigma"] = HalfStudentT(3, spread), spread / 2
    if shape := family.shape_name:
        defaults[shape], guesses[shape] = SHAPE_PRIORS[shape], SHAPE_GUESS
    for name, prior in chosen.items():
        _check_support(name, prior, positive=name in guesses)
        if name in guesses and isinstance(prior, Uniform):
            margin = (prior.upper - prior.lower) / 100
            guesses[name] = np.clip(guesses[name], prior.lower + margin, prior.upper - margin)
    return Priors(defaults | chosen, centres, guesses)


def _prior_names(grouping: Grouping, pooling: str) -> list[str]:
    """One for each term, then the correlations'."""
    if pooling == "none":
        return grouping.element_names("effect")
    return grouping.element_names("sd") + [f"corr_{grouping.name}"] * bool(grouping.blocks)


def _centred_slopes(grouping: Grouping, pooling: str, chosen: dict[str, Prior]) -> np.ndarray:
    """The slopes that are correlated with an intercept whose priors are the defaults.

    Left at a distant origin, as in `(year | g)`, the correlation would be pinned against -1.
    """
    centred = np.zeros(len(grouping.terms), bool)
    own_priors = {f"sd_{grouping.name}[{INTERCEPT}]", f"corr_{grouping.name}"}
    for first, *others in grouping.blocks:
        if pooling == "partial" and grouping.terms[first] == INTERCEPT:
            centred[others] = own_priors.isdisjoint(chosen)
    return centred


def centre_and_spread(
    family: Family, outcome: Outcome, offset: np.ndarray, has_sigma: bool
) -> tuple[float, float]:
    """The outcome's overall level on the link scale, and a yardstick for effects on that scale."""
    y, size = outcome.y, outcome.size
    if family.link == "logit":
        return np.log((y.sum() + 0.5) / ((size - y).sum() + 0.5)) - offset.mean(), 1.0
    if family.link == "log":
        return np.log(y.sum() + 0.5) - np.logaddexp.reduce(offset), 1.0
    known_noise = 0.0 if has_sigma else np.mean(size**2)
    y = y - offset
    lower, upper = np.quantile(y, [0.25, 0.75])
    if family.shape_name and upper > lower:  # a t is chosen for its outliers: bound their say
        y = y.clip(lower - OUTLYING * (upper - lower), upper + OUTLYING * (upper - lower))
    return y.mean(), np.sqrt(y.var() + known_noise) or 1.0


def _per_unit(design: np.ndarray) -> np.ndarray:
    """One over each column's SD, or over its size if it is constant."""
    sizes = np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), abs(design[0]))
    return 1 / np.where(sizes > 0, sizes, 1.0)


def _collinearity(design: np.ndarray) -> np.ndarray:
    """The root of each variance inflation factor: x and x² may need large, opposite slopes."""
    inverse = np.linalg.pinv(correlations(design), rtol=1e-12, hermitian=True)
    return np.sqrt(np.maximum(inverse.diagonal(), 1))


def _group_units(slopes: np.ndarray, terms: list[str]) -> np.ndarray:
    """An intercept far from the data varies by as much as the slopes carry it."""
    units = _per_unit(slopes)
    if INTERCEPT in terms:
        units[terms.index(INTERCEPT)] = np.linalg.norm(slopes.mean(axis=0) * units)
    return units


def _published(names: list[str]) -> dict[str, Prior]:
    """The priors of the weight example, which is in pounds."""
    sds: dict[str, Prior] = {name: Exponential(1) for name in names if name.startswith("sd_")}
    return sds | ({INTERCEPT_PRIOR: Normal(140, 20)} if INTERCEPT_PRIOR in names else {})


def _expanded(given: Mapping[str, Prior] | None, names: list[str]) -> dict[str, Prior]:
    """`given` by element. A coefficient also answers to its bare term; the narrower name wins."""
    covers: dict[str, list[str]] = {}
    for name in names:
        covers.setdefault(name.partition("[")[0], []).append(name)
    for name in names:
        covers[name] = [name]
        if name.startswith("beta["):
            covers.setdefault(name[len("beta[") : -1], [name])
    checked = checked_priors(given, covers)
    return {name: checked[key] for key in covers if key in checked for name in covers[key]}


def _check_support(name: str, prior: Prior, positive: bool) -> None:
    if isinstance(prior, Distribution | LKJ) and name.startswith("corr_") != isinstance(prior, LKJ):
        raise ValueError(f"{prior!r} cannot be the prior of {name}: correlations alone take LKJ.")
    if not (positive and isinstance(prior, Distribution) and is_ready_made(prior)):
        return
    if prior.kind in WHOLE_LINE or (isinstance(prior, Uniform) and prior.lower < 0):
        raise ValueError(
            f"{name} is positive, but its prior {prior!r} is not. Use one such as HalfNormal."
        )
