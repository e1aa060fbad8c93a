"""Category labels: their plain form, their order, and when two are the same."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

type Label = str | int | float | bool

TRUTHS = {"yes": 1, "y": 1, "true": 1, "1": 1, "no": 0, "n": 0, "false": 0, "0": 0}
NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)


class Labels(NamedTuple):
    """A categorical column: each row's position in `levels`, or -1 where it is missing."""

    codes: np.ndarray
    levels: list[Label]


def plain(value: Any) -> Label:
    """A cell as a JSON value: text is trimmed, and 2.0 is 2, as one empty row makes it a float."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    if isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    return unicodedata.normalize("NFC", str(value)).strip()


def key(value: Any) -> str:
    """What is left of a label once type, case, width, spacing and a final stop are ignored."""
    text = unicodedata.normalize("NFKC", str(plain(value)))
    return " ".join(text.casefold().split()).removesuffix(".")


def sort_key(label: Label) -> tuple[int, float, str]:
    """Orders numbers by value, also when they are held as text, and then words."""
    if not isinstance(label, str) or NUMBER.fullmatch(label):
        return 0, float(label), str(label)
    return 1, 0.0, key(label)


def find_level(levels: Sequence[Label], value: Any, argument: str, column: Any) -> int:
    """The position among a column's `levels` of the one that an `argument` names."""
    keys = [key(level) for level in levels]
    if key(value) not in keys:
        raise ValueError(
            f"{argument}={value!r} is not a value of column {column!r}, which has {listed(levels)}."
        )
    return keys.index(key(value))


def listed(values: Sequence[Any], most: int = 6) -> str:
    """The first few of `values`, for a message."""
    shown = (value.item() if isinstance(value, np.generic) else value for value in values[:most])
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(repr, shown)) + more
