"""The model that both factories describe: outcome = sum of multiplier * component + error."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...arguments import positive_number
from ...estimands.forest.covariates import Covariates
from ...kernels.forest.design.basis import INTERCEPT
from ...kernels.forest.tree_prior import TreePrior
from ...priors import Prior
from ...priors.forest import Errors, Forest, PymcBartForest
from ...priors.forest.errors import scale_table
from .defaults import TERM_SD, TERM_SHARES
from .outcome import Outcome

MAX_COVARIATES = 5000


@dataclass(frozen=True)
class Component:
    """A forest on some covariates, plus the smooth terms of some features."""

    name: str
    prior: Forest
    multiplier: np.ndarray
    covariates: list[int]
    features: list[int]
    trees: TreePrior
    scale_table: np.ndarray | None
    initial_scale: float

    @classmethod
    def of(
        cls, name: str, prior: Forest, multiplier: np.ndarray, own: list[Any], known: Covariates
    ) -> "Component":
        positions = [known.names.index(covariate) for covariate in own]
        weights = np.zeros(len(known.names))
        weights[positions] = prior.checked_weights(own)
        used = np.flatnonzero(weights).tolist()
        features = known.basis.features_of(used) if prior.smooth else []
        if isinstance(prior, PymcBartForest):
            features = [0]  # its trees are slow to move a mean
            if not own or set(own) & set(known.incomplete):
                raise ValueError("pymc-bart needs covariates, without missing values. Use Forest.")
        if isinstance(prior.scale, Prior):
            table, start = scale_table(prior.scale)
        else:
            table, start = None, positive_number(f"The {name} forest's scale", prior.scale)
        trees = prior.tabulate(known.grid, weights)
        return cls(name, prior, multiplier, used, features, trees, table, start)


@dataclass(frozen=True)
class Terms:
    """All components' smooth terms, in the form that `kernels.forest.smooth` describes."""

    feature: np.ndarray
    component: np.ndarray
    sd: np.ndarray
    group: np.ndarray
    concentration: np.ndarray


@dataclass(frozen=True)
class Regression:
    """Data and priors. `sigma` is the errors' scale in the outcome's units, or its prior."""

    outcome: Outcome
    covariates: Covariates
    values: np.ndarray
    source: np.ndarray
    components: list[Component]
    errors: Errors
    sigma: float | Prior

    def __post_init__(self) -> None:
        if self.uses_pymc_bart and self.errors.is_mixture:
            raise ValueError(
                "Beside pymc-bart, NUTS would have to sample a sparse mixture's weights, and it "
                "cannot. Use Gaussian errors, or bz.priors.Forest."
            )

    @property
    def sources(self) -> int:
        return int(self.source.max()) + 1

    @property
    def is_tied(self) -> bool:
        """Whether the sources' mean errors must be held equal, lest they bring a deviation back."""
        has_deviation = any(component.name == "deviation" for component in self.components)
        return self.errors.copies("weights", self.sources) > 1 and not has_deviation

    @property
    def uses_pymc_bart(self) -> bool:
        return isinstance(self.components[0].prior, PymcBartForest)

    @cached_property
    def terms(self) -> Terms:
        kinds = self.covariates.basis.kinds
        pairs = [(f, j) for f, component in enumerate(self.components) for j in component.features]
        groups = sorted({(f, kinds[j]) for f, j in pairs if kinds[j] != INTERCEPT})
        position = {group: index for index, group in enumerate(groups)}
        return Terms(
            np.array([j for _, j in pairs], np.int64),
            np.array([f for f, _ in pairs], np.int64),
            np.array([TERM_SD[kinds[j]] for _, j in pairs], float),
            np.array([position.get((f, kinds[j]), -1) for f, j in pairs], np.int64),
            np.array([TERM_SHARES[kind] for _, kind in groups]).reshape(-1, 4),
        )


def error_model(
    errors: str | Errors | None,
    default: str,
    sigma: float | None,
    prior: Prior | None,
    spread: float,
) -> tuple[Errors, float | Prior]:
    """The `errors` and `sigma` of a `Regression`, from a factory's arguments."""
    if errors is None:
        errors = default if sigma is None else "gaussian"
    errors = errors if isinstance(errors, Errors) else Errors(errors)
    if sigma is None:
        prior = prior or errors.scale_prior(spread)
        scale_table(prior, spread)  # refuses a prior that does not suit a scale
        return errors, prior
    if prior is not None:
        raise ValueError('Give either a fixed sigma= or priors={"sigma": ...}, not both.')
    return errors, positive_number("sigma", sigma)


def covariate_names(lists: list[list[Any]], roles: dict[str, Any]) -> list[Any]:
    """Every covariate once, refusing a column that has another role."""
    names = list(dict.fromkeys(name for names in lists for name in names))
    for role, column in roles.items():
        if column is not None and column in names:
            raise ValueError(f"Column {column!r} is the {role}, so it cannot also be a covariate.")
    if len(names) > MAX_COVARIATES:
        raise ValueError(f"There are {len(names):,} covariates; the limit is {MAX_COVARIATES:,}.")
    return names
