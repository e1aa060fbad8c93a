"""Reads the columns a model uses from a table, and says what is wrong with them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..arguments import one_of
from .labels import NUMBER, TRUTHS, Label, Labels, find_level, key, listed, plain, sort_key

_SEPARATED_NUMBER = re.compile(r"[+-]?\d[\d.,' ]*%?")
_MISSING_WORDS = {"na", "n/a", "nan", "null", "<na>", "#n/a"}


def as_frame(data: Any, name: str = "data") -> pd.DataFrame:
    """A pandas, polars or Arrow table as a pandas DataFrame."""
    frame = data.to_pandas() if hasattr(data, "to_pandas") else data
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(f"{name} must be a DataFrame, not {type(data).__name__}.")
    return frame


class Table:
    """The columns of a user's table that a model uses. Every accessor returns a fresh array.

    Parameters
    ----------
    data : DataFrame
    columns : iterable
        The columns to use; None entries are skipped. A name that differs from the table's only by
        letter case or spacing is found, if it is the only such.
    name : str
        What messages call the table.
    missing : {"raise", "drop"}
        What to do with a row that lacks a value. Wholly empty rows are not data, and are skipped.
    may_be_missing : iterable
        Columns whose gaps the model handles itself: they come back as NaN, or code -1.
    keep_rows : bool
        Skip no row, as when each needs a prediction.

    Attributes
    ----------
    rows : numpy.ndarray
        The position in `data` of each row that was kept.
    """

    def __init__(
        self,
        data: Any,
        columns: Iterable[Any],
        *,
        name: str = "data",
        missing: str = "raise",
        may_be_missing: Iterable[Any] = (),
        keep_rows: bool = False,
    ) -> None:
        one_of("missing", missing, ["raise", "drop"])
        frame, self.name = as_frame(data, name), name
        self._index, self.rows = frame.index, np.arange(len(frame))
        self._columns = {
            column: frame.iloc[:, self._position(frame, column)]
            for column in columns
            if column is not None
        }
        gaps = {column: _is_blank(values) for column, values in self._columns.items()}
        keep = np.ones(len(frame), bool)
        if gaps and not keep_rows and frame.shape[1] > 1:
            suspects = np.flatnonzero(np.logical_and.reduce(list(gaps.values())))
            if len(suspects):
                cells = [_is_blank(values) for _, values in frame.iloc[suspects].items()]
                keep[suspects[np.logical_and.reduce(cells)]] = False
        lenient = set(may_be_missing)
        for column in (column for column in gaps if column not in lenient):
            if missing == "raise":
                remedy = "Fill them in" + ("." if keep_rows else ', or pass missing="drop".')
                self.refuse(column, gaps[column] & keep, "has missing values", remedy, False)
            keep &= ~gaps[column]
        if not keep.any():
            raise ValueError(f"{name} has no rows{' with complete values' if len(frame) else ''}.")
        self.rows = np.flatnonzero(keep)
        self._gaps = {column: gap[keep] for column, gap in gaps.items()}
        if not keep.all():
            self._columns = {column: values[keep] for column, values in self._columns.items()}

    def __len__(self) -> int:
        return len(self.rows)

    def refuse(
        self, column: Any, bad: np.ndarray, problem: str, remedy: str = "", show_values: bool = True
    ) -> None:
        """Raise if any row is `bad`, naming the column, the rows by their index, and the remedy."""
        if not bad.any():
            return
        rows = listed(self._index[self.rows[bad]].tolist())
        values = self._columns[column][bad].astype(object).drop_duplicates().tolist()
        shown = f" ({listed(values)})" if show_values else ""
        where = f"in row{'s' if bad.sum() > 1 else ''} {rows}"
        raise ValueError(
            f"Column {column!r} of {self.name} {problem}{shown} {where}. {remedy}".strip()
        )

    def numeric(self, column: Any, allow_infinite: bool = False) -> np.ndarray:
        """Floats. Numbers held as text are read, and so are booleans and yes/no."""
        values = self._columns[column]
        if _holds_numbers(values):
            numbers = values.to_numpy(float, na_value=np.nan, copy=True)
        else:
            codes, cells = self._distinct(column)
            if _are_truths(cells):
                parsed = [float(TRUTHS[key(cell)]) for cell in cells]
            else:
                parsed = [float(cell) if _is_number(cell) else np.nan for cell in cells]
            numbers = np.append(parsed, np.nan)[codes]
            remedy = 'Convert it; for decimal commas, read the file with decimal=",".'
            self.refuse(column, np.isnan(numbers) & (codes >= 0), "is not numeric", remedy)
        if not allow_infinite:
            self.refuse(column, np.isinf(numbers), "has infinite values", "Correct or remove them.")
        return numbers

    def positive(self, column: Any) -> np.ndarray:
        """Floats above zero."""
        numbers = self.numeric(column)
        self.refuse(column, numbers <= 0, "must be positive, but is not", "Correct or remove them.")
        return numbers

    def counts(self, column: Any) -> np.ndarray:
        """Whole numbers from zero up, as floats."""
        numbers = self.numeric(column)
        self.refuse(column, numbers < 0, "has negative counts", "Correct or remove them.")
        self.refuse(column, numbers % 1 > 0, "must hold whole numbers, but has fractions")
        return numbers

    def binary(self, column: Any) -> np.ndarray:
        """0.0 and 1.0, from 0/1, booleans or yes/no."""
        codes, cells = self._distinct(column)
        known = [_truth(cell) for cell in cells]
        numbers = np.append(known, np.nan)[codes]
        problem = "must be binary (0/1, boolean or yes/no), but has other values"
        self.refuse(column, np.isnan(numbers) & (codes >= 0), problem, "Recode it.")
        return numbers

    def is_binary(self, column: Any) -> bool:
        """Whether `binary` would accept the column."""
        return not any(np.isnan(_truth(cell)) for cell in self._distinct(column)[1])

    def is_numeric(self, column: Any) -> bool:
        """Whether a predictor is numeric, as yes/no is, or categorical. Raises if unclear."""
        values = self._columns[column]
        if _holds_numbers(values):
            return True
        codes, cells = self._distinct(column)
        if _are_truths(cells):
            return True
        if isinstance(values.dtype, pd.CategoricalDtype):
            return False
        if values.dtype.kind in "mM":
            self.refuse(column, codes >= 0, "holds dates or durations", "Convert them to numbers.")
        if not any(isinstance(cell, str) for cell in cells):
            return True
        numberlike = np.array(
            [_is_number(cell) or bool(_SEPARATED_NUMBER.fullmatch(str(cell))) for cell in cells]
        )
        marks_gap = np.array([key(cell) in _MISSING_WORDS for cell in cells])
        if numberlike.any() and 2 * numberlike.sum() >= (~marks_gap).sum():
            remedy = (
                'Convert it with pd.to_numeric (for decimal commas, read the file with decimal=",")'
                ', or with astype("category") if these are labels.'
            )
            self.refuse(column, np.append(numberlike, False)[codes], "has numbers as text", remedy)
        return False

    def truth_labels(self, column: Any) -> list[Label] | None:
        """A boolean or yes/no column's two labels, the reference first; None for another column.

        The reference is "no", unless a categorical was put in the other order. Of columns that hold
        0 and 1, only a categorical counts.
        """
        values = self._columns[column]
        if values.dtype.kind in "iuf" or not _are_truths(cells := self._distinct(column)[1]):
            return None
        is_categorical = isinstance(values.dtype, pd.CategoricalDtype)
        if not is_categorical and all(key(cell).isdigit() for cell in cells):
            return None
        in_order = sorted(cells, key=str)
        spelled = {0: False, 1: True} | {TRUTHS[key(cell)]: cell for cell in in_order}
        is_reversed = is_categorical and cells != in_order and TRUTHS[key(cells[0])]
        return [spelled[1], spelled[0]] if is_reversed else [spelled[0], spelled[1]]

    def labels(self, column: Any) -> Labels:
        """Codes and the levels that occur: in a pandas categorical's order, otherwise sorted."""
        codes, cells = self._distinct(column)
        if len({(isinstance(cell, str), isinstance(cell, bool)) for cell in cells}) > 1:
            cells = [str(cell) for cell in cells]
        spellings: dict[str, Label] = {}
        for cell in cells:
            if (first := spellings.setdefault(key(cell), cell)) != cell:
                raise ValueError(
                    f"Column {column!r} of {self.name} has the labels {first!r} and {cell!r}, "
                    "which differ only by case or spaces, or by a final stop or the form of "
                    "their letters. Spell them alike, or rename one."
                )
        levels = list(spellings.values())
        if not isinstance(self._columns[column].dtype, pd.CategoricalDtype):
            levels.sort(key=sort_key)
        position = {level: index for index, level in enumerate(levels)}
        return Labels(np.array([*(position[cell] for cell in cells), -1])[codes], levels)

    def match(self, column: Any, levels: Sequence[Label], allow_new: bool = False) -> Labels:
        """Codes among known `levels`. An unseen label is an error, or is added to the levels."""
        codes, cells = self._distinct(column)
        position = {key(level): index for index, level in enumerate(levels)}
        unseen = {key(cell): cell for cell in cells if key(cell) not in position}
        new = sorted(unseen.values(), key=sort_key)
        position |= {key(level): len(levels) + index for index, level in enumerate(new)}
        matched = np.array([*(position[key(cell)] for cell in cells), -1])[codes]
        if not allow_new:
            remedy = f"The known levels are {listed(levels)}."
            self.refuse(column, matched >= len(levels), "has unseen levels", remedy)
        return Labels(matched, [*levels, *new])

    def level(self, column: Any, value: Any, argument: str) -> int:
        """The position in `labels(column).levels` of the `value` that an `argument` names."""
        return find_level(self.labels(column).levels, value, argument, column)

    def _distinct(self, column: Any) -> tuple[np.ndarray, list[Label]]:
        """Codes, -1 in gaps, into the column's plain distinct cells, which may repeat."""
        values, present = self._columns[column], ~self._gaps[column]
        ordered = isinstance(values.dtype, pd.CategoricalDtype)
        codes = np.full(len(values), -1)
        try:
            codes[present], cells = pd.factorize(
                values if present.all() else values[present], ordered
            )
        except TypeError as error:
            raise ValueError(
                f"Column {column!r} of {self.name} must hold single values."
            ) from error
        return codes, [plain(cell) for cell in cells]

    def _position(self, frame: pd.DataFrame, column: Any) -> int:
        names = frame.columns.tolist()
        found = [i for i, name in enumerate(names) if name == column] or [
            i for i, name in enumerate(names) if key(name) == key(column)
        ]
        if not found:
            raise ValueError(f"{self.name} has no column {column!r}. It has {listed(names, 20)}.")
        if len(found) > 1:
            raise ValueError(f"{self.name} has {len(found)} columns named {column!r}. Keep one.")
        return found[0]


def _holds_numbers(values: pd.Series) -> bool:
    return values.dtype.kind in "biuf"


def _is_blank(values: pd.Series) -> np.ndarray:
    if _holds_numbers(values):
        return np.isnan(values.to_numpy(float, na_value=np.nan))
    return values.isna().to_numpy() | (values.astype(str).str.strip() == "").to_numpy()


def _is_number(cell: Label) -> bool:
    return not isinstance(cell, str) or NUMBER.fullmatch(cell) is not None


def _truth(cell: Label) -> float:
    number = plain(float(cell)) if _is_number(cell) else cell
    return TRUTHS.get(key(number), np.nan)


def _are_truths(cells: list[Label]) -> bool:
    return all(key(cell) in TRUTHS for cell in cells)
