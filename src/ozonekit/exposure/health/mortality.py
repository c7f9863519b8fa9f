"""Baseline death rates, matched to regions and years."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ozonekit.atmosphere.space.regions import Regions
from ozonekit.checks import some_of
from ozonekit.errors import OzonekitError, OzonekitWarning
from ozonekit.io.paths import PathLike
from ozonekit.io.tables.headings import find_column
from ozonekit.io.tables.reading import read_table

MortalityLike: TypeAlias = PathLike | pd.DataFrame | pd.Series | Mapping[str, float] | float

_REGION_COLUMNS = ("region", "name", "country", "location", "iso3", "fips", "geoid", "code", "id")
_MOST_RATE = 0.25  # for each person in a year: above that of everyone over 85, from all causes
_LEAST_RATE = 5e-7  # no cause that ozone bears on is so rare in every region
_PER = re.compile(r"(?:per|/|(?=10+k|10{3}))(10*k|10+|1e\d)")
_IN_FIGURES = {"hundred": "100", "thousand": "k", "million": "1000k", "percent|%": "per100"}


def death_rates(
    given: MortalityLike,
    per: float | None,
    regions: Regions,
    names: Sequence[str],
    years: np.ndarray,
) -> tuple[np.ndarray, list[str]]:
    """Deaths for each person as (year, name), NaN if not given; and the unknown regions."""
    table, source = _table(given, regions)
    if len(regions.names) == 1 and len(table.columns) == 2 and find_column(table, "year"):
        table = table.assign(region=regions.names[0])
    region, year = find_column(table, *_REGION_COLUMNS), find_column(table, "year")
    columns = [
        c
        for c in table
        if re.search("rate|mortality|deaths.*(per|/).?1", c.lower()) and c != region
    ]
    column = columns[0] if len(columns) == 1 else find_column(columns, "rate")
    if not region or not column:
        raise OzonekitError(
            f"{source} has the columns {some_of(list(table), 12)}. Expected `region`, one `rate` "
            "of deaths in a year, and perhaps `year`."
        )
    if re.search("adjust|standardi", column.lower()):
        raise OzonekitError(
            f"{column!r} in {source} is for a standard population's ages, and would miscount "
            "these people's deaths. Give the crude rate."
        )
    table = table.dropna(subset=[region, column])
    rows = pd.DataFrame(
        {
            "region": _matched(table[region], regions),
            "year": _numbers(table[year], source) if year else 0,
            "rate": _per_person(_numbers(table[column], source), column, per, source),
        }
    )
    unknown = table[region][rows["region"].isna()].astype(str).unique().tolist()
    rows = rows.dropna(subset="region").drop_duplicates()
    if len(twice := rows["region"][rows.duplicated(["region", "year"])].unique().tolist()):
        raise OzonekitError(
            f"{source} has several rates for {len(twice):,} of the regions ({some_of(twice)}). "
            "Give one for each region and year: one cause, and the ages of the population."
        )
    wide = rows.pivot(index="year", columns="region", values="rate")
    rates = wide.reindex(index=years if year else 0 * years, columns=names).to_numpy(float)
    if np.isnan(rates).all():
        raise OzonekitError(
            f"None of the {len(table):,} rates in {source} is for a region and year of the map, "
            f"which has {some_of(names)} in {years[0]} to {years[-1]}. Use those names and years, "
            "or choose the property that names regions with region_key=."
        )
    if unknown:
        message = f"Left out the rates for unknown regions, {len(unknown):,} in all, in {source}"
        warnings.warn(f"{message}: {some_of(unknown)}.", OzonekitWarning, stacklevel=3)
    return rates, unknown


def _table(given: Any, regions: Regions) -> tuple[pd.DataFrame, str]:
    if isinstance(given, str | os.PathLike):
        return read_table(given), str(given)
    if isinstance(given, Real):
        given = dict.fromkeys(regions.names, given)
    if isinstance(given, Mapping):
        given = pd.Series(dict(given))
    if isinstance(given, pd.Series):
        levels = ["region", "year"] if given.index.nlevels == 2 else ["region"]
        if given.index.nlevels == 1 or not any(given.index.names):
            given = given.rename_axis(levels + [None] * (given.index.nlevels - len(levels)))
        given = given.to_frame(f"rate ({given.name})" if given.name else "rate")
    if not isinstance(given, pd.DataFrame):
        raise OzonekitError(f"mortality is a {type(given).__name__}. Give a table of rates.")
    table = given.reset_index(drop=not any(given.index.names))
    return table.rename(columns=str), "the mortality table"


def _numbers(column: pd.Series, source: str) -> pd.Series:
    values = pd.to_numeric(column, errors="coerce").astype(float)
    if (bad := ~values.between(0, np.inf, inclusive="left")).any():
        raise OzonekitError(
            f"In {source}, {bad.sum():,} of the values of {column.name!r} are not numbers of 0 or "
            f"more, such as {column[bad].iloc[0]}. Correct them, or remove their rows."
        )
    return values


def _per_person(values: pd.Series, heading: str, per: float | None, source: str) -> pd.Series:
    words = re.sub(r"[^a-z\d%/]", "", heading.lower())
    for word, figures in _IN_FIGURES.items():
        words = re.sub(word, figures, words)
    stated = _PER.search(words.replace("perk", "per1k"))
    in_heading = float(stated[1].replace("k", "000")) if stated else None
    if per is not None and not (isinstance(per, Real) and per >= 1 and in_heading in (None, per)):
        raise OzonekitError(
            f"mortality_per is {per!r}, and the column is {heading!r}. Give the number of people "
            "that each rate is for, such as 100000."
        )
    per = per or in_heading or 1
    rates, read = values / per, "for each person" if per == 1 else f"per {per:,.0f} people"
    if count := int((rates > _MOST_RATE).sum()):
        raise OzonekitError(
            f"{count:,} of the {len(rates):,} rates in {source} are too high to be deaths a year "
            f"{read}: they reach {values.max():g}. If they are per 100,000, give "
            "mortality_per=100000."
        )
    if 0 < rates.max() < _LEAST_RATE:
        raise OzonekitError(
            f"All {len(rates):,} rates in {source} are too low to be deaths a year {read}: they "
            f"reach {values.max():g}. If they are for each person, call the column `rate`, and "
            "leave out mortality_per=."
        )
    return rates


def _matched(given: pd.Series, regions: Regions) -> pd.Series:
    """By name, or by a code that may have lost its leading zeros, as in "Adams (08001)"."""
    codes: dict[str, str | None] = {}
    for name in regions.names:
        if code := re.fullmatch(r"0*(\d+)|.* \(0*(\d+)\)", name):
            digits = code[1] or code[2]
            codes[digits] = None if digits in codes else name
    words = given.astype(str).str.strip()
    return words.map(lambda w: regions.find(w) or codes.get(w.removesuffix(".0").lstrip("0")))
