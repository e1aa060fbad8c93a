"""The primary table and its supplement: read, checked against each other, and copied."""

from typing import Any, NamedTuple

import numpy as np

from ...formulas import Design, distinct_rows, require_copies
from ...tables import Encoding, Table
from ...tables.labels import listed
from .columns import Columns, Levels, indicators, term_names
from .roles import Roles


class Sample(NamedTuple):
    """One table: each row's position in it, its outcome, `Matrices`, and its weight of mean one."""

    rows: np.ndarray
    outcome: np.ndarray
    design: np.ndarray
    extra: np.ndarray
    stratum: np.ndarray
    weight: np.ndarray

    @property
    def effective_weight(self) -> np.ndarray:
        """Weights divided by the design effect on a mean or on the exposure's contrast, if larger.

        Without that, unequal weights would make intervals too narrow.
        """
        exposure, weight = self.design[:, 1], self.weight
        leverage = weight * (exposure - np.average(exposure, weights=weight)) ** 2
        on_contrast = weight @ leverage / leverage.sum() if leverage.any() else 0.0
        return weight / max(np.mean(weight**2), on_contrast) if np.ptp(weight) else weight


class Sources:
    """Both tables as arrays.

    Attributes
    ----------
    primary, supplement : Sample
    columns : Columns
    confounders : numpy.ndarray
        The supplement's (row, term) confounders; NaN marks a gap, if `allow_gaps`.
    confounder_levels : dict
    measured : slice
        The measured confounders' columns in a design. The exposure's lie between it and 0.
    stratum_terms : list of str
        The last of the extra predictors: the strata, unless the formula already accounts for them.
    """

    def __init__(
        self, data: Any, supplement: Any, roles: Roles, missing: str, allow_gaps: bool
    ) -> None:
        self.roles, parsed, hidden, strata = roles, roles.formula, roles.confounders, roles.strata
        shared = [roles.outcome, *parsed.columns, *roles.extra]
        first = Table(data, shared, missing=missing)
        second = Table(
            supplement,
            [*shared, *hidden, roles.weights],
            name="supplement",
            missing=missing,
            may_be_missing=hidden if allow_gaps else (),
        )
        design = Design.learn(parsed, first)
        if design.terms[0] != "Intercept":
            raise ValueError(
                f"The formula {parsed.text!r} needs its intercept: remove the 0 or -1."
            )
        exposed = [i for i, used in enumerate(design.term_columns) if roles.exposure in used]
        if not exposed:
            raise ValueError(
                f"The formula {parsed.text!r} has no term for the exposure {roles.exposure!r}."
            )
        order = [0, *exposed, *(i for i in range(1, len(design.terms)) if i not in exposed)]
        extra_levels = Encoding.learn(first, roles.extra, [strata]).levels
        for levels in (design.levels, design.factor_levels, extra_levels):
            _require_same_levels(levels, second)
        self.columns = Columns(design.state(), order, extra_levels, strata, {})
        self.measured = slice(1 + len(exposed), len(order))
        self._row_count = len(first) + len(second)
        self.require_room()
        self.primary = self._sample(first, None)
        self.supplement = self._sample(second, roles.weights)
        self.confounder_levels, self.confounders = _read_confounders(second, hidden)
        self.confounder_terms = term_names(self.confounder_levels)
        self._require_variation()
        if self.strata_decide(self.primary.outcome):
            raise ValueError(
                f"The strata {strata!r} follow the outcome. Describe such sampling with weights=."
            )
        is_known = strata in parsed.columns or self.strata_decide(self.primary.design[:, 1])
        own = {} if is_known or strata is None else {strata: extra_levels[strata]}
        self.stratum_terms = term_names(own)

    def require_room(self) -> None:
        """Refuse tables whose working copies, in a factory or in a fit, cannot be held."""
        require_copies(self._row_count, len(self.columns.terms + self.columns.extra_terms))

    def strata_decide(self, values: np.ndarray) -> bool:
        """Whether these values of the primary rows are constant within each stratum."""
        stratum = self.primary.stratum
        return len(distinct_rows(stratum, values)[0]) == stratum.max() + 1

    def exposed_term(self) -> tuple[int, float] | None:
        """A binary exposure's column in a design, and the midpoint of its values; else None."""
        used = [self.columns.design["term_columns"][index] for index in self.columns.order]
        alone = [index for index, names in enumerate(used) if names == [self.roles.exposure]]
        if len(alone) != 1:
            return None
        values = np.union1d(self.primary.design[:, alone[0]], self.supplement.design[:, alone[0]])
        return (alone[0], float(values.mean())) if len(values) == 2 else None

    def describe(self) -> dict[str, Any]:
        """What a user would want to see of the data."""
        rows = len(self.primary.rows), len(self.supplement.rows)
        return {
            "formula": self.roles.formula.text,
            "exposure": self.roles.exposure,
            "confounders": ", ".join(map(str, self.confounder_levels)),
            "rows": "{:,} primary and {:,} supplementary".format(*rows),
        } | self.roles.describe()

    def _sample(self, table: Table, weights: str | None) -> Sample:
        weight = np.ones(len(table)) if weights is None else table.positive(weights)
        matrices = self.columns.read(table)
        outcome = table.binary(self.roles.outcome)
        return Sample(table.rows, outcome, *matrices, weight / weight.mean())

    def _require_variation(self) -> None:
        outcome = self.roles.outcome
        if np.ptp(self.primary.outcome) == 0:
            raise ValueError(f"The outcome {outcome!r} has the same value in every row of data.")
        terms, design = self.columns.terms, self.primary.design
        if not np.ptp(self.supplement.design[:, 1]):
            raise ValueError(
                f"The exposure term {terms[1]!r} is constant in the supplement, which so cannot "
                "show how the confounders go with it."
            )
        centred = design[:, 1:] - design[:, 1:].mean(axis=0)
        sizes = np.linalg.norm(centred, axis=0)
        unexplained = np.zeros(len(sizes))
        diagonal = np.abs(np.diag(np.linalg.qr(centred, mode="r")))
        unexplained[: len(diagonal)] = diagonal
        redundant = (unexplained <= 1e-7 * sizes) | (np.ptp(design[:, 1:], axis=0) == 0)
        if redundant.any():
            raise ValueError(
                f"In data, the term {terms[1 + redundant.argmax()]!r} is constant, or follows from "
                "the terms before it. Remove it from the formula."
            )


def _require_same_levels(levels: Levels, supplement: Table) -> None:
    for column, known in levels.items():
        if known is None:
            continue
        codes, found = supplement.match(column, known, allow_new=True)
        absent = [known[code] for code in np.setdiff1d(np.arange(len(known)), codes)]
        sides = {"data": absent, "supplement": found[len(known) :]}
        if only := [f"only {name} has {listed(odd)}" for name, odd in sides.items() if odd]:
            raise ValueError(
                f"The levels of column {column!r} differ between the tables: {' and '.join(only)}. "
                "Spell them alike, or merge rare levels in both."
            )


def _read_confounders(supplement: Table, names: list[str]) -> tuple[Levels, np.ndarray]:
    levels = Encoding.learn(supplement, names).levels
    for name, known in levels.items():
        values = indicators({name: known}, supplement)
        if len(np.unique(values[~np.isnan(values)])) < 2:
            raise ValueError(
                f"The confounder {name!r} is constant or empty in the supplement, which so says "
                "nothing of its effect. Remove it from confounders."
            )
    return levels, indicators(levels, supplement)
