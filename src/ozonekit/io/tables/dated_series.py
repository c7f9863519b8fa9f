"""A table of series, such as climate indices, as dates and columns of numbers."""

import calendar
import logging

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.calendars import TimeIndex, as_dates
from ozonekit.errors import OzonekitError
from ozonekit.io.tables.cells import holds, numbers_of, source_of, strings_of
from ozonekit.io.tables.headings import find_column, is_qualifier
from ozonekit.io.tables.standard_columns import times_of
from ozonekit.io.tables.times import TIME, time_columns

_log = logging.getLogger(__name__)
_DECIMAL = (
    *("decimal year", "decimal date", "decimal time", "decimal", "dec year", "year decimal"),
    *("fractional year", "year fraction", "year frac", "frac year", "time decimal"),
)
_SHORT = {"year": ("yr", "yyyy", "years"), "month": ("mon", "mo", "mm"), "day": ("dd", "dy")}
_NOT_SERIES = (*TIME, *_DECIMAL, *_SHORT, "doy", "unnamed: 0")
_NUMBER_LIKE = r"[^\w\s]*\s?\d[\d.,]*\s?\S{0,6}|true|false"  # such as '<5' or '12 ppb'


def dated_series(table: pd.DataFrame) -> tuple[TimeIndex, pd.DataFrame]:
    """The dates, from the index or the columns, and every other column but those of words."""
    if not table.columns.is_unique:
        twice = table.columns[table.columns.duplicated()][0]
        raise OzonekitError(f"{source_of(table)} has two columns named {twice!r}. Rename one.")
    if not all(type(name) is str for name in table.columns.tolist()):
        table = table.rename(columns=str)
    if isinstance(table.index, pd.MultiIndex):
        table = table.reset_index()
    if pd.api.types.is_numeric_dtype(table.index):
        table = _with_time_columns(table)
        for column in time_columns(table)[:1]:
            table = table[~holds(table, column, "total|sum|mean|average")]
        table = _month_by_month(table)
        dates = as_dates(_dates_in(table))
    else:
        dates = as_dates(table.index)
    headings = table.columns.tolist()
    times = {*time_columns(table), *(find_column(headings, name) for name in _NOT_SERIES)}
    names = [name for name in headings if name not in times]
    worded = {
        name for name, dtype in zip(headings, table.dtypes, strict=True) if dtype.kind not in "fiub"
    }
    if remarks := [n for n in names if is_qualifier(n) or (n in worded and _holds_words(table, n))]:
        _log.info("Leaving out %s, as remarks and not series.", ", ".join(map(repr, remarks)))
    return dates, pd.DataFrame({n: numbers_of(table, n) for n in names if n not in remarks})


def _with_time_columns(table: pd.DataFrame) -> pd.DataFrame:
    if not (time_columns(table) or find_column(table, *_DECIMAL)) and _are_years(table.index):
        table = table.reset_index(names="year")
    for name, spellings in _SHORT.items():
        if not find_column(table, *TIME) and (short := find_column(table, name, *spellings)):
            table = table.rename(columns={short: name})
    return table


def _are_years(values: pd.Index | pd.Series) -> bool:
    return values.dtype.kind in "fiu" and bool(((values >= 1000) & (values < 3000)).all())


def _month_by_month(table: pd.DataFrame) -> pd.DataFrame:
    """Indices are often published with a row for each year, and a column for each month."""
    spellings = [(calendar.month_abbr[n], calendar.month_name[n], str(n)) for n in range(1, 13)]
    months = [name for names in spellings if (name := find_column(table, *names))]
    if "year" not in table or len(months) < 12:
        return table
    values = np.column_stack([numbers_of(table, month) for month in months])
    long = table[["year"]].iloc[np.arange(values.size) // 12]
    return long.assign(month=np.arange(values.size) % 12 + 1, driver=values.ravel())


def _dates_in(table: pd.DataFrame) -> pd.DatetimeIndex:
    columns = time_columns(table)
    column = find_column(table, *_DECIMAL) or next(iter(columns), "")
    if len(columns) < 2 and column and _are_years(table[column]):
        return _from_decimal_years(numbers_of(table, column))
    return times_of(table)


def _from_decimal_years(years: np.ndarray) -> pd.DatetimeIndex:
    """Decimal years are rounded, so 1979.083 is February and not the end of January."""
    whole, fraction = np.divmod(years, 1)
    hundredths = set((100 * fraction).round(2))
    step = np.median(np.diff(np.unique(years))) if np.ptp(years) else 1
    if len(hundredths) > 2 and hundredths <= set(range(1, 13)):  # 1979.12 is December
        months = 12 * (whole - 1970) + np.rint(100 * fraction) - 1
    elif step > 0.9 / 12:
        months = np.floor(12 * (years - 1970) + 0.25)
    else:
        first, last = ((whole - 1970 + n).astype("datetime64[Y]").astype("M8[s]") for n in (0, 1))
        times = pd.DatetimeIndex(first + (last - first) * fraction)
        return times.round("12h" if step > 0.7 / 365 else "min")
    return pd.DatetimeIndex(months.astype("datetime64[M]").astype("datetime64[s]"))


def _holds_words(table: pd.DataFrame, column: str) -> bool:
    """Over a tenth of numbers, however written, make a column of text a series."""
    cells = strings_of(table, column).dropna()
    return bool(cells.str.fullmatch(_NUMBER_LIKE, case=False).sum() <= 0.1 * len(table))
