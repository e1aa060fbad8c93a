"""The outcome families: how each reads its outcome, and what it is in PyMC and in NumPy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...formulas import Formula
from ...kernels.pooling import likelihoods
from ...kernels.pooling.likelihoods import Outcome, make_outcome
from ...tables import Table
from .formula import MixedFormula
from .layout import learn_expression


@dataclass(frozen=True)
class Family:
    """A distribution with its link. A row's `size` is its trials, its standard error, or 1.

    Attributes
    ----------
    shape_name : str or None
        The name of its shape parameter.
    pymc : callable
        (η, size, scale, shape) to the name and parameters of PyMC's distribution.
    draw : callable
        (rng, η, size, scale, shape) to new outcomes.
    """

    code: int
    link: str
    shape_name: str | None
    pymc: Callable[..., tuple[str, dict[str, Any]]]
    draw: Callable[..., np.ndarray]

    @property
    def is_continuous(self) -> bool:
        return self.link == "identity"

    @property
    def is_gaussian(self) -> bool:
        return self.code == likelihoods.GAUSSIAN

    def scale_of(self, formula: MixedFormula) -> str:
        """What the linear predictor measures, for the axis of a figure."""
        if self.is_continuous:
            return formula.outcome_text.replace("`", "")
        return f"log {'odds' if self.link == 'logit' else 'mean'} of {formula.outcome_columns[0]}"

    def mean(self, eta: np.ndarray, size: np.ndarray) -> np.ndarray:
        """The expected outcome."""
        if self.is_continuous:
            return eta
        return np.exp(eta) if self.link == "log" else size * _probability(eta)


def _probability(eta: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.maximum(eta, -700)))


def _poisson(rng: np.random.Generator, mean: np.ndarray) -> np.ndarray:
    return rng.poisson(np.minimum(mean, 1e18))  # NumPy refuses a mean near the largest integer


def _binomial(rng: np.random.Generator, eta: np.ndarray, size: np.ndarray, *_: Any) -> np.ndarray:
    return rng.binomial(size.astype(int), _probability(eta))


FAMILIES = {
    "gaussian": Family(
        likelihoods.GAUSSIAN,
        "identity",
        None,
        lambda eta, size, scale, _: ("Normal", {"mu": eta, "sigma": scale * size}),
        lambda rng, eta, size, scale, _: eta + scale * size * rng.standard_normal(eta.shape),
    ),
    "student_t": Family(
        likelihoods.STUDENT_T,
        "identity",
        "nu",
        lambda eta, size, scale, nu: ("StudentT", {"nu": nu, "mu": eta, "sigma": scale * size}),
        lambda rng, eta, size, scale, nu: eta + scale * size * rng.standard_t(nu, eta.shape),
    ),
    "bernoulli": Family(
        likelihoods.BERNOULLI,
        "logit",
        None,
        lambda eta, *_: ("Bernoulli", {"logit_p": eta}),
        lambda rng, eta, *_: rng.random(eta.shape) < _probability(eta),
    ),
    "binomial": Family(
        likelihoods.BINOMIAL,
        "logit",
        None,
        lambda eta, size, *_: ("Binomial", {"n": size.astype(int), "logit_p": eta}),
        _binomial,
    ),
    "poisson": Family(
        likelihoods.POISSON,
        "log",
        None,
        lambda eta, *_: ("Poisson", {"mu": eta.exp()}),
        lambda rng, eta, *_: _poisson(rng, np.exp(eta)),
    ),
    "negative_binomial": Family(
        likelihoods.NEGATIVE_BINOMIAL,
        "log",
        "alpha",
        lambda eta, size, scale, alpha: ("NegativeBinomial", {"mu": eta.exp(), "alpha": alpha}),
        lambda rng, eta, size, scale, alpha: _poisson(rng, rng.gamma(alpha, np.exp(eta) / alpha)),
    ),
}


def check_arguments(family: str, formula: MixedFormula, trials: Any, se: Any) -> None:
    """Refuse `trials`, `se` or a left side that does not go with the family."""
    sources_of_trials = (trials is not None) + bool(
        formula.trials or isinstance(formula.outcome, tuple)
    )
    if family == "binomial" and sources_of_trials != 1:
        raise ValueError(
            'family="binomial" needs either trials="column" or cbind(successes, failures) on the '
            'left of the formula. For a 0/1 outcome use family="bernoulli".'
        )
    if family != "binomial" and sources_of_trials:
        raise ValueError(f'trials= and cbind() need family="binomial", not {family!r}.')
    if se is not None and not FAMILIES[family].is_continuous:
        raise ValueError(f'se= needs family="gaussian" or "student_t", not {family!r}.')


def read_outcome(family: str, formula: MixedFormula, table: Table, trials: Any, se: Any) -> Outcome:
    """The outcome and each row's size, refusing values outside the family's range."""
    outcome, size = formula.outcome, read_size(formula, table, trials, se)
    if isinstance(outcome, str):
        readers = {"gaussian": table.numeric, "student_t": table.numeric, "bernoulli": table.binary}
        y = readers.get(family, table.counts)(outcome)
    else:
        expression = outcome if isinstance(outcome, Formula) else outcome[0]
        y = _evaluate(expression, table, counts=not FAMILIES[family].is_continuous)
    column = formula.outcome_columns[0]
    if family == "bernoulli":
        table.refuse(column, y > 1, f"does not make {formula.outcome_text} 0 or 1")
    if trials is not None:
        table.refuse(column, y > size, f"exceeds the trials in {trials!r}", "Correct them.")
    return make_outcome(FAMILIES[family].code, y, size)


def size_columns(formula: MixedFormula, trials: Any, se: Any) -> list[Any]:
    """The columns that `read_size` needs."""
    if isinstance(formula.outcome, tuple):
        return formula.outcome_columns
    return [column for column in (trials, se) if column is not None]


def read_size(formula: MixedFormula, table: Table, trials: Any, se: Any) -> np.ndarray:
    """Each row's trials, its standard error, or 1."""
    if isinstance(formula.outcome, tuple):
        return np.add(*(_evaluate(part, table, counts=True) for part in formula.outcome))
    if trials is not None:
        return table.counts(trials)
    return np.ones(len(table)) if se is None else table.positive(se)


def _evaluate(expression: Formula, table: Table, counts: bool) -> np.ndarray:
    design = learn_expression(expression, table)
    values = design.matrix(table)[:, 0]
    for column in design.columns if counts else []:
        problem = f"makes {design.terms[0][2:-1]} negative or fractional"
        table.refuse(column, (values < 0) | (values % 1 > 0), problem, "It must be a count.")
    return values
