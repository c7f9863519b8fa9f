"""A table's columns as numbers or text, and the words and numbers that mean "missing".

Text is categorical, so that work is done once for each distinct cell.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ozonekit.errors import OzonekitError

MISSING = frozenset(
    spelling
    for word in (
        *("", "-", "--", ".", "NA", "N/A", "N.A.", "NaN", "NULL", "None", "No Data", "Missing"),
        *("#N/A", "#DIV/0!", "#VALUE!"),
    )
    for spelling in (word, word.lower(), word.upper(), word.capitalize())
    if spelling != "Na"  # sodium
)


_HUGE = 1e19  # NetCDF's and CMIP's fill values are 9.97e36 and 1e20
_NEVER_REAL = 1e30
_LARGE = 1e15  # a quantity of this size, such as molecules in a column, can truly be huge
_ROUND_DIGITS = np.array([1, 9, 9.9, 9.99, 9.999, 9.9999, 10])
_CODES = (-999, -999.9, -999.99, -9999, -9999.9, -9999.99, -99999, -999999)
_POSSIBLE_CODES = np.unique(
    [float(f"{'9' * whole}.{'9' * part}") for whole in range(1, 10) for part in range(6)][1:]
    + [float(digit * count) for digit in "678" for count in range(3, 7)]
    + [2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1]
)


def source_of(table: pd.DataFrame) -> str:
    """What to call the table in a message."""
    return table.attrs.get("source", "The table")


def code_type(count: int) -> np.dtype:
    """The smallest signed integers that number so many labels, as pandas would choose."""
    return np.min_scalar_type(-count - 2)


def spread(values: Any, codes: np.ndarray, missing: Any) -> np.ndarray:
    """One of `values` for each code, and `missing` for the code -1."""
    return np.append(np.asarray(values), missing)[codes]


def from_labels(codes: np.ndarray, labels: Any) -> pd.Categorical:
    """The text `labels[code]` for each code. Labels may repeat, or be missing."""
    renumbered, distinct = pd.factorize(pd.Index(labels, dtype="str"))
    small = code_type(len(distinct))
    codes = spread(renumbered.astype(small), codes, small.type(-1))
    return pd.Categorical.from_codes(codes, distinct, validate=False)


def relabel(text: pd.Categorical, change: Callable[[pd.Index], Any]) -> pd.Categorical:
    """`text` with its labels changed. Labels may merge, or become missing."""
    labels = pd.Index(change(text.categories), dtype="str")
    is_same = labels.dtype == text.categories.dtype and labels.equals(text.categories)
    return text if is_same else from_labels(text.codes, labels)


def by_row(keys: pd.Categorical, facts: pd.DataFrame) -> dict[str, Any]:
    """Each column of `facts`, which has a row for each label of `keys`, for every row."""
    return {
        str(name): spread(column, keys.codes, np.nan)
        if column.dtype.kind == "f"
        else from_labels(keys.codes, column)
        for name, column in facts.items()
    }


def constant(label: str, rows: int) -> pd.Categorical:
    """The same text in every row; missing if it is empty."""
    labels = pd.Index([label] if label else [], dtype="str")
    return pd.Categorical.from_codes(np.full(rows, len(labels) - 1, np.int8), labels)


def clean_text(text: pd.Categorical) -> pd.Categorical:
    """One spelling for text that looks the same, without the apostrophe that guards a formula."""

    def clean(labels: pd.Index) -> pd.Index:
        labels = labels.astype("str").str.normalize("NFC").str.replace("\xa0", " ").str.strip()
        labels = labels.str.replace(r"^'([=+@-])", r"\1", regex=True)
        return labels.where(labels != "")

    return relabel(text, clean)


def text_of(table: pd.DataFrame, column: str) -> pd.Categorical:
    """A column as text, with whole numbers written without a point. Missing if it is absent."""
    if column not in table:
        return constant("", len(table))
    text = pd.Categorical(table[column].array, copy=False)
    if text.categories.dtype.kind == "f":
        return relabel(text, lambda labels: [f"{label:.15g}" for label in labels])
    return relabel(text, lambda labels: labels.astype("str"))


def strings_of(table: pd.DataFrame, column: str) -> pd.Series:
    """As `text_of`, with a string for each row in place of a category."""
    return pd.Series(text_of(table, column)).astype("str")


def holds(table: pd.DataFrame, column: str, pattern: str) -> np.ndarray:
    """Which cells match `pattern` whole, in any letter case."""
    text = text_of(table, column)
    return spread(text.categories.str.fullmatch(f"(?:{pattern})", case=False), text.codes, False)


def parse_numbers(text: pd.Categorical, decimal: str = ".") -> tuple[np.ndarray, list[str]]:
    """The cells as numbers, and the distinct cells that are neither numbers nor missing."""
    labels = text.categories.str.normalize("NFKC").str.replace("\u2212", "-")
    if decimal == ",":
        labels = labels.str.translate(str.maketrans(",.", ".,"))
    labels = _ungrouped(labels)
    numbers = np.asarray(pd.to_numeric(labels, errors="coerce"), dtype=float)
    others = text.categories[np.isnan(numbers) & ~labels.isin(MISSING)]
    return spread(numbers, text.codes, np.nan), list(others)


def _ungrouped(labels: pd.Index) -> pd.Index:
    """Without thousands separators. 1,234 might be a fraction, unless a cell shows otherwise."""
    grouped = labels.str.fullmatch(r"-?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?")
    if not (grouped & labels.str.contains(r"[ '.]|,.*,")).any():
        return labels
    return labels.where(~grouped, labels.str.replace("[, ']", "", regex=True))


def numbers_of(table: pd.DataFrame, column: str) -> np.ndarray:
    """A column as floats, or a refusal that names the first cell that is not a number."""
    if (cells := table[column]).dtype.kind in "fiub":
        return cells.to_numpy(dtype=float, na_value=np.nan)
    text = text_of(table, column)
    if (text.categories.str.endswith("%") | text.categories.isin(MISSING)).all():
        text = relabel(text, lambda labels: labels.str.rstrip(" %"))
    numbers, others = parse_numbers(text, table.attrs.get("decimal", "."))
    if others:
        row = int(np.argmax(text == others[0]))
        raise OzonekitError(
            f"{source_of(table)}: {others[0]!r} in column {column!r}, data row {row + 1}, is not "
            "a plain number. Write numbers with one kind of decimal mark, and without units or "
            "thousands separators; leave missing cells empty."
        )
    return numbers


def distinct_rows(table: pd.DataFrame, *names: str) -> tuple[np.ndarray, list[pd.Index]]:
    """A code for each row, and each named column's label for each code."""
    columns = [text_of(table, name) for name in names]
    shape = [len(column.categories) + 1 for column in columns]
    possible = math.prod(shape)
    key = np.zeros(len(columns[0]), code_type(possible))
    for column, size in zip(columns, shape, strict=True):
        key *= size
        key += column.codes
        key += 1
    if possible <= len(key):  # a table of all keys is quicker than hashing
        seen = np.zeros(possible, dtype=bool)
        seen[key] = True
        keys = np.flatnonzero(seen)
        codes = (np.cumsum(seen) - 1).astype(code_type(len(keys)))[key]
    else:
        codes, keys = pd.factorize(key)
    labels = [
        column.categories.take(at - 1, fill_value=np.nan)
        for column, at in zip(columns, np.unravel_index(keys, shape), strict=True)
    ]
    return codes, labels


def is_fill(values: np.ndarray) -> np.ndarray:
    """Which `values` of one quantity are infinite, out of all scale, or a code such as -999."""
    fill = (values <= max(_CODES)) | (values >= _HUGE)
    if not fill.any():
        return fill
    suspects = values[fill].astype(float)
    huge = np.abs(suspects) >= _HUGE
    if huge.any() and _is_large(values):
        huge[huge] = _is_huge_code(np.abs(suspects[huge]))
    fill[fill] = huge | np.isin(suspects.round(2), _CODES)
    return fill


def looks_like_code(values: np.ndarray) -> np.ndarray:
    """Such as -9.99, 99.9 or 8888, which in some quantities are real values."""
    sizes = np.abs(values)
    near = _POSSIBLE_CODES.take(np.searchsorted(_POSSIBLE_CODES, sizes * (1 - 1e-7)), mode="clip")
    return (np.abs(sizes - near) <= 1e-7 * near) | (values == -9)


def without_fills(values: np.ndarray) -> np.ndarray:
    """The `values` of one quantity, with NaN for each fill."""
    return np.where(is_fill(values), np.nan, values)


def _is_large(values: np.ndarray) -> bool:
    """Whether the quantity itself is huge: large values that are no code outnumber the small."""
    sizes = np.abs(values[values != 0]).astype(float)
    sizes = sizes[sizes < _NEVER_REAL]
    large = sizes[sizes > _LARGE]
    real = np.sum(~_is_huge_code(large))
    return bool(real > len(sizes) - len(large))


def _is_huge_code(sizes: np.ndarray) -> np.ndarray:
    """Such as 1e20 or 9.999e20, to single precision."""
    sizes = np.minimum(sizes, _NEVER_REAL)
    digits = sizes / 10 ** np.floor(np.log10(sizes))
    return np.isclose(digits[:, None], _ROUND_DIGITS, rtol=1e-7, atol=0).any(axis=1)
