"""A formula's design matrix, learned on one table and applied to any other."""

from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property, partial, update_wrapper
from typing import Any

import numpy as np
import pandas as pd

from ..tables import Encoding, Label, Table
from .size import count_terms, require_copies, require_few_terms
from .syntax import AS_NUMBER, ELEMENTWISE, Formula


@dataclass(frozen=True)
class Design:
    """What a formula learned from a table. Every field is JSON: `Design(**state)` restores it.

    Attributes
    ----------
    formula : str
    levels, factor_levels : dict
        The `Encoding` of the columns used as they are, and of those inside `C()`.
    transforms : list
        The knots, means and scales of the transforms.
    terms : list of str
        The name of each column of the matrix, such as `Intercept`, `age` or `arm[T.b]:age`.
    term_columns : list of list of str
        The table's columns that each term is computed from.
    """

    formula: str
    levels: dict[str, list[Label] | None]
    factor_levels: dict[str, list[Label] | None]
    transforms: Any
    terms: list[str]
    term_columns: list[list[str]]

    @classmethod
    def learn(cls, formula: Formula | str, table: Table) -> "Design":
        """Fix the levels, knots and scalings on `table`, which holds the formula's `columns`."""
        formula = Formula(formula) if isinstance(formula, str) else formula
        plain, forced = (
            [token.column for alias, token in formula.aliases.items() if alias[0] == prefix]
            for prefix in "vc"
        )
        encodings = Encoding.learn(table, plain), Encoding.learn(table, forced, forced)
        for column, levels in (encodings[0].levels | encodings[1].levels).items():
            if levels is not None and len(levels) < 2:
                raise ValueError(
                    f"Column {column!r} of {table.name} has the one level {levels[0]!r}, so it "
                    "has no effect to estimate. Remove it from the formula."
                )
        blank = cls(formula.text, encodings[0].levels, encodings[1].levels, _to_json({}), [], [])
        spec = blank._evaluate(table).model_spec
        names = [(row.term, name) for row in spec.structure for name in row.columns]
        terms = [_term_name(formula, term, name) for term, name in names]
        require_few_terms(formula, len(terms))
        if "Intercept" in formula.columns or len(set(terms)) < len(terms):
            raise ValueError(
                f"A column of the formula {formula.text!r} has the name of another term, such as "
                "'Intercept'. Rename the column."
            )
        return replace(
            blank,
            transforms=_to_json(spec.transform_state),
            terms=terms,
            term_columns=[formula.columns_in(str(term)) for term, _ in names],
        )

    @property
    def columns(self) -> list[str]:
        """The columns that a table needs."""
        return self._parsed.columns

    def matrix(self, table: Table) -> np.ndarray:
        """The (row, term) floats. An unseen level, or a term that is not finite, is an error."""
        return np.array(self._evaluate(table), float, order="C")

    def state(self) -> dict[str, Any]:
        """The design as JSON values."""
        return asdict(self)

    @cached_property
    def _parsed(self) -> Formula:
        return Formula(self.formula)

    def _evaluate(self, table: Table) -> Any:
        import formulaic

        formula = self._parsed
        frame, strings = self._aliased(table)
        terms = formula.parsed()
        levels = {name: len(frame[name].cat.categories) for name in frame.select_dtypes("category")}
        least, most = count_terms(formula, terms, levels)
        if not self.terms:
            require_few_terms(formula, least)
        require_copies(len(frame), len(self.terms) or most, copies=4)
        spec = formulaic.ModelSpec(
            terms, output="numpy", na_action="ignore", transform_state=_from_json(self.transforms)
        )
        try:
            with np.errstate(all="ignore"):
                matrix = spec.get_model_matrix(frame, context=_functions() | strings)
            finite = np.isfinite(np.asarray(matrix, float))
        except (formulaic.errors.FormulaicError, ValueError, TypeError) as error:
            reason = formula.restore(str(error))
            raise ValueError(f"The formula {self.formula!r} cannot be computed. {reason}") from None
        for name, good in zip(matrix.model_spec.column_names, finite.T):
            if not good.all():
                problem = f"makes {formula.restore(name)} infinite or undefined"
                for column in formula.columns_in(name):
                    table.refuse(column, ~good, problem, "Correct them, or change the formula.")
                raise ValueError(f"The formula {self.formula!r} {problem}.")
        return matrix

    def _aliased(self, table: Table) -> tuple[pd.DataFrame, dict[str, str]]:
        """The clean columns and the quoted strings, each under its alias."""
        clean = {
            "v": Encoding(self.levels).apply(table),
            "c": Encoding(self.factor_levels).apply(table),
        }
        aliases = self._parsed.aliases.items()
        columns = {alias: clean[alias[0]][token.column] for alias, token in aliases if token.column}
        strings = {alias: token.text[1:-1] for alias, token in aliases if not token.column}
        return pd.DataFrame(columns, index=pd.RangeIndex(len(table))), strings


@cache
def _functions() -> dict[str, Any]:
    """The listed functions that formulaic lacks, or whose defaults suit a regression badly."""
    from formulaic import transforms

    def with_defaults(transform: Any, **defaults: Any) -> Any:
        return update_wrapper(partial(transform, **defaults), transform)

    # Uncentred cubic splines span the intercept, and B-splines would refuse a new row out of range.
    natural = with_defaults(transforms.natural_cubic_spline, constraints="center")
    return {name: partial(_elementwise, name) for name in ELEMENTWISE} | {
        AS_NUMBER: _as_number,
        "I": _as_number,
        "factor": transforms.C,
        "bs": with_defaults(transforms.basis_spline, extrapolation="extend"),
        "cc": with_defaults(transforms.cyclic_cubic_spline, constraints="center"),
        "cr": natural,
        "ns": natural,
    }


def _as_number(values: Any) -> Any:
    return values.astype(float) if getattr(values, "dtype", None) == np.bool_ else values


def _elementwise(name: str, values: Any, *others: Any) -> Any:
    """NumPy would take a second argument as the place for its result."""
    if others:
        raise ValueError(f"{name}() takes one argument.")
    return getattr(np, name)(_as_number(values))


def _term_name(formula: Formula, term: Any, name: str) -> str:
    """Restores factor by factor, as a level inside `name` could itself look like an alias."""
    restored = ""
    for factor in term.factors:
        before, found, after = name.partition(factor.expr)
        if found:
            restored, name = restored + before + formula.restore(found), after
    return restored + name


def _to_json(value: Any) -> Any:
    """Dicts become pairs, since JSON would turn their integer keys into text."""
    if isinstance(value, dict):
        return {"pairs": [[key, _to_json(item)] for key, item in value.items()]}
    if isinstance(value, np.ndarray):
        return {"array": value.tolist()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _from_json(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(value["array"], float)
    return {key: _from_json(item) for key, item in value["pairs"]}
