"""Who lived where, and when. No message here may quote a cell, since it could be an address."""

import os
import re
import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from ozonekit.atmosphere.time.steps import DAY, MONTH, YEAR, Step
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.io.paths import PathLike
from ozonekit.io.tables.cells import source_of, spread, text_of
from ozonekit.io.tables.headings import LAT, LON, find_column
from ozonekit.io.tables.own_columns import window_columns
from ozonekit.io.tables.reading import read_as_written
from ozonekit.io.tables.standard_columns import degrees_of
from ozonekit.io.tables.times import stamps_of

_QUOTED = r"""(?:'.*'|".*")"""
_WHOLE = {YEAR: r"\d{4}", MONTH: r"\d{4}\W?\d\d?|\d{4}\W[A-Za-z]+|(\d\d?|[A-Za-z]+)\W\d{4}"}


def read_people(path: PathLike) -> pd.DataFrame:
    if not isinstance(path, str | os.PathLike):
        raise OzonekitError("Give the people as a DataFrame, or as the path of a table.")
    try:
        return read_as_written(path)
    except OzonekitError as error:
        message = re.sub(rf"the row {_QUOTED} has", "a row has", str(error))
    raise OzonekitError(re.sub(r"table \(.*\)", "table", message, flags=re.DOTALL))


def hours_of(times: np.ndarray) -> np.ndarray:
    """Hours since 1970; NaN for no time."""
    return (times - np.datetime64(0, "s")) / np.timedelta64(1, "h")


@dataclass(frozen=True)
class Stays:
    """A row for each stay at one address."""

    person: np.ndarray  # numbered from zero
    lat: np.ndarray
    lon: np.ndarray
    start: np.ndarray  # as `hours_of` gives it
    end: np.ndarray  # the first moment after the stay

    @classmethod
    def of(cls, table: pd.DataFrame, person: str | None, step: Step) -> Self:
        names = [find_column(table, *LAT), find_column(table, *LON), *window_columns(table)]
        found = dict(zip(("lat", "lon", "start", "end"), names, strict=True))
        if absent := [want for want, name in found.items() if not name]:
            raise OzonekitError(
                f"{source_of(table)} has no column {' or '.join(absent)}. Give each row a lat and "
                "a lon in degrees, and a start and an end as dates."
            )
        if table.empty or not table.columns.is_unique:
            raise OzonekitError(
                f"{source_of(table)} has no rows, or two columns of one name. Give a row for each "
                "person or address, and each column its own name."
            )
        lat, lon = (_degrees(table, str(name)) for name in names[:2])
        start, end = _hours(table, str(names[2]), step), _hours(table, str(names[3]), step, True)
        _refuse(table, end <= start, "end before they start", "Correct or remove them.")
        return cls(_numbered(table, person), lat, lon, start, end)

    def total(self, values: np.ndarray) -> np.ndarray:
        """The sum over each person's stays."""
        return np.bincount(self.person, values)

    def span(self) -> tuple[np.ndarray, np.ndarray]:
        """For each stay, its person's first start and last end."""
        groups = pd.DataFrame({"start": self.start, "end": self.end}).groupby(self.person)
        return groups["start"].transform("min").values, groups["end"].transform("max").values

    def warn_of_breaks(self) -> None:
        """A day of moving may be given to both addresses, or to neither."""
        order = np.lexsort((self.start, self.person))
        person, start, end = self.person[order], self.start[order], self.end[order]
        broken = (person[1:] == person[:-1]) & (np.abs(start[1:] - end[:-1]) > DAY.hours)
        if count := len(np.unique(person[1:][broken])):
            warnings.warn(
                f"{count:,} people have gaps or overlaps between their addresses. Each address "
                "counts for its own days, and a gap is left out of the mean.",
                OzonekitWarning,
                stacklevel=3,
            )

    def lagged(self, days: int) -> Self:
        """Windows move back, but moves keep their dates. The first address holds before them."""
        if not days:
            return self
        (first, last), lag = self.span(), days * DAY.hours
        start = np.where(self.start == first, first - lag, np.minimum(self.start, last - lag))
        return replace(self, start=start, end=np.minimum(self.end, last - lag))


def _refuse(table: pd.DataFrame, wrong: np.ndarray, problem: str, remedy: str) -> None:
    if wrong.any():
        raise OzonekitError(
            f"{source_of(table)}: {wrong.sum():,} rows {problem}; the first is data row "
            f"{wrong.argmax() + 1}. {remedy}"
        )


def _numbered(table: pd.DataFrame, person: str | None) -> np.ndarray:
    if person is None:
        return np.arange(len(table))
    if person not in table:
        raise OzonekitError(
            f"{source_of(table)} has no column {person!r}. In person=, name the one that says "
            "whose address each row is."
        )
    numbers = pd.factorize(table[person])[0]
    _refuse(table, numbers < 0, f"have no {person}", "Fill it in.")
    return numbers


def _degrees(table: pd.DataFrame, column: str) -> np.ndarray:
    try:
        return degrees_of(table, column)
    except OzonekitError as error:
        message = re.sub(rf"{_QUOTED} in column", "the cell in column", str(error))
    raise OzonekitError(message)


def _hours(table: pd.DataFrame, column: str, step: Step, is_end: bool = False) -> np.ndarray:
    """An end without a time of day includes its whole day, month or year."""
    try:
        stamps, message = stamps_of(table, [column]), ""
    except OzonekitError as error:
        message = re.sub(rf"(?<=: ){_QUOTED} is not a date", "a cell is not a date", str(error))
    if message:
        raise OzonekitError(message)
    wall = stamps.wall.values.astype("datetime64[s]")
    times = hours_of(wall) - (np.nan_to_num(stamps.offsets) if step < DAY else 0)
    if is_end and not np.any(hours_of(wall) % DAY.hours > 0):
        times += DAY.hours
        if table[column].dtype.kind != "M":
            for whole, pattern in _WHOLE.items():
                is_whole = text_of(table, column).categories.str.fullmatch(pattern)
                times = np.where(is_whole & ~np.isnat(wall), hours_of(whole.ends(wall)), times)
    return spread(times, stamps.codes, np.nan)
