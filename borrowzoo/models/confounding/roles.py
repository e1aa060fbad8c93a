"""What each column of a confounding model is for."""

from collections.abc import Iterable
from typing import Any

from ...arguments import column_list
from ...formulas import Formula
from ...tables.labels import key


class Roles:
    """The factories' arguments that name columns. No column has two roles.

    Attributes
    ----------
    exposure : str
        As the formula spells it.
    extra : list of str
        The auxiliary predictors, then any strata.
    """

    def __init__(
        self,
        formula: str | None,
        exposure: str,
        confounders: Iterable[str] | str,
        strata: str | None,
        weights: str | None,
        auxiliary: Iterable[str] | str | None = None,
    ) -> None:
        if formula is None:
            raise TypeError('The model needs a formula, as in formula="y ~ x + age".')
        self.formula, self.strata, self.weights = Formula(formula), strata, weights
        self.confounders, self.auxiliary = column_list(confounders), column_list(auxiliary)
        self.extra = self.auxiliary + column_list(strata)
        if self.formula.outcome is None:
            raise ValueError(f'The formula {formula!r} needs an outcome, as in "y ~ x + age".')
        self.outcome, columns = self.formula.outcome, self.formula.columns
        spellings = {key(column): column for column in columns}
        if key(exposure) not in spellings:
            raise ValueError(
                f"exposure={exposure!r} is not on the right of the formula {formula!r}."
            )
        self.exposure = exposure if exposure in columns else spellings[key(exposure)]
        if not self.confounders:
            raise ValueError("confounders must name at least one column that some rows lack.")
        self._require_one_each()

    def describe(self) -> dict[str, Any]:
        """The optional roles that were given."""
        auxiliary = ", ".join(map(str, self.auxiliary)) or None
        optional = {"strata": self.strata, "weights": self.weights, "auxiliary": auxiliary}
        return {name: value for name, value in optional.items() if value is not None}

    def _require_one_each(self) -> None:
        in_formula = [self.outcome, *self.formula.columns]
        roles = {key(column): "the formula" for column in in_formula}
        is_predictor = self.strata in self.formula.columns
        others = {
            "confounders": self.confounders,
            "auxiliary or strata": self.auxiliary if is_predictor else self.extra,
            "weights": column_list(self.weights),
        }
        for role, columns in others.items():
            for column in columns:
                if key(column) in roles:
                    raise ValueError(
                        f"Column {column!r} is named in {roles[key(column)]} and again in {role}. "
                        "The formula holds the outcome, the exposure and the confounders that both "
                        "tables have; name any other column once."
                    )
                roles[key(column)] = role
